"""A command that runs beside the turn."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base import threads
from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.shell.output import Output
from crystalcode.engine.shell.processes import Process

if TYPE_CHECKING:
    from crystalcode.engine.shell.sandbox.forwarding import Forwarder

LAST_LINES, LAST_CHARACTERS = 20, 2000
_LOOK_SECONDS = 0.02


class Task:
    def __init__(
        self,
        assessment: Assessment,
        process: Process,
        output: Output,
        seconds: float | None,
        port: Forwarder | None = None,
    ) -> None:
        """Raises RuntimeError if the system allows no more threads."""
        self.assessment = assessment
        self.process = process
        self.output = output
        self.state = "running"
        self.is_reported = False  # The model knows that it has ended.
        self.read_to = 0  # The offset up to which typing has shown the output.
        self.found_to: dict[str, int] = {}  # For each text that was waited for, where to look on.
        self.started = time.monotonic()
        self._port = port
        self._cancel, self._leave = Cancel(), threading.Event()
        self._thread = threads.start(self._run, seconds)
        if port:
            port.serve(lambda: process.group_alive)

    def _run(self, seconds: float | None) -> None:
        ending = self.process.run(self.output.add, seconds, self._cancel, self._leave)
        self.output.settle(is_last=True)
        if ending != "left":
            self.state = ending

    @property
    def is_running(self) -> bool:
        return self.state == "running"

    @property
    def title(self) -> str:
        return one_line(self.assessment.fingerprint, 80)

    @property
    def outcome(self) -> str:
        return f"exit {self.process.exit_code}" if self.state == "exited" else self.state

    def last_lines(self) -> str:
        return self.output.tail(LAST_CHARACTERS, LAST_LINES)

    def wait(self, seconds: float, is_enough: Callable[[], object]) -> None:
        """Returns when the task has ended, the time is up or `is_enough` says so."""
        deadline = time.monotonic() + seconds
        while self.is_running and not is_enough() and (left := deadline - time.monotonic()) > 0:
            self._thread.join(min(left, _LOOK_SECONDS))

    def stop(self) -> None:
        self._cancel.set()
        self._thread.join()
        self.process.kill()  # The shell may have ended and left children.
        self.close_port()

    def close_port(self) -> None:
        if self._port:
            self._port.close()

    def let_go(self) -> None:
        """Stops reading its output, and leaves it running."""
        self._leave.set()
        self._thread.join()
