"""Files that another process is still writing. Replacing one would cut that process off from it."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import signal
import stat
from collections.abc import Collection
from contextlib import suppress

OPEN, DATABASE = "another process has it open for writing", "it is a live database, or the journal of one"
_JOURNALS = ("-wal", "-shm", "-journal", ".wal")
_LSOF_SECONDS = 10


def is_open_for_writing(path: str) -> bool | None:
    """Linux refuses a read lease on such a file, mapped ones included. None where it gives no leases."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return None
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return False
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", 0) as file:
            # The usual signal of a broken lease would end us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return {errno.EAGAIN: True, errno.ENOENT: False, errno.ENOTDIR: False}.get(error.errno or 0)
    return False


def _by_processes() -> set[str]:
    """The files that the processes which we may look at have open for writing."""
    found: set[str] = set()
    if not os.path.isdir("/proc/self/fd"):
        import subprocess

        with suppress(OSError, subprocess.SubprocessError):
            listed = subprocess.run(
                ["lsof", "-nPw", "-Fan"], capture_output=True, timeout=_LSOF_SECONDS
            ).stdout
            found.update(map(os.fsdecode, re.findall(rb"(?m)^a[wu]\nn(.*)", listed)))
        return found
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            for link in (f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")):
                with suppress(OSError):
                    if os.lstat(link).st_mode & stat.S_IWUSR:
                        found.add(os.readlink(link))
    return found


def database_of(path: str) -> list[str]:
    """The database that a file is, or is a journal of, and then every journal that it could have."""
    main = next((path.removesuffix(end) for end in _JOURNALS if path.endswith(end)), path)
    return [main, *(main + end for end in _JOURNALS)]


def has_journal(path: str) -> bool:
    main, *journals = database_of(path)
    return any(map(os.path.isfile, journals)) and (main == path or os.path.isfile(main))


def among(paths: Collection[str]) -> dict[str, str]:
    """The paths that are in use, each with the reason."""
    answers = {path: is_open_for_writing(path) for path in paths}
    written = _by_processes() if None in answers.values() else set()
    found = {path: OPEN for path, answer in answers.items() if answer or path in written}
    return found | {path: DATABASE for path in paths if has_journal(path)}
