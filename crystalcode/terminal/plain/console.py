"""Line input and append-only output, with no escape sequence in either direction."""

from __future__ import annotations

import os
import re
import select
import signal
import sys
import termios
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from crystalcode.base.streams import Out, real
from crystalcode.conversation import Cancel
from crystalcode.terminal import detect
from display.paint.glyphs import Charset
from display.paint.text import clean

MAX_LINE_BYTES = 8 * 1024 * 1024
_LINUX_LINE_BYTES, _POSIX_LINE_BYTES = 4096, 255


def _line_limit(descriptor: int) -> int:
    """The bytes of a line, without its end, past which the kernel drops what is typed, unseen."""
    try:
        limit = os.fpathconf(descriptor, "PC_MAX_CANON")
    except (OSError, ValueError):
        limit = -1
    # Linux's C libraries answer with POSIX's minimum, whatever the kernel holds.
    is_unknown = limit <= 0 or (sys.platform == "linux" and limit == _POSIX_LINE_BYTES)
    return (_LINUX_LINE_BYTES if is_unknown else limit) - 1


class Console:
    def __init__(self, out: Out) -> None:
        can = detect.capabilities()
        charset = Charset(can.encoding, can.glyphs)
        self.interactive = os.isatty(0)
        self._asking = threading.RLock()  # A child in the background asks on a thread of its own.
        self.on_input: Callable[[], object] = lambda: None
        self._out = out
        self.charset = charset
        self._encoding = "utf-8" if charset.encoding == "ascii" else charset.encoding
        self._lines: deque[bytes] = deque()
        self._open_line = b""
        self._line_limit = _line_limit(0) if self.interactive else 0
        self._at_line_start = True
        self._wake, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        # A signal that comes just before a wait, or to another thread, would not end it.
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)

    def write(self, text: str) -> None:
        if text := clean(text):
            self._at_line_start = text.endswith("\n")
            self._out.write(self._spelled(text), self.charset.encoding)

    def _spelled(self, text: str) -> str:
        if self.charset.encoding == "utf-8":
            return text
        return re.sub(r"[^\0-\x7f]+", lambda match: self.charset.spell(match[0]), text)

    def line(self, text: str = "") -> None:
        """Writes text on a line of its own."""
        self.write(f"{text}\n" if self._at_line_start else f"\n{text}\n")

    def end_line(self) -> None:
        if not self._at_line_start:
            self.write("\n")

    def read(self, prompt: str, cancel: Cancel, echo: bool = True) -> str | None:
        """Reads a line, or gives None at the end of input. Raises Cancelled."""
        self.end_line()
        with self._echoing(echo):
            typed_ahead = bool(self._lines or select.select([real(0)], [], [], 0)[0])
            self.write(prompt)
            with cancel.waking(self._poke):
                while not self._lines:
                    cancel.check()
                    ready = select.select([real(0), self._wake], [], [])[0]
                    if self._wake in ready:
                        os.read(self._wake, 1024)
                    elif not self._fill() and not self._lines:
                        self.end_line()
                        return None
        text = self._lines.popleft().decode(self._encoding, "replace").removeprefix("\ufeff").rstrip("\r")
        if self.interactive and echo and not typed_ahead and os.isatty(real(1)):
            self._at_line_start = True  # The terminal echoed it.
        else:
            self.write(f"{text}\n" if echo else "\n")
        return text

    @contextmanager
    def fresh_input(self) -> Iterator[None]:
        """Sets aside what a person typed before a question was put, so that it answers nothing."""
        with self._asking, self._set_aside() if self.interactive else nullcontext():
            yield

    @contextmanager
    def _set_aside(self) -> Iterator[None]:
        while select.select([real(0)], [], [], 0)[0] and self._fill():
            pass
        with suppress(termios.error):
            termios.tcflush(real(0), termios.TCIFLUSH)  # A half-typed line would run into the answer.
        earlier, self._lines = self._lines, deque()
        try:
            yield
        finally:
            self._lines.extendleft(reversed(earlier))

    def _poke(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b"x")

    def _fill(self) -> bool:
        try:
            chunk = os.read(real(0), 65_536)
        except BlockingIOError:
            return True
        except OSError:
            chunk = b""
        *lines, self._open_line = (self._open_line + chunk).split(b"\n")
        if self.interactive and any(len(line) >= self._line_limit for line in lines):
            lines = [b""]
            self.line(
                f"[Error] The terminal cut that line at {self._line_limit:,} bytes, so it was not sent. "
                "Use /edit."
            )
        self._lines += lines
        self.on_input()
        if len(self._open_line) > MAX_LINE_BYTES:
            self.line(
                f"[Error] A line of more than {MAX_LINE_BYTES >> 20} MiB ends the input. Name a file instead."
            )
            self._open_line = b""
            return False
        if not chunk and self._open_line:
            self._lines.append(self._open_line)
            self._open_line = b""
        return bool(chunk)

    @contextmanager
    def _echoing(self, echo: bool) -> Iterator[None]:
        if echo or not self.interactive:
            yield
            return
        modes = termios.tcgetattr(real(0))
        inputs, outputs, control, local, *rest = modes
        termios.tcsetattr(real(0), termios.TCSANOW, [inputs, outputs, control, local & ~termios.ECHO, *rest])
        try:
            yield
        finally:
            with suppress(termios.error):
                termios.tcsetattr(real(0), termios.TCSANOW, modes)
