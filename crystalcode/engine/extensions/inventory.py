"""Tool sets, plugins and MCP servers as rows of a listing, from their manifests alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.extensions import consent, discovery
from crystalcode.engine.extensions.discovery import PLUGINS, TOOL_SETS
from crystalcode.engine.extensions.plugins import plugin
from crystalcode.engine.extensions.tool_sets import set_manifest
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry
from crystalcode.engine.mcp import servers
from crystalcode.engine.outside_tools import MODES

_COMMON = ("Source", "Enabled", "Effective", "Path")


class Inventory(Record):
    kind: Kind
    switch: Setting[bool]
    scan: Callable[[Home, str | None], list[ManifestEntry]]
    own_columns: tuple[str, ...]  # The last also holds what is wrong with a manifest.
    describe: Callable[[ManifestEntry], tuple[str, ...]]  # Raises UserError.

    @property
    def columns(self) -> tuple[str, ...]:
        return ("Name" if self.kind is servers.SERVERS else "Directory", *_COMMON, *self.own_columns)

    def problem(self, entry: ManifestEntry) -> str:
        try:
            self.describe(entry)
        except UserError as error:
            return str(error)
        return ""

    def row(self, entry: ManifestEntry) -> tuple[str, ...]:
        problem = self.problem(entry)
        own = (*["-"] * (len(self.own_columns) - 1), problem) if problem else self.describe(entry)
        enabled = "-" if entry.root is None else "Yes" if entry.enabled else "No"
        effective = "Yes" if entry.effective else "No"
        return (entry.name, entry.source.capitalize(), enabled, effective, entry.folder, *own)

    def turn(
        self, settings: Settings, project: str | None, name: str, source: str | None, enabled: bool
    ) -> str:
        """Turns one on or off, and returns what to tell the operator."""
        entry = manifests.find(self.kind, self.scan(settings.home, project), name, source)
        if problem := self.problem(entry):
            raise UserError(f"{entry.name} was left as it is. {problem}")
        if self.kind is servers.SERVERS:
            servers.switch(settings.home, project, entry, enabled)
        else:
            discovery.switch(self.kind, settings.home, entry, enabled)
        if project and entry.source == "project":
            consent.switched(self.kind, settings.home, project, entry)
        said = f"{'Enabled' if enabled else 'Disabled'} the {self.kind.noun} {entry.name}."
        if not entry.effective:
            said += " Another of that name replaces it."
        stays_off = f" It will not load while {self.switch.path[0]} is off: use /{self.kind.folder} on."
        return said + stays_off * (enabled and not settings[self.switch])


def _catalogs(names: tuple[str, ...]) -> str:
    return "+".join(name.capitalize() for name in names or MODES)


def _tool_set(entry: ManifestEntry) -> tuple[str, ...]:
    manifest = set_manifest.read(entry)
    named = [(program.spec.name, program.terms) for program in manifest.programs] or list(manifest.overrides)
    terms = [each for _, each in named] or [manifest.terms]
    if manifest.module and manifest.terms.always:  # It holds for tools that the manifest does not name.
        terms.append(manifest.terms)
    modes = {mode for each in terms for mode in each.catalogs or manifest.terms.catalogs or MODES}
    approvals = "+".join(dict.fromkeys("always" if each.always else "inherit" for each in terms))
    tools = ", ".join(name for name, _ in named) or (manifest.module and f"those of {manifest.module}")
    return (
        manifest.runner,
        _catalogs(tuple(sorted(modes))),
        approvals,
        tools or "None: a .NET set cannot load here.",
    )


def _tool_sets(home: Home, project: str | None) -> list[ManifestEntry]:
    """The bundled set stays in effect, and so within reach of its name, under one that cannot load."""
    bundled, *entries = discovery.scan(TOOL_SETS, home, project)
    rivals = (entry for entry in entries if entry.effective and entry.name.lower() == bundled.name)
    return [bundled._replace(effective=not any(map(set_manifest.can_load, rivals))), *entries]


def _plugin(entry: ManifestEntry) -> tuple[str, ...]:
    manifest = plugin.read(entry)
    return manifest.module or "-", manifest.type or "None: a .NET plugin cannot load here."


def _server(entry: ManifestEntry) -> tuple[str, ...]:
    server = servers.read(entry.manifest)
    return _catalogs(server.catalogs), server.address.kind


INVENTORIES = {
    "tools": Inventory(
        TOOL_SETS, Settings.tool_sets, _tool_sets, ("Runner", "Catalogs", "Approval", "Tools"), _tool_set
    ),
    "plugins": Inventory(
        PLUGINS, Settings.plugins, partial(discovery.scan, PLUGINS), ("Module", "Type"), _plugin
    ),
    "mcp": Inventory(servers.SERVERS, Settings.mcp, servers.scan, ("Catalogs", "Type"), _server),
}
