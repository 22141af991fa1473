"""Finds which parts of a line a change has touched, and which line of the other side it became."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

Spans = list[tuple[int, int]]  # Character offsets. An empty one marks where the other side has more.
_WORD = r"[^\W\u2e80-\ua4cf]+|\s+|."  # Chinese and Japanese have no spaces, so each sign counts as a word.
_NEAR_CHARACTERS = 400
_MOST_EQUAL_PAIRS = 600  # Comparing words takes cubic time where many are the same.
_ANCHOR_CHARACTERS = 24
_MOST_SPANS = 50
_MOST_COMPARED = 8  # Lines of the other side, for each line.
_LEAST_LIKENESS = 0.5


def between(old: str, new: str) -> tuple[Spans, Spans]:
    """The changed parts of each."""
    words = re.findall(_WORD, old[:_NEAR_CHARACTERS]), re.findall(_WORD, new[:_NEAR_CHARACTERS])
    if max(len(old), len(new)) > _NEAR_CHARACTERS or _pairs_of_equal(*words) > _MOST_EQUAL_PAIRS:
        return _of_long_lines(old, new)
    starts = [[0, *accumulate(map(len, side))] for side in words]
    found: tuple[Spans, Spans] = [], []
    for tag, *ends in SequenceMatcher(None, *words, autojunk=False).get_opcodes():
        for side, line in enumerate((old, new)) if tag != "equal" else ():
            start, end = (starts[side][at] for at in ends[2 * side : 2 * side + 2])
            # One mark reads better than two.
            if found[side] and not line[found[side][-1][1] : start].strip():
                start = found[side].pop()[0]
            found[side].append((start, end))
    return found


def _pairs_of_equal(old: list[str], new: list[str]) -> int:
    return sum(map(Counter(new).__getitem__, old))


def _shared(old: str, new: str) -> int:
    """The length of their common start, found by halving, since slices compare far faster than a loop."""
    return bisect_left(range(min(len(old), len(new))), True, key=lambda end: old[: end + 1] != new[: end + 1])


def _of_long_lines(old: str, new: str) -> tuple[Spans, Spans]:
    """Passes over what is the same, and after each difference looks for where the two agree again."""
    found: tuple[Spans, Spans] = [], []
    tail = _shared(old[::-1], new[::-1])
    left = right = 0
    while old[left:] != new[right:]:
        same = _shared(old[left:], new[right:])
        left, right = left + same, right + same
        tail = min(tail, len(old) - left, len(new) - right)
        ends = len(old) - tail, len(new) - tail
        for skipped in range(0, _NEAR_CHARACTERS * (len(found[0]) < _MOST_SPANS), 2):
            if left + skipped + _ANCHOR_CHARACTERS > ends[0]:
                break
            anchor = old[left + skipped : left + skipped + _ANCHOR_CHARACTERS]
            if (at := new.find(anchor, right, min(ends[1], right + _NEAR_CHARACTERS))) >= 0:
                ends = left + skipped, at
                break
        found[0].append((left, ends[0]))
        found[1].append((right, ends[1]))
        left, right = ends
    return found


def _likeness(line: str, spans: Spans) -> float:
    return 1 - sum(len(line[start:end].strip()) for start, end in spans) / max(1, len(line.strip()))


def paired(removed: Sequence[str], added: Sequence[str]) -> tuple[dict[int, Spans], dict[int, Spans]]:
    """For each line that is much like one of the other side, by its index, the parts that differ."""
    found: tuple[dict[int, Spans], dict[int, Spans]] = {}, {}
    following = 0
    for index, old in enumerate(removed):
        best = None
        for other in range(following, min(len(added), following + _MOST_COMPARED)):
            spans = between(old, added[other])
            likeness = max(_likeness(old, spans[0]), _likeness(added[other], spans[1])) * bool(
                old.strip() and added[other].strip()
            )
            if likeness >= (best[0] + 0.1 if best else _LEAST_LIKENESS):
                best = likeness, other, spans
            if likeness > 0.8:
                break
        if best:
            _, other, (found[0][index], spans_of_new) = best
            found[1][other], following = spans_of_new, other + 1
    return found
