"""How calls look in the transcript: a row each, or one for a run of reads, with the rest folded behind it."""

from __future__ import annotations

import time
import zlib
from collections.abc import Callable, Sequence
from functools import partial

from crystalcode.base import wording
from crystalcode.base.wording import counted
from crystalcode.conversation import ToolResult, unmarked
from crystalcode.engine import Settings
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.events import ToolKind
from crystalcode.terminal import outcomes
from crystalcode.terminal.screen import bar_rows
from display.paint import links, rows
from display.paint.diff import Diff
from display.paint.rows import Row, Run
from display.paint.stream import MarkdownStream
from display.paint.widgets import Hanging, Text, Widget, beside, paragraphs
from display.transcript.fold import Fold

_BAR: Row = (("border", "  │ "),)
_INDENT: Row = (("", "  "),)
# How much is shown while a call is folded.
_FOUND_LINES = 4
_PRINTED_LINES = 8
_FAILURE_LINES, _FAILURE_CHARACTERS = 6, 1500
_LIVE_LINES = 5
_DIFF_LINES = 12
_LINES_WITH_CONTEXT = 4  # A larger change is its own context.
_NAMED = 4  # Of each kind in a run.
_SUMMARY_CHARACTERS = 300
_KEPT_CHARACTERS = 100_000
_RULES = {"mode": "auto", "author": "auto", "grant": "granted", "rule": "allowed", "sandbox": "sandboxed"}
_VERBS: dict[ToolKind, str] = {"read": "Read", "list": "Listed", "search": "Searched", "todos": "Todos"}


class Folding:
    """Whether one thing is open. It outlives the widgets that are built of that thing."""

    def __init__(self) -> None:
        self.is_open = False

    def _toggle(self) -> None:
        self.is_open = not self.is_open

    def fold(self, head: Row, folded: Callable[[], str], lines: int = 0) -> Fold:
        return Fold(head, counted(lines, "line") * (lines > 1), self.is_open, self._toggle, folded)


class ToolCard:
    """A call from its start to its result."""

    def __init__(self, name: str, kind: ToolKind, summary: str) -> None:
        self.rule = self.rationale = self.live = ""
        self.name, self.kind = name, kind
        self.summary = wording.one_line(summary, _SUMMARY_CHARACTERS)
        self.count = ""  # Of what a search found.
        self._ended: ToolResult | None = None  # Without its text, which is kept packed: few are ever opened.
        self._packed = b""
        self._whole_summary = summary[:_KEPT_CHARACTERS] * (kind == "command" and summary != self.summary)
        self._plan = summary * (kind == "plan")
        self._began = self._seconds = 0.0

    def approve(self, rule: str, rationale: str) -> None:
        self.rule, self.rationale, self._began = rule, rationale, time.monotonic()

    def finish(self, result: ToolResult) -> None:
        self._ended, self.count = result._replace(text=""), outcomes.found(self.kind, result)
        self._packed = zlib.compress(
            unmarked(wording.abridged(result.text, _KEPT_CHARACTERS)).encode("utf-8", "replace"), 1
        )
        self.live, self._seconds = "", self._began and time.monotonic() - self._began

    @property
    def result(self) -> ToolResult | None:
        return self._ended and self._ended._replace(text=zlib.decompress(self._packed).decode())

    @property
    def is_running(self) -> bool:
        return self._ended is None

    @property
    def is_lookup(self) -> bool:
        return self.kind in _VERBS

    @property
    def has_failed(self) -> bool:
        return bool(self._ended and not self._ended.ok)

    @property
    def text(self) -> str:
        """What opening it shows."""
        printed = result.text if (result := self.result) else ""
        if self.kind == "question" and (answers := event_text.answers_in(printed)):
            return "\n".join(", ".join(chosen) or "(no answer)" for chosen in answers)
        if self.kind == "command":
            printed = outcomes.of_command(printed)[1]
        return "\n".join(filter(None, (self._whole_summary, printed.strip("\n"))))

    def linked(self, style: str) -> str:
        """The style, with a link if the summary is the path of a file in the workspace."""
        address = links.FILES.address(self.summary) if self.kind in ("read", "list", "edit", "patch") else ""
        return rows.linked(style, address) if address else style

    def head(self, settings: Settings, *facts: Run) -> Row:
        """The call's row. Its outcome comes before what is least missed when the row is cut."""
        what: Row = (
            ("bold", wording.title(self.name)),
            ("", " " * bool(self.summary)),
            (self.linked(""), self.summary),
        )
        if self.kind == "command":
            what = (("muted", "$ "), ("", self.summary))
        remarks = [bar_rows.duration(self._seconds) * (self._seconds >= 1)]
        remarks.append(_RULES.get(self.rule, "") * settings.verbose_approvals)
        return (_mark([self]), *what, *facts, *(("muted", f" · {each}") for each in remarks if each))

    def widgets(self, settings: Settings, folding: Folding) -> list[Widget]:
        result = self.result
        if self._plan:
            return self._proposal(result)
        reviewed = self.rule == "review" and settings.verbose_review
        why = _barred([Text(("muted", f"Reviewer: {self.rationale}"))] * reviewed)
        if result is None:
            live = self.live.strip("\n").split("\n")[-_LIVE_LINES:] if self.live.strip() else []
            head, body = _wrapped(self.head(settings)), _clipped(live * settings.verbose_results)
        elif not result.ok:
            head, body = self._failure(settings, folding, result)
        elif result.diff:
            head, body = self._change(settings, folding, Diff(result.diff))
        else:
            head, body = self._success(settings, folding, result)
        return [head, *why, *body] if settings.verbose_calls or self.has_failed else [*why, *body]

    def _proposal(self, result: ToolResult | None) -> list[Widget]:
        """Shows a plan, never folded or hidden. Until it is answered, its card shows it instead."""
        if result is None:
            return [Text(_mark([self]), ("bold", "Plan"))]
        mark = _mark([self]) if result.text.startswith(event_text.PLAN_APPROVED) else ("muted", "○ ")
        head = _wrapped((mark, ("bold", "Plan"), ("muted", f" · {event_text.plan_outcome(result)}")))
        plan = event_text.plan_in(self._plan, result)
        return MarkdownStream(plan, [head], lambda widget: beside(widget, _BAR)).widgets

    def _fold(self, folding: Folding, head: Row) -> Fold:
        return folding.fold(head, lambda: self.text, self.text.count("\n") + 1)

    def _failure(
        self, settings: Settings, folding: Folding, result: ToolResult
    ) -> tuple[Widget, list[Widget]]:
        if refusal := outcomes.declined(result):
            return _wrapped(self.head(settings, ("error", f" · {refusal}"))), []
        status, output = outcomes.of_command(result.text) if self.kind == "command" else ("", "")
        head = self.head(settings, *[("error", f" · {status}")] * bool(status))
        lines = (
            outcomes.telling_lines(output)
            if status
            else self.text[:_FAILURE_CHARACTERS].split("\n")[:_FAILURE_LINES]
        )
        shown = _barred([Text(("" if status else "error", line), words=not status) for line in lines])
        if "\n".join(lines).split() == self.text.split():
            return _wrapped(head), shown
        shown = _barred([Text(("", "\n".join(lines)), clipped=True)]) if status else shown
        return self._fold(folding, head), _whole(self.text) if folding.is_open else shown

    def _change(self, settings: Settings, folding: Folding, diff: Diff) -> tuple[Widget, list[Widget]]:
        head = self.head(settings, ("", " "), *diff.counts)
        lines = partial(diff.widgets, self.kind == "patch" and diff.files != [self.summary])
        brief = (
            lines(context=int(diff.added + diff.removed <= _LINES_WITH_CONTEXT))
            if settings.verbose_results
            else []
        )
        if len(brief) > _DIFF_LINES:
            brief = [
                *brief[:_DIFF_LINES],
                Text(("muted", f"… {diff.cut or counted(len(brief) - _DIFF_LINES, 'more line')}")),
            ]
        shown = lines() if folding.is_open else brief
        unified = self._ended.diff if self._ended else ""
        fold = folding.fold(head, lambda: "\n".join(widget.source for widget in Diff(unified).widgets(False)))
        return fold, [beside(widget, _INDENT) for widget in shown]

    def _success(
        self, settings: Settings, folding: Folding, result: ToolResult
    ) -> tuple[Widget, list[Widget]]:
        text, facts = self.text, list[Run]()
        lines = text.split("\n") if text else []
        is_shown = outcomes.shows_result(settings, self.kind, result) and self.kind != "todos"
        if not is_shown:
            shown = list[str]()
        elif self.kind in ("command", "background") and not (settings.verbose_commands or self.rule == "own"):
            last = outcomes.last_line(outcomes.of_command(result.text)[1])
            facts += [("muted", f" · {last}")] * bool(last)
            shown = [] if settings.verbose_calls else lines[-1:]
        else:
            shown = lines[-_PRINTED_LINES:] if self.kind == "command" else lines[:_FOUND_LINES]
        if self.count:
            facts.append(("muted", f" ({self.count})"))
        head = self.head(settings, *facts)
        if not text or (self.kind == "question" and is_shown):
            return _wrapped(head), _whole(text)
        return self._fold(folding, head), _whole(text) if folding.is_open else _clipped(shown)


def of_a_run(
    cards: Sequence[ToolCard], settings: Settings, folding_of: Callable[[int], Folding]
) -> list[Widget]:
    """Calls that follow one another and only look. `folding_of` gives a card's, or for -1 the run's."""
    quiet = [card for card in cards if not (card.has_failed or card.rule == "review")]
    if settings.verbose_tools or not settings.verbose_calls:
        quiet = []
    apart = [
        widget
        for at, card in enumerate(cards)
        if card not in quiet
        for widget in card.widgets(settings, folding_of(at))
    ]
    if not (quiet := [card for card in quiet if not (card.kind == "todos" and settings.todo_bar)]):
        return apart
    head: list[Run] = [_mark(quiet)]
    for kind in dict.fromkeys(card.kind for card in quiet):
        group = (card for card in quiet if card.kind == kind)
        named = list({_subject(card): card for card in group}.items())[-1 if kind == "todos" else 0 :]
        head += (("muted", " · " * (len(head) > 1)), ("bold", _VERBS[kind]))
        for at, (subject, card) in enumerate(named[:_NAMED]):
            head += (("muted", ", " if at else " "), (card.linked("muted"), subject))
        head.append(("muted", f" and {len(named) - _NAMED} more" * (len(named) > _NAMED)))
    folding = folding_of(-1)
    opened = [
        beside(widget, _INDENT)
        for card in (quiet if folding.is_open else ())
        for widget in (_wrapped(card.head(settings)), *_whole(card.text))
    ]
    return [
        folding.fold(tuple(head), lambda: "\n".join(f"{card.summary}\n{card.text}" for card in quiet)),
        *opened,
        *apart,
    ]


def _subject(card: ToolCard) -> str:
    if card.kind == "search":
        return f'"{wording.one_line(card.summary, 40)}"' + f" ({card.count})" * bool(card.count)
    return card.summary.rpartition("/")[2] if card.kind == "read" else card.summary


def _mark(cards: Sequence[ToolCard]) -> Run:
    if any(card.is_running for card in cards):
        return "accent", "● "
    return ("error", "✗ ") if any(card.has_failed for card in cards) else ("success", "✓ ")


def _wrapped(head: Row) -> Widget:
    return Hanging(Text(*head[1:]), head[:1])


def _barred(widgets: Sequence[Widget]) -> list[Widget]:
    return [beside(widget, _BAR) for widget in widgets]


def _whole(text: str) -> list[Widget]:
    return _barred(paragraphs("", text, words=False) if text else ())


def _clipped(lines: Sequence[str]) -> list[Widget]:
    return _barred([Text(("muted", "\n".join(line[:1000] for line in lines)), clipped=True)] if lines else ())
