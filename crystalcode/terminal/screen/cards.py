"""How each thing in the transcript looks."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base import wording
from crystalcode.base.wording import counted
from crystalcode.conversation import SUMMARY_HEADING, ToolResult
from crystalcode.engine import Settings
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.commands import Output, Patch, Table, parts_of
from crystalcode.engine.contract.events import ToolKind
from crystalcode.terminal import verbosity
from display.paint import table, text
from display.paint.diff import Diff
from display.paint.rows import Row, Run
from display.paint.stream import MarkdownStream
from display.paint.widgets import GAP, Hanging, Text, Widget, beside, paragraphs

_BAR: Row = (("border", "  │ "),)
_USER_BAR: Row = (("accent", "▌ "),)
# How much is shown. The session keeps the whole.
_USER_LINES = 40
_FOUND_LINES = 4
_FAILURE_LINES = 39
_LIVE_LINES = 8
_DIFF_LINES = 80
_MESSAGE_CHARACTERS = 8000
_SUMMARY_CHARACTERS = 300
_LINE_CHARACTERS = 1000
_STATUS_CHARACTERS = 20  # Of a result's first line, which may give an exit code.
_RULES = {"mode": "auto", "author": "auto", "grant": "granted", "sandbox": "sandboxed"}


def user(message: str) -> list[Widget]:
    lines = message.split("\n")
    shown = "\n".join(lines[:_USER_LINES])[:_MESSAGE_CHARACTERS]
    widgets = paragraphs("user", shown)
    if len(shown) < len(message):
        widgets.append(Text(("muted", f"… {counted(len(message) - len(shown), 'more character')}")))
    return [GAP, *(beside(widget, _USER_BAR) for widget in widgets)]


def reply(source: str = "") -> MarkdownStream:
    return MarkdownStream(source, [GAP])


def thinking(source: str = "") -> MarkdownStream:
    margin: Row = (("", "  "),)
    return MarkdownStream(
        source, [GAP, Text(("thinking", "○ Thinking"))], lambda w: beside(w, margin, "thinking")
    )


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


class ToolCard:
    """A call from its start to its result. It keeps only what it can show, however large those were."""

    def __init__(self, name: str, kind: ToolKind, summary: str, follows_tool: bool) -> None:
        self.rule = self.rationale = self.live = ""
        self._name = name
        self._kind = kind
        self._summary = wording.one_line(summary, _SUMMARY_CHARACTERS)
        self._follows_tool = follows_tool
        self._result: ToolResult | None = None  # Without its text.
        self._lines: list[str] = []
        self._hidden = 0

    def finish(self, result: ToolResult) -> None:
        kind, printed = self._kind, result.text
        self._result, self.live = result._replace(text=printed.partition("\n")[0][:_STATUS_CHARACTERS]), ""
        if kind == "command":
            lines = event_text.excerpt(kind, result._replace(text=_settled(printed)))
            if lines and lines[0].startswith("(exit "):  # The heading says that.
                lines = lines[1:]
        elif kind == "question" and (answers := event_text.answers_in(printed)):
            lines = [", ".join(chosen) or "(no answer)" for chosen in answers]
        else:
            most = _FOUND_LINES if result.ok else _FAILURE_LINES
            lines = printed.split("\n", most + 1)
            if len(lines) > most + 1:  # One more is shown, since saying so would take a line too.
                lines, self._hidden = lines[:most], printed.count("\n") + 1 - most
        self._lines = [line[:_LINE_CHARACTERS] for line in lines]

    def widgets(self, settings: Settings) -> list[Widget]:
        result = self._result
        diff = Diff(result.diff) if result and result.diff else None
        reviewed = self.rule == "review" and settings.verbose_review
        why = [Text(("muted", f"Reviewer: {self.rationale}"))] if reviewed else []
        body = [beside(widget, _BAR) for widget in (*why, *self._body(settings, diff))]
        if not (settings.verbose_calls or (result and not result.ok)):
            return [GAP, *body] if body else []
        head = self._head(settings, diff)
        return [head, *body] if self._follows_tool else [GAP, head, *body]

    def _head(self, settings: Settings, diff: Diff | None) -> Widget:
        result, mark = self._result, ("accent", "● ")
        if result:
            mark = ("success", "✓ ") if result.ok else ("error", "✗ ")
        facts: list[Run] = []
        if diff:
            counts = (("added", "+", diff.added), ("removed", "-", diff.removed))
            facts += [("", " "), *((style, f" {sign}{count}") for style, sign, count in counts if count)]
        if result and not result.ok and result.text.startswith("exit "):
            facts.append(("error", f"  {result.text}"))
        if settings.verbose_approvals and self.rule in _RULES:
            facts.append(("muted", f"  {_RULES[self.rule]}"))
        head = Text(("bold", wording.title(self._name)), ("", f"  {self._summary}".rstrip()), *facts)
        return Hanging(head, (mark,))

    def _body(self, settings: Settings, diff: Diff | None) -> Sequence[Widget]:
        kind, result, is_shell = self._kind, self._result, self._kind == "command"
        if result is None and not settings.verbose_results:
            return []
        if result is None:
            shown = _LIVE_LINES if settings.verbose_commands else 1
            return (
                _clipped(_settled(self.live).rstrip("\n").split("\n")[-shown:]) if self.live.strip() else []
            )
        if not verbosity.shows_result(settings, kind, result) or (result.ok and kind == "todos"):
            return []
        if diff:
            lines = diff.widgets(name_one_file=kind == "patch")
            return [*lines[:_DIFF_LINES], *_more(len(lines) - _DIFF_LINES)]
        if result.ok:
            return [*_clipped(verbosity.folded(settings, kind, self._lines)), *_more(self._hidden)]
        failed = [Text(("" if is_shell else "error", line), words=not is_shell) for line in self._lines]
        return [*failed, *_more(self._hidden)]


def _settled(printed: str) -> str:
    """A progress bar redraws its line after a carriage return; only the last state counts."""
    return text.clean("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in printed.split("\n")))


def _clipped(lines: Sequence[str]) -> list[Widget]:
    return (
        [Text(("muted", "\n".join(line[:_LINE_CHARACTERS] for line in lines)), clipped=True)] if lines else []
    )


def _more(count: int) -> list[Widget]:
    return [Text(("muted", f"… {counted(count, 'more line')}"))] if count > 0 else []
