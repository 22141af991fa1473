"""What differs between file systems: how names are spelt, whose clock stamps files, and what is cached."""

from __future__ import annotations

import os
import struct
import sys
import time
from contextlib import suppress
from functools import cache
from typing import Any

# The types whose every change passes through this kernel: ext4, XFS, Btrfs, tmpfs, overlay, ZFS, F2FS,
# bcachefs.
_LOCAL_TYPES = {0xEF53, 0x58465342, 0x9123683E, 0x1021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E}
_HERE, _NO_FOLLOW, _FORCE_SYNC = -100, 0x100, 0x2000
_BASIC_FIELDS, _BIRTH_FIELD, _BIRTH_OFFSET = 0x7FF, 0x800, 80
_COARSE_CLOCK = 5  # Linux stamps files by this one.
_TICK_NS = 10_000_000
_clock_offsets_ns: dict[int, int] = {}  # By device.


@cache
def libc() -> Any:
    """The C library, or None in a Python without ctypes."""
    try:
        import ctypes
    except ImportError:
        return None
    return ctypes.CDLL(None, use_errno=True)


def _filled(function: str, *arguments: int | bytes) -> bytes | None:
    """The structure that a call of Linux's fills in; None if it fails, or there is no such call."""
    if sys.platform != "linux" or not hasattr(libc(), function):
        return None
    import ctypes

    buffer = ctypes.create_string_buffer(256)
    return None if getattr(libc(), function)(*arguments, buffer) else buffer.raw


def is_local(path: str) -> bool:
    """Whether a path is known to be on a local file system."""
    found = _filled("statfs", os.fsencode(path))
    return found is not None and struct.unpack_from("l", found)[0] & 0xFFFFFFFF in _LOCAL_TYPES


def refresh(path: str) -> None:
    """Makes a network file system ask its server, so that the next `stat` is not one from its cache."""
    _filled("statx", _HERE, os.fsencode(path), _NO_FOLLOW | _FORCE_SYNC, _BASIC_FIELDS)


def birth_ns(path: str) -> int | None:
    """When the file was made, which a rename or an edit does not change."""
    found = _filled("statx", _HERE, os.fsencode(path), _NO_FOLLOW, _BIRTH_FIELD)
    if found and struct.unpack_from("I", found)[0] & _BIRTH_FIELD:
        seconds, nanoseconds = struct.unpack_from("qI", found, _BIRTH_OFFSET)
        return int(seconds * 1_000_000_000 + nanoseconds) or None
    with suppress(OSError, AttributeError):
        return int(getattr(os.lstat(path), "st_birthtime") * 1e9)  # noqa: B009
    return None


def _probe_stamp_ns(folder: str) -> int:
    try:
        descriptor = os.open(folder, getattr(os, "O_TMPFILE", 0) | os.O_WRONLY, 0o600)
    except OSError:
        if sys.platform != "linux" or is_local(folder):  # A name would be seen, and is not worth that here.
            raise
        from crystalcode.base.disk import temporary_beside

        descriptor = os.open(
            name := temporary_beside(f"{folder}/clock"), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600
        )
        os.unlink(name)
    try:
        return os.fstat(descriptor).st_ctime_ns
    finally:
        os.close(descriptor)


def learn_clock(folder: str) -> int:
    """Finds how far the clock of a file server is from ours. Gives the folder's device, or -1."""
    device = -1
    with suppress(OSError):
        if (device := os.stat(folder).st_dev) not in _clock_offsets_ns:
            _clock_offsets_ns[device] = 0
            before_ns, stamp_ns = time.time_ns(), _probe_stamp_ns(folder)
            if not before_ns - _TICK_NS <= stamp_ns <= time.time_ns():
                _clock_offsets_ns[device] = stamp_ns - before_ns
    return device


def now_ns(device: int) -> int:
    """A time such that no file on that device has a later stamp yet."""
    offset_ns = _clock_offsets_ns.get(device, 0)
    return time.time_ns() + offset_ns + 5 * _TICK_NS * bool(offset_ns)


def since_ns(device: int) -> int:
    """A time such that no file that changes on that device from now on will have an earlier stamp."""
    if sys.platform == "linux" and not _clock_offsets_ns.get(device):
        return time.clock_gettime_ns(_COARSE_CLOCK)
    return now_ns(device) - 10 * _TICK_NS


def is_settled(found: os.stat_result, at_ns: int | None = None) -> bool:
    """Whether a file's last change is over a tick old. A second one within it would leave the same time."""
    tick_ns = 10 * _TICK_NS if found.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return (at_ns or now_ns(found.st_dev)) - found.st_ctime_ns > tick_ns


def folded(name: str) -> str:
    """A name without its case and composition. Two with the same fold may be one file."""
    if name.isascii():
        return name.lower()
    import unicodedata

    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def _has_other_spellings(folder: str, name: str) -> bool:
    others = {name.swapcase()}
    if not name.isascii():
        import unicodedata

        others |= {unicodedata.normalize(form, name) for form in ("NFC", "NFD")}
    return any(os.access(f"{folder}/{other}", os.F_OK, follow_symlinks=False) for other in others - {name})


def ignores_case(folder: str, names: list[str]) -> bool:
    """Whether a folder ignores letter case, judged by its own name and one of those in it."""
    lettered = next((name for name in names if name.swapcase() != name and name.swapcase() not in names), "")
    return _has_other_spellings(*os.path.split(folder)) or bool(
        lettered and _has_other_spellings(folder, lettered)
    )


def on_disk(path: str) -> str:
    """A real path, with each name spelt as its folder has it.

    On macOS, `realpath` keeps what it was given.
    """
    folder = ""
    for name in filter(None, path.split("/")):
        with suppress(OSError, ValueError):
            if _has_other_spellings(folder, name) and os.path.lexists(f"{folder}/{name}"):
                names = os.listdir(folder or "/")
                name = name if name in names else next((n for n in names if folded(n) == folded(name)), name)
        folder = f"{folder}/{name}"
    return folder or "/"


def real(path: str) -> str:
    return on_disk(os.path.realpath(path))
