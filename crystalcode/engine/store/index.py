"""A cache of what the lists show of each session, so that they need not open every file.

Only a listing writes it. An entry counts only while its file has the same size and time, so the cache may
be missing, old, or replaced by another process at any moment.
"""

from __future__ import annotations

import marshal
import zlib
from contextlib import suppress
from typing import Any

from crystalcode.base import disk
from crystalcode.engine.config.home import Home

VERSION = 1
_MARSHAL_VERSION = 4  # Every Python that we run on reads it, in a third of the time that JSON takes.
# By file name: the file's size, and the fields of its `Summary`.
Entries = dict[str, tuple[int, tuple[Any, ...]]]


def path_of(home: Home) -> str:
    return home.path("session-index")


def _head(body: bytes) -> bytes:
    return b"crystal session index %d %08x\n" % (VERSION, zlib.crc32(body))


def load(home: Home) -> Entries:
    """Empty if it is missing, damaged or of another version."""
    with suppress(OSError, ValueError, EOFError, TypeError), disk.open_regular(path_of(home)) as file:
        head = file.read(len(_head(b"")))
        if head == _head(body := file.read()):
            entries: Entries = marshal.loads(body)
            return entries
    return {}


def save(home: Home, entries: Entries) -> None:
    # Equal texts, such as the folder of many sessions, are stored and loaded once if they are one object.
    texts: dict[str, str] = {}
    shared = {
        name: (
            size,
            tuple(texts.setdefault(each, each) if isinstance(each, str) else each for each in fields),
        )
        for name, (size, fields) in entries.items()
    }
    body = marshal.dumps(shared, _MARSHAL_VERSION)
    with suppress(OSError):
        disk.write_bytes(path_of(home), _head(body) + body, disk.PRIVATE)
