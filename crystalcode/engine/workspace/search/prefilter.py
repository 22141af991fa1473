"""What a file must hold for a regular expression to match in it, so that the rest can be passed over."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from crystalcode.base.quiet import no_warnings

# The parser of `re` gives a list of nodes, each an operation and its value.
_parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_compiler = import_module("re._compiler" if sys.version_info >= (3, 11) else "sre_compile")
_ASCII = bytes(range(128)).decode().replace("\n", "")
_PRINTABLE = range(ord(" "), ord("~") + 1)
_ASCII_BITS = 7
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")
_MAX_COUNT = 20  # Ripgrep writes a counted repeat out in full.
_MAX_MEMBERS = 40  # A wider set, once merged with the others, would let everything through.
# Ignoring case, `re` takes these for ASCII letters.
_TWINS = {"\u0130": b"i", "\u0131": b"i", "\u212a": b"k", "\u017f": b"s"}

_Word = tuple[bytes, ...]  # For each character, those that it may be.


def _parsed(regex: re.Pattern[str]) -> Any:
    with no_warnings():
        return _parser.parse(regex.pattern, regex.flags)


def _members(nodes: Any, node: Any) -> bytes:
    """The ASCII characters that a one-character node matches."""
    fits = _compiler.compile(_parser.SubPattern(nodes.state, [node])).match
    return "".join(filter(fits, _ASCII)).encode()


def _literal(nodes: Any, node: Any) -> bytes:
    operation, value = node
    return bytes([value]) if str(operation) == "LITERAL" and value in _PRINTABLE else b""


def _plain_group(kind: str, value: Any) -> Any:
    """The nodes inside a group that changes no flag; None for anything else."""
    if kind != "SUBPATTERN":
        return None
    _, flags_on, flags_off, inner = value
    return None if flags_on or flags_off else inner


def _narrow_set(nodes: Any, node: Any) -> bytes:
    members = _members(nodes, node) if str(node[0]) in ("LITERAL", "IN") else b""
    return members if len(members) <= _MAX_MEMBERS else b""


def _rarity(words: list[_Word]) -> float:
    """How rare the likeliest of the words is, in bits."""
    return min((sum(_ASCII_BITS - math.log2(len(members)) for members in word) for word in words), default=0)


def _required(nodes: Any, members_of: Callable[[Any, Any], bytes]) -> list[_Word]:
    """Words of which every match holds at least one; empty if none can be named."""
    options: list[list[_Word]] = []
    word: _Word = ()
    for node in nodes:
        kind, value = str(node[0]), node[1]
        if members := members_of(nodes, node):
            word += (members,)
            continue
        following: _Word = ()
        if kind == "BRANCH" and all(branches := [_required(branch, members_of) for branch in value[1]]):
            options.append([each for branch in branches for each in branch])
        elif (group := _plain_group(kind, value)) is not None:
            options.append(_required(group, members_of))
        elif kind in _REPEATS:
            least, _, inner = value
            if least and len(inner) == 1 and (members := members_of(inner, inner[0])):
                following = (members,) * min(least, _MAX_COUNT)  # It ends one word and starts the next.
            elif least:
                options.append(_required(inner, members_of))
        options.append([word + following])
        word = following
    best = max([*options, [word]], key=_rarity)
    return best if all(best) else []


def required_words(regex: re.Pattern[str], fallback: str | None = None) -> list[bytes]:
    """Words in UTF-8 of which every match holds one. `fallback` is the encoding of other files."""
    words = [b"".join(word) for word in _required(_parsed(regex), _literal)]
    if not regex.flags & re.I:
        return words
    words = [word.lower() for word in words]
    twins = [twin for twin, letter in _TWINS.items() if any(letter in word for word in words)]
    if fallback and any(twin.encode(fallback, "ignore") for twin in twins):
        return []
    return words + [twin.encode() for twin in twins]


def required_shapes(regex: re.Pattern[str]) -> tuple[bytes, list[bytes]]:
    """A table for `bytes.translate`, and words of which matching ASCII text holds one once translated.

    The table makes one byte of each set, so that `\\d{5}` is found as 00000, many times faster than by `re`.
    """
    words = _required(_parsed(regex), _narrow_set)
    table = bytes(range(256))
    for members in {members for word in words for members in word}:
        merged = members.translate(table)
        table = table.translate(bytes.maketrans(merged, merged[:1] * len(merged)))
    return table, [bytes(table[members[0]] for members in word) for word in words]


def _outline(nodes: Any, repeated: bool) -> Iterator[str]:
    for operation, value in nodes:
        kind = str(operation)
        if kind in ("LITERAL", "NOT_LITERAL", "IN", "ANY"):
            yield "[" + "".join(f"\\x{byte:02x}" for byte in _members(nodes, (operation, value))) + "\\xff]"
        elif (group := _plain_group(kind, value)) is not None:
            yield from _outline(group, repeated)
        elif kind == "BRANCH" and not repeated:
            yield "(?:" + "|".join("".join(_outline(branch, False)) for branch in value[1]) + ")"
        elif kind in _REPEATS and not repeated:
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
