"""The life of a session's plugins: they are loaded, handed what they ask for, and closed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from crystalcode import api
from crystalcode.base import disk
from crystalcode.base.errors import UserError, reason
from crystalcode.conversation import Cancel, Cancelled, unmarked
from crystalcode.engine.contract.events import Loading
from crystalcode.engine.contract.front_end import Reserved
from crystalcode.engine.extensions import discovery
from crystalcode.engine.extensions.discovery import PLUGINS, ToolSet
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.plugins import model_access, plugin
from crystalcode.engine.extensions.plugins.contributions import Accepted
from crystalcode.engine.extensions.plugins.hooks import Hooks, session_info
from crystalcode.engine.extensions.plugins.plugin import Loaded
from crystalcode.engine.extensions.plugins.status_fields import Sink
from crystalcode.engine.extensions.python_runner import Fault
from crystalcode.engine.library.manifests import ManifestEntry


def _installed(entry: ManifestEntry, loaded: bool, problem: str, name: str = "") -> api.Installed:
    """An entry as plugins are told of it, with no paths."""
    why = re.sub(r"(?<![\w.])/[^\s,:']*/", "", problem.replace(f"{entry.folder}/", ""))
    enabled = None if entry.root is None else entry.enabled
    return api.Installed(entry.name, entry.source, enabled, entry.effective, loaded, why, name)


class Plugins:
    def __init__(self, host: Host, reserved: Reserved, entries: list[ManifestEntry], cancel: Cancel) -> None:
        self.loaded: list[Loaded] = []
        self.installed: list[api.Installed] = []
        self.accepted = Accepted(host, reserved)
        self.status = self.accepted.status
        self._host = host
        self._catalog = api.Catalog()
        self._attached = False
        for entry in entries:
            wanted = host.settings.plugins and entry.is_wanted
            self.installed.append(self._load(entry, cancel) if wanted else _installed(entry, False, ""))
        self.hooks = Hooks(host, self.loaded)
        host.model.shared.intercept = self.hooks.exchange

    def _load(self, entry: ManifestEntry, cancel: Cancel) -> api.Installed:
        try:
            cancel.check()
            self._host.emit(Loading(entry.name))
            loaded = plugin.load(self._host, entry, cancel)
            if any(other.name.lower() == loaded.name.lower() for other in self.loaded):
                raise UserError(f"Another plugin is named {loaded.name} already.")
        except (UserError, Fault, Cancelled) as error:
            problem = self._host.runner.why_not_loaded(error)
            self._host.note(f"Skipped the plugin {entry.name}. {problem}")
            return _installed(entry, False, problem)
        self.loaded.append(loaded)
        self.accepted.take(loaded, cancel)
        return _installed(entry, True, "", loaded.name)

    def _snapshot(self, sets: Sequence[ToolSet]) -> api.Catalog:
        host = self._host
        return api.Catalog(
            tuple(self.installed),
            tuple(_installed(each.entry, bool(each.tools), each.problem) for each in sets),
            tuple(
                api.ExternalTool(tool.spec.name, each.entry.name, each.entry.source, tool.modes)
                for each in sets
                for tool in each.tools
                if host.known_tools.get(tool.spec.name) is tool
            ),
            tuple(api.Skill(skill.name, skill.description) for skill in host.library.skills.values()),
        )

    def attach(self, sets: Sequence[ToolSet], cancel: Cancel) -> None:
        """Hands the plugins the catalog, after each reload, and the first time what stays live."""
        self._catalog = self._snapshot(sets)
        for loaded in self.loaded:
            _hand_over(loaded, "attach", cancel, self._catalog)
        if not self._attached:
            self._attached = True
            self._attach_live(cancel)
            self.hooks.session_started(cancel)
        self._host.refresh()  # Placeholders and prompt hooks may know more now.

    def keep_current(self, sets: Sequence[ToolSet], cancel: Cancel) -> None:
        """Hands the catalog over again if it has changed, as skills do without a reload."""
        if self._snapshot(sets) != self._catalog:
            self.attach(sets, cancel)

    def _attach_live(self, cancel: Cancel) -> None:
        host = self._host
        for loaded in self.loaded:
            _hand_over(loaded, "attach_session", cancel, model_access.View(host))
        for loaded in self._having("attach_clients"):
            host.note(f"Plugin '{loaded.name}' can call your models, outside approvals and budgets.")
            _hand_over(loaded, "attach_clients", cancel, model_access.Clients(host, loaded))
        for loaded in self._having("attach_data_directories"):
            _hand_over(loaded, "attach_data_directories", cancel, *self._data_directories(loaded))
        for loaded in filter(self.status.has_fields, self.loaded):
            if not _hand_over(loaded, "attach_status", cancel, Sink(self.status, loaded)):
                self.status.retire(loaded)

    def _having(self, method: str) -> list[Loaded]:
        return [loaded for loaded in self.loaded if method in loaded.methods]

    def _data_directories(self, loaded: Loaded) -> list[Path]:
        """Makes a plugin's two directories. A read-only workspace must not cost it the other."""
        host = self._host
        folders = discovery.data_folders(
            PLUGINS, host.settings.home, host.fence.workspace, loaded.owner.directory
        )
        for folder in folders:
            try:
                disk.make_folders(folder, host.fence.workspace, 0o700)
            except OSError as error:
                loaded.note(f"its directory {folder} cannot be made: {reason(error)}.")
        return [*map(Path, folders)]

    def placeholder(self, name: str) -> str | None:
        if name not in self.accepted.placeholders:
            return None
        loaded, placeholder = self.accepted.placeholders[name]
        binding = api.Binding(session_info(self._host), model_access.View(self._host), self._catalog)

        def work() -> str:
            if not isinstance(text := placeholder.resolve(binding), str):
                raise plugin.Illegal("gave no text")
            return unmarked(text)

        return loaded.attempt(f"the placeholder {name}", work, self._host.thread.cancel)

    def close(self) -> None:
        self._host.model.shared.intercept = None
        self.hooks.session_ended()
        names = self.accepted.protocols
        for loaded in self.loaded:
            loaded.closed = True
            self.status.retire(loaded)
        for name in names:
            del self._host.model.shared.protocols[name]
        self._host.model.drop_clients(
            lambda purpose, target: purpose.startswith("plugin ") or target.protocol in names
        )


def _hand_over(loaded: Loaded, method: str, cancel: Cancel, *arguments: object) -> bool:
    """Calls a plugin's method, if it has it. False if that failed."""

    def work() -> bool:
        loaded.methods[method](*arguments)
        return True

    return method not in loaded.methods or bool(loaded.attempt(method, work, cancel))
