"""A table that wraps its cells to fit, and becomes a list of records where even that would not do."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from display.paint import rows, text
from display.paint.rows import Row

_GUTTER = "  "
_NARROWEST_COLUMNS = 8


class Table:
    def __init__(
        self, head: Sequence[Row], body: Sequence[Sequence[Row]], aligns: Sequence[str] = ()
    ) -> None:
        self._head = head
        self._body = body
        self._aligns = [*aligns, *["left"] * len(head)]

    @classmethod
    def of(cls, head: Sequence[str], body: Sequence[Sequence[str]]) -> Table:
        first, *others = ([(("", text.flat(cell)),) for cell in line] for line in (head, *body))
        return cls(first, others)

    @property
    def source(self) -> str:
        return "\n".join("  ".join(map(rows.plain, line)) for line in (self._head, *self._body))

    def rows(self, columns: int) -> list[Row]:
        if (widths := self._widths(columns)) is None:
            return self._records(columns)
        head = self._line([rows.styled(cell, "heading") for cell in self._head], widths)
        rules = (("─" if rows.plain(title) else " ") * w for title, w in zip(self._head, widths, strict=True))
        under = (("border", _GUTTER.join(rules)),)
        return [*head, under, *(row for line in self._body for row in self._line(line, widths))]

    def _widths(self, columns: int) -> list[int] | None:
        """The width of each column, or None if even the narrowest would not fit."""
        fields = list(zip(self._head, *self._body, strict=True))
        widths = [max(map(rows.width, cells)) for cells in fields]
        room = columns - len(_GUTTER) * (len(widths) - 1)
        floors = [min(width, _NARROWEST_COLUMNS) for width in widths]
        if sum(floors) > room:
            return None
        words = [
            max(map(text.width, " ".join(map(rows.plain, cells)).split()), default=0) for cells in fields
        ]
        if sum(words) <= room:  # An id or a path stays whole if it can.
            floors = words

        def capped(cap: int) -> list[int]:
            return [max(min(width, cap), floor) for width, floor in zip(widths, floors, strict=True)]

        cap = min(room, max(widths))
        while sum(capped(cap)) > room:
            cap -= 1  # The widest give way.
        return capped(cap)

    def _line(self, cells: Sequence[Row], widths: list[int]) -> list[Row]:
        wrapped = [rows.wrap(cell, width) for cell, width in zip(cells, widths, strict=True)]
        result = []
        for pieces in zip_longest(*wrapped, fillvalue=()):
            row: Row = ()
            for piece, width, align in zip(pieces, widths, self._aligns, strict=False):
                row += (("", _GUTTER if row else ""), *rows.pad(piece, width, align))
            result.append(row)
        return result

    def _records(self, columns: int) -> list[Row]:
        result: list[Row] = []
        for line in self._body or [[()] * len(self._head)]:
            if result:
                result.append(())
            for name, cell in zip(self._head, line, strict=True):
                label = (*rows.styled(name, "muted"), ("muted", ": ")) if rows.plain(name) else ()
                result += rows.wrap((*label, *cell), columns) if rows.plain(label + cell) else []
        return result
