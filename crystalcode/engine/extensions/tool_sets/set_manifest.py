"""Reads a tools.json."""

from __future__ import annotations

import os
from typing import Any

from crystalcode.base import values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import ToolSpec
from crystalcode.engine import outside_tools
from crystalcode.engine.config.settings import SECONDS
from crystalcode.engine.extensions import modules
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.outside_tools import DEFAULT_SECONDS

_ROOT_TOOL_FIELDS = ("description", "schema", "argv", "output", "pathArguments")
_TOOL_FIELDS = (*_ROOT_TOOL_FIELDS, "name", "command", "catalogs", "approval", "readOnly")
_SET_FIELDS = ("enabled", "runner", "timeoutSeconds", "stdin", "tools", "module", "types")


class ToolTerms(Record):
    """What a manifest says of a tool under either runner. No catalogs leaves them to the tool."""

    catalogs: tuple[str, ...]
    always: bool
    paths: tuple[str, ...]
    reads_only: bool = False


class Program(Record):
    """One tool of an exec set."""

    spec: ToolSpec
    terms: ToolTerms
    command: tuple[str, ...]
    flags: tuple[tuple[str, str], ...]  # An argument's name with its flag.
    sends_input: bool
    gives_content: bool


class SetManifest(Record):
    runner: str
    seconds: float | None
    terms: ToolTerms
    programs: tuple[Program, ...] = ()
    module: str = ""
    types: tuple[str, ...] | None = None
    overrides: tuple[tuple[str, ToolTerms], ...] = ()


def _terms(node: Node, inherited: ToolTerms) -> ToolTerms:
    approval = node["approval"].get(values.one_of("inherit", "always"), None)
    return ToolTerms(
        node["catalogs"].get(outside_tools.catalogs, inherited.catalogs),
        inherited.always if approval is None else approval == "always",
        node["pathArguments"].get(outside_tools.argument_names, inherited.paths),
        node["readOnly"].get(values.switch, inherited.reads_only),
    )


def _program(root: Node, node: Node, name: str, terms: ToolTerms) -> Program:
    places = [root["command"]] if node is root else [root["command"], node["command"]]
    command = tuple(word for place in places for word in place.get(values.list_of(values.verbatim), ()))
    if not (command and command[0]):
        raise places[-1].error('is missing. Give the program and its arguments as a list: ["./run.sh"]')
    # Links are not followed: the Python of a virtualenv inside the set is one.
    if os.path.normpath(command[0]).partition("/")[0] == "..":
        first = next(place for place in places if place.value)
        raise first.error("leaves the set's directory. Give an absolute path")
    return Program(
        ToolSpec(name, node["description"].require(_described), node["schema"].require(outside_tools.schema)),
        terms,
        command,
        tuple((argument, flag.require(values.name)) for argument, flag in node["argv"].members()),
        root["stdin"].get(values.switch, True),
        node["output"].get(values.one_of("text", "content"), "text") == "content",
    )


def _described(value: Any) -> str:
    if not values.text(value):
        raise ValueError("some text that tells the model what the tool is for")
    return values.text(value)


def _programs(entry: ManifestEntry, root: Node, terms: ToolTerms) -> tuple[Program, ...]:
    if root["tools"].value is None:
        if "." in entry.name:
            raise root.error("makes one tool named after its directory, so that name may hold no dot")
        return (_program(root, root, entry.name, terms),)
    for field in _ROOT_TOOL_FIELDS:
        if root[field].value is not None:
            raise root[field].error("belongs to a tool. Move it into tools, or drop tools")
    programs: dict[str, Program] = {}
    for node in root["tools"].elements():
        if (name := node["name"].require(outside_tools.tool_name)) in programs:
            raise node["name"].error("is used twice. Give each tool its own")
        programs[name] = _program(root, node, name, _terms(node, terms))
    if not programs:
        raise root["tools"].error("is empty. Give it a tool")
    return tuple(programs.values())


def read(entry: ManifestEntry) -> SetManifest:
    """Reads a set's manifest. Raises UserError."""
    root = entry.manifest
    runner = str(root["runner"].value).lower()
    runner = runner if runner == "dotnet" else root["runner"].require(values.one_of("exec", "python"))
    manifest = SetManifest(
        runner, root["timeoutSeconds"].get(SECONDS, DEFAULT_SECONDS), _terms(root, ToolTerms((), False, ()))
    )
    if runner == "exec":
        return manifest._replace(programs=_programs(entry, root, manifest.terms))
    if runner == "dotnet":
        return manifest
    members = root["tools"].members(unique=True)
    for node in (root, *(node for _, node in members)):
        if node["output"].value is not None:
            raise node["output"].error("is for the exec runner. Return a Result instead")
    return manifest._replace(
        module=modules.named(entry),
        types=root["types"].get(values.list_of(values.name), None),
        overrides=tuple((name, _terms(node, manifest.terms._replace(catalogs=()))) for name, node in members),
    )


def can_load(entry: ManifestEntry) -> bool:
    """Whether a set can load here, as far as its manifest tells."""
    try:
        return read(entry).runner != "dotnet"
    except UserError:
        return False


def slips(entry: ManifestEntry) -> list[str]:
    """Fields of a valid manifest that are ignored, though their author cannot have meant that."""
    root = entry.manifest
    tools, found = root["tools"], root.misspellings((*_SET_FIELDS, *_TOOL_FIELDS))
    for node in tools.elements() if isinstance(tools.value, list) else dict(tools.members()).values():
        found += node.misspellings(_TOOL_FIELDS)
        misplaced = (node[field] for field in _SET_FIELDS if node[field].present)
        found += [each.remark("is ignored there; only the set as a whole has it") for each in misplaced]
    return found
