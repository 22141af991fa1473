"""The job that the shell waits for. It sleeps until a signal comes or the session has something to say."""

from __future__ import annotations

import os
import select
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.terminal.attach.channel import Channel
from display.screen.job import SIGNALS
from display.screen.tty import Tty

if TYPE_CHECKING:
    from subprocess import Popen

_PATIENCE_SECONDS = 0.5  # With a terminal that may be at the end of a dead link.
_EDITOR_GRACE_SECONDS = 1.0
_OUR_GROUP = 0  # To `kill`.


class Front:
    def __init__(self, channel: Channel, pid: int, is_parent: bool) -> None:
        self._channel = channel
        self._pid = pid
        self._is_parent = is_parent
        self._id = ""
        self._undo, self._cooked = "", "None"
        self._editor: Popen[bytes] | None = None
        self._own_stop = False  # The next SIGCONT ends a stop that the session knows of.

    def run(self) -> int:
        """Serves the session until it ends or leaves, and returns the exit code."""
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in (*SIGNALS, signal.SIGCHLD):
            if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGCHLD:
                signal.signal(number, lambda *_: None)  # Its number comes through the pipe.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        while not self._channel.ended:
            if woken in select.select([woken, self._channel.reader], [], [])[0]:
                for caught in os.read(woken, 4096):
                    self._on_signal(SIGNALS.get(signal.Signals(caught), ""))
            if self._editor and (code := self._editor.poll()) is not None:
                self._editor = None
                self._channel.send("ran", code)
            for kind, *words in self._channel.receive():
                if kind == "exit":
                    self._close_editor()
                    self._collect()
                    return int(words[0])
                if kind == "leave":
                    answers_due, why = words
                    self._leave(int(answers_due), why)
                    return 0
                self._on_message(kind, words)
        return self._mourn()

    def _on_signal(self, kind: str) -> None:
        if kind == "continue" and self._own_stop:
            self._own_stop = False
        elif kind in ("terminate", "hangup"):
            self._close_editor()
            self._channel.send(kind)
        elif kind == "stop" and self._editor:
            self._stop(os.getpid())  # The editor has had the signal too.
        elif kind and not self._editor:
            self._channel.send(kind)

    def _on_message(self, kind: str, words: list[str]) -> None:
        if kind == "session":
            self._id = words[0]
        elif kind == "modes":
            self._undo, self._cooked = words
        elif kind == "stop":
            self._stop(_OUR_GROUP)
        elif kind == "run":
            import subprocess

            try:
                self._editor = subprocess.Popen(words)
            except (OSError, ValueError) as error:
                self._channel.send("ran", "", error)

    def _stop(self, whom: int) -> None:
        """The session stops with us, as one process would. The channel wakes it."""
        self._signal_session(signal.SIGSTOP)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(whom, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._own_stop = True
        self._signal_session(signal.SIGCONT)
        self._channel.send("resumed")

    def _signal_session(self, number: int) -> None:
        with suppress(OSError):
            os.kill(self._pid, number)

    def _close_editor(self) -> None:
        if editor := self._editor:
            import subprocess

            self._editor = None
            editor.terminate()
            with suppress(subprocess.TimeoutExpired):
                editor.wait(_EDITOR_GRACE_SECONDS)
            editor.kill()

    def _collect(self) -> int:
        """The session's exit code, or minus its signal. Only a parent is told."""
        with suppress(ChildProcessError):
            if self._is_parent:
                return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return 1

    def _mourn(self) -> int:
        code = self._collect()
        cause = f"was ended by signal {-code}" if code < 0 else "ended without a word"
        again = f"attach {self._id}" if self._id else "--resume"
        self._leave(1, f"The session's process {cause}. To go on from what it saved: crystal {again}")
        return 128 - code if code < 0 else code or 1

    def _leave(self, answers_due: int, why: str) -> None:
        """Puts back what the session left changed."""
        from ast import literal_eval

        self._close_editor()
        tty = Tty(0)
        if self._undo and tty.in_foreground:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while answers_due > 0 and not tty.gone and (left := deadline - time.monotonic()) > 0:
                if select.select([tty.descriptor], [], [], left)[0]:  # Or the shell would get them as keys.
                    answers_due -= tty.read().count(b"R")
            tty.write(self._undo.encode())
            tty.cooked = literal_eval(self._cooked)
            tty.restore()
        tty.write(os.fsencode(f"{why}\n"))
        tty.drain(_PATIENCE_SECONDS)
