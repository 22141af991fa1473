"""Text as lines that keep their own endings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_TAB_WIDTHS = (4, 2, 8, 3)  # Likeliest first.
_PLAIN = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys([0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000], " "),
}


def plain(text: str) -> str:
    """Turns typographic dashes, quotes and spaces into the ASCII that a model writes. Offsets hold."""
    return text if text.isascii() else text.translate(_PLAIN)


def start_above(text: str, offset: int, count: int) -> int:
    """Where the line begins that is `count` above the one at `offset`, or else the text does."""
    for _ in range(count + 1):
        if (offset := text.rfind("\n", 0, offset)) < 0:
            break
    return offset + 1


def end_below(text: str, offset: int, count: int) -> int:
    """Where the line ends that is `count` below the one at `offset`, or else the text does."""
    for _ in range(count + 1):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def split(text: str) -> list[str]:
    """The lines of a text, broken at LF only: str.splitlines also breaks at form feeds and U+2028."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def ending(line: str) -> str:
    if line.endswith("\r\n"):
        return "\r\n"
    return "\n" if line.endswith("\n") else ""


def bare(line: str) -> str:
    return line[: len(line) - len(ending(line))]


def newline_near(text: str, offset: int) -> str:
    """The ending of the line at `offset`, or of the line before if it has none."""
    end = text.find("\n", offset)
    end = text.rfind("\n") if end < 0 else end
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def numbered(lines: Iterable[str], first: int) -> list[str]:
    return [f"{number:6}|{bare(line)}" for number, line in enumerate(lines, first)]


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindented(lines: Sequence[str], quoted: Sequence[str], real: Sequence[str]) -> list[str] | None:
    """Gives `lines` the file's tabs or spaces, if that alone is how `quoted` differs from `real`."""
    pairs = [(indent(a), indent(b)) for a, b in zip(quoted, real, strict=True) if a.strip()]
    for width in _TAB_WIDTHS:
        for old, new in ((" " * width, "\t"), ("\t", " " * width)):
            if any(a != b for a, b in pairs) and all(a.replace(old, new) == b for a, b in pairs):
                return [indent(line).replace(old, new) + line.lstrip(" \t") for line in lines]
    return None


def loose_newlines(text: str) -> re.Pattern[str]:
    """Matches `text` whichever way its lines end."""
    return re.compile(r"\r?\n".join(map(re.escape, text.split("\n"))))
