"""Reads what a list shows of one session: from its header, and from the end of its log."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from crystalcode.base import disk
from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Item, Json, Message, unmarked, well_formed
from crystalcode.engine.contract.saved_sessions import Summary
from crystalcode.engine.store import header, records, said

_FIRST_BYTES, _FURTHEST_BYTES = 1 << 18, 1 << 24  # How far back from a log's end it looks.
_CONTEXT, _STATE, _RETRACT = b'{"type":"context"', b'{"type":"state"', b'{"type":"retract"'
_MESSAGE = b'{"type":"message"'
_TITLE_CHARACTERS, _SAID_CHARACTERS = 200, 160


def read(path: str) -> Summary | None:
    """None if the file is no session or cannot be read."""
    try:
        if path.endswith(".json"):
            return _of_original(path)
        with disk.open_regular(path) as file:
            return _of_log(path, file.fileno())
    except (OSError, UserError):
        return None


def _of_log(path: str, descriptor: int) -> Summary | None:
    if not (first := header.read(descriptor)):
        return None
    status, length = os.fstat(descriptor), _FIRST_BYTES
    while True:
        start = max(0, status.st_size - length)
        data = os.pread(descriptor, status.st_size - start, start)
        context, exchange = data.rfind(b"\n" + _CONTEXT), _exchange(_messages(data))
        if (context >= 0 and exchange[0]) or not start or length >= _FURTHEST_BYTES:
            break
        length *= 4
    state = _latest(data, max(0, context), ("title", "model", "surroundings", "scripted"))
    place = state.get("surroundings")
    return Summary(
        status.st_mtime,
        os.path.basename(path)[:32],
        str(first.get("workspace", "")),
        _text(state, "title") or _text(first, "title"),
        _text(place, "branch"),
        _text(state.get("model"), "model"),
        _text(place, "repository"),
        state.get("scripted") is True,
        *exchange,
    )


def _of_original(path: str) -> Summary | None:
    from crystalcode.engine.store import copies

    saved = copies.read_original(path)
    if not (items := copies.original_items(saved)):
        return None
    asked, answered = _exchange(reversed(items))
    title = _text(saved, "topic") or _line(copies.first_words(items), _TITLE_CHARACTERS)
    name, workspace = os.path.basename(path), str(saved.get("workspace", ""))
    return Summary(os.path.getmtime(path), name[:32], workspace, title, asked=asked, answered=answered)


def _lines_with(data: bytes, mark: bytes) -> Iterator[tuple[int, int]]:
    """Where each line that holds `mark` begins and ends, from the last to the first."""
    start = len(data)
    while (at := data.rfind(mark, 0, start)) >= 0:
        start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at)
        yield start, end if end >= 0 else len(data)


def _latest(data: bytes, floor: int, names: tuple[str, ...]) -> Json:
    """The last value that the state had for each of these fields."""
    found: Json = {}
    marks = [f'"{name}":'.encode() for name in names]
    for line in reversed(header.lines(data[floor:], (_STATE, _CONTEXT))):
        if any(mark in line for mark in marks):
            found = header.fields(line) | found
    return found


def _messages(data: bytes) -> Iterator[Item | None]:
    """The newest first."""
    following = len(data)
    for start, end in _lines_with(data, _MESSAGE):
        if data.startswith(_MESSAGE, start) and data.find(b"\n" + _RETRACT, end, following) < 0:
            try:
                yield records.to_item(header.fields(data[start:end]))
            except ValueError:
                continue
        following = start


def _exchange(newest_first: Iterable[Item | None]) -> tuple[str, str]:
    answered = ""
    for item in newest_first:
        if isinstance(item, Message) and (text := said.text_of(item)):
            if item.role == "user":
                return _line(text, _SAID_CHARACTERS), answered
            if item.role == "assistant":
                answered = answered or _line(text, _SAID_CHARACTERS)
    return "", answered


def _text(fields: object, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    return _line(value, _TITLE_CHARACTERS) if isinstance(value, str) else ""


def _line(text: str, characters: int) -> str:
    return one_line(printable(well_formed(unmarked(text[: 4 * characters]))), characters)
