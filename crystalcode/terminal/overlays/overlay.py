"""What every overlay does, and the box that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from display.input.events import Event
from display.paint import rows
from display.paint.rows import Row
from display.paint.widgets import panel
from display.screen.layout import joined

Caret = tuple[int, int] | None
Drawn = tuple[list[Row], Caret]
_SMALLEST_BOX = (28, 7)


class Overlay:
    """A guarded overlay takes no key until it is armed: on screen for a while, with nobody typing."""

    guarded = False
    stops_the_turn = False  # On Ctrl+C; otherwise that only dismisses it.
    caption = ""

    def __init__(self) -> None:
        self.armed = not self.guarded
        self.legible = True  # The window has room for its keys and something of what it asks.
        self.done: Callable[[Any], object] = id

    def handle(self, event: Event) -> bool:
        """False if the event means nothing here."""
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
        self.framed = columns >= _SMALLEST_BOX[0] and height >= _SMALLEST_BOX[1]
        self.columns = columns - 4 * self.framed
        self._titled = height >= 3
        self.height = max(1, height - self.framed - self._titled)

    def around(
        self, title: str, body: Sequence[Row], caret: Caret = None, note: Row = (), style: str = "border"
    ) -> Drawn:
        body = body[: self.height]
        caret = caret if caret and caret[0] < len(body) else None
        if not self.framed:
            head: list[Row] = [((f"bold {style}".replace("border", ""), title),)] * self._titled
            return [rows.clip(row, self.columns) for row in (*head, *body)], caret and (
                caret[0] + len(head),
                caret[1],
            )
        return panel((("bold", title),), body, self._columns, note, style), caret and (
            caret[0] + 1,
            caret[1] + 2,
        )


def key_hints(hints: Sequence[tuple[str, str]], columns: int) -> list[Row]:
    """Each key with its meaning. As the window narrows: first words only, fewer keys, then keys alone."""
    brief = [(key, meaning.split()[0]) for key, meaning in hints]
    for shown, gap in ((hints, "   "), (brief, "  "), (brief[:4], " ")):
        row = joined([(("accent bold", key), ("", f" {meaning}")) for key, meaning in shown], gap)
        if rows.width(row) <= columns:
            return [row]
    return [(("accent bold", " ".join(key for key, _ in hints)),)]
