"""The session's side of the helper: starts it, and has it start commands and make sockets."""

from __future__ import annotations

import errno
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import crystalcode
from crystalcode.base.errors import reason
from crystalcode.engine.shell.child import Program
from crystalcode.engine.shell.process_table import signalled
from crystalcode.engine.shell.sandbox import channel, namespaces, seccomp

_ANSWER_SECONDS = 10
_MAIN = f"import sys; sys.path.append(sys.argv[1]); from {__package__}.helper import main; main()"
_REFUSED = "this system does not allow user namespaces, as most containers and Ubuntu's AppArmor rules do not"
_PROBLEMS = {
    errno.EPERM: _REFUSED,
    errno.EACCES: _REFUSED,
    errno.ENOSPC: "user namespaces are turned off or used up (see the sysctl user.max_user_namespaces)",
}


class _RemoteChild:
    """A command that is the helper's child. Its exit code comes through a pipe."""

    def __init__(self, pid: int, code_pipe: int) -> None:
        self.pid = pid
        self._code_pipe = code_pipe
        self._code: int | None = None
        self._lock = threading.Lock()

    def poll(self) -> int | None:
        with self._lock, suppress(BlockingIOError):
            if self._code is None:
                said = os.read(self._code_pipe, select.PIPE_BUF)
                if not said:  # The helper was killed, so nothing could say when this ends.
                    signalled(os.killpg, self.pid, signal.SIGKILL)
                self._code = int(said or -signal.SIGKILL)
                os.close(self._code_pipe)  # Now, since a finished task is kept for long.
        return self._code

    def exit_watch(self) -> int | None:
        """A new descriptor that becomes readable when it ends. None if it has ended."""
        with self._lock:
            return os.dup(self._code_pipe) if self._code is None else None

    def __del__(self) -> None:
        if self._code is None:
            os.close(self._code_pipe)


class Helper:
    def __init__(self, abi: int, own_network: bool, own_memory: bool, environment: Mapping[str, str]) -> None:
        """Starts the helper. Raises OSError where there can be none; `why_not` words it."""
        self.places: list[int] = []  # What is the sandbox's own under /dev, for its Landlock rules.
        self._lock = threading.Lock()
        self._link, theirs = socket.socketpair()
        self._link.settimeout(_ANSWER_SECONDS)
        packages = os.path.dirname(os.path.dirname(os.path.abspath(crystalcode.__file__)))
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable or "", "-ISB", "-c", _MAIN, packages],
                    cwd="/",
                    env=environment,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                self._link.close()
                number = 0 if error.errno in _PROBLEMS else error.errno
                raise OSError(number, f"its helper cannot be started ({reason(error)})") from None
        try:
            self._ask((abi, own_network, own_memory))
            namespaces.map_ids(self._process.pid)
            self.places = self._ask(())[1]
        except OSError:
            self.close()
            raise

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def _ask(self, request: tuple[Any, ...], descriptors: Sequence[int] = ()) -> tuple[int, list[int]]:
        with self._lock:
            try:
                channel.send(self._link, request, descriptors)
                answer, made = channel.receive(self._link)
            except BaseException:  # A late answer would be taken for that of the next request.
                self._process.kill()
                self._process.wait()
                raise
        if isinstance(answer, tuple):
            raise OSError(*answer)
        return answer, made

    def start(
        self, program: Program, streams: Sequence[int], ruleset: int, allowed: seccomp.Allowed
    ) -> tuple[_RemoteChild, int | None]:
        """As `start_confined`, within the namespaces."""
        code_pipe, its_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        try:
            pid, made = self._ask(("start", tuple(program), tuple(allowed)), [ruleset, its_end, *streams])
        except BaseException:
            os.close(code_pipe)
            raise
        finally:
            os.close(its_end)
        return _RemoteChild(pid, code_pipe), next(iter(made), None)

    def new_socket(self, family: int) -> socket.socket:
        """A TCP socket on the commands' own network."""
        return socket.socket(fileno=self._ask(("socket", int(family)))[1][0])

    def new_terminal(self) -> tuple[int, int]:
        """As `os.openpty`, among the commands' own."""
        master, terminal = self._ask(("terminal",))[1]
        return master, terminal

    def close(self, spares_commands: bool = False) -> None:
        """Returns when it has ended, and unless they are spared, all that its commands left running."""
        if spares_commands:
            self._process.kill()
        self._link.close()
        while self.places:
            os.close(self.places.pop())
        try:
            self._process.wait(_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def why_not(error: OSError) -> str:
    """Why there are no namespaces, given how starting the helper failed."""
    return _PROBLEMS.get(error.errno or 0, f"namespaces cannot be set up: {reason(error)}")
