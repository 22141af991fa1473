"""Line differences: to show a change, and to give new text the line ends of the text it replaces."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby

from crystalcode.base.record import Record
from crystalcode.base.wording import some
from crystalcode.engine.workspace import lines

MAX_DIFF_LINES = 400
MAX_DIFF_LINE_CHARACTERS = 2000
_CAREFUL_LINES = 200  # difflib's time can grow with the cube of this.
_CONTEXT_LINES = 3
_LEAD_CHARACTERS = 100  # Of a line that is cut, before its first difference.


class Difference(Record):
    """The old lines from `start` to `end` give way to the new ones from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def _shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items both begin with, found by halving so that Python visits none of them."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def shared_ends(one: Sequence[object], other: Sequence[object]) -> tuple[int, int]:
    """How many items two texts, or two lists, have in common at the start, and of the rest at the end."""
    head = _shared_start(one, other)
    return head, _shared_start(one[head:][::-1], other[head:][::-1])


def differences(old: list[str], new: list[str]) -> list[Difference]:
    head, tail = shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) <= 1 or max(len(old), len(new)) > _CAREFUL_LINES:
        spans = list(_greedy(old, new))
    else:
        from difflib import SequenceMatcher

        spans = [step[1:] for step in SequenceMatcher(None, old, new).get_opcodes() if step[0] != "equal"]
    return [Difference(head + a, head + b, head + c, head + d) for a, b, c, d in spans]


def _greedy(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """At each difference, skips to the nearest line that both have. Not the shortest, but linear.

    It yields the fields of each Difference.
    """
    places: dict[str, list[int]] = {}
    for index, line in enumerate(new):
        places.setdefault(line, []).append(index)
    at = new_at = 0
    while at < len(old) or new_at < len(new):
        dropped, added, step = len(old) - at, len(new) - new_at, 0
        while step < min(dropped + added, len(old) - at):
            found = places.get(old[at + step], [])
            index = bisect_left(found, new_at)
            if index < len(found) and step + found[index] - new_at < dropped + added:
                dropped, added = step, found[index] - new_at
            step += 1
        if dropped or added:
            yield at, at + dropped, new_at, new_at + added
        at, new_at = at + dropped + 1, new_at + added + 1


def with_line_ends(new: str, old: str, newline: str) -> str:
    """`new`, whose lines end in LF, with the endings of `old`. Without a precedent they are `newline`."""
    crlf, total = old.count("\r\n"), old.count("\n")
    if not total:
        return new.replace("\n", newline)
    if crlf in (0, total):
        return new.replace("\n", "\r\n") if crlf else new
    before, after = lines.split(old), lines.split(new)
    result: list[str] = []
    kept = 0
    for start, end, new_start, new_end in differences([s.replace("\r\n", "\n") for s in before], after):
        result += before[kept:start]
        for step, line in enumerate(after[new_start:new_end]):
            model = before[max(0, min(start + step, end - 1))]
            result.append(line.replace("\n", lines.ending(model) or newline))
        kept = end
    return "".join(result + before[kept:])


def changed_part(before: str, after: str, context_lines: int) -> tuple[int, list[str], list[str]]:
    """The number of lines above it, and its old and new lines with their context.

    A line costs some 50 bytes as an object, which is too much for all those of a large file.
    """
    head, tail = shared_ends(before, after)
    start = lines.start_above(before, head, context_lines)
    end = lines.end_below(before, len(before) - tail, context_lines)
    new_end = end + len(after) - len(before)
    return before.count("\n", 0, start), lines.split(before[start:end]), lines.split(after[start:new_end])


def unified(old_name: str | None, new_name: str | None, before: str, after: str) -> str:
    """A unified diff of two texts. A name is None for a file that is created or deleted."""
    above, old, new = changed_part(before, after, _CONTEXT_LINES)
    hunks: list[list[Difference]] = []
    for span in differences(old, new):
        if not hunks or span.start - hunks[-1][-1].end > 2 * _CONTEXT_LINES:
            hunks.append([])
        hunks[-1].append(span)
    rows = []
    for hunk in hunks:
        first, last = hunk[0], hunk[-1]
        lead, trail = min(_CONTEXT_LINES, first.start), min(_CONTEXT_LINES, len(old) - last.end)
        at, new_at = first.start - lead, first.new_start - lead
        old_range = _range(above + at, above + last.end + trail)
        new_range = _range(above + new_at, above + last.new_end + trail)
        rows.append(f"@@ -{old_range} +{new_range} @@")
        for start, end, new_start, new_end in hunk:
            for sign, part in ((" ", old[at:start]), ("-", old[start:end]), ("+", new[new_start:new_end])):
                rows += [sign + lines.bare(line) for line in part]
            at = end
        rows += [" " + lines.bare(line) for line in old[at : at + trail]]
    names = [(name or "/dev/null").replace("\n", "\\n") for name in (old_name, new_name)]
    return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *rows])


def _cut(row: str, partner: str) -> str:
    """A long row, from just before it differs from the row that it replaces or gives way to."""
    if len(row) <= MAX_DIFF_LINE_CHARACTERS:
        return row
    sign, line = row[0], row[1:]
    start = max(0, _shared_start(line, partner[1:]) - _LEAD_CHARACTERS)
    end = start + MAX_DIFF_LINE_CHARACTERS - len(sign)
    return sign + "[line cut] " * (start > 0) + line[start:end] + " [line cut]" * (end < len(line))


def shortened(diff: str) -> str:
    """A diff cut to size for the record. What is put to the operator is whole."""
    rows = diff.split("\n")
    kept = []
    for _, group in groupby(rows[:MAX_DIFF_LINES], lambda row: row.startswith(("-", "+"))):
        run = list(group)
        added = next((at for at, row in enumerate(run) if row.startswith("+")), len(run))
        for side, other in ((run[:added], run[added:]), (run[added:], run[:added])):
            kept += [_cut(row, other[at] if at < len(other) else "") for at, row in enumerate(side)]
    if len(rows) > MAX_DIFF_LINES:
        kept.append(f"\\ {len(rows) - MAX_DIFF_LINES:,} more lines; {_totals(rows)}")
    return "\n".join(kept)


def _totals(rows: list[str]) -> str:
    """The true counts of a diff that is cut, and the files of which nothing is left."""
    heads = [at for at in range(len(rows) - 1) if (rows[at][:4], rows[at + 1][:4]) == ("--- ", "+++ ")]
    added, removed = (sum(row[:1] == sign for row in rows) - len(heads) for sign in "+-")
    names = [
        f"{rows[at][4:]} (deleted)" if rows[at + 1] == "+++ /dev/null" else rows[at + 1][4:]
        for at in heads
        if at + 1 >= MAX_DIFF_LINES
    ]
    return f"+{added} -{removed} in all" + f", also in {some(names, 20)}" * bool(names)


def _range(start: int, end: int) -> str:
    """A hunk header's range. Lines count from 1, and an empty range names the line before it."""
    return f"{start + 1},{end - start}" if end > start else f"{start},0"
