"""pyte, with the parts of xterm that it lacks."""

from __future__ import annotations

import base64
import codecs
import re
from collections.abc import Callable
from typing import Any
from unicodedata import category

import pyte
from pyte.screens import Char, Margins
from wcwidth import wcwidth

# What pyte would print as text, or take for something else.
_FOREIGN = re.compile(
    r"\x1b\[[<>=][0-9;]*[a-z]|\x1b\[\?[0-9;]*(?:[rsu]|\$p)|\x1b\[[0-9;]*t|\x1b\[6n"
    r"|\x1b\]([^\x07\x1b]*)(?:\x07|\x1b\\)|\x1b[P_].*?\x1b\\",
    re.S,
)
FIRST_MODES = frozenset({7, 25, 1007})  # Autowrap, the cursor, alternate scroll.
_ALTERNATE_SCREEN, _AUTOWRAP = 1049, 7
# Dim is set as blink, and normal intensity ends it.
_DIM_AS_BLINK = {2: (5,), 22: (22, 25)}
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P_][^\x07\x1b]*\x1b?)?\Z")


class _Linked(Char):
    """A cell that was written inside an OSC 8 link."""

    link = ""

    @classmethod
    def of(cls, cell: Char, link: str) -> Char:
        if not link:
            return cell
        linked = cls(*cell)
        linked.link = link
        return linked


class _Screen(pyte.Screen):
    """Dim text is kept in pyte's `blink`, which nothing here uses."""

    def __init__(self, columns: int, lines: int) -> None:
        self.private_modes = set(FIRST_MODES)
        self.ambiguous_width = 1
        self.link = ""
        self._main: tuple[dict[int, Any], int, int] | None = None
        super().__init__(columns, lines)

    def set_mode(self, *modes: int, **options: Any) -> None:
        if options.get("private"):
            self.private_modes.update(modes)
            if _ALTERNATE_SCREEN in modes and self._main is None:
                self._main = (dict(self.buffer), self.cursor.x, self.cursor.y)
                self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes: int, **options: Any) -> None:
        if options.get("private"):
            self.private_modes.difference_update(modes)
            if _ALTERNATE_SCREEN in modes and self._main:
                lines, self.cursor.x, self.cursor.y = self._main
                self.buffer.clear()
                self.buffer.update(lines)
                self._main = None
        super().reset_mode(*modes, **options)

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        self.margins = Margins(max(top or 1, 1) - 1, min(bottom or self.lines, self.lines) - 1)
        self.cursor_position()

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        x, y = self.cursor.x, self.cursor.y
        super().resize(lines, columns)
        self.cursor.x, self.cursor.y = min(x, self.columns - 1), min(y, self.lines - 1)

    def select_graphic_rendition(self, *attrs: int, **_: Any) -> None:
        codes: list[int] = []
        rest = list(attrs)
        while rest:
            code = rest.pop(0)
            codes += _DIM_AS_BLINK.get(code, (code,))
            if code in (38, 48):  # A colour follows: 2 and three levels, or 5 and an index.
                length = 4 if rest[:1] == [2] else 2
                codes += rest[:length]
                del rest[:length]
        super().select_graphic_rendition(*codes)

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        self._unpair(self.cursor.x)
        super().erase_in_line(how, private)

    def _unpair(self, x: int) -> None:
        """Touching half of a wide character blanks the other half."""
        line = self.buffer[self.cursor.y]
        if x < self.columns and line[x].data == "":
            line[x - 1], line[x] = line[x - 1]._replace(data=" "), line[x]._replace(data=" ")

    def draw(self, data: str) -> None:
        """Measures each character alone, as many terminals do."""
        cursor, wraps = self.cursor, _AUTOWRAP in self.private_modes
        for character in data:
            is_mark = category(character) == "Mc"  # The C library gives it a cell.
            width = 1 if is_mark else wcwidth(character, ambiguous_width=self.ambiguous_width)
            if width <= 0:
                line, x = self.buffer[cursor.y], max(0, cursor.x - 1)
                if line[x].data == "":  # The second half of a wide character.
                    x -= 1
                line[x] = line[x]._replace(data=line[x].data + character)
                continue
            if cursor.x + width > self.columns and wraps:
                self.carriage_return()
                self.linefeed()
            cursor.x = max(0, min(cursor.x, self.columns - width))
            self._unpair(cursor.x)
            self._unpair(cursor.x + width)
            for part in (character, "")[:width]:
                self.buffer[cursor.y][cursor.x] = _Linked.of(cursor.attrs._replace(data=part), self.link)
                cursor.x += 1


class Emulator:
    def __init__(self, columns: int, lines: int, reply: Callable[[bytes], object] | None = None) -> None:
        self.screen = _Screen(columns, lines)
        self.clipboard: str | None = None
        self._stream = pyte.Stream(self.screen)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._reply = reply

    def feed(self, data: bytes) -> None:
        text, at = self._held + self._decoder.decode(data), 0
        unfinished = _UNFINISHED.search(text)
        self._held = unfinished[0] if unfinished else ""
        text = text[: len(text) - len(self._held)]
        for match in _FOREIGN.finditer(text):
            self._stream.feed(text[at : match.start()])
            at = match.end()
            if match[0] == "\x1b[6n" and self._reply:
                self._reply(b"\x1b[%d;%dR" % (self.screen.cursor.y + 1, self.screen.cursor.x + 1))
            elif (match[1] or "").startswith("52;"):
                self.clipboard = base64.b64decode(match[1].rpartition(";")[2]).decode()
            elif (match[1] or "").startswith("8;"):
                self.screen.link = match[1].split(";", 2)[2]
        self._stream.feed(text[at:])

    def link(self, row: int, column: int) -> str:
        return getattr(self.screen.buffer[row][column], "link", "")

    @property
    def rows(self) -> list[str]:
        screen = self.screen
        lines = (screen.buffer[y] for y in range(screen.lines))
        return ["".join(line[x].data for x in range(screen.columns)).rstrip() for line in lines]
