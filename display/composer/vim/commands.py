"""Reads the keys of normal mode as commands, and carries them out on a draft."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from display.composer.draft import MAX_UNFOLDED_CHARACTERS, Draft, edges, is_fold, line_end, line_start
from display.composer.vim import motions, objects
from display.composer.vim.motions import Target, first_nonblank, line_by
from display.composer.vim.objects import Span
from display.paint.text import fitting, width

_COUNT = r"([1-9][0-9]*)?"
_UNFINISHED = re.compile(rf"{_COUNT}(?:[gfFtTr]|[dcy]{_COUNT}[gfFtTia]?)?")
_COMMAND = re.compile(rf"{_COUNT}(?:([dcy]){_COUNT})?(.+)", re.S)
_SHORT_FORMS = {"x": "dl", "X": "dh", "s": "cl", "S": "cc", "D": "d$", "C": "c$", "Y": "yy"}
_COUNT_DIGITS = 4  # A longer count is cut, so that a slip cannot stall the screen.
INSERTS = tuple("iaIAoO")


class VimCommand(NamedTuple):
    times: int  # Its count, or 0.
    operator: str
    keys: str

    @property
    def is_change(self) -> bool:
        return self.operator != "y" if self.operator else self.keys[0] in (*INSERTS, *"rpPJ~")


def parse(keys: str) -> VimCommand | None:
    """None while more keys must follow."""
    if _UNFINISHED.fullmatch(keys) or not (match := _COMMAND.fullmatch(keys)):
        return None
    first, operator, second, rest = match.groups("")
    if not operator and rest in _SHORT_FORMS:
        operator, rest = _SHORT_FORMS[rest][0], _SHORT_FORMS[rest][1]
    count = int(first[:_COUNT_DIGITS] or 1) * int(second[:_COUNT_DIGITS] or 1) if first or second else 0
    return VimCommand(min(count, 10**_COUNT_DIGITS), operator, rest)


@lru_cache(1)
def _cells(text: str) -> tuple[str, list[int]]:
    """The first character of each grapheme, and where each starts."""
    starts = edges(text)
    return "".join([text[start] for start in starts[:-1]]), starts


class NormalMode:
    """Carries out commands on a draft. Its places count graphemes, not the draft's characters."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._last_find = ""  # Its key and its character.
        self._killed_lines: str | None = None  # What was last cut, if that was whole lines.
        self._goal = (-1, 0)  # The caret that j or k left, and the column that they aim for from there.

    @property
    def text(self) -> str:
        return _cells(self._draft.text)[0]

    @property
    def at(self) -> int:
        return bisect_right(_cells(self._draft.text)[1], self._draft.caret) - 1

    def go(self, at: int) -> None:
        starts = _cells(self._draft.text)[1]
        self._draft.caret = starts[min(at, len(starts) - 1)]

    def settle(self, step: int = 0) -> None:
        """Puts the caret on a character, after a step within its line."""
        self.go(motions.on_a_character(self.text, max(line_start(self.text, self.at), self.at + step)))

    def _piece(self, start: int, end: int) -> str:
        starts = _cells(self._draft.text)[1]
        return self._draft.text[starts[start] : starts[end]]

    def _replace(self, start: int, end: int, new: str) -> None:
        starts = _cells(self._draft.text)[1]
        self._draft.replace(starts[start], starts[end], new)

    def run(self, command: VimCommand) -> bool:
        """False where Vim would beep."""
        count, keys = command.times or 1, command.keys
        if command.operator or command.is_change:
            self._goal = (-1, 0)
        if command.operator:
            span = self._span(command)
            return span is not None and self._operate(command.operator, span)
        if keys in INSERTS:
            self.open(keys)
            return True
        if command.is_change:
            changes = {"r": self._overwrite, "p": self._put, "P": self._put, "J": self._join, "~": self._flip}
            return changes[keys[0]](keys, count)
        if target := self._target(command):
            self.go(motions.on_a_character(self.text, target.at))
            column = len(self._draft.text) * 2 if keys == "$" else self._goal[1]
            self._goal = (self.at if keys in ("j", "k", "$") else -1, column)
        return target is not None

    def open(self, key: str) -> None:
        """Goes to where that key inserts."""
        text, at = self.text, self.at
        start, end = line_start(text, at), line_end(text, at)
        places = {
            "i": at,
            "a": min(at + 1, end),
            "I": first_nonblank(text, at),
            "A": end,
            "o": end,
            "O": start,
        }
        if key in "oO":
            self._replace(places[key], places[key], "\n")
        self.go(places[key] + (key == "o"))

    def _target(self, command: VimCommand) -> Target | None:
        text, at, count, keys = self.text, self.at, command.times or 1, command.keys
        if keys in ("j", "k"):
            return self._vertical(count if keys == "j" else -count)
        if keys[0] in "fFtT":
            self._last_find = keys
            return motions.find(text, at, count, keys[0], keys[1])
        if keys in (";", ",") and self._last_find:
            key = self._last_find[0] if keys == ";" else self._last_find[0].swapcase()
            return motions.find(text, at, count, key, self._last_find[1], again=True)
        if keys in ("w", "W") and command.operator:
            if command.operator == "c" and motions.class_at(text, at, True):  # It leaves the blanks after.
                return motions.word_end(text, at - 1, count, keys == "W")
            return motions.next_word(text, at, count, keys == "W", operating=True)
        if keys == "G" and not command.times:
            count = text.count("\n") + 1
        return motions.MOTIONS[keys](text, at, count) if keys in motions.MOTIONS else None

    def _vertical(self, lines: int) -> Target | None:
        text, at = self.text, self.at
        if (start := line_by(text, at, lines)) is None:
            return None
        if self._goal[0] != at:
            self._goal = (at, width(text[line_start(text, at) : at]))
        return Target(start + fitting(text[start : line_end(text, start)], self._goal[1]), "lines")

    def _span(self, command: VimCommand) -> Span | None:
        text, at, count = self.text, self.at, command.times or 1
        if command.keys == command.operator:
            last = line_by(text, at, count - 1)
            return None if last is None else Span(at, max(at, last), True)
        if command.keys[0] in "ia":
            return objects.of_object(text, at, count, command.keys)
        target = self._target(command)
        return objects.of_motion(text, at, target) if target else None

    def _operate(self, operator: str, span: Span) -> bool:
        text, (start, end, is_lines) = self.text, span
        if operator == "d" and "\n" in text[start:end] and start <= first_nonblank(text, start):
            is_lines |= not text[end : line_end(text, end)].strip()  # Only blanks would be left of them.
        if is_lines:
            start, end = line_start(text, start), line_end(text, end)
        if cut := self._piece(start, end) + "\n" * is_lines:
            self._draft.killed, self._killed_lines = cut, cut if is_lines else None
        if operator == "y":
            self.go(span.start)
        elif operator == "d" and is_lines:
            self._replace(*((start, end + 1) if end < len(text) else (max(0, start - 1), end)), "")
            self.go(first_nonblank(self.text, self.at))
        else:
            self._replace(start, end, "")
        return True

    def _put(self, key: str, count: int) -> bool:
        text, at, killed = self.text, self.at, self._draft.killed
        if not killed:
            return False
        new = killed * max(1, min(count, MAX_UNFOLDED_CHARACTERS // len(killed)))
        if killed == self._killed_lines:
            at = line_end(text, at) if key == "p" else line_start(text, at)
            self._replace(at, at, f"\n{new[:-1]}" if key == "p" else new)
            self.go(first_nonblank(self.text, at + (key == "p")))
        else:
            at = min(at + (key == "p"), line_end(text, at))
            self._replace(at, at, new)
            self.go(at if "\n" in new else self.at - 1)
        return True

    def _overwrite(self, keys: str, count: int) -> bool:
        at, new = self.at, keys[1]
        if at + count > line_end(self.text, at) or any(map(is_fold, self.text[at : at + count])):
            return False
        self._replace(at, at + count, new if new == "\n" else new * count)
        self.go(self.at - (new != "\n"))
        return True

    def _flip(self, key: str, count: int) -> bool:
        at = self.at
        end = min(at + count, line_end(self.text, at))
        self._replace(at, end, self._piece(at, end).swapcase())
        return end > at

    def _join(self, key: str, count: int) -> bool:
        text, start = self.text, line_start(self.text, self.at)
        if (last := line_by(text, start, max(1, count - 1))) is None:
            return False
        joined, *lines = self._piece(start, line_end(text, last)).split("\n")
        for line in (line.lstrip(" \t") for line in lines):
            seam = len(joined)
            joined += " " * bool(joined[-1:].strip() and line[:1] not in ("", ")")) + line
        self._replace(start, line_end(text, last), joined)
        self._draft.caret -= len(joined) - seam
        return True
