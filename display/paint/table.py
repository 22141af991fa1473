"""A table that wraps its cells to fit, and becomes a list of records where even that would not do."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from display.paint import rows, text
from display.paint.rows import Row

_GUTTER = 2
_NARROWEST = 8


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
        lines = list(zip(self._head, *self._body, strict=True))
        widths = [max(map(rows.width, column)) for column in lines]
        room = columns - _GUTTER * (len(widths) - 1)
        if sum(min(width, _NARROWEST) for width in widths) > room:
            return self._records(columns)
        floors = [min(width, _NARROWEST) for width in widths]
        words = [
            max(map(text.width, " ".join(map(rows.plain, column)).split()), default=0) for column in lines
        ]
        floors = words if sum(words) <= room else floors  # An id or a path stays whole if it can.
        cap = min(room, max(widths))
        while sum(max(min(w, cap), floor) for w, floor in zip(widths, floors, strict=True)) > room:
            cap -= 1  # The widest columns give way.
        widths = [max(min(width, cap), floor) for width, floor in zip(widths, floors, strict=True)]
        head = self._line([rows.styled(cell, "heading") for cell in self._head], widths)
        under = (("border", (" " * _GUTTER).join(("─" if c else " ") * w for c, w in self._titled(widths))),)
        return [*head, under, *(row for line in self._body for row in self._line(line, widths))]

    def _titled(self, widths: list[int]) -> list[tuple[str, int]]:
        return list(zip(map(rows.plain, self._head), widths, strict=True))

    def _line(self, cells: Sequence[Row], widths: list[int]) -> list[Row]:
        wrapped = [rows.wrap(cell, width) for cell, width in zip(cells, widths, strict=True)]
        result = []
        for pieces in zip_longest(*wrapped, fillvalue=()):
            row: Row = ()
            for piece, width, align in zip(pieces, widths, self._aligns, strict=False):
                row += (("", " " * _GUTTER * bool(row)), *rows.pad(piece, width, align))
            result.append(row)
        return result

    def _records(self, columns: int) -> list[Row]:
        result: list[Row] = []
        for line in self._body or [[()] * len(self._head)]:
            result += [()] * bool(result)
            for name, cell in zip(self._head, line, strict=True):
                label = (*rows.styled(name, "muted"), ("muted", ": ")) if rows.plain(name) else ()
                result += rows.wrap((*label, *cell), columns) if rows.plain(label + cell) else []
        return result
