"""What can be known of a model that no catalogue lists: its family's abilities, then its server's word."""

from __future__ import annotations

import time
from contextlib import suppress

from crystalcode.base.errors import UserError
from crystalcode.conversation import Json
from crystalcode.engine.config import known_models
from crystalcode.engine.config.endpoints import OLLAMA_WINDOW, Endpoint
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.known_models import Model
from crystalcode.providers import network
from crystalcode.providers.target import Target

CACHE = "model-facts.json"
CACHE_VERSION = 1
_FRESH_SECONDS = 86_400


def describe(home: Home, endpoint: Endpoint, target: Target) -> tuple[Model, str]:
    """The model, and in a few words where that knowledge is from. Empty words mean that there is none."""
    facts = _asked(target) if network.is_local(target.base_url) else _remembered(home, target)
    return described(endpoint, target.model, facts or {})


def described(endpoint: Endpoint, name: str, facts: Json) -> tuple[Model, str]:
    """Like `describe`, from what the server has said already."""
    relative = None if endpoint.runs_weights else known_models.relative(name)
    model, source = (relative[1], f"like that of {relative[0]}") if relative else (Model(None), "")
    model = model.with_facts(facts)
    if endpoint.protocol == "ollama":
        return model._replace(window=min(model.window or OLLAMA_WINDOW, OLLAMA_WINDOW)), ""
    return model, "as its server lists it" if "window" in facts else source


def _asked(target: Target) -> Json | None:
    from crystalcode.providers import model_list

    return model_list.facts(target)


def _remembered(home: Home, target: Target) -> Json | None:
    """What the server says of a model, kept for a day: a hosted list is large and slow to change."""
    key, now = f"{target.model} at {network.shown(target.base_url)}", time.time()
    # The file is only a cache: whatever is wrong with it, the server is asked.
    with suppress(UserError, KeyError, TypeError, ValueError):
        stored = home.load(CACHE).value
        entry = stored["models"][key]
        if stored["version"] == CACHE_VERSION and 0 <= now - entry["askedAt"] < _FRESH_SECONDS:
            Model(None).with_facts(entry["facts"])
            return dict(entry["facts"])
    if (facts := _asked(target)) is not None:
        entry = {"askedAt": int(now), "facts": facts}
        with suppress(UserError):
            home.update(CACHE, lambda _: {("version",): CACHE_VERSION, ("models", key): entry})
    return facts
