"""A turn: one user message, then rounds of model and tools until the model stops or a budget ends."""

from __future__ import annotations

import threading
from collections.abc import Callable

from crystalcode.conversation import (
    Cancel,
    Cancelled,
    Finish,
    Item,
    Message,
    Reply,
    ToolCall,
    ToolResult,
    Usage,
    add_usage,
    well_formed,
)
from crystalcode.engine import calls, rounds
from crystalcode.engine.events import (
    Failure,
    RoundFinished,
    RoundStarted,
    Stop,
    TurnFinished,
    TurnRetracted,
    TurnStarted,
)
from crystalcode.engine.operator import Operator
from crystalcode.engine.session import CHARACTERS_PER_TOKEN, Session
from crystalcode.providers.errors import ProviderError

RETRACT = "retract"  # A reason to cancel that also takes an unanswered message back.
_MAX_PAUSES = 5
_SMALLER = "Start a new session, or choose a larger window or model."
_ABNORMAL: dict[Finish, tuple[Stop, str]] = {
    "length": ("output_truncated", "The reply reached the output limit. Say continue, or raise maxTokens."),
    "filtered": ("content_filtered", "The provider's content filter stopped the reply ({reason})."),
    "overflow": ("context_overflow", f"The reply filled the model's window. {_SMALLER}"),
    "other": ("failed", "The model stopped for an unexpected reason: {reason}. Try again."),
}


def run_turn(
    session: Session, text: str, operator: Operator, cancel: Cancel, follow_up: Callable[[], object] = bool
) -> TurnFinished:
    """While `follow_up` says that another message waits, the turn ends after the current batch of calls."""
    return _Turn(session, operator, cancel, follow_up).run(well_formed(text))


class _Turn:
    def __init__(self, session: Session, operator: Operator, cancel: Cancel, follow_up: Callable[[], object]):
        self.session = session
        self.operator = operator
        self.cancel = cancel
        self.follow_up = follow_up
        self.model_calls = self.tool_calls = self.pauses = 0
        self.usage: Usage | None = None

    def run(self, text: str) -> TurnFinished:
        session = self.session
        session.request()  # Notes about instruction files come before the turn.
        session.emit(TurnStarted(text))
        timer = threading.Timer(session.settings.duration or 0, self.cancel.set, ["duration"])
        timer.daemon = True
        if session.settings.duration:
            timer.start()
        stop: Stop | None = None
        try:
            self._check_fit(
                len(text) // CHARACTERS_PER_TOKEN
            )  # Once recorded, it would block every later turn.
            session.state.user_turns += 1
            session.record([Message("user", text)])
            while stop is None:
                stop = self._round()
        except Cancelled:
            stop = "duration_limit_reached" if self.cancel.reason == "duration" else "interrupted"
            if self.cancel.reason == RETRACT and session.items[-1:] == [Message("user", text)]:
                session.retract()
                session.emit(TurnRetracted(text))
        except ProviderError as error:
            stop = "context_overflow" if error.overflow else "failed"
            session.emit(Failure(f"{error.message} {_SMALLER}" if error.overflow else error.message))
        finally:
            timer.cancel()
            session.record()
            session.log.sync()
        finished = TurnFinished(stop, self.model_calls, self.tool_calls, self.usage)
        session.emit(finished)
        return finished

    def _round(self) -> Stop | None:
        session, settings = self.session, self.session.settings
        self.cancel.check()
        if settings.model_calls is not None and self.model_calls >= settings.model_calls:
            return "model_call_limit_reached"
        self._check_fit()
        self.model_calls += 1
        session.state.model_calls += 1
        session.emit(RoundStarted(session.context_tokens()))
        reply = rounds.stream(session, self.cancel)

        batch = [item for item in reply.items if isinstance(item, ToolCall)]
        over_budget = settings.tool_calls is not None and self.tool_calls + len(batch) > settings.tool_calls
        runs = reply.finish not in _ABNORMAL and not over_budget
        self._keep(reply, tuple(item for item in reply.items if runs or not isinstance(item, ToolCall)))
        if reply.finish in _ABNORMAL:
            stop, message = _ABNORMAL[reply.finish]
            session.emit(Failure(message.format(reason=reply.reason)))
            return stop
        if over_budget:
            return "tool_call_limit_reached"
        self.pauses = self.pauses + 1 if reply.finish == "pause" else 0
        if self.pauses >= _MAX_PAUSES:
            raise ProviderError(f"The model paused {_MAX_PAUSES} times in a row. Try again.")
        if not (batch or self.pauses or any(isinstance(i, Message) and i.text.strip() for i in reply.items)):
            session.note("The model ended its turn without a reply.")
        self._run_batch(batch)
        return None if (batch and not self.follow_up()) or self.pauses else "completed"

    def _check_fit(self, more_tokens: int = 0) -> None:
        session = self.session
        if session.target.window and (size := session.context_tokens() + more_tokens) > session.target.window:
            raise ProviderError(
                f"Nothing was sent: the prompt is about {size:,} tokens, and the context window of "
                f"{session.selection.name} holds {session.target.window:,}.",
                overflow=True,
            )

    def _keep(self, reply: Reply, items: tuple[Item, ...]) -> None:
        session, usage = self.session, reply.usage
        self.usage = add_usage(self.usage, usage)
        session.state.last_usage = usage
        session.state.total_usage = add_usage(session.state.total_usage, usage)
        session.record(items)
        if usage and usage.input:
            session.measured(usage.input + usage.output)
        session.emit(RoundFinished(items))

    def _run_batch(self, batch: list[ToolCall]) -> None:
        for index, call in enumerate(batch):
            if self.cancel.reason:
                self.session.record([ToolResult(left.id, calls.NOT_RUN, ok=False) for left in batch[index:]])
                break
            self.tool_calls += 1
            self.session.state.tool_calls += 1
            calls.execute(self.session, call, self.operator, self.cancel)
        if batch:
            self.cancel.check()
