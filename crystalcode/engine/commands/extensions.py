"""`/tools`, `/plugins` and `/mcp`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands import built_in_tools
from crystalcode.engine.commands.preferences import save
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import Call, Command, Output, Table, one_word, tree
from crystalcode.engine.extensions.loader import Extensions
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import ManifestEntry

if TYPE_CHECKING:
    from crystalcode.engine.extensions.inventory import Inventory

_SOURCES, _ACTIONS, _APPROVERS = ("home", "project"), ("enable", "disable", "show"), ("author", "host")
_SIGNINGS = ("login", "logout")
_APPROVALS = {
    "tools": (Settings.home_tool_approval, Settings.project_tool_approval),
    "mcp": (Settings.home_mcp_approval, Settings.project_mcp_approval),
}
_FORM = "on|off|reload | [home|project] enable|disable|show <name>"
_MORE_FORMS = {
    "tools": " | home|project author|host | builtin ...",
    "plugins": "",
    "mcp": " | approval home|project author|host | login <name> [--no-browser] | logout <name>",
}


def _inventory(verb: str) -> Inventory:
    from crystalcode.engine.extensions.inventory import INVENTORIES

    return INVENTORIES[verb]


def _entries(verb: str, session: Session) -> list[ManifestEntry]:
    return _inventory(verb).scan(session.settings.home, session.library.project)


def _live(verb: str, session: Session, entry: ManifestEntry) -> tuple[str, str]:
    """Its state in this session, and what it gives or why it gives nothing."""
    if entry.source == "project" and entry.name in session.services.extensions.withheld.get(verb, ()):
        return "left out", f"New or changed. To agree: /{verb} enable {entry.name}"
    if state := _STATES[verb](session.services.extensions, entry):
        return state
    if entry.problem:
        return "broken", entry.problem
    if not entry.effective:
        return "replaced", ""
    return ("not loaded" if entry.enabled else "disabled"), ""


def _set_state(host: Extensions, entry: ManifestEntry) -> tuple[str, str] | None:
    for each in host.sets:
        if (each.entry.name, each.entry.source) != (entry.name, entry.source):
            continue
        if each.problem:
            return "skipped", each.problem
        if each.tools:
            return "loaded", ", ".join(tool.spec.name for tool in each.tools)
    return None


def _plugin_state(host: Extensions, entry: ManifestEntry) -> tuple[str, str] | None:
    for found in host.plugins.installed if host.plugins else ():
        if (found.directory, found.source) == (entry.name, entry.source) and (
            found.loaded or found.skip_reason
        ):
            return ("loaded", found.name) if found.loaded else ("skipped", found.skip_reason)
    return None


def _server_state(host: Extensions, entry: ManifestEntry) -> tuple[str, str] | None:
    if not (host.servers and entry.effective):
        return None
    for server in host.servers.open:
        if (server.entry.name, server.entry.source) == (entry.name, entry.source):
            offer = server.offer
            counts = f"tools: {len(offer.tools)}, prompts: {len(offer.prompts)}" if offer else ""
            return server.state, server.problem or counts
    if entry.name in host.servers.skipped:
        return "skipped", host.servers.skipped[entry.name]
    return None


_STATES = {"tools": _set_state, "plugins": _plugin_state, "mcp": _server_state}


def _listing(verb: str, session: Session) -> list[str | Table]:
    inventory, settings = _inventory(verb), session.settings
    servers = session.services.extensions.servers
    entries = [*_entries(verb, session), *(servers.given if servers and verb == "mcp" else ())]
    rows = [(e.name, e.source.capitalize(), *_live(verb, session, e)) for e in entries]
    noun = inventory.kind.noun
    said = f"{noun[0].upper()}{noun[1:]}s are {'on' if settings[inventory.switch] else 'off'}."
    if verb in _APPROVALS:
        said += " Approval: home {}, project {}.".format(*(settings[each] for each in _APPROVALS[verb]))
    if verb == "tools":
        said += " /tools builtin lists the built-in tools."
    return [Table(("Name", "Source", "State", "Detail"), rows) if rows else f"No {noun}s.", said]


def _reloaded(verb: str, call: Call[Session]) -> list[str | Table]:
    call.session.services.extensions.load(call.cancel, call.dialogue, [verb])
    call.session.services.extensions.settle(call.cancel)
    return _listing(verb, call.session)


def _sign(action: str, call: Call[Session]) -> Output:
    """Signs in to a server or out of it, and connects to that one afresh."""
    from crystalcode.engine.config.tool_names import name_here
    from crystalcode.engine.mcp.oauth import login

    session, extensions = call.session, call.session.services.extensions
    names = [word for word in call.words if action == "logout" or word.lower() != "--no-browser"]
    if len(names) != 1:
        raise UserError(f"Use /mcp {action} <name>{' [--no-browser]' * (action == 'login')}.")
    name, servers = name_here(names[0]), extensions.servers
    started = servers.open if servers else ()  # Only these have been agreed to.
    server = next((each for each in started if each.entry.name.lower() == name.lower()), None)
    if not (servers and server):
        entry = manifests.find(_inventory("mcp").kind, _entries("mcp", session), name)
        if action == "login":
            state, detail = _live("mcp", session, entry)
            raise UserError(f"The MCP server {entry.name} is {state}. {detail or 'See /mcp.'}")
        return login.sign_out(
            login.address_of(entry, session.settings.home, session.fence.workspace), call.cancel
        )
    if action == "logout":
        said = login.sign_out(server.address, call.cancel)
    elif call.dialogue:
        desktop = session.shell.environment if names == call.words else None
        said = login.sign_in(server.address, call.dialogue.visit, desktop, call.cancel)
    else:
        raise UserError(f"Nobody can be asked here. Run `crystal mcp login {name}` on a terminal.")
    servers.reconnect(server)
    extensions.settle(call.cancel)
    return [said, _listing("mcp", session)[0]]


def _manage(verb: str, call: Call[Session]) -> Output:
    session, inventory, words = call.session, _inventory(verb), [word.lower() for word in call.words]
    if verb == "tools" and words[:1] == ["builtin"]:
        return built_in_tools.run(call.with_words(call.words[1:]))
    if not words:
        return _listing(verb, session)
    if verb == "mcp" and words[0] in _SIGNINGS:
        return _sign(*call.split())
    if words in (["on"], ["off"], ["reload"]):
        if words != ["reload"]:
            save(session, {inventory.switch: values.switch(words[0])})
        return _reloaded(verb, call)
    if verb == "mcp" and words[0] == "approval":
        del words[0]
    source = words.pop(0) if words[:1] and words[0] in _SOURCES else None
    if source and verb in _APPROVALS and len(words) == 1 and words[0] in _APPROVERS:
        save(session, {_APPROVALS[verb][_SOURCES.index(source)]: words[0]})
        return _listing(verb, session)[-1]
    if not (words or source):
        return _listing(verb, session)[-1]
    if len(words) != 2 or words[0] not in _ACTIONS:
        raise UserError(f"Use /{verb} [{_FORM}{_MORE_FORMS[verb]}].")
    entries = _entries(verb, session)
    if words[0] == "show":
        entry = manifests.find(inventory.kind, entries, words[1], source)
        fields = zip(
            (*inventory.columns, "State", "Detail"),
            (*inventory.row(entry), *_live(verb, session, entry)),
            strict=True,
        )
        return Table(("Field", "Value"), [pair for pair in fields if pair[1]])
    said = inventory.turn(session.settings, session.library.project, words[1], source, words[0] == "enable")
    return [said, _reloaded(verb, call)[0]]


def _command(verb: str, summary: str) -> Command:
    names = one_word(lambda session: dict.fromkeys(entry.name for entry in _entries(verb, session)))
    actions: dict[str, Any] = dict.fromkeys(_ACTIONS, names)
    approvers = dict.fromkeys(_APPROVERS, ())
    choices = {**dict.fromkeys(("on", "off", "reload"), ()), **actions}
    choices |= dict.fromkeys(_SOURCES, actions | approvers if verb == "tools" else actions)
    if verb == "tools":
        choices["builtin"] = built_in_tools.CHOICES
    elif verb == "mcp":
        choices["approval"] = dict.fromkeys(_SOURCES, approvers)
        choices |= dict.fromkeys(_SIGNINGS, names)
    reports = "(((home|project) )?show .*|approval|builtin( session)?( plan| work)?( show( .*)?)?)?"
    return Command(
        (verb,),
        "[on|off|reload|enable|disable|show ...]",
        summary,
        partial(_manage, verb),
        tree(choices),
        reports,
    )


COMMANDS = (
    _command("tools", "List or switch the tool sets; with builtin, the built-in tools"),
    _command("plugins", "List or switch the plugins"),
    _command("mcp", "List or switch the MCP servers; with login or logout, sign in or out"),
)
