"""The MCP servers that mcp.json and mcp/<name>/server.json define."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping

from crystalcode.base import disk, document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine import outside_tools
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import SECONDS
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry
from crystalcode.engine.mcp.address import Address

MAX_BYTES = 256 * 1024
MAX_SERVER_NAME_CHARACTERS = 32
_NAME = rf"(?!.*__)[A-Za-z][A-Za-z0-9_-]{{0,{MAX_SERVER_NAME_CHARACTERS - 1}}}"
SERVERS = Kind("mcp", "server.json", "MCP server", _NAME, is_extension=True)
_LOCAL, _REMOTE = ("command", "args", "env"), ("url", "headers")
_FIELDS = (*_LOCAL, *_REMOTE, "type", "catalogs", "toolTimeoutSeconds", "enabled")
_TYPES = values.one_of(
    "stdio", "http", "sse", aliases=dict.fromkeys(("streamable-http", "streamablehttp"), "http")
)


class Server(Record):
    address: Address  # With its variables as written.
    catalogs: tuple[str, ...]
    seconds: float | None


def read(node: Node) -> Server:
    """The server that an entry describes. Raises UserError."""
    names = [name.lower() for name, _ in node.members(unique=True)]
    for name, member in node.members():
        if name.lower() not in map(str.lower, _FIELDS):
            raise member.error(f"is not a field of a server. They are {', '.join(_FIELDS)}")
        if names.count(name.lower()) > 1:
            raise member.error("is defined twice. Keep one")
    kind = node["type"].get(_TYPES, "stdio" if node["url"].value is None else "http")
    for name in _REMOTE if kind == "stdio" else _LOCAL:
        if node[name].value is not None:
            raise node[name].error(f"has no place in a server of type {kind}. Give either command or url")
    pairs = {
        name: member.require(values.verbatim)
        for name, member in node["env" if kind == "stdio" else "headers"].members(unique=True)
    }
    if kind == "stdio":
        command = node["command"].require(values.name)
        address = Address(kind, (command, *node["args"].get(values.list_of(values.verbatim), ())), pairs)
    else:
        address = Address(kind, url=node["url"].require(values.name), headers=pairs)
    return Server(
        address,
        node["catalogs"].get(outside_tools.catalogs, ("work",)),
        node["toolTimeoutSeconds"].get(SECONDS, outside_tools.DEFAULT_SECONDS),
    )


def expanded(address: Address, environment: Mapping[str, str], workspace: str) -> Address:
    """Fills in its variables, over the inherited `environment`. Raises UserError, which names no value."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise UserError(f"It needs the variable {match[1]}, which is not set. Set it, and start again.")
        return os.environ[match[1]]

    def filled(text: str) -> str:
        return re.sub(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}", variable, text)

    if address.kind == "stdio":
        program, *words = map(filled, address.argv)
        own = {name: filled(value) for name, value in address.environment.items()}
        argv = (os.path.expanduser(program), *words)
        return Address("stdio", argv, {**environment, "PWD": workspace, **own}, workspace)
    try:
        url = values.http_url(filled(address.url))
    except ValueError as error:
        raise UserError(f"Its url must be {error}.") from None
    return address._replace(url=url, headers={name: filled(value) for name, value in address.headers.items()})


def _entry(name: str, source: str, node: Node) -> ManifestEntry:
    entry = ManifestEntry(name, source, node.source.path, None)
    try:
        if not re.fullmatch(SERVERS.names, name):
            raise UserError(
                f"Its name must be a letter, then up to {MAX_SERVER_NAME_CHARACTERS - 1} letters, digits, "
                "- or _, with no __."
            )
        read(node)
        return entry._replace(root=node, enabled=node["enabled"].get(values.switch, True))
    except UserError as error:
        return entry._replace(problem=str(error))


def _found(source: str, place: str) -> Iterator[ManifestEntry]:
    if path := disk.spelled(os.path.join(place, "mcp.json")):
        try:
            root = document.load(path, MAX_BYTES)
            listed = root["mcpServers"]
            if not listed.present and any(name != "$schema" for name, _ in root.members()):
                raise listed.error('is missing. Put the servers in it: {"mcpServers": {"name": {...}}}')
            entries = [_entry(name, source, node) for name, node in listed.members()]
            yield from entries
            # The parser keeps one member of a repeated name, and `scan` must see two.
            yield from (entry for entry in entries if entry.name in getattr(listed.value, "repeated", ()))
        except UserError as error:
            yield ManifestEntry("mcp.json", source, path, None, str(error))
    for name in manifests.listing(folder := os.path.join(place, SERVERS.folder)):
        try:
            if path := disk.spelled(os.path.join(folder, name, SERVERS.manifest)):
                yield _entry(name, source, document.load(path, MAX_BYTES))
            elif os.path.isdir(os.path.join(folder, name)):
                raise UserError(f"It has no {SERVERS.manifest}.")
        except UserError as error:
            yield ManifestEntry(name, source, path or os.path.join(folder, name), None, str(error))


def scan(home: Home, project: str | None, withheld: Container[str] = ()) -> list[ManifestEntry]:
    """The servers of the home and the project, by name. An entry's `folder` is its file."""
    entries: list[ManifestEntry] = []
    for source, place in manifests.places(home, project).items():
        found = list(_found(source, place))
        counts = Counter(entry.name.lower() for entry in found)
        twice = f"It is defined twice under {place}. Keep one."
        kept = (
            e._replace(root=None, enabled=False, problem=twice) if counts[e.name.lower()] > 1 else e
            for e in found
        )
        entries += {entry.name.lower(): entry for entry in kept}.values()
    # A broken file is reported even where the project's is broken too.
    return [
        e._replace(effective=e.effective or e.name == "mcp.json")
        for e in manifests.overlaid(entries, withheld)
    ]
