"""A plugin's protocol, as a client that the engine can use like any other."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from crystalcode import api
from crystalcode.conversation import (
    Cancel,
    Delta,
    Finish,
    Message,
    Reply,
    TextDelta,
    ToolResult,
    Usage,
    well_formed,
)
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.plugins import model_access, requests
from crystalcode.engine.extensions.plugins.plugin import Illegal, Loaded
from crystalcode.engine.extensions.python_runner import Fault, Late
from crystalcode.engine.models.clients import BUILT_IN_PROTOCOLS
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request, Target

MAX_NAME_CHARACTERS = 64
_CLOSING_SECONDS = 1


def register(host: Host, loaded: Loaded, factory: api.ProtocolFactory, cancel: Cancel) -> list[str]:
    """The names that it got, of those that the catalog uses."""
    used = {
        endpoint.protocol
        for endpoint in (*host.model.shared.catalog.endpoints, host.model.selection.endpoint)
    }
    names = [name for name in sorted({*used, *BUILT_IN_PROTOCOLS}) if len(name) <= MAX_NAME_CHARACTERS]
    claimed = (
        loaded.attempt("can_create", lambda: [name for name in names if factory.can_create(name)], cancel)
        or []
    )
    if built_in := [name for name in claimed if name in BUILT_IN_PROTOCOLS]:
        loaded.note(f"dropped a protocol factory that claims {built_in[0]}, which is built in.")
        return []
    create = partial(_Adapter, host, loaded, factory)
    for name in claimed:
        if host.model.shared.protocols.setdefault(name, create) is not create:
            loaded.note(f"an earlier plugin has the protocol {name} already.")
    return [name for name in claimed if host.model.shared.protocols[name] is create]


def _checked(reply: Any) -> Reply:
    if not (isinstance(reply, Reply) and reply.finish in get_args(Finish) and isinstance(reply.reason, str)):
        raise Illegal("returned no Reply")
    items, usage = requests.checked_items(reply.items), reply.usage
    if any(
        isinstance(item, ToolResult) or (isinstance(item, Message) and item.role != "assistant")
        for item in items
    ):
        raise Illegal("returned an item that is not the assistant's")
    counted = (
        isinstance(usage, Usage) and None not in usage[:2] and all(isinstance(n, int | None) for n in usage)
    )
    if usage is not None and not counted:
        raise Illegal("returned a usage that is no Usage of whole numbers")
    return reply._replace(items=tuple(items), reason=well_formed(reply.reason))


class _Adapter:
    def __init__(self, host: Host, loaded: Loaded, factory: api.ProtocolFactory, target: Target) -> None:
        self._runner = host.runner
        self._loaded = loaded
        self._target = target
        endpoint = api.Endpoint(target.base_url, target.key, model_access.facts(target))

        def create() -> api.Client:
            made = (factory.create_multimodal if endpoint.model.images else factory.create)(endpoint)
            if not isinstance(made, api.Client):
                raise Illegal("made no Client")
            return made

        self._client = self._call(create, loaded.seconds, Cancel())

    def _call(
        self,
        work: Callable[[], Any],
        seconds: float | None,
        cancel: Cancel,
        heard_at: Callable[[], float] | None = None,
    ) -> Any:
        """Calls the plugin, timing only silence if `heard_at`. Raises ProviderError or Cancelled."""
        who = self._loaded.owner.who
        try:
            return self._runner.run(
                who, work, seconds, cancel, passes=(api.ModelError, Illegal), heard_at=heard_at
            )
        except api.ModelError as error:
            failure = ProviderError(
                well_formed(str(error)), retryable=error.retryable, overflow=error.overflow
            )
        except (Fault, Illegal) as fault:
            what = f"{fault}."
            if heard_at and isinstance(fault, Late):
                what = f"sent nothing for {seconds:g} seconds. For a slow model, raise modelTimeoutSeconds."
            message = f"{who}: the protocol {self._target.protocol} {what}"
            failure = ProviderError(message, retryable=isinstance(fault, Late))
        failure.message = self._target.without_secrets(failure.message)
        raise failure

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        cancel.check()
        stop, heard_at, streamed = threading.Event(), 0.0, False

        def hear(delta: Delta) -> None:
            nonlocal heard_at, streamed
            if not (isinstance(delta, Delta) and isinstance(delta.text, str)):
                raise Illegal("emitted something that is no TextDelta or ReasoningDelta")
            heard_at, streamed = time.monotonic(), streamed or isinstance(delta, TextDelta)
            if not stop.is_set():
                emit(delta._replace(text=well_formed(delta.text)))

        def work() -> Reply:
            return _checked(self._client.send(requests.outward(request), hear, stop))

        try:
            reply: Reply = self._call(work, self._target.silence_seconds, cancel, lambda: heard_at)
        finally:
            stop.set()
        for item in () if streamed else reply.items:
            if isinstance(item, Message):
                emit(TextDelta(item.text))
        return reply

    def close(self) -> None:
        self._loaded.attempt("closing a client", self._client.close, Cancel(), _CLOSING_SECONDS)
