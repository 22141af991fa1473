"""One request to the model, retried while the fault looks passing."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from crystalcode.conversation import (
    Cancel,
    Cancelled,
    Delta,
    Item,
    Message,
    Reply,
    TextDelta,
    ToolCall,
)
from crystalcode.engine.config.setting import RetrySettings
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.errors import UserError
from crystalcode.engine.events import Emit, Retrying, RoundFinished
from crystalcode.providers import wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Request

if TYPE_CHECKING:
    from crystalcode.engine.session import Session

T = TypeVar("T")
MAX_RETRY_AFTER_SECONDS = 3600
MAX_TOOL_NAME_CHARACTERS = 64


def retried(
    attempt: Callable[[], T],
    settings: Settings,
    policy: RetrySettings,
    cancel: Cancel,
    emit: Emit = lambda _: None,
) -> T:
    """Raises ProviderError or Cancelled."""
    number = 0
    while True:
        try:
            return attempt()
        except ProviderError as error:
            number += 1
            if not (error.retryable and settings[policy.enabled] and number <= settings[policy.times]):
                raise
            delay = backoff(settings, policy, number) if error.retry_after is None else error.retry_after
            if (error.retry_after or 0) > MAX_RETRY_AFTER_SECONDS:
                error.message += f" The server asks for a wait of {delay / 3600:.1f} hours; resume then."
                raise
            emit(Retrying(number, error.message, delay))
        cancel.sleep(delay)


def backoff(settings: Settings, policy: RetrySettings, attempt: int) -> float:
    import random

    delay = settings[policy.delay] * settings[policy.factor] ** (attempt - 1)
    jitter = random.uniform(-settings[policy.jitter], settings[policy.jitter])
    return round(min(delay * (1 + jitter), settings[policy.cap]), 3)


def stream(session: Session, cancel: Cancel) -> Reply:
    def send(request: Request) -> Reply:
        attempt = partial(_attempt, session, request, cancel)
        return retried(attempt, session.settings, Settings.retry, cancel, session.emit)

    request, hooks = session.request(), session.extensions.hooks
    return hooks.exchange(session, session.role.base, request, send, cancel) if hooks else send(request)


def _attempt(session: Session, request: Request, cancel: Cancel) -> Reply:
    shown = []
    try:
        client = session.client_for("turn", session.target)
    except UserError as error:  # Its plugin has gone.
        raise ProviderError(str(error)) from None

    def emit(delta: Delta) -> None:
        if isinstance(delta, TextDelta):
            shown.append(delta.text)
        session.emit(delta)

    salvager = Salvager(session.target, request.tools, emit)
    try:
        reply = salvager.finish(client.stream(request, salvager.feed, cancel))
    except Cancelled:
        if (text := "".join(shown)).strip():  # The operator has read it, so the model must know it too.
            said = (Message("assistant", text),)
            session.record(said)
            session.emit(RoundFinished(said))
        raise
    return reply._replace(items=tuple(_tidied(session, item) for item in reply.items))


def _tidied(session: Session, item: Item) -> Item:
    """Gives a call an id of its own, a name, and JSON arguments even if it came as free text."""
    if not isinstance(item, ToolCall):
        return item
    if not item.id or item.id in session.call_ids:
        item = item._replace(id=f"call_{os.urandom(8).hex()}")
    session.call_ids.add(item.id)
    tool = session.registry.tools.get(item.name)
    if tool and tool.spec.text_argument and item.arguments.lstrip()[:1] not in ("{", '"', ""):
        item = item._replace(arguments=wire.arguments_text({tool.spec.text_argument: item.arguments}))
    if tool is None:  # Providers refuse a history that holds an ill-formed name.
        name = "".join(
            c if c.isascii() and (c.isalnum() or c in "_-") else "_"
            for c in item.name[:MAX_TOOL_NAME_CHARACTERS]
        )
        item = item._replace(name=name or "unnamed")
    return item
