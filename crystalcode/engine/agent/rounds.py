"""One round's request to the model: retried, repaired if it is refused, and its calls taken as meant."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError
from crystalcode.conversation import (
    Cancel,
    Cancelled,
    Delta,
    Item,
    Message,
    Reply,
    TextDelta,
    ToolCall,
    Usage,
)
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Compacted, Retrying, RoundFinished
from crystalcode.engine.models import ladder
from crystalcode.engine.models.ladder import Lessons, Rung, Trial
from crystalcode.engine.models.retry import retried
from crystalcode.engine.store.gauge import Gauge
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Request

if TYPE_CHECKING:
    from crystalcode.engine.agent.repairs import Repairs


class Round:
    def __init__(self, agent: Agent, message: Message, cancel: Cancel) -> None:
        """`message` is the running turn's."""
        self.doubt = ""  # The salvager's, about the reply.
        self._agent, self._thread, self._model = agent, agent.thread, agent.model
        self._message = message
        self._cancel = cancel
        self._repairs: Repairs | None = None
        self._shown: list[str] = []  # The text of the latest attempt that had any.
        self._has_streamed = False  # What is on screen has not been called void.
        self._cut_at = 0  # The count of the latest request that the server cut.
        self._counts_oddly = False

    def ask(self) -> Reply:
        """Gets the model's reply. Raises ProviderError or Cancelled."""
        first = Trial(self._model.lessons, self._thread.items)
        try:
            reply, trial = ladder.climb(first, self._send, self._rungs)
        except (Cancelled, ProviderError) as error:
            self._save_what_there_is()
            if isinstance(error, ProviderError) and error.overflow and self._repairs:
                error.message = f"{error.message} {self._repairs.problem}".rstrip()
            raise
        self._keep(first, trial)
        items = tuple(map(self._tidied, reply.items))
        if not self._agent.is_attended and any(isinstance(item, ToolCall) for item in items):
            from crystalcode.engine.agent.slips.correction import with_plan_as_answer

            items = with_plan_as_answer(self._agent, items)
        return reply._replace(items=items)

    def _save_what_there_is(self) -> None:
        repairs = self._repairs
        if repairs and repairs.was_too_large and repairs.compacted:
            self._adopt(repairs.compacted, "")
        if (text := "".join(self._shown)).strip():  # The operator has read it, so the model must know it too.
            said = (Message("assistant", text),)
            self._thread.record(said)
            self._agent.emit(RoundFinished(said))

    def _rungs(self, error: ProviderError, trial: Trial) -> Iterator[Rung]:
        from crystalcode.engine.agent.repairs import Repairs

        if self._has_streamed and error.refused:
            self._has_streamed = False
            self._agent.emit(Retrying(1, error.message, 0))
        self._repairs = self._repairs or Repairs(self._agent, self._message, self._cancel)
        return self._repairs.rungs(error, trial)

    def _send(self, trial: Trial) -> Reply:
        cancel = self._cancel
        request = self._agent.request()
        if trial.repairs:
            tools = tuple(spec for spec in request.tools if spec.name not in trial.lessons.left_out)
            request = request._replace(items=trial.items, tools=tools)

        def send(request: Request) -> Reply:
            attempt = partial(self._attempt, request, trial.lessons)
            return retried(attempt, self._agent.settings, Settings.retry, cancel, self._agent.emit)

        return self._model.exchange(self._agent.role.base, request, send, cancel)

    def _attempt(self, request: Request, lessons: Lessons) -> Reply:
        shown = list[str]()
        target, self._has_streamed = lessons.applied(self._model.target), False
        try:
            client = self._model.client_for("turn", target)
        except UserError as error:  # Its plugin has gone.
            raise ProviderError(str(error)) from None

        def emit(delta: Delta) -> None:
            if isinstance(delta, TextDelta):
                shown.append(delta.text)
                self._shown = shown
            self._has_streamed = True
            self._agent.emit(delta)

        salvager = Salvager(target, request, emit, self._tool_meant)
        reply = salvager.finish(client.stream(request, salvager.feed, self._cancel))
        self.doubt = salvager.doubt
        if reply.usage and not lessons.counts_oddly:
            self._require_whole(request, reply.usage)
        return reply

    def _require_whole(self, request: Request, usage: Usage) -> None:
        """Some servers drop what does not fit, and answer as if they had read it all."""
        gauge = self._thread.gauge
        if request.items is not gauge.items:
            gauge = Gauge(request.items, self._thread.prefix_tokens())
        if not gauge.is_cut(usage.input):
            return
        if usage.input < 0.7 * self._cut_at:  # It had room for more than this, so this was not cut.
            self._counts_oddly = True
            return
        self._cut_at, self._shown = usage.input, []
        self._model.spend(usage)
        error = ProviderError(
            f"The server read only {usage.input:,} tokens of a longer request. Give the model a larger "
            "context there.",
            overflow=True,
        )
        # It drops whole messages, so its window is the next round figure above what it read.
        read = max(gauge.largest_count, self._thread.gauge.largest_count)
        error.window = (
            power if (power := 1 << (read - 1).bit_length()) <= 1.5 * read else -(-read // 1024) * 1024
        )
        raise error

    def _keep(self, first: Trial, trial: Trial) -> None:
        """What the server accepted becomes the session's."""
        lessons = trial.lessons if trial.repairs else self._model.lessons
        if self._counts_oddly:
            lessons = lessons._replace(counts_oddly=True, window=first.lessons.window)
        self._model.learn(lessons)
        if lessons.left_out != first.lessons.left_out:
            self._agent.refresh()
        if trial.repairs:
            smaller = f" The window is taken to be {self._model.window:,} tokens."
            self._adopt(trial, trial.account() + smaller * (lessons.window != first.lessons.window))
        if (size := self._thread.gauge.estimate()) > lessons.largest_accepted:
            self._model.learn(lessons._replace(largest_accepted=size))

    def _adopt(self, trial: Trial, account: str) -> None:
        """Takes the trial's items for the conversation, and tells the operator in one note."""
        from crystalcode.engine.compaction.compact import text_of

        before = max(self._thread.context_tokens(), self._thread.gauge.estimate())
        if trial.items is not self._thread.items:
            self._thread.replace(list(trial.items), trial.summary)
        if trial.summary and (after := self._thread.context_tokens()) < before:
            self._agent.emit(Compacted(False, before, after, text_of(trial.summary), account))
        elif account:
            self._agent.note(account)

    def _tool_meant(self, name: str) -> str:
        from crystalcode.engine.agent.slips import names

        meant = names.tool_meant(name, tools := self._agent.known_tools)
        listed = {spec.name for spec in self._agent.request().tools}
        return tools[meant].carrier if meant in tools and meant not in listed else meant

    def _tidied(self, item: Item) -> Item:
        """Gives a call an id of its own, and corrects its slips."""
        if not isinstance(item, ToolCall):
            return item
        from crystalcode.engine.agent.slips.correction import corrected

        if not item.id or item.id in self._thread.call_ids:
            item = item._replace(id=f"call_{os.urandom(8).hex()}")
        self._thread.call_ids.add(item.id)
        return corrected(self._agent, item)
