"""What a file must hold for a regular expression to match in it, so that the rest can be passed over."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import Any

_parser, _compiler = (
    import_module(f"re._{new}" if sys.version_info >= (3, 11) else f"sre_{old}")
    for new, old in (("parser", "parse"), ("compiler", "compile"))
)
_ASCII = bytes(range(128)).decode().replace("\n", "")
_MAX_COUNT = 20  # Ripgrep writes a counted repeat out in full.


def _parsed(regex: re.Pattern[str]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _parser.parse(regex.pattern, regex.flags)


def _required(nodes: Any) -> list[bytes]:
    """ASCII words of which every match holds at least one; empty if none can be named."""
    options: list[list[bytes]] = [[b""]]
    for operation, value in nodes:
        kind = str(operation)
        if kind == "LITERAL" and 32 <= value < 127:
            options[-1][0] += bytes([value])
            continue
        if kind == "BRANCH" and all(branches := [_required(branch) for branch in value[1]]):
            options.append([word for branch in branches for word in branch])
        elif kind == "SUBPATTERN" and not (value[1] or value[2]):
            options.append(_required(value[3]))
        elif kind in ("MAX_REPEAT", "MIN_REPEAT") and value[0]:
            options.append(_required(value[2]))
        options.append([b""])
    best = max(options, key=lambda words: min(map(len, words), default=0))
    return best if all(best) else []


def required_words(regex: re.Pattern[str]) -> list[bytes]:
    words = _required(_parsed(regex))
    return [word.lower() for word in words] if regex.flags & re.I else words


def _outline(nodes: Any, repeated: bool) -> Iterator[str]:
    for operation, value in nodes:
        kind = str(operation)
        if kind in ("LITERAL", "NOT_LITERAL", "IN", "ANY"):
            fits = _compiler.compile(_parser.SubPattern(nodes.state, [(operation, value)])).match
            yield "[" + "".join(f"\\x{ord(member):02x}" for member in _ASCII if fits(member)) + "\\xff]"
        elif kind == "SUBPATTERN" and not (value[1] or value[2]):
            yield from _outline(value[3], repeated)
        elif kind == "BRANCH" and not repeated:
            yield "(?:" + "|".join("".join(_outline(branch, False)) for branch in value[1]) + ")"
        elif kind in ("MAX_REPEAT", "MIN_REPEAT") and not repeated:
            least, most, inner = value
            counts = f"{min(least, _MAX_COUNT)},{most if most <= _MAX_COUNT else ''}"
            yield f"(?:{''.join(_outline(inner, most > 1))}){{{counts}}}"
        elif kind not in ("AT", "ASSERT", "ASSERT_NOT"):  # Leaving out a condition only lets more through.
            raise NotImplementedError


def outline(regex: re.Pattern[str]) -> str | None:
    """A ripgrep pattern that finds every file in which `regex` matches, and perhaps more.

    Sets are spelt out, so dialects do not matter, and any byte beyond ASCII passes, so encodings do not.
    Nested repeats get none: they may run away, which must be reported with or without ripgrep.
    """
    try:
        return f"(?-u:{''.join(_outline(_parsed(regex), False))}|[\\x80-\\xff])"
    except (NotImplementedError, RecursionError):
        return None
