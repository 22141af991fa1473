"""The session's end of the channel: to the screen, the front is the job."""

from __future__ import annotations

import fcntl
import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crystalcode.terminal.attach.channel import Channel
from display.screen.job import SIGNALS, Job
from display.screen.tty import Tty

_F_SETSIG = 10
_DEV_TTY = os.makedev(5, 0)
_POLL_SECONDS = 0.2
_OWN_SIGNALS = {number: kind for number, kind in SIGNALS.items() if kind != "continue"}


class Link(Job):
    signals = _OWN_SIGNALS

    def __init__(self, channel: Channel, pid: int) -> None:
        self._status = -1
        self._ran: list[str] = []
        self.connect(channel, pid)

    def connect(self, channel: Channel, pid: int) -> None:
        self._channel: Channel | None = channel
        self._stopped = False
        with suppress(OSError):  # It has died already, which the channel will say.
            self._status = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        # Ctrl+Z stops us with the front. If that is then killed, the kernel wakes us to save and exit.
        with suppress(OSError):
            fcntl.fcntl(channel.reader, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(channel.reader, _F_SETSIG, signal.SIGCONT)
            fcntl.fcntl(channel.reader, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def send(self, *words: object) -> None:
        if self._channel:
            self._channel.send(*words)

    def disconnect(self) -> None:
        if self._channel:
            self._channel.close()
        if self._status >= 0:
            os.close(self._status)
        self._channel, self._status = None, -1

    def finish(self, code: int) -> None:
        self.send("exit", code)

    def descriptors(self) -> list[int]:
        return [self._channel.reader] if self._channel else []

    def relayed(self) -> list[str]:
        if not self._channel:
            return []
        kinds = []
        for kind, *words in self._channel.receive():
            if kind == "resumed":
                self._stopped = False
            elif kind == "ran":
                self._ran = words
            elif kind in SIGNALS.values():
                kinds.append(kind)
        if self._channel.ended:
            self.disconnect()
            kinds.append("abandoned")
        return kinds

    def in_foreground(self, tty: Tty) -> bool:
        """The kernel keeps a job off the terminal only if that is its controlling one, and we have none."""
        try:
            state, _, group, _, device, leading = (
                os.pread(self._status, 512, 0).rpartition(b")")[2].split()[:6]
            )
            controls = int(device) and os.fstat(tty.descriptor).st_rdev in (int(device), _DEV_TTY)
        except (OSError, ValueError):
            return False
        return not self._stopped and state != b"Z" and (group == leading or not controls)

    def displaced(self, tty: Tty) -> bool:
        return not self.in_foreground(tty)

    def stop(self) -> None:
        self._stopped = True
        self.send("stop")

    def changed(self, undo: str, cooked: list[Any] | None) -> None:
        self.send("modes", undo, cooked)

    def run(self, argv: list[str], must_stop: Callable[[], bool]) -> int:
        """The front runs the editor, which needs a controlling terminal. Cut short, what it saved counts."""
        self._ran = []
        self.send("run", *argv)
        while not must_stop():  # Which reads the channel.
            if self._ran:
                code, *why_not = self._ran
                if why_not:
                    raise OSError(why_not[0])
                return int(code)
            select.select(self.descriptors(), [], [], _POLL_SECONDS)
        return 0
