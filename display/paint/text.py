"""Measuring and breaking text by terminal cells, and making it safe to show."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

# Characters that are one cell and one grapheme on every terminal. They spare us loading wcwidth.
_SIMPLE = re.compile(
    "[ -~\xa0-\xac\xae-\u02ff\u0391-\u0482\u2010-\u2027"
    "\u2030-\u205e\u2190-\u22ff\u2500-\u25fc✓✗\u2800-\u28ff]*"
)
_SEQUENCES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-9A-Z]"
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_INVISIBLES = r"\xad\u061c\u200b\u200e\u200f\u2060-\u2064\ufeff\U000e0000-\U000e007f"
_MAX_CHARACTERS_PER_COLUMN = 12  # On average over a row. No grapheme worth showing has more.
_SPARE_CHARACTERS = 32


def clean(text: str) -> str:
    """The text without anything that a terminal would obey or hide. Line feeds and tabs stay."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(f"{_SEQUENCES}|[{_CONTROLS}{_INVISIBLES}]", "", text)


def reveal(text: str) -> str:
    """Spells hidden characters out instead of dropping them, for text that must be judged."""
    return re.sub(rf"[{_CONTROLS}{_INVISIBLES}\u200c\u200d]", _spelled, text)


def _spelled(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x100:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def flat(text: str) -> str:
    """Clean, and on one line."""
    return clean(text).replace("\n", " ").replace("\t", " ")


def is_simple(text: str) -> bool:
    return text.isprintable() if text.isascii() else _SIMPLE.fullmatch(text) is not None


def graphemes(text: str) -> Iterator[str]:
    if text.isascii() or is_simple(text):
        return iter(text)
    from wcwidth import iter_graphemes

    return iter_graphemes(text)


@lru_cache(4096)
def grapheme_width(grapheme: str) -> int:
    """The cells that it takes. Zero for a control or a stray mark, which are never painted."""
    if is_simple(grapheme):
        return len(grapheme)
    if grapheme.isascii() or re.search(f"[{_CONTROLS}]", grapheme):
        return 0
    from wcwidth import wcswidth, wcwidth

    return max(1, min(2, wcswidth(grapheme))) if wcwidth(grapheme[0]) > 0 else 0


def width(text: str) -> int:
    return len(text) if is_simple(text) else sum(map(grapheme_width, graphemes(text)))


def fitting(text: str, columns: int) -> int:
    """How many characters fit, without parting a grapheme."""
    if is_simple(text[: columns + 1]):
        return max(0, min(len(text), columns))
    taken = 0
    for grapheme in graphemes(text):
        if (columns := columns - grapheme_width(grapheme)) < 0:
            break
        taken += len(grapheme)
    return taken


def breaks(line: str, columns: int, words: bool = True) -> list[int]:
    """Where each row of the wrapped line starts. The space at a break stays with the row before."""
    starts, columns = [0], max(1, columns)
    reach = _MAX_CHARACTERS_PER_COLUMN * columns + _SPARE_CHARACTERS  # A slice keeps a long line linear.
    while True:
        piece = line[starts[-1] : starts[-1] + reach]
        end = fitting(piece, columns) or len(next(graphemes(piece), ""))
        if words and starts[-1] + end < len(line):
            end = _word_end(piece, end)
        if starts[-1] + end >= len(line):
            return starts
        starts.append(starts[-1] + end)


def _word_end(piece: str, end: int) -> int:
    if piece[end : end + 1] == " ":
        return end + 1
    after_space = piece.rfind(" ", 0, end) + 1
    word = piece[after_space:end]
    # Chinese and Japanese break anywhere, and a word that fills the row has to.
    return after_space if piece[:after_space].strip() and width(word) <= len(word) else end
