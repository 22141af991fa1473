"""Loads the plugins, takes what they contribute, and hands each what it asks for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crystalcode import api
from crystalcode.conversation import Cancel, Cancelled, Json, unmarked
from crystalcode.engine.approvals.risk import Assessment, Risk
from crystalcode.engine.commands.command import Call, Command
from crystalcode.engine.errors import UserError
from crystalcode.engine.events import Failure, Loading
from crystalcode.engine.extensions import (
    discovery,
    external,
    models,
    plugin,
    protocols,
    python_tools,
)
from crystalcode.engine.extensions.discovery import PLUGINS, TOOL_NAME
from crystalcode.engine.extensions.guard import Fault
from crystalcode.engine.extensions.hooks import Hooks, session_info
from crystalcode.engine.extensions.plugin import Loaded
from crystalcode.engine.extensions.python_tools import Classifier, Definition
from crystalcode.engine.extensions.status import Board
from crystalcode.engine.library.manifests import Entry
from crystalcode.engine.prompts.system import RESERVED_SLOTS
from crystalcode.engine.tools.tool import Context, Tool
from crystalcode.engine.wording import one_line

if TYPE_CHECKING:
    from crystalcode.engine.extensions.tool_sets import ToolSet
    from crystalcode.engine.session import Session


def _installed(entry: Entry, loaded: bool, problem: str, name: str = "") -> api.Installed:
    """A snapshot holds no paths."""
    why = re.sub(r"(?<![\w.])/[^\s,:']*/", "", problem.replace(f"{entry.folder}/", ""))
    enabled = None if entry.root is None else entry.enabled
    return api.Installed(entry.name, entry.source, enabled, entry.effective, loaded, why, name)


class Plugins:
    def __init__(self, session: Session, entries: list[Entry], cancel: Cancel) -> None:
        self.loaded: list[Loaded] = []
        self.installed: list[api.Installed] = []
        self.tools: list[Tool] = []
        self.commands: list[Command] = []
        self.status = Board(session)
        self._session = session
        self._placeholders: dict[str, tuple[Loaded, api.Placeholder]] = {}
        self._classifiers: list[Classifier] = []
        self._protocols: list[str] = []
        self._catalog = api.Catalog()
        self._attached = False
        for entry in entries:
            wanted = session.settings.plugins and entry.effective and (entry.enabled or entry.problem)
            self.installed.append(self._load(entry, cancel) if wanted else _installed(entry, False, ""))
        self.hooks = Hooks(session, self.loaded)

    def _load(self, entry: Entry, cancel: Cancel) -> api.Installed:
        try:
            self._session.emit(Loading(entry.name))
            loaded = plugin.load(self._session, entry, cancel)
            if any(other.name.lower() == loaded.name.lower() for other in self.loaded):
                raise UserError(f"Another plugin is named {loaded.name} already.")
        except (UserError, Fault, Cancelled) as error:
            problem = (
                str(error)
                if isinstance(error, UserError)
                else f"Loading it {str(error) or 'was interrupted'}."
            )
            self._session.note(f"Skipped the plugin {entry.name}. {problem}")
            return _installed(entry, False, problem)
        self.loaded.append(loaded)
        self._take(loaded, cancel)
        return _installed(entry, True, "", loaded.name)

    def _take(self, loaded: Loaded, cancel: Cancel) -> None:
        session, given = self._session, loaded.contributions
        self.tools += [self._tool(loaded, definition) for definition in loaded.definitions]
        self._classifiers += [Classifier(loaded.owner, each, may_pass=True) for each in given.classifiers]
        verbs = {*session.extensions.front_end.verbs, *(command.names[0] for command in self.commands)}
        for command in _named(loaded, "command", given.commands, TOOL_NAME, verbs):
            run = partial(_run_command, loaded, command)
            self.commands.append(
                Command(
                    (command.name.lower(),), "[text]", one_line(str(command.description), 80), run, raw=True
                )
            )
        slots = {*RESERVED_SLOTS, *self._placeholders}
        for each in _named(loaded, "placeholder", given.placeholders, r"[A-Za-z][A-Za-z0-9_]{0,63}", slots):
            self._placeholders[each.name.lower()] = loaded, each
        fields = {*session.extensions.front_end.status_fields, "on", "off", "reset", *self.status.texts}
        pattern = r"(?=.{1,32}\Z)[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*"
        for field in _named(loaded, "status field", given.status_fields, pattern, fields):
            self.status.add(loaded, field)
        for factory in given.protocols:
            self._protocols += protocols.register(session, loaded, factory, cancel)
        if given.raw_hooks:
            session.note(f"Plugin '{loaded.name}' registered a raw hook.")

    def _tool(self, loaded: Loaded, definition: Definition) -> Tool:
        own, name, paths = (
            python_tools.own_classifier(loaded.owner, definition),
            definition.spec.name,
            definition.paths,
        )

        def assess(context: Context, arguments: Json) -> Assessment:
            given = external.fenced(context, arguments, paths)
            found = next(
                filter(None, (each.ask(context, name, given) for each in (*own, *self._classifiers))), None
            )
            unknown = ", which nothing classifies" * (found is None)
            floor = Assessment(
                *found or python_tools.UNKNOWN, f"Runs a tool of the plugin {loaded.name}{unknown}"
            )
            return external.with_paths(floor, context, arguments, paths, min(floor.risk, Risk.WRITE))

        return Tool(
            definition.spec,
            external.summarize,
            assess,
            partial(python_tools.run, loaded.owner, definition, paths),
            modes=definition.catalogs,
            shows_images=True,
            parse=external.parse,
            origin=f"plugin {loaded.name}",
        )

    def attach(self, sets: Sequence[ToolSet], cancel: Cancel) -> None:
        """After each reload. What stays live is handed over only the first time."""
        session = self._session
        self._catalog = api.Catalog(
            tuple(self.installed),
            tuple(_installed(each.entry, bool(each.tools), each.problem) for each in sets),
            tuple(
                api.ExternalTool(tool.spec.name, each.entry.name, each.entry.source, tool.modes)
                for each in sets
                for tool in each.tools
                if session.registry.tools.get(tool.spec.name) is tool
            ),
            tuple(api.Skill(skill.name, skill.description) for skill in session.shelf.skills.values()),
        )
        steps: list[tuple[str, Callable[[Loaded], Sequence[object]]]] = [
            ("attach", lambda _: [self._catalog]),
            ("attach_session", lambda _: [models.View(session)]),
            ("attach_clients", lambda loaded: [models.Clients(session, loaded)]),
            ("attach_data_directories", self._data_directories),
            ("attach_status", lambda loaded: [self.status.sink(loaded)]),
        ]
        for method, arguments in steps[:1] if self._attached else steps:
            for loaded in self.loaded:
                if method not in loaded.methods or (
                    method == "attach_status" and not self.status.has_fields(loaded)
                ):
                    continue
                if method == "attach_clients":
                    session.note(
                        f"Plugin '{loaded.name}' can call your models, outside approvals and budgets."
                    )
                if (
                    not loaded.attempt(method, partial(_hand_over, loaded, method, arguments), cancel)
                    and method == "attach_status"
                ):
                    self.status.retire(loaded)
        if not self._attached:
            self._attached = True
            self.hooks.session_started(cancel)

    def _data_directories(self, loaded: Loaded) -> list[Path]:
        session = self._session
        folders = discovery.data_folders(
            PLUGINS, session.settings.home, session.fence.workspace, loaded.owner.directory
        )
        for folder in folders:
            os.makedirs(folder, 0o700, exist_ok=True)
        return [*map(Path, folders)]

    def placeholder(self, session: Session, name: str) -> str | None:
        if name not in self._placeholders:
            return None
        loaded, placeholder = self._placeholders[name]
        binding = api.Binding(session_info(session), models.View(self._session), self._catalog)

        def work() -> tuple[str]:
            if not isinstance(text := placeholder.resolve(binding), str):
                raise plugin.Illegal("gave no text")
            return (unmarked(text),)

        found = loaded.attempt(f"the placeholder {name}", work, session.cancel)
        return found[0] if found else None

    def close(self) -> None:
        self.hooks.session_ended()
        for loaded in self.loaded:
            self.status.retire(loaded)
        for name in self._protocols:
            del self._session.registry.protocols[name]
        self._session.drop_clients(
            lambda purpose, target: purpose.startswith("plugin ") or target.protocol in self._protocols
        )


def _hand_over(loaded: Loaded, method: str, arguments: Callable[[Loaded], Sequence[object]]) -> bool:
    loaded.methods[method](*arguments(loaded))
    return True


def _named(loaded: Loaded, noun: str, given: Sequence[Any], pattern: str, taken: set[str]) -> Iterator[Any]:
    for each in given:
        if not (isinstance(each.name, str) and re.fullmatch(pattern, each.name)):
            loaded.note(f"dropped the {noun} {str(each.name)[:70]!r}, whose name is not allowed.")
        elif each.name.lower() in taken:
            loaded.note(f"dropped the {noun} {each.name}: that name is taken.")
        else:
            taken.add(each.name.lower())
            yield each


def _run_command(loaded: Loaded, command: api.Command, call: Call) -> None:
    session = call.session
    given = api.CommandCall(
        " ".join(call.words),
        session_info(session),
        lambda text: session.note(str(text)),
        lambda text: session.emit(Failure(str(text))),
    )
    try:
        session.extensions.guard.run(loaded.owner.who, partial(command.run, given), None, call.cancel)
    except Fault as fault:
        raise UserError(f"{loaded.owner.who}: /{command.name} {fault}.") from None
