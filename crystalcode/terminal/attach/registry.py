"""The folder where sessions can be found: for each process a record, locked while it lives, and a socket."""

from __future__ import annotations

import errno
import fcntl
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from crystalcode.base.disk import PRIVATE
from crystalcode.base.record import Record

FOLDER = "attach"
PARKED = "saved"
_TEXTS = ("id", "workspace", "activity", "host", "title", "draft", "directory")
_PARKED_SECONDS = 14 * 86400


class SessionRecord(Record):
    id: str
    workspace: str
    activity: str  # "working", "waiting", "idle", or PARKED once it has exited by itself.
    attached: bool = False
    host: str = ""
    title: str = ""
    # What a parked session starts again with.
    draft: str = ""
    directory: str = ""
    flags: Mapping[str, Any] = {}
    version: int = 1


class Registry:
    def __init__(self, home: str, create: bool) -> None:
        """Opens the folder. Raises OSError, also for one that is not this user's alone."""
        if create:
            with suppress(FileExistsError):
                os.mkdir(f"{home}/{FOLDER}", 0o700)
        self._folder = os.open(f"{home}/{FOLDER}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        self._own = -1
        self.name = os.urandom(8).hex()
        if os.fstat(self._folder).st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "It belongs to another user")
        if os.fstat(self._folder).st_mode & 0o077:
            os.fchmod(self._folder, 0o700)
        if os.fstat(self._folder).st_mode & 0o077:
            raise PermissionError(errno.EPERM, "It cannot be made private")

    def _path(self, name: str) -> str:
        """A short path to the entry, however long the home's is: a socket's address has 108 bytes."""
        return f"/proc/self/fd/{self._folder}/{name}"

    def address(self, name: str) -> str:
        return self._path(f"{name}.sock")

    def publish(self, record: SessionRecord) -> None:
        """Writes the record as this process's own. Raises OSError."""
        data = json.dumps(record._asdict()).encode()
        if self._own >= 0:  # One write, so that a reader finds no half of it.
            os.pwrite(self._own, data.ljust(os.fstat(self._own).st_size), 0)
            return
        unseen = self._path(f"{self.name}.new")  # Until it is locked, it would be taken for stale.
        self._own = os.open(unseen, os.O_RDWR | os.O_CREAT | os.O_EXCL, PRIVATE)
        try:
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(self._own, fcntl.LOCK_EX)
            os.write(self._own, data)
            os.rename(unseen, self._path(f"{self.name}.json"))
        except OSError:
            os.unlink(unseen)
            raise

    def remove(self, name: str, kinds: tuple[str, ...] = ("sock", "json")) -> None:
        for kind in kinds:
            with suppress(OSError):
                os.unlink(self._path(f"{name}.{kind}"))

    def records(self) -> dict[str, SessionRecord]:
        """The records of other processes by name, newest first. What a dead one here left is removed."""
        found = []
        for name, _, kind in (entry.partition(".") for entry in os.listdir(self._path(""))):
            if kind != "json" or name == self.name:
                continue
            with suppress(OSError), open(os.open(self._path(f"{name}.json"), os.O_NONBLOCK), "rb") as file:
                alive, changed = _is_locked(file.fileno()), os.fstat(file.fileno()).st_mtime
                record = _parsed(file.read())
                is_old = time.time() > changed + _PARKED_SECONDS
                kept = record and record.activity == PARKED and not is_old
                if not (alive or kept):
                    # Another host's lock may not be seen from here.
                    if not record or record.host in ("", os.uname().nodename) or is_old:
                        self.remove(name)
                elif record:
                    found.append((changed, name, record))
        return {name: record for _, name, record in sorted(found, reverse=True)}


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:  # Also where there are no locks, since it may then be alive.
        return True
    return False


def _parsed(data: bytes) -> SessionRecord | None:
    """The record in `data`, or None if it is not valid. A later release may add fields."""
    try:
        record = SessionRecord(
            **{name: value for name, value in json.loads(data).items() if name in SessionRecord._fields}
        )
    except (ValueError, TypeError, AttributeError):
        return None
    texts = [getattr(record, name) for name in _TEXTS]
    return record if all(isinstance(text, str) for text in texts) and isinstance(record.flags, dict) else None
