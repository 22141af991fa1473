"""What a terminal can tell us."""

from __future__ import annotations

from display.light_typing import NamedTuple


class Key(NamedTuple):
    """A printable character, or a name with its modifiers in the order ctrl, alt, shift: `ctrl+left`."""

    name: str

    @property
    def is_text(self) -> bool:
        return len(self.name) == 1


class Paste(NamedTuple):
    text: str
    refused: bool = False  # It was too large, and `text` is empty.


class Wheel(NamedTuple):
    steps: int  # Negative is up.


class Click(NamedTuple):
    """A press of the left button. Rows and columns count from 0."""

    row: int
    column: int


class Report(NamedTuple):
    """An answer to a query: `cursor` (its column, from 1), `background`, `synchronized`, `alternate scroll`,
    `alt sends escape` or `keyboard`.
    """

    topic: str
    value: str = ""


class Signal(NamedTuple):
    """From the system, not the keyboard: `redraw`, `returned`, `interrupt`, `terminate`, `hangup`
    or `claimed`.
    """

    kind: str


Event = Key | Paste | Wheel | Click | Report | Signal
