"""A unified diff with line numbers, syntax colour and changed words marked. It reads without colour too."""

from __future__ import annotations

import re
from copy import copy
from functools import cached_property
from itertools import groupby

from display.paint import highlight, rows, text
from display.paint.rows import Row
from display.paint.widgets import MIN_INNER_COLUMNS, Text, Widget

_HUNK = r"@@ -(\d{1,18})(?:,(\d{1,18}))? \+(\d{1,18})(?:,(\d{1,18}))? @@"  # `int` refuses endless digits.
_TOTALS = r"(?m)^\\ (.* more lines; \+(\d{1,18}) -(\d{1,18}) in all.*)\Z"
_NONE = "/dev/null"
_SIDES = {"+": "added", "-": "removed"}
_MOST_PAIRED_LINES = 60  # More than that is a rewrite, where marks would only be noise.
_ROWS_SHOWN_WHOLE = 3


class _Block:
    """Lines that were removed, and those that took their place. They are compared when first drawn."""

    def __init__(self) -> None:
        self.sides: tuple[list[str], list[str]] = [], []

    @cached_property
    def spans(self) -> tuple[dict[int, list[tuple[int, int]]], ...]:
        if not all(0 < len(side) <= _MOST_PAIRED_LINES for side in self.sides):
            return {}, {}
        from display.paint import differences

        return differences.paired(*self.sides)


class _Line:
    def __init__(self, sign: str, number: int, source: str, language: str, block: _Block) -> None:
        self.sign, self.number = sign, number
        self.source = text.clean(source.replace("\r", "")).expandtabs(4)
        self.digits, self.is_brief = 0, False
        self._language, self._block = language, block
        if sign in _SIDES:
            self._index = len(side := block.sides[sign == "+"])
            side.append(self.source)

    def rows(self, columns: int) -> list[Row]:
        side = _SIDES.get(self.sign, "")
        gutter: Row = ((side or "muted", f"{self.number:>{self.digits}} {self.sign} "),)
        if (room := columns - rows.width(gutter)) < MIN_INNER_COLUMNS:
            gutter, room = ((side, self.sign),), columns - 1
        if not side:
            shown = self.source if not self.is_brief else self.source[: 12 * room]
            line = highlight.coloured(shown, self._language)[0]
            return rows.hang([rows.clip(line, room)] if self.is_brief else rows.wrap_code(line, room), gutter)
        made = rows.hang(rows.wrap_code(self._marked(side, room), room), gutter)
        return [rows.styled(rows.pad(row, columns), f"{side}-row") for row in made]

    def _marked(self, side: str, room: int) -> Row:
        """What has not changed in a long line is cut short, so that what has is in view."""
        line, spans = highlight.coloured(self.source, self._language)[0], self._block.spans[self.sign == "+"]
        if self._index not in spans:
            return line
        size, runs, at = len(self.source), list[rows.Run](), 0
        is_cut = size > room * (1 if self.is_brief and room < 60 else _ROWS_SHOWN_WHOLE)
        kept = max(4, room // 3)
        for start, end in (*spans[self._index], (size, size)):
            head = kept * (at > 0)
            tail = kept * (start < size or end > start or not runs or spans[self._index][-1][0] == size)
            if is_cut and start - at > head + tail + 1:
                runs += (*rows.part(line, at, at + head), ("muted", "…"))
                at = start - tail
            runs += (*rows.part(line, at, start), (f"{side}-word", self.source[start:end]))
            at = end
        return tuple(run for run in runs if run[1])


class Diff:
    def __init__(self, unified: str) -> None:
        self.names: list[tuple[str, str]] = []  # Each file's before and after; empty where it has none.
        self.cut = ""  # What a diff that was cut short says of the rest.
        self._parts: list[_Line | tuple[str, str]] = []  # Besides lines, a "file" or a "note" with its text.
        old = new = old_left = new_left = 0
        before, language, block = "", "", _Block()
        for line in unified.split("\n"):
            sign = line[:1]
            if (old_left or new_left) and sign in ("+", "-", " "):  # Counted, since text may start with ---.
                block = _Block() if sign == " " or (sign == "-" and block.sides[1]) else block
                self._parts.append(_Line(sign, old if sign == "-" else new, line[1:], language, block))
                if sign != "+":
                    old, old_left = old + 1, old_left - 1
                if sign != "-":
                    new, new_left = new + 1, new_left - 1
            elif hunk := re.match(_HUNK, line):
                old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
                block = _Block()
                if self._parts and isinstance(self._parts[-1], _Line):
                    self._parts.append(("note", "…"))
            elif line.startswith("--- "):
                before = line[4:]
            elif line.startswith("+++ "):
                self.names.append((before * (before != _NONE), line[4:] * (line[4:] != _NONE)))
                self._parts.append(("file", _title(*self.names[-1])))
                language = highlight.language_of(before if line[4:] == _NONE else line[4:])
            elif line:
                if not line.startswith("\\ No newline"):
                    old_left = new_left = 0
                self._parts.append(("note", line.removeprefix("\\ ")))
        self._lines = [part for part in self._parts if isinstance(part, _Line)]
        signs = [line.sign for line in self._lines]
        self.added, self.removed = signs.count("+"), signs.count("-")
        if totals := re.search(_TOTALS, unified):
            self.cut, self.added, self.removed = totals[1], int(totals[2]), int(totals[3])

    @property
    def files(self) -> list[str]:
        return [_title(*names) for names in self.names]

    @property
    def counts(self) -> Row:
        """Such as ` +3 -2`."""
        sides = (("added", "+", self.added), ("removed", "-", self.removed))
        return tuple((style, f" {sign}{count}") for style, sign, count in sides if count)

    def widgets(self, name_one_file: bool = True, context: int | None = None) -> list[Widget]:
        """A widget for each line. With `context`, only so many unchanged ones stay, at a row each."""
        digits = len(str(max((line.number for line in self._lines), default=0)))
        widgets: list[Widget] = []
        for part in self._parts if context is None else self._near_changes(context):
            if isinstance(part, _Line):
                widgets.append(line := copy(part))
                line.digits, line.is_brief = digits, context is not None
            elif part[0] == "note" and not (context == 0 and part[1] == "…"):
                widgets.append(Text(("muted", f"{part[1]:>{digits}}")))
            elif part[0] == "file" and (name_one_file or len(self.names) > 1):
                widgets.append(Text(("heading", part[1]), words=False))
        return widgets

    def _near_changes(self, context: int) -> list[_Line | tuple[str, str]]:
        groups = [list(group) for _, group in groupby(self._parts, _sign_of)]
        kept: list[_Line | tuple[str, str]] = []
        for at, group in enumerate(groups):
            sides = (groups[at - 1 : at] if at else [], groups[at + 1 : at + 2])
            after, before = (context * any(_sign_of(each[0]) in _SIDES for each in side) for side in sides)
            if _sign_of(group[0]) == " " and len(group) > after + before + bool(after and before):
                group = [
                    *group[:after],
                    *[("note", "…")] * bool(after and before),
                    *group[len(group) - before :],
                ]
            kept += group
        return kept


def _sign_of(part: _Line | tuple[str, str]) -> str:
    return part.sign if isinstance(part, _Line) else ""


def _title(before: str, after: str) -> str:
    if not (before and after):
        return f"{after} (new)" if after else f"{before} (deleted)"
    return after if before == after else f"{before} → {after}"
