"""Sharing out rows and columns that may be too few."""

from __future__ import annotations

from collections.abc import Sequence

from display.paint import rows
from display.paint.rows import Row

_SEPARATOR = " · "


def window(count: int, height: int, top: int, first: int, last: int | None = None) -> int:
    """The top nearest to `top` that shows rows `first` to `last` of `count`; `first` above all."""
    top = max(top, (first if last is None else last) - height + 1)
    return max(0, min(top, first, count - height))


def moved(caret: tuple[int, int] | None, down: int, right: int = 0) -> tuple[int, int] | None:
    """A caret's row and column, once its rows stand among others."""
    if caret is None:
        return None
    row, column = caret
    return row + down, column + right


def joined(parts: Sequence[Row], separator: str = _SEPARATOR) -> Row:
    row: Row = ()
    for index, part in enumerate(parts):
        row += (("muted", separator), *part) if index else part
    return row


def fitting(ranked: Sequence[tuple[int, Row]], columns: int) -> list[int]:
    """The indexes of the parts that fit on one row once `joined`, in order. The lowest ranks go first."""
    kept: list[int] = []
    room, ranks = columns + len(_SEPARATOR), [rank for rank, _ in ranked]
    for index in sorted(range(len(ranked)), key=lambda index: -ranks[index]):
        _, part = ranked[index]
        room -= rows.width(part) + len(_SEPARATOR)
        if room < 0 and kept:
            break
        kept.append(index)
    return sorted(kept)
