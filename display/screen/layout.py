"""Sharing out rows and columns that may be too few."""

from __future__ import annotations

from collections.abc import Sequence

from display.paint import rows
from display.paint.rows import Row


def window(count: int, height: int, top: int, first: int, last: int | None = None) -> int:
    """The top nearest to `top` that shows rows `first` to `last` of `count`; `first` above all."""
    top = max(top, (first if last is None else last) - height + 1)
    return max(0, min(top, first, count - height))


def joined(parts: Sequence[Row], separator: str = " · ") -> Row:
    return tuple(
        run for index, part in enumerate(parts) for run in (*[("muted", separator)] * bool(index), *part)
    )


def fitting(ranked: Sequence[tuple[int, Row]], columns: int, separator_columns: int = 3) -> list[int]:
    """The indexes of the parts that fit on one row, in order. The lowest ranks go first."""
    kept: list[int] = []
    room = columns + separator_columns
    for index in sorted(range(len(ranked)), key=lambda index: -ranked[index][0]):
        needed = rows.width(ranked[index][1]) + separator_columns
        if needed > room and kept and ranked[index][1]:
            break
        if ranked[index][1]:
            kept.append(index)
            room -= needed
    return sorted(kept)
