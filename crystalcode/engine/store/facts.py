"""Reads what a list shows of one session: from its header, and from the end of its log."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Item, Json, Message, unmarked, well_formed
from crystalcode.engine.contract.saved_sessions import Summary
from crystalcode.engine.store import header, log_reader, records, said
from crystalcode.engine.store.log_reader import CONTEXT, MESSAGE, RETRACT, STATE, LogReader

_FURTHEST_BYTES = 1 << 24  # How far back from a log's end it looks.
_OF_STATE = (STATE, CONTEXT)
_TITLE_CHARACTERS, _SAID_CHARACTERS = 200, 160


def read(path: str) -> Summary | None:
    """Reads a session's summary. It is None if the file is no session or cannot be read."""
    try:
        if path.endswith(".json"):
            return _of_original(path)
        with log_reader.opened(path) as log:
            return _of_log(path, log)
    except (OSError, UserError):
        return None


def _of_log(path: str, log: LogReader) -> Summary | None:
    if not (first := log.first_record):
        return None
    floor = max(0, log.size - _FURTHEST_BYTES)
    state = _latest(log, floor, ("title", "model", "surroundings", "scripted"))
    place = state.get("surroundings")
    return Summary(
        os.path.getmtime(path),
        os.path.basename(path)[:32],
        str(first.get("workspace", "")),
        _text(state, "title") or _text(first, "title"),
        _text(place, "branch"),
        _text(state.get("model"), "model"),
        _text(place, "repository"),
        state.get("scripted") is True,
        *_exchange(_messages(log, floor)),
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


def _latest(log: LogReader, floor: int, names: tuple[str, ...]) -> Json:
    """The last value that the state had for each of these fields."""
    found: Json = {}
    marks = [f'"{name}":'.encode() for name in names]
    start = next(log.starts_backwards((CONTEXT,), floor, log.size), None) or log.next_start(floor, log.size)
    for _, block in log.blocks(start, log.size, lambda line: line.startswith(_OF_STATE)):
        for line in header.lines(block, _OF_STATE):
            if any(map(line.__contains__, marks)):
                found |= {name: value for name, value in header.fields(line).items() if name in names}
    return found


def _messages(log: LogReader, floor: int) -> Iterator[Item | None]:
    """The messages that were not taken back, newest first."""
    is_retracted = False
    for start in log.starts_backwards((MESSAGE, RETRACT), floor, log.size):
        line = log.line_at(start)
        if not is_retracted:
            with suppress(ValueError):
                yield records.to_item(header.fields(line))
        is_retracted = line.startswith(RETRACT)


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
