"""Two frames in, bytes out: scroll first, then repair the cells that still differ.

It remembers what the terminal shows, where its cursor is and which pen it holds. It assumes a VT100
with autowrap off and no output processing, and never writes a control that came from a row.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from display.light_typing import TYPE_CHECKING, NamedTuple
from display.paint import rows, text
from display.paint.glyphs import Charset
from display.paint.rows import Row
from display.paint.style import PLAIN, Palette, Pen, transition

if TYPE_CHECKING:
    from typing import TypeVar

    from display.screen.scrolling import Scroll

    T = TypeVar("T")
Cell = tuple[Pen, str]  # The text is empty in the later cells of a wide grapheme.
_BLANK: Cell = (PLAIN, " ")
_WORTH_SKIPPING = 5  # Fewer equal cells are cheaper to write again than to jump.
_FLICKER_BYTES = 48  # Less than this is drawn before anyone sees the cursor move.
_SHORTEST_MOVE_BYTES = 4  # ESC [ n C. Fewer steps are cheaper taken one by one.
_MIN_SCROLLED_ROWS = 3
_CLEAR = "\x1b[m\x1b[r\x1b[H\x1b[2J"  # The pen, the margins, the cursor, the screen.
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_HOLD_UPDATES, _SHOW_UPDATES = "\x1b[?2026h", "\x1b[?2026l"
_transition = lru_cache(512)(transition)


class Frame(NamedTuple):
    rows: tuple[Row, ...]
    caret: tuple[int, int] | None = None  # Row and column; None hides the cursor.
    live_from: int = 0  # On a slow link, the rows above this one may lag.


@lru_cache(4096)
def _doubtful(grapheme: str) -> bool:
    """Whether terminals disagree on its width, as for emoji and joined or marked characters."""
    return not (text.is_simple(grapheme) or (len(grapheme) == 1 and "\u2e80" <= grapheme <= "\uffe6"))


class Painter:
    def __init__(self, palette: Palette, charset: Charset, can_hide_cursor: bool = True) -> None:
        self._palette = palette
        self.synchronized = False
        self._charset = charset
        self._can_hide_cursor = can_hide_cursor
        self._out: list[str] = []
        self._pen = PLAIN
        self._y: int | None = None
        self._x: int | None = None
        self.reset(80, 24)

    def reset(self, columns: int, lines: int) -> None:
        """Trusts nothing on the screen: the next frame starts by clearing it."""
        self._columns = columns
        self._rows: list[Row] = [()] * lines
        self._texts = [""] * lines
        self._cells: list[list[Cell]] = [[] for _ in range(lines)]
        self._cursor_shown: bool | None = None
        self._must_clear = True
        self.behind = False  # The last frame did not fit its budget.

    def recode(self, charset: Charset) -> None:
        """Takes another charset. Call `reset` too, since what is on the screen was measured by the last."""
        self._charset = charset

    def restyle(self, palette: Palette) -> None:
        """The next frame repaints the cells whose look has changed."""
        self._palette = palette
        self._rows = [(("", "\0"),) if row else row for row in self._rows]  # Equal to no real row.

    def paint(self, frame: Frame, budget: int | None = None) -> bytes:
        """The bytes that show `frame`. Past about `budget`, rows but the caret's wait for the next call."""
        lines = len(self._rows)
        wanted = [*frame.rows[:lines], *[()] * (lines - len(frame.rows))]
        caret = frame.caret and (min(frame.caret[0], lines - 1), min(frame.caret[1], self._columns - 1))
        self._out = out = []
        if self._must_clear:
            out.append(_CLEAR)
            self._pen, self._y, self._x, self._must_clear = PLAIN, 0, 0, False
        changed = self._changed(wanted)
        if len(changed) >= _MIN_SCROLLED_ROWS and budget != 0 and any(self._texts):
            self._scroll(wanted)
            changed = self._changed(wanted)
        if budget is not None and sum(len(rows.plain(wanted[y])) for y in changed) > budget:
            changed.sort(key=lambda y: y < frame.live_from)
        self.behind, spent = False, 0
        for y in changed:
            if budget is None or spent < budget or (caret and y == caret[0]):
                start = len(out)
                self._repair(y, wanted[y])
                spent += len("".join(out[start:]).encode())
            else:
                self.behind = True
        if self._pen.link:  # Left open, it would take in whatever is written next, by anyone.
            self._take(self._pen._replace(link=""))
        if caret:
            self._move(*caret)
        return self._framed("".join(out), caret is not None).encode(self._charset.encoding, "replace")

    def _changed(self, wanted: list[Row]) -> list[int]:
        return [y for y, (old, new) in enumerate(zip(self._rows, wanted, strict=True)) if old != new]

    def _framed(self, body: str, show_cursor: bool) -> str:
        large = len(body) > _FLICKER_BYTES
        if self._can_hide_cursor:
            if self._cursor_shown is not False and (not show_cursor or (large and not self.synchronized)):
                body, self._cursor_shown = _HIDE_CURSOR + body, False
            if show_cursor and not self._cursor_shown:
                body, self._cursor_shown = body + _SHOW_CURSOR, True
        return f"{_HOLD_UPDATES}{body}{_SHOW_UPDATES}" if large and self.synchronized else body

    def _scroll(self, wanted: list[Row]) -> None:
        from display.screen import scrolling  # The first frame has nothing to scroll.

        scroll = scrolling.best(self._texts, [rows.plain(row) for row in wanted])
        if scroll is None:
            return
        top, bottom, lines = scroll
        self._blank_pen()  # Some terminals fill new lines with the pen's background.
        edge, step = (bottom, "\n") if lines > 0 else (top, "\x1bM")
        margins = f"\x1b[{top + 1 if top else ''};{bottom + 1}r"
        self._out.append(f"{margins}\x1b[{edge + 1}H{step * abs(lines)}\x1b[r")
        self._y = self._x = None  # Setting margins moves the cursor.
        _shift(self._rows, scroll, ())
        _shift(self._texts, scroll, "")
        _shift(self._cells, scroll, [])

    def _cells_of(self, row: Row) -> list[Cell]:
        cells: list[Cell] = []
        for style, piece in row:
            pen = self._palette[style]
            space = (pen, " ") if pen.marks_blanks else _BLANK
            shown: Sequence[str] = piece
            if not (piece.isascii() and piece.isprintable()):
                shown = [cell for part in text.graphemes(piece) for cell in self._charset[part]]
            cells += [space if cell == " " else (pen, cell) for cell in shown]
        if len(cells) > self._columns:
            first_lost = next(x for x in range(self._columns, -1, -1) if cells[x][1])
            del cells[first_lost:]  # Never part of a wide one.
        while cells and cells[-1] == _BLANK:
            cells.pop()
        return cells

    def _repair(self, y: int, row: Row) -> None:
        old, new = self._cells[y], self._cells_of(row)
        unsure = not (text.is_simple(self._texts[y]) and text.is_simple(rows.plain(row)))
        self._rows[y], self._texts[y], self._cells[y] = row, rows.plain(row), new
        shorter = min(len(old), len(new))
        start = next((x for x in range(shorter) if old[x] != new[x]), shorter)
        if unsure and old[start:] and any(_doubtful(cell) for _, cell in old[start:] + new[start:]):
            self._erase(y, start)
            old = old[:start]
        for x in range(start, len(new)):
            _, shown = new[x]
            if shown and new[x] != (old[x] if x < len(old) else _BLANK):
                if y == self._y and self._x is not None and 0 < x - self._x < _WORTH_SKIPPING and not unsure:
                    for between in range(self._x, x):
                        if new[between][1]:
                            self._put(y, between, new)
                self._put(y, x, new)
                if unsure and _doubtful(shown):
                    self._x = None  # The next cell is then placed by number, wherever this one ended.
        if len(old) > len(new):
            self._erase(y, len(new))

    def _put(self, y: int, x: int, cells: list[Cell]) -> None:
        if x != self._x or y != self._y:
            self._move(y, x)
        pen, shown = cell = cells[x]
        if cell == _BLANK:
            self._blank_pen()
        elif pen is not self._pen:
            self._take(pen)
        self._out.append(shown)
        x += 1
        while x < len(cells) and not cells[x][1]:
            x += 1
        self._x = x if x < self._columns else None

    def _erase(self, y: int, x: int) -> None:
        self._move(y, x)
        self._blank_pen()
        self._out.append("\x1b[K")

    def _take(self, pen: Pen) -> None:
        if pen != self._pen:
            self._out.append(_transition(self._pen, pen))
        self._pen = pen

    def _blank_pen(self) -> None:
        if self._pen.marks_blanks:
            self._take(PLAIN)

    def _move(self, y: int, x: int) -> None:
        """Moves the cursor the shortest way: absolute, from the left edge, or from where it is."""
        ways = [f"\x1b[{y + 1};{x + 1}H" if x else f"\x1b[{y + 1}H"]
        if self._y is not None:
            vertical = _steps(y - self._y, "B", "\n") if y >= self._y else _steps(self._y - y, "A")
            ways.append(f"{vertical}\r{self._right(y, 0, x)}")
            if self._x is not None:
                across = self._right(y, self._x, x) if x >= self._x else _steps(self._x - x, "D", "\b")
                ways.append(vertical + across)
        self._out.append(min(ways, key=len))
        self._y, self._x = y, x

    def _right(self, y: int, start: int, end: int) -> str:
        """The sequence that moves the cursor right. Over blanks, a space is the shortest way."""
        near = end - start < _SHORTEST_MOVE_BYTES and not self._pen.marks_blanks
        if near and all(cell == _BLANK for cell in self._cells[y][start:end]):
            return " " * (end - start)
        return _steps(end - start, "C")


def _steps(count: int, final: str, single: str = "") -> str:
    """A move by the sequence that ends in `final`, or by repeating `single` if that is shorter."""
    if not count or (single and count < _SHORTEST_MOVE_BYTES):
        return single * count
    return f"\x1b[{count if count > 1 else ''}{final}"


def _shift(lines: list[T], scroll: Scroll, blank: T) -> None:
    region, fill = lines[scroll.top : scroll.bottom + 1], [blank] * abs(scroll.lines)
    moved = region[scroll.lines :] + fill if scroll.lines > 0 else fill + region[: scroll.lines]
    lines[scroll.top : scroll.bottom + 1] = moved
