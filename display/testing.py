"""Runs a program on a pseudo-terminal, types at it, and shows what a person would see. Needs pyte.

with Terminal(["crystal"]) as terminal:
    terminal.type("hello", "ctrl+w", "bye")
    terminal.wait_for("bye")
"""

from __future__ import annotations

import fcntl
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import sysconfig
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from display._emulator import FIRST_MODES as _FIRST_MODES
from display._emulator import Emulator as _Emulator
from display.input import keys as _keys

__all__ = ["Cell", "Terminal"]

_BYTES = {"enter": "\r", "tab": "\t", "escape": "\x1b", "backspace": "\x7f", "shift+tab": "\x1b[Z"}
_BYTES |= {"shift+enter": "\x1b[13;2u", "wheelup": "\x1b[<64;1;1M", "wheeldown": "\x1b[<65;1;1M"}


def _spelled(key: str) -> str:
    """What xterm sends for a key's name; other text stands for itself."""
    match = re.fullmatch(r"(ctrl\+)?(alt\+)?(shift\+)?(.+)", key)
    if key in _BYTES or not match:
        return _BYTES.get(key, key)
    ctrl, alt, shift, name = match.groups()
    modifiers = 1 + sum(
        bit for bit, held in ((_keys.CTRL, ctrl), (_keys.ALT, alt), (_keys.SHIFT, shift)) if held
    )
    for final, named in _keys.LETTERS.items():
        if named == name and not name.startswith("f"):
            return f"\x1b[1;{modifiers}{final}" if modifiers > 1 else f"\x1b[{final}"
    for number, named in _keys.NUMBERS.items():
        if named == name:
            return f"\x1b[{number};{modifiers}~" if modifiers > 1 else f"\x1b[{number}~"
    if ctrl and len(name) == 1:
        return ("\x1b" if alt else "") + chr(ord(name) & 0x1F)
    return f"\x1b{_BYTES.get(name, name)}" if alt and (len(name) == 1 or name in _BYTES) else key


def _located(program: str, variables: Mapping[str, str]) -> str:
    """The program as given, or its path in this Python's environment if PATH does not have it."""
    if os.path.dirname(program) or shutil.which(program, path=variables.get("PATH", os.defpath)):
        return program
    return shutil.which(program, path=sysconfig.get_path("scripts")) or program


class Cell(NamedTuple):
    """Colours are "default", a name such as "red", or six hexadecimal digits."""

    text: str
    foreground: str
    background: str
    attributes: frozenset[str]  # Of bold, dim, italic, underline, reverse and strike.


class Terminal:
    """The screen changes only while a method waits. A wait that fails raises TimeoutError showing it.

    A program that is not on PATH is looked for in this Python's environment, which need not be activated.
    `env` replaces the environment; TERM and LANG default to xterm-256color and C.UTF-8. `size` is
    columns and rows. With `answers` off the terminal ignores queries. `baud` slows the output down.
    With an `ambiguous_width` of 2, Greek, Cyrillic and box drawing take two cells, as in `xterm -cjk_width`.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        size: tuple[int, int] = (80, 24),
        answers: bool = True,
        baud: int | None = None,
        ambiguous_width: int = 1,
    ) -> None:
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        self._unsent = bytearray()
        self._emulator = _Emulator(*size, self._unsent.extend if answers else None)
        self._emulator.screen.ambiguous_width = ambiguous_width
        self._output = bytearray()
        self._baud = baud
        self._found_modes = termios.tcgetattr(self._slave)
        self.resize(*size)
        defaults = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        variables = {**os.environ, **defaults} if env is None else {**defaults, **env}
        self._process = subprocess.Popen(
            [_located(command[0], variables), *command[1:]],
            env=variables,
            cwd=cwd,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    @property
    def rows(self) -> list[str]:
        """Each row of the screen, without trailing blanks."""
        return self._emulator.rows

    @property
    def text(self) -> str:
        return "\n".join(self.rows)

    @property
    def cursor(self) -> tuple[int, int]:
        """Row and column, from 0."""
        return self._emulator.screen.cursor.y, self._emulator.screen.cursor.x

    @property
    def output(self) -> bytes:
        """Every byte that has been read from the program."""
        return bytes(self._output)

    @property
    def clipboard(self) -> str | None:
        """What was last sent with OSC 52."""
        return self._emulator.clipboard

    @property
    def restored(self) -> bool:
        """Whether the tty's settings and the terminal's private modes are as they were at the start."""
        return (
            termios.tcgetattr(self._slave) == self._found_modes
            and self._emulator.screen.private_modes == _FIRST_MODES
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    def cell(self, row: int, column: int) -> Cell:
        found = self._emulator.screen.buffer[row][column]
        flags = (found.bold, found.blink, found.italics, found.underscore, found.reverse, found.strikethrough)
        names = ("bold", "dim", "italic", "underline", "reverse", "strike")
        foreground, background = (colour.replace("brown", "yellow") for colour in (found.fg, found.bg))
        attributes = frozenset(name for name, on in zip(names, flags, strict=True) if on)
        return Cell(found.data, foreground, background, attributes)

    def link(self, row: int, column: int) -> str:
        """The address that a click on the cell would open. Empty if there is none."""
        return self._emulator.link(row, column)

    def type(self, *keys: str) -> None:
        """Each is a key's name, such as "enter", "ctrl+w", "alt+left", "f8" or "wheelup", or else text."""
        for key in keys:
            self.send(_spelled(key))
            if key == "escape":  # Straight after it, the next key would read as Alt.
                self.watch(0.2)

    def paste(self, text: str) -> None:
        self.send(f"\x1b[200~{text}\x1b[201~")

    def send(self, data: str | bytes) -> None:
        """Writes exactly this."""
        self._unsent += data.encode() if isinstance(data, str) else data
        self._flush()
        self.wait_until(lambda: not self._unsent)

    def resize(self, columns: int, rows: int) -> None:
        self._emulator.screen.resize(rows or 24, columns or 80)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= deadline, seconds + 10)

    def wait_for(self, text: str, timeout: float = 20) -> None:
        """Until some row, or rows joined by line feeds, holds the text."""
        try:
            self.wait_until(lambda: text in self.text, timeout)
        except TimeoutError:
            raise TimeoutError(f"The screen never showed {text!r}:\n{self.text}") from None

    def wait_until(self, condition: Callable[[], object], timeout: float = 20) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"The condition never held:\n{self.text}")
            self._exchange(0.01)

    def wait_for_exit(self, timeout: float = 20) -> int:
        self.wait_until(lambda: self._process.poll() is not None, timeout)
        while self._master >= 0 and self._exchange(0):
            pass
        return self._process.returncode

    def hang_up(self) -> None:
        """As when a link drops."""
        if self._master >= 0:
            os.close(self._master)
            self._master = -1

    def close(self) -> None:
        """Ends the program if it still runs."""
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        if self._process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
        if self._slave >= 0:
            os.close(self._slave)
            self._slave = -1

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _flush(self) -> None:
        with suppress(BlockingIOError):
            if self._unsent:
                del self._unsent[: os.write(self._master, self._unsent[:4096])]

    def _exchange(self, seconds: float) -> bool:
        master = [self._master] if self._master >= 0 else []
        readable = select.select(master, master if self._unsent else [], [], seconds)[0]
        if readable:
            data = os.read(self._master, max(1, self._baud // 1000) if self._baud else 1 << 16)
            if self._baud:  # Ten bits a byte. The rest waits in the pty, as it would on a real link.
                time.sleep(len(data) * 10 / self._baud)
            self._output += data
            self._emulator.feed(data)
        if master:
            self._flush()
        return bool(readable)
