"""A draft on screen, with the usual readline keys."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from display.composer.draft import Draft, is_fold
from display.input.events import Event, Key, Paste
from display.paint import rows, text
from display.paint.rows import Row
from display.screen import layout

_breaks = text.cached_breaks
_MIN_TYPING_COLUMNS = 8  # With fewer, the prompt gives way.


def _go(where: Callable[[Draft], int]) -> Callable[[Draft], None]:
    return lambda draft: setattr(draft, "caret", where(draft))


# The keys, what help calls them, and what they do.
EDITING: tuple[tuple[tuple[str, ...], str, Callable[[Draft], None]], ...] = (
    (("left", "ctrl+b"), "", _go(Draft.before)),
    (("right", "ctrl+f"), "", _go(Draft.after)),
    (("backspace", "shift+backspace"), "", lambda draft: draft.delete(draft.before())),
    (("delete", "ctrl+d"), "", lambda draft: draft.delete(draft.after())),
    (("home", "ctrl+a"), "Start of the line", _go(Draft.line_start)),
    (("end", "ctrl+e"), "End of the line", _go(Draft.line_end)),
    (("alt+b", "ctrl+left", "alt+left"), "A word back", _go(Draft.word_start)),
    (("alt+f", "ctrl+right", "alt+right"), "A word on", _go(Draft.word_end)),
    (("ctrl+w",), "Cut back to a space", lambda draft: draft.kill(draft.word_start(by_spaces=True))),
    (("alt+backspace", "ctrl+backspace"), "Cut a word back", lambda draft: draft.kill(draft.word_start())),
    (("alt+d", "ctrl+delete"), "Cut a word on", lambda draft: draft.kill(draft.word_end())),
    (("ctrl+u",), "Cut to the line's start", lambda draft: draft.kill(draft.line_start())),
    (("ctrl+k",), "Cut to its end", lambda draft: draft.kill(max(draft.line_end(), draft.after()))),
    (("ctrl+y",), "Put back what was cut", Draft.yank),
    (("ctrl+t",), "Swap two characters", Draft.transpose),
    (("ctrl+_", "ctrl+/", "ctrl+-", "ctrl+shift+-"), "Undo", Draft.undo),
)
NEWLINE_KEYS = ("ctrl+j", "alt+enter", "shift+enter", "ctrl+enter")
_ACTIONS = {name: action for names, _, action in EDITING for name in names}


class Field:
    def __init__(self, multiline: bool = False, masked: bool = False) -> None:
        self.draft = Draft()
        self._multiline = multiline
        self._masked = masked
        self._top = 0
        self._columns = 80
        self._goal_column = 0  # What Up and Down aim for, while the caret is where they left it.
        self._goal_caret: int | None = None

    def handle(self, event: Event) -> bool:
        """Applies a key or a paste to the draft. False if the event is not an edit."""
        draft = self.draft
        if isinstance(event, Paste):
            draft.paste(event.text if self._multiline else text.flat(event.text).strip())
        elif not isinstance(event, Key):
            return False
        elif event.is_text:
            if text.clean(event.name):
                draft.type(event.name)
        elif event.name in NEWLINE_KEYS and self._multiline:
            draft.type("\n")
        elif event.name in _ACTIONS:
            _ACTIONS[event.name](draft)
        else:
            return False
        return True

    def _shown(self) -> tuple[Row, Sequence[int]]:
        """The draft as runs, and where in them each of its characters starts."""
        draft = self.draft
        if self._masked:
            return (("", "*" * len(draft.text)),), range(len(draft.text) + 1)
        pieces = [draft.text] if draft.text.isprintable() else re.split("([\t\ud800-\udfff])", draft.text)
        if len(pieces) == 1:
            return (("", draft.text),), range(len(draft.text) + 1)
        special = {
            piece: ("accent", draft.label(piece)) if is_fold(piece) else ("", "    ")
            for piece in pieces[1::2]
        }
        lengths = {character: len(shown) for character, (_, shown) in special.items()}
        runs = tuple(special.get(piece, ("", piece)) for piece in pieces)
        return runs, list(accumulate((lengths.get(character, 1) for character in draft.text), initial=0))

    def _starts(self, whole: str) -> list[int]:
        starts, at = [], 0
        for line in whole.split("\n"):
            # A stand-in for the caret's own cell keeps it from hanging past a full row.
            starts += [at + start for start in _breaks(line + " ", self._columns - 1) if start <= len(line)]
            at += len(line) + 1
        return starts

    def rows(
        self, prompt: Row, columns: int, height: int, hint: str = ""
    ) -> tuple[list[Row], tuple[int, int]]:
        """At most `height` rows, and the caret's place among them."""
        prompt = prompt if columns - rows.width(prompt) >= _MIN_TYPING_COLUMNS else ()
        margin = rows.width(prompt)
        self._columns = columns - margin
        runs, offsets = self._shown()
        whole, at = rows.plain(runs), offsets[self.draft.caret]
        starts = self._starts(whole)
        row = bisect_right(starts, at) - 1
        top = self._top = layout.window(len(starts), height, self._top, row)
        spans = list(zip(starts, [*starts[1:], len(whole)], strict=True))[top : top + height]
        shown = [
            rows.part(runs, start, end - 1 if whole.endswith("\n", start, end) else end)
            for start, end in spans
        ]
        if not whole and hint:
            shown = [rows.clip((("muted", hint),), self._columns - 1)]
        return rows.hang(shown, prompt), (row - top, margin + text.width(whole[starts[row] : at]))

    def move_by_row(self, step: int) -> bool:
        """Moves the caret a row up or down. False if there is no row that way."""
        draft, (runs, offsets) = self.draft, self._shown()
        whole, at = rows.plain(runs), offsets[draft.caret]
        starts = self._starts(whole)
        row = bisect_right(starts, at) - 1
        if not 0 <= row + step < len(starts):
            return False
        if self._goal_caret != draft.caret:
            self._goal_column = text.width(whole[starts[row] : at])
        start, end = starts[row + step], [*starts, len(whole) + 1][row + step + 1] - 1
        draft.caret = bisect_right(offsets, start + text.fitting(whole[start:end], self._goal_column)) - 1
        self._goal_caret = draft.caret
        return True
