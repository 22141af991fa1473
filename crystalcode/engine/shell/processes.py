"""Child processes that can neither hang the agent nor outlive it unseen."""

from __future__ import annotations

import errno
import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Literal

from crystalcode.base import threads
from crystalcode.conversation import Cancel
from crystalcode.engine.shell import process_table, terminal_text
from crystalcode.engine.shell.child import Child, Program, Start, start_plainly
from crystalcode.engine.shell.process_table import signalled
from crystalcode.engine.shell.tether import Tether

Ending = Literal["exited", "timed out", "stopped", "left"]
_GRACE_SECONDS = {signal.SIGTERM: 1.0, signal.SIGKILL: 0.5}  # The wait after each.
_PAUSE_SECONDS = 0.005
_POLL_MILLISECONDS = 50
_BLIND_POLL_MILLISECONDS = 2  # With neither a pipe nor a pidfd to wake the poll.
_PIPE_BYTES = 1 << 16
_LAST_READS = 16  # A pipe holds no more; anything further is a child's that keeps printing.
_COLUMNS = 200
_TYPING_SECONDS = 5
MAX_TYPED_LINE_BYTES = 1000  # A terminal that collects lines drops what is past its limit: 1,024 on macOS.


class Group:
    """A child that was started as the leader of a session, with all that it starts in turn."""

    def __init__(self, child: Child) -> None:
        self.child = child

    @property
    def group_alive(self) -> bool:
        pid = self.child.pid
        if self.child.poll() is not None and signalled(os.kill, pid, 0):
            return False  # The number now belongs to a stranger.
        return signalled(os.killpg, pid, 0)

    def strays(self) -> list[int]:
        """Descendants that left the group. They can be found only while the leader lives."""
        return process_table.strays(self.child.pid) if self.child.poll() is None else []

    def kill(self) -> None:
        """Ends the group and its strays."""
        if not self.group_alive:
            return
        strays = self.strays()
        for number, seconds in _GRACE_SECONDS.items():
            signalled(os.killpg, self.child.pid, number)
            for stray in strays:
                signalled(os.kill, stray, number)
            if self._ends_within(seconds, strays):
                return

    def _ends_within(self, seconds: float, strays: list[int]) -> bool:
        deadline = time.monotonic() + seconds
        while self.child.poll() is None or process_table.any_runs(self.child.pid, strays):
            if time.monotonic() > deadline:
                return False
            time.sleep(_PAUSE_SECONDS)
        return True


class Process(Group):
    """A command with no hold on the user's terminal, and by default no input and one output pipe."""

    def __init__(
        self,
        program: Program,
        start: Start = start_plainly,
        stdin: int | None = None,
        stderr: int | None = None,
        terminal: Callable[[], tuple[int, int]] | None = None,
    ) -> None:
        """`terminal` opens a pseudo-terminal, which is then its input and its output."""
        self.has_terminal = bool(terminal)
        with ExitStack() as theirs, ExitStack() as ours:
            self._pipe, writer = (terminal or os.pipe)()
            ours.callback(os.close, self._pipe)
            theirs.callback(os.close, writer)
            if terminal:
                stdin = writer
                fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("HH4x", terminal_text.ROWS, _COLUMNS))
            elif stdin is None:
                stdin = theirs.enter_context(open(os.devnull, "rb", buffering=0)).fileno()
            super().__init__(start(program, (stdin, writer, writer if stderr is None else stderr)))
            ours.pop_all()
        self.tether = Tether(self.child.pid)
        self._pipe_open, self._is_handed_over = True, False
        self._closing = threading.Lock()  # A key must not go to another file that has got the number.
        os.set_blocking(self._pipe, False)

    @property
    def exit_code(self) -> int | None:
        """The code as a shell reports it: for a signal, 128 plus its number."""
        code = self.child.poll()
        return code if code is None or code >= 0 else 128 - code

    def run(
        self,
        sink: Callable[[bytes], object],
        seconds: float | None,
        cancel: Cancel,
        leave: threading.Event | None = None,
    ) -> Ending:
        """Returns when the shell ends, though a child of it may keep the pipe open, or when `leave` is set.

        While the command is silent, `sink` gets an empty chunk now and then.
        """
        ending = self._pump(sink, time.monotonic() + seconds if seconds else None, cancel, leave)
        if ending == "left":
            return ending
        if ending != "exited":
            self.kill()
        if not self.group_alive:
            self.tether.cut()
        for _ in range(_LAST_READS):
            if not self._read(sink):
                break
        if self._pipe_open:
            threads.try_start(self._discard)  # Without it, the pipe fills and its writer waits.
        return ending

    def _pump(
        self,
        sink: Callable[[bytes], object],
        deadline: float | None,
        cancel: Cancel,
        leave: threading.Event | None,
    ) -> Ending:
        poll, exit_watch = select.poll(), None
        poll.register(self._pipe, select.POLLIN)
        with suppress(AttributeError, OSError):  # Without it, the exit is seen at the next poll.
            told = getattr(self.child, "exit_watch", None)  # The helper's child has a pipe for its code.
            exit_watch = os.pidfd_open(self.child.pid) if told is None else told()
            if exit_watch is not None:
                poll.register(exit_watch, select.POLLIN)
        try:
            while self.child.poll() is None:
                if cancel.reason:
                    return "stopped"
                if leave and leave.is_set():
                    return "left"
                if deadline and time.monotonic() > deadline:
                    return "timed out"
                can_wake = self._pipe_open or exit_watch
                if not poll.poll(_POLL_MILLISECONDS if can_wake else _BLIND_POLL_MILLISECONDS):
                    sink(b"")
                if self._pipe_open:
                    self._read(sink)
                    if not self._pipe_open:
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
        except OSError:  # That is how a pseudo-terminal ends.
            chunk = b""
        if chunk:
            sink(chunk)
        else:
            with self._closing:
                self._pipe_open = False
                os.close(self._pipe)
        return bool(chunk)

    @property
    def is_printing(self) -> bool:
        """Whether some process of it still holds its output open."""
        return self._pipe_open

    def type(self, keys: str, cancel: Cancel) -> None:
        """Types into its terminal. Raises OSError."""
        data, deadline = (
            keys.replace("\r\n", "\r").replace("\n", "\r").encode(),
            time.monotonic() + _TYPING_SECONDS,
        )
        while data and not cancel.reason:
            with self._closing, suppress(BlockingIOError):
                if not self._pipe_open or time.monotonic() > deadline:
                    raise OSError(errno.EIO, "the program does not read its input")
                collects_lines = termios.tcgetattr(self._pipe)[3] & termios.ICANON
                if collects_lines and max(map(len, data.split(b"\r"))) > MAX_TYPED_LINE_BYTES:
                    raise OSError(
                        errno.E2BIG, f"a line may have {MAX_TYPED_LINE_BYTES:,} bytes, so use a file"
                    )
                data = data[os.write(self._pipe, data) :]
            time.sleep(_PAUSE_SECONDS * bool(data))

    def hand_over(self, file: int, limit_bytes: int) -> None:
        """Has a small process of its own copy the further output into a file. Raises OSError."""
        relay = [sys.executable, "-IS", os.path.join(os.path.dirname(__file__), "relay.py"), str(limit_bytes)]
        self._is_handed_over = True
        # Not by `start_plainly`, which would have it claim a terminal.
        subprocess.Popen(
            relay, cwd="/", stdin=self._pipe, stdout=file, stderr=subprocess.DEVNULL, start_new_session=True
        ).returncode = 0  # Nobody will wait for it.

    def _discard(self) -> None:
        """Closing the pipe would kill a server that the command started, at its next log line."""
        os.set_blocking(self._pipe, True)
        while not self._is_handed_over and self._read(lambda chunk: None):
            time.sleep(_PAUSE_SECONDS)
