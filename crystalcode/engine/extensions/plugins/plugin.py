"""One plugin: its manifest, its instance, and calling into it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

from crystalcode import api
from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.config.settings import SECONDS
from crystalcode.engine.extensions import modules, python_tools
from crystalcode.engine.extensions.discovery import PLUGINS
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.python_runner import Fault, Late
from crystalcode.engine.extensions.python_tools import Definition, Owner, overrides
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.outside_tools import DEFAULT_SECONDS

T = TypeVar("T")
CALL_SECONDS = 30
MAX_PLUGIN_NAME_CHARACTERS = 64
_MAX_NOTES = 200
_GRACE_SECONDS = 0.3  # A hook that hides secrets must still see the result of an interrupted call.
_KINDS: dict[str, Any] = {
    "tools": api.Tool,
    "protocols": api.ProtocolFactory,
    "classifiers": Callable,
    "commands": api.Command,
    "placeholders": api.Placeholder,
    "status_fields": api.StatusField,
    "hooks": api.Hooks,
    "raw_hooks": api.RawHooks,
}


class Illegal(Exception):
    """What a plugin returned is refused. The text continues a sentence about the call."""


class PluginManifest(Record):
    module: str  # Empty for a .NET plugin.
    type: str
    seconds: float | None
    tool_seconds: float | None


def read(entry: ManifestEntry) -> PluginManifest:
    """Reads a plugin.json. Raises UserError."""
    root = entry.manifest
    if root["assembly"].value and not root["module"].value:
        return PluginManifest("", "", None, None)
    return PluginManifest(
        modules.named(entry),
        root["type"].require(values.name),
        root["timeoutSeconds"].get(SECONDS, CALL_SECONDS),
        root["toolTimeoutSeconds"].get(SECONDS, DEFAULT_SECONDS),
    )


def _methods(base: type) -> list[str]:
    return [name for name in vars(base) if not name.startswith("_")]


def _kind_of(entry: object) -> str:
    return "None" if entry is None else "a class" if isinstance(entry, type) else type(entry).__name__


class Loaded:
    """A plugin's instance, with those of its contributions that are fit for use."""

    def __init__(
        self, host: Host, entry: ManifestEntry, manifest: PluginManifest, instance: api.Plugin
    ) -> None:
        """Runs the plugin's code, so it is made under guard."""
        name = getattr(instance, "name", None)
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise UserError(f"{manifest.type} needs a name: some text on one line.")
        self.name = name.strip()[:MAX_PLUGIN_NAME_CHARACTERS]
        self.owner = Owner(f"Plugin '{self.name}'", PLUGINS, entry.name, manifest.tool_seconds, host.runner)
        self.seconds = manifest.seconds
        self.closed = False
        self.definitions: list[Definition] = []
        self._host = host
        self._said: set[str] = set()
        self._too_slow: set[str] = set()
        self.methods = self._overridden(instance, api.Plugin)
        given = instance.contribute()
        if not isinstance(given, api.Contributions):
            raise UserError("Its contribute must return Contributions.")
        self.contributions = api.Contributions(**{field: self._fitting(given, field) for field in _KINDS})
        for tool in self.contributions.tools:
            try:
                self.definitions.append(python_tools.define(tool))
            except ValueError as error:
                self.note(f"dropped a tool. {error}")
        bases = ((self.contributions.hooks, api.Hooks), (self.contributions.raw_hooks, api.RawHooks))
        self.hooks = [
            pair for hooks, base in bases for each in hooks for pair in self._overridden(each, base).items()
        ]
        for each in (*self.contributions.hooks, *self.contributions.raw_hooks):
            self._note_strays(each)

    def _overridden(self, instance: object, base: type) -> dict[str, Callable[..., Any]]:
        found = {name: getattr(instance, name) for name in _methods(base) if overrides(instance, base, name)}
        return {name: method for name, method in found.items() if self._is_plain(name, method)}

    def _is_plain(self, what: str, function: object) -> bool:
        """Calling a coroutine function would run none of it, and raise nothing."""
        if is_async := inspect.iscoroutinefunction(function):
            self.note(f"dropped {what}, which may not be async; call asyncio.run inside it.")
        return not is_async

    def _note_strays(self, hooks: object) -> None:
        """A hook that is misspelt, or in the wrong list, would never run and never be missed."""
        from difflib import get_close_matches

        lists = {"hooks": api.Hooks, "raw_hooks": api.RawHooks}
        homes = {name: field for field, base in lists.items() for name in _methods(base)}
        for name in dir(type(hooks)):
            if not callable(getattr(type(hooks), name, None)) or name.startswith("_"):
                continue
            if name not in homes:
                for meant in get_close_matches(name, homes, 1, 0.85):
                    self.note(f"{name} is no hook, and is never called. Is it {meant}?")
            elif overrides(hooks, lists[homes[name]], name) and not any(
                hooks is each for each in getattr(self.contributions, homes[name])
            ):
                self.note(f"{name} is never called: it belongs in {homes[name]}.")

    def _fitting(self, given: api.Contributions, field: str) -> list[Any]:
        entries, kind, kept = getattr(given, field) or (), _KINDS[field], []
        for entry in [entries] if isinstance(entries, kind) else entries:
            if not isinstance(entry, kind):
                self.note(
                    f"dropped an entry of {field}: {_kind_of(entry)} is no instance of {kind.__name__}."
                )
            elif self._is_plain(f"an entry of {field}", entry.run if kind is api.Command else entry):
                kept.append(entry)
        return kept

    def note(self, message: str) -> None:
        """Shows a note only once, since a fault in a hook would come again at every round."""
        if message not in self._said and len(self._said) < _MAX_NOTES:
            self._said.add(message)
            self._host.note(f"{self.owner.who}: {message}")

    def attempt(
        self, what: str, work: Callable[[], T], cancel: Cancel, seconds: float | None = None
    ) -> T | None:
        """Calls into the plugin. A failure gives None and a note; what was too slow is not called again."""
        if what in self._too_slow:
            return None
        try:
            return self._host.runner.run(
                self.owner.who,
                work,
                seconds or self.seconds,
                cancel,
                passes=(Illegal,),
                grace_seconds=_GRACE_SECONDS,
            )
        except Late as late:
            self._too_slow.add(what)
            self.note(f"{what} {late}, and is skipped until /plugins reload.")
        except (Fault, Illegal) as fault:
            self.note(f"{what} {fault}, and was skipped.")
        except Cancelled:
            self.note(f"{what} was interrupted, and skipped.")
        return None


def load(host: Host, entry: ManifestEntry, cancel: Cancel) -> Loaded:
    """Imports a plugin and makes its instance. Raises UserError, Fault or Cancelled."""
    manifest, runner = read(entry), host.runner
    if not manifest.module:
        raise UserError("It names a .NET assembly, and only a Python module can load here.")
    who = f"Plugin '{entry.name}'"
    module = modules.prepare(entry, manifest.module, runner, who)

    def work() -> Loaded:
        imported: Any = modules.load(entry, module)
        kind = reduce(lambda holder, name: getattr(holder, name, None), manifest.type.split("."), imported)
        if not (isinstance(kind, type) and issubclass(kind, api.Plugin)):
            raise UserError(f"Its module has no class {manifest.type} that extends crystalcode.api.Plugin.")
        return Loaded(host, entry, manifest, kind())

    loaded = runner.run(who, work, manifest.seconds, cancel, passes=(UserError,))
    runner.owners[module.partition(".")[0]] = loaded.owner.who
    return loaded
