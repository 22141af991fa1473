"""The picker that a bare command such as `/model` opens.

Someone may type that command only to read the list, and then go on to their next line; a keystroke script
cannot even see that a picker has opened. So a line of text and its Enter never choose. Text that is not meant
as a filter closes the picker and goes to the composer.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.record import Record
from crystalcode.engine.contract.operator import Menu
from crystalcode.terminal.screen.overlays.choosing import PROMPT
from crystalcode.terminal.screen.overlays.overlay import (
    LINE_OPENERS,
    Box,
    Drawn,
    Overlay,
    key_hints,
    key_name,
)
from display.composer.field import Field
from display.composer.picker import Item, Picker
from display.input.events import Event, Key, Paste
from display.paint.rows import Row

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState

_SHORT_LIST = 8  # It needs no filter.
_AT_ONCE_SECONDS = 0.1  # Nobody types a word, reads what it finds and presses Enter in less.


class _NextLine(Record):
    """What was typed at the picker and is meant for the composer."""

    text: str
    then: Event | None = None  # What is still to be typed. With None, Enter has ended the line.


class MenuPicker(Overlay):
    """It ends with a choice's index, a `_NextLine` or None."""

    def __init__(self, menu: Menu) -> None:
        super().__init__()
        self._title = menu.title
        self._picker = Picker(
            [
                Item(_mark(index, menu.current) + option.label, option.description)
                for index, (option, _) in enumerate(menu.choices)
            ]
        )
        self._picker.highlight = menu.current or 0
        self._filters = len(menu.choices) > _SHORT_LIST
        self._field = Field()
        self._began_at = 0.0  # When the filter got its first character.
        self._is_meant = True  # No text has moved the highlight since the operator last did.

    def handle(self, event: Event) -> bool:
        name, typed = key_name(event), self._field.draft.whole
        is_text = isinstance(event, Key) and event.is_text
        is_no_filter = not self._filters or (not typed and name in LINE_OPENERS)
        if name == "escape":
            self.dismiss()
        elif name == "enter":
            self._enter(typed)
        elif self._picker.move(name):
            self._is_meant = True
        elif isinstance(event, Paste) or (is_text and is_no_filter):
            self.done(_NextLine(typed, event))
        elif not (self._filters and self._field.handle(event)):
            return False
        elif (query := self._field.draft.whole) != typed:
            self._picker.filter(query)
            self._began_at, self._is_meant = self._began_at if typed else time.monotonic(), False
        return True

    def _enter(self, typed: str) -> None:
        chosen = self._picker.chosen
        if chosen is not None and self._is_meant:
            self.done(chosen)
        elif chosen is None or (typed and time.monotonic() - self._began_at < _AT_ONCE_SECONDS):
            self.done(_NextLine(typed))
        else:
            self._is_meant = True

    def _hints(self) -> list[tuple[str, str]]:
        if self._picker.chosen is None:
            return [("Enter", "Send as a message"), ("Esc", "Back")]
        enter = "Enter" if self._is_meant else "Enter twice"
        return [(enter, "Choose"), ("↑↓", "Move"), ("Esc", "Back")]

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        foot: list[Row] = []
        caret = None
        if self._filters:
            foot, caret = self._field.rows(PROMPT, box.columns, 1, "Type to filter")
        if box.height > len(foot) + 1:
            foot = [*foot, *key_hints(self._hints(), box.columns)]
        return box.around_list(self._title, self._picker, foot, caret)


def _mark(index: int, current: int | None) -> str:
    return "" if current is None else "* " if index == current else "  "


def offer(state: ScreenState, menu: Menu, passed_over: Callable[[], object]) -> bool:
    """Opens the picker, unless the operator has already gone on to something else."""

    def done(result: int | _NextLine | None) -> None:
        if isinstance(result, _NextLine):
            passed_over()
            state.composer.draft.set(result.text)
            if result.then is None:
                state.submit(state.composer.draft.take())
            else:
                state.composer.field.handle(result.then)
        elif result is not None and result != menu.current and (line := menu.choices[result][1]):
            state.run_command(line, quiet=False)

    if state.composer.draft.text or state.overlay:
        return False
    state.open(MenuPicker(menu), done)
    return True
