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
# The flag of a region such as Wales is spelled in tag characters, which anywhere else only hide text.
_BLACK_FLAG, _FLAG_CHARACTERS = "\U0001f3f4", 8
_OPEN_FLAG = _BLACK_FLAG + "[\U000e0030-\U000e0039\U000e0061-\U000e007a]{0,6}"
# Hebrew to Myanmar, Tagalog to Vedic, and their later kin: each mark there has a key of its own.
_MARKS_TYPED_APART = "[\u0590-\u109f\u1700-\u1cff\ua800-\ua95f\ua980-\uabff\U00010a00-\U00011fff]"


def is_fold(character: str) -> bool:
    return "\ud800" <= character <= "\udfff"


def edges(piece: str, offset: int = 0) -> list[int]:
    """Where each grapheme or fold starts, and where the last ends, counting from `offset`."""
    graphemes = text.graphemes(re.sub("[\ud800-\udfff]", "\n", piece))
    return list(accumulate(map(len, graphemes), initial=offset))


def line_start(whole: str, at: int) -> int:
    return whole.rfind("\n", 0, at) + 1


def line_end(whole: str, at: int) -> int:
    return end if (end := whole.find("\n", at)) >= 0 else len(whole)


def _clean(new: str, before: str = "") -> str:
    """Like `text.clean`, but keeps flags, also one that the text `before` it has begun."""
    begun = re.search(rf"{_OPEN_FLAG}\Z", before) if _BLACK_FLAG in before else None
    head = begun[0] if begun else ""
    if not head and _BLACK_FLAG not in new:
        return text.clean(new)
    pieces = re.split(f"({_OPEN_FLAG}(?:\U000e007f|\\Z))", head + new)
    pieces[::2] = map(text.clean, pieces[::2])
    whole = "".join(pieces)
    return whole[len(head) if whole.startswith(head) else len(head[:1]) :]


def _is_large(piece: str) -> bool:
    return len(piece) > FOLD_CHARACTERS or piece.count("\n") >= FOLD_LINES


class _Fold:
    """Text behind a label. It keeps count as it grows, so that a label costs nothing."""

    def __init__(self, content: str, is_token: bool = False) -> None:
        self.pieces: list[str] = []
        self._is_token = is_token
        self._characters = self._line_ends = self._lines = 0
        self.add(content)

    def add(self, more: str) -> None:
        self.pieces.append(more)
        self._characters += len(more)
        if body := more.rstrip("\n"):
            self._lines = self._line_ends + body.count("\n") + 1
        self._line_ends += more.count("\n")

    def label(self) -> str:
        if self._is_token:
            return text.flat(self.pieces[0])
        size = f"{self._lines:,} lines" if self._lines > 1 else f"{self._characters:,} characters"
        return f"[Pasted {size}]"


class Draft:
    def __init__(self) -> None:
        self.text = ""
        self.caret = 0
        self.killed = ""  # What was last cut.
        self._folds: list[_Fold] = []
        self._undo: deque[tuple[str, int]] = deque(maxlen=MAX_UNDO_STEPS)
        # The present run of typing: where it began, where it goes on, and the undo steps that it has made.
        self._typed_from = self._typed_steps = 0
        self._typed_to: int | None = None

    @property
    def whole(self) -> str:
        """The text, with each fold opened."""
        return self._unfolded(self.text)

    def _unfolded(self, piece: str) -> str:
        contents = ("".join(fold.pieces) for fold in self._folds)
        return piece.translate(dict(enumerate(contents, _FIRST_FOLD))) if self._folds else piece

    def label(self, fold: str) -> str:
        return self._folds[ord(fold) - _FIRST_FOLD].label()

    def replace(self, start: int, end: int, new: str, joins_undo: bool = False) -> None:
        if self.text[start:end] == new:
            self.caret = end
            return
        if not joins_undo:
            self._undo.append((self.text, self.caret))
        self.text = self.text[:start] + new + self.text[end:]
        self.caret, self._typed_to = start + len(new), None

    def type(self, typed: str, as_paste: bool = False) -> None:
        """Inserts a key's character, or many. A run of typing that would slow the draft down is folded."""
        if not (typed := _clean(typed, self._just_before())):
            return
        if self._typed_to != self.caret:
            self._typed_from, self._typed_steps = self.caret, 0
        same_word = self._typed_to == self.caret and typed != " "
        self._typed_steps += not same_word
        self.replace(self.caret, self.caret, typed, joins_undo=same_word)
        run = self.text[self._typed_from : self.caret]
        may_fold = as_paste or len(self.text) > MAX_UNFOLDED_CHARACTERS
        if (may_fold and _is_large(run)) or (len(typed) > 1 and is_fold(run[0])):
            self._fold_run(run)
        self._typed_to = self.caret

    def _just_before(self) -> str:
        before = self.text[max(0, self.caret - _FLAG_CHARACTERS) : self.caret]
        if before and is_fold(before[-1]):
            return self._folds[ord(before[-1]) - _FIRST_FOLD].pieces[-1][-_FLAG_CHARACTERS:]
        return before

    def _fold_run(self, run: str) -> None:
        """Makes the run of typing one fold, and one undo step."""
        if is_fold(run[0]):
            self._folds[ord(run[0]) - _FIRST_FOLD].add(run[1:])
        start = self._typed_from
        for _ in range(min(self._typed_steps, len(self._undo))):
            self._undo.pop()
        self.text, self.caret, self._typed_steps = self.text[:start] + self.text[self.caret :], start, 1
        self.replace(start, start, run[0] if is_fold(run[0]) else self._folded(run))

    def end_typing(self) -> None:
        """What is typed next starts a run of its own."""
        self._typed_to = None

    def paste(self, pasted: str, fold: bool = True) -> None:
        pasted = _clean(pasted)
        shown = self._folded(pasted) if fold and _is_large(pasted) else self._bounded(pasted)
        self.replace(self.caret, self.caret, shown)

    def token(self, content: str) -> None:
        """Inserts text that is kept exactly, and moved over or deleted as one."""
        self.replace(self.caret, self.caret, self._folded(content, is_token=True))

    def set(self, new: str) -> None:
        """Replaces the draft with text typed before, which is folded only if it would slow typing down."""
        self.replace(0, len(self.text), self._bounded(_clean(new)))

    def _bounded(self, content: str) -> str:
        return self._folded(content) if len(content) > MAX_UNFOLDED_CHARACTERS else content

    def _folded(self, content: str, is_token: bool = False) -> str:
        if len(self._folds) == MAX_FOLDS:
            return content
        self._folds.append(_Fold(content, is_token))
        return chr(_FIRST_FOLD + len(self._folds) - 1)

    def take(self) -> str:
        """Empties the draft for good."""
        whole, killed = self.whole, self._unfolded(self.killed)
        self.text, self.caret, self._typed_to = "", 0, None
        self._folds.clear()
        self._undo.clear()
        self.killed = self._bounded(killed)
        return whole

    def undo(self) -> None:
        if self._undo:
            (self.text, self.caret), self._typed_to = self._undo.pop(), None

    def kill(self, to: int) -> None:
        start, end = sorted((self.caret, to))
        self.killed = self.text[start:end] or self.killed
        self.replace(start, end, "")

    def delete(self, to: int) -> None:
        self.replace(min(self.caret, to), max(self.caret, to), "")

    def backspace(self) -> None:
        """Deletes a grapheme, or only its last character in a script such as Thai or Devanagari."""
        start = self.before()
        is_apart = self.caret - start > 1 and re.match(_MARKS_TYPED_APART, self.text[start : self.caret])
        self.delete(self.caret - 1 if is_apart else start)

    def yank(self) -> None:
        self.replace(self.caret, self.caret, self.killed)

    def transpose(self) -> None:
        middle = self.before() if self.caret == self.line_end() else self.caret
        start, end = self.before(middle), self.after(middle)
        if self.line_start() <= start < middle < end:
            self.replace(start, end, self.text[middle:end] + self.text[start:middle])

    def before(self, at: int | None = None) -> int:
        at = self.caret if at is None else at
        start = max(0, at - _MAX_GRAPHEME_CHARACTERS)
        return max([start, *(edge for edge in edges(self.text[start:at], start) if edge < at)])

    def after(self, at: int | None = None) -> int:
        at = self.caret if at is None else at
        return next(iter(edges(self.text[at : at + _MAX_GRAPHEME_CHARACTERS], at)[1:]), at)

    def line_start(self) -> int:
        return line_start(self.text, self.caret)

    def line_end(self) -> int:
        return line_end(self.text, self.caret)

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
