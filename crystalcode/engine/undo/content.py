"""What stands at a path."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
from collections.abc import Callable

from crystalcode.record import Record

MAX_EDITED_BYTES = 128 << 20  # Past what the file tools open, so that their edits are always covered.


class Content(Record):
    kind: str  # "absent", "file", "link" or "folder"; "outside", with the reason in `ref`; or "moved".
    mode: int = 0
    ref: str = ""  # A file's digest, a link's target, or where something outside undo was renamed to.


class Change(Record):
    path: str  # Absolute.
    before: Content
    after: Content
    mixed: bool = False  # Someone edited it between two calls, so `before` is what they left.
    foreign: bool = False  # It is older than the call, so it was probably moved here from elsewhere.


ABSENT = Content("absent")
IGNORED, OVERSIZE, UNREADABLE = (Content("outside", 0, why) for why in ("ignored", "oversize", "unreadable"))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


def at(path: str, max_bytes: int, keep: Callable[[bytes], str] = digest) -> Content:
    """`keep` gives a file's digest, and may store the bytes. A link is never followed."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return Content("link", 0, os.readlink(path))
        if stat.S_ISDIR(status.st_mode):
            return Content("folder", stat.S_IMODE(status.st_mode))
        if status.st_size > max_bytes:
            return OVERSIZE
        if not stat.S_ISREG(status.st_mode):
            return UNREADABLE
        descriptor, data = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), b""
        try:
            while len(data) <= max_bytes and (chunk := os.read(descriptor, max(status.st_size, 4096))):
                data += chunk
        finally:
            os.close(descriptor)
    except OSError as error:
        return ABSENT if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP) else UNREADABLE
    return OVERSIZE if len(data) > max_bytes else Content("file", stat.S_IMODE(status.st_mode), keep(data))


def merged(earlier: Change, later: Change) -> Change:
    """Two changes of one path by one turn, as one."""
    if later.before in (earlier.after, earlier.before):
        return earlier._replace(after=later.after, foreign=earlier.foreign or later.foreign)
    return later._replace(mixed=True)
