"""Asks a server which models it has and what they can do, and has Ollama pull one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from typing import Any
from urllib.parse import quote

from crystalcode.conversation import Cancel, Json
from crystalcode.providers import errors, network, wire
from crystalcode.providers.client import HttpClient
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.framing import Framer
from crystalcode.providers.protocols import PROTOCOLS
from crystalcode.providers.target import EFFORTS, Target

PROBE_SECONDS = 3
_PAGES = 20


def _client(target: Target, seconds: float | None = PROBE_SECONDS) -> closing[HttpClient]:
    return closing(PROTOCOLS[target.protocol](target._replace(silence_seconds=seconds)))


def _ask(client: HttpClient, path: str, question: Json | None = None) -> Json:
    """The answer, or nothing: servers differ in what they can be asked."""
    try:
        with client.open(path, wire.dumps(question) if question else None, Cancel()) as body:
            answer = wire.loads(b"".join(body))
    except (ProviderError, ValueError):
        return {}
    return {"data": answer} if isinstance(answer, list) else answer if isinstance(answer, dict) else {}


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _count(*values: Any) -> int | None:
    return next((value for value in values if type(value) is int and value > 0), None)


def _switch(*values: Any) -> bool | None:
    return next((value for value in values if isinstance(value, bool)), None)


def _holds(listed: Any, word: str) -> bool | None:
    return word in listed if isinstance(listed, list) else None


def _prices(pricing: Any) -> list[float] | None:
    """Dollars for a million tokens. OpenRouter's are text, for one token, and below zero if they vary."""
    names = ("prompt", "completion", "input_cache_read", "input_cache_write")
    try:
        rates = [round(float(pricing.get(name) or pricing["prompt"]) * 1e6, 9) for name in names]
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return rates if all(0 <= rate < 1e6 for rate in rates) else None


def _facts(entry: Json) -> Json:
    """What is stated, in any server's way, under the names of the catalogue's fields."""
    can = entry.get("capabilities")
    windows = ("context_length", "context_window", "max_context_length", "max_model_len", "max_input_tokens")
    lengths = [n for name, n in (_at(entry, "model_info") or {}).items() if name.endswith(".context_length")]
    efforts = [effort for effort in EFFORTS if _at(can, "effort", effort, "supported") is True]
    facts = {
        "window": _count(
            _at(entry, "meta", "n_ctx"), *map(entry.get, (*windows, "inputTokenLimit")), *lengths
        ),
        "max_tokens": _count(
            _at(entry, "top_provider", "max_completion_tokens"),
            *map(entry.get, ("max_completion_tokens", "max_output_tokens", "max_tokens", "outputTokenLimit")),
        ),
        "images": _switch(
            _at(can, "image_input", "supported"),
            _at(can, "vision"),
            _holds(can, "vision"),
            _holds(_at(entry, "architecture", "input_modalities"), "image"),
        ),
        "thinking": _switch(
            _at(can, "thinking", "supported"),
            entry.get("thinking"),
            _holds(can, "thinking"),
            _holds(entry.get("supported_parameters"), "reasoning"),
        ),
        "efforts": efforts or None,
        "can_stop_thinking": _switch(_at(can, "thinking", "types", "disabled", "supported")),
        "prices": _prices(entry.get("pricing")),
    }
    return wire.present(facts)


def models(target: Target) -> dict[str, Json] | None:
    """The server's models with their facts, or None if it gives no list."""
    if target.protocol not in PROTOCOLS:
        return None
    found: dict[str, Json] = {}
    with _client(target) as client:
        path = first_path = client.encoder.models_path()
        for _ in range(_PAGES):
            page = _ask(client, path)
            if not isinstance(entries := page.get("data", page.get("models")), list):
                return found or None
            for entry in entries:
                name = _at(entry, "id") or _at(entry, "name")
                if name and _holds(_at(entry, "supportedGenerationMethods"), "generateContent") is not False:
                    found[str(name).removeprefix("models/")] = _facts({**entry, "model_info": None})
            if page.get("has_more") and page.get("last_id"):
                path = f"{first_path}?after_id={quote(str(page['last_id']))}"
            elif page.get("nextPageToken"):
                path = f"{first_path}?pageToken={quote(str(page['nextPageToken']))}"
            else:
                break
    return found


def facts(target: Target) -> Json | None:
    """What the server says of the target's model, or None if it gives no answer."""
    if target.protocol == "ollama":
        with _client(target) as client:
            answer = _ask(client, "api/show", {"model": target.model})
        return _facts(answer) if isinstance(answer.get("model_info"), dict) else None
    if (listed := models(target)) is None:
        return None
    if len(listed) == 1 and network.is_local(target.base_url):  # llama.cpp serves its one under any name.
        return next(iter(listed.values()))
    names = (target.model, target.model.partition(":")[0])  # OpenRouter takes a way of routing after a colon.
    return next((listed[name] for name in names if name in listed), {})


def pull(target: Target, progress: Callable[[str, int, int], None], cancel: Cancel) -> None:
    """Has Ollama download the model, reporting its status, bytes done and bytes in all."""
    framer, status = Framer(json_lines=True), ""
    with (
        _client(target, seconds=None) as client,
        client.open("api/pull", wire.dumps({"model": target.model}), cancel) as body,
    ):
        for frame in (frame for chunk in body for frame in framer.feed(chunk)):
            event = wire.arguments_object(frame.data.decode("utf-8", "replace"))
            if event.get("error"):
                raise errors.from_payload(event)
            status = str(event.get("status", ""))
            progress(status, _count(event.get("completed")) or 0, _count(event.get("total")) or 0)
    if status != "success":
        raise ProviderError(f"The download of {target.model} stopped early. Choose it again to continue.")
