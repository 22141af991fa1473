"""Marks say what a confined command may do with each path. The nearest marked path above a file decides."""

from __future__ import annotations

import os
from collections.abc import Mapping
from enum import IntEnum


class Access(IntEnum):
    NONE = 0
    LIST = 1
    READ = 2
    WRITE = 3


Marks = dict[str, Access]


def access_to(marks: Mapping[str, Access], path: str) -> Access:
    while path not in marks and path != "/":
        path = path.rpartition("/")[0] or "/"
    return marks.get(path, Access.NONE)


def frozen(marks: Marks) -> list[str]:
    """Closed paths in writable folders. No entry can be made or removed in the folders above one."""
    return [
        path
        for path, may in marks.items()
        if may < Access.WRITE and path != "/" and access_to(marks, os.path.dirname(path)) == Access.WRITE
    ]
