"""One setting, and the shapes that several share."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from crystalcode.base import values
from crystalcode.base.document import Node
from crystalcode.base.record import Record

if TYPE_CHECKING:
    from crystalcode.engine.config.settings import Settings

T = TypeVar("T")
LEVELS = ("low", "medium", "high")
MAX_RETRIES = 100
MAX_FIRST_DELAY_SECONDS = 3600
MAX_BACKOFF_FACTOR = 100
MAX_DELAY_SECONDS = 86_400
# Readers of limits, each of which also takes "unlimited".
COUNT = values.or_unlimited(values.count(1))
COUNT_FROM_0 = values.or_unlimited(values.count(0))
DURATION = values.or_unlimited(values.number(0.001, values.MAX_COUNT))
ToolLists = dict[str, list[str]]
# The original's tools for several files at once, and ours that do their job for one file.
NEAREST_TOOLS = {"multi_read": "read", "multi_edit": "edit"}


class Setting(Generic[T]):
    """One setting. `field` is dotted for a nested member. Null lifts a limit; any other ignores it."""

    def __init__(self, field: str, default: T, read: Callable[[Any], T], meaning: str, limit: bool = False):
        self.path = tuple(field.split("."))
        self.default = default
        self.read = read
        self.meaning = meaning
        self.limit = limit

    @overload
    def __get__(self, settings: Settings, owner: type) -> T: ...
    @overload
    def __get__(self, settings: object, owner: type) -> Setting[T]: ...
    def __get__(self, settings: Any, owner: type) -> Any:
        return self if settings is None else settings.values[self]

    def path_in(self, root: Node) -> tuple[str, ...]:
        """Where this file has it, or would get it."""
        return self.path

    def find(self, node: Node) -> Any:
        for name in self.path_in(node):
            if self.limit and isinstance(node.value, str) and node.value.lower() == "unlimited":
                return None
            node = node[name]
        return node.require(self.read) if self.limit and node.present else node.get(self.read, self.default)


class ThemeSetting(Setting[T]):
    """One that the original's newer releases keep inside `theme`, which is then an object."""

    def path_in(self, root: Node) -> tuple[str, ...]:
        if not isinstance(root["theme"].value, dict):
            return self.path
        if self.path == ("theme",):
            return "theme", "name"
        return ("theme", *self.path) if root["theme"][self.path[0]].present else self.path


def limit(field: str, default: int | None, read: Callable[[Any], Any], meaning: str) -> Setting[Any]:
    return Setting(field, default, read, meaning, limit=True)


Selections = dict[str, dict[str, Any]]


def selections(read: Callable[[Any], Any]) -> Callable[[Any], Selections]:
    def read_all(value: Any) -> Selections:
        shape = 'shaped like {"provider": {"model": value}}'
        if not isinstance(value, dict):
            raise ValueError(shape)
        nested: Selections = {}
        for key, entry in value.items():
            provider, _, model = key.partition("/")
            if not (model or isinstance(entry, dict)):
                raise ValueError(shape)
            chosen = {model: entry} if model else entry
            try:
                nested.setdefault(provider.lower(), {}).update({m: read(v) for m, v in chosen.items() if v})
            except ValueError as error:
                raise ValueError(f"{shape}, where each value is {error}") from None
        return nested

    return read_all


class RetrySettings(Record):
    enabled: Setting[bool]
    times: Setting[int]
    delay: Setting[float]
    factor: Setting[float]
    jitter: Setting[float]
    cap: Setting[float]


def retry_settings(field: str, what: str) -> RetrySettings:
    return RetrySettings(
        Setting(f"{field}.enabled", True, values.switch, f"Try {what} again"),
        Setting(f"{field}.maximumRetries", 5, values.count(0, MAX_RETRIES), "How many times"),
        Setting(
            f"{field}.initialDelaySeconds", 2.0, values.number(0, MAX_FIRST_DELAY_SECONDS), "The first wait"
        ),
        Setting(f"{field}.backoffFactor", 2.0, values.number(1, MAX_BACKOFF_FACTOR), "How the wait grows"),
        Setting(f"{field}.jitterFactor", 0.25, values.number(0, 1), "How much each wait varies at random"),
        Setting(
            f"{field}.maximumDelaySeconds", 30.0, values.number(0, MAX_DELAY_SECONDS), "The longest wait"
        ),
    )


class AuxiliarySettings(Record):
    """A model besides the session's. A member that it does not have is None."""

    provider: Setting[Any]
    model: Setting[Any]
    thinking: Setting[Any]
    context: Setting[Any] | None
    tier: Setting[Any] | None
    speed: Setting[Any] | None
    enabled: Setting[bool] | None = None


def _member(prefix: str, name: str, read: Callable[[Any], Any], meaning: str = "") -> Setting[Any]:
    """Without a meaning of its own, the manual describes it with its group."""
    return Setting(prefix + name, None, read, meaning)


def auxiliary_settings(
    field: str, role: str, *, switched: bool = False, tiered: bool = False, sized: bool = False
) -> AuxiliarySettings:
    prefix = f"{field}."
    return AuxiliarySettings(
        provider=_member(prefix, "provider", values.provider),
        model=_member(prefix, "model", values.name, f"The {role}, with `provider` and `thinkingEffort`"),
        thinking=_member(prefix, "thinkingEffort", values.gear),
        context=_member(prefix, "contextWindow", values.token_count, "The size of its context window")
        if sized
        else None,
        tier=_member(prefix, "serviceTier", values.token, "Its tier; also `speed`") if tiered else None,
        speed=_member(prefix, "speed", values.token) if tiered else None,
        enabled=Setting(f"{field}.enabled", False, values.switch, "Use it") if switched else None,
    )


class PursueLimits(Record):
    continuations: Setting[int | None]
    stalls: Setting[int]
    model_calls: Setting[int | None]
    tool_calls: Setting[int | None]
    duration: Setting[float | None]
    wait: Setting[float | None]


def pursue_limits() -> PursueLimits:
    return PursueLimits(
        limit(
            "pursueLimits.maximumContinuations",
            1000,
            COUNT_FROM_0,
            "Times that a pursuit sends the model back",
        ),
        Setting(
            "pursueLimits.maximumStalls", 10, values.count(1), "A pursuit's checks in a row with no progress"
        ),
        limit("pursueLimits.maximumModelCalls", 10_000, COUNT, "Requests allowed in a pursuit"),
        limit("pursueLimits.maximumToolCalls", 100_000, COUNT, "Tool calls allowed in a pursuit"),
        limit("pursueLimits.maximumDurationSeconds", 604_800, DURATION, "How long a pursuit may last"),
        limit("pursueLimits.maximumWaitSeconds", 10_800, DURATION, "How long a pursuit waits for a task"),
    )


def agent_settings(prefix: str) -> AuxiliarySettings:
    return AuxiliarySettings(
        _member(prefix, "provider", values.provider),
        _member(
            prefix, "model", values.name, "Its model, with `provider`, `thinking`, `context`, `tier`, `speed`"
        ),
        _member(prefix, "thinking", values.gear),
        _member(prefix, "context", values.token_count),
        _member(prefix, "tier", values.token),
        _member(prefix, "speed", values.token),
    )


def tool_lists(value: Any) -> ToolLists:
    lists = dict.fromkeys(("plan", "work"), value) if isinstance(value, list) else value
    if not isinstance(lists, dict) or {name.lower() for name in lists} - {"plan", "work"}:
        raise ValueError('a list of tools, or {"plan": [...], "work": [...]}')
    return {mode.lower(): list(values.list_of(values.token)(names)) for mode, names in lists.items() if names}


def export_place(value: Any) -> str:
    place = values.name(value)
    if place.lower() in ("home", "workspace"):
        return place.lower()
    if not os.path.isabs(os.path.expanduser(place)):
        raise ValueError("home, workspace, or a path that starts with / or ~")
    return place


def status_entry(value: Any) -> Any:
    if not isinstance(value, dict):
        return values.token(value)
    given = {name.lower(): member for name, member in value.items() if member is not None}
    return {
        "field": values.token(given.get("field")),
        "keep": values.switch(given.get("keep", False)),
        "hideBelow": values.count(0)(given.get("hidebelow", 0)),
    }
