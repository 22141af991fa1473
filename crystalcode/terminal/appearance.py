"""The slash commands that set what a front end shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.preferences import flip, save
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import SWITCH, Call, Command, Output, Table, tree
from crystalcode.engine.contract.todos import todo_list
from crystalcode.terminal import status, themes
from crystalcode.terminal.verbosity import SWITCHES

Adopt = Callable[[Settings], None]  # Has the front end show by the changed settings.


def _flip(adopt: Adopt, call: Call[Session], setting: Setting[bool]) -> str:
    state = flip(call, setting)
    adopt(call.session.settings)
    return state


def _verbose(adopt: Adopt, call: Call[Session]) -> Output:
    if not call.words:
        current = call.session.settings.values
        rows = [
            (name, "on" if current[setting] else "off", setting.meaning) for name, setting in SWITCHES.items()
        ]
        return Table(("Switch", "Now", "Meaning"), rows)
    name = call.head(values.one_of(*SWITCHES))
    _, rest = call.split()
    return f"Verbose {name}: {_flip(adopt, rest, SWITCHES[name])}"


def _todos(adopt: Adopt, call: Call[Session]) -> Output:
    if not call.words:
        return todo_list(call.session.thread.state.todos)
    _, rest = call.split()
    if call.head(values.one_of("bar", "rows")) == "bar":
        return f"Todos bar: {_flip(adopt, rest, Settings.todo_bar)}"
    save(call.session, {Settings.todo_rows: rest.word(Settings.todo_rows.read)})
    return f"Todos bar rows: {call.session.settings.todo_rows}"


def _theme(adopt: Adopt, call: Call[Session]) -> Output:
    settings = call.session.settings
    if not call.words:
        rows = [("*" if name == settings.theme.lower() else "", name) for name in themes.names(settings.home)]
        return Table(("", "Theme"), rows)
    name = " ".join(call.words).lower()
    themes.load(settings.home, name)  # So that a broken one is never saved.
    save(call.session, {Settings.theme: name})
    adopt(settings)
    return f"Theme: {name}"


def _status_report(session: Session) -> Output:
    known, plugins = status.names(session), session.services.extensions.plugins
    chosen = [status.name_of(entry) for entry in session.settings.status_line]
    shown = ", ".join(name if name in known else f"{name} (unavailable)" for name in chosen)
    state = "on" if session.settings.custom_status else "off"
    added = list(plugins.status.descriptions.items()) if plugins else []
    said = f"The custom status line is {state}: {shown}.\nFields: {', '.join(status.FIELDS)}."
    return [said, Table(("Plugin field", "Shows"), added)] if added else said


def _status_line(call: Call[Session]) -> Output:
    session, words = call.session, [word.lower() for word in call.words]
    if not words:
        return _status_report(session)
    if words in (["on"], ["off"]):
        return f"Custom status line: {flip(call, Settings.custom_status)}"
    fields = Settings.status_line.default if words == ["reset"] else tuple(dict.fromkeys(words))
    known = status.names(session)
    for name in fields:
        if name not in known:
            raise UserError(f"There is no field {name}. Choose from {', '.join(known)}.")
    save(session, {Settings.status_line: fields, Settings.custom_status: True})
    return f"Status line: {', '.join(fields)}"


def _status_words(session: Session, words: Sequence[str]) -> list[str]:
    fields = [name for name in status.names(session) if name not in words]
    return fields if words else [*SWITCH, "reset", *fields]


def commands(adopt: Adopt) -> tuple[Command, ...]:
    return (
        Command(
            ("todos", "todo"),
            "[bar [on|off] | rows <n>]",
            "Show the todo list, or set its bar",
            partial(_todos, adopt),
            tree({"bar": SWITCH, "rows": ()}),
        ),
        Command(
            ("verbose",),
            "[switch [on|off]]",
            "Show or set how much is shown",
            partial(_verbose, adopt),
            tree(dict.fromkeys(SWITCHES, SWITCH)),
        ),
        Command(
            ("theme",),
            "[name]",
            "List the themes, or choose one",
            partial(_theme, adopt),
            lambda session, words: () if words else themes.names(session.settings.home),
        ),
        Command(
            ("mouse",),
            "[on|off]",
            "Scroll with the wheel, or leave the mouse to select",
            lambda call: f"Mouse: {_flip(adopt, call, Settings.mouse)}",
            tree(SWITCH),
        ),
        Command(
            ("statusline",),
            "[on|off|reset|field...]",
            "Show or choose the status bar's fields",
            _status_line,
            _status_words,
        ),
        Command(
            ("tokens",),
            "[on|off]",
            "Count tokens in the progress row",
            lambda call: f"Token estimate: {flip(call, Settings.estimated_tokens)}",
            tree(SWITCH),
        ),
    )
