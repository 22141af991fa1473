"""The card for a finished plan: approve it, edit it, save it, or keep planning."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.engine.contract.operator import PlanAnswer, PlanCard
from crystalcode.terminal.screen.overlays.approval import MORE_STYLE, UNARMED
from crystalcode.terminal.screen.overlays.overlay import Box, Drawn, Overlay, Pane, key_hints, key_name
from display.composer.field import Field
from display.input.events import Event, Wheel
from display.paint import rows, text
from display.paint.rows import Row
from display.paint.stream import MarkdownStream
from display.screen import layout

_HINTS = (("Y", "Approve and work"), ("E", "Edit"), ("S", "Save"), ("N", "Keep planning"))
_KEYS = {"enter": "y", **{key: key for key in "yesn"}, **dict(zip("1234", "yesn", strict=True))}
_WHEEL_LINES = 3
_ROOMY_ROWS = 8
_REMARK_ROWS = 2


class PlanReview(Overlay):
    guarded = stops_the_turn = takes_wheel = True
    caption = "Waiting For Answer"

    def __init__(self, card: PlanCard, edit: Callable[[str, Callable[[str], object]], object]) -> None:
        """`edit` has the operator edit a text, and passes on what comes of it."""
        super().__init__()
        self.notice = "" if card.remark else "question"
        self._card = card
        self._edit = edit
        self._pane = Pane(MarkdownStream(card.plan).widgets)
        self._line: Field | None = None  # For a file's name, or for what to change.
        self._is_saving = False

    def dismiss(self) -> None:
        self.done(PlanAnswer("keep planning"))

    def is_answer(self, key: str) -> bool:
        return not self._line and key.lower() in _KEYS

    def handle(self, event: Event) -> bool:
        if isinstance(event, Wheel):
            for _ in range(_WHEEL_LINES * abs(event.steps)):
                self._pane.scroll(key_name(event))
            return True
        name = key_name(event).lower()
        if self._pane.scroll(name):
            return True
        if self._line and name == "enter":
            self.done(PlanAnswer("save" if self._is_saving else "keep planning", self._line.draft.whole))
        elif self._line and name == "escape":
            self._line = None
        elif self._line:
            return self._line.handle(event)
        elif name == "escape":
            self.dismiss()
        elif name not in _KEYS:
            return False
        elif _KEYS[name] == "y":
            self.done(PlanAnswer("approve"))
        elif _KEYS[name] == "e":
            self._edit(self._card.plan, lambda edited: self.done(PlanAnswer("edit", edited)))
        else:
            self._line, self._is_saving = Field(), _KEYS[name] == "s"
        return True

    def _footer(self, columns: int) -> Drawn:
        if not self.armed:
            return [UNARMED], None
        if not self._line:
            return key_hints(_HINTS, columns), None
        prompt, hint = "Change: ", "say what, or just Enter to go back to the prompt"
        if self._is_saving:
            prompt, hint = "Save as: ", self._card.file_name
        return self._line.rows((("accent bold", prompt),), columns, 1, hint)

    def draw(self, columns: int, height: int) -> Drawn:
        box, card = Box(columns, height), self._card
        footer, caret = self._footer(box.columns)
        above: list[Row] = [()] * (box.height >= _ROOMY_ROWS)
        if card.remark:
            remark = (("error" if card.has_failed else "success", text.flat(card.remark)),)
            above += rows.wrap(remark, box.columns)[: max(0, min(_REMARK_ROWS, box.height - 2))]
        body = [*self._pane.rows(box.columns, max(1, box.height - len(above) - 1)), *above, *footer]
        at = layout.moved(caret, down=len(body) - 1)
        return box.around("The plan is ready", body, at, self._pane.more(MORE_STYLE), "accent")
