"""What stands at a path, and a turn's change to that."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
from collections.abc import Callable

from crystalcode.base.filesystem import on_disk
from crystalcode.base.record import Record

MAX_EDITED_BYTES = 128 << 20  # Past what the file tools open, so that their edits are always covered.
ANY_MODE = -1  # That of a file which is about to be made.


class Content(Record):
    kind: str  # "absent", "file", "link" or "folder". Of "large" and "special" there is no copy.
    mode: int = 0
    # A file's digest, a link's target, or a large file's stamp. With the kind "moved", its other name.
    ref: str = ""

    def fits(self, recorded: Content) -> bool:
        """Whether it is what was recorded, which may have left the mode open."""
        return recorded in (self, self._replace(mode=ANY_MODE))


class Change(Record):
    """A path has several in one turn if someone else changed it between them."""

    path: str  # Absolute.
    before: Content
    after: Content
    by_command: bool = False
    doubt: str = ""  # Why it may not be the turn's to take back.


ABSENT, SPECIAL = Content("absent"), Content("special")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


def large(mode: int, mtime_ns: int, size: int) -> Content:
    return Content("large", stat.S_IMODE(mode), f"{size} {mtime_ns}")


def read(path: str, size: int, max_bytes: int) -> bytes:
    """Up to just past `max_bytes`, of a file that had about that size. Raises OSError."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        data = os.read(descriptor, size + 1)
        if len(data) != size:  # It is being written, or the file system gives less than is asked for.
            while len(data) <= max_bytes and (more := os.read(descriptor, 1 << 20)):
                data += more
        return data
    finally:
        os.close(descriptor)


def at(path: str, max_bytes: int = MAX_EDITED_BYTES, keep: Callable[[bytes], str] = digest) -> Content:
    """`keep` gives a file's digest, and may store the bytes. What has another spelling is another file."""
    try:
        status = os.lstat(path)
        if on_disk(path) != path:
            return ABSENT
        if stat.S_ISLNK(status.st_mode):
            return Content("link", 0, os.readlink(path))
        if stat.S_ISDIR(status.st_mode):
            return Content("folder", stat.S_IMODE(status.st_mode))
        if not stat.S_ISREG(status.st_mode):
            return SPECIAL
        if status.st_size > max_bytes or len(data := read(path, status.st_size, max_bytes)) > max_bytes:
            return large(status.st_mode, status.st_mtime_ns, status.st_size)
    except OSError as error:
        return ABSENT if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP) else SPECIAL
    return Content("file", stat.S_IMODE(status.st_mode), keep(data))
