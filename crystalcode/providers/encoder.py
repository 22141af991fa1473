"""The half of a codec that writes: a request in, a path, headers and bytes out.

History only grows between rounds, so each run of items from one side is encoded once and kept.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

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
from crystalcode.providers import schemas, wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request, Target

RESULT_IMAGES = "These are the images of the tool results above."
NOTHING = "(No output.)"  # Some servers refuse a text that is empty, or only white space.
Said = Message | Reasoning | ToolCall
# Without one of these a request means something else, or would be kept on the server.
ESSENTIAL_FIELDS = ("model", "stream", "store", "system", "systemInstruction", "instructions", "tools")


class Encoder:
    HISTORY_FIELD = "messages"
    CALL_ID = r"[A-Za-z0-9_-]{1,40}"
    INNER_FIELDS: tuple[str, ...] = ()  # The optional ones of messages, their parts, and tools.

    def __init__(self, target: Target) -> None:
        self.target = target
        self.calls: dict[str, ToolCall] = {}  # Those of the model's latest run, for naming results.
        self.cache_key = ""
        self._own_mark = target.opaque({})
        self._prefix: tuple[str, tuple[ToolSpec, ...], str] | None = None
        self._image: Callable[[int], Image | None] | None = None
        self._fields: Json = {}
        self._head = b""
        self._settled: list[Item] = []
        self._encoded = bytearray()

    def path(self) -> str:
        raise NotImplementedError

    def models_path(self) -> str:
        return "models"

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.target.key}"} if self.target.key else {}

    def all_headers(self) -> dict[str, str | None]:
        """The protocol's headers and the user's, by lower-case name. None removes one of the transport's."""
        return {**{name.lower(): value for name, value in self.headers().items()}, **self.target.headers}

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        """The body. Under HISTORY_FIELD it may hold messages that go before the history."""
        raise NotImplementedError

    def assistant(self, items: list[Said]) -> list[Json]:
        raise NotImplementedError

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        raise NotImplementedError

    def encode(self, request: Request) -> bytes:
        self._image = request.image
        prefix, items = (request.system, request.tools, request.cache_key), request.items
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

    def optional_fields(self, content: bytes) -> Json:
        """What the request just encoded could go without, by dotted path. The user's own fields stay."""
        fields = {name: value for name, value in self._fields.items() if name not in ESSENTIAL_FIELDS}
        theirs = dict(_paths(self.target.extra_body))
        inner = {name: None for name in self.INNER_FIELDS if f'"{name}":'.encode() in content}
        return {path: value for path, value in _paths(fields) if path not in theirs} | inner

    def images(self, *texts: str) -> list[tuple[str, str]]:
        """The type and base64 data of each image that the texts carry."""
        numbers = dict.fromkeys(int(n) for text in texts if MARK in text for n in re.findall(MARKER, text))
        found = filter(None, map(self._image, numbers)) if self._image else ()
        return [(image.mime_type, base64.b64encode(image.data).decode()) for image in found]

    def own_state(self, item: Said) -> Json | None:
        """The item's opaque state, if this very model made it at this provider."""
        state, own = item.state, self._own_mark
        if state and state[:2] == own[:2] and state.issuer in ("", own.issuer):
            return state.data
        return None

    def place(self) -> int:
        """How many items lie before the run that is being encoded."""
        return len(self._settled)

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

    def _restart(self, system: str, tools: tuple[ToolSpec, ...], cache_key: str) -> None:
        target, self.cache_key = self.target, cache_key
        offered = tuple(tool._replace(parameters=schemas.fitted(tool.parameters, target)) for tool in tools)
        fields = wire.present(self.fields(system, offered))
        opening = fields.pop(self.HISTORY_FIELD, [])
        for path in target.omitted:
            patch: Any = None
            for name in reversed(path.split(".")):
                patch = {name: patch}
            fields = wire.merged(fields, patch) if path in dict(_paths(fields)) else fields
        self._fields = wire.merged(self._without_refused(fields), target.extra_body)
        self._prefix = (system, tools, cache_key)
        self._head = wire.dumps({**self._fields, self.HISTORY_FIELD: []}).removesuffix(b"]}")
        self._encoded = bytearray(self._joined(opening))
        self._settled = []

    def _run(self, run: list[Item], last: bool) -> bytes:
        if _from_model(run[0]):
            self.calls = {item.id: item for item in run if isinstance(item, ToolCall)}
            return self._joined(self.assistant([item for item in run if not isinstance(item, ToolResult)]))
        results = [item._replace(text=_filled(item.text)) for item in run if isinstance(item, ToolResult)]
        texts = [_filled(item.text) for item in run if isinstance(item, Message)]
        return self._joined(self.user(results, texts, last))

    def _without_refused(self, value: Json) -> Json:
        """Drops refused inner fields. It looks only into lists, so never at arguments or a schema."""
        if not (refused := set(self.INNER_FIELDS).intersection(self.target.omitted)):
            return value
        return {
            name: [self._without_refused(each) if isinstance(each, dict) else each for each in member]
            if isinstance(member, list)
            else member
            for name, member in value.items()
            if name not in refused
        }

    def _joined(self, messages: Sequence[Json]) -> bytes:
        """The messages as bytes, each behind a comma. Markers go out as plain text."""
        encoded = b"".join(b"," + wire.dumps(self._without_refused(message)) for message in messages)
        return encoded.replace(MARK.encode(), b"")


def _from_model(item: Item) -> bool:
    return item.role == "assistant" if isinstance(item, Message) else not isinstance(item, ToolResult)


def _paths(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from _paths(value, f"{prefix}{name}.")


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def _filled(text: str) -> str:
    return NOTHING if is_blank(text) else text


def paragraphs(texts: Sequence[str]) -> str:
    return "\n\n".join(text for text in texts if not is_blank(text))


def function(tool: ToolSpec, schema_field: str = "parameters") -> Json:
    return {"name": tool.name, "description": tool.description, schema_field: tool.parameters}


def data_url(mime_type: str, encoded: str) -> str:
    return f"data:{mime_type};base64,{encoded}"
