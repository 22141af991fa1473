"""`/sandbox`, and the part of `/approval` that sets the mode."""

from __future__ import annotations

from functools import partial
from typing import Any, cast

from crystalcode.base import values
from crystalcode.engine.agent.rights import Scope
from crystalcode.engine.agent.session import Session
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import ANY, SWITCH, Call, Command, Later, Output, Table, tree

APPROVALS = {
    "default": "asks before any change",
    "edit": "edits workspace files without asking",
    "review": "edits without asking; a model reviews the rest",
    "audit": "a model reviews every change",
    "full": "runs everything without asking",
}
SCOPES = ("session", "project", "all")
_HOLDS: dict[Scope, str] = {
    "session": "For this session. To save it, add project or all.",
    "project": "Saved for this project.",
    "all": "Saved for all projects.",
}


def _set(call: Call[Session], setting: Setting[Any]) -> str:
    """Sets a right, and says how far that holds."""
    value, (_, rest) = call.head(setting.read), call.split()
    scope = cast(Scope, rest.word(values.one_of(*SCOPES))) if rest.words else None
    return _HOLDS[call.session.rights.set(setting, value, scope)]


def approval(call: Call[Session]) -> Output:
    settings = call.session.settings
    if call.words:
        holds = _set(call, Settings.approval)
        return f"Approval: {settings.approval} ({APPROVALS[settings.approval]}). {holds}"
    rows = [("*" if mode == settings.approval else "", mode, effect) for mode, effect in APPROVALS.items()]
    return [Table(("", "Approval", "Effect"), rows), "Choose with /approval <mode> [project|all]."]


def _sandbox(call: Call[Session]) -> Output:
    session, settings, (first, rest) = call.session, call.session.settings, call.split()
    before = settings.sandbox, settings.sandbox_network
    changed = (rest, Settings.sandbox_network) if first == "network" else (call, Settings.sandbox)
    said = [_set(*changed)] if call.words else []
    has_tasks = any(task.state == "running" for task in list(session.shell.tasks.values()))
    if has_tasks and before != (settings.sandbox, settings.sandbox_network):
        said.append("Background commands that already run stay as they were started.")
    return Later(partial(_described, session, settings.frozen(), said))


def _described(session: Session, settings: Settings, said: list[str]) -> Output:
    """Says what the sandbox gives here, for which it starts the helper and surveys the workspace."""
    from crystalcode.engine.shell.sandbox import levels

    rows = levels.describe(session.shell, session.fence, settings)
    return [Table(("Sandbox", settings.sandbox), rows), *said]


COMMANDS = (
    Command(
        ("sandbox",),
        "[off|workspace|read-only|network on|off] [project|all]",
        "Show or set what confines shell commands",
        _sandbox,
        tree(
            {
                **dict.fromkeys(("off", "workspace", "read-only"), SCOPES),
                "network": dict.fromkeys(SWITCH, SCOPES),
            }
        ),
        ANY,
    ),
)
