"""JSON with comments and trailing commas: read it, find a value's place, change one member in place."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from crystalcode.base.record import Record

Path = tuple[str | int, ...]
# What stays is matched in runs, for speed. They are bounded, as each repeat costs the matcher memory. What is
# never closed matches too, or the search would start again inside it, in quadratic time.
_COMMENTS = r'(?s)(?:[^"/]+|"[^"]*"?){1,999}|(//[^\r\n]*|/\*.*?\*/)|/\*.*'
_TRAILING_COMMAS = r'(?:[^",\[{]+|"[^"]*"?|[\[{](?:\s*,)?|,(?!\s*[\]}])){1,999}|(,)'
_SPACE = " \t\r\n"


class Members(dict[str, Any]):
    """An object that remembers which names it was given more than once."""

    repeated: Collection[str] = ()


class _Span(Record):
    name: str | int
    start: int
    value_start: int
    end: int


def _members(pairs: list[tuple[str, Any]]) -> Members:
    members = Members(pairs)
    if len(members) < len(pairs):
        counts = Counter(name for name, _ in pairs)
        members.repeated = dict.fromkeys(name for name in members if counts[name] > 1)
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_members)


def masked(text: str) -> str:
    """A text of the same length in which every quote opens or closes a string."""
    return text.replace("\\\\", "__").replace('\\"', "__")


def _blanked(pattern: str, text: str, heed: Callable[[], object] = lambda: None) -> str:
    parts, done = [], 0
    for match in re.finditer(pattern, masked(text)):
        heed()
        if match[1]:
            parts += [text[done : match.start()], "\n".join(" " * len(s) for s in match[1].split("\n"))]
            done = match.end()
    return "".join([*parts, text[done:]])


def as_json(text: str, heed: Callable[[], object] = lambda: None) -> str:
    """The same text at the same offsets, with spaces for what JSON forbids. `heed` may raise to stop."""
    return _blanked(_TRAILING_COMMAS, _blanked(_COMMENTS, text, heed), heed)


def parse(text: str) -> Any:
    """A file with nothing in it is an empty object. Raises json.JSONDecodeError."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError:
        strict = as_json(text)
    return _DECODER.decode(strict) if strict.strip(_SPACE) else Members()


def _skip(strict: str, offset: int, characters: str = _SPACE) -> int:
    while offset < len(strict) and strict[offset] in characters:
        offset += 1
    return offset


def _children(strict: str, offset: int) -> tuple[list[_Span], int]:
    """The members or elements of the container at `offset`, and where it closes."""
    spans: list[_Span] = []
    is_object = strict[offset] == "{"
    offset = _skip(strict, offset + 1)
    while strict[offset] not in "]}":
        name, value_start = len(spans), offset
        if is_object:
            name, after = _DECODER.raw_decode(strict, offset)
            value_start = _skip(strict, after, " \t\r\n:")
        end = _DECODER.raw_decode(strict, value_start)[1]
        spans.append(_Span(name, offset, value_start, end))
        offset = _skip(strict, end, " \t\r\n,")
    return spans, offset


def _find(spans: list[_Span], name: str | int) -> _Span | None:
    alike = [span for span in spans if str(span.name).lower() == str(name).lower()]
    return next(reversed(alike), None)


class _Outline:
    """Finds lines in a text. A file may have thousands of faults, so each part is gone through only once."""

    def __init__(self, text: str) -> None:
        self._strict = as_json(text)
        self._start = _skip(self._strict, 0)
        self._breaks = [found.start() for found in re.finditer("\n", text)]
        self._inner: dict[int, dict[str, _Span]] = {}  # By the container's offset, and the lower-case name.

    def line_of(self, path: Path) -> int:
        start = offset = self._start
        for name in path:
            if not self._strict.startswith(("{", "["), offset):
                break
            if offset not in self._inner:
                spans, _ = _children(self._strict, offset)
                self._inner[offset] = {str(span.name).lower(): span for span in spans}
            if not (span := self._inner[offset].get(str(name).lower())):
                break
            start, offset = span.start, span.value_start
        return bisect_left(self._breaks, start) + 1


_outline = lru_cache(1)(_Outline)


def line_of(text: str, path: Path) -> int:
    """The line of the value at `path`, or of the nearest thing around it that exists."""
    return _outline(text).line_of(path)


def with_member(text: str, path: tuple[str, ...], value: Any) -> str:
    """Sets one member, or removes it if `value` is None. Every other character stays."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not as_json(text).strip():
        text += (newline if text.strip() else "") + "{}" + newline
    strict = as_json(text)
    offset = _skip(strict, 0)
    while True:
        spans, close = _children(strict, offset)
        span = _find(spans, path[0])
        if not (span and path[1:] and strict[span.value_start] == "{"):
            break
        offset, path = span.value_start, path[1:]
    if value is None:
        if not span or path[1:]:
            return text
        return _removed(text, span, spans)
    for name in reversed(path[1:]):
        value = {name: value}
    own_line = spans and "\n" in strict[offset : spans[0].start]
    indent = _indent(text, spans[0].start) if own_line else _indent(text, offset) + "  "
    rendered = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", newline + indent)
    if span:
        return text[: span.value_start] + rendered + text[span.end :]
    member = f"{newline}{indent}{json.dumps(path[0], ensure_ascii=False)}: {rendered}"
    end = len(text[:close].rstrip(_SPACE))  # After any comment that follows the last member.
    closing = text[end:close] if "\n" in text[end:close] else newline + _indent(text, offset)
    head = text[:end]
    if spans and "," not in _blanked(_COMMENTS, text)[spans[-1].end : close]:
        head = f"{text[: spans[-1].end]},{text[spans[-1].end : end]}"
    return head + member + closing + text[close:]


def _indent(text: str, offset: int) -> str:
    start = text.rfind("\n", 0, offset) + 1
    return text[start : _skip(text, start, " \t")]


def _removed(text: str, span: _Span, spans: list[_Span]) -> str:
    bare = _blanked(_COMMENTS, text)
    comma = _skip(bare, span.end)
    if bare[comma] != "," and len(spans) > 1:
        comma = _skip(bare, spans[-2].end)
    if bare[comma] == ",":
        text = f"{text[:comma]}\0{text[comma + 1 :]}"  # Keeps the offsets; NUL cannot occur in the file.
    before, after = text[: span.start].replace("\0", ""), text[span.end :].replace("\0", "")
    rest_of_line, line_break, following = after.partition("\n")
    if line_break and not rest_of_line.strip() and before.rstrip(" \t").endswith("\n"):
        return before.rstrip(" \t") + following
    return before + after
