"""`crystal mcp add` and `remove`, in the forms that servers' READMEs give for Claude Code and Codex."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from typing import Any

from crystalcode.base import disk, document, jsonc, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.base.wording import printable
from crystalcode.cli.flag_values import value_of
from crystalcode.conversation import Json
from crystalcode.engine.agent.opening import workspace_at
from crystalcode.engine.config.home import Changes, Home
from crystalcode.engine.config.tool_names import name_here
from crystalcode.engine.extensions import consent
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import ManifestEntry
from crystalcode.engine.mcp import fields, server_lists, servers
from crystalcode.engine.mcp.address import Address
from crystalcode.engine.mcp.server_lists import SHARED_FILE
from crystalcode.engine.workspace.fence import inside

_SCOPES = values.one_of(
    "user", "project", SHARED_FILE, aliases={"home": "user", "global": "user", "local": "project"}
)
_ASSIGNMENT = r"(?s)[A-Za-z_][\w.-]*=.*"
_FORMS = "Use crystal mcp add NAME -- COMMAND..., or crystal mcp add NAME URL."
_LOCAL_FLAGS = ("--env",)
_REMOTE_FLAGS = ("--url", "--header", "--bearer-token-env-var", "--client-id", "--callback-port")


class _Place(Record):
    home: Home
    workspace: str
    scope: str | None

    @property
    def source(self) -> str | None:
        return self.scope and ("home" if self.scope == "user" else "project")

    @property
    def path(self) -> str:
        if self.scope == SHARED_FILE:
            return servers.shared_path(self.home, self.workspace)
        places = manifests.places(self.home, self.workspace)
        path = os.path.join(places.get(self.source or "home", self.home.root), servers.FILE)
        return disk.spelled(path) or path

    def entries(self) -> list[ManifestEntry]:
        return servers.scan(self.home, self.workspace)


def _place(given: dict[str, Any]) -> _Place:
    scope = value_of(given, "--scope", _SCOPES) or value_of(given, "--source", _SCOPES)
    return _Place(Home(given.get("--home")), workspace_at(given.get("--workspace")), scope)


def _pairs(words: list[str], pattern: str, complaint: str) -> dict[str, str]:
    """Reads names and values by a pattern. The complaint quotes no word, since one may be a key."""
    matches = [re.fullmatch(pattern, word, re.S) for word in words]
    if not all(matches):
        raise UserError(complaint)
    return {match[1]: match[2] for match in matches if match}


def _remote(given: dict[str, Any], kind: str, words: list[str]) -> Json:
    if len(words) != 1:
        raise UserError(f"A server of type {kind} takes one address. {_FORMS}")
    try:
        url = words[0] if re.search(r"[${]", words[0]) else values.http_url(words[0])
    except ValueError:
        raise UserError("The address must be a full one, such as https://example.com/mcp.") from None
    headers = _pairs(
        given.get("--header", []), r"([\w.-]+) *[:=] *([ -~]*)", "Write each --header as 'Name: value'."
    )
    if variable := given.get("--bearer-token-env-var"):
        if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
            raise UserError("--bearer-token-env-var takes a variable's name, such as WIKI_TOKEN.")
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    port = value_of(given, "--callback-port", values.count(1, 65535))
    oauth = _without_empty({"clientId": given.get("--client-id"), "callbackPort": port})
    return _without_empty({"type": kind, "url": url, "headers": headers, "oauth": oauth})


def _without_empty(members: Json) -> Json:
    return {name: value for name, value in members.items() if value}


def _from_words(given: dict[str, Any]) -> tuple[str, Json]:
    words, assignments, name = list(given["<word>"]), list(given.get("--env", ())), ""
    if "--" in words:
        words.remove("--")
    while words and (not name or re.fullmatch(_ASSIGNMENT, words[0])):  # One -e may have several values.
        if re.fullmatch(_ASSIGNMENT, word := words.pop(0)):
            assignments.append(word)
        else:
            name = word
    words += [given["--url"]] if "--url" in given else []
    if not (name and words) or "://" in name:
        raise UserError(f"Give a name, and then a command or an address. {_FORMS}")
    is_remote = "--url" in given or re.match(r"(?i)[a-z]+://", words[0])
    kind = value_of(given, "--transport", servers.transport) or ("http" if is_remote else "stdio")
    for flag in _REMOTE_FLAGS if kind == "stdio" else _LOCAL_FLAGS:
        if flag in given:
            other = "--env" if kind == "stdio" else "--header"
            raise UserError(f"{flag} has no place in a server of type {kind}, which takes {other}. {_FORMS}")
    if kind != "stdio":
        return name, _remote(given, kind, [*words, *assignments])
    env = _pairs(assignments, r"([^=\s]+)=(.*)", "Write each --env as NAME=value.")
    return name, _without_empty({"command": words[0], "args": words[1:], "env": env})


def _from_json(given: dict[str, Any]) -> tuple[str, Json]:
    try:
        value = jsonc.parse(given["<json>"])
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise UserError("""The entry must be one JSON object, in quotes: '{"command": "wiki-mcp"}'""")
    node = document.of("The entry", value)
    if not fields.is_entry(node):  # A README's whole list, if that has one server.
        with suppress(UserError):  # Reading it as an entry says what is wrong.
            listed = server_lists.servers_in(node)
            value = listed[0][1].value if len(listed) == 1 else value
    return given["<name>"], value


def _may_hold_a_key(address: Address) -> bool:
    texts = (*address.environment.values(), *address.headers.values())
    words = " ".join((*address.argv, address.url))
    return any(not re.search(r"\$\{|\{env:", text) for text in texts) or bool(
        re.search(r"(?i)key|token|secret|passw|bearer|://\S*[@?]", words)
    )


def _prepare(place: _Place) -> str:
    """The file's path, with its folder made."""
    path = place.path
    top = os.path.dirname(path) if place.scope == SHARED_FILE else place.workspace
    if not inside(path, place.home.root) and not inside(os.path.realpath(path), top):
        raise UserError(f"{path} leads out of the project. Remove the link, or edit the file yourself.")
    try:
        os.makedirs(place.home.root, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot save {path}: {reason(error)}.") from None
    return path


def add(given: dict[str, Any]) -> str:
    written, entry = _from_json(given) if "add-json" in given else _from_words(given)
    if not (written.strip() and written.isprintable()):
        raise UserError(f"The name must be printable text. {_FORMS}")
    place, name = _place(given), name_here(written)
    is_secret = _may_hold_a_key(servers.read(document.of("The entry", entry)).address)
    source = place.source or "home"
    folder = os.path.join(os.path.dirname(place.path), servers.SERVERS.folder)
    path = _prepare(place)

    def added(root: Node) -> Changes:
        taken = [each for each, _ in server_lists.servers_in(root)]
        taken += manifests.listing(folder) if place.scope != SHARED_FILE else ()
        if name.lower() in map(str.lower, taken):
            raise UserError(f"{name} is defined there already. First: crystal mcp remove {name}")
        if len(root.source.text) + len(json.dumps(entry, indent=8)) > servers.MAX_BYTES:
            raise UserError(f"{path} would be over {servers.MAX_BYTES >> 10} KiB. Remove a server first.")
        return {(*map(str, server_lists.lists_in(root)[0].path), written): entry}

    place.home.update(path, added, disk.PRIVATE if is_secret or source == "home" else None)
    said = f"Added the MCP server {name} to {path}."
    used = manifests.find(servers.SERVERS, place.entries(), name)
    if used.folder != path:
        said += f" Here, the one in {used.folder} replaces it."
    elif used.source == "project":
        consent.switched(servers.SERVERS, place.home, place.workspace, used)
    if is_secret and source == "project":
        said += " If it holds a key, keep that file out of Git, or write ${NAME} in the key's place."
    return printable(said) + "\n"


def remove(given: dict[str, Any]) -> str:
    place, name = _place(given), name_here(given["<name>"])
    if place.scope is None:
        found = [entry for entry in place.entries() if entry.name.lower() == name.lower()]
        if found[1:]:
            raise UserError(f"Both you and the project define {name}. Add --scope user or --scope project.")
        place = place._replace(scope="project" if found and found[0].source == "project" else "user")
    removed: list[Node] = []

    def without(root: Node) -> Changes:
        listed = server_lists.servers_in(root)
        removed[:] = [node for each, node in listed if each.lower() == name.lower()]
        return {tuple(map(str, node.path)): None for node in removed}

    if os.path.lexists(place.path):
        place.home.update(_prepare(place), without)
    if not removed:
        _refuse_removal(place, name)
    return printable(f"Removed the MCP server {name} from {place.path}.") + "\n"


def _refuse_removal(place: _Place, name: str) -> None:
    entry = manifests.find(servers.SERVERS, place.entries(), name, place.source)
    if server_lists.is_shared(entry.folder):
        way = f"which others share. To change that file, add --scope {SHARED_FILE}"
    elif os.path.basename(entry.folder).lower() == servers.FILE:
        way = "so use --scope project"
    else:
        way = "beside its code. Delete that folder yourself"
    raise UserError(f"{name} is in {entry.folder}, {way}. To switch it off: crystal mcp disable {name}")
