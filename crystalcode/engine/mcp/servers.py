"""The MCP servers that mcp.json, mcp/<name>/server.json and a project's .mcp.json define."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from crystalcode.base import disk, document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Json
from crystalcode.engine import outside_tools
from crystalcode.engine.config import projects, trust
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import SECONDS
from crystalcode.engine.config.tool_names import name_here
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry
from crystalcode.engine.mcp import fields, server_lists
from crystalcode.engine.mcp.address import Address
from crystalcode.engine.mcp.fields import field
from crystalcode.engine.mcp.oauth import options
from crystalcode.engine.mcp.server_lists import SHARED_FILE

MAX_BYTES = 256 * 1024
FILE = "mcp.json"
EDITOR = "editor"  # The source of a server that an editor gives.
SERVERS = Kind("mcp", "server.json", "MCP server", r"[A-Za-z0-9_-]+", is_extension=True)
_SWITCHES = "mcpSwitches"  # In projects.json: the operator's own word on the servers of a .mcp.json.
_TRANSPORTS = values.one_of(
    "stdio",
    "http",
    "sse",
    aliases={"local": "stdio", "command": "stdio"}
    | dict.fromkeys(("streamablehttp", "httpstream", "streamable", "remote", "url", "https"), "http"),
)
_MILLISECONDS_FROM = 1000  # Of `timeout`, which Cline counts in seconds and Gemini CLI in milliseconds.


class Server(Record):
    address: Address  # With its variables as written.
    catalogs: tuple[str, ...]
    seconds: float | None
    variables_file: str
    included: tuple[str, ...] | None  # Its tools that may be offered. None is all.
    excluded: tuple[str, ...]


def transport(value: Any) -> str:
    return _TRANSPORTS(re.sub(r"[-_ ]", "", value) if isinstance(value, str) else value)


def _word(value: Any) -> str:
    return json.dumps(value) if isinstance(value, int | float) else values.verbatim(value)


def _pairs(node: Node) -> dict[str, str]:
    return {name: each.require(_word) for name, each in node.members(unique=True) if each.value is not None}


def _command(value: Any) -> tuple[str, ...]:
    program, *words = value if isinstance(value, list) and value else [value]
    return (values.name(program), *map(_word, words))


def _address(node: Node) -> Address:
    command, url, named = field(node, "command"), field(node, "url"), field(node, "type")
    kind = named.get(transport, "http" if url.present else "stdio")
    own, other = (command, url) if kind == "stdio" else (url, command)
    if other.present and not (own.present and named.present):
        raise other.error(f"has no place in a server of type {kind}. Give either command or url")
    if kind == "stdio":
        argv = (*command.require(_command), *field(node, "args").get(values.list_of(_word), ()))
        return Address(kind, argv, _pairs(field(node, "env")), field(node, "cwd").get(values.name, ""))
    headers = _pairs(field(node, "headers"))
    if variable := field(node, "bearerVariable").get(values.name, ""):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return Address(kind, url=url.require(values.name), headers=headers, oauth=options.read(node["oauth"]))


def _seconds(node: Node) -> float | None:
    """Another client's `timeout` only lengthens the time, since some mean it for connecting alone."""
    seconds: float = outside_tools.DEFAULT_SECONDS
    with suppress(ValueError):
        theirs = values.number(0, values.MAX_COUNT)(node["timeout"].value)
        seconds = max(seconds, theirs / 1000 if theirs >= _MILLISECONDS_FROM else theirs)
    return field(node, "toolTimeoutSeconds").get(SECONDS, seconds)


def read(node: Node) -> Server:
    """The server that an entry describes. Raises UserError."""
    node.require_once(fields.KNOWN)
    names = values.list_of(values.name)
    return Server(
        _address(node),
        node["catalogs"].get(outside_tools.catalogs, ("work",)),
        _seconds(node),
        field(node, "envFile").get(values.name, ""),
        field(node, "includeTools").get(names, None) or None,
        field(node, "excludeTools").get(names, ()),
    )


def remarks(node: Node) -> list[str]:
    """The ignored fields that were probably meant to matter. The rest are other clients' business."""
    helper = node["headersHelper"]
    unrun = [helper.remark("is not run. Put what it prints in headers")] if helper.value else []
    return node.misspellings(fields.KNOWN) + unrun


def _is_on(node: Node) -> bool:
    return node["enabled"].get(values.switch, True) and not node["disabled"].get(values.switch, False)


def _entry(name: str, source: str, node: Node, switched: bool | None = None) -> ManifestEntry:
    entry = ManifestEntry(name, source, node.source.path, None)
    try:
        if enabled := (_is_on(node) if switched is None else switched):  # What is off need not work here.
            read(node)
        return entry._replace(root=node, enabled=enabled)
    except UserError as error:
        return entry._replace(problem=str(error))


def _listed(source: str, path: str, switches: Node | None = None) -> list[ManifestEntry]:
    try:
        return [
            _entry(name, source, node, switches[name].get(values.switch, None) if switches else None)
            for name, node in server_lists.servers_in(document.load(path, MAX_BYTES))
        ]
    except UserError as error:
        return [ManifestEntry(os.path.basename(path).lower(), source, path, None, str(error))]


def _found(source: str, place: str) -> Iterator[ManifestEntry]:
    if path := disk.spelled(os.path.join(place, FILE)):
        yield from _listed(source, path)
    for name in manifests.listing(folder := os.path.join(place, SERVERS.folder)):
        try:
            if path := disk.spelled(os.path.join(folder, name, SERVERS.manifest)):
                yield _entry(name_here(name), source, document.load(path, MAX_BYTES))
            elif os.path.isdir(os.path.join(folder, name)):
                raise UserError(f"It has no {SERVERS.manifest}.")
        except UserError as error:
            yield ManifestEntry(name, source, path or os.path.join(folder, name), None, str(error))


def shared_path(home: Home, project: str) -> str:
    path = os.path.join(trust.project_root(home, project), SHARED_FILE)
    return disk.spelled(path) or path


def _shared(home: Home, project: str) -> list[ManifestEntry]:
    if not os.path.lexists(path := shared_path(home, project)):
        return []
    try:
        switches = projects.entry(home, trust.trust_root(home, project))[_SWITCHES]
    except UserError as error:  # Nobody knows what it switched off.
        return [ManifestEntry(SHARED_FILE, "project", path, None, str(error))]
    return _listed("project", path, switches)


def _by_name(entries: Iterable[ManifestEntry], where: str) -> dict[str, ManifestEntry]:
    found: dict[str, ManifestEntry] = {}
    twice = f"It is defined twice {where}. Keep one."
    for entry in entries:
        is_second = entry.name.lower() in found
        found[entry.name.lower()] = (
            entry._replace(root=None, enabled=False, problem=twice) if is_second else entry
        )
    return found


def scan(home: Home, project: str | None, withheld: Container[str] = ()) -> list[ManifestEntry]:
    """The servers of the home and the project, by name. An entry's `folder` is its file."""
    found = {
        source: _by_name(_found(source, place), f"under {place}")
        for source, place in manifests.places(home, project).items()
    }
    if project:
        found["project"] = _by_name(_shared(home, project), f"in {SHARED_FILE}") | found.get("project", {})
    entries = [entry for named in found.values() for entry in named.values()]
    # A broken file is reported even where the project's is broken too.
    return [
        e._replace(effective=e.effective or e.name == FILE) for e in manifests.overlaid(entries, withheld)
    ]


def from_editor(given: Iterable[tuple[str, Json]]) -> list[ManifestEntry]:
    """Entries that are in no file."""
    entries = (
        _entry(name_here(name), EDITOR, document.of("The editor's entry", each)) for name, each in given
    )
    return list(_by_name(entries, "by the editor").values())


def switch(home: Home, project: str | None, entry: ManifestEntry, enabled: bool) -> None:
    """Switches an entry in its file. A .mcp.json is the team's, so that choice is kept in the home."""
    if project and server_lists.is_shared(entry.folder):
        own = {} if enabled == _is_on(entry.manifest) else {entry.name.lower(): enabled}

        def changed(saved: Node) -> dict[str, bool] | None:
            others = {name: on.value for name, on in saved.members() if name != entry.name.lower()}
            return others | own or None

        projects.change(home, trust.trust_root(home, project), **{_SWITCHES: changed})
        return
    written = {"enabled": enabled, "disabled": not enabled}
    present = {name: value for name, value in written.items() if entry.manifest[name].present}
    manifests.change(home, entry, **(present or {"enabled": enabled}))
