"""Reads words in all the ways that terminals quote a file which is dropped on them."""

from __future__ import annotations

import os
import re
from urllib.parse import unquote_to_bytes

_QUOTED = r"""'[^']*'|"(?:\\["\\$`](?=.*")|[^"])*(?:"|$)"""
# A quote opens only at a word's start, so that a name may hold an apostrophe. Only ASCII blanks part words:
# macOS names its screenshots with a narrow space, which no terminal escapes.
_WORD = rf"((?:{_QUOTED})(?:{_QUOTED}|\\.|[^ \t\n])*)|((?:\\.|[^ \t\n])+)"
_WINDOWS = r"""['"]?(?:[A-Za-z]:|\\)\\"""


def split(text: str) -> list[str]:
    return [
        _from_url(_unquoted(quoted) if quoted else _unescaped(bare))
        for quoted, bare in re.findall(_WORD, text)
    ]


def _unescaped(word: str) -> str:
    """No terminal escapes a letter or a digit, so a backslash before one is part of the name."""
    return word if re.match(_WINDOWS, word) else re.sub(r"\\(\W)", r"\1", word)


def _unquoted(word: str) -> str:
    def content(piece: re.Match[str]) -> str:
        if piece[0][0] == "\\":
            return _unescaped(piece[0])
        inside = piece[0][1:].removesuffix(piece[0][0])
        is_literal = piece[0][0] == "'" or re.match(_WINDOWS, word)
        return inside if is_literal else re.sub(r'\\(["\\$`])', r"\1", inside)

    return re.sub(rf"{_QUOTED}|\\.", content, word)


def _from_url(word: str) -> str:
    if not (url := re.fullmatch(r"(?is)file:(?://([^/]*))?(/.*)", word)):
        return word
    is_here = (url[1] or "").lower() in ("", "localhost", os.uname().nodename.lower())
    path = os.fsdecode(unquote_to_bytes(url[2].encode(errors="surrogateescape"))) if "%" in word else url[2]
    return path if is_here and "\0" not in path else word
