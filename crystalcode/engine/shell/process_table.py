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
    """Each live process. None where that cannot be told."""
    try:
        if os.readlink("/proc/self") != str(os.getpid()):  # Another namespace's numbers name strangers.
            return None
    except OSError:
        return _rows_by_ps()
    rows = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, group = file.read().rpartition(b")")[2].split()[:3]
            if state != b"Z":  # In a container, nobody may ever collect it.
                rows.append(_Row(int(name), int(parent), int(group)))
    return rows


def _rows_by_ps() -> list[_Row] | None:
    """For a system with no /proc, such as macOS."""
    import subprocess

    columns = ["-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat="]
    try:
        with subprocess.Popen(
            ["ps", "-A", *columns],
            env={"PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as ps:
            lines = map(bytes.split, ps.communicate()[0].splitlines())
        rows = [_Row(*map(int, ids)) for *ids, state in lines if state[:1] != b"Z"]
    except (OSError, ValueError, TypeError):
        return None
    return [row for row in rows if row.pid != ps.pid] or None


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
