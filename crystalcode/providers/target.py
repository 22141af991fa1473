"""What the engine asks of a provider, whatever the protocol."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from crystalcode.conversation import Cancel, Delta, Image, Item, Reply, ToolSpec
from crystalcode.record import Record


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
    # For a plugin's protocol to know.
    provider: str = ""
    max_window: int | None = None
    inputs: tuple[str, ...] = ()

    @property
    def effort(self) -> str | None:
        return None if self.thinking in ("default", "off") else self.thinking

    def __repr__(self) -> str:  # Never the key.
        return f"Target({self.protocol}, {self.model})"


class Request(Record):
    system: str
    tools: tuple[ToolSpec, ...]
    items: Sequence[Item]
    image: Callable[[int], Image | None] | None = None  # By its number; None for a model that takes none.


class Client(Protocol):
    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        """One attempt. Raises ProviderError or Cancelled."""

    def close(self) -> None: ...


ClientFactory = Callable[[Target], Client]
