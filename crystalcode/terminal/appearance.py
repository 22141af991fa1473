"""The slash commands that set what a front end shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.engine import Setting, Settings
from crystalcode.engine.contract.commands import SWITCH, Call, Command, Output, Table, one_word, tree
from crystalcode.engine.contract.operator import Menu, Option
from crystalcode.engine.contract.snapshot import Snapshot
from crystalcode.engine.contract.todos import todo_list
from crystalcode.terminal import status, themes

Save = Callable[[dict[Setting[Any], Any]], None]
_VERBOSITY = {
    name.removeprefix("verbose_"): setting
    for name, setting in vars(Settings).items()
    if name.startswith("verbose_")
}


def _flip(save: Save, call: Call[Snapshot], setting: Setting[bool]) -> str:
    wanted = call.switch(call.session.settings[setting])
    save({setting: wanted})
    return "on" if wanted else "off"


def _verbose(save: Save, call: Call[Snapshot]) -> Output:
    if not call.words:
        now = call.session.settings
        rows = [
            (name, "on" if now[setting] else "off", setting.meaning) for name, setting in _VERBOSITY.items()
        ]
        return Table(("Switch", "Now", "Meaning"), rows)
    name, (_, rest) = call.head(values.one_of(*_VERBOSITY)), call.split()
    return f"Verbose {name}: {_flip(save, rest, _VERBOSITY[name])}"


def _todos(save: Save, call: Call[Snapshot]) -> Output:
    if not call.words:
        return todo_list(call.session.todos)
    _, rest = call.split()
    if call.head(values.one_of("bar", "rows")) == "bar":
        return f"Todos bar: {_flip(save, rest, Settings.todo_bar)}"
    save({Settings.todo_rows: (rows := rest.word(Settings.todo_rows.read))})
    return f"Todos bar rows: {rows}"


def _theme(save: Save, call: Call[Snapshot]) -> Output:
    home, chosen = call.session.home, call.session.settings.theme.lower()
    if not call.words:
        return Table(("", "Theme"), [("*" if name == chosen else "", name) for name in themes.names(home)])
    name = " ".join(call.words).lower()
    themes.load(home, name)  # So that a broken one is never saved.
    save({Settings.theme: name})
    return f"Theme: {name}"


def _theme_menu(session: Snapshot, words: list[str]) -> Menu | None:
    if words:
        return None
    names, chosen = themes.names(session.home), session.settings.theme.lower()
    choices = [(Option(name), f'/theme "{name}"') for name in names]
    return Menu("Theme", choices, names.index(chosen) if chosen in names else None)


def _status_report(session: Snapshot) -> Output:
    known, chosen = status.names(session), [status.name_of(entry) for entry in session.settings.status_line]
    shown = ", ".join(name if name in known else f"{name} (unavailable)" for name in chosen)
    state = "on" if session.settings.custom_status else "off"
    added = [(name, field.description) for name, field in session.plugin_fields.items()]
    said = f"The custom status line is {state}: {shown}.\nFields: {', '.join(status.FIELDS)}."
    return [said, Table(("Plugin field", "Shows"), added)] if added else said


def _status_line(save: Save, call: Call[Snapshot]) -> Output:
    session, words = call.session, [word.lower() for word in call.words]
    if not words:
        return _status_report(session)
    if words in (["on"], ["off"]):
        return f"Custom status line: {_flip(save, call, Settings.custom_status)}"
    fields = Settings.status_line.default if words == ["reset"] else tuple(dict.fromkeys(words))
    known = status.names(session)
    for name in fields:
        if name not in known:
            raise UserError(f"There is no field {name}. Choose from {', '.join(known)}.")
    save({Settings.status_line: fields, Settings.custom_status: True})
    return f"Status line: {', '.join(fields)}"


def _status_words(session: Snapshot, words: Sequence[str]) -> list[str]:
    fields = [name for name in status.names(session) if name not in words]
    return fields if words else [*SWITCH, "reset", *fields]


def commands(save: Save) -> tuple[Command, ...]:
    def switch(verb: str, caption: str, setting: Setting[bool], summary: str) -> Command:
        return Command(
            (verb,),
            "[on|off]",
            summary,
            lambda call: f"{caption}: {_flip(save, call, setting)}",
            tree(SWITCH),
        )

    return (
        Command(
            ("todos", "todo"),
            "[bar [on|off] | rows <n>]",
            "Show the todo list, or set its bar",
            partial(_todos, save),
            tree({"bar": SWITCH, "rows": ()}),
        ),
        Command(
            ("verbose",),
            "[switch [on|off]]",
            "Show or set how much is shown",
            partial(_verbose, save),
            tree(dict.fromkeys(_VERBOSITY, SWITCH)),
        ),
        Command(
            ("theme",),
            "[name]",
            "Choose a theme",
            partial(_theme, save),
            one_word(lambda session: themes.names(session.home)),
            menu=_theme_menu,
        ),
        switch("mouse", "Mouse", Settings.mouse, "Scroll with the wheel, or leave the mouse to select"),
        switch("vim", "Vim keys", Settings.vim_keys, "Edit the draft with Vim's keys, on the full screen"),
        Command(
            ("statusline",),
            "[on|off|reset|field...]",
            "Show or choose the status bar's fields",
            partial(_status_line, save),
            _status_words,
        ),
        switch(
            "tokens", "Token estimate", Settings.estimated_tokens, "Show a token count while the model works"
        ),
    )
