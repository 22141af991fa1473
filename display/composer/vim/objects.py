"""What an operator works on: the span of a motion, or a text object such as `iw` or `a(`."""

from __future__ import annotations

import re
from itertools import accumulate, groupby
from typing import NamedTuple

from display.composer.draft import line_end, line_start
from display.composer.vim.motions import Target, class_at, first_nonblank, run_end, run_start

_BRACKETS = {key: keys[:2] for keys in ("()b", "{}B", "[]", "<>") for key in keys}


class Span(NamedTuple):
    start: int
    end: int
    is_lines: bool = False  # It stands for all of the lines that its two ends are in.


def of_motion(text: str, at: int, target: Target) -> Span:
    start, end = sorted((at, target.at))
    if target.kind == "lines":
        return Span(start, end, True)
    if target.kind == "inclusive":
        return Span(start, min(end + 1, line_end(text, end)))
    if start < end == line_start(text, end):  # It only just reaches that line, so it leaves it alone.
        return Span(start, end - 1, start <= first_nonblank(text, start))
    return Span(start, end)


def of_object(text: str, at: int, count: int, name: str) -> Span | None:
    around, key = name[0] == "a", name[1]
    if key in "wW":
        return _words(text, at, count, around, key == "W")
    if key in "\"'`":
        return _quoted(text, at, around, key)
    if key in _BRACKETS:
        return _bracketed(text, at, count, around, _BRACKETS[key])
    return _paragraphs(text, at, count, around) if key == "p" else None


def _words(text: str, at: int, count: int, around: bool, big: bool) -> Span | None:
    start = end = run_start(text, at, big)
    for _ in range(count):
        end += text[end : end + 1] == "\n" and end > start
        if end >= len(text):
            return None
        on_blanks, end = not class_at(text, end, big), run_end(text, end, big)
        while around and on_blanks and end < len(text) and not class_at(text, end, big):
            end += 1
        if around and (on_blanks or not class_at(text, end, big)):
            end = run_end(text, end, big)
    if around and class_at(text, start, big) and class_at(text, end - 1, big):
        before = text[line_start(text, start) : start]
        start -= len(before) - len(before.rstrip()) if before.strip() else 0
    return Span(start, end)


def _quoted(text: str, at: int, around: bool, quote: str) -> Span | None:
    first, last = line_start(text, at), line_end(text, at)
    marks = [
        first + mark.start() for mark in re.finditer(rf"\\.|{quote}", text[first:last]) if mark[0] == quote
    ]
    index = marks.index(at) // 2 * 2 if at in marks else max(0, sum(mark < at for mark in marks) - 1)
    if index + 1 >= len(marks):
        return None
    start, end = marks[index], marks[index + 1] + 1
    if not around:
        return Span(start + 1, end - 1)
    if text[end:last][:1].isspace():
        return Span(start, run_end(text, end, True))
    return Span(first + len(text[first:start].rstrip()), end)


def _bracketed(text: str, at: int, count: int, around: bool, brackets: str) -> Span | None:
    opened: list[int] = []
    pairs = []  # The inner ones come first.
    for bracket in re.finditer(f"[{re.escape(brackets)}]", text):
        if bracket[0] == brackets[0]:
            opened.append(bracket.start())
        elif opened:
            pairs.append((opened.pop(), bracket.start()))
    found = [pair for pair in pairs if pair[0] <= at <= pair[1]] or sorted(p for p in pairs if p[0] > at)
    if len(found) < count:
        return None
    start, end = found[count - 1]
    if around:
        return Span(start, end + 1)
    start += 2 if text[start + 1] == "\n" else 1
    if start < line_start(text, end) and first_nonblank(text, end) == end:
        return of_motion(text, start, Target(line_start(text, end)))
    return Span(start, start if start == line_start(text, end) and first_nonblank(text, end) == end else end)


def _paragraphs(text: str, at: int, count: int, around: bool) -> Span | None:
    runs = groupby(text.split("\n"), key=lambda line: not line.strip())
    edges = [*accumulate((sum(len(line) + 1 for line in lines) for _, lines in runs), initial=0)]
    first = sum(edge <= at for edge in edges) - 1
    last = first + (2 * count if around else count)
    if around and last == len(edges) and text[edges[first] : edges[first + 1]].strip():
        first, last = max(0, first - 1), last - 1  # With no blank lines after it, it takes those before.
    return Span(edges[first], edges[last] - 1, True) if last < len(edges) else None
