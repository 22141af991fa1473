"""Reading that cannot hang or fill the memory, and writing that leaves either the old file or the new."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from crystalcode.base import disk
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import INPUT_BYTES, Limits

KEEP_ONE_STRUCTURE = "Keep only the structure's own block, and load that."
_CHUNK_BYTES = 1 << 22


@contextmanager
def reported(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise XtalError("io", f"Cannot {action} {path[:300]}: {reason}.") from None


def expanded(path: str) -> str:
    with reported("find", path):
        return os.path.expanduser(path)


def check_size(count: int, limits: Limits) -> None:
    limits.check(INPUT_BYTES, count, KEEP_ONE_STRUCTURE)


def _require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise OSError("it is a folder. Name a file")
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is a pipe, a socket or a device. Name a regular file")


def drain(stream: BinaryIO, limits: Limits) -> bytes:
    data = bytearray()
    while chunk := stream.read(_CHUNK_BYTES):
        data += chunk
        check_size(len(data), limits.quiet())
    return bytes(data)


def read(path: str, limits: Limits) -> bytes:
    with reported("read", path):
        _require_regular(os.stat(path))  # Merely opening a device can have effects.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            _require_regular(status := os.fstat(file.fileno()))
            check_size(status.st_size, limits)
            return drain(file, limits)  # It may be growing.


def head(path: str, count: int) -> bytes:
    """The first bytes of a file that is known to be regular."""
    with reported("read", path), open(path, "rb") as file:
        return file.read(count)


def write(path: str, data: bytes) -> None:
    """Writes a file whole or not at all. A link is followed, and the old file's permissions stay."""
    with reported("write", path):
        if path.endswith("/"):
            raise OSError("it is a folder. Name a file")
        with suppress(FileNotFoundError):
            _require_regular(os.stat(path))
        disk.write_bytes(path, data)
