"""A cache of what the lists show of each session, so that they need not open every file.

Only a listing writes it. An entry counts only while its file has the same size and time, so the cache may
be missing, old, or replaced by another process at any moment.
"""

from __future__ import annotations

import marshal
import zlib
from contextlib import suppress
from itertools import chain
from typing import Any, cast

from crystalcode.base import disk
from crystalcode.engine.config.home import Home

VERSION = 1
_MARSHAL_VERSION = 4  # Every Python that we run on reads it, in a third of the time that JSON takes.
# By file name: the file's size, and the fields of its `Summary`.
Entries = dict[str, tuple[int, tuple[Any, ...]]]
_FIELD_TYPES = [float, str, str, str, str, str, str, bool, str, str]


def path_of(home: Home) -> str:
    return home.path("session-index")


def _head(body: bytes) -> bytes:
    return b"crystal session index %d %08x\n" % (VERSION, zlib.crc32(body))


def load(home: Home) -> Entries:
    """Reads the index. It is empty if it is missing, damaged, or of another version or shape."""
    with suppress(OSError, ValueError, EOFError, TypeError), disk.open_regular(path_of(home)) as file:
        head = file.read(len(_head(b"")))
        if head == _head(body := file.read()) and _is_sound(entries := marshal.loads(body)):
            return cast(Entries, entries)
    return {}


def _is_sound(entries: Any) -> bool:
    """Whether these are `Entries`, judged in a few passes over all. Raises ValueError or TypeError."""
    rows = [fields for _, fields in dict.values(entries)]
    return (
        {*map(type, chain(entries.values(), rows))} == {tuple}
        and {*map(len, rows)} == {len(_FIELD_TYPES)}
        and [*map(type, chain.from_iterable(rows))] == _FIELD_TYPES * len(rows)
    )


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
