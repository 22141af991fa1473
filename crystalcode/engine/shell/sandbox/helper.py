"""The helper: a process that lives in a session's namespaces, and starts its confined commands there.

It is a process of its own because only one with a single thread can enter a user namespace. Its standard
input is a socket to the session. When that closes, however it does, it ends every command and itself.
"""

from __future__ import annotations

import errno
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from crystalcode.engine.shell import process_table
from crystalcode.engine.shell.child import Program
from crystalcode.engine.shell.sandbox import channel, kernel, landlock, namespaces, seccomp
from crystalcode.engine.shell.sandbox.confined_start import start_confined

_GRACE_SECONDS = 1.0
_PAUSE_SECONDS = 0.005


class _Server:
    def __init__(self, link: socket.socket) -> None:
        self._link = link
        self._spared = os.getpid(), -os.getpid(), os.getppid(), -1
        self._running: dict[int, tuple[subprocess.Popen[bytes], int]] = {}  # Each with its pipe for the code.

    def serve(self) -> None:
        woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            ready = select.select([self._link.fileno(), woken], [], [])[0]
            if woken in ready:
                os.read(woken, select.PIPE_BUF)
                self._collect()
            if self._link.fileno() in ready:
                self._answer(*channel.receive(self._link))

    def _answer(self, request: tuple[Any, ...], given: list[int]) -> None:
        made: list[int] = []
        try:
            if request[0] == "socket":
                result, made = 0, [socket.socket(request[1]).detach()]
            elif request[0] == "terminal":
                result, made = 0, [*os.openpty()]
            else:
                result, made = self._start(Program(*request[1]), seccomp.Allowed(*request[2]), given)
        except OSError as error:
            channel.send(self._link, (error.errno, error.strerror))
        except RuntimeError:  # The system allows no more threads.
            channel.send(self._link, (errno.EAGAIN, os.strerror(errno.EAGAIN)))
        else:
            channel.send(self._link, result, made)
        for descriptor in (*given, *made):
            os.close(descriptor)

    def _start(
        self, program: Program, allowed: seccomp.Allowed, given: Sequence[int]
    ) -> tuple[int, list[int]]:
        ruleset, code_pipe, *streams = given
        child, listener = start_confined(program, streams, ruleset, allowed, self._spared)
        self._running[child.pid] = child, os.dup(code_pipe)
        return child.pid, [] if listener is None else [listener]

    def _collect(self) -> None:
        """Reaps ended children and sends their codes. Orphans come to us too; nobody waits for theirs."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._running:
                    child, code_pipe = self._running.pop(ended[0])
                    child.returncode = os.waitstatus_to_exitcode(ended[1])
                    with suppress(OSError):
                        os.write(code_pipe, b"%d" % child.returncode)
                    os.close(code_pipe)

    def end_all(self) -> None:
        started, told = time.monotonic(), set()
        while (waited := time.monotonic() - started) < 2 * _GRACE_SECONDS and (left := _descendants()):
            number = signal.SIGKILL if waited > _GRACE_SECONDS else signal.SIGTERM
            for pid in left:
                if (pid, number) not in told:
                    told.add((pid, number))
                    process_table.signalled(os.kill, pid, number)
            time.sleep(_PAUSE_SECONDS)
        self._collect()


def _descendants() -> list[int]:
    """Each command has a group of its own, so all are strays of ours."""
    return process_table.strays(os.getpid())


def _settle_in(link: socket.socket) -> list[int]:
    (abi, own_network, own_memory), _ = channel.receive(link)
    capabilities = kernel.capabilities()  # A new user namespace gives all of them.
    namespaces.enter(own_network)
    channel.send(link, 0)
    channel.receive(link)  # The session has mapped the ids.
    places = namespaces.furnish(own_network, own_memory)
    kernel.keep_capabilities(capabilities)
    kernel.forbid_inspection()  # For good, so that no start has to wait for its thread to be gone.
    kernel.adopt_orphans()
    landlock.enclose(abi)
    return places


def main() -> None:
    link = socket.socket(fileno=0)
    try:
        channel.send(link, 0, _settle_in(link))
    except OSError as error:
        with suppress(OSError):
            channel.send(link, (error.errno, error.strerror))
        return
    server = _Server(link)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.serve()
    finally:
        server.end_all()
        os._exit(0)
