"""The list of saved sessions, with the last exchange of the one that is highlighted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from crystalcode.engine.contract.saved_sessions import Summary, matching, shown
from crystalcode.terminal.screen.overlays.choosing import Chooser
from crystalcode.terminal.screen.overlays.overlay import Box, Drawn
from display.composer.picker import Item, Picker
from display.paint import rows, text
from display.paint.rows import Row
from display.screen import layout

_FEWEST_ITEMS = 3
_PREVIEW_ROWS = 4
_WHO_COLUMNS = 7


class _Items(Sequence[Item]):
    """Words a row only when it is drawn, since there may be thousands."""

    def __init__(self, sessions: Sequence[Summary]) -> None:
        self._sessions = sessions

    def __len__(self) -> int:
        return len(self._sessions)

    def __getitem__(self, index: Any) -> Any:
        session = self._sessions[index]
        return Item(session.title or session.id, session.details)


class SessionPicker(Chooser):
    """Its result is the `Summary` that was chosen. It names the folder of a session that is not `here`."""

    def __init__(self, sessions: Sequence[Summary], here: str, guarded: bool = False) -> None:
        super().__init__("Resume a session", (), guarded)
        self._sessions, self._here = sessions, here
        self._with_scripted = False
        self.on_edit("")

    def on_edit(self, typed: str) -> None:
        self._shown = shown(matching(self._sessions, typed, self._here), self._with_scripted)
        self._picker = Picker(_Items(self._shown.sessions))

    def on_key(self, name: str) -> bool:
        if name == "tab":
            self._with_scripted = not self._with_scripted
            self.on_edit(self.field.draft.whole)
        elif name == "enter" and self._picker.chosen is not None:
            self.done(self._shown.sessions[self._picker.chosen])
        return name in ("tab", "enter") or self._picker.move(name)

    def _preview(self) -> list[Row]:
        if self._picker.chosen is None:
            return []
        session = self._shown.sessions[self._picker.chosen]
        folder = "" if session.workspace == self._here else session.workspace
        about = "  ".join(filter(None, (session.id[:8], session.branch, session.model, folder)))
        exchange: list[Row] = [
            (("accent", f"  {who:{_WHO_COLUMNS}}"), ("", text.flat(said))) for who, said in session.exchange
        ]
        return [(), (("muted", f"  {text.flat(about)}"),), *exchange]

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        below: list[Row] = []
        if self._shown.hidden and box.height > _FEWEST_ITEMS:
            below.append((("muted", f"  {self._shown.hidden_text}; Tab shows all"),))
        if box.height - len(below) - 1 >= _FEWEST_ITEMS + _PREVIEW_ROWS:
            preview = self._preview()
            below += [*preview, *[()] * (_PREVIEW_ROWS - len(preview))]  # So that the list holds still.
        typed, caret = self._filter_line(box)
        foot = [*(rows.clip(row, box.columns) for row in below), *typed]
        return box.around_list(self._title, self._picker, foot, layout.moved(caret, down=len(below)))
