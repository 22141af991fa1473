"""Quotes a file briefly: the place of a change, or the part of a long line that matters."""

from __future__ import annotations

from crystalcode.base.wording import counted
from crystalcode.engine.workspace import diffs, lines
from crystalcode.engine.workspace.secrets.masking import MARGIN_BYTES, Masker

_GAP = "[...]"
_CONTEXT_LINES = 5  # Around a change in one place. With several, each gets one.
_CONTEXT_LINE_CHARACTERS = 140
_END_LINES = 6  # From each end of a long change.
_CHANGED_CHARACTERS = 2600  # For the changed lines of one place to share.
_CHANGED_LINE_CHARACTERS = 600
ROOM_CHARACTERS = 2000  # Once a result is this long, no further place is added to it.


def _part(masker: Masker, line: str, start: int, end: int) -> str:
    kept = max(0, start - MARGIN_BYTES)
    return masker.masked(line[kept : end + MARGIN_BYTES], start - kept, end - kept)


def clipped(masker: Masker, line: str, characters: int, start: int = 0, end: int = 0) -> str:
    """A line, masked. Of a longer one, only what lies around those two offsets."""
    if len(line) <= characters:
        return masker.masked(line)
    first = min(max(0, start - characters // 4), len(line) - characters)
    last = min(len(line), end + characters // 4)
    if last - first <= characters:
        last = first + characters
        text = _part(masker, line, first, last)
    else:
        half = characters // 2
        text = _part(masker, line, first, first + half) + _GAP + _part(masker, line, last - half, last)
    return _GAP * (first > 0) + text + _GAP * (last < len(line))


def _changed(masker: Masker, old: list[str], new: list[str], span: diffs.Difference) -> dict[int, str]:
    """The first and last lines of a change by their index, each around what is new in it."""
    every = range(span.new_start, span.new_end)
    shown = every if len(every) <= 2 * _END_LINES + 1 else [*every[:_END_LINES], *every[-_END_LINES:]]
    rows = {}
    for at in shown:
        line = lines.bare(new[at])
        # It may have come from the line as far from the change's start, or from the one as far from its end.
        places = {span.start + at - span.new_start, span.end + at - span.new_end}
        origins = [
            lines.bare(old[max(span.start, min(n, span.end - 1))]) for n in places if span.end > span.start
        ]
        head, tail = max((diffs.shared_ends(origin, line) for origin in origins), key=sum, default=(0, 0))
        characters = min(_CHANGED_LINE_CHARACTERS, _CHANGED_CHARACTERS // len(shown))
        rows[at] = clipped(masker, line, characters, head, len(line) - tail)
    return rows


def of_change(masker: Masker, before: str, after: str, room: int = ROOM_CHARACTERS) -> list[str]:
    """The numbered lines of `after` where it differs: the first place, and more while there is room."""
    if before and not after:
        return ["[The file is now empty.]"]
    above, old, new = diffs.changed_part(before, after, _CONTEXT_LINES)
    spans = diffs.differences(old, new)
    around = 1 if spans[1:] else _CONTEXT_LINES
    shown: dict[int, str] = {}
    remarks = []
    for done, span in enumerate(spans):
        near = range(max(0, span.new_start - around), span.new_start)
        near_by = [*near, *range(span.new_end, min(len(new), span.new_end + around))]
        context = {at: clipped(masker, lines.bare(new[at]), _CONTEXT_LINE_CHARACTERS) for at in near_by}
        more = context | shown | _changed(masker, old, new, span)
        if done and sum(len(f"{above + at:6}|{row}") for at, row in more.items()) > room:
            remarks.append(f"[Changed in {counted(len(spans) - done, 'more place')}.]")
            break
        shown = more
    rows: list[str] = []
    for at in sorted(shown):
        rows += [_GAP] * (bool(rows) and at - 1 not in shown) + lines.numbered([shown[at]], above + at + 1)
    return rows + remarks
