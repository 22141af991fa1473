"""Questions for a model server of one's own: which models, how large a window, and pulling one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from typing import Any

from crystalcode.conversation import Cancel, Json
from crystalcode.providers import errors, wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.framing import Framer
from crystalcode.providers.target import Target
from crystalcode.providers.transport import Transport
from crystalcode.record import Record

PROBE_SECONDS = 3


class Facts(Record):
    window: int | None = None
    thinking: bool = False
    images: bool = False


def _headers(target: Target) -> dict[str, str]:
    return {"Authorization": f"Bearer {target.key}"} if target.key else {}


def _ask(target: Target, path: str, question: Json | None = None) -> Json:
    """The answer, or nothing: servers differ in what they can be asked."""
    content = wire.dumps(question) if question else None
    try:
        with (
            closing(Transport(target.base_url, PROBE_SECONDS)) as transport,
            transport.open(path, _headers(target), content, Cancel()) as body,
        ):
            answer = wire.loads(b"".join(body))
    except (ProviderError, ValueError):
        return {}
    return _object(answer)


def _entries(value: Any) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _first_count(*values: Any) -> int | None:
    return next((value for value in values if isinstance(value, int) and value > 0), None)


def models(target: Target) -> list[str] | None:
    """The server's model ids, or None if no such server answers."""
    path, field, name = (
        ("api/tags", "models", "name") if target.protocol == "ollama" else ("models", "data", "id")
    )
    answer = _ask(target, path)
    return (
        [str(entry[name]) for entry in _entries(answer[field]) if name in entry] if field in answer else None
    )


def facts(target: Target) -> Facts:
    if target.protocol == "ollama":
        answer = _ask(target, "api/show", {"model": target.model})
        info = _object(answer.get("model_info"))
        lengths = [value for name, value in info.items() if name.endswith(".context_length")]
        capabilities = str(answer.get("capabilities"))
        return Facts(_first_count(*lengths), "thinking" in capabilities, "vision" in capabilities)
    listed = _entries(_ask(target, "models").get("data"))
    for entry in listed:
        if entry.get("id") == target.model or len(listed) == 1:  # llama.cpp serves its one under any name.
            own = _object(entry.get("meta")).get("n_ctx")
            return Facts(_first_count(own, entry.get("max_model_len"), entry.get("context_length")))
    return Facts()


def pull(target: Target, progress: Callable[[str, int, int], None], cancel: Cancel) -> None:
    """Has Ollama download the model, reporting its status, bytes done and bytes in all."""
    framer, status = Framer(json_lines=True), ""
    with (
        closing(Transport(target.base_url)) as transport,
        transport.open("api/pull", _headers(target), wire.dumps({"model": target.model}), cancel) as body,
    ):
        for frame in (frame for chunk in body for frame in framer.feed(chunk)):
            event = wire.arguments_object(frame.data.decode("utf-8", "replace"))
            if event.get("error"):
                raise errors.from_payload(event)
            status = str(event.get("status", ""))
            progress(status, _first_count(event.get("completed")) or 0, _first_count(event.get("total")) or 0)
    if status != "success":
        raise ProviderError(f"The download of {target.model} stopped early. Choose it again to continue.")
