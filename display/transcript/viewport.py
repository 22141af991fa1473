"""A window onto a log. It is anchored at a widget's row, so the total height is never needed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, takewhile

from display.light_typing import TYPE_CHECKING, NamedTuple
from display.paint import rows
from display.paint.rows import Row
from display.transcript.log import Log, Place

if TYPE_CHECKING:
    from typing import TypeGuard

    from display.transcript.fold import Fold


def _is_fold(widget: object) -> TypeGuard[Fold]:
    """By its shape, so that the first frame need not wait for that module."""
    return hasattr(widget, "toggle")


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
        self.selected: Place | None = None  # A fold.
        self._opened: list[Place] = []  # By the search that is being typed.
        self._page: list[Anchor] = []  # Of the rows that were last shown.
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
        self._page = [anchor for anchor, _ in page]
        shown = [
            (("match", rows.plain(row)),) if anchor.place == self.selected else row for anchor, row in page
        ]
        shown = [rows.marked(row, self.highlight, "match") for row in shown] if self.highlight else shown
        return shown + [()] * (height - len(shown))

    def _fold_at(self, place: Place | None) -> Fold | None:
        found, widget = next(self.log.forward(place), (None, None)) if place else (None, None)
        return widget if found == place and _is_fold(widget) else None

    @property
    def shows_a_fold(self) -> bool:
        if not self._page:
            return False
        first, last = self._page[0].place, self._page[-1].place
        shown = takewhile(lambda each: each[0] <= last, self.log.forward(first))
        return any(_is_fold(widget) for _, widget in shown)

    def click(self, row: int) -> None:
        if row < len(self._page):
            self._toggle(self._page[row].place)

    def toggle_selected(self) -> None:
        self._toggle(self.selected)

    def _toggle(self, place: Place | None) -> None:
        """Its row stays where it is, unless what opens would be out of sight below."""
        if place and (fold := self._fold_at(place)):
            self._flip(place, fold)
            row = next((at for at, anchor in enumerate(self._page) if anchor.place == place), self.height)
            self._show(Anchor(place), row if fold.is_open else min(row, self.height // 4))

    def select_fold(self, older: bool = True) -> bool:
        """Selects the next fold that way, or at first the last one in view. False if there is none."""
        entry, index = self.selected or (self._page[-1].place if self._page and self._top else self.log.end)
        after = entry, index + 1
        candidates = self.log.backward(self.selected or after) if older else self.log.forward(after)
        if not (place := next((place for place, widget in candidates if _is_fold(widget)), None)):
            return False
        self.selected = place
        if all(anchor.place != place for anchor in self._page):
            self._show(Anchor(place), self.height // 3)
        return True

    def _show(self, anchor: Anchor, rows_above: int) -> None:
        self._settle([anchor, *(above for above, _ in islice(self._up(anchor), rows_above))][-1])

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
        """Shows the newest match, or with `again` the one beyond the last. False if there is none.

        A fold that holds the match is opened. It closes again if a new search starts before `end_search`.
        """
        for place in () if again else reversed(self._opened):
            if (fold := self._fold_at(place)) and fold.is_open:
                self._flip(place, fold)
        self._opened = self._opened if again else []
        self.highlight = needle
        start = self._found if again and self._found else Anchor(self.log.end)
        while needle and isinstance(found := self._next_match(needle.lower(), start, older), tuple):
            if isinstance(found, Anchor):
                self._found = found
                self._show(found, self.height // 3)
                return True
            self._flip(*found)
            self._opened.append(place := found[0])
            start = self._moved_on(place) if older else Anchor(place)
        return False

    def _moved_on(self, opened: Place) -> Anchor:
        """Just past what a fold has opened. In its entry, all that follows has moved."""
        following = takewhile(
            lambda each: each[0][0] == opened[0], self.log.forward((opened[0], opened[1] + 1))
        )
        return Anchor(next((place for place, widget in following if _is_fold(widget)), (opened[0] + 1, 0)))

    def end_search(self) -> None:
        self.highlight, self._opened = "", []

    def _flip(self, place: Place, fold: Fold) -> None:
        fold.toggle()
        self.log.entries[place[0]].changed()

    def _next_match(self, wanted: str, start: Anchor, older: bool) -> Anchor | tuple[Place, Fold] | None:
        entry, index = start.place
        for place, widget in (
            self.log.backward((entry, index + 1)) if older else self.log.forward(start.place)
        ):
            is_before = place != start.place or not older
            if _is_fold(widget) and not widget.is_open and is_before and wanted in widget.folded().lower():
                return place, widget
            if wanted not in widget.source.lower():
                continue
            made = self.log.rows(widget, self._columns)
            # A match that wraps, or that only the source holds, is shown by its widget's first row.
            hits = [n for n, row in enumerate(made) if wanted in rows.plain(row).lower()] or [0]
            if place == start.place:
                hits = [n for n in hits if (n < start.row if older else n > start.row)]
            if hits:
                return Anchor(place, hits[-1 if older else 0], len(made) or 1, self._columns)
        return None
