"""A thread that calls a function a few times a second, and soon after each notice of a changed file."""

from __future__ import annotations

import os
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from crystalcode.base import threads

_PERIOD_MILLISECONDS = 250
_DELAY_SECONDS = 0.01  # Gathers notices, and keeps out of the way of a command that is about to end.


class Pulse:
    def __init__(self, beat: Callable[[], None], notices: Callable[[], int]) -> None:
        """`notices` gives the descriptor to wait on, or a negative number."""
        self._beat = beat
        self._notices = notices
        self._stopper: int | None = None  # Closing it wakes the thread.
        self._lock = threading.Lock()

    def start(self) -> None:
        """Does nothing if it is running, or if there is no descriptor to spare."""
        with self._lock, suppress(OSError):
            if self._stopper is None:
                stopped, self._stopper = os.pipe()
                if not threads.try_start(self._run, stopped):
                    os.close(stopped)

    def stop(self, unless: Callable[[], object] = bool) -> None:
        with self._lock:
            if self._stopper is not None and not unless():
                os.close(self._stopper)
                self._stopper = None

    def _run(self, stopped: int) -> None:
        with open(stopped, "rb", 0):
            while True:
                poll = select.poll()
                for descriptor in (stopped, self._notices()):
                    if descriptor >= 0:
                        poll.register(descriptor, select.POLLIN)
                if any(descriptor == stopped for descriptor, _ in poll.poll(_PERIOD_MILLISECONDS)):
                    return
                time.sleep(_DELAY_SECONDS)
                self._beat()
