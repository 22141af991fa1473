"""Overlays to read from: a page, side answers, quick prompts and the list of children."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from crystalcode.conversation import Cancel
from crystalcode.engine.contract.snapshot import Shortcut
from crystalcode.terminal.screen.overlays.choosing import PROMPT, Chooser
from crystalcode.terminal.screen.overlays.overlay import (
    LINE_OPENERS,
    Box,
    Drawn,
    Overlay,
    Pane,
    key_hints,
    key_name,
)
from display.composer.picker import Item
from display.input.events import Event, Wheel
from display.paint.stream import MarkdownStream
from display.paint.widgets import Text, Widget, paragraphs
from display.screen import layout

_QUICK_ITEMS = 6
_PREVIEW_ROWS = 8


class PageReader(Overlay):
    """It ends with None, or with the character that began the operator's next line."""

    fills_the_screen = takes_wheel = True

    def __init__(self, title: str, widgets: Sequence[Widget]) -> None:
        super().__init__()
        self._title = title
        self._pane = Pane(widgets)

    def handle(self, event: Event) -> bool:
        name = key_name(event)
        if name.lower() in ("escape", "q"):
            self.dismiss()
        elif name in LINE_OPENERS:
            self.done(name)
        return self._pane.scroll(name)

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        body = self._pane.rows(box.columns, max(1, box.height - 1))
        body += [()] * (box.height - 1 - len(body))
        return box.around(
            self._title, [*body, *key_hints([("Esc", "Close")], box.columns)], note=self._pane.more()
        )


class Aside(Overlay):
    """Shows side questions with their answers. The answer on its way stands after those of `exchanges`."""

    def __init__(
        self, exchanges: list[tuple[str, str]], question: str, forget: Callable[[], object] = lambda: None
    ) -> None:
        super().__init__()
        self.cancel = Cancel()
        self._forget = forget
        self._exchanges = exchanges
        self._asking = question
        self._coming = MarkdownStream()
        self._show(self._last)

    @property
    def _last(self) -> int:
        return len(self._exchanges) if self._asking else len(self._exchanges) - 1

    def _show(self, at: int) -> None:
        self._at = at
        if 0 <= at < len(self._exchanges):  # The list may have been cleared meanwhile.
            question, answer = self._exchanges[at]
            widgets = MarkdownStream(answer).widgets
        else:
            question, widgets = self._asking, self._coming.widgets or [Text(("", "…"))]
        self._pane = Pane([Text(("user", question)), *widgets])

    def hear(self, piece: str) -> None:
        self._coming.feed(piece)
        if self._at == len(self._exchanges):
            self._show(self._at)

    def end(self, problem: str) -> None:
        """A problem stands in the answer's place. An answer has joined `exchanges` by now."""
        self._coming = MarkdownStream(problem)
        if not problem:
            self._asking = ""
        self._show(self._last)

    def dismiss(self) -> None:
        self.cancel.set()
        super().dismiss()

    def handle(self, event: Event) -> bool:
        name = key_name(event)
        if name in ("left", "right"):
            self._show(max(0, min(self._last, self._at + (1 if name == "right" else -1))))
        elif name in ("escape", "enter", " ", "x"):
            if name == "x":
                self._exchanges.clear()
                self._forget()
            self.dismiss()
        else:
            return self._pane.scroll(name)
        return True

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        body = self._pane.rows(box.columns, max(1, box.height - 1))
        hints = key_hints([("Esc", "Close"), ("← →", "Earlier and later"), ("X", "Clear")], box.columns)
        title = f"Side question {self._at + 1}/{self._last + 1}"
        return box.around(title, [*body, *hints], note=self._pane.more())


class Quick(Chooser):
    """A list of quick prompts. It ends with the text, and whether to send it."""

    takes_wheel = True

    def __init__(self, shortcuts: Sequence[Shortcut]) -> None:
        items = [Item(s.name, f"Disabled: {s.problem}" if s.problem else s.text) for s in shortcuts]
        super().__init__("Quick prompts", items)
        self._shortcuts = shortcuts
        self._sends = False
        self._previewed: int | None = None
        self._preview = Pane(())

    def handle(self, event: Event) -> bool:
        if isinstance(event, Wheel) or key_name(event) in ("pageup", "pagedown"):
            self._preview.scroll(key_name(event))
            return True
        return super().handle(event)

    def on_key(self, name: str) -> bool:
        chosen = self._picker.chosen
        if name == "enter" and chosen is not None and not self._shortcuts[chosen].problem:
            self.done((self._shortcuts[chosen].text, self._sends))
        if name == "tab":
            self._sends = not self._sends
        return name in ("enter", "tab") or self._picker.move(name)

    def draw(self, columns: int, height: int) -> Drawn:
        box, chosen = Box(columns, height), self._picker.chosen
        if chosen != self._previewed:
            self._previewed = chosen
            self._preview = Pane(() if chosen is None else paragraphs("muted", self._shortcuts[chosen].text))
        items = self._picker.rows(box.columns, max(1, min(_QUICK_ITEMS, box.height - 2)))
        room = min(_PREVIEW_ROWS, box.height - len(items) - 3)  # A gap, the search and the hints.
        preview = [(), *self._preview.rows(box.columns, room)] if room > 0 else []
        action, other = ("Send", "Fill") if self._sends else ("Fill", "Send")
        hints = key_hints([("Enter", action), ("Tab", f"{other} instead"), ("Esc", "Cancel")], box.columns)
        typed, caret = self.field.rows(PROMPT, box.columns, 1, "Type to search")
        body = [*items, *preview, *typed]
        return box.around(self._title, [*body, *hints], layout.moved(caret, down=len(body) - 1))


class Children(Chooser):
    """The list of children. Its items are asked for at each frame, since their status changes."""

    def __init__(self, items: Callable[[], list[Item]]) -> None:
        super().__init__("Children", items())
        self._items = items

    def on_key(self, name: str) -> bool:
        if name == "f7":
            self.dismiss()
        return name == "f7" or super().on_key(name)

    def draw(self, columns: int, height: int) -> Drawn:
        highlight, self._picker.items = self._picker.highlight, self._items()
        self._picker.filter(self.field.draft.whole)
        self._picker.highlight = min(highlight, max(0, len(self._picker.shown) - 1))
        return super().draw(columns, height)
