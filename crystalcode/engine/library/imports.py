"""What an instruction file says without its comments, and the paths that it imports with `@`."""

from __future__ import annotations

import re

# Code is matched too, so that what is inside it is passed over.
_FENCED = r"^[ \t]*(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})(?s:.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)"
_SPAN = r"(?<!`)(?P<ticks>`{1,3})(?!`)(?:[^\n]|\n(?!\n)){1,2000}?(?<!`)(?P=ticks)(?!`)"
_COMMENT = r"(?P<comment>^ {0,3}<!--(?s:.*?)(?:(?P<end>-->)[ \t]*\n?|\Z))"
_IMPORT = r"(?<![^\s(*_])@(?P<path>(?:\\ |[^\s`\0]){1,1000})"
_PUNCTUATION = ".,;:!?)]*_'\"，。"


def without_comments(text: str) -> str:
    """Drops the HTML comments that begin a line. One that never ends stays."""
    if "<!--" not in text:
        return text
    return re.sub(
        f"{_FENCED}|{_COMMENT}", lambda found: "" if found["end"] else found[0], text, flags=re.M
    ).strip()


def named_in(text: str) -> list[str]:
    """The words that may be paths, less the punctuation after them."""
    if "@" not in text:
        return []
    words = (found["path"] for found in re.finditer(f"{_FENCED}|{_SPAN}|{_IMPORT}", text, re.M))
    paths = (word.partition("#")[0].rstrip(_PUNCTUATION).replace("\\ ", " ") for word in words if word)
    return [*filter(None, dict.fromkeys(paths))]
