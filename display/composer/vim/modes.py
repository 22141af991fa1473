"""Vim's normal and insert modes, with what spans commands: undo, and repeating the last change."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from display.composer.draft import MAX_UNDO_STEPS, MAX_UNFOLDED_CHARACTERS
from display.composer.vim.commands import INSERTS, NormalMode, VimCommand, parse
from display.input.events import Event, Key, Paste
from display.paint.rows import Row

if TYPE_CHECKING:
    from display.composer.field import Field

_AS_LETTER = {" ": "l", "backspace": "h", "left": "h", "right": "l", "home": "0", "end": "$", "delete": "x"}
_State = tuple[str, int]  # The draft's text and caret.


class Vim:
    def __init__(self, field: Field, recall: Callable[[bool], object]) -> None:
        """`recall` is for k on the first line, with True, and for j on the last."""
        self._field, self._draft, self._recall = field, field.draft, recall
        self._normal_mode = NormalMode(field.draft)
        self._undone: deque[_State] = deque(maxlen=MAX_UNDO_STEPS)
        self._earlier: deque[_State] = deque(maxlen=MAX_UNDO_STEPS)
        self._change: VimCommand | None = None  # The last one, which a dot repeats.
        self._typed: list[Event] = []  # What it inserted.
        self.begin_draft()

    def begin_draft(self) -> None:
        """Every message starts in insert mode, with nothing to undo."""
        self.is_normal, self._pending = False, ""
        self._before: _State = (self._draft.text, self._draft.caret)  # The change that is under way.
        self._inserting: VimCommand | None = None  # None until something is typed, if no command began it.
        self._earlier.clear()
        self._undone.clear()

    def prompts(self, prompt: Row) -> list[Row]:
        """The prompt with the mode before it, and then its forms for narrower windows."""
        style, mode = ("warning bold", "NORMAL") if self.is_normal else ("muted", "INSERT")
        letter = (style, f"{mode[0]} ")
        return [((style, f"{mode} "), *prompt), (letter, *prompt), (letter,)]

    def claims(self, key: str) -> bool:
        """Whether the key is Vim's just now, whatever else it is bound to."""
        if not self.is_normal:
            return key == "escape"
        if self._pending:
            return len(key) == 1 or key == "escape" or (key == "enter" and self._pending[-1] == "r")
        return key == "ctrl+r" and bool(self._undone)

    def handle(self, event: Event) -> bool:
        key = event.name if isinstance(event, Key) else ""
        if key[:-1] == "alt+":  # So a terminal sends Esc with a quick key after it.
            self.handle(Key("escape"))
            return self.handle(Key(key[-1]))
        if not self.is_normal:
            return self._leave_insert() if key == "escape" else self._insert(event)
        self._normal_mode.settle()
        self._close_change()  # A recalled message, for example.
        handled = self._normal(event, key)
        if self.is_normal:
            self._normal_mode.settle()
            self._close_change()
        return handled

    def _normal(self, event: Event, key: str) -> bool:
        pending, self._pending = self._pending, ""
        if key == "escape":
            return bool(pending)
        if key == "ctrl+r":
            return self._restore(self._undone, self._earlier)
        if key in ("/", "!", "@") and not (pending or self._draft.text):  # They begin a line in any mode.
            self._run(VimCommand(0, "", "i"))
            return self._insert(event)
        takes_a_character = pending.endswith(tuple("fFtTr"))
        letter = {"enter": "\n"}.get(key, key) if takes_a_character else _AS_LETTER.get(key, key)
        if len(letter) != 1:
            return self._field.edit(event)
        if command := parse(pending + letter):
            self._run(command)
        else:
            self._pending = pending + letter
        return True

    def _run(self, command: VimCommand) -> None:
        if command[1:] == ("", "u"):
            for _ in range(command.times or 1):
                self._restore(self._earlier, self._undone)
        elif command[1:] == ("", "."):
            self._repeat(command.times)
        elif not self._normal_mode.run(command):
            if command in ((0, "", "j"), (0, "", "k")):
                self._recall(command.keys == "k")
        elif command.is_change:
            self._change, self._typed = command, []
            if command.operator == "c" or command.keys in INSERTS:
                self.is_normal, self._inserting = False, command

    def _repeat(self, count: int) -> None:
        if change := self._change:
            typed = self._typed
            self._run(change._replace(times=count or change.times))
            if not self.is_normal:
                for event in typed:
                    self._insert(event)
                self._leave_insert()

    def _insert(self, event: Event) -> bool:
        before = self._draft.text
        if not self._field.edit(event):
            return False
        if self._draft.text == before:  # The caret was moved, so what follows is an insertion of its own.
            self._inserting = None
            return True
        if not self._inserting:
            self._change = self._inserting = VimCommand(0, "", "i")
            self._typed = []
        self._typed.append(event)
        return True

    def _leave_insert(self) -> bool:
        if (command := self._inserting) and command.keys in INSERTS:
            size = sum(len(event.text) if isinstance(event, Paste) else 1 for event in self._typed)
            room = MAX_UNFOLDED_CHARACTERS - len(self._draft.text)
            for _ in range(min(command.times - 1, room // (size + 1))):
                if command.keys in "oO":
                    self._draft.type("\n")
                for event in self._typed:
                    self._field.edit(event)
        self.is_normal = True
        self._draft.end_typing()
        self._normal_mode.settle(step=-1)
        self._close_change()
        return True

    def _close_change(self) -> None:
        """Makes one undo step of all that has changed since normal mode was last at rest."""
        (text, caret), now = self._before, self._draft.text
        if text != now:
            changed = (at for at in range(caret) if text[at : at + 1] != now[at : at + 1])
            self._earlier.append((text, next(changed, caret)))
            self._undone.clear()
        self._before = now, self._draft.caret

    def _restore(self, source: deque[_State], other: deque[_State]) -> bool:
        if not source:
            return False
        draft, (text, caret) = self._draft, source.pop()
        other.append((draft.text, caret))
        draft.replace(0, len(draft.text), text)
        draft.caret = min(caret, len(text))
        self._before = text, draft.caret
        return True
