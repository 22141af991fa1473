"""Small helpers for writing text that people read: counts, cuts and control characters."""

from __future__ import annotations

import re
from collections.abc import Sequence

_SEQUENCES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"


def printable(text: str) -> str:
    """Removes anything that a terminal would obey."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return re.sub(f"{_SEQUENCES}|[{_CONTROLS}]", "", text.replace("\r\n", "\n").replace("\r", "\n"))


def written_out(text: str) -> str:
    """Puts a text on one line and hides nothing: line breaks and invisible characters become escapes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(number: int, noun: str, plural: str = "") -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def title(name: str) -> str:
    return " ".join(word.capitalize() for word in name.replace("-", "_").split("_") if word)


def one_line(text: str, characters: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= characters else f"{line[: characters - 3]}..."


def abridged(text: str, characters: int) -> str:
    """Shortens a text to its start and its end."""
    if len(text) <= characters:
        return text
    start, end = text[: characters * 2 // 3], text[len(text) - characters // 3 :]
    return f"{start} [{len(text) - characters:,} characters left out] {end}"


def fenced(text: str) -> str:
    """Makes a Markdown code block that nothing in the text can end."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.rstrip()}\n{fence}"


def dollars(cost: float) -> str:
    """Writes a cost, with a tilde since it is an estimate."""
    decimals = 2 if cost >= 0.1 else 4
    return f"~${cost:,.{decimals}f}" if cost else ""


def short_count(tokens: int) -> str:
    """Writes a count as `64k` or `1.5m`."""
    for size, unit in ((1_000_000, "m"), (1000, "k")):
        if tokens >= size:
            decimals = 1 if tokens < 10 * size else 0
            return f"{tokens / size:.{decimals}f}".removesuffix(".0") + unit
    return str(tokens)
