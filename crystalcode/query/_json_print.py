"""A JSON node as the text of a result. The work is bounded by the caps, not by the node's size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring
from typing import Any

from crystalcode.api import ToolError
from crystalcode.query._json_pointer import kind
from crystalcode.query._limits import SCALAR_CHARACTERS
from crystalcode.query._output import (
    BODY_CHARACTERS,
    CAP,
    Page,
    counted,
    encodable,
    page_notes,
    scalar,
    with_notes,
)

_WORDS = {True: "true", False: "false", None: "null"}
_OUTLINED_CHARACTERS = 80
_CUT = f"Values over {SCALAR_CHARACTERS:,} characters are cut where marked."


def show(node: Any, page: Page) -> str:
    if isinstance(node, list):
        return _array(node, page)
    if page != (None, None):
        raise ToolError(f"offset and limit page arrays only, and this is {kind(node)}; leave them out.")
    if isinstance(node, dict):
        return _object(node)
    if isinstance(node, str):
        return scalar(encodable(node))
    return scalar(node.decode() if isinstance(node, bytes) else _WORDS[node])


def _array(items: list[Any], page: Page) -> str:
    asked = page.indexes(len(items), "item")
    writer = _Writer()
    notes = []
    count = 0
    while count < len(asked) and writer.entry(count, "", items[asked[count]], "\n  "):
        count += 1
    if count or not items:
        text = f"[{writer.text()}\n]" if items else "[]"
        notes += [_CUT] * writer.cut
    else:
        lines = _fitting(f"  {index}: {_summary(items[index])}" for index in asked)
        text, count = "\n".join(["[", *lines, "]"]), len(lines)
        notes.append(f"An outline: item /{asked[0]} alone is over {CAP}. Add an index to the selector.")
    return with_notes(text, notes + page_notes(asked[:count], asked, len(items), "Items"))


def _object(members: dict[str, Any]) -> str:
    writer = _Writer()
    if writer.value(members, "\n"):
        return with_notes(writer.text(), [_CUT] * writer.cut)
    lines = _fitting(f"  {_literal(name, 2048)}: {_summary(value)}" for name, value in members.items())
    part = f" of the first {len(lines)} of {len(members)} members" if len(lines) < len(members) else ""
    note = f"An outline{part}: the object is over {CAP}. Add a member to the selector."
    return with_notes("\n".join(["{", *lines, "}"]), [note])


class _Writer:
    """Indented JSON. Its methods say whether what they wrote had room."""

    def __init__(self) -> None:
        self.cut = False
        self._parts: list[str] = []
        self._room = BODY_CHARACTERS

    def text(self) -> str:
        return "".join(self._parts)

    def value(self, node: Any, margin: str) -> bool:
        if not isinstance(node, dict | list):
            self.cut |= isinstance(node, str | bytes) and len(node) > SCALAR_CHARACTERS
            return self._write(_literal(node, SCALAR_CHARACTERS))
        opening, closing = "{}" if isinstance(node, dict) else "[]"
        self._write(opening)
        for position, (label, value) in enumerate(_labelled(node)):
            if not self.entry(position, label, value, margin + "  "):
                return False
        return self._write(margin + closing if node else closing)

    def entry(self, position: int, label: str, node: Any, margin: str) -> bool:
        """Writes all of it, or nothing."""
        count, cut = len(self._parts), self.cut
        if self._write("," * bool(position) + margin + label) and self.value(node, margin):
            return True
        del self._parts[count:]
        self.cut = cut
        return False

    def _write(self, text: str) -> bool:
        self._parts.append(text)
        self._room -= len(text)
        return self._room >= 0


def _labelled(node: dict[str, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list):
        return (("", item) for item in node)
    return ((f"{_literal(name, BODY_CHARACTERS)}: ", value) for name, value in node.items())


def _literal(node: str | bytes | bool | None, characters: int) -> str:
    if not isinstance(node, str | bytes):
        return _WORDS[node]
    start = node[:characters]
    text = start.decode() if isinstance(start, bytes) else encodable(encode_basestring(start))
    return text if len(node) <= characters else f"{text}… (cut from {len(node):,} characters)"


def _summary(node: Any) -> str:
    if isinstance(node, dict):
        return f"{{{counted(len(node), 'member')}}}"
    if isinstance(node, list):
        return f"[{counted(len(node), 'item')}]"
    return _literal(node, _OUTLINED_CHARACTERS)


def _fitting(lines: Iterable[str]) -> list[str]:
    kept, room = [], BODY_CHARACTERS
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept
