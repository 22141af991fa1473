"""A list to choose from, which follows its highlight and can be filtered."""

from collections.abc import Sequence
from typing import NamedTuple

from display.paint import rows, text
from display.paint.rows import Row
from display.screen import layout

MAX_SHOWN_CHARACTERS = 400  # Of a label, and of a detail.
_MARK_COLUMNS = _GAP_COLUMNS = 2
_ROOMY_COLUMNS = 50  # From here on, long labels give way to details.
_MIN_DETAIL_COLUMNS = 9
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
        """The highlighted item, as an index into `items`."""
        return self.shown[self.highlight] if self.shown else None

    def filter(self, query: str) -> None:
        """Keeps the items that hold every word, in any letter case, and highlights one of just that name."""
        words = query.lower().split()
        texts = (f"{item.label} {item.detail}".lower() for item in self.items)
        self.shown = [index for index, whole in enumerate(texts) if all(word in whole for word in words)]
        # A star before a label only marks it.
        labels = (self.items[index].label.lower().lstrip("* ").split() for index in self.shown)
        self.highlight = next((at for at, label in enumerate(labels) if words and label == words), 0)

    def move(self, key: str) -> bool:
        if key not in _STEPS:
            return False
        if self.shown:
            step, count = _STEPS[key], len(self.shown)
            to = self.highlight + step
            # A page does not wrap.
            self.highlight = to % count if abs(step) == 1 else max(0, min(to, count - 1))
        return True

    def rows(self, columns: int, height: int) -> list[Row]:
        if not self.shown:
            return [(("muted", "  Nothing matches."),)]
        top = self._top = layout.window(len(self.shown), height, self._top, self.highlight)
        items = [self.items[index] for index in self.shown[top : top + height]]
        labels = [text.flat(item.label[:MAX_SHOWN_CHARACTERS]) for item in items]
        details = [text.flat(item.detail[:MAX_SHOWN_CHARACTERS]) for item in items]
        room, detail_width = columns - _MARK_COLUMNS, max(map(text.width, details))
        # The details get what the labels leave, and up to half if they need it.
        if detail_width and columns >= _ROOMY_COLUMNS:
            room -= min(detail_width + _GAP_COLUMNS, columns // 2)
        label_width = min(max(map(text.width, labels)), room)
        result = []
        details_fit = columns - _MARK_COLUMNS - label_width - _GAP_COLUMNS >= _MIN_DETAIL_COLUMNS
        for index, (label, detail) in enumerate(zip(labels, details, strict=True), top):
            style, mark = ("selected", "› ") if index == self.highlight else ("", "  ")
            row = ((style, mark), *rows.pad(rows.clip(((style, label),), label_width), label_width))
            if detail and details_fit:
                row += (("muted", " " * _GAP_COLUMNS + detail),)
            result.append(rows.clip(row, columns))
        return result
