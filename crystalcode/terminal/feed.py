"""Engine events and saved conversations, as transcript entries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from crystalcode.conversation import Item, Message, Reasoning, ReasoningDelta, TextDelta, ToolCall, ToolResult
from crystalcode.engine import calls, events, wording
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.events import Event
from crystalcode.engine.session import Session
from crystalcode.terminal import cards, phrases
from crystalcode.terminal.cards import ToolCard
from display.paint.stream import MarkdownStream
from display.paint.widgets import Widget
from display.transcript.log import Entry, Log


class Feed:
    def __init__(self, log: Log, settings: Callable[[], Settings]) -> None:
        self._log = log
        self._settings = settings
        self._streams: list[tuple[type, MarkdownStream, Entry]] = []  # Those of the round in progress.
        self._streamed: list[str] = []
        self._tool: tuple[ToolCard, Entry] | None = None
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
            self.add(cards.note(wording.retrying(event)))
        elif isinstance(event, events.Note):
            self.add(cards.note(event.message))
        elif isinstance(event, events.Failure):
            self.add(cards.failure(event.message))
        elif isinstance(event, events.ToolStarted):
            card = ToolCard(event.call, event.summary, self._follows_tool())
            self._tool = card, self._log.add(lambda: card.widgets(self._settings()))
        elif isinstance(event, events.TurnFinished):
            self._end_streams(keep=True)
            if event.stop in phrases.STOPS and not self._retracted:
                self.add(cards.note(phrases.STOPS[event.stop], ("warning", "• "), "warning"))
        elif self._tool:
            self._update(event, *self._tool)

    def _follows_tool(self) -> bool:
        return self._tool is not None and self._log.entries[-1:] == [self._tool[1]]

    def _update(self, event: Event, card: ToolCard, entry: Entry) -> None:
        if isinstance(event, events.ToolApproved):
            card.rule = event.rule
        elif isinstance(event, events.ToolOutput):
            card.live = event.tail
        elif isinstance(event, events.ToolFinished):
            card.result, card.live = event.result, ""
        else:
            return
        entry.changed()

    def _thoughts(self, widgets: Callable[[], Sequence[Widget]]) -> Entry:
        return self._log.add(lambda: widgets() if self._settings().verbose_thinking else ())

    def _delta(self, delta: TextDelta | ReasoningDelta) -> None:
        piece, is_text = delta.text, isinstance(delta, TextDelta)
        self._streamed += [piece] * is_text
        if not self._streams or self._streams[-1][0] is not type(delta):
            if not piece.strip():
                return
            stream = cards.reply() if is_text else cards.thinking()
            entry = self.add(stream.widgets) if is_text else self._thoughts(lambda: stream.widgets)
            self._streams.append((type(delta), stream, entry))
        self._streams[-1][1].feed(piece)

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
        for item in () if same else items:
            self._said(item)

    def _said(self, item: Item) -> None:
        if isinstance(item, Reasoning) and item.text.strip():
            self._thoughts(lambda: cards.thinking(item.text).widgets)
        elif isinstance(item, Message) and item.text.strip():
            self._log.add(
                lambda: cards.user(item.text) if item.role == "user" else cards.reply(item.text).widgets
            )

    def replay(self, session: Session) -> None:
        """Nothing is parsed or measured until it is scrolled to."""

        def finished(call: ToolCall, result: ToolResult, follows_tool: bool) -> list[Widget]:
            card = ToolCard(call, calls.summary_of(session, call), follows_tool)
            card.result = result
            return card.widgets(self._settings())

        made: dict[str, ToolCall] = {}
        last_tool = None
        for item in session.items:
            if isinstance(item, Message) and (own := calls.own_command(item)):
                made[""], item = own
            if isinstance(item, ToolCall):
                made[item.id] = item
            elif isinstance(item, ToolResult):
                follows_tool = self._log.entries[-1:] == [last_tool]
                last_tool = self._log.add(partial(finished, made[item.call_id], item, follows_tool))
            else:
                self._said(item)
