"""The model's questions: a tab for each, and a last one to confirm."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.engine.contract.operator import Question
from crystalcode.terminal.screen.overlays.overlay import Box, Caret, Drawn, Overlay, key_hints, key_name
from display.composer.field import Field
from display.input.events import Event
from display.paint import rows, text
from display.paint.rows import Row
from display.paint.widgets import Hanging, Text
from display.screen import layout

# How much of the model's text is shown.
_QUESTION_CHARACTERS = 4000
_OPTION_CHARACTERS = 1000
_RECAP_CHARACTERS = 200
_TAB_CHARACTERS = 24
_CUSTOM_ROWS = 3
_PAGE_ROWS = 5
_FOOTER_BOX_ROWS, _TAB_BAR_BOX_ROWS = 3, 5  # The least height that has room for each.
_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1}
_TABS = {"left": -1, "shift+tab": -1, "right": 1, "tab": 1}


class _Tab:
    """One question and its choices so far. The custom answer is the entry after the options."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.entries = len(question.options) + (1 if question.custom else 0)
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

    def mark(self, index: int) -> str:
        if self.question.multiple:
            return "[x] " if index in self.chosen else "[ ] "
        return "● " if index in self.chosen else "○ "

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
        self._paged = False  # The last key scrolled, so the view need not follow the highlight.
        self._overflows = self._touched = False
        self._typing = not questions[0].options

    def is_answer(self, key: str) -> bool:
        """Until the operator has turned to the panel, any key that could also belong to a draft."""
        return not (self._touched or self._typing) and key.lower() in ("enter", *" jk123456789")

    def handle(self, event: Event) -> bool:
        taken = self._handle(event)
        self._touched |= taken
        return taken

    def _handle(self, event: Event) -> bool:
        name = key_name(event)
        self._paged = name in ("pageup", "pagedown") and self._overflows
        if self._paged:
            self._top = max(0, self._top + (-_PAGE_ROWS if name == "pageup" else _PAGE_ROWS))
            return True
        if self._typing:
            return self._type(self._tabs[self._at], event, name)
        if name == "escape":
            self.dismiss()
        elif name in _TABS:
            count = 1 if self._lone else len(self._tabs) + 1  # With the one that confirms.
            self._go((self._at + _TABS[name]) % count)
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
        would_type = tab.on_custom and tab.highlight not in tab.chosen
        if tab.question.multiple and name == "enter" and tab.chosen and not would_type:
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
        made = Text(("bold", tab.question.text[:_QUESTION_CHARACTERS])).rows(columns)
        span, caret = (0, 0), None
        for index in range(tab.entries):
            lit = index == tab.highlight
            style = "selected" if lit else ""
            mark: Row = ((style, "› " if lit else "  "), (style, tab.mark(index)))
            first = len(made)
            if index < len(tab.question.options):
                label, description = tab.question.options[index]
                about = ("muted", f"  {description[:_OPTION_CHARACTERS]}".rstrip())
                made += Hanging(Text((style, label[:_OPTION_CHARACTERS]), about), mark).rows(columns)
            else:
                typed, at = tab.custom.rows(mark, columns, _CUSTOM_ROWS, "Type your own answer")
                made += typed
                caret = layout.moved(at, down=first) if self._typing else None
            if lit:  # The first entry brings the question into view with it.
                span = (first if index else 0, len(made) - 1)
        return made, span, caret

    def _summary(self, columns: int) -> list[Row]:
        lines = (
            Text(
                ("muted", f"{tab.question.header or tab.question.text[:_RECAP_CHARACTERS]}: "),
                ("", ", ".join(tab.answers) or "(no answer)"),
            )
            for tab in self._tabs
        )
        return [row for line in lines for row in line.rows(columns)]

    def _tab_bar(self, columns: int) -> list[Row]:
        if self._lone:
            return []
        names = [
            text.flat(tab.question.header[:_TAB_CHARACTERS]) or str(n) for n, tab in enumerate(self._tabs, 1)
        ]
        parts = [
            (("selected underline" if n == self._at else "muted", name),)
            for n, name in enumerate([*names, "Confirm"])
        ]
        bar = layout.joined(parts)
        return [bar if rows.width(bar) <= columns else layout.joined(parts[self._at :])]

    def _hints(self) -> list[tuple[str, str]]:
        if self._typing:
            return [("Enter", "Keep"), ("Esc", "Back")]
        confirming = self._at == len(self._tabs)
        hints = [("Enter", "Send" if confirming else "Choose")]
        if not confirming and self._tabs[self._at].question.multiple:
            hints.append(("Space", "Toggle"))
        if not self._lone:
            hints.append(("Tab", "Next"))
        return [*hints, ("Esc", "Dismiss")]

    def _scroll(self, count: int, room: int, span: tuple[int, int], caret: Caret) -> None:
        """Keeps in view the page that was turned to, or else the caret, or else the highlight's end."""
        first, last = span
        if self._paged:
            first = last = self._top
        elif caret:
            first = last = caret[0]
        else:
            first = max(first, last - room + 1)
        self._top, self._overflows = layout.window(count, room, self._top, first, last), count > room

    def draw(self, columns: int, height: int) -> Drawn:
        box = Box(columns, height)
        if self._at < len(self._tabs):
            made, span, caret = self._entries(self._tabs[self._at], box.columns)
        else:
            made, span, caret = self._summary(box.columns), (0, 0), None
        head = self._tab_bar(box.columns) if box.height >= _TAB_BAR_BOX_ROWS else []
        footer: list[Row] = []
        if box.height >= _FOOTER_BOX_ROWS:
            footer = key_hints(self._hints(), box.columns) if self.armed else [()]
        room = box.height - len(head) - len(footer)
        self._scroll(len(made), room, span, caret)
        top, end = self._top, self._top + room
        arrows = ("↑" if top else "") + ("↓" if end < len(made) else "")
        more: Row = (("muted", f"{arrows} more (Page Up, Page Down)"),) if arrows else ()
        in_view = self.armed and caret and top <= caret[0] < end
        caret = layout.moved(caret, down=len(head) - top) if in_view else None
        title = text.flat(self._tabs[0].question.header) if self._lone else ""
        return box.around(title or "Question", [*head, *made[top:end], *footer], caret, more, "accent")
