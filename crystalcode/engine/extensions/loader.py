"""A session's extensions: when they load, and in which order they claim their names.

The modules for tool sets, plugins and MCP are imported only where there is one to load.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from crystalcode.base import disk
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
    from crystalcode import api
    from crystalcode.engine.config.rule_files import RuleFile
    from crystalcode.engine.contract.commands import Command
    from crystalcode.engine.contract.front_end import Reserved
    from crystalcode.engine.extensions.command_hooks.hooks import CommandHooks
    from crystalcode.engine.extensions.consent import Code
    from crystalcode.engine.extensions.host import Host
    from crystalcode.engine.extensions.plugins.hooks import Hooks
    from crystalcode.engine.extensions.plugins.lifecycle import Plugins
    from crystalcode.engine.mcp.connections import Connections
    from crystalcode.engine.tool import Tool

KINDS = ("plugins", "tools", "mcp", "hooks")  # In the order of loading.
# Whose `disableAllHooks` stops a file's hooks. A project cannot turn off the user's guards.
_SILENCED_BY = {"own": ("own",), "personal": ("own", "personal"), "project": ("own", "personal", "project")}


def _has_server_list(root: str) -> bool:
    return bool(disk.spelled(f"{root}/.mcp.json"))


class Extensions:
    def __init__(self, host: Host, reserved: Reserved) -> None:
        self._reserved = reserved
        self.plugins: Plugins | None = None
        self.sets: list[ToolSet] = []
        self.servers: Connections | None = None
        self.withheld: dict[str, set[str]] = {}  # By kind, the project's that the operator has not agreed to.
        self.command_hooks: CommandHooks | None = None
        self._agreed: list[Code] = []  # As it was when it loaded.
        self._given: list[Tool] = []
        self._hooked: list[RuleFile] = []
        self._host = host
        self._workspace: str | None = None  # None until it has been trusted.
        self._omitted: set[str] = set()

    @property
    def hooks(self) -> Hooks | None:
        return self.command_hooks or (self.plugins.hooks if self.plugins else None)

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

    def give(self, tools: Sequence[api.Tool]) -> None:
        """Takes the tools of a program that embeds the agent. Raises UserError."""
        if tools:
            from crystalcode.engine.extensions import program_tools

            self._given = program_tools.load(self._host, tools)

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
        if "hooks" in kinds:
            self._take_up_settings()
        self._compose()
        if self.plugins:
            self.plugins.attach(self.sets, cancel)
        self._load_command_hooks(cancel)

    def _own_code(self, kinds: Collection[str]) -> list[Code]:
        """The project's extensions, those of `.mcp.json` among them."""
        host, settings = self._host, self._host.settings
        if not (workspace := host.library.project):
            return []
        home, root = settings.home, trust.project_root(settings.home, workspace)
        is_checked = settings.workspace_trust and not trust.is_space(home, root)
        owner = trust.trust_root(home, root)
        folders = {f"{each}/.crystal" for each in (workspace, root, owner)} - {home.root}
        names = (name.lower() for each in folders for name in manifests.listing(each))
        if (not is_checked or {*KINDS, "mcp.json"}.isdisjoint(names)) and not _has_server_list(root):
            with suppress(UserError):  # That it held no code is what tells later code from the first.
                if is_checked and not projects.entry(home, owner)["code"].present:
                    projects.change(home, owner, code=lambda node: node.value or {})
            return []
        from crystalcode.engine.extensions import consent

        if is_checked:
            consent.take_as_trusted(home, workspace)
        switches = {"plugins": settings.plugins, "tools": settings.tool_sets, "mcp": settings.mcp}
        found = (code for code in consent.extensions_in(home, workspace) if is_checked or code.is_foreign)
        return [code for code in found if code.kind in kinds and switches[code.kind]]

    def _foreign_code(self) -> list[Code]:
        host = self._host
        files = [file for file in host.rules.files if file.scope == "personal" or host.library.project]
        commands = [
            each
            for each in host.library.commands.values()
            if each.is_project and (each.inline or each.allowed_tools)
        ]
        if not (commands or any(file.is_foreign for file in files)):
            return []
        from crystalcode.engine.extensions import foreign_code

        home = host.settings.home
        return [
            *foreign_code.in_settings(home, files),
            *foreign_code.in_commands(home, host.fence.workspace, commands),
        ]

    def _review(self, kinds: Collection[str], dialogue: Dialogue | None) -> None:
        """Finds out which code may run, with at most one card."""
        host, flag = self._host, self._host.claude_config
        host.rules.refresh()
        present = [*self._own_code(kinds), *(self._foreign_code() if "hooks" in kinds else ())]
        allowed = [code for code in present if code.is_foreign and flag]
        if wanted := [code for code in present if not code.is_foreign or flag is None]:
            from crystalcode.engine.extensions import consent

            allowed += consent.review(host, wanted, dialogue)
        reviewed = {*kinds, *("settings", "commands") * ("hooks" in kinds)}
        self._agreed = [*(code for code in self._agreed if code.kind not in reviewed), *allowed]
        self.withheld |= {
            kind: {c.name for c in present if c.kind == kind and c not in allowed} for kind in kinds
        }

    def digest_agreed(self, place: str) -> str:
        return next((code.digest for code in self._agreed if code.place == place), "")

    def _is_agreed(self, path: str) -> bool:
        """Whether the operator has agreed to the code in one of another agent's files."""
        return bool(self.digest_agreed(path))

    def _require_unchanged(self, entry: ManifestEntry) -> None:
        """Raises ToolError if a set of programs, which are read anew at each call, has changed."""
        if agreed := self.digest_agreed(entry.folder):
            from crystalcode.engine.extensions import digests

            if digests.of_entry(entry, self._host.fence.workspace) != agreed:
                raise ToolError(
                    f"Nothing ran: the tool set {entry.name} has changed since the user agreed to it. "
                    "Ask them to type /tools reload."
                )

    def _take_up_settings(self) -> None:
        """Takes up the allow rules and the command hooks that may be used."""
        files = [file for file in self._host.rules.files if file.root and file.scope != "tightening"]
        self._host.rules.agree_to([file.path for file in files if self._is_agreed(file.path)])
        off = {file.scope for file in files if file.root and file.root["disableAllHooks"].value is True}
        self._hooked = [
            file
            for file in files
            if file.root
            and file.root["hooks"].present
            and (file.scope == "own" or self._is_agreed(file.path))
            if off.isdisjoint(_SILENCED_BY[file.scope])
        ]

    def _load_command_hooks(self, cancel: Cancel) -> None:
        earlier, self.command_hooks = self.command_hooks, None
        if self._hooked:
            from crystalcode.engine.extensions.command_hooks import hooks

            plugins = self.plugins.hooks if self.plugins else None
            self.command_hooks = hooks.load(self._host, plugins, self._hooked, self.digest_agreed)
            self.command_hooks.begin(cancel, earlier)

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
        root = host.library.project and trust.project_root(host.settings.home, host.library.project)
        is_shared = root and _has_server_list(root)
        if host.settings.mcp and (
            is_shared or host.given_servers or not {"mcp", "mcp.json"}.isdisjoint(names)
        ):
            from crystalcode.engine.mcp.connections import Connections

            self.servers = Connections(host, self.withheld["mcp"], self._digest, host.given_servers)

    def _digest(self, entry: ManifestEntry) -> str:
        """The digest of a server's code, which is empty if it needs no consent."""
        if entry.source != "project" or not (
            self._host.settings.workspace_trust or self._is_agreed(entry.folder)
        ):
            return ""
        from crystalcode.engine.extensions import consent
        from crystalcode.engine.mcp import servers

        return consent.of_entry(
            servers.SERVERS, entry, self._host.settings.home, self._host.fence.workspace
        ).digest

    def _compose(self) -> None:
        host = self._host
        tools = [
            *self._given,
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
        if self.plugins:
            self.plugins.hooks.session_ended()
        try:
            yield
        finally:
            if self._workspace not in (None, self._host.fence.workspace):
                self.load(cancel, dialogue)
            elif self.plugins:
                self.plugins.keep_current(self.sets, cancel)
                self.plugins.hooks.session_started(cancel)
            if self.command_hooks:
                self.command_hooks.begin(cancel)

    def close(self) -> None:
        if self.command_hooks:
            self.command_hooks.end()
        plugins, servers, self.plugins, self.servers = self.plugins, self.servers, None, None
        if plugins:
            plugins.close()
        if servers:
            servers.close()
