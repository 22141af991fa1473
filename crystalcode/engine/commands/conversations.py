"""Commands about which conversation is open, in which mode, and where."""

from __future__ import annotations

import os
from collections.abc import Sequence

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line
from crystalcode.engine.agent import opening
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.preferences import save
from crystalcode.engine.config import projects, trust
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import ANY, BARE, Call, Command, Output, Table, tree
from crystalcode.engine.store import listing

_TITLE_CHARACTERS = 32
_TRUST_ACTIONS = ("on", "off", "forget")


def _clear(call: Call[Session]) -> Output:
    opening.clear(call.session, call.dialogue)
    return "New session."


def _resume(call: Call[Session]) -> Output:
    resumed = opening.resume(call.session, " ".join(call.words), call.dialogue)
    opening.settle_mode(call.session)
    return f"Resumed {call.session.thread.log.id}" if resumed else None


def _fork(call: Call[Session]) -> Output:
    session = call.session
    if not (call.words or session.thread.log.saved):
        raise UserError("There is nothing saved to fork.")
    opening.fork(session, call.dialogue, " ".join(call.words) or session.thread.log.id)
    opening.settle_mode(session)
    return f"Forked as {session.thread.log.id}"


def _space(call: Call[Session]) -> Output:
    return _cd(call.with_words([call.session.settings.home.space()]))


def _sessions(call: Call[Session]) -> Output:
    session = call.session
    if call.words not in ([], ["all"]):
        raise UserError("Use /sessions, or /sessions all.")
    found = listing.sessions(
        session.settings.home, None if call.words else session.fence.workspace, session.note
    )
    rows = []
    for saved in found:
        mark = "*" if saved.id == session.thread.log.id else ""
        place = [saved.workspace] if call.words else []
        rows.append((mark, saved.id, saved.when, *place, one_line(saved.title, _TITLE_CHARACTERS)))
    headers = ("", "Session", "Updated", *(["Workspace"] if call.words else []), "First message")
    return Table(headers, rows) if rows else "No saved sessions."


def _cd(call: Call[Session]) -> Output:
    session = call.session
    if call.words:
        opening.enter(
            session, opening.workspace_at(" ".join(call.words), session.fence.workspace), call.dialogue
        )
    return f"Workspace: {session.fence.workspace}"


def _folders(session: Session, words: list[str]) -> Sequence[str]:
    try:
        with os.scandir(session.fence.workspace) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir() and entry.name[0] != ".")
    except OSError:
        names = []
    return () if words else [*names, ".."]


def _trust(call: Call[Session]) -> Output:
    session, home = call.session, call.session.settings.home
    root = trust.trust_root(home, session.fence.workspace)
    action = call.word(values.one_of(*_TRUST_ACTIONS)) if call.words else ""
    if action == "forget":
        trust.set_trusted(home, session.fence.workspace, False)
        projects.forget(home, root)
    elif action:
        save(session, {Settings.workspace_trust: action == "on"})
    if action == "on":
        opening.require_trust(session, session.fence.workspace, call.dialogue, leaving=True)
    checks = "on" if session.settings.workspace_trust else "off"
    is_trusted = trust.is_trusted(home, session.fence.workspace)
    return f"Trust checks are {checks}. {root} is {'' if is_trusted else 'not '}trusted."


COMMANDS = (
    Command(("fork",), "[id]", "Continue a copy of this session, or of another", _fork, replaces=True),
    Command(("space",), "", "Change to your own space in the data directory", _space),
    Command(("clear", "new"), "", "Start a new session", _clear, replaces=True),
    Command(
        ("resume", "continue"),
        "[id|path|all]",
        "Open a saved session",
        _resume,
        tree(("all",)),
        replaces=True,
    ),
    Command(("sessions",), "[all]", "List the saved sessions", _sessions, tree(("all",)), busy_forms=ANY),
    Command(("cd",), "[path]", "Show or change the workspace", _cd, _folders, busy_forms=BARE),
    Command(("trust",), "[on|off|forget]", "Show or change workspace trust", _trust, tree(_TRUST_ACTIONS)),
)
