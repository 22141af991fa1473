"""Reads the `*** Begin Patch` format. Text in, sections out; no file is touched."""

from __future__ import annotations

import re
from functools import lru_cache

from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record

BEGIN, END = "*** Begin Patch", "*** End Patch"
_HEADERS = {"*** Add File:": "add", "*** Delete File:": "delete", "*** Update File:": "update"}
_MOVE, _END_OF_FILE = "*** Move to:", "*** End of File"
QUOTED_CHARACTERS = 200  # Of a line that an error repeats.


class Block:
    """One run of changed lines with their context, below the `@@` lines that anchor it."""

    def __init__(self) -> None:
        self.anchors: list[str] = []
        self.lines: list[str] = []  # Each starts with a space, - or +.
        self.at_end = False
        self.line: int | None = None  # Where a unified diff's header says that it starts, from 0.

    @property
    def old(self) -> list[str]:
        """The lines that the file must have."""
        return [line[1:] for line in self.lines if not line.startswith("+")]


class Section(Record):
    action: str
    path: str
    destination: str
    blocks: list[Block]


@lru_cache(1)  # A call is summarized, assessed and planned in turn.
def parse(text: str) -> list[Section]:
    rows = text.replace("\r\n", "\n").split("\n")
    marks = [row.rstrip() for row in rows]
    begin = next((n for n, mark in enumerate(marks) if mark.lstrip() == BEGIN), None)
    end = next((n for n in reversed(range(len(marks))) if marks[n].lstrip() == END), None)
    if begin is None or end is None or end < begin:
        raise ToolError(f"A patch starts with the line `{BEGIN}` and ends with `{END}`. Send it whole.")
    heads = [n for n in range(begin, end) if rows[n].startswith(tuple(_HEADERS))]
    if not heads or any(marks[begin + 1 : heads[0]]):
        raise ToolError(f"After `{BEGIN}` comes a line that starts with one of: {', '.join(_HEADERS)}")
    return [_section(rows, start, stop) for start, stop in zip(heads, [*heads[1:], end], strict=True)]


def _section(rows: list[str], start: int, stop: int) -> Section:
    header, _, path = rows[start].partition(":")
    action, destination = _HEADERS[header + ":"], ""
    if not path.strip():
        raise ToolError(f"Patch line {start + 1} names no file. Put the path after the colon.")
    if action == "update" and start + 1 < stop and rows[start + 1].startswith(_MOVE):
        start += 1
        destination = rows[start][len(_MOVE) :].strip()
    while not rows[stop - 1]:  # Blank lines between sections.
        stop -= 1
    blocks = [Block()]
    for number, row in enumerate(rows[start + 1 : stop], start + 2):
        if action == "update" and row.startswith("@@"):
            if blocks[-1].lines:
                blocks.append(Block())
            anchor = row[2:].strip()
            if anchor.startswith("-") and "@@" in anchor:  # A unified diff's line numbers.
                if number_given := re.match(r"-(\d{1,9})", anchor):
                    blocks[-1].line = int(number_given[1]) - 1
                anchor = anchor.partition("@@")[2].strip()
            if anchor:
                blocks[-1].anchors.append(anchor)
        elif row.rstrip() == _END_OF_FILE:
            blocks[-1].at_end = True
        elif action == "add" and row[:1] in ("+", ""):
            blocks[-1].lines.append(row or "+")
        elif action == "update" and row[:1] in ("+", "-", " ", ""):
            blocks[-1].lines.append(row or " ")
        else:
            rule = {"add": "must start with +", "update": "must start with a space, -, + or @@"}
            problem = rule.get(action, "cannot follow a Delete File line")
            raise ToolError(
                f"Patch line {number} {problem}: {row[:QUOTED_CHARACTERS]!r}. Nothing was changed."
            )
    blocks = [block for block in blocks if block.lines]
    if action == "update" and not (blocks or destination):
        raise ToolError(f"The Update File section of {path.strip()} is empty. Add its - and + lines.")
    return Section(action, path.strip(), destination, blocks)
