"""What `crystal doctor` finds in the files and on this system.

It opens no session, since that would load extensions, and contacts a server only with --online. It shows no
key and no command line, and of an address only what cannot be secret.
"""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Literal

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.streams import Out
from crystalcode.base.wording import printable
from crystalcode.cli import bytecode, foreign_checkup
from crystalcode.cli.session_flags import choice_of
from crystalcode.engine.agent.opening import workspace_at
from crystalcode.engine.agent.project_choices import usable_file
from crystalcode.engine.config import credentials, project_file, trust
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.endpoints import Endpoint
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.extensions.inventory import INVENTORIES, Inventory
from crystalcode.engine.extensions.plugins import plugin
from crystalcode.engine.extensions.tool_sets import set_manifest
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import servers, variables
from crystalcode.engine.models import project_model, selector
from crystalcode.engine.models.clients import BUILT_IN_PROTOCOLS
from crystalcode.engine.shell.sandbox import levels, probe
from crystalcode.engine.undo.service import require_sqlite
from crystalcode.terminal import doctor

Level = Literal["ok", "note", "problem"]
Findings = Iterator[tuple[Level, str]]
_OPTIONAL_PROGRAMS = {
    "bash": "commands run under sh",
    "git": "the agent cannot use Git",
    "rg": "searches of large trees are slower",
}


class Finding(Record):
    level: Level
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.level:8} {self.subject:12} {printable(self.text)}"


class _Setup:
    """What is checked. A file is read when needed, so a broken one fails only the checks that use it."""

    def __init__(self, home: Home, workspace: str, choice: selector.Choice, online: bool) -> None:
        self.home = home
        self.workspace = workspace
        self.asked = selector.with_environment(choice)
        self.online = online

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.home)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.home, self.settings.root)

    @cached_property
    def choice(self) -> selector.Choice:
        file = usable_file(self.settings, self.workspace, restricted=False)
        if not any(self.asked) and file.values.keys() & {Settings.provider, Settings.model}:
            with suppress(UserError):  # The check of the project says why not.
                return project_model.choice(file, self.catalog, self.settings)
        return self.asked

    @cached_property
    def located(self) -> tuple[list[Endpoint], str | None]:
        return selector.locate(self.choice, self.catalog, self.settings)


def _home(setup: _Setup) -> Findings:
    root = nearest = setup.home.root
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        yield "ok", root if nearest == root else f"{root} will be made at the first start"
    else:
        yield "note", f"{root} cannot be written, so nothing is saved. --home names another place."


def _config(setup: _Setup) -> Findings:
    yield "ok", "config.json is valid" if setup.settings.root.present else "No config.json: the defaults hold"
    yield from (("note", note) for note in setup.settings.notes)
    yield from (("note", note) for note in setup.catalog.notes)


def _provider(setup: _Setup) -> Findings:
    endpoints, name = setup.located
    endpoint = endpoints[0]
    selector.check_address(endpoint)
    if not name and any(each.models for each in endpoints):  # With none listed, it would ask the server.
        try:
            name = selector.only_model(endpoints, setup.settings)
        except UserError as error:
            yield "note", str(error)
    if endpoint.protocol == "script" and not os.path.isfile(endpoint.base_url):
        yield "problem", f"The script of {endpoint.provider} does not exist. Correct its path."
    elif endpoint.protocol in BUILT_IN_PROTOCOLS:
        chosen = name or "(no model chosen)"
        contact = "" if setup.online else "; not contacted (try --online)"
        yield "ok", f"{endpoint.provider} {chosen}, by the {endpoint.protocol} protocol{contact}"
    else:
        yield "note", f"The protocol of {endpoint.provider} is not built in, so a plugin must have it."


def _keys(setup: _Setup) -> Findings:
    home, (endpoints, _) = setup.home, setup.located
    own = endpoints[0]
    credentials.headers(home, own)  # Names a variable or a file that is missing.
    try:
        found = credentials.find(home, own) and credentials.source(home, own)
        yield "ok", f"{own.provider}: from {found}" if found else f"{own.provider} needs none"
    except credentials.MissingKey:  # Its message quotes apiKeyEnvironment, where a key may have been pasted.
        variable = credentials.variable(own.provider)
        yield "problem", f"None for {own.provider}. Set {variable}, or start crystal to save one."
    others = {
        each.provider: None
        for each in setup.catalog.endpoints
        if each.provider != own.provider and credentials.has_own_key(home, each)
    }
    if others:
        yield "ok", f"Also for {', '.join(others)}"
    for path in dict.fromkeys(credentials.key_files(home, setup.catalog.endpoints)):
        if os.path.isfile(path) and os.stat(path).st_mode & (stat.S_IRGRP | stat.S_IROTH):
            yield "note", f"Other users may be able to read {path}. Run chmod 600 on it."


def _workspace(setup: _Setup) -> Findings:
    root = trust.trust_root(setup.home, setup.workspace)
    if trust.is_trusted(setup.home, setup.workspace):
        yield "ok", f"{root} is trusted"
    else:
        yield "note", f"{root} is not trusted yet. Start crystal there, or give run --workspace-trust."


def _project(setup: _Setup) -> Findings:
    if not (file := project_file.read(setup.home, setup.workspace)).path:
        return
    yield "ok", f"{file.path} asks for {project_file.described(file.values) or 'nothing'}"
    if not usable_file(setup.settings, setup.workspace, restricted=False).path:
        yield "note", "It is not used until the workspace is trusted."
    yield from (("note", note) for note in file.notes)
    yield from (("note", note) for note in project_file.tightened(file, setup.settings.values)[1])
    if file.values.keys() & {Settings.provider, Settings.model}:
        try:
            project_model.choice(file, setup.catalog, setup.settings)
        except UserError as error:
            yield "note", f"Its model cannot be used. {error}"


def _library(setup: _Setup) -> Findings:
    from crystalcode.engine.commands.table import COMMANDS
    from crystalcode.engine.library import survey
    from crystalcode.engine.tools.table import TOOLS
    from crystalcode.engine.workspace.fence import Fence

    tools = ["query", *(tool.spec.name for tool in TOOLS)]
    verbs = [name for command in COMMANDS for name in command.names]
    return survey.findings(Fence(setup.workspace, setup.home, ()), setup.settings, tools, verbs)


def _programs(setup: _Setup) -> Findings:
    if found := [name for name in ("sh", *_OPTIONAL_PROGRAMS) if shutil.which(name)]:
        yield "ok", ", ".join(found)
    if not {"sh", "bash"} & set(found):
        yield "problem", "Neither bash nor sh is on PATH. Install one, or correct PATH."
    for name, loss in _OPTIONAL_PROGRAMS.items():
        if name not in found:
            yield "note", f"{name} is not on PATH, so {loss}."


def _obstacle(inventory: Inventory, entry: ManifestEntry, setup: _Setup) -> str:
    """What would stop it loading, as far as its manifest tells."""
    if problem := inventory.problem(entry):
        return problem
    if inventory.kind is servers.SERVERS and entry.root:
        try:
            keys = credentials.key_variables(setup.catalog.endpoints)
            inherited = {name: value for name, value in os.environ.items() if name not in keys}
            address = variables.address_of(entry, inherited, setup.workspace)
        except UserError as error:
            return str(error)
        if address.kind == "stdio":
            program = (
                os.path.join(address.folder, address.argv[0]) if "/" in address.argv[0] else address.argv[0]
            )
            if not shutil.which(program, path=address.environment.get("PATH")):
                return "Its command was not found. Install it, or give its full path."
    elif inventory is INVENTORIES["tools"] and not set_manifest.can_load(entry):
        return "A .NET set cannot load here. Port it, or disable it."
    elif inventory is INVENTORIES["plugins"] and entry.root and not plugin.read(entry).module:
        return "A .NET plugin cannot load here. Port it, or disable it."
    return ""


def _extensions(inventory: Inventory, setup: _Setup) -> Findings:
    if not setup.settings[inventory.switch]:
        yield "ok", "Switched off"
        return
    entries = inventory.scan(setup.home, setup.workspace)
    wanted = [entry for entry in entries if entry.effective and (entry.enabled or entry.problem)]
    obstacles = {entry.name: _obstacle(inventory, entry, setup) for entry in wanted}
    if (sound := [name for name, obstacle in obstacles.items() if not obstacle]) or not wanted:
        yield "ok", f"{', '.join(sound)}; not started" if sound else "None"
    yield from (("problem", f"{name}: {obstacle}") for name, obstacle in obstacles.items() if obstacle)


def _sandbox(setup: _Setup) -> Findings:
    version, problem = probe.support()
    if not problem:
        yield "ok", f"Landlock ABI {version} and seccomp work; the level is {setup.settings.sandbox}"
        yield from (("note", f"On this kernel it does not stop {gap}.") for gap in levels.kernel_gaps())
        if missing := levels.missing_namespaces():
            yield "note", f"Its commands get no loopback, pseudo-terminals or shared memory: {missing}."
    elif setup.settings.sandbox == "off":
        yield "note", f"It is off, and cannot be had: {problem}."
    else:
        yield "problem", f"It cannot be had: {problem}. Set sandbox to off to run commands unconfined."


def _undo(setup: _Setup) -> Findings:
    if setup.settings.undo:
        require_sqlite()
    yield "ok", "On" if setup.settings.undo else "Switched off"


def _model(setup: _Setup) -> Findings:
    from crystalcode.cli import round_trip

    notes: list[str] = []
    try:
        selection = selector.select(setup.choice, setup.catalog, setup.settings, notes.append)
    except credentials.MissingKey:
        yield "note", "Not tried, because there is no key."
        return
    yield from (("note", note) for note in notes)
    yield from round_trip.findings(selection, setup.settings)


_CHECKS: dict[str, Callable[[_Setup], Findings]] = {
    "Home": _home,
    "Config": _config,
    "Provider": _provider,
    "Keys": _keys,
    "Workspace": _workspace,
    "Project": _project,
    "Library": _library,
    "Rules": lambda setup: foreign_checkup.findings(setup.home, setup.workspace),
    "Programs": _programs,
    "Bytecode": lambda _: bytecode.findings(),
    "Tool sets": partial(_extensions, INVENTORIES["tools"]),
    "Plugins": partial(_extensions, INVENTORIES["plugins"]),
    "MCP servers": partial(_extensions, INVENTORIES["mcp"]),
    "Undo": _undo,
    "Sandbox": _sandbox,
}


def findings(home: Home, workspace: str, choice: selector.Choice, online: bool) -> Iterator[Finding]:
    setup, reported = _Setup(home, workspace, choice, online), set()
    for subject, check in (_CHECKS | {"Model": _model} if online else _CHECKS).items():
        try:
            yield from (Finding(level, subject, text) for level, text in check(setup))
        except UserError as error:
            if str(error) in reported:
                yield Finding("note", subject, "Not checked, because of the problem above.")
            else:
                yield Finding("problem", subject, str(error))
            reported.add(str(error))


def run(given: dict[str, Any]) -> int:
    home, workspace = Home(given.get("--home")), workspace_at(given.get("--workspace"))
    out, has_problem = Out(), False
    for finding in findings(home, workspace, choice_of(given), "--online" in given):
        out.write(f"{finding}\n")
        has_problem |= finding.level == "problem"
    out.write(f"\n{doctor.report()}")
    return int(has_problem)
