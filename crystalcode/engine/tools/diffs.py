"""Line differences: to show a change, and to give new text the line ends of the text it replaces."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.engine.tools import lines

MAX_DIFF_LINES = 400
_MAX_COMPARED_LINES = 10_000
_CONTEXT = 3
Span = tuple[int, int, int, int]  # Old start and end, new start and end.


def differences(old: Sequence[str], new: Sequence[str]) -> list[Span]:
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) <= 1 or max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return [(head, head + len(old), head, head + len(new))] if old or new else []
    from difflib import SequenceMatcher

    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [(head + a, head + b, head + c, head + d) for tag, a, b, c, d in steps if tag != "equal"]


def with_line_ends(new: str, old: str, newline: str) -> str:
    """`new`, whose lines end in LF, with the endings of `old`. Without a precedent they are `newline`."""
    crlf, total = old.count("\r\n"), old.count("\n")
    if crlf in (0, total):
        return new.replace("\n", "\r\n" if crlf else "\n" if total else newline)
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


def unified(old_name: str | None, new_name: str | None, before: str, after: str) -> str:
    """A unified diff, cut at MAX_DIFF_LINES. A name is None for a file that is created or deleted."""
    old, new = lines.split(before), lines.split(after)
    hunks: list[list[Span]] = []
    for span in differences(old, new):
        if not hunks or span[0] - hunks[-1][-1][1] > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(span)
    rows = []
    for hunk in hunks:
        lead, trail = min(_CONTEXT, hunk[0][0]), min(_CONTEXT, len(old) - hunk[-1][1])
        at, new_at = hunk[0][0] - lead, hunk[0][2] - lead
        rows.append(f"@@ -{_range(at, hunk[-1][1] + trail)} +{_range(new_at, hunk[-1][3] + trail)} @@")
        for start, end, new_start, new_end in hunk:
            for sign, part in ((" ", old[at:start]), ("-", old[start:end]), ("+", new[new_start:new_end])):
                rows += [sign + lines.bare(line) for line in part]
            at = end
        rows += [" " + lines.bare(line) for line in old[at : at + trail]]
    shown = [row if len(row) <= 2000 else f"{row[:2000]} [line cut]" for row in rows[:MAX_DIFF_LINES]]
    if len(rows) > MAX_DIFF_LINES:
        shown.append(f"\\ {len(rows) - MAX_DIFF_LINES:,} more lines")
    names = [(name or "/dev/null").replace("\n", "\\n") for name in (old_name, new_name)]
    return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *shown])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
