"""JSON text becomes dicts, lists, strings, booleans, None and, for numbers, the bytes as written.

The standard parser does the work. It recurses, and lets the last of two equal names win, so the
punctuation outside strings is sifted out first, with bulk operations on bytes. Its brackets give the
depth. Its colons give the number of members written: if the parsed objects hold fewer, a name was
repeated, and only then does a slower parse find out where.
"""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Callable
from itertools import accumulate
from threading import Event
from typing import Any, NoReturn

from crystalcode.api import ToolError
from crystalcode.base import jsonc
from crystalcode.query._json_pointer import join
from crystalcode.query._limits import DEPTH, OTHER_TOOLS, heed, too_deep
from crystalcode.query._output import brief
from crystalcode.query._source import Source

_IN, _OUT = b"\x01", b"\xff"  # As signed bytes, they add up to the depth.
_STEPS = bytes.maketrans(b"[{]}", _IN * 2 + _OUT * 2)
_FILLING = bytes(set(range(256)) - set(b'"[]{}:'))
_PIECE_BYTES = 1 << 16
_BACKSLASH = ord("\\")
_LEAP_BYTES = 128  # With quotes this far apart, leaping from one to the next beats sifting.
_TRIAL_LEAPS = 1000

_CAUSES = {
    r"(?s)/\*(?!.*\*/)": "a comment that is never closed",
    r"'": "single quotes",
    r"```": "a Markdown fence",
    r"<<<<<<<": "a merge conflict",
}


class _TooDeep(Exception):
    """By a count that takes in the brackets of comments."""


def parse(source: Source, stop: Event) -> Any:
    """The document's root. Comments and trailing commas are blanked only if it fails, since that is slow."""
    try:
        try:
            return _strict(source.path, source.text, source.utf8, stop)
        except (json.JSONDecodeError, _TooDeep):
            if (text := jsonc.as_json(source.text, lambda: heed(stop))) == source.text:
                raise
        return _strict(source.path, text, text.encode(errors="surrogatepass"), stop)
    except json.JSONDecodeError as error:
        raise _invalid(source.path, error) from None
    except _TooDeep:
        raise too_deep(source.path) from None


def _strict(path: str, text: str, utf8: bytes, stop: Event) -> Any:
    punctuation = _punctuation(utf8, stop)
    brackets = punctuation.translate(None, b":")
    if _too_deep(brackets):
        raise _TooDeep
    missing = len(punctuation) - len(brackets)

    def count(members: dict[str, Any]) -> dict[str, Any]:
        nonlocal missing
        missing -= len(members)
        return members

    def constant(word: str) -> NoReturn:
        found = re.finditer(f'"[^"]*"|({word})', jsonc.masked(text))
        raise json.JSONDecodeError(f"{word} is not a number", text, next(m.start() for m in found if m[1]))

    integer = _integer_reader(utf8)
    root = json.loads(
        text, object_hook=count, parse_int=integer, parse_float=str.encode, parse_constant=constant
    )
    heed(stop)
    if missing:
        del root
        names = _repeated(json.loads(text, object_pairs_hook=tuple, parse_int=len, parse_float=len), stop)
        raise ToolError(
            f"{path} repeats the member {brief(join(names), 2000)}, so its value is ambiguous; "
            f"remove one, or {OTHER_TOOLS}."
        )
    return root


class _Shared(dict[str, bytes]):
    __missing__ = staticmethod(str.encode)


def _integer_reader(utf8: bytes) -> Callable[[str], bytes]:
    """Sharing short numbers saves millions of allocations, but the look-up slows longer ones."""
    middle = len(utf8) // 2
    if utf8.count(b",", middle, middle + 4800) > 1000:  # Items of about three digits or fewer.
        return _Shared({str(n): b"%d" % n for n in range(1000)}).__getitem__
    return str.encode


def _between_long_strings(utf8: bytes) -> tuple[list[bytes], int]:
    """What lies outside strings for as long as quotes are few, and the byte after the last such string."""
    gaps: list[bytes] = []
    end, quote, leaps = 0, -1, 0
    opening: int | None = None
    while (quote := utf8.find(b'"', quote + 1)) >= 0 and leaps < _TRIAL_LEAPS + quote // _LEAP_BYTES:
        leaps += 1
        if opening is None:
            opening = quote
        elif utf8[quote - 1] != _BACKSLASH:
            gaps.append(utf8[end:opening])
            end, opening = quote + 1, None
        elif utf8[quote - 2] == _BACKSLASH:  # Whether it is escaped depends on the whole run.
            break
    return gaps, end


def _punctuation(utf8: bytes, stop: Event) -> bytes:
    """The colons and brackets outside strings. It is exact up to the first syntax error."""
    gaps, start = _between_long_strings(utf8)
    found = [gap.translate(_STEPS, _FILLING) for gap in gaps]
    inside = 0
    while start < len(utf8):
        heed(stop)
        piece = utf8[start : start + _PIECE_BYTES]  # Small enough to stay in the processor's cache.
        start += len(piece)
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            start += piece.endswith(b"\\")
        # Two quotes in a row leave the rest on the same side, and most strings are now empty.
        parts = piece.translate(_STEPS, _FILLING).replace(b'""', b"").split(b'"')
        found.append(b"".join(parts[inside::2]))
        inside = (inside + len(parts) - 1) % 2
    return b"".join(found)


def _too_deep(brackets: bytes) -> bool:
    depth = 0
    for start in range(0, len(brackets), DEPTH // 2):
        run = brackets[start : start + DEPTH // 2]
        opened = run.count(_IN)
        if depth + opened > DEPTH and depth + max(accumulate(array("b", run))) > DEPTH:
            return True
        depth += 2 * opened - len(run)
    return False


def _repeated(node: Any, stop: Event) -> list[str]:
    """The way to the first repeated name. Objects are tuples of pairs here."""
    heed(stop)
    seen = set()
    for name, value in node if type(node) is tuple else enumerate(node):
        if type(name) is str:
            if name in seen:
                return [name]
            seen.add(name)
        if type(value) in (tuple, list) and (rest := _repeated(value, stop)):
            return [str(name), *rest]
    return []


def _invalid(path: str, error: json.JSONDecodeError) -> ToolError:
    text, at = error.doc, error.pos
    if text.lstrip().startswith("<") and not text.lstrip().startswith("<<"):
        return ToolError(f'{path} is not valid JSON, and looks like XML; pass format="xml".')
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if cause == "Extra data" and text.startswith(("{", "["), at):
        cause = "a second document, as in JSON Lines"
    elif at == len(text):
        cause = "the file ends too soon"
    cause = next((words for sign, words in _CAUSES.items() if re.compile(sign).match(text, at)), cause)
    place = json.JSONDecodeError("", text, at)
    return ToolError(
        f"{path} is not valid JSON at line {place.lineno}, column {place.colno}: {cause}. "
        f"Fix it, or {OTHER_TOOLS}."
    )
