"""What the system tells of other processes: who descends from whom, and who still runs."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from crystalcode.base.record import Record


class _Row(Record):
    pid: int
    parent: int
    group: int


def signalled(send: Callable[[int, int], None], pid: int, number: int) -> bool:
    """Whether `os.kill` or `os.killpg` reached anybody. Signal 0 only asks."""
    try:
        send(pid, number)
    except OSError:
        return False
    return True


def _rows() -> list[_Row] | None:
    """Each live process. None where /proc cannot tell."""
    try:
        if os.readlink("/proc/self") != str(os.getpid()):  # Another namespace's numbers name strangers.
            return None
    except OSError:
        return None
    rows = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, group = file.read().rpartition(b")")[2].split()[:3]
            if state != b"Z":  # In a container, nobody may ever collect it.
                rows.append(_Row(int(name), int(parent), int(group)))
    return rows


def strays(leader: int) -> list[int]:
    """The descendants of a group's leader that have left its group."""
    rows, family = _rows() or [], [leader]
    for ancestor in family:
        family += [row.pid for row in rows if row.parent == ancestor]
    return [row.pid for row in rows if row.pid in family and row.group != leader]


def any_runs(group: int, others: list[int]) -> bool:
    rows = _rows()
    if rows is None:
        return signalled(os.killpg, group, 0)
    return any(row.group == group or row.pid in others for row in rows)
