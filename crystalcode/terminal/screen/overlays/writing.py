"""The draft on the whole screen, for a machine that has no editor."""

from __future__ import annotations

from crystalcode.terminal.screen.overlays.overlay import Box, Drawn, Overlay, key_hints, key_name
from display.composer.field import NEW_LINE, Field
from display.input.events import Event

_ROW_STEPS = {"up": -1, "down": 1}


class Writer(Overlay):
    fills_the_screen = True

    def __init__(self, composer: Field, title: str = "Message") -> None:
        super().__init__()
        self._title = title
        self._field = Field(multiline=True)
        self._field.draft, self._field.edits = composer.draft, {**composer.edits, "enter": NEW_LINE}

    def handle(self, event: Event) -> bool:
        name = key_name(event)
        if name in ("escape", "f8"):
            self.dismiss()
        elif name in _ROW_STEPS:
            self._field.move_by_row(_ROW_STEPS[name])
        else:
            return self._field.handle(event)
        return True

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        body, caret = self._field.rows((), box.columns, max(1, box.height - 1))
        body += [()] * (box.height - 1 - len(body))
        return box.around(self._title, [*body, *key_hints([("Esc", "Done")], box.columns)], caret)
