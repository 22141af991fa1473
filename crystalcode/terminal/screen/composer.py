"""The composer: a draft with its history, and the picker that completes it."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable

from display.composer.field import Field
from display.composer.history import History
from display.light_typing import TYPE_CHECKING
from display.paint.rows import Row

if TYPE_CHECKING:
    from crystalcode.engine.contract.snapshot import Completion
    from display.composer.picker import Picker

_MOST_OFFERS = 8
_REMEMBERED_COMMANDS = 20


class Composer:
    def __init__(self) -> None:
        self.field = Field(multiline=True)
        self.draft = self.field.draft
        self.history = History()
        self.complete: Callable[[str, int], Completion | None] = lambda text, caret: None
        self._commands: deque[str] = deque(maxlen=_REMEMBERED_COMMANDS)  # Those that were typed.
        self._offered_for: tuple[str, int, bool] | None = None
        self._offer: tuple[Completion, Picker] | None = None
        self._seen = False  # The picker has been on screen.
        self._moved = False  # The operator has moved in it, or closed it.

    def use_vim(self, wanted: bool) -> None:
        if not wanted:
            self.field.vim = None
        elif not self.field.vim:
            from display.composer.vim.modes import Vim

            self.field.vim = Vim(self.field, lambda older: self.history.step(self.draft, older))

    @property
    def is_in_normal_mode(self) -> bool:
        return bool(self.field.vim and self.field.vim.is_normal)

    @property
    def is_empty(self) -> bool:
        """A command that came back, and has not been touched since, is in no key's way."""
        return not self.draft.text or self.field.is_selected

    def take(self) -> str:
        """Empties the draft, to send it."""
        message = self.draft.take()
        if message.lstrip().startswith("/"):
            self._commands.append(message.strip())
        if self.field.vim:
            self.field.vim.begin_draft()
        return message

    def return_command(self, line: str) -> None:
        """Puts a typed command that failed back, to be mended. Behind a newer draft, the history has it."""
        if line in self._commands and not self.draft.text:
            self.restore(line)
            self.field.select_all()

    def restore(self, message: str) -> None:
        """Puts a message back in the draft, with its images still attached."""
        from crystalcode.conversation import MARKER

        first, *rest = re.split(f"({MARKER.replace('(', '(?:')})", message)
        self.draft.set(first)
        for marker, following in zip(rest[::2], rest[1::2], strict=True):
            self.draft.token(marker)
            self.draft.paste(following, fold=False)

    def prepend(self, message: str) -> None:
        """Puts a message back ahead of what has been typed since."""
        self.restore("\n".join(filter(None, (message, "" if self.is_empty else self.draft.whole))))

    def reconsider(self) -> None:
        """What can be offered has changed, though the draft has not."""
        if not self._moved:
            self._offered_for = None

    def _current(self) -> tuple[Completion, Picker] | None:
        draft = self.draft
        state = (draft.text, draft.caret, self.is_in_normal_mode or self.field.is_selected)
        if state != self._offered_for:
            offer = (
                None if state[2] or self.history.is_showing(draft) else self.complete(draft.text, draft.caret)
            )
            self._offered_for, self._offer = state, None
            if offer:
                from display.composer.picker import Item, Picker

                self._offer = offer, Picker([Item(*option) for option in offer.items])
            self._seen = self._moved = False
        return self._offer

    @property
    def is_offering(self) -> bool:
        return self._current() is not None

    def close_picker(self) -> bool:
        """Until the next edit. False if none was open."""
        was_open, self._offer, self._moved = self.is_offering, None, True
        return was_open

    def accept(self) -> bool:
        if not (current := self._current()):
            return False
        offer, picker = current
        self.draft.replace(offer.start, self.draft.caret, offer.words[picker.highlight])
        return True

    def accept_partial(self) -> bool:
        """Completes on Enter. A path comes only from a list that was shown, so a script's text stands."""
        if not (current := self._current()):
            return False
        offer, picker = current
        typed = self.draft.text[offer.start : self.draft.caret]
        if offer.words[picker.highlight].strip() == typed or (offer.is_path and not self._seen):
            return False
        return (self._moved or not offer.complete) and self.accept()

    def step(self, older: bool) -> None:
        """Up or Down: in the picker, else in the draft, else in the history."""
        if current := self._current():
            _, picker = current
            self._moved = picker.move("up" if older else "down")
        elif not self.field.move_by_row(-1 if older else 1):
            self.history.step(self.draft, older)

    def picker_rows(self, columns: int, height: int) -> list[Row]:
        current = self._current()
        self._seen = current is not None and height > 0
        if not (current and self._seen):
            return []
        _, picker = current
        return picker.rows(columns, min(height, _MOST_OFFERS))
