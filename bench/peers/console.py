"""A pseudo-terminal that notes when output came, and emulates it only when asked what shows.

`display.testing.Terminal` emulates as it reads, which would bill pyte's time to whoever paints most.
"""

from __future__ import annotations

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from display._emulator import Emulator

Found = TypeVar("Found")

COLUMNS, ROWS = 100, 30
PATIENCE_SECONDS = 120
_LOOK_SECONDS = 0.02  # Letters typed at a much faster pace can be held back as a paste.
_WHERE_IS_THE_CURSOR = b"\x1b[6n"
# A program that got no answer to these would sit out its timeout.
_QUESTIONS = re.compile(rb"\x1b\[0?c|\x1b\[6n|\x1b\](1[01]);\?")
_COLOURS = {b"10": b"e5e5/e5e5/e5e5", b"11": b"1010/1010/1010"}
_IDENTITY = b"\x1b[?64;22c"


class Failed(Exception):
    """A program did not do the work."""


class Console:
    def __init__(self, start: Callable[..., subprocess.Popen[bytes]]) -> None:
        self._master, self._slave = os.openpty()
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        modes = termios.tcgetattr(self._slave)
        modes[3] &= ~termios.ECHO  # Or the kernel would show a letter before the program could.
        termios.tcsetattr(self._slave, termios.TCSANOW, modes)
        self._emulator = Emulator(COLUMNS, ROWS)
        self._unseen: deque[tuple[float, bytes]] = deque()
        self._seen_at = 0.0
        self._tail = b""
        self.bytes_read = 0
        self.launched = time.monotonic()
        self._process = start(
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._slave),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def send(self, data: bytes) -> None:
        os.write(self._master, data)

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._master], [], [], left)[0]:
                self._read()

    def shown_at(self, text: str) -> float | None:
        """When the output came that put the text on the screen, if it has."""
        while text not in self._screen:
            if not self._unseen:
                return None
            self._emulate_next()
        return self._seen_at

    def wait_for(self, text: str) -> float:
        return self.wait_until(lambda: self.shown_at(text), repr(text))

    def wait_until(self, look: Callable[[], Found | None], awaited: str) -> Found:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := look()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._catch_up()
                raise Failed(f"{awaited} never came. Its screen:\n{self._screen.strip()}")
            self.watch(_LOOK_SECONDS)
        return found

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def _screen(self) -> str:
        return "\n".join(self._emulator.rows)

    def _read(self) -> None:
        data = os.read(self._master, 1 << 16)
        self._unseen.append((time.monotonic(), data))
        self.bytes_read += len(data)
        recent = self._tail + data  # A question can be cut in two.
        for question in _QUESTIONS.finditer(recent):
            if question.end() > len(self._tail):
                self.send(self._answer(question))
        self._tail = recent[-8:]

    def _answer(self, question: re.Match[bytes]) -> bytes:
        if question[0] == _WHERE_IS_THE_CURSOR:
            self._catch_up()
            cursor = self._emulator.screen.cursor
            return b"\x1b[%d;%dR" % (cursor.y + 1, cursor.x + 1)
        if colour := question[1]:
            return b"\x1b]%s;rgb:%s\x1b\\" % (colour, _COLOURS[colour])
        return _IDENTITY

    def _emulate_next(self) -> None:
        self._seen_at, data = self._unseen.popleft()
        self._emulator.feed(data)

    def _catch_up(self) -> None:
        while self._unseen:
            self._emulate_next()
