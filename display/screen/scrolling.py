"""Finds the one scroll that saves the most bytes. A wrong guess wastes some, and spoils nothing."""

from __future__ import annotations

from collections.abc import Sequence

from display.light_typing import NamedTuple

_MOVE_BYTES = 6
_SCROLL_BYTES = 20
_ERASE_BYTES = 3
_ALIKE_CHARACTERS = 12  # Rows that start with this many in common are taken to share half.


class Scroll(NamedTuple):
    top: int
    bottom: int  # Inclusive.
    lines: int  # Positive moves the text up.


def _cost(old: str, new: str) -> int:
    """Roughly the bytes that turn one row into another."""
    if old == new:
        return 0
    if new.startswith(old):
        return _MOVE_BYTES + len(new) - len(old)
    alike = old[:_ALIKE_CHARACTERS] == new[:_ALIKE_CHARACTERS]
    shared = min(len(old), len(new)) // 2 if alike else 0
    return _MOVE_BYTES + _ERASE_BYTES + len(new) - shared


def _shift(old: Sequence[str], new: Sequence[str]) -> int:
    """Each changed row that stood elsewhere votes for that distance, by its length."""
    places: dict[str, list[int]] = {}
    for y, line in enumerate(old):
        places.setdefault(line, []).append(y)
    votes: dict[int, int] = {}
    for y, line in enumerate(new):
        if line and line != old[y]:
            for place in places.get(line, ()):
                votes[place - y] = votes.get(place - y, 0) + len(line)
    return max(votes, key=lambda lines: (votes[lines], -abs(lines)), default=0)


def best(old: Sequence[str], new: Sequence[str]) -> Scroll | None:
    lines = _shift(old, new)
    if lines >= 0:
        return _upward(old, new, lines) if lines else None
    mirrored = _upward(old[::-1], new[::-1], -lines)
    return mirrored and Scroll(len(old) - 1 - mirrored.bottom, len(old) - 1 - mirrored.top, lines)


def _upward(old: Sequence[str], new: Sequence[str], lines: int) -> Scroll | None:
    """The run of rows with the greatest gain, counting those that the scroll blanks below it."""
    staying = [_cost(before, after) for before, after in zip(old, new, strict=True)]
    blanked = [cost - _cost("", after) for cost, after in zip(staying, new, strict=True)]
    found, most = None, _SCROLL_BYTES + lines
    top = gain = 0
    for y in range(len(old) - lines):
        if gain < 0:
            top, gain = y, 0
        gain += staying[y] - _cost(old[y + lines], new[y])
        if (total := gain + sum(blanked[y + 1 : y + 1 + lines])) > most:
            found, most = Scroll(top, y + lines, lines), total
    return found
