"""What every overlay does, and the box that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from display.composer.picker import Picker
from display.input.events import Event, Key, Wheel
from display.paint import rows, text
from display.paint.highlight import LEXERS
from display.paint.rows import Row
from display.paint.widgets import PANEL_EDGE_COLUMNS, Widget, panel
from display.screen.layout import joined, moved

Caret = tuple[int, int] | None
Drawn = tuple[list[Row], Caret]
LINE_OPENERS = ("/", "!", "@")  # Whoever types one at a list or a page has gone on to their next line.
_FRAMED_COLUMNS, _FRAMED_ROWS = 28, 7
_TITLED_ROWS = 3
_FEW_HINTS = 4
_MOST_ITEMS = 12


def key_name(event: Event) -> str:
    """The name of the key, or nothing for a paste. The wheel counts as the arrows."""
    if isinstance(event, Wheel):
        return "down" if event.steps > 0 else "up"
    return event.name if isinstance(event, Key) else ""


class Overlay:
    """A guarded overlay takes no key until it is armed: on screen for a while, with nobody typing."""

    guarded = False
    stops_the_turn = False  # On Ctrl+C; otherwise that only dismisses it.
    is_passing = False  # It gives way to a card.
    fills_the_screen = takes_wheel = False
    caption = ""
    notice = ""  # The kind of event that the operator is to be called for.

    def __init__(self) -> None:
        self.armed = not self.guarded
        self.legible = True  # The window has room for its keys and something of what it asks.
        self.done: Callable[[Any], object] = lambda result: None  # Set when it is opened.

    def handle(self, event: Event) -> bool:
        """Acts on a key, a paste or the wheel. False if the event means nothing here."""
        raise NotImplementedError

    def is_answer(self, key: str) -> bool:
        """Whether this one key could grant or refuse something."""
        return False

    def draw(self, columns: int, height: int) -> Drawn:
        raise NotImplementedError

    def dismiss(self) -> None:
        self.done(None)


class Box:
    """A rounded panel, or in a small window its contents alone."""

    def __init__(self, columns: int, height: int) -> None:
        self._columns = columns
        self.framed = columns >= _FRAMED_COLUMNS and height >= _FRAMED_ROWS
        self._titled = height >= _TITLED_ROWS
        if self.framed:
            self.columns, self.height = columns - PANEL_EDGE_COLUMNS, height - 2
        else:
            self.columns, self.height = columns, height - 1 if self._titled else max(1, height)

    def around(
        self,
        title: str | Row,
        body: Sequence[Row],
        caret: Caret = None,
        note: Row = (),
        style: str = "border",
    ) -> Drawn:
        """Puts the box around its rows, with a note in the lower edge."""
        body = body[: self.height]
        caret = caret if caret and caret[0] < len(body) else None
        named: Row = (("bold", title),) if isinstance(title, str) else title
        if self.framed:
            framed = panel(named, body, self._columns, note, style)
            return framed, moved(caret, down=1, right=PANEL_EDGE_COLUMNS // 2)
        head = [rows.styled(named, "" if style == "border" else style)] if self._titled else []
        return [rows.clip(row, self.columns) for row in (*head, *body)], moved(caret, down=len(head))

    def around_list(
        self, title: str, picker: Picker, foot: Sequence[Row], caret: Caret, head: Sequence[Row] = ()
    ) -> Drawn:
        """Puts it around as much of a list as fits between `head` and `foot`. The caret is within `foot`."""
        items = picker.rows(self.columns, max(1, min(_MOST_ITEMS, self.height - len(head) - len(foot))))
        place: Row = (("muted", f"{picker.highlight + 1}/{len(picker.shown)}"),)
        note = place if len(picker.shown) > len(items) else ()
        return self.around(title, [*head, *items, *foot], moved(caret, down=len(head) + len(items)), note)


class Pane:
    """Widgets that scroll. Rows are made only as far as someone has looked."""

    def __init__(self, widgets: Sequence[Widget]) -> None:
        self._more_below = False
        self._widgets = widgets
        self._made_for: tuple[object, ...] = ()
        self._top = 0
        self._height = 1
        self._rows: list[Row] = []
        self._unmade: Iterator[Row] = iter(())

    def scroll(self, key: str) -> bool:
        """Scrolls by that key. False if it is not one that scrolls, or there is nothing to."""
        lines = {"up": -1, "down": 1, "pageup": -self._height, "pagedown": self._height}.get(key, 0)
        self._top = max(0, self._top + lines)
        return bool(lines) and (self._more_below or len(self._rows) > self._height)

    def rows(self, columns: int, height: int) -> list[Row]:
        if (made_for := (columns, text.medium, LEXERS.edition)) != self._made_for:
            self._made_for, self._rows = made_for, []
            self._unmade = (row for widget in self._widgets for row in widget.rows(columns))
        self._rows += islice(self._unmade, max(0, self._top + height + 1 - len(self._rows)))
        self._top, self._height = max(0, min(self._top, len(self._rows) - height)), height
        self._more_below = len(self._rows) > self._top + height
        return self._rows[self._top : self._top + height]

    def more(self, style: str = "muted") -> Row:
        return ((style, "↓ more"),) if self._more_below else ()


def key_hint(key: str, meaning: str) -> Row:
    return ("accent bold", key), ("", f" {meaning}")


def key_hints(hints: Sequence[tuple[str, str]], columns: int) -> list[Row]:
    """Each key with its meaning. As the window narrows: first words only, fewer keys, then keys alone."""
    brief = [(key, meaning.split()[0]) for key, meaning in hints]
    for shown, gap in ((hints, "   "), (brief, "  "), (brief[:_FEW_HINTS], " ")):
        row = joined([key_hint(*each) for each in shown], gap)
        if rows.width(row) <= columns:
            return [row]
    return [(("accent bold", " ".join(key for key, _ in hints)),)]
