"""The processes that this one started, and theirs: what they use, and ending them.

Only one program runs at a time, so they are all that program's.
"""

from __future__ import annotations

import ctypes
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from tests.support.attaching import children, status

_SET_CHILD_SUBREAPER = 36
_CPU_FIELDS = slice(11, 15)  # User and system time, its own and that of the children it has waited for.


def adopt_orphans() -> None:
    """A daemon that a program leaves behind is then still counted, and ended."""
    if ctypes.CDLL(None, use_errno=True).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphans")


def _descendants(pid: int) -> list[int]:
    return [each for child in children(pid) for each in (child, *_descendants(child))]


def cpu_seconds() -> float:
    ticks = sum(int(field) for pid in _descendants(os.getpid()) for field in status(pid)[_CPU_FIELDS])
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mib() -> float:
    """The proportional set size, in which a shared page counts once."""
    kib = 0
    for pid in _descendants(os.getpid()):
        with suppress(ProcessLookupError, FileNotFoundError):
            summary = Path(f"/proc/{pid}/smaps_rollup").read_text()
            kib += sum(map(int, re.findall(r"^Pss: +(\d+)", summary, re.M)))
    return kib / 1024


def end_descendants() -> None:
    """A generation at a time: the id of a child that has not been waited for cannot be another's."""
    while generation := children(os.getpid()):
        for pid in generation:
            os.kill(pid, signal.SIGKILL)
        for pid in generation:
            os.waitpid(pid, 0)
