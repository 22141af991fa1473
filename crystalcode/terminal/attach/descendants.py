"""Keeps every process that the session starts below it, so that none can pass for the operator.

As a subreaper we become the parent of whatever is orphaned, however it forked or whatever session it
made. So we must also collect those that end, without taking an exit code that other code waits for.
"""

from __future__ import annotations

import gc
import os
import resource
import signal
import time
from contextlib import suppress
from math import inf

from crystalcode.base.record import Record

_PR_SET_CHILD_SUBREAPER = 36
_RLIMIT_LOCKS = 10  # The kernel no longer enforces it, but it is inherited and only root can raise it.
_MOST_LOCKS = 1 << 30
_SOON_SECONDS = 0.1
_GRACE_SECONDS = 1.0


class _Status(Record):
    ended: bool
    parent: int
    session: int


def _status(pid: int) -> _Status | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            state, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
    except (OSError, ValueError):
        return None
    return _Status(state == b"Z", int(parent), int(session))


def _is_below_us(pid: int) -> bool | None:
    """Whether it descends from us. None if an ancestor is hidden, as sshd is where /proc has `hidepid`."""
    while pid not in (0, os.getpid()):
        if not (found := _status(pid)):
            return None
        pid = found.parent
    return bool(pid)


def _lock_limit(pid: int) -> int | None:
    try:
        _, limit = resource.prlimit(pid, _RLIMIT_LOCKS)
    except OSError:
        return None
    return _MOST_LOCKS if limit < 0 else min(limit, _MOST_LOCKS)


class Descendants:
    def __init__(self) -> None:
        """Makes us the subreaper, before any child starts. Raises OSError or ImportError."""
        import ctypes

        arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
        if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, *arguments):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        # The mark also stays on what outlives us, and on what another session starts.
        self._mark: int | None = None
        with suppress(OSError, ValueError):
            if limit := _lock_limit(0):
                resource.setrlimit(_RLIMIT_LOCKS, (limit - 1, limit - 1))
                self._mark = limit - 1
        self.due = inf
        self._ended_at: dict[int, float] = {}

    def is_outsider(self, pid: int) -> bool:
        """Whether no session started that process. False also where that cannot be told."""
        if not (found := _status(pid)) or found.ended:
            return False
        below, limit = _is_below_us(pid), _lock_limit(pid)
        if self._mark is None or limit is None:
            return below is False
        return not below and limit > self._mark

    def watch(self) -> None:
        """Starts to note ended children. On the main thread, which is then to call `reap` when `due`."""

        def note(*_: object) -> None:
            self.due = min(self.due, time.monotonic() + _SOON_SECONDS)

        signal.signal(signal.SIGCHLD, note)
        signal.siginterrupt(signal.SIGCHLD, False)
        note()

    def reap(self) -> None:
        now, self.due = time.monotonic(), inf
        ended = _ended_children()
        self._ended_at = {pid: self._ended_at.get(pid, now) for pid in ended}
        # A child that we started is in our session, or leads its own. Only those can have an owner.
        doubtful = {pid for pid, session in ended.items() if session in (pid, os.getpid())}
        recent = {pid for pid in doubtful if now < self._ended_at[pid] + _GRACE_SECONDS}
        owned = doubtful & _owned() if doubtful - recent else set()  # Asking is slow.
        for pid in ended.keys() - recent - owned:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        if recent:
            self.due = min(self.due, now + _GRACE_SECONDS)


def _ended_children() -> dict[int, int]:
    """The children that have ended, each with its session."""
    try:
        if not os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):  # As it nearly always is.
            return {}
    except ChildProcessError:
        return {}
    every = ((pid, _status(pid)) for pid in map(int, filter(str.isdigit, os.listdir("/proc"))))
    return {
        pid: found.session for pid, found in every if found and found.ended and found.parent == os.getpid()
    }


def _owned() -> set[int]:
    """Children that a Popen may yet wait for. A plugin's are on no list of ours, so ask the collector."""
    # There is one such class in subprocess, and one in multiprocessing.
    holders = [kind for kind in object.__subclasses__() if kind.__name__ == "Popen"]
    for kind in holders:
        holders += kind.__subclasses__()
    return {getattr(each, "pid", 0) for each in gc.get_referrers(*holders) if type(each) in holders}
