"""Tells code from prose in Markdown, a line at a time. It forgives the indentation that models get wrong."""

from __future__ import annotations

import re
from typing import Literal

FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,}) *([\w+#-]*)")
ITEM = re.compile(r"( *)(?:[-*+]|(\d{1,9})[.)]) ")
_CODE_INDENT = 4
Kind = Literal["blank", "prose", "indented", "opening", "fenced", "closing"]


class Fences:
    def __init__(self) -> None:
        self.language = ""  # Of the latest fence.
        self.indent = 0
        self._marks = ""  # Those of the open fence.
        self._item_indent = 0
        self._in_paragraph = False

    def read(self, line: str) -> tuple[Kind, str]:
        """What the next line is, and its text. That of code comes without the block's indentation."""
        if self._marks:
            return self._in_fence(line)
        in_paragraph, self._in_paragraph = self._in_paragraph, False
        if not line.strip():
            return "blank", line
        margin = len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(_CODE_INDENT))
        if margin >= self._item_indent + _CODE_INDENT and not in_paragraph:
            return "indented", _dedented(line, self._item_indent + _CODE_INDENT)
        item, is_heading = ITEM.match(line), line.startswith("#")
        fence = FENCE.match(line, item.end() if item else 0)
        if item:
            self._item_indent = item.end()
        elif fence or is_heading or not in_paragraph:
            self._item_indent = min(self._item_indent, margin)
        if fence:
            self.indent, self._marks, self.language = fence.end(1), fence[2], fence[3]
            return "opening", line
        self._in_paragraph = not is_heading
        return "prose", line

    def _in_fence(self, line: str) -> tuple[Kind, str]:
        bare, margin = line.strip(), len(line) - len(line.lstrip(" "))
        is_marks = bare.startswith(self._marks) and not bare.strip(self._marks[0])
        if is_marks and margin < self.indent + _CODE_INDENT:
            self._marks = ""
            return "closing", line
        return "fenced", line[min(margin, self.indent) :]


def _dedented(line: str, columns: int) -> str:
    """Tabs beyond the margin stay, since a Makefile needs them."""
    return line[next(n for n in range(columns + 1) if len(line[:n].expandtabs(_CODE_INDENT)) >= columns) :]
