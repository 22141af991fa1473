"""The one row that stands for more, and opens and closes it."""

from __future__ import annotations

from collections.abc import Callable

from display.paint import rows, text
from display.paint.rows import Row

_LABELLED_COLUMNS = 60


class Fold:
    """Its entry shows the rest after it while it is open, so the entry is built again after a `toggle`."""

    def __init__(
        self, head: Row, label: str, is_open: bool, toggle: Callable[[], object], folded: Callable[[], str]
    ) -> None:
        """`folded` gives the text that opening it would show, for a search."""
        self.is_open, self.toggle, self.folded = is_open, toggle, folded
        self._head, self._label = head, label

    @property
    def source(self) -> str:
        return rows.plain(self._head)

    def rows(self, columns: int) -> list[Row]:
        label = f"  {self._label} " if self._label and columns >= _LABELLED_COLUMNS else " "
        end: Row = (("muted", label + ("▾" if self.is_open else "▸")),)
        head = tuple((style, text.flat(piece)) for style, piece in self._head)
        if (excess := rows.width(head + end) - columns) > 0:  # A long command must not push its outcome out.
            at = max(range(len(head)), key=lambda at: len(head[at][1]))
            run = head[at : at + 1]
            head = (
                head[:at] + rows.clip(run, max(columns // 2 - 2, rows.width(run) - excess)) + head[at + 1 :]
            )
        return [rows.clip(rows.clip(head, columns - rows.width(end)) + end, columns)]
