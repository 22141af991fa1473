"""With no key yet: offers what this machine already has. The only place that looks for local servers."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from crystalcode.base.errors import UserError, WantsDemo
from crystalcode.base.record import Record
from crystalcode.engine.config import credentials
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.endpoints import LOCAL_SERVERS, Endpoint
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.operator import Dialogue, Option
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice, Selection
from crystalcode.providers import model_list, network
from crystalcode.providers.errors import ProviderError


class _Offer(Record):
    option: Option
    take: Callable[[], Choice | None]  # None if the operator backs out.


def set_up(
    wanted: Endpoint,
    asked: Choice,
    catalog: Catalog,
    settings: Settings,
    dialogue: Dialogue,
    note: Callable[[str], None],
) -> Selection:
    offers = _Picker(catalog, settings.home, dialogue, note, wanted.provider, asked.model).offers()
    title = f"There is no API key for {wanted.provider} yet. Choose how to start."
    while (index := dialogue.choose(title, [offer.option for offer in offers])) is not None:
        try:
            if choice := offers[index].take():
                selection = selector.select(choice, catalog, settings, note)
                _remember(selection, settings, note)
                return selection
        except (UserError, ProviderError) as error:
            note(str(error))
    raise credentials.MissingKey(settings.home, wanted)


def _remember(selection: Selection, settings: Settings, note: Callable[[str], None]) -> None:
    try:
        settings.save({Settings.provider: selection.endpoint.provider, Settings.model: selection.name})
    except UserError as error:
        note(f"{error} The choice holds until you quit.")


class _Picker(Record):
    catalog: Catalog
    home: Home
    dialogue: Dialogue
    note: Callable[[str], None]
    wanted_provider: str
    wanted_model: str | None

    def offers(self) -> list[_Offer]:
        offers: list[_Offer] = []
        for endpoint in self._keyed():
            if source := credentials.source(self.home, endpoint):
                option = Option(f"Use {endpoint.provider}", f"with the key in {source}")
                offers.append(_Offer(option, partial(self._model_of, endpoint.provider)))
        servers = [self.catalog.of(provider)[0] for provider in LOCAL_SERVERS]
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(self._installed, servers))
        for endpoint, installed in zip(servers, answers, strict=True):
            if installed is not None:
                option = Option(
                    f"Use {LOCAL_SERVERS[endpoint.provider]}",
                    f"running at {network.shown(endpoint.base_url)}",
                )
                offers.append(_Offer(option, partial(self._local_model, endpoint, installed)))
        offers.append(_Offer(Option("Enter an API key", "saved for your eyes only"), self._take_key))
        offers.append(_Offer(Option("Watch the demo", "a scripted model fixes a small project"), _demo))
        return offers

    def _keyed(self) -> list[Endpoint]:
        endpoints = [self.catalog.of(provider)[0] for provider in self.catalog.providers]
        return sorted(
            (e for e in endpoints if e.requires_key), key=lambda e: e.provider != self.wanted_provider
        )

    def _model_of(self, provider: str) -> Choice | None:
        if self.wanted_model and provider == self.wanted_provider:
            return Choice(provider, self.wanted_model)
        names = self.catalog.models(provider)
        if not names:
            name = self.dialogue.ask(f"Model id at {provider}")
            return Choice(provider, name.strip()) if name and name.strip() else None
        index = self.dialogue.choose("Which model?", [Option(name) for name in names]) if names[1:] else 0
        return None if index is None else Choice(provider, names[index])

    def _local_model(self, endpoint: Endpoint, installed: list[str]) -> Choice | None:
        missing = [
            name for name in endpoint.models if name not in installed and endpoint.protocol == "ollama"
        ]
        options = [*map(Option, installed), *(Option(name, "download it now") for name in missing)]
        if not options:
            raise UserError(
                f"The server at {network.shown(endpoint.base_url)} has no model loaded. Start it with one."
            )
        index = self.dialogue.choose("Which model?", options) if missing or options[1:] else 0
        if index is None:
            return None
        name = options[index].label
        if name in missing:
            target = selector.with_access(self.home, endpoint, name).bare_target
            model_list.pull(target, self.dialogue.progress, self.dialogue.cancel)
        return Choice(endpoint.provider, name)

    def _take_key(self) -> Choice | None:
        providers = [endpoint.provider for endpoint in self._keyed()]
        index = self.dialogue.choose("Whose key?", [Option(provider) for provider in providers])
        if index is None or not (key := (self.dialogue.ask("API key", secret=True) or "").strip()):
            return None
        provider = providers[index]
        credentials.checked(key, "what you entered")
        try:
            credentials.save(self.home, provider, key)
            self.note(f"The key is saved in {self.home.path('credentials.json')}.")
        except UserError as error:
            os.environ[credentials.variable(provider)] = key
            self.note(f"{error} The key holds until you quit.")
        return self._model_of(provider)

    def _installed(self, endpoint: Endpoint) -> list[str] | None:
        try:
            found = model_list.models(selector.with_access(self.home, endpoint).bare_target)
        except UserError:
            return None
        return None if found is None else list(found)


def _demo() -> Choice | None:
    raise WantsDemo
