"""A session's log: one JSON record a line, only ever appended to, locked while open.

The first record names the format. A `context` record holds the whole state and starts the model's
context afresh, so resuming reads back only as far as the last one.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from crystalcode.conversation import Item, Json, Message
from crystalcode.engine import disk
from crystalcode.engine.config.home import PRIVATE, Home
from crystalcode.engine.errors import UserError, reason
from crystalcode.engine.store import records
from crystalcode.engine.store.state import State
from crystalcode.providers import wire

VERSION = 1
_CONTEXT_MARK = b'\n{"type":"context"'
_BLOCK_BYTES = 1 << 16
_HEADER_BYTES = 8192


class Saved(NamedTuple):
    items: list[Item]
    state: State
    damaged: int


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def path_of(home: Home, session_id: str) -> str:
    return home.path("sessions", f"{session_id}.jsonl")


def read_header(descriptor: int) -> Json:
    line = os.pread(descriptor, _HEADER_BYTES, 0).partition(b"\n")[0]
    header = wire.arguments_object(line.decode("utf-8-sig", "replace"))
    return header if header.get("type") == "session" else {}


def _move_path(home: Home, session_id: str) -> str:
    return home.path("sessions", f"{session_id}.workspace")


def moved_to(home: Home, session_id: str) -> str | None:
    """The workspace of a session that left its first: kept apart, so that a listing reads no body."""
    try:
        return os.fsdecode(disk.read_bytes(_move_path(home, session_id), _HEADER_BYTES))
    except OSError:
        return None


class Log:
    def __init__(self, home: Home, workspace: str, note: Callable[[str], None]) -> None:
        self.id = os.urandom(16).hex()
        self._home = home
        self.workspace = workspace
        self._note = note
        self._descriptor: int | None = None
        self._begun = self._created = False
        self._listed_under = workspace
        self._pending = bytearray()  # What a failed write left; the next write carries on from there.
        self._failing = False

    @property
    def saved(self) -> bool:
        return self._begun and not self._home.problem and not self._pending

    def resume(self, session_id: str) -> Saved:
        if not is_id(session_id := session_id.strip().lower()):
            raise UserError(f"'{session_id[:80]}' is not a session id, which is 32 hexadecimal digits.")
        path = path_of(self._home, session_id)
        try:
            flags = os.O_RDONLY if self._home.problem else os.O_RDWR | os.O_APPEND
            descriptor = self._descriptor = os.open(path, flags | os.O_NONBLOCK)
            _lock(descriptor, session_id)
            header = read_header(descriptor)
            version = header.get("version", VERSION)
            if not isinstance(version, int) or version > VERSION:
                raise UserError(f"{path} was saved by a newer release. Upgrade Crystal Code to open it.")
            tail = _tail(descriptor)
            saved = _replayed(tail)
            if not saved.items:
                raise UserError(f"Session {session_id} is empty. Start a new one.")
        except (OSError, UserError) as error:
            self.close()
            if isinstance(error, FileNotFoundError):
                folder = os.path.dirname(path)
                raise UserError(f"There is no session {session_id} in {folder}. Check the id.") from None
            if isinstance(error, OSError):
                raise UserError(f"Cannot open {path}: {reason(error)}.") from None
            raise
        self.id, self._begun = session_id, True
        self._listed_under = moved_to(self._home, session_id) or header.get("workspace", "")
        if not tail.endswith(b"\n") and not self._home.problem:
            self._pending += b"\n"
            self._flush()
        return saved

    def append(self, items: Iterable[Item], state: State) -> None:
        """Nothing is stored until there is a first item."""
        items = list(items)
        if self._home.problem or not (self._begun or items):
            return
        lines = [] if self._begun else self._opening(items[0], state)
        self._begun = True
        lines += map(records.from_item, items)
        if changes := state.changes():
            lines.append({"type": "state", **changes})
        self._pending += b"".join(wire.dumps(line) + b"\n" for line in lines)
        self._flush()
        if items and self.workspace != self._listed_under:
            self._relist()

    def retract(self, everything: bool) -> None:
        if self._home.problem:
            return
        self._pending += b'{"type":"retract"}\n'
        self._flush()
        if everything and self._created:
            self._pending.clear()
            self.close()
            self._begun = False
            with suppress(OSError):
                os.unlink(path_of(self._home, self.id))

    def _relist(self) -> None:
        with suppress(OSError):  # It then stays listed where it was, and the next record tries again.
            disk.write_bytes(_move_path(self._home, self.id), os.fsencode(self.workspace), PRIVATE)
            self._listed_under = self.workspace

    def _opening(self, first: Item, state: State) -> list[Json]:
        self._listed_under, self._created = self.workspace, True
        header = {
            "type": "session",
            "version": VERSION,
            "id": self.id,
            "workspace": self.workspace,
            "createdUtc": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
            "title": " ".join(first.text[:400].split())[:200] if isinstance(first, Message) else "",
        }
        return [header, {"type": "context", **state.changes(everything=True)}]

    def _flush(self) -> None:
        path = path_of(self._home, self.id)
        try:
            if self._descriptor is None:
                os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
                self._descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, PRIVATE)
                _lock(self._descriptor, self.id)
            while self._pending:
                del self._pending[: os.write(self._descriptor, self._pending)]
        except OSError as error:
            if not self._failing:
                self._note(
                    f"Cannot save to {path}: {reason(error)}. The session goes on, and will try again."
                )
            self._failing = True
        else:
            self._failing = False

    def sync(self) -> None:
        """A write survives the process at once; this makes it survive a power cut."""
        if self._pending:
            self._flush()
        if self._descriptor is not None:
            with suppress(OSError):
                os.fsync(self._descriptor)

    def close(self) -> None:
        if self._pending:
            self._flush()
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def _lock(descriptor: int, session_id: str) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):  # Any other means a file system without locks.
            raise UserError(
                f"Session {session_id} is open in another process. Close it there first."
            ) from None


def _tail(descriptor: int) -> bytes:
    """From the last whole `context` record to the end."""
    size, length = os.fstat(descriptor).st_size, _BLOCK_BYTES
    while True:
        start = max(0, size - length)
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(start)
            data = file.read()
        at = len(data)
        while (at := data.rfind(_CONTEXT_MARK, 0, at)) >= 0:
            if wire.arguments_object(data[at + 1 :].partition(b"\n")[0].decode("utf-8", "replace")):
                return data[at + 1 :]
        if not start:
            return data.removeprefix(b"\xef\xbb\xbf")
        length *= 4


def _pieces(data: bytes) -> Iterator[bytes]:
    """A crash can leave NULs where a record and its line break were; the next record follows them."""
    for line in data.split(b"\n"):
        if b"\0" not in line:
            yield line
            continue
        whole = [
            piece for piece in line.split(b"\0") if piece.startswith(b'{"type"') and piece.endswith(b"}")
        ]
        yield from (b"\0", *whole)


def _replayed(data: bytes) -> Saved:
    items: list[Item] = []
    state, damaged = State(), 0
    for piece in filter(bytes.strip, _pieces(data)):
        try:
            record = wire.loads(piece)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            if record.get("type") == "context":
                items = []
            elif record.get("type") == "retract" and items and items[-1][0] == "user":
                items.pop()
            if record.get("type") in ("context", "state"):
                state.apply(record)
            elif item := records.to_item(record):
                items.append(item)
        except ValueError:
            damaged += 1
    state.changes()
    return Saved(records.paired(items), state, damaged)
