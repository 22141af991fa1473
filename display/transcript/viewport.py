"""A window onto a log. It is anchored at a widget's row, so the total height is never needed."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from display.paint import rows
from display.paint.rows import Row
from display.transcript.log import Log, Place


class Anchor(NamedTuple):
    place: Place
    row: int = 0
    of: int = 1  # The widget's height then; at another width the row is found in proportion.
    columns: int = 0


class Viewport:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.highlight = ""
        self._top: Anchor | None = None  # None follows the end.
        self._found: Anchor | None = None
        self._columns, self.height = 80, 24

    @property
    def following(self) -> bool:
        return self._top is None

    def follow(self) -> None:
        self._top = self._found = None

    def _row_of(self, anchor: Anchor, place: Place, height: int) -> int:
        if place != anchor.place:
            return 0
        row = anchor.row if anchor.columns == self._columns else anchor.row * height // anchor.of
        return min(row, max(0, height - 1))

    def _down(self, start: Anchor) -> Iterator[tuple[Anchor, Row]]:
        for place, widget in self.log.forward(start.place):
            made = self.log.rows(widget, self._columns)
            for row in range(self._row_of(start, place, len(made)), len(made)):
                yield Anchor(place, row, len(made), self._columns), made[row]

    def _up(self, start: Anchor) -> Iterator[tuple[Anchor, Row]]:
        """Each row with its anchor, upwards from just above `start`."""
        entry, index = start.place
        for place, widget in self.log.backward((entry, index + 1)):
            made = self.log.rows(widget, self._columns)
            end = self._row_of(start, place, len(made)) if place == start.place else len(made)
            for row in reversed(range(end)):
                yield Anchor(place, row, len(made), self._columns), made[row]

    def _last_page(self) -> list[tuple[Anchor, Row]]:
        return list(islice(self._up(Anchor(self.log.end)), self.height))[::-1]

    def rows(self, columns: int, height: int) -> list[Row]:
        self._columns, self.height = columns, height
        page = list(islice(self._down(self._top), height)) if self._top else []
        if len(page) < height:  # The anchor is kept, for when the window is narrow again.
            page = self._last_page()
        shown = [rows.marked(row, self.highlight, "match") if self.highlight else row for _, row in page]
        return shown + [()] * (height - len(shown))

    def scroll(self, lines: int) -> None:
        """Moves the view by so many rows. Negative is towards the start."""
        top = self._top
        if not (top and self._has_rows(top, self.height)):
            if not (page := self._last_page()):
                return
            top, _ = page[0]
        passed = islice(self._up(top), -lines) if lines < 0 else islice(self._down(top), lines + 1)
        self._settle([top, *(anchor for anchor, _ in passed)][-1])

    def show_last_entry(self, from_its_start: bool) -> None:
        if from_its_start:
            self._settle(Anchor((len(self.log.entries) - 1, 0)))
        else:
            self.follow()

    def to_start(self) -> None:
        self._settle(Anchor((0, 0)))

    def _settle(self, top: Anchor) -> None:
        self._top = top if self._has_rows(top, self.height + 1) else None

    def _has_rows(self, top: Anchor, count: int) -> bool:
        return len(list(islice(self._down(top), count))) == count

    def find(self, needle: str, older: bool = True, again: bool = False) -> bool:
        """Shows the newest match, or with `again` the one beyond the last. False if there is none."""
        self.highlight, wanted = needle, needle.lower()
        start = self._found if again and self._found else Anchor(self.log.end)
        entry, index = start.place
        candidates = self.log.backward((entry, index + 1)) if older else self.log.forward(start.place)
        for place, widget in candidates:
            if not wanted or wanted not in widget.source.lower():
                continue
            made = self.log.rows(widget, self._columns)
            # A match that wraps, or that only the source holds, is shown by its widget's first row.
            hits = [n for n, row in enumerate(made) if wanted in rows.plain(row).lower()] or [0]
            if place == start.place:
                hits = [n for n in hits if (n < start.row if older else n > start.row)]
            if hits:
                self._found = Anchor(place, hits[-1 if older else 0], len(made) or 1, self._columns)
                above = [anchor for anchor, _ in islice(self._up(self._found), self.height // 3)]
                self._settle([self._found, *above][-1])
                return True
        return False
