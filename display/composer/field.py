"""A draft on screen, with the usual readline keys."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

from display.composer.draft import Draft, is_fold
from display.input.bursts import Burst, GuessedPaste
from display.input.events import Event, Key, Paste
from display.light_typing import TYPE_CHECKING
from display.paint import rows, text
from display.paint.rows import Row
from display.screen import layout

if TYPE_CHECKING:
    from display.composer.vim.modes import Vim

_MIN_TYPING_COLUMNS = 8  # With fewer, the prompt gives way.


@lru_cache(256)
def _breaks(line: str, columns: int, _: text.Medium) -> list[int]:
    """`text.breaks`, for lines that are measured again at every key."""
    return text.breaks(line, columns)


def _go(where: Callable[[Draft], int]) -> Callable[[Draft], None]:
    return lambda draft: setattr(draft, "caret", where(draft))


class Edit:
    """What a key can do to a draft. Users' files of bindings hold its name, so that never changes."""

    def __init__(
        self, name: str, keys: tuple[str, ...], meaning: str, action: Callable[[Draft], None]
    ) -> None:
        self.name, self.keys, self.meaning, self.action = name, keys, meaning, action


NEW_LINE = Edit(
    "new-line", ("ctrl+j", "alt+enter", "shift+enter", "ctrl+enter"), "New line", lambda d: d.type("\n")
)
EDITING = (
    NEW_LINE,
    Edit("left", ("left", "ctrl+b"), "A character back", _go(Draft.before)),
    Edit("right", ("right", "ctrl+f"), "A character forward", _go(Draft.after)),
    Edit("delete-back", ("backspace", "shift+backspace"), "Delete back", Draft.backspace),
    Edit("delete", ("delete", "ctrl+d"), "Delete forward", lambda d: d.delete(d.after())),
    Edit("line-start", ("home", "ctrl+a"), "Start of the line", _go(Draft.line_start)),
    Edit("line-end", ("end", "ctrl+e"), "End of the line", _go(Draft.line_end)),
    Edit("word-left", ("alt+b", "ctrl+left", "alt+left"), "A word back", _go(Draft.word_start)),
    Edit("word-right", ("alt+f", "ctrl+right", "alt+right"), "A word forward", _go(Draft.word_end)),
    Edit("cut-to-space", ("ctrl+w",), "Cut back to a space", lambda d: d.kill(d.word_start(by_spaces=True))),
    Edit(
        "cut-word-back",
        ("alt+backspace", "ctrl+backspace"),
        "Cut a word back",
        lambda d: d.kill(d.word_start()),
    ),
    Edit("cut-word", ("alt+d", "ctrl+delete"), "Cut a word forward", lambda d: d.kill(d.word_end())),
    Edit("cut-to-start", ("ctrl+u",), "Cut to the line's start", lambda d: d.kill(d.line_start())),
    Edit("cut-to-end", ("ctrl+k",), "Cut to its end", lambda d: d.kill(max(d.line_end(), d.after()))),
    Edit("put-back", ("ctrl+y",), "Put back what was cut", Draft.yank),
    Edit("swap", ("ctrl+t",), "Swap two characters", Draft.transpose),
    Edit("undo", ("ctrl+_", "ctrl+/", "ctrl+-", "ctrl+shift+-"), "Undo", Draft.undo),
)
_DEFAULT_EDITS = {key: edit for edit in EDITING for key in edit.keys}


class Field:
    def __init__(self, multiline: bool = False, masked: bool = False) -> None:
        self.draft = Draft()
        self.edits: Mapping[str, Edit] = _DEFAULT_EDITS  # By key.
        self.vim: Vim | None = None
        self._multiline = multiline
        self._masked = masked
        self._selected: tuple[str, int] | None = None  # The draft and its caret, while all of it is selected.
        self._top = 0
        self._columns = 80
        self._goal_column = 0  # What Up and Down aim for, while the caret is where they left it.
        self._goal_caret: int | None = None

    def select_all(self) -> None:
        """Until the next key: a space or an editing key goes on with the draft, other text replaces it."""
        self._selected = self.draft.text, self.draft.caret

    @property
    def is_selected(self) -> bool:
        return self._selected == (self.draft.text, self.draft.caret)

    def handle(self, event: Event) -> bool:
        """Applies a key or a paste to the draft. False if the event is not an edit."""
        handled = self.vim.handle(event) if self.vim else self.edit(event)
        if handled:
            self._selected = None
        return handled

    def edit(self, event: Event) -> bool:
        """Like `handle`, without Vim's modes."""
        if isinstance(event, Paste):
            self._insert(event, event.text if self._multiline else text.flat(event.text).strip())
        elif not isinstance(event, Key):
            return False
        elif event.is_text:
            self._insert(event, event.name)
        elif (edit := self.edits.get(event.name)) and (self._multiline or edit is not NEW_LINE):
            edit.action(self.draft)
        else:
            return False
        return True

    def _insert(self, event: Key | Paste, new: str) -> None:
        if self.is_selected and not new.startswith(" "):
            self.draft.set("")
        if isinstance(event, Key | Burst):
            self.draft.type(new, as_paste=isinstance(event, GuessedPaste))
        else:
            self.draft.paste(new)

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
            breaks = _breaks(line + " ", self._columns - 1, text.medium)
            starts += [at + start for start in breaks if start <= len(line)]
            at += len(line) + 1
        return starts

    def rows(
        self, prompt: Row, columns: int, height: int, hint: str = ""
    ) -> tuple[list[Row], tuple[int, int]]:
        """At most `height` rows, and the caret's place among them."""
        prompts = self.vim.prompts(prompt) if self.vim else [prompt]
        prompt = next((row for row in prompts if columns - rows.width(row) >= _MIN_TYPING_COLUMNS), ())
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
        if self.is_selected:
            shown = [rows.styled(piece, "match") for piece in shown]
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
