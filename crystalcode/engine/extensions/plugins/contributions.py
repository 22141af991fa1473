"""What the plugins contribute, in the engine's own terms. The first to claim a name keeps it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from crystalcode import api
from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Cancel, well_formed
from crystalcode.engine.contract.commands import Call, Command
from crystalcode.engine.contract.events import Failure
from crystalcode.engine.contract.front_end import Reserved
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.extensions import python_tools
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.plugins import protocols
from crystalcode.engine.extensions.plugins.hooks import session_info
from crystalcode.engine.extensions.plugins.plugin import Loaded
from crystalcode.engine.extensions.plugins.status_fields import Board
from crystalcode.engine.extensions.python_runner import Fault
from crystalcode.engine.extensions.python_tools import Classifier, Definition
from crystalcode.engine.outside_tools import TOOL_NAME
from crystalcode.engine.tool import Tool

MAX_PLACEHOLDER_NAME_CHARACTERS = 64
MAX_FIELD_NAME_CHARACTERS = 32
_PLACEHOLDER_NAME = rf"[A-Za-z][A-Za-z0-9_]{{0,{MAX_PLACEHOLDER_NAME_CHARACTERS - 1}}}"
_FIELD_NAME = rf"(?=.{{1,{MAX_FIELD_NAME_CHARACTERS}}}\Z)[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*"


class Accepted:
    def __init__(self, host: Host, reserved: Reserved) -> None:
        self.tools: list[Tool] = []
        self.commands: list[Command] = []
        self.placeholders: dict[str, tuple[Loaded, api.Placeholder]] = {}
        self.protocols: list[str] = []
        self.status = Board(host)
        self._host = host
        self._reserved = reserved
        self._classifiers: list[Classifier] = []

    def take(self, loaded: Loaded, cancel: Cancel) -> None:
        host, given = self._host, loaded.contributions
        classifiers = [Classifier(loaded.owner, each, may_pass=True) for each in given.classifiers]
        self._classifiers += classifiers
        self.tools += [self._tool(loaded, definition, classifiers) for definition in loaded.definitions]
        verbs = {*self._reserved.verbs(), *(command.names[0] for command in self.commands)}
        for command in _named(loaded, "command", given.commands, TOOL_NAME, verbs):
            run = partial(_run_command, host, loaded, command)
            summary = one_line(printable(str(command.description)), 80)
            self.commands.append(Command((command.name.lower(),), "[text]", summary, run, raw=True))
        slots = {*self._reserved.placeholders, *self.placeholders}
        for each in _named(loaded, "placeholder", given.placeholders, _PLACEHOLDER_NAME, slots):
            self.placeholders[each.name.lower()] = loaded, each
        fields = {*self._reserved.status_fields, "on", "off", "reset", *self.status.texts}
        for field in _named(loaded, "status field", given.status_fields, _FIELD_NAME, fields):
            self.status.add(loaded, field)
        for factory in given.protocols:
            self.protocols += protocols.register(host, loaded, factory, cancel)
        if given.raw_hooks:
            host.note(f"Plugin '{loaded.name}' registered a raw hook.")

    def _tool(self, loaded: Loaded, definition: Definition, classifiers: list[Classifier]) -> Tool:
        def asked() -> Iterable[Classifier]:
            """Its own plugin's come first, so that another's broken classifier costs it nothing."""
            return dict.fromkeys((*classifiers, *self._classifiers))

        origin = f"plugin {loaded.name}"
        reason = f"Runs a tool of the {origin}"
        unknown = Assessment(*python_tools.UNKNOWN, f"{reason}, which nothing classifies")
        return python_tools.classified_tool(loaded.owner, definition, origin, reason, unknown, asked)


def _named(loaded: Loaded, noun: str, given: Sequence[Any], pattern: str, taken: set[str]) -> Iterator[Any]:
    for each in given:
        if not (isinstance(each.name, str) and re.fullmatch(pattern, each.name)):
            loaded.note(f"dropped the {noun} {str(each.name)[:70]!r}, whose name is not allowed.")
        elif each.name.lower() in taken:
            loaded.note(f"dropped the {noun} {each.name}: that name is taken.")
        else:
            taken.add(each.name.lower())
            yield each


def _run_command(host: Host, loaded: Loaded, command: api.Command, call: Call[object]) -> None:
    given = api.CommandCall(
        " ".join(call.words),
        session_info(host),
        lambda text: host.note(well_formed(str(text))),
        lambda text: host.emit(Failure(well_formed(str(text)))),
    )
    try:
        host.runner.run(loaded.owner.who, partial(command.run, given), None, call.cancel)
    except Fault as fault:
        raise UserError(f"{loaded.owner.who}: /{command.name} {fault}.") from None
