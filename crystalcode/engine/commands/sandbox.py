"""`/sandbox`."""

from __future__ import annotations

from crystalcode.engine.commands.command import BARE, Call, Command, Output, Table, tree
from crystalcode.engine.commands.preferences import save
from crystalcode.engine.config.settings import Settings


def _sandbox(call: Call) -> Output:
    from crystalcode.engine.sandbox import levels

    session = call.session
    parts: list[str | Table] = []
    if call.words:
        level = call.word(Settings.sandbox.read)
        levels.choose(session, level)
        changed = level != session.settings.sandbox
        save(session, {Settings.sandbox: level})
        session.refresh()
        if changed and any(task.state == "running" for task in session.shell.tasks.values()):
            parts.append("Background commands that already run stay as they were started.")
    return [Table(("Sandbox", session.settings.sandbox), levels.describe(session)), *parts]


COMMANDS = (
    Command(
        ("sandbox",),
        "[off|workspace|read-only]",
        "Show or set what confines shell commands",
        _sandbox,
        tree(("off", "workspace", "read-only")),
        BARE,
    ),
)
