"""Overlays that the operator opens: a filtered list, a line of text, and search."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.terminal.screen.overlays.overlay import Box, Drawn, Overlay, key_name
from display.composer.field import Field
from display.composer.picker import Item, Picker
from display.input.events import Event
from display.paint import rows, text
from display.paint.rows import Row
from display.transcript.viewport import Viewport

PROMPT: Row = (("accent", "› "),)
_TITLE_ROWS, _TITLED_BOX_ROWS = 2, 5  # For a title that is too long for the frame.
_HINTED_COLUMNS = 56  # A narrower search has no room for its hint.


class Typed(Overlay):
    """An overlay with one line to type in. Enter and Esc end it; other keys edit the line."""

    def __init__(self, masked: bool = False) -> None:
        super().__init__()
        self.field = Field(masked=masked)

    def handle(self, event: Event) -> bool:
        name, before = key_name(event), self.field.draft.text
        if name == "escape":
            self.dismiss()
        elif not (self.on_key(name) or self.field.handle(event)):
            return False
        if self.field.draft.text != before:
            self.on_edit(self.field.draft.whole)
        return True

    def on_key(self, name: str) -> bool:
        raise NotImplementedError

    def on_edit(self, typed: str) -> None:
        """Called when the line has changed. Most need not know."""


class Chooser(Typed):
    """A list to filter. It ends with an index. Before anything is typed, each of `keys` chooses its item."""

    def __init__(self, title: str, items: Sequence[Item], guarded: bool = False, keys: str = "") -> None:
        self.guarded = guarded
        super().__init__()
        self._title = text.flat(title)
        self._picker = Picker(items)
        self._keys = tuple(keys)

    def is_answer(self, key: str) -> bool:
        return key.lower() in self._keys and not self.field.draft.text

    def on_key(self, name: str) -> bool:
        if self.is_answer(name):
            self.done(self._keys.index(name.lower()))
            return True
        if name == "enter" and self._picker.chosen is not None:
            self.done(self._picker.chosen)
        return name == "enter" or self._picker.move("down" if name == "ctrl+r" else name)

    def on_edit(self, typed: str) -> None:
        self._picker.filter(typed)

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        fits = len(self._title) <= box.columns - 2 and box.framed
        head: list[Row] = []
        if not fits and box.height >= _TITLED_BOX_ROWS:
            head = rows.wrap((("bold", self._title),), box.columns)[:_TITLE_ROWS]
        return box.around_list(self._title if fits else "Choose", self._picker, *self._filter_line(box), head)

    def _filter_line(self, box: Box) -> Drawn:
        start = " or ".join(map(str.upper, self._keys)) or "Type to filter"
        hint = f"{start}, Enter to choose, Esc to go back" if self.armed else ""
        typed, caret = self.field.rows(PROMPT, box.columns, 1, hint)
        return typed, caret if self.armed else None


class Asker(Typed):
    def __init__(self, prompt: str, secret: bool) -> None:
        super().__init__(masked=secret)
        self._prompt = text.flat(prompt)

    def on_key(self, name: str) -> bool:
        if name == "enter":
            self.done(self.field.draft.whole)
        return name == "enter"

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        return box.around(
            self._prompt, *self.field.rows(PROMPT, box.columns, 1, f"{self._prompt}, then Enter")
        )


class Finder(Typed):
    """Searches the transcript. The view stays on the match when it closes."""

    def __init__(self, view: Viewport, query: str = "") -> None:
        super().__init__()
        self._view = view
        self._problem = ""
        self.field.draft.set(query)
        if query:
            self.on_edit(query)

    def on_key(self, name: str) -> bool:
        older = {"enter": True, "up": True, "ctrl+f": True, "down": False}.get(name)
        if older is not None:
            found = self._view.find(self.field.draft.whole, older, again=True)
            self._problem = "" if found else f"No {'earlier' if older else 'later'} match"
        return older is not None

    def on_edit(self, typed: str) -> None:
        self._problem = "" if self._view.find(typed) or not typed else "No match"

    def dismiss(self) -> None:
        self._view.end_search()
        super().dismiss()

    def draw(self, columns: int, height: int) -> Drawn:
        style, hint = (
            ("warning", self._problem) if self._problem else ("muted", "↑ earlier  ↓ later  Esc close")
        )
        room = columns - len(hint) - 2 if columns >= _HINTED_COLUMNS else columns
        typed, caret = self.field.rows((("accent bold", "Find "), *PROMPT), room, 1)
        return [(*rows.pad(typed[0], room), ("", "  "), (style, hint))], caret
