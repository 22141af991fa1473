"""Commands for what the model may do and touch: the mode, and the directories that count as workspace."""

from __future__ import annotations

import os

from crystalcode.base.errors import UserError
from crystalcode.engine.agent.launch import mode_named
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import BARE, Call, Command, Output, Table, one_word, tree
from crystalcode.engine.contract.operator import Menu, Option
from crystalcode.engine.workspace import access


def _switched(session: Session, mode: str) -> str:
    session.set_mode(mode)
    return f"Mode: {session.role.title}"


def _mode(call: Call[Session]) -> Output:
    session = call.session
    if call.words:
        return _switched(session, mode_named(session, " ".join(call.words)))
    rows = [
        ("*" if role is session.role else "", role.name, role.description)
        for role in session.library.modes.values()
    ]
    return Table(("", "Mode", "For"), rows)


def _mode_menu(session: Session, words: list[str]) -> Menu | None:
    if words:
        return None
    roles = list(session.library.modes.values())
    choices = [(Option(role.name, role.description), f'/mode "{role.name}"') for role in roles]
    return Menu("Mode", choices, roles.index(session.role) if session.role in roles else None)


def _access(call: Call[Session]) -> Output:
    session, fence = call.session, call.session.fence
    verb, rest = call.split()
    lasting = verb == "default"
    if lasting:
        verb, rest = rest.split()
    rules = dict(session.thread.state.access)
    if verb == "add" and len(rest.words) == 2:
        rules.update([access.rule(fence, *rest.words)])
    elif verb == "remove" and len(rest.words) == 1:
        if rules.pop(os.path.realpath(fence.absolute(rest.words[0])), None) is None and not lasting:
            raise UserError(f"There is no rule for {rest.words[0]}.")
    elif verb:
        raise UserError("Use /access [default] add <path> read|write, or /access [default] remove <path>.")
    if verb:
        if lasting:
            gone = access.save_default(
                fence, rest.words[0], rest.words[1].lower() if rest.words[1:] else None
            )
            rules = {path: mode for path, mode in rules.items() if verb == "add" or path not in gone}
        session.thread.state.access = rules
        session.refresh()
        session.thread.record()
    shown = access.defaults(fence, session.note) if lasting and not verb else rules
    return Table(("Directory", "Access"), sorted(shown.items())) if shown else "No directory rules."


COMMANDS = (
    Command(
        ("plan",),
        "",
        "Switch between Plan and Work",
        lambda call: _switched(call.session, "work" if call.session.thread.state.mode == "plan" else "plan"),
    ),
    Command(
        ("mode",),
        "[name]",
        "Choose a mode",
        _mode,
        one_word(lambda session: session.library.modes),
        busy_forms=BARE,
        menu=_mode_menu,
    ),
    Command(
        ("access",),
        "[default] [add <path> read|write | remove <path>]",
        "List or change the other folders that the agent may use",
        _access,
        tree({"add": (), "remove": (), "default": ("add", "remove")}),
        busy_forms="(default)?",
    ),
)
