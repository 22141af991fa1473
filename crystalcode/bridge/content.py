"""Text as the editor's content. It draws Markdown, so other text must not be taken for that."""

from __future__ import annotations

import re

from crystalcode.base.wording import fenced, printable
from crystalcode.conversation import Json, unmarked
from crystalcode.engine.contract.commands import Table

_MARKUP = r"[\n\\`*<\[$]|&\S|~.*~|(?<![^\W_])_|^\W|^\d+[.)]"


def block(markdown: str) -> Json:
    return {"type": "text", "text": unmarked(markdown)}


def item(markdown: str) -> Json:
    """Part of a tool call's content."""
    return {"type": "content", "content": block(markdown)}


def literal(text: str) -> str:
    """Markdown that shows the text as it is."""
    text = printable(unmarked(text)).strip("\n")
    return fenced(text) if re.search(_MARKUP, text) else text


def revealed(text: str) -> str:
    """Spells out the characters that could hide part of what the user is asked about."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def of_output(part: str | Table) -> str:
    if isinstance(part, str):
        return literal(part)
    rows = [[" ".join(cell.split()) for cell in row] for row in (part.headers, *part.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    return fenced(printable("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)))
