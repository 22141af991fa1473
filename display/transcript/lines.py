"""Widgets as plain lines, for output that is redirected or cannot be addressed."""

from __future__ import annotations

from collections.abc import Iterable

from display.paint import rows
from display.paint.glyphs import Charset
from display.paint.widgets import Widget


def as_text(widgets: Iterable[Widget], columns: int, charset: Charset) -> str:
    made = (row for widget in widgets for row in widget.rows(columns))
    return "".join(charset.spell(rows.plain(row)).rstrip() + "\n" for row in made)
