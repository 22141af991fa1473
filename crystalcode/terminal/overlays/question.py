"""The model's questions: a tab for each, and a last one to confirm."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.engine.operator import Question
from crystalcode.terminal.overlays.overlay import Box, Caret, Drawn, Overlay, key_hints
from display.composer.field import Field
from display.input.events import Event, Key
from display.paint import rows, text
from display.paint.rows import Row
from display.paint.widgets import Hanging, Text
from display.screen import layout

_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1}
_TABS = {"left": -1, "shift+tab": -1, "right": 1, "tab": 1}


class _Tab:
    """The custom answer is the entry after the options."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.entries = len(question.options) + question.custom
        self.highlight = 0
        self.chosen: set[int] = set()
        self.custom = Field()

    @property
    def on_custom(self) -> bool:
        return self.highlight == len(self.question.options)

    @property
    def answers(self) -> list[str]:
        labels = [*(option.label for option in self.question.options), self.custom.draft.whole.strip()]
        return [labels[index] for index in sorted(self.chosen) if labels[index]]

    def choose(self) -> None:
        self.chosen = (self.chosen if self.question.multiple else set()) | {self.highlight}


class Questions(Overlay):
    guarded = stops_the_turn = True
    caption = "Waiting For Answer"
    notice = "question"

    def __init__(self, questions: Sequence[Question]) -> None:
        super().__init__()
        self._tabs = [_Tab(question) for question in questions]
        self._lone = len(questions) == 1 and not questions[0].multiple
        self._at = self._top = 0
        self._paged = self._overflows = self._touched = False
        self._typing = not questions[0].options

    def is_answer(self, key: str) -> bool:
        """Until the operator has turned to the panel, any key that could also belong to a draft."""
        return not (self._touched or self._typing) and key.lower() in ("enter", *" jk123456789")

    def handle(self, event: Event) -> bool:
        taken = self._handle(event)
        self._touched |= taken
        return taken

    def _handle(self, event: Event) -> bool:
        name = event.name if isinstance(event, Key) else ""
        self._paged = name in ("pageup", "pagedown") and self._overflows
        if self._paged:
            self._top = max(0, self._top + (-5 if name == "pageup" else 5))
            return True
        if self._typing:
            return self._type(self._tabs[self._at], event, name)
        if name == "escape":
            self.dismiss()
        elif name in _TABS:
            self._go((self._at + _TABS[name]) % (len(self._tabs) + (not self._lone)))
        elif self._at < len(self._tabs):
            return self._pick(self._tabs[self._at], name.lower())
        elif name == "enter":
            self.done([tab.answers for tab in self._tabs])
        else:
            return False
        return True

    def _go(self, at: int) -> None:
        self._at, self._top = at, 0
        self._typing = at < len(self._tabs) and not self._tabs[at].question.options

    def _next(self) -> None:
        if self._lone:
            self.done([self._tabs[0].answers])
        else:
            self._go(self._at + 1)

    def _type(self, tab: _Tab, event: Event, name: str) -> bool:
        if name not in ("enter", "escape", "tab"):
            return tab.custom.handle(event)
        self._typing = False
        if name != "escape" and tab.custom.draft.text.strip():
            tab.choose()
            if not tab.question.multiple:
                self._next()
        return True

    def _pick(self, tab: _Tab, name: str) -> bool:
        if name in _MOVES:
            tab.highlight = (tab.highlight + _MOVES[name]) % tab.entries
            return True
        if len(name) == 1 and "1" <= name <= "9" and int(name) <= tab.entries:
            tab.highlight, name = int(name) - 1, " "
        if name not in ("enter", " "):
            return False
        if (
            tab.question.multiple
            and name == "enter"
            and tab.chosen
            and (not tab.on_custom or tab.highlight in tab.chosen)
        ):
            self._next()
        elif tab.question.multiple and name == " " and tab.highlight in tab.chosen:
            tab.chosen.remove(tab.highlight)
        elif tab.on_custom:
            self._typing = True
        else:
            tab.choose()
            if name == "enter" or not tab.question.multiple:
                self._next()
        return True

    def _entries(self, tab: _Tab, columns: int) -> tuple[list[Row], tuple[int, int], Caret]:
        """The rows, the first and last of the highlight, and the caret."""
        made = Text(("bold", tab.question.text[:4000])).rows(columns)
        span, caret = (0, 0), None
        for index in range(tab.entries):
            lit, on = index == tab.highlight, index in tab.chosen
            box = ("[x] " if on else "[ ] ") if tab.question.multiple else "● " if on else "○ "
            style = "selected" if lit else ""
            mark: Row = ((style, "› " if lit else "  "), (style, box))
            first = len(made)
            if index < len(tab.question.options):
                label, description = tab.question.options[index]
                about = ("muted", f"  {description[:1000]}".rstrip())
                made += Hanging(Text((style, label[:1000]), about), mark).rows(columns)
            else:
                typed, at = tab.custom.rows(mark, columns, 3, "Type your own answer")
                made += typed
                caret = (first + at[0], at[1]) if self._typing else None
            span = (first if index else 0, len(made) - 1) if lit else span
        return made, span, caret

    def _summary(self, columns: int) -> list[Row]:
        lines = (
            Text(
                ("muted", f"{tab.question.header or tab.question.text[:200]}: "),
                ("", ", ".join(tab.answers) or "(no answer)"),
            )
            for tab in self._tabs
        )
        return [row for line in lines for row in line.rows(columns)]

    def _tab_bar(self, columns: int) -> list[Row]:
        names = [text.flat(tab.question.header[:24]) or str(n) for n, tab in enumerate(self._tabs, 1)]
        parts = [
            (("selected underline" if n == self._at else "muted", name),)
            for n, name in enumerate([*names, "Confirm"])
        ]
        bar = layout.joined(parts)
        return [] if self._lone else [bar if rows.width(bar) <= columns else layout.joined(parts[self._at :])]

    def draw(self, columns: int, height: int) -> Drawn:
        box, confirming = Box(columns, height), self._at == len(self._tabs)
        made, span, caret = (
            (self._summary(box.columns), (0, 0), None)
            if confirming
            else self._entries(self._tabs[self._at], box.columns)
        )
        hints = [("Enter", "Send" if confirming else "Keep" if self._typing else "Choose")]
        hints += [("Space", "Toggle")] * (
            not (confirming or self._typing) and self._tabs[self._at].question.multiple
        )
        hints += [("Tab", "Next")] * (not (self._lone or self._typing)) + [
            ("Esc", "Back" if self._typing else "Dismiss")
        ]
        head = self._tab_bar(box.columns) * (box.height >= 5)
        footer = (key_hints(hints, box.columns) if self.armed else [()]) * (box.height >= 3)
        room = box.height - len(head) - len(footer)
        first, last = (caret[0], caret[0]) if caret else (max(span[0], span[1] - room + 1), span[1])
        first, last = (self._top, self._top) if self._paged else (first, last)
        self._top, self._overflows = layout.window(len(made), room, self._top, first, last), len(made) > room
        arrows = "↑" * bool(self._top) + "↓" * (self._top + room < len(made))
        more: Row = (("muted", f"{arrows} more (Page Up, Page Down)"),) if arrows else ()
        caret = caret if caret and self._top <= caret[0] < self._top + room else None
        title = self._tabs[0].question.header if self._lone else ""
        body = [*head, *made[self._top : self._top + room], *footer]
        caret = caret and (len(head) + caret[0] - self._top, caret[1]) if self.armed else None
        return box.around(text.flat(title) or "Question", body, caret, more, "accent")
