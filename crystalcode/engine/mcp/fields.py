"""The fields of a server's entry, under the names that the various clients give them."""

from __future__ import annotations

from crystalcode.base.document import Node

# Ours first.
SPELLINGS = {
    "command": ("command",),
    "args": ("args", "arguments"),
    "env": ("env", "environment", "environmentVariables"),
    "envFile": ("envFile",),
    "cwd": ("cwd", "workingDirectory"),
    "url": ("url", "httpUrl", "serverUrl", "baseUrl", "uri", "endpoint"),
    "headers": ("headers", "httpHeaders", "http_headers"),
    "bearerVariable": ("bearer_token_env_var",),
    "oauth": ("oauth",),
    "type": ("type", "transport", "transportType"),
    "toolTimeoutSeconds": ("toolTimeoutSeconds", "tool_timeout_sec"),
    "includeTools": ("includeTools", "enabledTools", "enabled_tools"),
    "excludeTools": ("excludeTools", "disabledTools", "disabled_tools"),
}
KNOWN = (
    *(name for names in SPELLINGS.values() for name in names),
    *("catalogs", "enabled", "disabled", "timeout"),
)
# Those that say what runs and what is sent where, in lower case. Whoever agrees to a server must see them.
RUNNING = tuple(
    name.lower()
    for field in ("command", "args", "env", "envFile", "cwd", "url", "headers", "bearerVariable", "oauth")
    for name in SPELLINGS[field]
)
_GROUPS = ("transport", "requestInit")  # Some clients put fields one level down.


def field(entry: Node, name: str) -> Node:
    """The first spelling that has a value."""
    groups = [entry[group] for group in _GROUPS if isinstance(entry[group].value, dict)]
    found = (holder[spelling] for holder in (entry, *groups) for spelling in SPELLINGS[name])
    paths = [group.path for group in groups]
    given = (node for node in found if node.value not in (None, "") and node.path not in paths)
    return next(given, entry.absent(name))


def is_entry(node: Node) -> bool:
    """Whether it names a command or an address."""
    return isinstance(node.value, dict) and any(
        isinstance(field(node, name).value, str | list) for name in ("command", "url")
    )
