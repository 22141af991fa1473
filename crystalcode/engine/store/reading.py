"""Reads a session's log: its tail for the model's context, or any stretch of it for people."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator
from contextlib import suppress

from crystalcode.base.record import Record
from crystalcode.conversation import Item, Json, Message, ToolCall, ToolResult
from crystalcode.engine.contract.snapshot import STRETCH_BYTES
from crystalcode.engine.store import log_reader, model_context, records
from crystalcode.engine.store.log_reader import CALL, CONTEXT, RETRACT, STATE, LogReader
from crystalcode.engine.store.state import State
from crystalcode.providers import wire

MAX_READ_BYTES = 512 << 20  # From the last `context` record on, since all of that may be the context.
_UNKNOWN_CALL = ToolCall("", "tool", "")
_MALFORMED = (ValueError, AttributeError, TypeError)


class Exchange(Record):
    call: ToolCall
    result: ToolResult


class Saved(Record):
    items: list[Item]
    state: State
    damaged: int


def _parsed(line: bytes) -> Json:
    if not isinstance(record := wire.loads(line), dict):
        raise ValueError("not an object")
    return record


def _kept_in(context: Json) -> list[Item]:
    return [item for kept in context.get("items", ()) if (item := records.to_item(kept))]


def context_start(log: LogReader, end: int) -> int:
    """Where the last sound `context` record before that offset is, or else 0. Raises OSError."""
    floor = max(0, end - MAX_READ_BYTES)
    for start in log.starts_backwards((CONTEXT,), floor, end):
        with suppress(*_MALFORMED):
            _kept_in(_parsed(log.line_at(start)))
            return start
    if floor:
        raise OSError(
            errno.EFBIG, f"That needs over {MAX_READ_BYTES >> 20} MiB of the log. Start a new session"
        )
    return 0


def replayed(log: LogReader, end: int | None = None) -> Saved:
    """The context and the state as they were at the log's end, or at that offset. Raises OSError."""
    items: list[Item] = []
    state, damaged, end = State(), 0, log.size if end is None else end
    for _, line in log.lines(context_start(log, end), end):
        try:
            kind = (record := _parsed(line)).get("type")
            if kind == "context":
                items = _kept_in(record)
            elif kind == "trim":
                items = model_context.trimmed(items, set(record.get("images", ())))
            elif (
                kind == "retract" and items and isinstance(last := items[-1], Message) and last.role == "user"
            ):
                items.pop()
            if kind in ("context", "state"):
                state.apply(record)
            # A summary's own record is for people. The model's copy is in the context that follows.
            elif (item := records.to_item(record)) and record.get("role") != "summary":
                items.append(item)
        except _MALFORMED:
            damaged += 1
    state.changes()  # What was read need not be recorded again.
    return Saved(records.paired(items), state, damaged)


def _may_be_said(line: bytes) -> bool:
    return not line.startswith((CONTEXT, STATE))


def _items(lines: Iterable[tuple[int, bytes]]) -> Iterator[Item]:
    held: Item | None = None  # The next record may take it back.
    for _, line in lines:
        try:
            item = records.to_item(record := _parsed(line))
        except _MALFORMED:
            continue
        if item and held:
            yield held
        if item or record.get("type") == "retract":
            held = item
    if held:
        yield held


def archived(log: LogReader, start: int = 0, end: int | None = None) -> Iterator[Item]:
    """Everything that was ever said, with each summary where it was made."""
    return _items(log.lines(start, log.size if end is None else end, _may_be_said))


def archive(path: str, end: int | None = None) -> Iterator[Item]:
    """The same, of the log in a file. Raises OSError as it is read."""
    with log_reader.opened(path) as log:
        yield from archived(log, 0, end)


def stretch(log: LogReader, start: int, end: int) -> list[Item | Exchange]:
    """What the lines that begin between two offsets hold, each result with its call."""
    end = min(end, log.size)
    if not (own := [*archived(log, log.next_start(start, end), end)]):
        return []
    # What takes back the last message may lie just beyond.
    if isinstance(own[-1], Message):
        following = log.lines(log.next_start(end, log.size), log.size, _may_be_said)
        if next(following, (0, b""))[1].startswith(RETRACT):
            own.pop()
    has_results = any(isinstance(item, ToolResult) for item in own)
    before = log.next_start(max(0, start - 4 * STRETCH_BYTES), start) if has_results else start
    calls = _items(log.lines(before, start, lambda line: line.startswith(CALL)))
    return [*with_calls([*calls, *own])]


def with_calls(items: Iterable[Item]) -> Iterator[Item | Exchange]:
    """The items, with each call moved to its result."""
    calls: dict[str, ToolCall] = {}
    for item in items:
        if isinstance(item, ToolCall):
            calls[item.id] = item
        elif isinstance(item, ToolResult):
            yield Exchange(calls.pop(item.call_id, _UNKNOWN_CALL), item)
        else:
            yield item
