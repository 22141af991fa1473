"""Models: what a plugin may know of them, ask of them, and how it adds a protocol."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from crystalcode.conversation import MARK, Delta, Image, Item, Reply, ToolSpec


def image_marker(number: int) -> str:
    """What stands for an image in an item's text. Taking either out of a request drops the image."""
    return f"{MARK}[Image #{number}]"


class ModelFacts(NamedTuple):
    """None leaves a choice to the provider."""

    provider: str
    protocol: str
    name: str
    window: int | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    images: bool
    audio: bool
    video: bool
    thinking: str | None
    tier: str | None
    speed: str | None


class Models(Protocol):
    """Live: each read gives the present choice."""

    @property
    def session(self) -> ModelFacts: ...

    @property
    def review(self) -> ModelFacts | None:
        """None unless a separate reviewer is on."""


class ModelRequest(NamedTuple):
    items: Sequence[Item]
    system: str = ""
    tools: Sequence[ToolSpec] = ()
    images: Mapping[int, Image] = {}  # By the numbers of their markers.
    purpose: str = ""  # For a hook: "work", "plan", "side" or "compaction".


class ModelError(Exception):
    """A request failed. The host retries what is `retryable`, and compacts after an `overflow`."""

    def __init__(self, message: str, *, retryable: bool = False, overflow: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.overflow = overflow


class Client(ABC):
    @abstractmethod
    def send(
        self,
        request: ModelRequest,
        emit: Callable[[Delta], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Reply:
        """One attempt, given up once `stop` is set. `emit` hears text as it comes. Raises ModelError."""

    def close(self) -> None:
        """Called when the host has no more use for it."""


class Clients(Protocol):
    """Their requests pass by the transcript, approvals, hooks and budgets."""

    @property
    def session(self) -> Client: ...

    @property
    def images(self) -> Client | None:
        """The session model if it takes images, else the imageModel, else None."""

    @property
    def review(self) -> Client | None:
        """None unless `independent_review`. Raises ModelError if it cannot be built."""

    @property
    def independent_review(self) -> bool: ...


class Endpoint(NamedTuple):
    base_url: str
    key: str
    model: ModelFacts

    def __repr__(self) -> str:  # Never the key.
        return f"Endpoint({self.model.protocol}, {self.model.name})"


class ProtocolFactory(ABC):
    @abstractmethod
    def can_create(self, protocol: str) -> bool: ...

    @abstractmethod
    def create(self, endpoint: Endpoint) -> Client:
        """Must raise if the model has a tier or a speed set that the protocol cannot send."""

    def create_multimodal(self, endpoint: Endpoint) -> Client:
        """Called in place of `create` for a model that takes images."""
        raise ModelError(f"The protocol {endpoint.model.protocol} takes no images. Turn imageInput off.")
