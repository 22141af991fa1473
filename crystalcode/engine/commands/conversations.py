"""Commands about which conversation is open, in which mode, and where."""

from __future__ import annotations

import os

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import unmarked
from crystalcode.engine.agent import opening
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.preferences import save
from crystalcode.engine.config import projects, trust
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import ANY, BARE, Call, Command, Output, Table, one_word, tree
from crystalcode.engine.contract.saved_sessions import shown
from crystalcode.engine.store import listing

_TITLE_CHARACTERS = 32
_NO_TITLE = "--clear"
_LIST_WORDS = ("all", "scripted")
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
    source = listing.full_id(session.settings.home, " ".join(call.words) or session.thread.log.id)
    opening.fork(session, call.dialogue, source)
    opening.settle_mode(session)
    return f"Forked as {session.thread.log.id}"


def _space(call: Call[Session]) -> Output:
    return _cd(call.with_words([call.session.settings.home.space()]))


def _title(call: Call[Session]) -> Output:
    thread = call.session.thread
    if given := one_line(printable(unmarked(" ".join(call.words)))):
        with thread.lock:
            thread.state.title = "" if given == _NO_TITLE else given
            thread.state.driven(by_script=call.session.services.terms.unattended)
            thread.record()
    if thread.state.title:
        return f"Title: {thread.state.title}"
    return "This session has no title, so lists show its first words. Give it one with /title <text>."


def _sessions(call: Call[Session]) -> Output:
    session, words = call.session, [word.lower() for word in call.words]
    if not set(words) <= set(_LIST_WORDS):
        raise UserError("Use /sessions [all] [scripted].")
    folder = None if "all" in words else session.fence.workspace
    found = shown(listing.sessions(session.settings.home, folder, session.note), "scripted" in words)
    if not found.sessions:
        return "No saved sessions."
    columns = {
        "Session": [saved.id for saved in found.sessions],
        "Updated": [saved.age for saved in found.sessions],
        "Title": [one_line(saved.title, _TITLE_CHARACTERS) for saved in found.sessions],
        "Branch": [saved.branch * (folder is not None) for saved in found.sessions],
        "Workspace": [saved.workspace * (folder is None) for saved in found.sessions],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    marks = ["*" * (saved.id == session.thread.log.id) for saved in found.sessions]
    table = Table(("", *columns), [*zip(marks, *columns.values(), strict=True)])
    hint = f"{found.hidden_text}; {' '.join(['/sessions', *words, 'scripted'])} shows all."
    return [table, hint] if found.hidden else table


def _cd(call: Call[Session]) -> Output:
    session = call.session
    if call.words:
        opening.enter(
            session, opening.workspace_at(" ".join(call.words), session.fence.workspace), call.dialogue
        )
    return f"Workspace: {session.fence.workspace}"


def _folders(session: Session) -> list[str]:
    try:
        with os.scandir(session.fence.workspace) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir() and entry.name[0] != ".")
    except OSError:
        names = []
    return [*names, ".."]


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
    Command(
        ("sessions",),
        "[all] [scripted]",
        "List the saved sessions",
        _sessions,
        tree({"all": ("scripted",), "scripted": ("all",)}),
        busy_forms=ANY,
    ),
    Command(
        ("title",), "[text|--clear]", "Show or set this session's title", _title, busy_forms=ANY, raw=True
    ),
    Command(("cd",), "[path]", "Show or change the workspace", _cd, one_word(_folders), busy_forms=BARE),
    Command(("trust",), "[on|off|forget]", "Show or change workspace trust", _trust, tree(_TRUST_ACTIONS)),
)
