"""Where a file keeps its servers, and the names that they go by here."""

from __future__ import annotations

import os

from crystalcode.base.document import Node
from crystalcode.engine.config.tool_names import name_here
from crystalcode.engine.mcp import fields

SHARED_FILE = ".mcp.json"  # At the top of a work tree. Other clients read it too.
_WRAPPERS = ("mcpServers", "servers", "mcp.servers", "mcp_servers", "mcp")


def is_shared(path: str) -> bool:
    return os.path.basename(path).lower() == SHARED_FILE


def lists_in(root: Node) -> list[Node]:
    """The objects whose members are servers. New ones go in the first. Raises UserError."""
    wrappers = [root[name] for name in _WRAPPERS if root[name].present and not fields.is_entry(root[name])]
    if wrappers:
        return [inner for each in wrappers for inner in _within(each)]
    if any(fields.is_entry(node) for _, node in root.members()):
        return [root]
    if any(not _is_remark(name, node) and name != "inputs" for name, node in root.members()):
        raise root["mcpServers"].error('is missing. Put the servers in it: {"mcpServers": {"name": {...}}}')
    return [root["mcpServers"]]


def _within(wrapper: Node) -> list[Node]:
    """VS Code's settings have `servers` inside `mcp`."""
    inner = wrapper["servers"]
    return [inner if isinstance(inner.value, dict) and not fields.is_entry(inner) else wrapper]


def _is_remark(name: str, node: Node) -> bool:
    return name.startswith(("$", "_", "/", "#")) and not fields.is_entry(node)


def servers_in(root: Node) -> list[tuple[str, Node]]:
    """Each server with its name here. One that is defined twice comes twice. Raises UserError."""
    found = []
    for each in lists_in(root):
        for name, node in each.members():
            if not _is_remark(name, node) and (each is not root or isinstance(node.value, dict)):
                found += [(name, node)] * (1 + (name in getattr(each.value, "repeated", ())))
    spellings: dict[str, set[str]] = {}
    for name, _ in found:
        spellings.setdefault(name_here(name).lower(), set()).add(name.lower())
    return [(name_here(name, len(spellings[name_here(name).lower()]) > 1), node) for name, node in found]
