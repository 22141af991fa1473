"""How each thing in the transcript looks."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.conversation import ToolCall, ToolResult
from crystalcode.engine import wording
from crystalcode.engine.commands.command import Output, Table
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.tools import planning
from crystalcode.engine.tools.tool import counted
from crystalcode.terminal import verbosity
from display.paint import table, text
from display.paint.diff import Diff
from display.paint.rows import Row, Run
from display.paint.stream import MarkdownStream
from display.paint.widgets import GAP, Hanging, Text, Widget, beside, paragraphs

_BAR: Row = (("border", "  │ "),)
_USER_BAR: Row = (("accent", "▌ "),)
_USER_LINES = 40
_FOUND_LINES = 4
_LIVE_LINES = 8
_DIFF_LINES = 80
_RULES = {"mode": "auto", "grant": "granted"}


def user(message: str) -> list[Widget]:
    lines = message.split("\n")
    shown = "\n".join(lines[:_USER_LINES])[:8000]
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
    return [GAP, Hanging(Text((style, message[:8000])), (mark,))]


def failure(message: str) -> list[Widget]:
    return note(message, ("error", "✗ "), "error")


def output(result: Output) -> list[Widget]:
    widgets: list[Widget] = []
    for part in result if isinstance(result, list) else [result]:
        if isinstance(part, Table):
            widgets += (GAP, table.Table.of(part.headers, part.rows))
        elif part:
            widgets += note(part, style="")
    return widgets


class ToolCard:
    """A call from its start to its result."""

    def __init__(self, call: ToolCall, summary: str, follows_tool: bool) -> None:
        self.call = call
        self.summary = summary
        self.rule = ""
        self.live = ""
        self.result: ToolResult | None = None
        self._follows_tool = follows_tool

    def widgets(self, settings: Settings) -> list[Widget]:
        result = self.result
        diff = Diff(result.diff) if result and result.diff else None
        body = [beside(widget, _BAR) for widget in self._body(settings, diff)]
        if not (settings.verbose_calls or (result and not result.ok)):
            return [GAP, *body] if body else []
        mark = ("accent", "● ") if result is None else ("success", "✓ ") if result.ok else ("error", "✗ ")
        facts: list[Run] = []
        if diff:
            counts = (("added", f" +{diff.added}"), ("removed", f" -{diff.removed}"))
            facts += [("", " "), *(run for run in counts if run[1][2:] != "0")]
        if result and not result.ok and (status := result.text.partition("\n")[0]).startswith("exit "):
            facts.append(("error", f"  {status}"))
        if settings.verbose_approvals and self.rule in _RULES:
            facts.append(("muted", f"  {_RULES[self.rule]}"))
        title = ("bold", wording.title(self.call.name))
        head = Hanging(
            Text(title, ("", f"  {wording.one_line(self.summary, 300)}".rstrip()), *facts), (mark,)
        )
        return [*[GAP] * (not self._follows_tool), head, *body]

    def _body(self, settings: Settings, diff: Diff | None) -> Sequence[Widget]:
        name, result = self.call.name, self.result
        if result is None:
            shown = _LIVE_LINES if settings.verbose_commands else 1
            return (
                _clipped(_settled(self.live).rstrip("\n").split("\n")[-shown:]) if self.live.strip() else []
            )
        if not verbosity.shows_result(settings, name, result) or (result.ok and name == "todowrite"):
            return []
        if diff:
            lines = diff.widgets(name_one_file=name == "apply_patch")
            return [*lines[:_DIFF_LINES], *_more(len(lines) - _DIFF_LINES)]
        if name in wording.SHELL_TOOLS:
            printed = verbosity.result_lines(settings, name, result._replace(text=_settled(result.text)))
            kept = [line[:1000] for line in printed[bool(printed) and printed[0].startswith("(exit ") :]]
            return _clipped(kept) if result.ok else [Text(("", line), words=False) for line in kept]
        if not result.ok:
            return paragraphs("error", result.text[:4000])
        if name == "question" and (answers := planning.answers_in(result.text)):
            return [Text(("", ", ".join(chosen) or "(no answer)")) for chosen in answers]
        found = result.text.split("\n", _FOUND_LINES + 1)
        hidden = result.text.count("\n") + 1 - _FOUND_LINES
        return _clipped(found) if hidden <= 1 else [*_clipped(found[:_FOUND_LINES]), *_more(hidden)]


def _settled(printed: str) -> str:
    """A progress bar redraws its line after a carriage return; only the last state counts."""
    return text.clean("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in printed.split("\n")))


def _clipped(lines: Sequence[str]) -> list[Widget]:
    return [Text(("muted", "\n".join(line[:1000] for line in lines)), clipped=True)] if lines else []


def _more(count: int) -> list[Widget]:
    return [Text(("muted", f"… {counted(count, 'more line')}"))] if count > 0 else []
