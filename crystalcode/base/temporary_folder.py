"""A private folder for one process. If that is killed, the next to make one in the same place removes it.

Its owner holds a lock on it. The sticky bit marks one that must stay although nobody holds the lock.
"""

from __future__ import annotations

import fcntl
import os
import stat
import threading
import zlib
from contextlib import suppress

_HELD, _KEPT = 0o700, 0o700 | stat.S_ISVTX
_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class TemporaryFolder:
    def __init__(self, place: str) -> None:
        """Only chooses the path."""
        self._place = os.path.realpath(place)
        # On a shared disk, another host's lock may not be seen from here.
        self._prefix = f"crystal-{zlib.crc32(os.fsencode(os.uname().nodename)) & 0xFFFF:04x}-"
        self.path = os.path.join(self._place, self._prefix + os.urandom(4).hex())
        self._held: int | None = None
        self._making = threading.Lock()

    def make(self) -> None:
        """Makes it unless it is there. Raises OSError."""
        with self._making:
            if self._held is not None and os.path.isdir(self.path):
                return
            self._unlock()
            os.mkdir(self.path, _KEPT)
            self._held = os.open(self.path, _AS_FOLDER)
        with suppress(OSError):  # Where there are no locks, it stays marked.
            fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.fchmod(self._held, _HELD)
            for name in os.listdir(self._place):
                if name.startswith(self._prefix):
                    _remove_if_abandoned(os.path.join(self._place, name))

    def close(self, keep: bool = False) -> None:
        """Removes it, unless it is to be kept for commands that outlive us."""
        if self._held is None:
            return
        if keep:
            with suppress(OSError):
                os.fchmod(self._held, _KEPT)
        else:
            _remove(self.path)
        self._unlock()

    def _unlock(self) -> None:
        if self._held is not None:
            os.close(self._held)
        self._held = None


def _remove_if_abandoned(path: str) -> None:
    def is_unmarked() -> bool:
        found = os.fstat(folder)
        return found.st_uid == os.geteuid() and not found.st_mode & stat.S_ISVTX

    with suppress(OSError):
        folder = os.open(path, _AS_FOLDER)
        try:
            if is_unmarked():  # Or our lock could stand in the way of one that is being made.
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if is_unmarked():  # Its owner may have marked it and left since.
                    _remove(path)
        finally:
            os.close(folder)


def _remove(folder: str) -> None:
    with suppress(OSError):  # It is nearly always empty.
        os.rmdir(folder)
        return
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # Some tools leave folders that nobody may write in.
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                with suppress(OSError):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)
