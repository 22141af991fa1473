"""How each thing in the transcript looks, but for calls."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base import wording
from crystalcode.base.wording import counted
from crystalcode.conversation import SUMMARY_HEADING
from crystalcode.engine.contract.commands import Output, Patch, Table, parts_of
from crystalcode.terminal.screen.tool_cards import Folding
from display.paint import table
from display.paint.diff import Diff
from display.paint.rows import Row, Run
from display.paint.stream import MarkdownStream
from display.paint.widgets import GAP, Hanging, Text, Tinted, Widget, beside, paragraphs

_USER_BAR: Row = (("accent", "▌ "),)
_THINKING = ("thinking", "○ Thinking")
_MARGIN: Row = (("", "  "),)
# How much is shown while it is folded.
_USER_LINES = 20
_MESSAGE_CHARACTERS = 8000
_THOUGHT_CHARACTERS = 200


def user(message: str, folding: Folding) -> list[Widget]:
    start = "\n".join(message[:_MESSAGE_CHARACTERS].split("\n")[:_USER_LINES])

    def banded(source: str) -> list[Widget]:
        return [Tinted(beside(widget, _USER_BAR), "user-row") for widget in paragraphs("user", source)]

    if not (rest := message[len(start) :].removeprefix("\n")):
        return [GAP, *banded(start)]
    more = folding.fold((*_USER_BAR, ("muted", f"… {counted(len(rest), 'more character')}")), lambda: rest)
    return [GAP, *banded(start), more, *(banded(rest) if folding.is_open else ())]


def reply(source: str = "") -> MarkdownStream:
    return MarkdownStream(source, [GAP])


def thinking(source: str = "", head: Sequence[Widget] = ()) -> MarkdownStream:
    return MarkdownStream(
        source, head or [GAP, Text(_THINKING)], lambda widget: beside(widget, _MARGIN, "thinking")
    )


def thought(source: str, folding: Folding) -> list[Widget]:
    """Shows thinking that has ended, as one row unless it is opened."""
    if folding.is_open:
        return thinking(source, [GAP, folding.fold((_THINKING,), lambda: source)]).widgets
    gist = wording.one_line(source[: 4 * _THOUGHT_CHARACTERS].replace("**", ""), _THOUGHT_CHARACTERS)
    return [GAP, folding.fold((_THINKING, ("thinking", f" · {gist}")), lambda: source)]


def note(message: str, mark: Run = ("muted", "• "), style: str = "muted") -> list[Widget]:
    return [GAP, Hanging(Text((style, message[:_MESSAGE_CHARACTERS])), (mark,))]


def failure(message: str) -> list[Widget]:
    return note(message, ("error", "✗ "), "error")


def output(result: Output) -> list[Widget]:
    widgets: list[Widget] = []
    for part in parts_of(result):
        if isinstance(part, Table):
            widgets += (GAP, table.Table.of(part.headers, part.rows))
        elif isinstance(part, Patch):
            widgets += Diff(part).widgets()
        elif part:
            widgets += note(part, style="")
    return widgets


def summary(source: str) -> list[Widget]:
    margin: Row = (("border", "│ "),)
    body = source.removeprefix(SUMMARY_HEADING).strip()
    return MarkdownStream(
        body, [GAP, Text(("accent bold", "Earlier context"))], lambda w: beside(w, margin)
    ).widgets
