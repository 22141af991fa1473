"""Runs shell commands so that they can neither hang the agent, take its keys, nor outlive it unseen."""

from __future__ import annotations

import errno
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

from crystalcode.conversation import Cancel
from crystalcode.engine.errors import ToolError, reason

if TYPE_CHECKING:
    from crystalcode.engine.approvals.fence import Fence
    from crystalcode.engine.sandbox.confine import Sandbox
    from crystalcode.engine.sandbox.guard import Guard
    from crystalcode.engine.tools.background import Task

Ending = Literal["exited", "timed out", "stopped"]
_GRACE_SECONDS = 1.0
_POLL_MILLISECONDS = 50
_PIPE_BYTES = 1 << 16
# Nobody is there to close an editor, leave a pager or type a password.
_UNATTENDED = {
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
}


class Process:
    """A command with no controlling terminal, and by default no input and one output pipe."""

    def __init__(
        self, argv: list[str], folder: str, environment: dict[str, str], stdin: int | None, stderr: int | None
    ) -> None:
        import subprocess

        self._pipe, writer = os.pipe()
        self._pipe_open = True
        try:
            self._child = subprocess.Popen(
                argv,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL if stdin is None else stdin,
                stdout=writer,
                stderr=writer if stderr is None else stderr,
                start_new_session=True,
            )
        except BaseException:
            os.close(self._pipe)
            raise
        finally:
            os.close(writer)
        os.set_blocking(self._pipe, False)

    @property
    def exit_code(self) -> int | None:
        """As a shell reports it: 128 plus the signal that ended the command."""
        code = self._child.returncode
        return code if code is None or code >= 0 else 128 - code

    def run(self, sink: Callable[[bytes], object], seconds: float | None, cancel: Cancel) -> Ending:
        """Returns when the shell ends, though a child of it may keep the pipe open.

        While the command is silent, `sink` gets an empty chunk now and then.
        """
        ending = self._pump(sink, time.monotonic() + seconds if seconds else None, cancel)
        if ending != "exited":
            self.kill()
        for _ in range(16):  # A pipe holds no more; anything further is a child's that keeps printing.
            if not self._read(sink):
                break
        if self._pipe_open:
            threading.Thread(target=self._discard, daemon=True).start()
        return ending

    def _pump(self, sink: Callable[[bytes], object], deadline: float | None, cancel: Cancel) -> Ending:
        poll, exit_watch = select.poll(), None
        poll.register(self._pipe, select.POLLIN)
        with suppress(AttributeError, OSError):  # Without it, the exit is seen at the next poll.
            exit_watch = os.pidfd_open(self._child.pid)
            poll.register(exit_watch, select.POLLIN)
        try:
            while self._child.poll() is None:
                if cancel.reason:
                    return "stopped"
                if deadline and time.monotonic() > deadline:
                    return "timed out"
                if not poll.poll(_POLL_MILLISECONDS if self._pipe_open or exit_watch else 2):
                    sink(b"")
                if self._pipe_open and not self._read(sink) and not self._pipe_open:
                    poll.unregister(self._pipe)
            return "exited"
        finally:
            if exit_watch is not None:
                os.close(exit_watch)

    def _read(self, sink: Callable[[bytes], object]) -> bool:
        if not self._pipe_open:
            return False
        try:
            chunk = os.read(self._pipe, _PIPE_BYTES)
        except BlockingIOError:
            return False
        if chunk:
            sink(chunk)
        else:
            self._pipe_open = False
            os.close(self._pipe)
        return bool(chunk)

    def _discard(self) -> None:
        """Closing the pipe would kill a server that the command started, at its next log line."""
        os.set_blocking(self._pipe, True)
        while self._read(len):
            time.sleep(0.005)

    @property
    def group_alive(self) -> bool:
        pid = self._child.pid
        if self._child.poll() is not None and _signal(os.kill, pid, 0):
            return False  # The number now belongs to a stranger.
        return _signal(os.killpg, pid, 0)

    def kill(self) -> None:
        """Ends the group, and descendants that left it."""
        pid = self._child.pid
        if not self.group_alive:
            return
        strays = _descendants(pid) if self._child.returncode is None else []
        for number in (signal.SIGTERM, signal.SIGKILL):
            _signal(os.killpg, pid, number)
            for stray in strays:
                _signal(os.kill, stray, number)
            deadline = time.monotonic() + (_GRACE_SECONDS if number == signal.SIGTERM else 0.5)
            while self._child.poll() is None or _runs(pid, strays):
                if time.monotonic() > deadline:
                    break
                time.sleep(0.005)
            else:
                return


def _signal(send: Callable[[int, int], None], pid: int, number: int) -> bool:
    try:
        send(pid, number)
    except OSError:
        return False
    return True


def _table() -> list[tuple[int, int, int]] | None:
    """Each live process with its parent and group. None where /proc cannot tell."""
    try:
        if os.readlink("/proc/self") != str(os.getpid()):  # Another namespace's numbers name strangers.
            return None
    except OSError:
        return None
    table = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, group = file.read().rpartition(b")")[2].split()[:3]
            if state != b"Z":  # In a container, nobody may ever collect it.
                table.append((int(name), int(parent), int(group)))
    return table


def _descendants(root: int) -> list[int]:
    table, found = _table() or [], [root]
    for ancestor in found:
        found += [pid for pid, parent, _ in table if parent == ancestor]
    return [pid for pid, _, group in table if pid in found and group != root]


def _runs(group: int, strays: list[int]) -> bool:
    table = _table()
    if table is None:
        return _signal(os.killpg, group, 0)
    return any(its_group == group or pid in strays for pid, _, its_group in table)


class Shell:
    """Starts a session's commands, and ends what is left of them when it closes."""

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
        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty or holds a NUL character. Send a shell command.")
        argv, folder = [self._shell(), "-c", command], fence.workspace
        try:
            if level == "off":
                return self.spawn(argv, folder, {})
            spawn = partial(self._process, argv, folder)
            return self._keep(self.sandbox(fence).start(fence, command, level == "workspace", spawn))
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
        return self._keep(self._process(argv, folder, variables, stdin, stderr))

    def _process(
        self,
        argv: list[str],
        folder: str,
        variables: dict[str, str],
        stdin: int | None = None,
        stderr: int | None = None,
    ) -> Process:
        return Process(argv, folder, self.environment | {"PWD": folder} | variables, stdin, stderr)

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
        killers = [threading.Thread(target=p.kill) for p in self._started if p.group_alive]
        for killer in killers:
            killer.start()
        for killer in killers:
            killer.join()
        self._started.clear()
        self.tasks.clear()
        if self._sandbox:
            self._sandbox.close()
