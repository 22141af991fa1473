"""Moves among what is folded in the transcript, and opens and closes it, by key."""

from __future__ import annotations

from crystalcode.terminal.screen.overlays.overlay import Drawn, Overlay, key_hints, key_name
from display.composer.field import Field
from display.input.events import Event, Paste
from display.transcript.viewport import Viewport

_HINTS = (("Enter", "Toggle this one"), ("↑", "Earlier"), ("↓", "Later"), ("Esc", "Done"))


class FoldBrowser(Overlay):
    is_passing = True

    def __init__(self, view: Viewport, field: Field, own_key: str) -> None:
        super().__init__()
        self._view, self._field, self._own_key = view, field, own_key

    def handle(self, event: Event) -> bool:
        name = key_name(event)
        if name in ("up", "down"):
            self._view.select_fold(older=name == "up")
        elif name in ("enter", " ", self._own_key):
            self._view.toggle_selected()
        elif name == "escape":
            self.dismiss()
        elif isinstance(event, Paste) or len(name) == 1:  # The next message begins.
            self.dismiss()
            self._field.handle(event)
        else:
            return False
        return True

    def dismiss(self) -> None:
        self._view.selected = None
        super().dismiss()

    def draw(self, columns: int, height: int) -> Drawn:
        return key_hints(_HINTS, columns), None
