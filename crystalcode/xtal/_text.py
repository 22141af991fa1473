"""A file's bytes as text of a shape that the parsers can afford."""

from __future__ import annotations

from crystalcode.base.encoding import text_of
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._files import KEEP_ONE_STRUCTURE
from crystalcode.xtal._limits import INPUT_LINES, INPUT_WORDS, Limits

MAX_LINE_CHARACTERS = 1_000_000


def decoded(data: bytes) -> str:
    if (text := text_of(data)) is None or "\0" in text:
        raise XtalError("invalid_input", "This is not a text file. If it is compressed, unpack it first.")
    return text


def _count_words(text: str) -> int:
    """Counts in pieces of whole lines, as a list of all words would dwarf the text. Refuses a long line."""
    start = words = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        end = text.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1)
        if end < 0:
            number = text.count("\n", 0, start) + 1
            message = f"Line {number:,} has over {MAX_LINE_CHARACTERS:,} characters. Break or remove it."
            raise XtalError("limit_exceeded", message)
        words += len(text[start:end].split())
        start = end + 1
    return words + len(text[start:].split())


def checked(data: bytes, limits: Limits) -> str:
    text = decoded(data)
    if not text.strip():
        raise XtalError("invalid_input", "The file is empty.")
    # As text copied from a paper or a web page has them.
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    limits.check(INPUT_LINES, text.count("\n"), KEEP_ONE_STRUCTURE)
    limits.check(INPUT_WORDS, _count_words(text), KEEP_ONE_STRUCTURE)
    return text
