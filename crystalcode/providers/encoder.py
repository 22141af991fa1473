"""The half of a codec that writes: a request in, a path, headers and bytes out.

History only grows between rounds, so each run of items from one side is encoded once and kept.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Sequence
from itertools import groupby

from crystalcode.conversation import (
    MARK,
    MARKER,
    Image,
    Item,
    Json,
    Message,
    Reasoning,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from crystalcode.providers import wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request, Target

RESULT_IMAGES = "These are the images of the tool results above."
Said = Message | Reasoning | ToolCall


class Encoder:
    HISTORY_FIELD = "messages"
    CALL_ID = r"[A-Za-z0-9_-]{1,40}"

    def __init__(self, target: Target) -> None:
        self.target = target
        self.calls: dict[str, ToolCall] = {}  # Those of the model's latest run, for naming results.
        self._prefix: tuple[str, tuple[ToolSpec, ...]] | None = None
        self._image: Callable[[int], Image | None] | None = None
        self._head = b""
        self._settled: list[Item] = []
        self._encoded = bytearray()

    def path(self) -> str:
        raise NotImplementedError

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.target.key}"} if self.target.key else {}

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        """The body. Under HISTORY_FIELD it may hold messages that go before the history."""
        raise NotImplementedError

    def assistant(self, items: list[Said]) -> list[Json]:
        raise NotImplementedError

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        raise NotImplementedError

    def encode(self, request: Request) -> bytes:
        self._image = request.image
        prefix, items = (request.system, request.tools), request.items
        if prefix != self._prefix or list(items[: len(self._settled)]) != self._settled:
            self._restart(*prefix)
        runs = [list(run) for _, run in groupby(items[len(self._settled) :], _from_model)]
        for run in runs[:-1]:
            self._encoded += self._run(run, last=False)
            self._settled += run
        # The last run may yet grow, and some protocols mark it.
        tail = self._run(runs[-1], last=True) if runs else b""
        with memoryview(self._encoded) as encoded:  # The first message loses its comma.
            parts = (encoded[1:], tail) if encoded else (b"", tail[1:])
            return b"".join((self._head, *parts, b"]}"))

    def images(self, *texts: str) -> list[tuple[str, str]]:
        """The type and base64 data of each image that the texts carry."""
        numbers = dict.fromkeys(int(n) for text in texts if MARK in text for n in re.findall(MARKER, text))
        found = filter(None, map(self._image, numbers)) if self._image else ()
        return [(image.mime_type, base64.b64encode(image.data).decode()) for image in found]

    def own_state(self, item: Said) -> Json | None:
        """The item's opaque state, if this very model made it."""
        state = item.state
        if state and state.protocol == self.target.protocol and state.model == self.target.model:
            return state.data
        return None

    def call_id(self, original: str) -> str:
        """Another provider's id may break this one's rules; nine letters or digits suit them all."""
        if re.fullmatch(self.CALL_ID, original):
            return original
        import hashlib

        return hashlib.sha256(original.encode()).hexdigest()[:9]

    def refuse(self, *settings: str) -> None:
        for setting in settings:
            if getattr(self.target, setting):
                raise ProviderError(
                    f"The {self.target.protocol} protocol cannot send a {setting}. "
                    "Remove it from the model's entry."
                )

    def service_tier(self) -> str | None:
        if self.target.tier and self.target.speed:
            raise ProviderError(
                f"The {self.target.protocol} protocol sends a tier or a speed, not both. Unset one."
            )
        return self.target.tier or self.target.speed

    def _restart(self, system: str, tools: tuple[ToolSpec, ...]) -> None:
        fields = wire.present(self.fields(system, tools))
        opening = fields.pop(self.HISTORY_FIELD, [])
        self._prefix = (system, tools)
        self._head = wire.dumps({**fields, self.HISTORY_FIELD: []}).removesuffix(b"]}")
        self._encoded = bytearray(_joined(opening))
        self._settled = []

    def _run(self, run: list[Item], last: bool) -> bytes:
        if _from_model(run[0]):
            self.calls = {item.id: item for item in run if isinstance(item, ToolCall)}
            return _joined(self.assistant([item for item in run if not isinstance(item, ToolResult)]))
        results = [item for item in run if isinstance(item, ToolResult)]
        return _joined(self.user(results, [item.text for item in run if isinstance(item, Message)], last))


def _from_model(item: Item) -> bool:
    return item.role == "assistant" if isinstance(item, Message) else not isinstance(item, ToolResult)


def _joined(messages: Sequence[Json]) -> bytes:
    """Each behind a comma. Markers go out as plain text."""
    return b"".join(b"," + wire.dumps(message) for message in messages).replace(MARK.encode(), b"")


def paragraphs(texts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, texts))


def function(tool: ToolSpec, schema_field: str = "parameters") -> Json:
    return {"name": tool.name, "description": tool.description, schema_field: tool.parameters}


def data_url(mime_type: str, encoded: str) -> str:
    return f"data:{mime_type};base64,{encoded}"
