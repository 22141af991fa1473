"""What the engine asks of a provider, whatever the protocol."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol
from urllib.parse import urlsplit

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Delta, Image, Item, Json, Opaque, Reply, ToolSpec

EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")  # Of thinking, from the least.
_MIN_SECRET_CHARACTERS = 8  # A shorter key is a placeholder, and could be part of any word.


class Target(Record):
    """One model at one endpoint, with the settings to send. None leaves the choice to the provider."""

    protocol: str
    base_url: str
    model: str
    key: str = ""
    window: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    thinking: str | None = None  # "default", "off" or an effort; None for a model that cannot think.
    tier: str | None = None
    speed: str | None = None
    organization: str | None = None
    project: str | None = None
    replay_reasoning: bool = False
    token_limit_field: str | None = None
    thinking_display: str = "summarized"
    text_tools: bool = False
    silence_seconds: float | None = None
    provider: str = ""
    headers: Mapping[str, str | None] = {}  # By lower-case name, over the protocol's own. None removes one.
    extra_body: Mapping[str, Any] = {}  # Laid over the body's fields. None removes one.
    omitted: tuple[str, ...] = ()  # Optional fields that the server has refused, as dotted paths.
    fallback_protocol: str = ""  # For an address that may lack this protocol's route.
    # For a plugin's protocol to know.
    max_window: int | None = None
    inputs: tuple[str, ...] = ()

    @property
    def effort(self) -> str | None:
        return None if self.thinking in ("default", "off") else self.thinking

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    def opaque(self, data: Json) -> Opaque:
        return Opaque(self.protocol, self.model, data, f"{self.provider}@{self.host}")

    def without_secrets(self, text: str) -> str:
        """Servers quote what they refuse. A header's value may hold a scheme or a name beside the secret."""
        values = [value for value in (self.key, *self.headers.values()) if value]
        for secret in (*values, *(word for value in values for word in re.split(r"[\s=;,:\"]", value))):
            if len(secret) >= _MIN_SECRET_CHARACTERS:
                text = text.replace(secret, "[key]")
        return text

    def __repr__(self) -> str:  # Never the key.
        return f"Target({self.protocol}, {self.model})"


class Request(Record):
    system: str
    tools: tuple[ToolSpec, ...]
    items: Sequence[Item]
    image: Callable[[int], Image | None] | None = None  # By its number; None for a model that takes none.
    cache_key: str = ""  # The same for requests that share their start; empty for one that stands alone.


class Client(Protocol):
    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        """One attempt. Raises ProviderError or Cancelled."""

    def close(self) -> None: ...


ClientFactory = Callable[[Target], Client]
