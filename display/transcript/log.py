"""The entries of a transcript. Nothing here ever walks them all to draw."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from display.paint import text
from display.paint.rows import Row
from display.paint.widgets import Widget

Place = tuple[int, int]  # An entry, and a widget of it.
_CACHED_WIDGETS = 600


class Entry:
    """One item of a transcript. Its widgets are built at the first look, and again after `changed`."""

    def __init__(self, build: Callable[[], Sequence[Widget]]) -> None:
        self._build = build
        self._widgets: Sequence[Widget] = ()
        self._edition: int | None = None

    def changed(self) -> None:
        self._edition = None

    def widgets(self, edition: int) -> Sequence[Widget]:
        if self._edition != edition:
            self._widgets, self._edition = self._build(), edition
        return self._widgets


class Log:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._edition = 0
        self._made_for = (0, text.medium)
        self._rows: dict[Widget, list[Row]] = {}

    def add(self, build: Callable[[], Sequence[Widget]]) -> Entry:
        self.entries.append(Entry(build))
        return self.entries[-1]

    def remove(self, entry: Entry) -> None:
        for index in reversed(range(len(self.entries))):  # It is a recent one.
            if self.entries[index] is entry:
                del self.entries[index]
                return

    def rebuild(self) -> None:
        """Every entry is built again, once it is looked at."""
        self._edition += 1
        self._rows = {}

    @property
    def end(self) -> Place:
        return len(self.entries), 0

    def forward(self, start: Place) -> Iterator[tuple[Place, Widget]]:
        """Each widget with its place, from `start` on."""
        first_entry, first_index = start
        for entry in range(first_entry, len(self.entries)):
            widgets = self.entries[entry].widgets(self._edition)
            for index in range(first_index if entry == first_entry else 0, len(widgets)):
                yield (entry, index), widgets[index]

    def backward(self, start: Place) -> Iterator[tuple[Place, Widget]]:
        """Each widget with its place, backwards from just before `start`."""
        last_entry, end_index = start
        for entry in reversed(range(min(last_entry + 1, len(self.entries)))):
            widgets = self.entries[entry].widgets(self._edition)
            end = min(end_index, len(widgets)) if entry == last_entry else len(widgets)
            for index in reversed(range(end)):
                yield (entry, index), widgets[index]

    def rows(self, widget: Widget, columns: int) -> list[Row]:
        if (columns, text.medium) != self._made_for or len(self._rows) > _CACHED_WIDGETS:
            self._made_for, self._rows = (columns, text.medium), {}
        if widget not in self._rows:
            self._rows[widget] = widget.rows(columns)
        return self._rows[widget]
