"""A turn of the main agent: the user's message with its attachments, and whoever may send the model back."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from crystalcode.base.errors import Refused
from crystalcode.conversation import (
    Cancel,
    Message,
    ToolCall,
    well_formed,
)
from crystalcode.engine.agent import calls
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.turn_loop import TurnLoop, hooks_goad
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.events import (
    Failure,
    Stop,
    TurnFinished,
    TurnStarted,
)
from crystalcode.engine.contract.operator import Operator
from crystalcode.engine.store import reminders


def _news(agent: Agent) -> Message | None:
    """Tells of the commands and children that have ended in the background."""
    told = [agent.services.crew.news(agent.thread)]
    if agent.shell.tasks:
        from crystalcode.engine.running import tasks

        told.append(tasks.news(agent))
    return reminders.message("\n\n".join(filter(None, told))) if any(told) else None


def run_turn(
    agent: Agent,
    text: str,
    operator: Operator,
    cancel: Cancel,
    follow_up: Callable[[], object] = lambda: False,
    correction: Callable[[], str] = lambda: "",
    command: str = "",
) -> TurnFinished:
    """Runs one turn. While `follow_up` says that a message waits, it ends after the current calls.

    When the model is done, a plugin, a pursuit or text from `correction` may send it back to work. With
    empty `text`, the turn begins with the reports of children that have ended. `command` is the line
    with which `text` starts a skill or a command file.
    """
    if agent.services.rules.refresh():
        agent.thread.drop_prompt(keeps_count=True)
    pursuit = agent.thread.state.pursuit
    is_pursued = bool(pursuit and not pursuit.reason_code)
    budget = Budget(agent.settings, is_pursued)
    timer = budget.time(cancel)
    agent.thread.cancel, hooks, text = cancel, agent.services.extensions.hooks, well_formed(text)
    crew = agent.services.crew
    stop: Stop = "failed"
    is_typed = bool(text) or not crew.has_news(agent.thread)
    text = text if is_typed else reminders.message(crew.news(agent.thread)).text
    # A pursuit's checker must see their work, and some front ends cannot go on between turns.
    awaits_children = is_pursued or not agent.services.terms.can_wake

    def reports() -> str:
        return crew.awaited_news(agent.thread, cancel, lambda: not awaits_children or is_to_end())

    goads: list[Callable[[], str]] = [reports, hooks_goad(agent, cancel)]
    run = None
    if is_pursued:
        from crystalcode.engine.pursuit.loop import Run

        run = Run(calls.context_of(agent, ToolCall("", "", ""), operator, cancel, budget), follow_up)
        goads.append(run.next_message)

    def attach() -> None:
        if command:
            from crystalcode.engine.agent import invocation

            invocation.attach(agent, command, operator, cancel, budget)
        elif "@" in text and is_typed:
            from crystalcode.engine.agent import mentions

            mentions.attach(agent, text, operator, cancel, budget)

    def is_to_end() -> object:
        return follow_up() or (run and run.is_called_off) or (hooks and hooks.has_ended_turn)

    def next_message() -> Message | None:
        if told := next(filter(None, (goad() for goad in goads if not is_to_end())), ""):
            return reminders.message(told)
        if (told := correction()) and run:
            run.reopen()  # The model may change anything again.
        return Message("user", told) if told else None

    try:
        if hooks:
            text = hooks.user_message(text, cancel) if is_typed else text
            hooks.turn_started(text, cancel)
        agent.thread.request_text, agent.thread.command_text = text, ""
        loop = TurnLoop(agent, text, operator, cancel, budget, is_to_end, partial(_news, agent))
        stop = loop.run(attach, next_message)
    except Refused as error:
        agent.emit(TurnStarted(text))
        agent.emit(Failure(str(error)))
    finally:
        timer.cancel()
        if not agent.services.terms.can_wake or cancel.reason == "duration":
            crew.stop_all()
        agent.thread.cancel = Cancel()
        if run:
            run.finish(stop)
        agent.services.undo.turn_ended()
        agent.services.rules.turn_ended()
        if hooks:
            hooks.turn_finished(text, stop, cancel)
    finished = TurnFinished(stop, budget.model_calls, budget.tool_calls, budget.usage)
    agent.emit(finished)
    return finished
