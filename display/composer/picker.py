"""A list to choose from, which follows its highlight and can be filtered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from display.paint import rows, text
from display.paint.rows import Row
from display.screen import layout

_STEPS = {"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1, "pageup": -8, "pagedown": 8}


class Item(NamedTuple):
    label: str
    detail: str = ""


class Picker:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.shown: Sequence[int] = range(len(items))
        self.highlight = 0
        self._top = 0

    @property
    def chosen(self) -> int | None:
        """An index into `items`."""
        return self.shown[self.highlight] if self.shown else None

    def filter(self, query: str) -> None:
        """Keeps the items that hold every word, in any letter case."""
        words = query.lower().split()
        texts = (f"{item.label} {item.detail}".lower() for item in self.items)
        self.shown = [index for index, whole in enumerate(texts) if all(word in whole for word in words)]
        self.highlight = 0

    def move(self, key: str) -> bool:
        if key not in _STEPS:
            return False
        if self.shown:
            to = self.highlight + _STEPS[key]
            self.highlight = (
                to % len(self.shown) if abs(_STEPS[key]) == 1 else max(0, min(to, len(self.shown) - 1))
            )
        return True

    def rows(self, columns: int, height: int) -> list[Row]:
        if not self.shown:
            return [(("muted", "  Nothing matches."),)]
        top = self._top = layout.window(len(self.shown), height, self._top, self.highlight)
        items = [self.items[index] for index in self.shown[top : top + height]]
        labels = [text.flat(item.label[:400]) for item in items]
        detail_width = max(text.width(text.flat(item.detail[:400])) for item in items)
        # The details get what the labels leave, and up to half if they need it.
        room = columns - 2 - min(detail_width + 2, columns // 2) * (bool(detail_width) and columns >= 50)
        label_width = min(max(map(text.width, labels)), room)
        result = []
        for index, (item, label) in enumerate(zip(items, labels, strict=True), top):
            style, mark = ("selected", "› ") if index == self.highlight else ("", "  ")
            row = ((style, mark), *rows.pad(rows.clip(((style, label),), label_width), label_width))
            if item.detail and columns - label_width > 12:
                row += (("muted", f"  {text.flat(item.detail[:400])}"),)
            result.append(rows.clip(row, columns))
        return result
