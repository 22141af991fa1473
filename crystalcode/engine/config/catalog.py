"""Reads the provider files and lays them over the built-in providers."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from crystalcode.base import document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.config.endpoints import KEYLESS_PROTOCOLS, OPENAI_URL, Endpoint, built_in
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.known_models import Model, Prices

MAX_PRICE_DOLLARS = 1_000_000
# What a request is made of. `extraBody` may add to it, and not replace it.
_OWN_BODY_FIELDS = "messages input contents system instructions systemInstruction tools stream"


def _prices(value: Any) -> Prices:
    given = {name.lower(): price for name, price in value.items()} if isinstance(value, dict) else {}
    try:
        read = values.number(0, MAX_PRICE_DOLLARS)
        return Prices(
            read(given.get("input")),
            read(given.get("output")),
            read(given.get("cachedinput", given.get("input"))),
            read(given.get("cachewrite", given.get("input"))),
        )
    except ValueError:
        raise ValueError(
            'dollars for a million tokens: {"input": 1, "output": 5, "cachedInput": 0.1}'
        ) from None


def _extra_body(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError('an object of request fields, such as {"seed": 7}')
    if taken := [name for name in _OWN_BODY_FIELDS.split() if name in value]:
        raise ValueError(f"without {taken[0]}, which each request sets for itself")
    return dict(value)


# A file's field, the attribute that it sets, and its reader.
_Fields = dict[str, tuple[str, Callable[[Any], Any]]]
_MODEL_FIELDS: _Fields = {
    "contextWindows": ("budgets", values.list_of(values.token_count)),
    "maxTokens": ("max_tokens", values.count(1)),
    "temperature": ("temperature", values.number(0, 2)),
    "topP": ("top_p", values.number(0, 1)),
    "thinking": ("thinking", values.switch),
    "thinkingEfforts": ("efforts", values.list_of(values.token)),
    "thinkingCanDisable": ("can_stop_thinking", values.switch),
    "serviceTiers": ("tiers", values.list_of(values.token)),
    "speeds": ("speeds", values.list_of(values.token)),
    "imageInput": ("images", values.switch),
    "audioInput": ("audio", values.switch),
    "videoInput": ("video", values.switch),
    "prices": ("prices", _prices),
    "textTools": ("text_tools", values.switch),
}
_ENDPOINT_FIELDS: _Fields = {
    "apiKey": ("key", values.text),
    "apiKeyEnvironment": ("key_variable", values.text),
    "requiresApiKey": ("requires_key", values.switch),
    "organization": ("organization", values.name),
    "project": ("project", values.name),
    "replayReasoningContent": ("replay_reasoning", values.switch),
    "tokenLimit": ("token_limit_field", values.one_of("max_tokens", "max_completion_tokens")),
    "httpHeaders": ("headers", values.headers),
    "extraBody": ("extra_body", _extra_body),
}


def _given(node: Node, fields: _Fields) -> dict[str, Any]:
    return {
        attribute: node[field].require(read)
        for field, (attribute, read) in fields.items()
        if node[field].value not in (None, "")
    }


def provider_files(home: Home) -> list[str]:
    def listing(folder: str) -> list[str]:
        try:
            return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name[0] != "."]
        except OSError as error:
            if not os.path.isdir(folder):
                return []
            raise UserError(f"Cannot read {folder}: {reason(error)}.") from None

    def documents(paths: list[str]) -> list[str]:
        return [path for path in paths if path.lower().endswith(".json") and os.path.isfile(path)]

    top = listing(home.path("providers"))
    found = documents([home.path("providers.json"), *top])
    for category in filter(os.path.isdir, top):
        if not re.fullmatch(values.DIRECTORY_NAME, os.path.basename(category)):
            raise UserError(
                f"{category} is not a valid category. Rename it: a letter, then letters, digits, _, . or -."
            )
        found += documents(listing(category))
    return found


class Catalog:
    def __init__(self, home: Home, config: Node) -> None:
        """`config` is config.json, which may hold providers, and headers for all of them."""
        self.endpoints = built_in()
        self.notes: list[str] = []
        defined: dict[str, Node] = {}
        for root in [document.load(path) for path in provider_files(home)] or [config["providers"]]:
            for name, node in root.members(unique=True):
                if name == "$schema":
                    continue
                if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                    raise node.error("is not a provider name. Use letters, digits, - and _")
                if first := defined.get(name.lower()):
                    raise node.error(f"is defined twice, also in {first.source.path}. Keep one")
                defined[name.lower()] = node
                self._add_provider(name.lower(), node)
        if shared := config["httpHeaders"].get(values.headers, None):
            self.endpoints = [each._replace(headers={**shared, **each.headers}) for each in self.endpoints]

    def of(self, provider: str) -> list[Endpoint]:
        return [endpoint for endpoint in self.endpoints if endpoint.provider == provider]

    def models(self, provider: str) -> list[str]:
        return [model for endpoint in self.of(provider) for model in endpoint.models]

    @property
    def providers(self) -> list[str]:
        return list(dict.fromkeys(endpoint.provider for endpoint in self.endpoints))

    def _add_provider(self, provider: str, node: Node) -> None:
        nodes = node.elements() if isinstance(node.value, list) else [node]
        if not nodes:
            raise node.error("is an empty list. Give it an endpoint, or remove it")
        own: list[Endpoint] = []
        for entry in nodes:
            endpoint = self._endpoint(provider, entry)
            for earlier in own:
                if earlier.protocol == endpoint.protocol:
                    raise entry["protocol"].error("is used twice by this provider. Merge the two endpoints")
                for model in earlier.models.keys() & endpoint.models.keys():
                    raise entry["models"][model].error("is listed twice by this provider. Keep one")
            own.append(endpoint)
        claimed = {model for endpoint in own for model in endpoint.models}
        for inherited in self.of(provider):
            self.endpoints.remove(inherited)
            kept = {name: model for name, model in inherited.models.items() if name not in claimed}
            # OpenAI has two protocols. An entry for either says where its built-in models are reached.
            protocols = ("openai" if provider == "openai" else "", inherited.protocol)
            twin = next((each for protocol in protocols for each in own if each.protocol == protocol), None)
            if twin is None:
                own.append(inherited._replace(models=kept))
            elif twin.protocol != inherited.protocol and twin.base_url.rstrip("/") == OPENAI_URL.rstrip("/"):
                own.append(twin._replace(protocol=inherited.protocol, models=kept))
            else:
                own[own.index(twin)] = twin._replace(models={**twin.models, **kept})
        self.endpoints += own

    def _endpoint(self, provider: str, node: Node) -> Endpoint:
        self.notes += node.misspellings([*_ENDPOINT_FIELDS, "protocol", "baseUri", "models", "options"])
        protocol = node["protocol"].require(values.token)
        if protocol == "script":
            script = os.path.expanduser(node["baseUri"].require(values.name).removeprefix("file://"))
            base_url = os.path.join(os.path.dirname(node.source.path), script)
        else:
            base_url = node["baseUri"].require(values.http_url)
        given = _given(node, _ENDPOINT_FIELDS)
        for name, option in node["options"].members():
            if protocol != "anthropic" or name.lower() != "thinkingdisplay":
                raise option.error("is not an option. The only one is thinkingDisplay, on anthropic")
            given["thinking_display"] = option.require(values.one_of("summarized", "omitted"))
        models = {name: self._model(entry) for name, entry in node["models"].members(unique=True)}
        fresh = Endpoint(provider, protocol, base_url, {}, protocol not in KEYLESS_PROTOCOLS)
        inherited = next((endpoint for endpoint in self.of(provider) if endpoint.protocol == protocol), fresh)
        return inherited._replace(
            base_url=base_url, models=models, fallback_protocol="", address_variable="", **given
        )

    def _model(self, node: Node) -> Model:
        self.notes += node.misspellings([*_MODEL_FIELDS, "contextWindow"])
        window = node["contextWindow"].require(values.token_count)
        model = Model(window, **_given(node, _MODEL_FIELDS))
        if max(model.budgets, default=0) > window:
            raise node["contextWindows"].error(f"must hold nothing above contextWindow, {window}")
        if len(set(model.budgets)) < len(model.budgets):
            raise node["contextWindows"].error("holds one size twice. Keep one")
        return model._replace(budgets=tuple(sorted(model.budgets)))
