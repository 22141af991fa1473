"""The operator's models, as a plugin may see and call them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode import api
from crystalcode.base import threads
from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, Cancelled, Delta, Reply
from crystalcode.engine.config.setting import AuxiliarySettings
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import auxiliary
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Client, Request, Target

if TYPE_CHECKING:
    from crystalcode.engine.extensions.host import Host
    from crystalcode.engine.extensions.plugins.plugin import Loaded

_POLL_SECONDS = 0.05


def facts(target: Target) -> api.ModelFacts:
    return api.ModelFacts(
        target.provider,
        target.protocol,
        target.model,
        target.max_window,
        target.max_tokens,
        target.temperature,
        target.top_p,
        "image" in target.inputs,
        "audio" in target.inputs,
        "video" in target.inputs,
        target.thinking,
        target.tier,
        target.speed,
    )


def _viewed(found: auxiliary.AuxiliaryModel) -> api.ModelFacts:
    return facts(found.target)._replace(max_tokens=found.selection.model.max_tokens)


class View:
    def __init__(self, host: Host) -> None:
        self._host = host

    @property
    def session(self) -> api.ModelFacts:
        return _viewed(auxiliary.own(self._host.model))

    @property
    def review(self) -> api.ModelFacts | None:
        try:
            found = auxiliary.chosen(self._host.model, Settings.reviewer, "reviewer")
        except UserError:
            return None
        return found and _viewed(found)


def _require_loaded(loaded: Loaded) -> None:
    """A thread may outlive its plugin, and must not go on spending."""
    if loaded.closed:
        raise api.ModelError("This plugin has been unloaded.")


class _Lent(api.Client):
    def __init__(self, loaded: Loaded, client: Client, target: Target) -> None:
        self._loaded = loaded
        self.client = client
        self._target = target
        self._lock = threading.Lock()  # It is one connection.

    def send(
        self,
        request: api.ModelRequest,
        emit: Callable[[Delta], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Reply:
        _require_loaded(self._loaded)
        cancel, done, tools = Cancel(), threading.Event(), tuple(request.tools)
        if request.images and "image" not in self._target.inputs:
            raise api.ModelError(f"{self._target.model} takes no images.")

        def watch(stop: threading.Event) -> None:
            while not done.is_set():
                if stop.wait(_POLL_SECONDS):
                    cancel.set()
                    return

        if stop:
            threads.start(watch, stop)
        inward = Request(
            request.system, tools, list(request.items), request.images.get if request.images else None
        )
        salvager = Salvager(self._target, inward, emit or (lambda delta: None))
        try:
            with self._lock:
                return salvager.finish(self.client.stream(inward, salvager.feed, cancel))
        except ProviderError as error:
            raise api.ModelError(error.message, retryable=error.retryable, overflow=error.overflow) from None
        except Cancelled:
            raise api.ModelError("The request was stopped.") from None
        finally:
            done.set()


class Clients:
    def __init__(self, host: Host, loaded: Loaded) -> None:
        self._host = host
        self._loaded = loaded
        self._lock = threading.RLock()
        self._lent: dict[str, _Lent] = {}

    def _client(self, role: str, target: Target) -> api.Client:
        _require_loaded(self._loaded)
        with self._lock:
            try:
                target = self._host.model.shared.lessons_of(target).applied(target)
                client = self._host.model.client_for(f"plugin {self._loaded.name} {role}", target)
            except UserError as error:
                raise api.ModelError(str(error)) from None
            if role not in self._lent or self._lent[role].client != client:
                self._lent[role] = _Lent(self._loaded, client, target)
            return self._lent[role]

    def _side(self, role: str, group: AuxiliarySettings) -> api.Client | None:
        try:
            found = auxiliary.chosen(self._host.model, group, role)
        except UserError as error:
            raise api.ModelError(str(error)) from None
        return found and self._client(role, found.target)

    @property
    def session(self) -> api.Client:
        return self._client("session", self._host.model.target)

    @property
    def images(self) -> api.Client | None:
        if self._host.model.selection.model.images:
            return self._client("images", self._host.model.target)
        return self._side("imageModel", Settings.describer)

    @property
    def review(self) -> api.Client | None:
        return self._side("reviewer", Settings.reviewer)

    @property
    def independent_review(self) -> bool:
        switch = Settings.reviewer.enabled
        return bool(switch and self._host.settings[switch])
