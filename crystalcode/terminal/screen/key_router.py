"""Decides whether a key is for the overlay or for the draft. A card must never be answered by accident."""

from __future__ import annotations

import time
from math import inf

from display.composer.field import Field
from display.input.events import Event, Key
from display.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crystalcode.terminal.screen.keymap import Keymap
    from crystalcode.terminal.screen.overlays.overlay import Overlay


class KeyRouter:
    def __init__(self, field: Field) -> None:
        self.seconds = 0.4
        self.typed_at = 0.0
        self.keymap: Keymap | None = None  # None while the keys are the usual ones.
        self.pressed = ""  # The latest key.
        self._field = field
        self._shown: Overlay | None = None  # The one in full view.
        self._shown_at = 0.0
        self._held: Key | None = None
        self._owes_line: str | None = None  # The draft as it was when an Enter could not send it.

    @property
    def is_typing(self) -> bool:
        return time.monotonic() - self.typed_at < self.seconds

    def reset(self, overlay: Overlay | None) -> None:
        self._shown = self._held = None
        if overlay:
            overlay.armed = not overlay.guarded

    def shown(self, overlay: Overlay | None, painted: bool) -> None:
        if not (overlay and overlay.legible):
            self.reset(overlay)
        elif painted and self._shown is not overlay:
            self._shown, self._shown_at, self._held = overlay, time.monotonic(), None

    def due(self, overlay: Overlay | None) -> float:
        if not (overlay and self._shown is overlay) or (overlay.armed and not self._held):
            return inf
        return max(self._shown_at, self.typed_at) + self.seconds

    def tick(self, overlay: Overlay) -> bool:
        """Arms the card after a pause in typing, or gives it the key that was held."""
        if time.monotonic() < self.due(overlay):
            return False
        held, self._held, overlay.armed = self._held, None, True
        if held:
            overlay.handle(held)
        return True

    def route(self, overlay: Overlay, event: Event) -> bool:
        """Gives a key to the overlay or the draft. False if neither wants it."""
        if self._held:  # More followed, so it began a word.
            held, self._held, overlay.armed = self._held, None, False
            self._to_draft(held)
        if overlay.armed:
            # Beside a draft, a letter or Enter may be its author carrying on after a pause.
            if self._field.draft.text and isinstance(event, Key) and overlay.is_answer(event.name):
                self._held = event if event.is_text else None
                return True
            if overlay.handle(event):
                return True
        if overlay.guarded and self._to_draft(event):
            overlay.armed = False
            return True
        return False

    def _to_draft(self, event: Event) -> bool:
        draft = self._field.draft
        if event == Key("enter") and "enter" not in self._field.edits:
            self._owes_line = draft.text or None
            return True
        if self._owes_line == draft.text and isinstance(event, Key) and event.is_text:
            draft.type("\n")
        return self._field.handle(event)
