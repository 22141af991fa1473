"""A session's log: one JSON record a line, only ever appended to, locked while open.

The first record names the format. A `context` record holds the whole state and whatever items the
model's context starts with from there, so resuming reads back only as far as the last one. A `trim`
record names images that leave the context; a release that does not know it goes on sending them.
"""

from __future__ import annotations

import errno
import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from crystalcode.base import disk
from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import InUse, UserError, reason
from crystalcode.conversation import Item, Json, Message, unmarked
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import reading, records
from crystalcode.engine.store.header import move_path, moved_to
from crystalcode.engine.store.log_reader import LogReader
from crystalcode.engine.store.reading import Saved
from crystalcode.engine.store.state import State
from crystalcode.providers import wire

VERSION = 1
_LOCK_TRIES = 20


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def checked_id(text: str) -> str:
    if not is_id(session_id := text.strip().lower()):
        raise UserError(f"'{session_id[:80]}' is not a session id, which is 32 hexadecimal digits.")
    return session_id


def path_of(home: Home, session_id: str, parent_id: str = "") -> str:
    return home.path("sessions", f"{parent_id}.children" * bool(parent_id), f"{session_id}.jsonl")


def missing(home: Home, session_id: str) -> UserError:
    return UserError(f"There is no session {session_id} in {home.path('sessions')}. Check the id.")


def checked_header(reader: LogReader, path: str, purpose: str) -> Json:
    """A log's first record. Raises UserError if a later release wrote it."""
    first = reader.first_record
    if not isinstance(version := first.get("version", VERSION), int) or version > VERSION:
        raise UserError(f"{path} was saved by a newer release. Upgrade Crystal Code to {purpose} it.")
    return first


def size_of(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def header(session_id: str, workspace: str, title: str, created: str = "") -> Json:
    return {
        "type": "session",
        "version": VERSION,
        "id": session_id,
        "workspace": workspace,
        "createdUtc": created or time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        "title": " ".join(unmarked(title[:400]).split())[:200],
    }


def context(state: State, items: Sequence[Item] = ()) -> Json:
    """Makes a `context` record. It is one line, so that a crash leaves the old context or the new."""
    kept = {"items": [*map(records.from_item, items)]} if items else {}
    return {"type": "context", **state.changes(everything=True), **kept}


def encoded(lines: Iterable[Json]) -> bytes:
    return b"".join(wire.dumps(line) + b"\n" for line in lines)


class Log:
    def __init__(self, home: Home, workspace: str, note: Callable[[str], None], parent_id: str = "") -> None:
        self.id = os.urandom(16).hex()
        self.workspace = workspace
        self._home = home
        self._note = note
        self._parent_id = parent_id
        self._descriptor: int | None = None
        self._begun = self._created = False
        self.listed_under = workspace
        self.first_words = ""  # Of the first message, on one line.
        self._pending = bytearray()  # What a failed write left; the next write carries on from there.
        self._failing = False
        self._inode = self._size_bytes = 0  # Of the file, as far as this log has written it.
        self._is_unsynced = False  # The disk has refused what a write had seemed to take.
        self._lock = threading.RLock()  # An export reads while a turn writes.
        self.changed_at: float | None = None  # Before it was resumed.

    @property
    def path(self) -> str:
        return path_of(self._home, self.id, self._parent_id)

    @property
    def place(self) -> int:
        """Tells this session's turns here from those of a fork's source, or of another workspace."""
        return zlib.crc32(os.fsencode(self.id + self.workspace))

    @property
    def saved(self) -> bool:
        """Whether the whole conversation is in the file, which someone may have removed or replaced."""
        if not self._begun or self._pending or self._is_unsynced:
            return False
        try:
            found = os.stat(self.path)
        except OSError:
            return False
        return found.st_ino == self._inode and found.st_size >= self._size_bytes

    @contextmanager
    def contents(self) -> Iterator[LogReader]:
        """Every record so far, whether or not it could be saved. Raises OSError."""
        with ExitStack() as stack:
            with self._lock:
                if (own := self._descriptor) is not None:  # The log may be closed while this is read.
                    stack.callback(os.close, own := os.dup(own))
                reader = LogReader(own, bytes(self._pending))
                if own is not None and reader.saved_bytes < self._size_bytes:
                    raise OSError(errno.EIO, f"Another program has cut {self.path} short")
            yield reader

    def _opened(self, descriptor: int) -> None:
        self._descriptor = descriptor
        lock(descriptor, self.id)
        found = os.fstat(descriptor)
        self._inode, self._size_bytes, self.changed_at = found.st_ino, found.st_size, found.st_mtime

    def resume(self, session_id: str) -> Saved:
        """Opens a saved session and reads its context. On failure this log is not to be used."""
        self.id = checked_id(session_id)
        try:
            flags = os.O_RDONLY if self._home.problem else os.O_RDWR | os.O_APPEND
            self._opened(descriptor := os.open(self.path, flags | os.O_NONBLOCK))
            os.stat(self.path)  # It may have been deleted while we waited for the lock.
            disk.make_private(descriptor)
            first = checked_header(reader := LogReader(descriptor), self.path, "open")
            saved = reading.replayed(reader)
            is_torn = reader.read(max(0, reader.size - 1), reader.size) != b"\n"
            if not saved.items:
                raise UserError(f"Session {self.id} is empty. Start a new one.")
        except (OSError, UserError) as error:
            self.close()
            if isinstance(error, FileNotFoundError):
                raise missing(self._home, self.id) from None
            if isinstance(error, OSError):
                raise UserError(f"Cannot open {self.path}: {reason(error)}.") from None
            raise
        self._begun = True
        self.listed_under = moved_to(self._home, self.id) or str(first.get("workspace", ""))
        self.first_words = str(first.get("title", ""))
        if is_torn:
            self._write(b"\n")
        return saved

    def append(self, items: Sequence[Item], state: State, opens_turn: bool = False) -> None:
        """Saves items and any change of state. Nothing is stored until there is a first item."""
        if not (self._begun or items):
            return
        lines: list[Json] = []
        if not self._begun:
            title = items[0].text if isinstance(items[0], Message) else ""
            lines = [header(self.id, self.workspace, title), context(state)]
            self.first_words = lines[0]["title"]
            self.listed_under, self._begun, self._created = self.workspace, True, True
        lines += [{"type": "turn", "number": state.user_turns, "place": self.place}] * opens_turn
        lines += map(records.from_item, items)
        if changes := state.changes():
            lines.append({"type": "state", **changes})
        self._write(encoded(lines))
        if items and self.workspace != self.listed_under and self.saved and not self._parent_id:
            with suppress(OSError):  # It then stays listed where it was, and the next record tries again.
                disk.write_bytes(move_path(self._home, self.id), os.fsencode(self.workspace), PRIVATE)
                self.listed_under = self.workspace

    def restart(self, items: Sequence[Item], state: State, summary: Message | None) -> None:
        """The model's context becomes `items`. All that came before stays in the file."""
        self._created = False
        self._write(encoded([*([records.from_item(summary)] if summary else []), context(state, items)]))

    def trim(self, numbers: list[int]) -> None:
        """Records that images leave the context. A `context` record would repeat all the conversation."""
        self._write(encoded([{"type": "trim", "images": numbers}]))

    def mark(self, kind: str, number: int) -> None:
        self._write(encoded([{"type": kind, "number": number}]))

    def retract(self, everything: bool) -> None:
        self._write(encoded([{"type": "retract"}]))
        if everything and self._created:
            self._pending.clear()
            self.close()
            self._begun = False
            with suppress(OSError):
                os.unlink(self.path)

    def _write(self, data: bytes = b"") -> None:
        with self._lock:
            self._pending += data
            if not self._home.problem:
                self._flush()

    def _flush(self) -> None:
        try:
            if self._descriptor is None:
                os.makedirs(self._home.path("sessions"), 0o700, exist_ok=True)
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                self._opened(os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, PRIVATE))
            while self._pending and self._descriptor is not None:
                written = os.write(self._descriptor, self._pending)
                del self._pending[:written]
                self._size_bytes += written
        except OSError as error:
            if not self._failing:
                self._note(
                    f"Cannot save to {self.path}: {reason(error)}. The session goes on, and tries again."
                )
            self._failing = True
        else:
            self._failing = False

    def sync(self) -> None:
        """Makes what was written survive a power cut. The end of the process it survives at once."""
        if self._pending:
            self._write()
        if self._descriptor is not None:
            try:
                disk.flush(self._descriptor)
            except OSError as error:  # A network file system tells of a full disk only now.
                self._is_unsynced |= error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT)

    def close(self) -> None:
        if self._pending:
            self._write()
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def lock(descriptor: int, session_id: str) -> None:
    """Locks an open log against other processes. Raises InUse.

    It waits a little: a command that a killed process was just starting holds the lock until it has begun.
    """
    for _ in range(_LOCK_TRIES):
        if disk.takes_lock(descriptor):
            return
        time.sleep(0.02)
    raise InUse(
        f"Session {session_id} is open in another process. Bring it here with crystal attach "
        f"{session_id[:8]}, close it there, or continue a copy: "
        f"start crystal and type /fork {session_id}"
    )
