"""Starts a session's commands without its keys, and ends what is left of them when it closes."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.engine.errors import ToolError, reason

if TYPE_CHECKING:
    from crystalcode.engine.approvals.fence import Fence
    from crystalcode.engine.sandbox.confine import Sandbox
    from crystalcode.engine.sandbox.guard import Guard
    from crystalcode.engine.tools.background import Task
    from crystalcode.engine.tools.processes import Process

# Nobody is there to close an editor, leave a pager or type a password.
_UNATTENDED = {
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
}


class Shell:
    def __init__(self, hidden_variables: set[str], note: Callable[[str], None]) -> None:
        self.tasks: dict[str, Task] = {}
        self.environment = {k: v for k, v in os.environ.items() if k not in hidden_variables} | _UNATTENDED
        self._note = note
        self._program = ""
        self._started: list[Process] = []
        self._lock = threading.Lock()
        self._sandbox: Sandbox | None = None

    def sandbox(self, fence: Fence) -> Sandbox:
        """Only where the probe found one."""
        from crystalcode.engine.sandbox.confine import Sandbox

        with self._lock:
            self._sandbox = self._sandbox or Sandbox(fence.home, self.environment, self._note)
            return self._sandbox

    @property
    def guard(self) -> Guard | None:
        return self._sandbox.guard if self._sandbox else None

    def check(self) -> None:
        """Call it before reading `.crystal/`, which a confined command may just have changed."""
        if self.guard:
            self.guard.check()

    def start(self, command: str, fence: Fence, level: str = "off") -> Process:
        # Not in `confined`, whose thread may be unable to read our own files.
        from crystalcode.engine.tools.processes import Process

        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty or holds a NUL character. Send a shell command.")
        argv, folder = [self._shell(), "-c", command], fence.workspace

        def confined(variables: dict[str, str]) -> Process:
            return Process(argv, folder, self.environment | variables)

        try:
            if level == "off":
                return self.spawn(argv, folder, {})
            return self._keep(self.sandbox(fence).start(fence, command, level == "workspace", confined))
        except OSError as error:
            advice = " Write it to a file and run that." if error.errno == errno.E2BIG else ""
            raise ToolError(f"Cannot start the command in {folder}: {reason(error)}.{advice}") from None

    def spawn(
        self,
        argv: list[str],
        folder: str,
        variables: dict[str, str],
        stdin: int | None = None,
        stderr: int | None = None,
    ) -> Process:
        """Unconfined. Raises OSError."""
        from crystalcode.engine.tools.processes import Process

        return self._keep(Process(argv, folder, self.environment | variables, stdin, stderr))

    def _keep(self, process: Process) -> Process:
        with self._lock:  # Child agents start commands side by side.
            self._started = [*(earlier for earlier in self._started if earlier.group_alive), process]
        return process

    def _shell(self) -> str:
        if not self._program:
            candidates = (
                os.path.join(folder, "bash") for folder in os.get_exec_path() if os.path.isabs(folder)
            )
            self._program = next((path for path in candidates if os.access(path, os.X_OK)), "/bin/sh")
            if self._program == "/bin/sh":
                self._note("There is no bash on PATH, so commands run in /bin/sh.")
        return self._program

    def close(self) -> None:
        killers = []  # Side by side, since each command gets a second to end.
        for process in self._started:
            if process.group_alive:
                try:
                    (killer := threading.Thread(target=process.kill)).start()
                    killers.append(killer)
                except RuntimeError:  # The system allows no more threads.
                    process.kill()
        for killer in killers:
            killer.join()
        self._started.clear()
        self.tasks.clear()
        if self._sandbox:
            self._sandbox.close()
