"""The terminal device: its modes, its size, and writes that never block."""

from __future__ import annotations

import os
import select
import termios
import time
from contextlib import suppress

from display.light_typing import Any

MAX_COLUMNS = 2000
MAX_LINES = 1000


class Tty:
    def __init__(self, descriptor: int) -> None:
        # Opened afresh, because non-blocking mode on the inherited one would reach the shell too.
        try:
            self.descriptor = os.open(os.ttyname(descriptor), os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        except OSError:  # After su, the device is another user's.
            self.descriptor = os.dup(descriptor)
        self.pending = bytearray()
        self.gone = False
        self.cooked: list[Any] | None = None  # The modes as they were found, while they are changed.
        self._blocks = os.get_blocking(self.descriptor)

    @property
    def closed(self) -> bool:
        return self.descriptor < 0

    def close(self) -> None:
        if not self.closed:
            os.close(self.descriptor)
        self.descriptor, self.gone, self.cooked = -1, True, None
        self.pending.clear()

    def size(self) -> tuple[int, int]:
        """Columns and lines. A serial line reports 0 for both."""
        try:
            columns, lines = os.get_terminal_size(self.descriptor)
        except OSError:
            columns = lines = 0
        return min(columns or 80, MAX_COLUMNS), min(lines or 24, MAX_LINES)

    @property
    def in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.descriptor) == os.getpgrp()
        except OSError:  # Not our controlling terminal, so there is no job control to respect.
            return True

    def raw(self, flow_control: bool) -> bytes:
        """Sets raw mode. Returns what was typed before, as it would have come in that mode."""
        try:
            current = termios.tcgetattr(self.descriptor)
            self.cooked = self.cooked or current
            inputs, outputs, control, local, *speeds, characters = current
            characters = list(characters)
            characters[termios.VMIN], characters[termios.VTIME] = 1, 0
            unwanted = termios.ICRNL | termios.INLCR | termios.IGNCR | termios.ISTRIP | termios.BRKINT
            if not flow_control:
                unwanted |= termios.IXON
            modes = [
                inputs & ~unwanted,
                outputs & ~termios.OPOST,
                control,
                local & ~(termios.ECHO | termios.ICANON | termios.ISIG | termios.IEXTEN),
            ]
            termios.tcsetattr(self.descriptor, termios.TCSANOW, [*modes, *speeds, characters])
        except termios.error:
            self.gone = True
            return b""
        early = self.read() if select.select([self.descriptor], [], [], 0)[0] else b""
        return early.replace(b"\n", b"\r") if inputs & termios.ICRNL else early

    @property
    def is_raw(self) -> bool:
        """Whether the signal keys are off. A shell's line editor leaves them on."""
        try:
            _, _, _, local, *_ = termios.tcgetattr(self.descriptor)
            return not local & termios.ISIG
        except termios.error:
            return False

    def restore(self) -> None:
        if self.cooked:
            with suppress(termios.error):
                termios.tcsetattr(self.descriptor, termios.TCSANOW, self.cooked)
            self.cooked = None

    def read(self) -> bytes:
        """The bytes that have come in. Call when it is readable."""
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        self.gone |= not data
        return data

    def write(self, data: bytes = b"") -> None:
        """Writes without blocking. What does not fit stays in `pending`."""
        self.pending += data
        try:
            if self.pending and not self.gone:
                del self.pending[: self._write_some()]
        except BlockingIOError:
            return
        except OSError:
            self.gone = True

    def _write_some(self) -> int:
        if not self._blocks:
            return os.write(self.descriptor, self.pending)
        os.set_blocking(self.descriptor, False)  # Only for a moment, since the shell shares the mode.
        try:
            return os.write(self.descriptor, self.pending)
        finally:
            os.set_blocking(self.descriptor, True)

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.pending and not self.gone and (left := deadline - time.monotonic()) > 0:
            select.select([], [self.descriptor], [], left)
            self.write()
        self.pending.clear()
