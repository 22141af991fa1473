"""A plugin, what it contributes, and what the host hands it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from crystalcode.api._hooks import Hooks, RawHooks, SessionInfo
from crystalcode.api._models import Clients, Models, ProtocolFactory
from crystalcode.api._tools import Classification, Context, Tool


class Installed(NamedTuple):
    """A plugin or a tool set, loaded or not."""

    directory: str
    source: str  # "home", "project", "package" or "bundled"
    enabled: bool | None  # None if its manifest cannot say.
    effective: bool  # No other of its name replaces it.
    loaded: bool
    skip_reason: str = ""
    name: str = ""  # A loaded plugin's own.


class ExternalTool(NamedTuple):
    name: str
    tool_set: str
    source: str
    catalogs: tuple[str, ...]


class Skill(NamedTuple):
    name: str
    description: str


class Catalog(NamedTuple):
    plugins: tuple[Installed, ...] = ()
    tool_sets: tuple[Installed, ...] = ()
    tools: tuple[ExternalTool, ...] = ()
    skills: tuple[Skill, ...] = ()


class CommandCall(NamedTuple):
    arguments: str  # All that was typed after the verb.
    session: SessionInfo
    write: Callable[[str], None]
    fail: Callable[[str], None]


class Command(NamedTuple):
    name: str
    description: str
    run: Callable[[CommandCall], object]


class Binding(NamedTuple):
    """What is known as a prompt is filled in."""

    session: SessionInfo
    models: Models
    catalog: Catalog


class Placeholder(NamedTuple):
    name: str
    resolve: Callable[[Binding], str | None]


class StatusField(NamedTuple):
    name: str
    description: str = ""


class Status(Protocol):
    """Either may be called from any thread."""

    def set(self, name: str, text: str) -> None: ...

    def clear(self, name: str) -> None: ...


class Contributions(NamedTuple):
    tools: Sequence[Tool] = ()
    protocols: Sequence[ProtocolFactory] = ()
    # Each gets a plugin tool's name and arguments, and answers None for a tool that it does not know.
    classifiers: Sequence[Callable[[str, dict[str, Any], Context], Classification | None]] = ()
    commands: Sequence[Command] = ()
    placeholders: Sequence[Placeholder] = ()
    status_fields: Sequence[StatusField] = ()
    hooks: Sequence[Hooks] = ()
    raw_hooks: Sequence[RawHooks] = ()


class Plugin(ABC):
    """Built without arguments. The methods are called in this order, and all but the first are optional."""

    name: str

    @abstractmethod
    def contribute(self) -> Contributions: ...

    def attach(self, catalog: Catalog) -> None:
        """Once everything has loaded, and again after each reload."""

    def attach_session(self, models: Models) -> None:
        """No keys and no addresses."""

    def attach_clients(self, clients: Clients) -> None:
        """Overriding it is announced to the operator, whose money the requests cost."""

    def attach_data_directories(self, data: Path, project_data: Path) -> None:
        """For state, never for secrets. Both have been made, where that was possible."""

    def attach_status(self, status: Status) -> None:
        """Only if one of its status fields was accepted."""
