"""Starts a session's commands without its keys, and ends what is left of them when it closes."""

from __future__ import annotations

import errno
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from crystalcode.base import filesystem, threads
from crystalcode.base.errors import ToolError, reason
from crystalcode.engine.contract.risk import Assessment, Risk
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
    "PYTHONUNBUFFERED": "1",  # Or a server's "ready", and all that a killed script printed, would never come.
}
# In a terminal, a program that knows no screen prints only its words.
_TYPED = {"TERM": "dumb", "PYTHON_BASIC_REPL": "1"}
_SEARCHED_BY_CD = "CDPATH"  # With it, `cd api` could lead out of the workspace.
_READERS_OPTIONS = ("RIPGREP_CONFIG_PATH", "GREP_OPTIONS", "POSIXLY_CORRECT")
_BUILT_IN = ("cd", "type", "command")
_PLAIN_SHELL = "/bin/sh"
_KEPT_PERIODS = 1000


class Shell:
    def __init__(self, hidden_variables: set[str], note: Callable[[str], None]) -> None:
        self.tasks: dict[str, Task] = {}
        self.environment = {
            k: v for k, v in os.environ.items() if k not in hidden_variables and k != _SEARCHED_BY_CD
        } | _UNATTENDED
        self._note = note
        self.started: list[Process] = []  # The latest, and earlier ones of which a process may live on.
        self._lock = threading.Lock()
        self._sandbox: Sandbox | None = None
        self._periods: deque[tuple[int, int]] = deque(maxlen=_KEPT_PERIODS)
        self.has_released = False  # Some commands are to outlive the session.
        self._waits: set[threading.Event] = set()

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

    def own_change(self) -> AbstractContextManager[None]:
        """The guard must not take what we or the operator change in the block for a confined command's."""
        return self.guard.running(confined=False) if self.guard else nullcontext()

    def start(
        self, command: str, fence: Fence, approved: Assessment | None = None, has_terminal: bool = False
    ) -> Process:
        """Starts a line as it was approved. The operator's own has no assessment, and nothing confines it."""
        from crystalcode.engine.shell.child import Program

        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty or holds a NUL character. Send a shell command.")
        if self.program == _PLAIN_SHELL and not self.started:
            self._note(f"There is no bash on PATH, so commands run in {_PLAIN_SHELL}.")
        # With -p, bash takes no functions, options or start-up file from the environment; its children do.
        options = ["-p"] * (bool(approved and approved.is_literal) and self.program != _PLAIN_SHELL)
        environment = self._for_reading() if approved and approved.risk == Risk.READ else self.environment
        folder = (approved and approved.workdir) or fence.workspace
        program = Program(
            [self.program, *options, "-c", command], folder, environment | (_TYPED if has_terminal else {})
        )
        try:
            if not (approved and approved.is_confined):
                from crystalcode.engine.shell.processes import Process

                return self._keep(Process(program, terminal=os.openpty if has_terminal else None))
            writes = approved.sandbox == "workspace"
            return self._keep(
                self.sandbox(fence).start(fence, program, writes, approved.network, has_terminal)
            )
        except OSError as error:
            advice = " Write it to a file and run that." if error.errno == errno.E2BIG else ""
            raise ToolError(f"Cannot start the command in {folder}: {reason(error)}.{advice}") from None

    def _for_reading(self) -> dict[str, str]:
        """The environment without what could give a reader options, or put another program in its place."""
        path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(self.environment)))
        kept = {k: v for k, v in self.environment.items() if k not in _READERS_OPTIONS}
        return kept | {"PATH": path, "LANGUAGE": "C"}  # A refusal is known by its English words.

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
        from crystalcode.engine.shell.child import Program
        from crystalcode.engine.shell.processes import Process

        return self._keep(
            Process(Program(argv, folder, self.environment | variables), stdin=stdin, stderr=stderr)
        )

    def _keep(self, process: Process) -> Process:
        with self._lock:  # Child agents start commands side by side.
            self.started = [*(earlier for earlier in self.started if earlier.group_alive), process]
        return process

    @cached_property
    def program(self) -> str:
        return program_on_path("bash") or _PLAIN_SHELL

    @property
    def description(self) -> str:
        """Which shell it is, for the model. Another may take bash's syntax and do something else."""
        if self.program == _PLAIN_SHELL:
            return f"sh ({os.path.basename(os.path.realpath(_PLAIN_SHELL))}), not bash: use POSIX syntax only"
        is_apples = self.program == "/bin/bash" and os.uname().sysname == "Darwin"
        return "bash 3.2, with BSD tools" if is_apples else "bash"

    @contextmanager
    def at_work(self, workspace: str) -> Iterator[None]:
        """Notes, by the clock of the workspace's files, when a call of the agent's may have changed them."""
        device = filesystem.learn_clock(workspace)
        began_ns = filesystem.since_ns(device)
        try:
            yield
        finally:
            self._periods.append((began_ns, filesystem.now_ns(device)))

    def was_at_work(self, at_ns: int) -> bool:
        return any(began_ns <= at_ns <= ended_ns for began_ns, ended_ns in list(self._periods))

    @contextmanager
    def waiting(self) -> Iterator[threading.Event]:
        """Gives an event that is set if the user ends the wait for a command, and leaves it running."""
        self._waits.add(leave := threading.Event())
        try:
            yield leave
        finally:
            self._waits.discard(leave)

    def stop_waiting(self) -> bool:
        """Whether there was a command to send to the background."""
        for leave in (waits := list(self._waits)):
            leave.set()
        return bool(waits)

    def release(self, process: Process) -> None:
        """Has closing leave a command running."""
        self.started.remove(process)
        process.tether.cut()
        self.has_released = True

    def close(self) -> None:
        # Side by side, since each command gets a second to end.
        threads.for_each(lambda each: each.kill(), (each for each in self.started if each.group_alive))
        self.started = []
        self.tasks.clear()
        if self._sandbox:
            self._sandbox.close(self.has_released)


def program_on_path(name: str, *first_folders: str) -> str | None:
    """Finds a program by PATH, whose relative entries are skipped: they would lead into the project."""
    # `shutil` takes milliseconds to load, and the first prompt names the shell.
    paths = (
        os.path.join(folder, name) for folder in (*first_folders, *os.get_exec_path()) if folder[:1] == "/"
    )
    return next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), None)
