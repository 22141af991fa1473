"""Reading without hanging or flooding, and writing so that a failure leaves the old bytes."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from crystalcode.base.encoding import text_of

PRIVATE = 0o600
TEMPORARY_END = ".crystal-tmp"
LOCK_WAIT_SECONDS = 2
_LOCK_PAUSE_SECONDS = 0.002
_STALE_SECONDS = 86_400
_COPY_ACL_AND_ATTRIBUTES = 0b101  # For macOS's fcopyfile.
_NAME_CHARACTERS = 40  # Of a file's name in that of its temporary, which must still fit the file system.


def open_regular(path: str) -> BinaryIO:
    """Opens a regular file to read. A FIFO or a device could block for ever, or have effects."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Is a pipe, socket or device, not a regular file", path)
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")


def read_bytes(path: str, max_bytes: int) -> bytes:
    with open_regular(path) as file:
        if (
            os.fstat(file.fileno()).st_size <= max_bytes
            and len(data := file.read(max_bytes + 1) or b"") <= max_bytes
        ):
            return data
    raise OSError(errno.EFBIG, f"Is larger than the limit of {max_bytes:,} bytes", path)


def read_text(path: str, max_bytes: int) -> str:
    """The start of a text file in any encoding, with LF line ends."""
    with open_regular(path) as file:
        data = file.read(max_bytes)
    if (text := text_of(data, whole=len(data) < max_bytes)) is None:
        raise OSError(errno.EINVAL, "Is not a text file", path)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_bytes(path: str, data: bytes, mode: int | None = None) -> None:
    """Writes a whole file. Links, owner, extended attributes and, without `mode`, its mode survive."""
    path = os.path.realpath(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        _swap_in(path, [data], None, mode)
        return
    if not os.access(path, os.W_OK):  # A rename would get past the file's own protection.
        raise PermissionError(errno.EACCES, "The file is read-only", path)
    if old.st_nlink == 1:
        try:
            _swap_in(path, [data], old, mode)
            return
        except OSError as error:
            # Another's file, a closed directory, or a file mounted into a container.
            if error.errno not in (errno.EPERM, errno.EACCES, errno.EBUSY, errno.EROFS, errno.EINVAL):
                raise
    if mode is not None:
        os.chmod(path, mode)
    _overwrite(path, data)


def write_new(path: str, pieces: Iterable[bytes], mode: int) -> None:
    """Writes a new file that is too large to hold. It appears whole or not at all."""
    _swap_in(path, pieces, None, mode)


def temporary_beside(path: str) -> str:
    """A path for a temporary file. It names this process, so that what a kill leaves can be cleared away."""
    folder, name = os.path.split(path)
    return os.path.join(
        folder, f".{name[:_NAME_CHARACTERS]}.{os.getpid()}-{os.urandom(3).hex()}{TEMPORARY_END}"
    )


def clear_abandoned(folder: str, names: Iterable[str]) -> None:
    """Removes those of them that are temporary files of a process that has ended."""
    for name in names:
        if name.endswith(TEMPORARY_END) and (
            maker := re.fullmatch(r"(?s)\..*\.(\d{1,7})-[0-9a-f]{6}\.[\w-]+", name)
        ):
            path = os.path.join(folder, name)
            with suppress(OSError):
                try:
                    os.kill(int(maker[1]), 0)
                    # Process numbers are used again, and a container's repeat at every start.
                    is_abandoned = time.time() - os.lstat(path).st_mtime > _STALE_SECONDS
                except ProcessLookupError:
                    is_abandoned = True
                if is_abandoned:
                    os.unlink(path)


def flush(descriptor: int) -> None:
    """Flushes a file to the medium. On macOS, `fsync` leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


@contextmanager
def locked(path: str, slots: Iterable[int] = (0,)) -> Iterator[None]:
    """Locks out other processes, by a file that is only for that, since NFS locks no folder across hosts.

    Raises TimeoutError: the holder may have been stopped, and must not stop us too. Where there are no locks,
    or the file cannot be made, it goes on without.
    """
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    with ExitStack() as stack:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, PRIVATE)
            stack.callback(os.close, descriptor)
        except OSError:
            slots = ()
        for slot in sorted(set(slots)):
            while _is_held(descriptor, slot):
                if time.monotonic() > deadline:
                    raise TimeoutError(errno.EBUSY, "Another process holds its lock")
                time.sleep(_LOCK_PAUSE_SECONDS)
        yield


def takes_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    """Locks a file without waiting. False only if another holds it, since not every file system has locks."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


def _is_held(descriptor: int, slot: int) -> bool:
    """Whether another process holds a slot. If none does, this one takes it."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
    except OSError as error:
        return error.errno in (errno.EAGAIN, errno.EACCES)
    return False


def _swap_in(path: str, pieces: Iterable[bytes], old: os.stat_result | None, mode: int | None) -> None:
    temporary = temporary_beside(path)
    if mode is None and old:
        mode = stat.S_IMODE(old.st_mode)
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
            file.flush()
            if old:
                new = os.fstat(descriptor)
                if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                if not copy_attributes(path, descriptor):
                    raise OSError(errno.EINVAL, "Only a write in place keeps its attributes")
            if mode is not None:
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def copy_attributes(path: str, descriptor: int) -> bool:
    """Copies a file's extended attributes. False if this system gives no way to."""
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in os.listxattr(path):
                with suppress(OSError):
                    os.setxattr(descriptor, name, os.getxattr(path, name))
        return True
    from crystalcode.base.filesystem import libc

    if not hasattr(libc(), "fcopyfile"):
        return False
    with open(path, "rb") as source:
        return not libc().fcopyfile(source.fileno(), descriptor, None, _COPY_ACL_AND_ATTRIBUTES)


def _overwrite(path: str, data: bytes) -> None:
    """Writes in place. It grows the file first, so that a full disk is met before any old byte changes."""
    with open(path, "r+b", buffering=0) as file:
        old, descriptor = file.read(), file.fileno()
        try:
            _write_at(descriptor, data[len(old) :], len(old))
            _write_at(descriptor, data[: len(old)], 0)
            os.fsync(descriptor)
        except BaseException:
            file.truncate(len(old))
            with suppress(OSError):
                _write_at(descriptor, old, 0)
            raise
        file.truncate(len(data))


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], offset + done)


def make_folders(path: str, workspace: str, mode: int = 0o777) -> None:
    """Makes a folder and those above it, but never a workspace that the user has renamed or removed."""
    if f"{os.path.abspath(path)}/".startswith(f"{workspace}/") and not os.path.isdir(workspace):
        raise FileNotFoundError(errno.ENOENT, "The workspace was renamed or removed", workspace)
    os.makedirs(path, mode, exist_ok=True)


def make_private(descriptor: int) -> None:
    """Closes a file to other users, since a copy or a restore may have opened it."""
    with suppress(OSError):
        if stat.S_ISREG(mode := os.fstat(descriptor).st_mode) and mode & 0o077:
            os.fchmod(descriptor, mode & 0o700)


def spelled(path: str) -> str | None:
    """The file at `path`, whatever the letter case of its name."""
    if os.path.lexists(path):
        return path
    folder, name = os.path.split(path)
    try:
        return next(
            (os.path.join(folder, n) for n in sorted(os.listdir(folder)) if n.lower() == name.lower()), None
        )
    except OSError:
        return None
