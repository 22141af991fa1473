"""The job that the shell knows us as. A program that another process stands in for subclasses it."""

from __future__ import annotations

import os
import signal

from display.light_typing import Any
from display.screen.tty import Tty

_ENDINGS = (signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU)
SIGNALS = {
    **dict.fromkeys(_ENDINGS, "terminate"),
    signal.SIGHUP: "hangup",
    signal.SIGINT: "interrupt",
    signal.SIGWINCH: "resize",
    signal.SIGTSTP: "stop",
    signal.SIGCONT: "continue",
}


class Job:
    signals = SIGNALS  # Those that this process handles itself.

    def descriptors(self) -> list[int]:
        """The descriptors that become readable when there is something for `relayed`."""
        return []

    def relayed(self) -> list[str]:
        """Kinds of signal that the stand-in got, or `abandoned` once it has died. Never blocks."""
        return []

    def in_foreground(self, tty: Tty) -> bool:
        return tty.in_foreground

    def displaced(self, tty: Tty) -> bool:
        """Whether the shell took the terminal back unannounced. A job's own process is stopped for that."""
        return False

    def stop(self) -> None:
        os.killpg(0, signal.SIGTSTP)

    def changed(self, undo: str, cooked: list[Any] | None) -> None:
        """What would put the terminal back as it was, for a stand-in that may outlive us."""
