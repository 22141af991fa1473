"""Reads a session's log: its tail for the model's context, or any stretch of it for people."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from crystalcode.base.record import Record
from crystalcode.conversation import Item, Message, ToolCall, ToolResult
from crystalcode.engine.contract.snapshot import STRETCH_BYTES
from crystalcode.engine.store import records
from crystalcode.engine.store.state import State
from crystalcode.providers import wire

MAX_READ_BYTES = 512 << 20  # Of a log at one time, since all of that is then in memory.
_NO_ITEM = (b'{"type":"context"', b'{"type":"state"')  # How such records begin.
_CONTEXT_MARK = b'\n{"type":"context"'
_BLOCK_BYTES = 1 << 16


class Exchange(Record):
    call: ToolCall
    result: ToolResult


class Saved(Record):
    items: list[Item]
    state: State
    damaged: int


def _too_long() -> OSError:
    return OSError(errno.EFBIG, f"That needs over {MAX_READ_BYTES >> 20} MiB of the log. Start a new session")


def rest(file: BinaryIO) -> bytes:
    """Reads from where the file stands to its end."""
    if os.fstat(file.fileno()).st_size - file.tell() > MAX_READ_BYTES:
        raise _too_long()
    return file.read()


def tail(descriptor: int, end: int | None = None) -> bytes:
    """Reads from the last whole `context` record to the end, or to that offset."""
    size, length = end or os.fstat(descriptor).st_size, _BLOCK_BYTES
    while True:
        start = max(0, size - length)
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(start)
            data = file.read(size - start)
        at = len(data)
        while (at := data.rfind(_CONTEXT_MARK, 0, at)) >= 0:
            line_end = data.find(b"\n", at + 1)
            record = data[at + 1 : line_end if line_end >= 0 else None]
            if wire.arguments_object(record.decode("utf-8", "replace")):
                return data[at + 1 :]
        if not start:
            return data.removeprefix(b"\xef\xbb\xbf")
        if length == MAX_READ_BYTES:
            raise _too_long()
        length = min(4 * length, MAX_READ_BYTES)
        del data  # Or it would be held beside the next, longer one.


def _pieces(data: bytes) -> Iterator[bytes]:
    """A crash can leave NULs where a record and its line break were; the next record follows them."""
    for line in data.split(b"\n"):
        if b"\0" not in line:
            yield line
            continue
        pieces = re.findall(rb"[^\0]+", line)  # `split` would make an object for each NUL.
        whole = [piece for piece in pieces if piece.startswith(b'{"type"') and piece.endswith(b"}")]
        yield from (b"\0", *whole)


def replayed(data: bytes) -> Saved:
    items: list[Item] = []
    state, damaged = State(), 0
    for piece in filter(bytes.strip, _pieces(data)):
        try:
            record = wire.loads(piece)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            kind = record.get("type")
            if kind == "context":
                items = [item for kept in record.get("items", ()) if (item := records.to_item(kept))]
            elif (
                kind == "retract" and items and isinstance(last := items[-1], Message) and last.role == "user"
            ):
                items.pop()
            if kind in ("context", "state"):
                state.apply(record)
            # A summary's own record is for people. The model's copy is in the context that follows.
            elif (item := records.to_item(record)) and record.get("role") != "summary":
                items.append(item)
        except (ValueError, AttributeError, TypeError):
            damaged += 1
    state.changes()  # What was read need not be recorded again.
    return Saved(records.paired(items), state, damaged)


def archived(data: bytes) -> list[Item]:
    items: list[Item] = []
    for piece in _pieces(data):
        try:
            record = {} if piece.startswith(_NO_ITEM) else wire.loads(piece)
            if record.get("type") == "retract":
                del items[-1:]
            elif item := records.to_item(record):
                items.append(item)
        except (ValueError, AttributeError):
            continue
    return items


def archive(path: str) -> list[Item]:
    """Everything that was ever said, with each summary where it was made."""
    with open(path, "rb") as file:
        return archived(rest(file))


def stretch(path: str, start: int, end: int) -> list[Item | Exchange]:
    """What the lines that begin between two offsets hold, each result with its call."""
    with open(path, "rb") as file:
        file.seek(before := max(0, start - 4 * STRETCH_BYTES))
        earlier = file.read(max(0, start - 1 - before)) + (file.readline() if start else b"")
        own = file.read(max(0, end - 1 - file.tell()))
        own += file.readline() if file.tell() < end else b""
        # What takes back the last message may lie just beyond.
        following = next((line for line in file if not line.startswith(_NO_ITEM)), b"")
        if following.startswith(b'{"type":"retract"'):
            own += following
    calls = b"\n".join(line for line in earlier.split(b"\n") if line.startswith(b'{"type":"tool_call"'))
    return with_calls(archived(own), [] if b"tool_result" not in own else archived(calls))


def with_calls(items: list[Item], earlier: list[Item]) -> list[Item | Exchange]:
    calls = {item.id: item for item in (*earlier, *items) if isinstance(item, ToolCall)}
    unknown = ToolCall("", "tool", "")
    return [
        Exchange(calls.get(item.call_id, unknown), item) if isinstance(item, ToolResult) else item
        for item in items
        if not isinstance(item, ToolCall)
    ]
