"""Starts a session's commands without its keys, and ends what is left of them when it closes."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError, reason
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.shell.processes import Process
    from crystalcode.engine.shell.sandbox.confine import Sandbox
    from crystalcode.engine.shell.sandbox.guard import FileGuard
    from crystalcode.engine.shell.tasks import Task

# Nobody is there to close an editor, leave a pager or type a password.
_UNATTENDED = {
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
}
_SEARCHED_BY_CD = "CDPATH"  # With it, `cd api` could lead out of the workspace.
_READERS_OPTIONS = ("RIPGREP_CONFIG_PATH", "GREP_OPTIONS", "POSIXLY_CORRECT")
_BUILT_IN = ("cd", "type", "command")


class Shell:
    def __init__(self, hidden_variables: set[str], note: Callable[[str], None]) -> None:
        self.tasks: dict[str, Task] = {}
        self.environment = {
            k: v for k, v in os.environ.items() if k not in hidden_variables and k != _SEARCHED_BY_CD
        } | _UNATTENDED
        self._note = note
        self._program = ""
        self.started: list[Process] = []  # The latest, and earlier ones of which a process may live on.
        self._lock = threading.Lock()
        self._sandbox: Sandbox | None = None

    def sandbox(self, fence: Fence) -> Sandbox:
        """The sandbox for this shell. Ask for it only where the probe has found that the kernel has one."""
        from crystalcode.engine.shell.sandbox.confine import Sandbox

        with self._lock:
            self._sandbox = self._sandbox or Sandbox(fence.home, self.environment, self._note)
            return self._sandbox

    @property
    def guard(self) -> FileGuard | None:
        return self._sandbox.guard if self._sandbox else None

    def check(self) -> None:
        """Takes back a confined command's changes to protected files. Call it before reading `.crystal/`."""
        if self.guard:
            self.guard.check()

    def start(self, command: str, fence: Fence, level: str = "off", is_literal: bool = False) -> Process:
        # Not in `confined`, whose thread may be unable to read our own files.
        from crystalcode.engine.shell.processes import Process

        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty or holds a NUL character. Send a shell command.")
        # With -p, bash takes no functions, options or start-up file from the environment. Its children still
        # do.
        options = ["-p"] * (is_literal and self._shell().endswith("/bash"))
        argv, folder = [self._shell(), *options, "-c", command], fence.workspace
        environment = self._for_reading() if is_literal and level == "read-only" else self.environment

        def confined(variables: dict[str, str]) -> Process:
            return Process(argv, folder, environment | variables)

        try:
            if level == "off":
                return self.spawn(argv, folder, {})
            return self._keep(self.sandbox(fence).start(fence, command, level == "workspace", confined))
        except OSError as error:
            advice = " Write it to a file and run that." if error.errno == errno.E2BIG else ""
            raise ToolError(f"Cannot start the command in {folder}: {reason(error)}.{advice}") from None

    def _for_reading(self) -> dict[str, str]:
        """The environment without what could give a reader options, or put another program in its place."""
        path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(self.environment)))
        return {k: v for k, v in self.environment.items() if k not in _READERS_OPTIONS} | {"PATH": path}

    def has_program(self, name: str) -> bool:
        """False where the name is no program and the user's environment may define it as a function."""
        may_be_function = "BASH_ENV" in self.environment or f"BASH_FUNC_{name}%%" in self.environment
        return not may_be_function or "/" in name or name in _BUILT_IN or bool(program_on_path(name))

    def spawn(
        self,
        argv: list[str],
        folder: str,
        variables: dict[str, str],
        stdin: int | None = None,
        stderr: int | None = None,
    ) -> Process:
        """Starts a program outside the sandbox. Raises OSError."""
        from crystalcode.engine.shell.processes import Process

        return self._keep(Process(argv, folder, self.environment | variables, stdin, stderr))

    def _keep(self, process: Process) -> Process:
        with self._lock:  # Child agents start commands side by side.
            self.started = [*(earlier for earlier in self.started if earlier.group_alive), process]
        return process

    def _shell(self) -> str:
        if not self._program:
            self._program = program_on_path("bash") or "/bin/sh"
            if self._program == "/bin/sh":
                self._note("There is no bash on PATH, so commands run in /bin/sh.")
        return self._program

    def close(self) -> None:
        killers = []  # Side by side, since each command gets a second to end.
        for process in self.started:
            if process.group_alive:
                try:
                    (killer := threading.Thread(target=process.kill)).start()
                    killers.append(killer)
                except RuntimeError:  # The system allows no more threads.
                    process.kill()
        for killer in killers:
            killer.join()
        self.started = []
        self.tasks.clear()
        if self._sandbox:
            self._sandbox.close()


def program_on_path(name: str, *first_folders: str) -> str | None:
    """Finds a program by PATH, whose relative entries are skipped: they would lead into the project."""
    from shutil import which

    return which(name, path=os.pathsep.join(filter(os.path.isabs, (*first_folders, *os.get_exec_path()))))
