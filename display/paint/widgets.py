"""Things that turn a width into rows. A widget never changes; it is measured again at each width."""

from __future__ import annotations

from collections.abc import Sequence

from display.light_typing import Protocol
from display.paint import rows, text
from display.paint.rows import Row, Run

MIN_INNER_COLUMNS = 4  # With fewer left beside it, a marker or a bar gives way.
PANEL_EDGE_COLUMNS = 4  # A line and a space on each side.
_MAX_PIECE_CHARACTERS = 4000
_MAX_PIECE_LINES = 20


class Widget(Protocol):
    @property
    def source(self) -> str:
        """The text that a search looks through."""

    def rows(self, columns: int) -> list[Row]: ...


class Text:
    """Wrapped, or with `clipped` cut at the edge. Whatever it is given is cleaned."""

    def __init__(self, *runs: Run, words: bool = True, clipped: bool = False) -> None:
        self._runs = runs
        self._words = words
        self._clipped = clipped

    @property
    def source(self) -> str:
        return rows.plain(self._runs)

    def rows(self, columns: int) -> list[Row]:
        runs = [(style, text.clean(piece).expandtabs(4)) for style, piece in self._runs]
        if self._clipped:
            return [rows.clip(line, columns) for line in rows.lines(runs)]
        return rows.wrap(runs, columns) if self._words else rows.wrap_code(runs, columns)


GAP = Text()


class Hanging:
    """A widget beside a marker or a bar. In a very narrow window the widget gets all the room."""

    def __init__(self, widget: Widget, first: Row, rest: Row | None = None, style: str = "") -> None:
        self._widget = widget
        self._first = first
        self._rest = rest
        self._style = style

    @property
    def source(self) -> str:
        return self._widget.source

    def rows(self, columns: int) -> list[Row]:
        room = columns - rows.width(self._first)
        narrow = room < MIN_INNER_COLUMNS
        inner = [rows.styled(row, self._style) for row in self._widget.rows(columns if narrow else room)]
        return inner if narrow else rows.hang(inner, self._first, self._rest)


class Tinted:
    """A widget on a band of colour that runs the whole width."""

    def __init__(self, widget: Widget, style: str) -> None:
        self._widget, self._style = widget, style

    @property
    def source(self) -> str:
        return self._widget.source

    def rows(self, columns: int) -> list[Row]:
        return [rows.styled(rows.pad(row, columns), self._style) for row in self._widget.rows(columns)]


def beside(widget: Widget, bar: Row, style: str = "") -> Widget:
    return Hanging(widget, bar, bar, style)


def paragraphs(style: str, source: str, words: bool = True) -> list[Widget]:
    """Long text as several widgets, so that only those in view are wrapped."""
    size, count = _MAX_PIECE_CHARACTERS, _MAX_PIECE_LINES
    lines = [line[at : at + size] for line in source.split("\n") for at in range(0, len(line) or 1, size)]
    groups = (lines[at : at + count] for at in range(0, len(lines), count))
    return [Text((style, "\n".join(group)), words=words) for group in groups]


def rule(left: Row, right: Row, columns: int, ends: str = "──", style: str = "border") -> Row:
    """A line across, with labels set into it."""

    def label(row: Row) -> Row:
        return (("", " "), *row, ("", " ")) if row else ()

    inner = columns - 4  # Two at each end.
    right = label(rows.clip(right, inner - 2)) if inner > 4 else ()
    room = inner - 2 - rows.width(right)  # A label has a space on each side.
    left = label(rows.clip(left, room)) if room > 1 else ()
    fill = "─" * max(0, inner - rows.width(left) - rows.width(right))
    return ((style, f"{ends[0]}─"), *left, (style, fill), *right, (style, f"─{ends[1]}"))


def panel(title: Row, body: Sequence[Row], columns: int, note: Row = (), style: str = "border") -> list[Row]:
    """A rounded box. The body must have been made for `columns` less its edges."""
    inner = columns - PANEL_EDGE_COLUMNS
    sides = [((style, "│ "), *rows.pad(rows.clip(row, inner), inner), (style, " │")) for row in body]
    return [rule(title, (), columns, "╭╮", style), *sides, rule((), note, columns, "╰╯", style)]
