"""A session's extensions: when they load, and in which order they claim their names.

The modules for tool sets, plugins and MCP are imported only where there is one to load.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError, UserError
from crystalcode.conversation import Cancel
from crystalcode.engine.config import projects, trust
from crystalcode.engine.contract.operator import Dialogue
from crystalcode.engine.contract.snapshot import StatusField
from crystalcode.engine.extensions import bundled, discovery
from crystalcode.engine.extensions.discovery import ToolSet
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry

if TYPE_CHECKING:
    from crystalcode.engine.contract.commands import Command
    from crystalcode.engine.contract.front_end import Reserved
    from crystalcode.engine.extensions.host import Host
    from crystalcode.engine.extensions.plugins.hooks import Hooks
    from crystalcode.engine.extensions.plugins.lifecycle import Plugins
    from crystalcode.engine.mcp.connections import Connections

KINDS = ("plugins", "tools", "mcp")  # In the order of loading.


class Extensions:
    def __init__(self, host: Host, reserved: Reserved) -> None:
        self._reserved = reserved
        self.plugins: Plugins | None = None
        self.sets: list[ToolSet] = []
        self.servers: Connections | None = None
        self.withheld: dict[str, set[str]] = {}  # By kind, the project's that the operator has not agreed to.
        self._agreed: dict[str, str] = {}  # By folder, the digest that a project's entry had as it loaded.
        self._host = host
        self._workspace: str | None = None  # None until it has been trusted.
        self._omitted: set[str] = set()

    @property
    def hooks(self) -> Hooks | None:
        return self.plugins.hooks if self.plugins else None

    @property
    def status_fields(self) -> Mapping[str, StatusField]:
        """The plugins' fields, each with its present text."""
        return self.plugins.status.fields() if self.plugins else {}

    def commands(self, line: str = "") -> list[Command]:
        """The extensions' commands. `line` may name a prompt of a server that is still connecting."""
        return [
            *(self.plugins.accepted.commands if self.plugins else ()),
            *(self.servers.commands(line) if self.servers else ()),
        ]

    def load(self, cancel: Cancel, dialogue: Dialogue | None, kinds: Collection[str] = KINDS) -> None:
        """Loads afresh, from the workspace as it is now, which must have been trusted."""
        host, self._workspace, self._omitted = self._host, self._host.fence.workspace, set()
        host.shell.check()
        self._review(kinds, dialogue)
        if "plugins" in kinds:
            self._load_plugins(cancel)
        if "tools" in kinds:
            self.sets = self._tool_sets(cancel)
        if "mcp" in kinds:
            self._connect()
        self._compose()
        if self.plugins:
            self.plugins.attach(self.sets, cancel)

    def _review(self, kinds: Collection[str], dialogue: Dialogue | None) -> None:
        host, settings = self._host, self._host.settings
        self.withheld |= {kind: set() for kind in kinds}
        if "tools" in kinds:
            self._agreed = {}
        place = manifests.places(settings.home, host.library.project).get("project")
        root = trust.project_root(settings.home, host.fence.workspace)
        if not (place and settings.workspace_trust) or trust.is_space(settings.home, root):
            return
        repository = trust.trust_root(settings.home, root)
        names = (
            name
            for each in {place, f"{root}/.crystal", f"{repository}/.crystal"} - {settings.home.root}
            for name in manifests.listing(each)
        )
        if {*KINDS, "mcp.json"}.isdisjoint(map(str.lower, names)):
            with suppress(UserError):  # That it held no code is what tells later code from the first.
                if not projects.entry(settings.home, repository)["code"].present:
                    projects.change(settings.home, repository, code=lambda node: node.value or {})
            return
        from crystalcode.engine.extensions import consent

        switches = {"plugins": settings.plugins, "tools": settings.tool_sets, "mcp": settings.mcp}
        allowed, refused = consent.review(host, [kind for kind in kinds if switches[kind]], dialogue)
        self._agreed |= {code.entry.folder: code.digest for code in allowed}
        for code in refused:
            self.withheld[code.kind.folder].add(code.entry.name)

    def _require_unchanged(self, entry: ManifestEntry) -> None:
        """Raises ToolError if a set of programs, which are read anew at each call, has changed."""
        if agreed := self._agreed.get(entry.folder):
            from crystalcode.engine.extensions import consent

            if consent.digest(entry, self._host.fence.workspace) != agreed:
                raise ToolError(
                    f"Nothing ran: the tool set {entry.name} has changed since the user agreed to it. "
                    "Ask them to type /tools reload."
                )

    def _scan(self, kind: Kind) -> list[ManifestEntry]:
        host = self._host
        return discovery.scan(kind, host.settings.home, host.library.project, self.withheld[kind.folder])

    def _load_plugins(self, cancel: Cancel) -> None:
        host, old, self.plugins = self._host, self.plugins, None
        if old:
            old.close()
        entries = self._scan(discovery.PLUGINS)
        if entries:
            from crystalcode.engine.extensions.plugins.lifecycle import Plugins

            self.plugins = Plugins(host, self._reserved, entries, cancel)

    def _tool_sets(self, cancel: Cancel) -> list[ToolSet]:
        host = self._host
        query, *others = self._scan(discovery.TOOL_SETS)
        if others or query.problem:
            from crystalcode.engine.extensions.tool_sets import loading

            return loading.load(host, query, others, self._require_unchanged, cancel)
        if host.settings.tool_sets and query.enabled:
            return [ToolSet(query, (bundled.stand_in(host, query),))]
        return [ToolSet(query)]

    def _connect(self) -> None:
        host, old, self.servers = self._host, self.servers, None
        if old:
            old.close()
        places = manifests.places(host.settings.home, host.library.project).values()
        names = (name.lower() for place in places for name in manifests.listing(place))
        if host.settings.mcp and not {"mcp", "mcp.json"}.isdisjoint(names):
            from crystalcode.engine.mcp.connections import Connections

            self.servers = Connections(host, self.withheld["mcp"])

    def _compose(self) -> None:
        host = self._host
        tools = [
            *(self.plugins.accepted.tools if self.plugins else ()),
            *(tool for each in self.sets for tool in each.tools),
            *(self.servers.tools() if self.servers else ()),
        ]
        for tool in host.offer(tools):
            message = f"Omitted the tool {tool.spec.name} of the {tool.origin}: that name is taken."
            if message not in self._omitted:
                self._omitted.add(message)
                host.note(message)
        host.refresh()

    def settle(self, cancel: Cancel) -> None:
        """Waits for servers that are connecting, and takes up what they offer now. It runs before a turn."""
        if self.servers and self.servers.settle(cancel):
            self._compose()
        if self.plugins:
            self.plugins.keep_current(self.sets, cancel)

    @contextmanager
    def changing(self, dialogue: Dialogue | None) -> Iterator[None]:
        """Tells the extensions of a change of conversation or workspace that the block makes."""
        cancel = dialogue.cancel if dialogue else Cancel()
        if self.hooks:
            self.hooks.session_ended()
        try:
            yield
        finally:
            if self._workspace not in (None, self._host.fence.workspace):
                self.load(cancel, dialogue)
            elif self.plugins:
                self.plugins.keep_current(self.sets, cancel)
                self.plugins.hooks.session_started(cancel)

    def close(self) -> None:
        plugins, servers, self.plugins, self.servers = self.plugins, self.servers, None, None
        if plugins:
            plugins.close()
        if servers:
            servers.close()
