"""The kernel's notices of which names have changed.

They are hints: a hard link or a mapped file gives none.
"""

from __future__ import annotations

import os
import struct
import sys
import threading

from crystalcode.base import filesystem

_MODIFIED, _ATTRIBUTES, _CLOSED, _MOVED, _CREATED, _DELETED = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200
_ONLY_FOLDERS, _NO_FOLLOW = 0x1000000, 0x2000000
_WANTED = _MODIFIED | _ATTRIBUTES | _CLOSED | _MOVED | _CREATED | _DELETED | _ONLY_FOLDERS | _NO_FOLLOW
_UNMOUNTED, _OVERFLOWED, _ENDED = 0x2000, 0x4000, 0x8000
_HEADER = struct.Struct("iIII")
Names = dict[str, set[str]]  # By the key of their folder.


class Watcher:
    def __init__(self) -> None:
        libc = filesystem.libc() if sys.platform == "linux" else None
        # Negative where there are no notices, and from the time that they cannot be relied on.
        self.descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if libc else -1
        self._keys: dict[int, str] = {}
        self._root = -1
        self._changed: Names = {}
        self._is_whole = False  # No notice has been lost since they were last taken.
        self._lock = threading.Lock()

    def watch(self, key: str, path: str) -> None:
        """Call it before listing the folder, so that nothing comes between."""
        with self._lock:
            if self.descriptor < 0:
                return
            number = filesystem.libc().inotify_add_watch(self.descriptor, os.fsencode(path), _WANTED)
            self._keys[number] = key
            self._root = self._root if key else number
        if number < 0 and os.access(path, os.R_OK):  # The watches have run out.
            self.close()

    @property
    def has_root(self) -> bool:
        """A workspace that was removed and made again may have the same inode, but has lost its watch."""
        self.drain()
        return self._keys.get(self._root) == ""

    def drain(self) -> None:
        """Reads the waiting notices, since the kernel's queue is short."""
        with self._lock:
            while self.descriptor >= 0:
                try:
                    data, at = os.read(self.descriptor, 1 << 16), 0
                except BlockingIOError:
                    return
                while at < len(data):
                    number, mask, _, length = _HEADER.unpack_from(data, at)
                    at += _HEADER.size + length
                    if mask & (_OVERFLOWED | _UNMOUNTED):
                        self._is_whole = False
                    elif mask & _ENDED:
                        self._keys.pop(number, None)
                    elif length and number in self._keys:
                        name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                        self._changed.setdefault(self._keys[number], set()).add(name)

    def take(self) -> tuple[Names, bool]:
        """The names that have changed, and whether those are all that the kernel knows of."""
        self.drain()
        with self._lock:
            taken = self._changed, self._is_whole and self.descriptor >= 0
            self._changed, self._is_whole = {}, True
            return taken

    def distrust(self) -> None:
        """What was taken has not been used."""
        self._is_whole = False

    def close(self) -> None:
        with self._lock:
            descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)
