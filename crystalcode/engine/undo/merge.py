"""A three-way merge of text by lines, which gives up wherever the two sides touch the same ones."""

from __future__ import annotations

from collections import Counter
from difflib import SequenceMatcher

from crystalcode.engine.workspace.diffs import shared_ends

MAX_MERGED_BYTES = 2 << 20
_MOST_PAIRS = 4_000_000  # Of equal lines, by which difflib's time grows.
_Hunk = tuple[int, int, list[bytes]]  # Lines of the base, and what stands in their place.


def _hunks(base: list[bytes], other: list[bytes]) -> list[_Hunk] | None:
    head, tail = shared_ends(base, other)
    old, new = base[head : len(base) - tail], other[head : len(other) - tail]
    counts = Counter(new)
    if sum(counts[line] for line in old) > _MOST_PAIRS:
        return None
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(head + a, head + b, new[c:d]) for tag, a, b, c, d in steps if tag != "equal"]


def merged(base: bytes, first: bytes, second: bytes) -> bytes | None:
    """`base` with the changes of both. None on a conflict, and for what is binary or too large."""
    if first in (base, second) or second == base:
        return second if first == base else first
    if any(len(data) > MAX_MERGED_BYTES or b"\0" in data for data in (base, first, second)):
        return None
    lines = base.splitlines(keepends=True)
    ours, theirs = (_hunks(lines, data.splitlines(keepends=True)) for data in (first, second))
    if ours is None or theirs is None:
        return None
    result: list[bytes] = []
    last: _Hunk = (-1, 0, [])
    for hunk in sorted([*ours, *theirs]):
        start, end, replacement = hunk
        if hunk == last:
            continue
        # Lines added right at the edge of another change could belong before it or after it.
        if last[0] >= 0 and (start < last[1] or (start == last[1] and (start == end or last[0] == last[1]))):
            return None
        result += [*lines[last[1] : start], *replacement]
        last = hunk
    result += lines[last[1] :]
    is_joined = any(not line.endswith((b"\n", b"\r")) for line in result[:-1])
    return None if is_joined else b"".join(result)
