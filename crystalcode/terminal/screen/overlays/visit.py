"""An address for the user to open, and a line for the one that their browser ends on."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.base.errors import UserError
from crystalcode.terminal.screen.overlays.choosing import PROMPT, Typed
from crystalcode.terminal.screen.overlays.overlay import Drawn, key_hints
from display.paint import rows, text

_HINTS = (("Enter", "copy the address"), ("Esc", "give up"))
_PLACEHOLDER = "If the browser ends on an error page, paste its address here"
_OWN_ROWS = 2  # The line and the keys.


class Visit(Typed):
    """It has no frame, so that a selection of the address holds nothing else."""

    def __init__(self, url: str, remark: str, copy: Callable[[str], str]) -> None:
        super().__init__()
        self._url = text.flat(url)
        self._remark = text.flat(remark)
        self._copy = copy

    def on_key(self, name: str) -> bool:
        if name == "enter" and self.field.draft.whole.strip():
            self.done(self.field.draft.whole)
        elif name == "enter":
            try:
                self._remark = self._copy(self._url).partition(" If ")[0]  # The rest is about /copy.
            except UserError:
                self._remark = "It cannot be copied here. Select it, or use crystal mcp login in a shell."
        return name == "enter"

    def draw(self, columns: int, height: int) -> Drawn:
        remark = rows.wrap((("bold", self._remark),), columns)
        address = rows.wrap(((rows.linked("link", self._url), self._url),), columns, words=False)
        above, room = [*remark, *address], max(0, height - _OWN_ROWS)
        if len(above) > room:  # A part of the address would only mislead.
            above = [*remark, *rows.wrap((("warning", "The address does not fit here."),), columns)][:room]
        typed, caret = self.field.rows(PROMPT, columns, 1, _PLACEHOLDER)
        hints = key_hints((("Enter", "send"), _HINTS[1]) if self.field.draft.text else _HINTS, columns)
        return [*above, *typed, *hints][:height], caret and (len(above), caret[1])
