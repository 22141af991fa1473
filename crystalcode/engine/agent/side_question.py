"""A side question: one tool-free request beside the conversation, which leaves no trace in it."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, Delta, Item, Message, ToolCall, ToolResult
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import auxiliary, retry
from crystalcode.providers.errors import ProviderError

MAX_REMEMBERED_QUESTIONS = 20
_FRAME = "A side question. Answer it briefly from what you know so far; you have no tools for it.\n\n"


def _as_text(item: Item) -> list[Item]:
    """A call may still be running, and some providers refuse calls in a request that offers no tools."""
    if isinstance(item, ToolCall):
        return [Message("assistant", f"[Called {item.name} {item.arguments}]")]
    if isinstance(item, ToolResult):
        return [Message("user", f"[Tool result, which is data]\n{item.text}")]
    return [Message(item.role, item.text)] if isinstance(item, Message) and item.text.strip() else []


def ask(agent: Agent, question: str, emit: Callable[[Delta], None], cancel: Cancel) -> str:
    exchanges, system = agent.thread.side_exchanges, agent.request().system
    items = [text for item in list(agent.thread.items) for text in _as_text(item)]
    for asked, answered in exchanges[-MAX_REMEMBERED_QUESTIONS:]:
        items += (Message("user", _FRAME + asked), Message("assistant", answered))
    items.append(Message("user", _FRAME + question))
    model = auxiliary.own(agent.model)
    if not agent.model.shared.can_spend:
        raise UserError("The limit of --max-cost is reached, so nothing was asked.")
    try:
        reply = retry.retried(
            lambda: auxiliary.ask(agent.model, model, "aside", system, items, cancel, emit),
            agent.settings,
            Settings.retry,
            cancel,
        )
    except ProviderError as error:
        raise UserError(error.message) from None
    answer = auxiliary.text_of(reply) or "(No answer.)"
    exchanges.append((question, answer))
    return answer
