"""A copy of a whole workspace in one file, which never changes once it is written.

It holds every file's bytes, then a line of JSON for each folder, then where those lines start. It is written
with no name, and gets one only when a session first runs a command. Later sessions start from it.
"""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from crystalcode.base import disk
from crystalcode.base.disk import PRIVATE
from crystalcode.engine.undo import content
from crystalcode.engine.undo.tree import OFFSET, REF, SIZE, Entry, Tree

_FOOTER = struct.Struct("<Q8s16s")
_FORMAT = b"crystal2"
_BUFFER_BYTES = 1 << 20


class Base:
    def __init__(self, descriptor: int, temporary: str = "") -> None:
        self.id = os.urandom(8).hex()
        self._file = open(descriptor, "r+b", _BUFFER_BYTES)  # noqa: SIM115 (it stays open with the session)
        self._temporary = temporary
        self._size = 0
        self.is_named = False

    @classmethod
    def new(cls, folder: str) -> Base:
        """Starts an empty base in that folder. Raises OSError."""
        disk.clear_abandoned(folder, os.listdir(folder))
        if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
            with suppress(OSError):
                return cls(os.open(folder, os.O_TMPFILE | os.O_RDWR, PRIVATE))
        temporary = disk.temporary_beside(os.path.join(folder, "undo"))
        return cls(os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, PRIVATE), temporary)

    @classmethod
    def load(cls, path: str, tree: Tree, wanted_id: str = "") -> Base | None:
        """Fills an empty tree. None if there is no sound one, and then the tree is as it was."""
        try:
            base = cls(os.open(path, os.O_RDWR | os.O_NONBLOCK))
        except OSError:
            return None
        try:
            entries = list(base._entries())
            if wanted_id not in ("", base.id):
                raise ValueError
        except (OSError, ValueError, TypeError, AttributeError, struct.error):
            base.close()
            return None
        for name, entry in entries:
            tree.put(name, entry)
        base.is_named = True
        return base

    def _entries(self) -> Iterator[tuple[str, Entry]]:
        end = self._file.seek(-_FOOTER.size, os.SEEK_END)
        start, written_as, own_id = _FOOTER.unpack(self._file.read())
        if written_as != _FORMAT:
            raise ValueError
        self.id = own_id.decode()
        self._file.seek(start)
        while self._file.tell() < end:
            key, entries = json.loads(self._file.readline())
            yield from ((key + name, cast(Entry, tuple(entry))) for name, entry in entries.items())

    def add(self, data: bytes) -> int:
        """Appends a file's bytes, and gives their offset."""
        self._size += self._file.write(data)
        return self._size - len(data)

    def finish(self, tree: Tree) -> None:
        """Writes the tree, a line at a time, since encoding all at once would hold up other threads."""
        for key, entries in (("", {"": tree.root} if tree.root else {}), *tree.folders.items()):
            self._file.write(json.dumps([key, entries], separators=(",", ":")).encode() + b"\n")
        self._file.write(_FOOTER.pack(self._size, _FORMAT, self.id.encode()))
        self._file.flush()

    def data(self, entry: Entry) -> bytes | None:
        """An entry's bytes, or None if they are damaged."""
        data = os.pread(self._file.fileno(), entry[SIZE], entry[OFFSET])
        return data if content.digest(data) == entry[REF] else None

    def name(self, shared: str, own: str) -> None:
        """`own` keeps it for this session, should another replace the shared one. Raises OSError."""
        with suppress(FileNotFoundError):
            os.unlink(own)
        source = self._temporary or f"/proc/self/fd/{self._file.fileno()}"
        try:
            folder = os.open(os.path.dirname(own), os.O_RDONLY)
            try:  # Only with a folder's descriptor does Python follow the link in /proc.
                os.link(
                    source if os.path.exists(source) else shared, os.path.basename(own), dst_dir_fd=folder
                )
            finally:
                os.close(folder)
            if not self.is_named:
                os.link(own, spare := disk.temporary_beside(shared))
                os.replace(spare, shared)
        except OSError:  # The file system has no hard links.
            if self._temporary and not self.is_named:
                os.replace(self._temporary, shared)
        self.is_named = True
        self._drop_temporary()
        os.utime(self._file.fileno())

    def _drop_temporary(self) -> None:
        if self._temporary:
            with suppress(OSError):
                os.unlink(self._temporary)
            self._temporary = ""

    def close(self) -> None:
        with suppress(OSError):  # A full disk refuses the rest of the buffer.
            self._file.close()
        self._drop_temporary()
