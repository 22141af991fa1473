"""Where Vim's motions lead, in a text that has one character for each grapheme."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from display.composer.draft import is_fold, line_end, line_start

_FIRST_IDEOGRAPH = "\u2e80"
BLANK, _PUNCTUATION, _WORD, _IDEOGRAPH, _FOLD = range(5)


class Target(NamedTuple):
    at: int
    kind: Literal["exclusive", "inclusive", "lines"] = "exclusive"


def first_nonblank(text: str, at: int) -> int:
    end = line_end(text, at)
    return end - len(text[line_start(text, at) : end].lstrip(" \t"))


def on_a_character(text: str, at: int) -> int:
    """In normal mode the caret is never past the end of its line."""
    return max(line_start(text, at), min(at, line_end(text, at) - 1))


def line_by(text: str, at: int, lines: int) -> int | None:
    """The start of a line further down, or up, as far as there are any. None if there is none that way."""
    start = here = line_start(text, at)
    for _ in range(abs(lines)):
        if lines < 0 and start:
            start = line_start(text, start - 1)
        elif lines > 0 and (end := line_end(text, start)) < len(text):
            start = end + 1
    return None if lines and start == here else start


def class_at(text: str, at: int, big: bool) -> int:
    """A word is a run of one class. For W, B and E all but blanks are one."""
    character = text[at : at + 1]
    if not character.strip():
        return BLANK
    if big:
        return _WORD
    if character.isalnum() or character == "_":
        return _WORD if character < _FIRST_IDEOGRAPH else _IDEOGRAPH
    return _FOLD if is_fold(character) else _PUNCTUATION


def run_end(text: str, at: int, big: bool) -> int:
    """Where the word or the blanks at that place end, within the line."""
    kind, end = class_at(text, at, big), line_end(text, at)
    while at < end and class_at(text, at, big) == kind:
        at += 1
    return at


def run_start(text: str, at: int, big: bool) -> int:
    kind, start = class_at(text, at, big), line_start(text, at)
    while at > start and class_at(text, at - 1, big) == kind:
        at -= 1
    return at


def _is_gap(text: str, at: int) -> bool:
    """A blank that is not an empty line, which counts as a word."""
    return text[at].isspace() and not (text[at] == "\n" and text[at - 1 : at] in ("", "\n"))


def next_word(text: str, at: int, count: int, big: bool, operating: bool = False) -> Target:
    for left in reversed(range(count)):
        stop = max(at + 1, line_end(text, at)) if operating and not left else len(text)
        at = run_end(text, at, big) if class_at(text, at, big) else min(at + 1, len(text))
        while at < min(stop, len(text)) and _is_gap(text, at):
            at += 1
    return Target(at)


def word_end(text: str, at: int, count: int, big: bool) -> Target:
    for _ in range(count):
        at += 1
        while at < len(text) and not class_at(text, at, big):
            at += 1
        if at >= len(text):
            return Target(on_a_character(text, len(text)), "inclusive")
        at = run_end(text, at, big) - 1
    return Target(at, "inclusive")


def _previous_word(text: str, at: int, count: int, big: bool) -> Target | None:
    if not at:
        return None
    for _ in range(count):
        at = max(0, at - 1)
        while at and _is_gap(text, at):
            at -= 1
        at = run_start(text, at, big)
    return Target(at)


def _to_line(text: str, number: int) -> Target:
    return Target(first_nonblank(text, line_by(text, 0, number - 1) or 0), "lines")


def _to_line_end(text: str, at: int, count: int) -> Target | None:
    start = line_by(text, at, count - 1)
    return None if start is None else Target(on_a_character(text, line_end(text, start)), "inclusive")


def find(text: str, at: int, count: int, key: str, character: str, again: bool = False) -> Target | None:
    """f, F, t and T. Done `again`, t and T do not stick at the character that they stopped by."""
    step, stops_short = 1 if key.islower() else -1, key in "tT"
    start, end = line_start(text, at), line_end(text, at)
    if again and stops_short and count == 1:
        at += step
    for _ in range(count):
        at = text.find(character, at + 1, end) if step > 0 else text.rfind(character, start, max(0, at))
        if at < 0:
            return None
    return Target(at - step * stops_short, "inclusive" if step > 0 else "exclusive")


# Each takes the text, the caret and a count, and gives None where Vim would beep.
MOTIONS: dict[str, Callable[[str, int, int], Target | None]] = {
    "h": lambda text, at, count: Target(max(line_start(text, at), at - count)),
    "l": lambda text, at, count: Target(min(line_end(text, at), at + count)),
    "0": lambda text, at, count: Target(line_start(text, at)),
    "^": lambda text, at, count: Target(on_a_character(text, first_nonblank(text, at))),
    "$": _to_line_end,
    "gg": lambda text, at, count: _to_line(text, count),
    "G": lambda text, at, count: _to_line(text, count),
    **{key: partial(next_word, big=key.isupper()) for key in "wW"},
    **{key: partial(word_end, big=key.isupper()) for key in "eE"},
    **{key: partial(_previous_word, big=key.isupper()) for key in "bB"},
}
