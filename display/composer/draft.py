"""The text being typed: a string and a caret, edited by grapheme, with undo.

A large paste stands in the string as one lone surrogate, which no keyboard or paste can produce.
"""

from __future__ import annotations

import re
from collections import deque
from itertools import accumulate

from display.paint import text

FOLD_LINES = 10
FOLD_CHARACTERS = 1000
MAX_UNFOLDED_CHARACTERS = 20_000  # More would slow typing down, so it is folded whatever its source.
MAX_FOLDS = 2048  # As many as there are surrogates.
MAX_UNDO_STEPS = 500
_FIRST_FOLD = 0xD800
_MAX_GRAPHEME_CHARACTERS = 64


def is_fold(character: str) -> bool:
    return "\ud800" <= character <= "\udfff"


class Draft:
    def __init__(self) -> None:
        self.text = ""
        self.caret = 0
        self._folds: list[str] = []
        self._tokens: set[str] = set()
        self._undo: deque[tuple[str, int]] = deque(maxlen=MAX_UNDO_STEPS)
        self._typed_to: int | None = None  # Typing on from here joins the last undo step.
        self._killed = ""

    @property
    def whole(self) -> str:
        """The text, with each fold opened."""
        return self._unfolded(self.text)

    def _unfolded(self, piece: str) -> str:
        return piece.translate(dict(enumerate(self._folds, _FIRST_FOLD))) if self._folds else piece

    def label(self, fold: str) -> str:
        content = self._folds[ord(fold) - _FIRST_FOLD]
        if content in self._tokens:
            return text.flat(content)
        lines = content.rstrip("\n").count("\n") + 1
        return f"[Pasted {lines:,} lines]" if lines > 1 else f"[Pasted {len(content):,} characters]"

    def replace(self, start: int, end: int, new: str, joins_undo: bool = False) -> None:
        if self.text[start:end] == new:
            self.caret = end
            return
        if not joins_undo:
            self._undo.append((self.text, self.caret))
        self.text = self.text[:start] + new + self.text[end:]
        self.caret, self._typed_to = start + len(new), None

    def type(self, character: str) -> None:
        same_word = self._typed_to == self.caret and character != " "
        self.replace(self.caret, self.caret, character, joins_undo=same_word)
        self._typed_to = self.caret

    def paste(self, pasted: str, fold: bool = True) -> None:
        pasted = text.clean(pasted)
        large = pasted.count("\n") >= FOLD_LINES or len(pasted) > FOLD_CHARACTERS
        if (large and fold) or len(pasted) > MAX_UNFOLDED_CHARACTERS:
            pasted = self._folded(pasted)
        self.replace(self.caret, self.caret, pasted)

    def token(self, content: str) -> None:
        """Inserts text that is kept exactly, and moved over or deleted as one."""
        self._tokens.add(content)
        self.replace(self.caret, self.caret, self._folded(content))

    def set(self, new: str) -> None:
        """Replaces the draft with text typed before, which is folded only if it would slow typing down."""
        new = text.clean(new)
        self.replace(0, len(self.text), self._folded(new) if len(new) > MAX_UNFOLDED_CHARACTERS else new)

    def _folded(self, content: str) -> str:
        if len(self._folds) == MAX_FOLDS:
            return content
        self._folds.append(content)
        return chr(_FIRST_FOLD + len(self._folds) - 1)

    def take(self) -> str:
        """Empties the draft for good."""
        whole = self.whole
        self._killed = self._unfolded(self._killed)
        self.text, self.caret, self._typed_to = "", 0, None
        self._folds.clear()
        self._tokens.clear()
        self._undo.clear()
        return whole

    def undo(self) -> None:
        if self._undo:
            (self.text, self.caret), self._typed_to = self._undo.pop(), None

    def kill(self, to: int) -> None:
        start, end = sorted((self.caret, to))
        self._killed = self.text[start:end] or self._killed
        self.replace(start, end, "")

    def delete(self, to: int) -> None:
        self.replace(min(self.caret, to), max(self.caret, to), "")

    def yank(self) -> None:
        self.replace(self.caret, self.caret, self._killed)

    def transpose(self) -> None:
        middle = self.before() if self.caret == self.line_end() else self.caret
        start, end = self.before(middle), self.after(middle)
        if self.line_start() <= start < middle < end:
            self.replace(start, end, self.text[middle:end] + self.text[start:middle])

    def before(self, at: int | None = None) -> int:
        at = self.caret if at is None else at
        start = max(0, at - _MAX_GRAPHEME_CHARACTERS)
        return max([start, *(edge for edge in self._edges(start, at) if edge < at)])

    def after(self, at: int | None = None) -> int:
        at = self.caret if at is None else at
        return next((edge for edge in self._edges(at, at + _MAX_GRAPHEME_CHARACTERS) if edge > at), at)

    def _edges(self, start: int, end: int) -> list[int]:
        piece = re.sub("[\ud800-\udfff]", "\n", self.text[start:end])
        return list(accumulate(map(len, text.graphemes(piece)), initial=start))

    def line_start(self) -> int:
        return self.text.rfind("\n", 0, self.caret) + 1

    def line_end(self) -> int:
        return (self.text + "\n").index("\n", self.caret)

    def word_start(self, by_spaces: bool = False) -> int:
        at = self.caret
        for inside in (False, True):
            while at and self._in_word(self.before(at), by_spaces) == inside:
                at = self.before(at)
        return at

    def word_end(self) -> int:
        at = self.caret
        for inside in (False, True):
            while at < len(self.text) and self._in_word(at, False) == inside:
                at = self.after(at)
        return at

    def _in_word(self, at: int, by_spaces: bool) -> bool:
        character = self.text[at]
        return not character.isspace() if by_spaces else character.isalnum() or is_fold(character)
