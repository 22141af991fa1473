"""The rounds of one turn, of the main agent or a child: model and tools, until either or a budget ends it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, takewhile

from crystalcode.base import threads
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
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
    unmarked,
)
from crystalcode.engine.agent import calls
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.crew import Member
from crystalcode.engine.agent.repeats import MAX_REPEATED_CALLS, Repeats
from crystalcode.engine.agent.rounds import Round
from crystalcode.engine.compaction import cuts
from crystalcode.engine.contract.budget import LIMIT_STOPS, Budget, ChildBudget
from crystalcode.engine.contract.events import (
    Failure,
    RoundFinished,
    RoundStarted,
    Stop,
    TurnFinished,
    TurnRetracted,
    TurnStarted,
)
from crystalcode.engine.contract.operator import Operator
from crystalcode.engine.models import selector
from crystalcode.engine.store import model_context, reminders
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace import surroundings
from crystalcode.providers.errors import ProviderError

RETRACT = "retract"  # A reason to cancel that also takes an unanswered message back.
MAX_PAUSES_IN_A_ROW = 5
MAX_REMINDERS_IN_A_ROW = 2
MAX_READS_AT_ONCE = 8
_KEEP_CONNECTED_SECONDS = 900
_LOOK_AFTER_SECONDS = 0.03  # By then the request has left, and the model is thinking.
_SMALLER = "Start a new session, or choose a larger window or model."
_ABNORMAL: dict[Finish, tuple[Stop, str]] = {
    "length": ("output_truncated", "The reply reached the output limit. Say continue, or raise maxTokens."),
    "filtered": ("content_filtered", "The provider's content filter stopped the reply ({reason})."),
    "overflow": ("context_overflow", f"The reply filled the model's window. {_SMALLER}"),
    "other": ("failed", "The model stopped for an unexpected reason: {reason}. Try again."),
}


class _Lapse(Record):
    """A reply that is of no use, and is asked for again."""

    reminder: str  # For the model.
    what: str  # For the operator, as is the advice.
    advice: str
    stop: Stop = "failed"


_CUT_OFF = _Lapse(
    reminders.CUT_OFF,
    "The reply was cut off at the output limit",
    "Raise maxTokens, or ask for less.",
    "output_truncated",
)
_EMPTY = _Lapse(reminders.EMPTY, "The model's reply was empty", "Say continue, or choose another model.")
_WRITTEN_CALL = _Lapse(
    reminders.WRITTEN_CALL,
    "The model wrote a tool call as text, which did not run",
    "Choose a model that can use tools.",
)


def hooks_goad(agent: Agent, cancel: Cancel) -> Callable[[], str]:
    """Gives, each time that the model stops, what the hooks send it back to work with."""
    hooks, stops = agent.services.extensions.hooks, count()
    return lambda: hooks.stopped(agent, next(stops), cancel) if hooks else ""


def run_child(agent: Agent, member: Member, text: str, operator: Operator, budget: Budget) -> TurnFinished:
    """Runs a child's turn on the parent's budget. The counts returned are the child's own."""
    agent.thread.cancel = member.cancel

    def steering(is_last: bool = False) -> Message | None:
        if told := unmarked("\n\n".join(member.take(is_last))):
            agent.emit(TurnStarted(told))
        return Message("user", told) if told else None

    def next_message() -> Message | None:
        return reminders.message(told) if (told := goad()) else steering(is_last=True)

    def is_to_end() -> object:
        return (hooks := agent.services.extensions.hooks) and hooks.has_ended_turn

    goad = hooks_goad(agent, member.cancel)
    own = ChildBudget(agent.settings, budget)
    turn = TurnLoop(agent, unmarked(text), operator, member.cancel, own, is_to_end, steering)
    timer = own.time(member.cancel)
    try:
        stop = turn.run(next_message=next_message)
    finally:
        timer.cancel()
    return TurnFinished(stop, turn.model_calls, turn.tool_calls, turn.usage)


@contextmanager
def _kept_connected(agent: Agent) -> Iterator[None]:
    """A server may close an idle connection while tools run or a card waits. It is then opened again."""
    done = threading.Event()

    def keep() -> None:
        for _ in range(_KEEP_CONNECTED_SECONDS):
            if done.wait(1):
                return
            agent.model.connect()

    if agent.model.target.base_url.startswith("https:"):  # With no handshake, there is nothing to save.
        threads.try_start(keep)
    try:
        yield
    finally:
        done.set()


class TurnLoop:
    def __init__(
        self,
        agent: Agent,
        text: str,
        operator: Operator,
        cancel: Cancel,
        budget: Budget,
        follow_up: Callable[[], object],
        news: Callable[[], Message | None],
    ) -> None:
        """`news` gives what the model should read before its next request."""
        self.agent, self.thread, self.model = agent, agent.thread, agent.model
        self.message = Message("user", text)
        self.operator = operator
        self.cancel = cancel
        self.budget = budget
        self.follow_up = follow_up
        self.news = news
        self.model_calls = self.tool_calls = self.pauses = self.reminders = 0
        self.repeats = Repeats()
        self.usage: Usage | None = None

    def run(
        self,
        attach: Callable[[], object] = lambda: None,
        next_message: Callable[[], Message | None] = lambda: None,
    ) -> Stop:
        self.agent.emit(TurnStarted("" if reminders.text_in(self.message) else self.message.text))
        stop: Stop | None = None
        try:
            if not self.agent.parent:
                with suppress(Cancelled):  # The message is then kept or taken back, like any unanswered one.
                    self.agent.services.extensions.settle(self.cancel)
            self.model.warm_up()  # Meanwhile Git looks, for the overview.
            self.agent.take_overview()
            # No compaction could make room for it, and once recorded it would block every later turn.
            self._require_fit(self.thread.prefix_tokens() + model_context.tokens(self.message))
            if not self.agent.parent:
                self.thread.state.driven(by_script=self.agent.services.terms.unattended)
                self._tell_of_surroundings()
                self._tell_news()
            self.thread.state.user_turns += 1
            self.thread.record([self.message], opens_turn=True)
            attach()
            while stop is None:
                stop = self._round()
                if stop == "completed":
                    stop = None  # A check that is interrupted completes nothing.
                    if message := next_message():
                        self.thread.record([message])
                    else:
                        stop = "completed"
            if stop == "completed" and not self.agent.parent:
                self._tidy_up()
        except Cancelled:
            stop = stop or LIMIT_STOPS.get(self.cancel.reason, "interrupted")
            if self.cancel.reason == RETRACT and self.thread.items[-1:] == [self.message]:
                self.thread.retract()
                self.agent.emit(TurnRetracted(self.message.text))
        except ProviderError as error:
            stop = "context_overflow" if error.overflow else "failed"
            self.agent.emit(Failure(f"{error.message} {_SMALLER}" if error.overflow else error.message))
        finally:
            self.thread.record()
            self.thread.log.sync()
        return stop

    def _tell_of_surroundings(self) -> None:
        state, now = self.thread.state, surroundings.present(self.agent.fence.workspace)
        changes, state.surroundings = surroundings.changes(state.surroundings, now), now
        if changes and self.thread.items:
            self.thread.record([reminders.message(changes)])

    def _tell_news(self) -> None:
        if message := self.news():
            self.thread.record([message])

    def _round(self) -> Stop | None:
        """One request and the calls that it brings. None if the turn goes on."""
        self.cancel.check()
        file = self.agent.role.file
        if (file and self.model_calls == file.max_turns) or not self.budget.take(model_calls=1):
            return "model_call_limit_reached"
        self.agent.take_instructions()
        self._tell_news()
        hooks = None if self.agent.parent else self.agent.services.extensions.hooks
        if hooks and (added := hooks.added_message(self.cancel)):
            self.thread.record([reminders.message(added)])
        try:
            self._make_room()
            self.model.shared.admit(self.model.selection, self.cancel)
        except (ProviderError, Cancelled):
            self.budget.take(model_calls=-1)
            raise
        self.model_calls += 1
        self.thread.state.model_calls += 1
        self.agent.emit(RoundStarted(self.thread.context_tokens()))
        if self.model_calls == 1:
            self.agent.look_ahead(_LOOK_AFTER_SECONDS)
        asked = Round(self.agent, self.message, self.cancel)
        reply = asked.ask()

        batch = [item for item in reply.items if isinstance(item, ToolCall)]
        has_words = any(isinstance(item, Message) and item.text.strip() for item in reply.items)
        if reply.finish == "length" and (batch or asked.doubt == "meant" or not has_words):
            self._keep(reply, reply.items)
            self.thread.record([ToolResult(call.id, reminders.CUT_OFF, ok=False) for call in batch])
            return self._ask_again(_CUT_OFF, is_told=bool(batch))
        runs = reply.finish not in _ABNORMAL and self.budget.take(tool_calls=len(batch))
        self._keep(reply, tuple(item for item in reply.items if runs or not isinstance(item, ToolCall)))
        if reply.finish in _ABNORMAL:
            stop, message = _ABNORMAL[reply.finish]
            if reply.finish == "length":  # Some servers drop a cut call without a trace.
                self.thread.record([reminders.message(reminders.CUT_OFF)])
            self.agent.emit(Failure(message.format(reason=reply.reason)))
            return stop
        if not runs:
            return "tool_call_limit_reached"
        self.pauses = self.pauses + 1 if reply.finish == "pause" else 0
        if self.pauses >= MAX_PAUSES_IN_A_ROW:
            raise ProviderError(f"The model paused {MAX_PAUSES_IN_A_ROW} times in a row. Try again.")
        if batch:
            with _kept_connected(self.agent):
                return self._run_batch(batch)
        if self.pauses:
            return None
        if asked.doubt == "meant" or (asked.doubt and not self.reminders):
            return self._ask_again(_WRITTEN_CALL)
        return "completed" if has_words else self._ask_again(_EMPTY)

    def _ask_again(self, lapse: _Lapse, is_told: bool = False) -> Stop | None:
        if not is_told:
            self.thread.record([reminders.message(lapse.reminder)])
        if self.reminders == MAX_REMINDERS_IN_A_ROW:
            self.agent.emit(Failure(f"{lapse.what}, though it was asked again twice. {lapse.advice}"))
            return lapse.stop
        self.reminders += 1
        self.agent.note(f"{lapse.what}. Asking again.")
        return None

    def _make_room(self) -> None:
        settings = self.agent.settings
        if self.thread.state.images and settings.trim:
            from crystalcode.engine.compaction import old_images

            self.thread.trim(old_images.due(self.thread, settings))
        numbers = (settings.micro_turns, settings.micro_tokens, settings.micro_minimum)
        if settings.micro and (slim := cuts.pruned(self.thread.items, self.agent.known_tools, *numbers)):
            self.thread.replace(model_context.unbound(slim))
        if self.thread.context_tokens() <= self.model.limits.ceiling:
            return
        try:
            self._compact(self.message.text)
        except UserError as error:
            # A window that was only inferred is no reason to stop: the server has the last word.
            if not self.model.lessons.window:
                raise ProviderError(f"The context is full. {error}", overflow=True) from None
        self._require_fit(self.thread.context_tokens())

    def _compact(self, request: str) -> None:
        from crystalcode.engine.compaction.compact import compact

        compact(self.agent, "ceiling", self.cancel, request)

    def _tidy_up(self) -> None:
        """Compacts a full context now, rather than when the operator is waiting for the next answer."""
        if self.thread.context_tokens() > self.model.limits.ceiling and self.model.shared.can_spend:
            try:
                self._compact("")
            except UserError as error:
                self.agent.note(str(error))

    def _require_fit(self, tokens: int) -> None:
        window, selection = self.model.target.window, self.model.selection
        limits = selector.limits(window, selection.model.max_tokens, self.agent.settings)
        if tokens > limits.ceiling and window:
            raise ProviderError(
                f"Nothing was sent: the prompt is about {tokens:,} tokens, and {limits.ceiling:,} are "
                f"allowed of the {limits.window:,} in the window of {selection.name}.",
                overflow=True,
            )

    def _keep(self, reply: Reply, items: tuple[Item, ...]) -> None:
        usage = reply.usage
        self.usage = add_usage(self.usage, usage)
        self.budget.spend(usage)
        state = self.thread.state
        state.last_usage, state.context_count = usage, usage.input if usage else 0
        with self.thread.lock:  # A child in the background adds to the same totals.
            state.total_usage = add_usage(state.total_usage, usage)
            self.model.spend(usage, reply.items)
        self.thread.record(items)
        if usage and usage.input:
            # A server that has overflowed before its own count said so is not believed when it counts less.
            least = self.thread.gauge.estimate() if self.model.lessons.window else 0
            self.thread.gauge.measured(max(least, usage.input + usage.output))
        self.agent.emit(RoundFinished(items))

    def _run_batch(self, batch: list[ToolCall]) -> Stop | None:
        """Adjacent `task` calls overlap, and so do adjacent reads. Results keep the calls' order."""
        state, left = self.thread.state, list(batch)
        room, self.reminders = self.model.tail_tokens() - model_context.size(batch), 0
        self.repeats.next_round()
        denials: list[str] = []
        is_last = False
        while left and not (self.cancel.reason or self.repeats.is_endless):
            group = self._next_group(left)
            # A call may take twice an equal share, since most results need far less than theirs.
            share = 2 * room // (len(left) + len(group))
            del left[: len(group)]
            group = [calls.hooked(self.agent, call, self.cancel) for call in group]
            contexts = []
            for call in group:
                self.tool_calls += 1
                state.tool_calls += 1
                state.put("tools", call.name, state.tool_counts.get(call.name, 0) + 1)
                context = calls.start(self.agent, call, self.operator, self.cancel, self.budget, share)
                contexts.append(context._replace(denials=denials))
            for call, result in zip(group, self._results(contexts, group), strict=True):
                result = self.repeats.remarked(call, result, partial(calls.is_waiting, self.agent, call))
                room -= model_context.tokens(result)
                calls.finish(self.agent, call, result)
                is_last |= bool(
                    (tool := self.agent.known_tools.get(call.name)) and tool.ends_turn(result.text)
                )
        if left:
            self.budget.take(tool_calls=-len(left))
            self.thread.record([ToolResult(call.id, calls.NOT_RUN, ok=False) for call in left])
        self.cancel.check()
        if self.repeats.is_endless:
            self.agent.emit(
                Failure(
                    f"The model made the same call {MAX_REPEATED_CALLS} times in a row, with the same "
                    "result. Tell it what to do instead."
                )
            )
            return "repeated_call"
        return "completed" if is_last or self.follow_up() else None

    def _next_group(self, left: list[ToolCall]) -> list[ToolCall]:
        """The calls that start together."""
        if len(left) == 1:
            return left[:1]
        context = calls.context_of(self.agent, left[0], self.operator, self.cancel, self.budget)
        reads = takewhile(partial(calls.may_overlap, self.agent, context), left[:MAX_READS_AT_ONCE])
        return list(takewhile(self._delegates, left)) or list(reads) or left[:1]

    def _delegates(self, call: ToolCall) -> bool:
        return calls.kind_of(self.agent, call) == "task"

    def _results(self, contexts: list[ToolContext], group: list[ToolCall]) -> Iterator[ToolResult]:
        perform = partial(calls.perform, self.agent)
        if len(group) > 1 and all(map(self._delegates, group)):
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(self.agent.settings.agents_at_once) as pool:
                yield from pool.map(perform, contexts, group)
        elif len(group) > 1 and not self.agent.services.extensions.hooks:
            yield from calls.side_by_side(self.agent, contexts, group)
        else:
            yield from map(perform, contexts, group)
