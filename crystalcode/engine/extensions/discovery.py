"""Which tool sets and plugins are installed, and switching them. Nothing here runs any of their code."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Container, Iterator
from contextlib import suppress

from crystalcode.base import document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.values import DIRECTORY_NAME
from crystalcode.engine.config.home import Changes, Home
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import Kind, ManifestEntry
from crystalcode.engine.tool import Tool

TOOL_SETS = Kind("tools", "tools.json", "tool set", DIRECTORY_NAME, is_extension=True)
PLUGINS = Kind("plugins", "plugin.json", "plugin", DIRECTORY_NAME, is_extension=True)
ENTRY_POINT_GROUP = "crystalcode.plugins"
SWITCHES, SWITCHES_VERSION = "disabled.json", 1  # For what has no manifest of the operator's.
BUILT_IN_SOURCES = ("bundled", "package")
_QUERY = {
    "runner": "python",
    "module": "crystalcode.query",
    "approval": "always",
    "readOnly": True,
    "timeoutSeconds": 60,
    "tools": {"query": {"pathArguments": ["path"]}},
}


class ToolSet(Record):
    entry: ManifestEntry
    tools: tuple[Tool, ...] = ()  # Empty unless it loaded.
    problem: str = ""


def _without_manifest(name: str, source: str, folder: str, fields: object, off: list[str]) -> ManifestEntry:
    return ManifestEntry(name, source, folder, document.of(folder, fields), enabled=name.lower() not in off)


def _off(kind: Kind, root: Node) -> list[str]:
    root.require_version(SWITCHES_VERSION)
    return [name.lower() for name in root[kind.folder].get(values.list_of(values.name), ())]


def _entry_points() -> Iterator[tuple[str, str, str]]:
    """The plugins that installed packages declare: the name, target and distribution of each."""
    # Every start comes here, and importing importlib.metadata was measured at 21 ms.
    heading = f"[{ENTRY_POINT_GROUP}]"
    # `python -m` puts the current directory first, and that may be a stranger's project.
    for folder in sys.path[1:]:
        for name in manifests.listing(folder) if os.path.isabs(folder) else ():
            if not name.endswith((".dist-info", ".egg-info")):
                continue
            with (
                suppress(OSError, ValueError),
                open(f"{folder}/{name}/entry_points.txt", encoding="utf-8") as file,
            ):
                for line in file.read().partition(heading)[2].partition("\n[")[0].splitlines():
                    key, equals, target = line.partition("=")
                    if equals and re.fullmatch(DIRECTORY_NAME, key.strip()):
                        yield key.strip(), target.partition("[")[0].strip(), f"{folder}/{name}"


def scan(kind: Kind, home: Home, project: str | None, withheld: Container[str] = ()) -> list[ManifestEntry]:
    """Lists what is installed, in load order: what came with the installation, then by name."""
    entries = manifests.scan(kind, home, project, withheld)
    problem, off = "", []
    try:
        off = _off(kind, home.load(SWITCHES))
    except UserError as error:  # Nobody knows what it switched off.
        problem = str(error)
    own: dict[str, ManifestEntry] = {}
    if kind is TOOL_SETS:
        folder = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "query")
        own["query"] = _without_manifest("query", "bundled", folder, _QUERY, off)
    else:
        for name, target, folder in _entry_points():
            fields = dict(zip(("module", "type"), map(str.strip, target.split(":")), strict=False))
            own.setdefault(name.lower(), _without_manifest(name, "package", folder, fields, off))
    taken = {entry.name.lower() for entry in entries}
    first = [e._replace(effective=name not in taken, problem=problem) for name, e in sorted(own.items())]
    return first + entries


def switch(kind: Kind, home: Home, entry: ManifestEntry, enabled: bool) -> None:
    if entry.source not in BUILT_IN_SOURCES:
        manifests.change(home, entry, enabled=enabled)
        return

    def change(root: Node) -> Changes:
        off = [name for name in _off(kind, root) if name != entry.name.lower()]
        if not enabled:
            off.append(entry.name.lower())
        return {("version",): SWITCHES_VERSION, (kind.folder,): off}

    with suppress(OSError):  # Saving says why not.
        os.makedirs(home.root, 0o700, exist_ok=True)
    home.update(SWITCHES, change)


def data_folders(kind: Kind, home: Home, workspace: str, name: str) -> tuple[str, str]:
    """An extension's state: for every project, and for this one."""
    within = ("data", kind.folder, name)
    return home.path(*within), os.path.join(workspace, ".crystal", *within)
