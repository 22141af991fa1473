"""Engine events and saved conversations, as transcript entries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from crystalcode.base import wording
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Item, Message, Reasoning, ReasoningDelta, TextDelta
from crystalcode.engine import Controller, Settings
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.snapshot import STRETCH_BYTES, LogFile, PastCall, Said
from crystalcode.terminal import phrases
from crystalcode.terminal.screen import cards, tool_cards
from crystalcode.terminal.screen.tool_cards import Folding, ToolCard
from display.paint.stream import MarkdownStream
from display.paint.widgets import GAP, Widget
from display.transcript.log import Entry, Log

_LONGEST_RUN = 50  # Its row is made again at each of its calls.
_Foldings = dict[tuple[int, int], Folding]


class _Stream(Record):
    is_reply: bool  # Or else reasoning.
    markdown: MarkdownStream
    entry: Entry
    pieces: list[str]


class Feed:
    def __init__(self, log: Log, settings: Callable[[], Settings]) -> None:
        self._log = log
        self._settings = settings
        self._streams: list[_Stream] = []  # Those of the round in progress.
        self._streamed: list[str] = []
        self._running: dict[str, tuple[ToolCard, Entry]] = {}
        self._run: list[ToolCard] = []  # The calls of the latest entry that has any.
        self._last_tool: Entry | None = None
        self._last_words: Entry | None = None  # A call stands right under the words that announce it.
        self._message: Entry | None = None
        self._retracted = False

    def add(self, widgets: Sequence[Widget]) -> Entry:
        return self._log.add(lambda: widgets)

    def show(self, event: Event) -> None:
        if isinstance(event, TextDelta | ReasoningDelta):
            self._delta(event)
        elif isinstance(event, events.TurnStarted):
            self._message = self._log.add(partial(cards.user, event.text, Folding())) if event.text else None
            self._retracted = False
        elif isinstance(event, events.ChildEvent) and event.child.in_background:
            if isinstance(ended := event.event, events.TurnFinished):
                how = (
                    "has finished"
                    if ended.stop == "completed"
                    else f"has stopped ({ended.stop.replace('_', ' ')})"
                )
                self.add(cards.note(f"{event.child.agent}: {event.child.label} {how}. F7 shows it."))
        elif isinstance(event, events.TurnRetracted) and self._message:
            self._log.remove(self._message)
            self._retracted = True
        elif isinstance(event, events.RoundFinished):
            self._settle(event.items)
        elif isinstance(event, events.Retrying):
            self._end_streams(keep=False)
            self.add(cards.note(event_text.retrying(event)))
        elif isinstance(event, events.Note):
            self.add(cards.note(event.message))
        elif isinstance(event, events.PursuitChecked | events.PursuitEnded):
            self.add(cards.note(event_text.of_pursuit(event)))
        elif isinstance(event, events.Failure):
            self.add(cards.failure(event.message))
        elif isinstance(event, events.Compacted):
            self._compacted(event)
        elif isinstance(event, events.ToolStarted):
            self._start(event)
        elif isinstance(event, events.TurnFinished):
            self._end_streams(keep=True)
            if event.stop in phrases.STOPS and not self._retracted:
                self.add(cards.note(phrases.STOPS[event.stop], ("warning", "• "), "warning"))
        elif self._running:
            self._update(event)

    def _start(self, event: events.ToolStarted) -> None:
        card, last = ToolCard(event.call.name, event.kind, event.summary), self._log.entries[-1:]
        if not (self._last_tool and last == [self._last_tool] and _joins(self._run, card)):
            self._run, is_tight = [], last in ([self._last_tool], [self._last_words])
            build = partial(self._calls, self._run, is_tight, defaultdict[int, Folding](Folding).__getitem__)
            self._last_tool = self._log.add(build)
        self._run.append(card)
        self._last_tool.changed()
        self._running[event.call.id] = card, self._last_tool

    def _calls(
        self, run: list[ToolCard], is_tight: bool, folding_of: Callable[[int], Folding]
    ) -> list[Widget]:
        settings = self._settings()
        widgets = (
            tool_cards.of_a_run(run, settings, folding_of)
            if run[0].is_lookup
            else run[0].widgets(settings, folding_of(0))
        )
        return widgets if not widgets or (is_tight and settings.verbose_calls) else [GAP, *widgets]

    def _compacted(self, event: events.Compacted) -> None:
        settings = self._settings()
        if event.summary and (settings.show_summary if event.manual else settings.show_automatic_summary):
            self.add(cards.summary(event.summary))
        if event.summary or event.tokens_after < event.tokens_before:
            self.add(cards.note(event_text.compacted(event)))

    def _update(self, event: Event) -> None:
        call_id = next(reversed(self._running))
        if isinstance(event, events.ToolApproved | events.ToolFinished | events.ChildEvent):
            call_id = event.child.call_id if isinstance(event, events.ChildEvent) else event.call.id
        elif isinstance(event, events.ToolOutput):
            call_id = event.call_id
        if call_id not in self._running:
            return
        card, entry = self._running[call_id]
        if isinstance(event, events.ToolApproved):
            card.approve(event.rule, event.rationale)
        elif isinstance(event, events.ToolOutput):
            card.live = event.tail
        elif isinstance(event, events.ChildEvent) and isinstance(step := event.event, events.ToolStarted):
            card.live = f"{wording.title(step.call.name)}  {wording.one_line(step.summary)}"
        elif isinstance(event, events.ToolFinished):
            card.finish(event.result)
            del self._running[call_id]
        else:
            return
        entry.changed()

    def _thoughts(self, stream: MarkdownStream, pieces: list[str], folding: Folding) -> Sequence[Widget]:
        if not self._settings().verbose_thinking:
            return ()
        if self._streams and self._streams[-1].markdown is stream:
            return stream.widgets
        return cards.thought("".join(pieces), folding)

    def _delta(self, delta: TextDelta | ReasoningDelta) -> None:
        piece, is_text = delta.text, isinstance(delta, TextDelta)
        if is_text:
            self._streamed.append(piece)
        if not self._streams or self._streams[-1].is_reply != is_text:
            if not piece.strip():
                return
            if self._streams:  # A thought that has ended folds.
                self._streams[-1].entry.changed()
            stream, pieces = cards.reply() if is_text else cards.thinking(), list[str]()
            entry = (
                self.add(stream.widgets)
                if is_text
                else self._log.add(partial(self._thoughts, stream, pieces, Folding()))
            )
            self._streams.append(_Stream(is_text, stream, entry, pieces))
            self._last_words = entry if is_text or self._settings().verbose_thinking else self._last_words
        self._streams[-1].markdown.feed(piece)
        if not is_text:
            self._streams[-1].pieces.append(piece)

    def _end_streams(self, keep: bool) -> None:
        for _, stream, entry, _ in self._streams:
            stream.finish()
            entry.changed()
            if not keep:
                self._log.remove(entry)
        self._streams, self._streamed = [], []

    def _settle(self, items: Sequence[Item]) -> None:
        """Ends the round's streams, and replaces them if the record differs, as when a reply was a call."""
        recorded = "".join(item.text for item in items if isinstance(item, Message))
        same = recorded.strip() == "".join(self._streamed).strip()
        self._end_streams(keep=same)
        if not same:
            self._last_words = self._log.add(partial(self._all, items, defaultdict(Folding)))

    def _said(self, item: Item | Said, folding: Folding) -> Sequence[Widget]:
        if isinstance(item, Reasoning) and item.text.strip() and self._settings().verbose_thinking:
            return cards.thought(item.text, folding)
        if isinstance(item, events.Note):
            return cards.note(item.message)
        if not (isinstance(item, Message) and item.text.strip()):
            return ()
        if item.role == "summary":
            settings = self._settings()
            shown = settings.show_summary or settings.show_automatic_summary
            return cards.summary(item.text) if shown else cards.note("The context was compacted here.")
        return cards.user(item.text, folding) if item.role == "user" else cards.reply(item.text).widgets

    def replay(self, controller: Controller, file: LogFile, start: int = 0) -> None:
        """Adds a saved conversation. Each stretch of its file is read only when it is scrolled to."""
        for at in range(start, file.size, STRETCH_BYTES):
            span = at, min(file.size, at + STRETCH_BYTES)
            self._log.add(partial(self._stretch, controller, file.path, span, defaultdict(Folding)))

    def _stretch(
        self, controller: Controller, path: str, span: tuple[int, int], foldings: _Foldings
    ) -> list[Widget]:
        try:
            return self._all(controller.transcript(path, span), foldings)
        except UserError as error:
            return cards.failure(str(error))

    def _all(self, found: Iterable[Item | Said], foldings: _Foldings) -> list[Widget]:
        parts: list[list[ToolCard] | Item | Said] = []
        for each in found:
            if not isinstance(each, PastCall):
                parts.append(each)
                continue
            (card := ToolCard(each.call.name, each.kind, each.summary)).finish(each.result)
            card.rule = "" if each.call.id else "own"
            if parts and isinstance(run := parts[-1], list) and _joins(run, card):
                run.append(card)
            else:
                parts.append([card])
        widgets: list[Widget] = []
        for at, (before, part) in enumerate(zip([None, *parts], parts, strict=False)):
            folding_of = partial(_folding_in, foldings, at)
            if isinstance(part, list):
                is_tight = isinstance(before, list | Reasoning) or getattr(before, "role", "") == "assistant"
                widgets += self._calls(part, is_tight, folding_of)
            else:
                widgets += self._said(part, folding_of(0))
        return widgets


def _folding_in(foldings: _Foldings, part: int, card: int) -> Folding:
    return foldings[part, card]


def _joins(run: list[ToolCard], card: ToolCard) -> bool:
    return card.is_lookup and run[0].is_lookup and len(run) < _LONGEST_RUN
