"""A unified diff with line numbers. The signs stay, so that it reads without colour."""

from __future__ import annotations

import re

from display.paint.widgets import Hanging, Text, Widget

_HUNK = r"@@ -(\d{1,18})(?:,(\d{1,18}))? \+(\d{1,18})(?:,(\d{1,18}))? @@"  # `int` refuses endless digits.
_STYLES = {"+": "added", "-": "removed"}


class Diff:
    def __init__(self, unified: str) -> None:
        self._lines: list[tuple[str, int, str]] = []  # A sign, or "file" or "note"; a number; the text.
        old = new = old_left = new_left = 0
        before = ""
        for line in unified.split("\n"):
            sign = line[:1]
            if (old_left or new_left) and sign in ("+", "-", " "):  # Counted, since text may start with ---.
                self._lines.append((sign, old if sign == "-" else new, line[1:]))
                if sign != "+":
                    old, old_left = old + 1, old_left - 1
                if sign != "-":
                    new, new_left = new + 1, new_left - 1
            elif hunk := re.match(_HUNK, line):
                old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
                if self._lines and self._lines[-1][0] != "file":
                    self._lines.append(("note", 0, "…"))
            elif line.startswith("--- "):
                before = line[4:]
            elif line.startswith("+++ "):
                self._lines.append(("file", 0, _title(before, line[4:])))
            elif line:
                old_left = new_left = 0
                self._lines.append(("note", 0, line.removeprefix("\\ ")))
        signs = [sign for sign, _, _ in self._lines]
        self.added, self.removed = signs.count("+"), signs.count("-")

    def widgets(self, name_one_file: bool = True) -> list[Widget]:
        """A widget for each line."""
        digits = len(str(max((number for _, number, _ in self._lines), default=0)))
        named = name_one_file or sum(sign == "file" for sign, _, _ in self._lines) > 1
        widgets: list[Widget] = []
        for sign, number, line in self._lines:
            if sign == "note":
                widgets.append(Text(("muted", f"{line:>{digits}}")))
            elif sign != "file":
                style = _STYLES.get(sign, "")
                gutter = (("muted", f"{number:>{digits}} "), (style, f"{sign} "))
                widgets.append(Hanging(Text((style, line), words=False), gutter))
            elif named:
                widgets.append(Text(("heading", line), words=False))
        return widgets


def _title(before: str, after: str) -> str:
    if "/dev/null" in (before, after):
        return f"{after} (new)" if before == "/dev/null" else f"{before} (deleted)"
    return after if before == after else f"{before} → {after}"
