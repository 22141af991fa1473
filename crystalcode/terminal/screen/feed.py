"""Engine events and saved conversations, as transcript entries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from crystalcode.base import wording
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Item, Message, Reasoning, ReasoningDelta, TextDelta
from crystalcode.engine import Controller, Settings
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.snapshot import STRETCH_BYTES, LogFile, PastCall
from crystalcode.terminal import phrases
from crystalcode.terminal.screen import cards
from crystalcode.terminal.screen.cards import ToolCard
from display.paint.stream import MarkdownStream
from display.paint.widgets import Widget
from display.transcript.log import Entry, Log


class _Stream(Record):
    is_reply: bool  # Or else reasoning.
    markdown: MarkdownStream
    entry: Entry


class Feed:
    def __init__(self, log: Log, settings: Callable[[], Settings]) -> None:
        self._log = log
        self._settings = settings
        self._streams: list[_Stream] = []  # Those of the round in progress.
        self._streamed: list[str] = []
        self._running: dict[str, tuple[ToolCard, Entry]] = {}
        self._last_tool: Entry | None = None
        self._message: Entry | None = None
        self._retracted = False

    def add(self, widgets: Sequence[Widget]) -> Entry:
        return self._log.add(lambda: widgets)

    def show(self, event: Event) -> None:
        if isinstance(event, TextDelta | ReasoningDelta):
            self._delta(event)
        elif isinstance(event, events.TurnStarted):
            self._message, self._retracted = self.add(cards.user(event.text)), False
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
            card = ToolCard(
                event.call.name, event.kind, event.summary, self._log.entries[-1:] == [self._last_tool]
            )
            self._last_tool = self._log.add(lambda: card.widgets(self._settings()))
            self._running[event.call.id] = card, self._last_tool
        elif isinstance(event, events.TurnFinished):
            self._end_streams(keep=True)
            if event.stop in phrases.STOPS and not self._retracted:
                self.add(cards.note(phrases.STOPS[event.stop], ("warning", "• "), "warning"))
        elif self._running:
            self._update(event)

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
            card.rule, card.rationale = event.rule, event.rationale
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

    def _thoughts(self, widgets: Callable[[], Sequence[Widget]]) -> Entry:
        return self._log.add(lambda: widgets() if self._settings().verbose_thinking else ())

    def _delta(self, delta: TextDelta | ReasoningDelta) -> None:
        piece, is_text = delta.text, isinstance(delta, TextDelta)
        if is_text:
            self._streamed.append(piece)
        if not self._streams or self._streams[-1].is_reply != is_text:
            if not piece.strip():
                return
            stream = cards.reply() if is_text else cards.thinking()
            entry = self.add(stream.widgets) if is_text else self._thoughts(lambda: stream.widgets)
            self._streams.append(_Stream(is_text, stream, entry))
        self._streams[-1].markdown.feed(piece)

    def _end_streams(self, keep: bool) -> None:
        for _, stream, entry in self._streams:
            stream.finish()
            if not keep:
                self._log.remove(entry)
        self._streams, self._streamed = [], []

    def _settle(self, items: Sequence[Item]) -> None:
        """What was recorded can differ from what streamed, as when a reply turned out to be a call."""
        recorded = "".join(item.text for item in items if isinstance(item, Message))
        same = recorded.strip() == "".join(self._streamed).strip()
        self._end_streams(keep=same)
        if not same:
            self._log.add(lambda: [widget for item in items for widget in self._said(item)])

    def _said(self, item: Item | events.Note) -> Sequence[Widget]:
        if isinstance(item, Reasoning) and item.text.strip() and self._settings().verbose_thinking:
            return cards.thinking(item.text).widgets
        if isinstance(item, events.Note):
            return cards.note(item.message)
        if not (isinstance(item, Message) and item.text.strip()):
            return ()
        if item.role == "summary":
            settings = self._settings()
            shown = settings.show_summary or settings.show_automatic_summary
            return cards.summary(item.text) if shown else cards.note("The context was compacted here.")
        return cards.user(item.text) if item.role == "user" else cards.reply(item.text).widgets

    def replay(self, controller: Controller, file: LogFile, start: int = 0) -> None:
        """Adds a saved conversation. Each stretch of its file is read only when it is scrolled to."""
        for at in range(start, file.size, STRETCH_BYTES):
            self._log.add(
                partial(self._stretch, controller, file.path, (at, min(file.size, at + STRETCH_BYTES)))
            )

    def _stretch(self, controller: Controller, path: str, span: tuple[int, int]) -> list[Widget]:
        try:
            found = controller.transcript(path, span)
        except UserError as error:
            return cards.failure(str(error))
        widgets: list[Widget] = []
        follows_tool = False
        for entry in found:
            if isinstance(entry, PastCall):
                card = ToolCard(entry.call.name, entry.kind, entry.summary, follows_tool)
                card.finish(entry.result)
                widgets += card.widgets(self._settings())
            else:
                widgets += self._said(entry)
            follows_tool = isinstance(entry, PastCall)
        return widgets
