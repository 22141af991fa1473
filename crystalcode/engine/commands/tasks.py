"""`/tasks` and `/background`: the commands that run beside the turn."""

from __future__ import annotations

import time

from crystalcode.base.errors import UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, Page, Table

_SHOWN_CHARACTERS, _SHOWN_LINES = 50_000, 500


def _tasks(call: Call[Session]) -> Output:
    tasks, (first, rest) = dict(call.session.shell.tasks), call.split()
    if not call.words:
        rows = [
            (
                name,
                f"running {time.monotonic() - task.started:.0f}s" if task.is_running else task.outcome,
                task.title,
            )
            for name, task in tasks.items()
        ]
        return (
            [Table(("Task", "State", "Command"), rows), "/tasks <id> shows one; /tasks stop <id> ends it."]
            if rows
            else "No background tasks."
        )
    given = "".join((rest if first in ("stop", "show") else call).words)
    names = [
        name
        for name, task in tasks.items()
        if given in (name, name.removeprefix("task-")) or (given == "all" and task.is_running)
    ]
    if not names or (given == "all" and first != "stop"):
        raise UserError(f"Name a task: {', '.join(tasks)}." if tasks else "There are no background tasks.")
    if first == "stop":
        for name in names:
            tasks[name].stop()
        return f"Stopped {', '.join(names)}."
    task = tasks[names[0]]
    printed = task.output.tail(_SHOWN_CHARACTERS, _SHOWN_LINES) or "It has printed nothing."
    return Page(f"{names[0]} ({task.outcome}): {task.title}", [printed])


def _background(call: Call[Session]) -> Output:
    if not call.session.shell.stop_waiting():
        raise UserError("No command is being waited for.")
    return None


def _words(session: Session, words: list[str]) -> list[str]:
    ids = list(session.shell.tasks)
    return {"": ["stop", *ids], "stop": ids}.get(" ".join(words).lower(), [])


COMMANDS = (
    Command(
        ("tasks",),
        "[<id> | stop <id>|all]",
        "List the background tasks, show one's output, or stop it",
        _tasks,
        _words,
        busy_forms=ANY,
        slow=True,
    ),
    Command(("background",), "", "Send the running command to the background", _background, busy_forms=ANY),
)
