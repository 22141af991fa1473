"""`/permissions` and `/hooks`: the grants, rules and command hooks in force."""

from __future__ import annotations

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import abridged, counted, one_line, written_out
from crystalcode.engine.agent.session import Session
from crystalcode.engine.approvals.grants import Grant, Held, tool_parts
from crystalcode.engine.contract.commands import ANY, BARE, Call, Command, Output, Table, tree
from crystalcode.engine.contract.operator import Menu, Option

_FOLDER = "(folder)"  # In place of a tool's name, for a folder that every tool may read.
_SHOWN_CHARACTERS = 300
_USAGE = "/permissions revoke <number>... takes grants back, and /permissions revoke all every one."


def _numbered(session: Session) -> dict[int, Held]:
    grants, fence = session.services.grants, session.fence
    folders = [Held(Grant(fence.workspace, _FOLDER, path), False) for path in list(fence.granted_folders)]
    found = {grants.number(held): held for held in (*grants.held(fence.workspace), *folders)}
    return dict(sorted(found.items()))


def _spelled(session: Session, text: str) -> str:
    """On one line, with hidden characters written out: a model chose this text, or a file holds it."""
    return written_out(abridged(session.masker.masked(text), _SHOWN_CHARACTERS))


def _allowed(session: Session, grant: Grant) -> str:
    """What a grant lets run, in words."""
    name, _, is_prefix = tool_parts(grant.tool)
    tool, subject = session.known_tools.get(name), _spelled(session, grant.fingerprint)
    shown = _spelled(session, name)
    if name == _FOLDER:
        return f"Read in the folder {subject}"
    if is_prefix or (tool and tool.kind in ("command", "background") and grant.fingerprint != name):
        words = f"Run commands that start with: {subject}" if is_prefix else f"Run exactly: {subject}"
        return words if name == "bash" else f"{words} (with {shown})"
    if grant.fingerprint == name:
        return f"Use {shown} with any arguments"
    if grant.fingerprint.startswith(("http://", "https://")):
        return f"Fetch from {subject}"
    paths = grant.fingerprint.split("\n")
    is_secret = "\0" not in grant.fingerprint and any(map(session.fence.secret_at, paths))
    what = "the secret file " * (is_secret and len(paths) == 1) + _spelled(session, ", ".join(paths))
    return f"Use {shown} on {what}" + " (among them a secret file)" * (is_secret and len(paths) > 1)


def _holds(session: Session, held: Held) -> str:
    """For how long, and in which sandbox."""
    level, _, network = tool_parts(held.grant.tool)[1].partition("+")
    condition = f", in the {_spelled(session, level)} sandbox" * bool(level)
    return ("always" if held.is_saved else "this session") + condition + " with network" * bool(network)


def _listed(session: Session, numbered: dict[int, Held]) -> Output:
    rules = [
        (r.effect, _spelled(session, r.text), session.fence.shown(r.source)) for r in session.rules.rules
    ]
    ruled: list[str | Table] = [Table(("Rule", "About", "From"), rules)] if rules else []
    if not numbered:
        return [
            *ruled,
            "Nothing is granted in this workspace. Approvals that last beyond one call are listed here.",
        ]
    rows = [(str(n), _allowed(session, held.grant), _holds(session, held)) for n, held in numbered.items()]
    return [*ruled, Table(("#", "Allowed without asking", "Holds"), rows), _USAGE]


def _named(numbered: dict[int, Held], words: list[str]) -> list[Held]:
    if [word.lower() for word in words] == ["all"]:
        return list(numbered.values())
    by_word = {str(number): held for number, held in numbered.items()}
    wanted = dict.fromkeys(" ".join(words).replace(",", " ").split())
    if unknown := [word for word in wanted if word not in by_word]:
        raise UserError(
            f"There is no grant {one_line(unknown[0], 40)}, so nothing was revoked. /permissions lists them."
        )
    return [by_word[word] for word in wanted]


def _permissions(call: Call[Session]) -> Output:
    session, (verb, rest) = call.session, call.split()
    if verb not in ("", "revoke"):
        raise UserError(f"/permissions alone lists the grants. {_USAGE}")
    numbered = _numbered(session)
    if not (named := _named(numbered, rest.words)):
        return _listed(session, numbered)
    revoked = list(dict.fromkeys(held.grant for held in named))
    folders = session.fence.granted_folders
    for grant in revoked:  # In place, because a running turn may be adding one.
        while grant.tool == _FOLDER and grant.fingerprint in folders:
            folders.remove(grant.fingerprint)
    try:
        session.services.grants.revoke(revoked)
    except UserError as error:
        raise UserError(f"{error} The saved grants still hold. Mend that, and revoke them again.") from None
    what = counted(len(revoked), "grant") if revoked[1:] else f"a grant: {_allowed(session, revoked[0])}"
    return f"Revoked {what}"


def _hooks(call: Call[Session]) -> Output:
    session, extensions = call.session, call.session.services.extensions
    if call.words:
        call.word(values.one_of("reload"))
        session.reload()
        extensions.load(
            call.cancel, call.dialogue, ("hooks", *["mcp"] * bool(extensions.withheld.get("mcp")))
        )
    found = extensions.command_hooks.handlers if extensions.command_hooks else ()
    rows = [(h.event, h.matcher, _spelled(session, h.line), session.fence.shown(h.file.path)) for h in found]
    return Table(("Event", "For", "Command", "From"), rows) if rows else "No command hook is in use."


def _menu(session: Session, words: list[str]) -> Menu | None:
    if [word.lower() for word in words] != ["revoke"] or not (numbered := _numbered(session)):
        return None
    each = [
        (Option(_allowed(session, held.grant), _holds(session, held)), f"/permissions revoke {number}")
        for number, held in numbered.items()
    ]
    every = [(Option("All of these"), "/permissions revoke all")] * (len(each) > 1)
    return Menu("Revoke which grant?", [(Option("None"), ""), *each, *every])


COMMANDS = (
    Command(
        ("hooks",),
        "[reload]",
        "List the command hooks, or read them again",
        _hooks,
        tree(("reload",)),
        busy_forms=BARE,
    ),
    Command(
        ("permissions",),
        "[revoke [<number>...|all]]",
        "List or revoke what you have allowed",
        _permissions,
        tree({"revoke": ()}),
        busy_forms=ANY,
        menu=_menu,
    ),
)
