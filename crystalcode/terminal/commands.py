"""The slash commands that concern the front end, and the whole table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from crystalcode.conversation import Message
from crystalcode.engine.commands import conversations, preferences
from crystalcode.engine.commands.command import Call, Command, Output, Table, first_word, help_table
from crystalcode.engine.commands.preferences import save
from crystalcode.engine.config import values
from crystalcode.engine.config.settings import Setting, Settings
from crystalcode.engine.errors import UserError
from crystalcode.engine.session import Session
from crystalcode.engine.tools.planning import todo_list
from crystalcode.terminal import themes
from crystalcode.terminal.verbosity import SWITCHES
from display.paint.stream import MarkdownStream


class Surface(Protocol):
    """What differs between the full screen and the line-by-line conversation."""

    def leave(self) -> None: ...

    def keys(self) -> list[str | Table]: ...

    def adopt(self, settings: Settings) -> None:
        """Settings that it shows by may have changed."""

    def copy(self, text: str, bare: bool) -> Output: ...

    def edit(self) -> None: ...

    def find(self, text: str) -> Output: ...


def _flip(surface: Surface, call: Call, setting: Setting[bool], words: list[str]) -> str:
    wanted = (
        call._replace(words=words).word(values.switch) if words else not call.session.settings.values[setting]
    )
    save(call.session, {setting: wanted})
    surface.adopt(call.session.settings)
    return "on" if wanted else "off"


def _verbose(surface: Surface, call: Call) -> Output:
    if not call.words:
        current = call.session.settings.values
        rows = [
            (name, "on" if current[setting] else "off", setting.meaning) for name, setting in SWITCHES.items()
        ]
        return Table(("Switch", "Now", "Meaning"), rows)
    name = call._replace(words=call.words[:1]).word(values.one_of(*SWITCHES))
    return f"Verbose {name}: {_flip(surface, call, SWITCHES[name], call.words[1:])}"


def _todos(surface: Surface, call: Call) -> Output:
    if not call.words:
        return todo_list(call.session.state.todos)
    if call._replace(words=call.words[:1]).word(values.one_of("bar", "rows")) == "bar":
        return f"Todos bar: {_flip(surface, call, Settings.todo_bar, call.words[1:])}"
    save(
        call.session, {Settings.todo_rows: call._replace(words=call.words[1:]).word(Settings.todo_rows.read)}
    )
    return f"Todos bar rows: {call.session.settings.todo_rows}"


def _theme(surface: Surface, call: Call) -> Output:
    settings = call.session.settings
    if not call.words:
        return Table(
            ("", "Theme"),
            [("*" * (name == settings.theme.lower()), name) for name in themes.names(settings.home)],
        )
    name = " ".join(call.words).lower()
    themes.load(settings.home, name)
    save(call.session, {Settings.theme: name})
    surface.adopt(settings)
    return f"Theme: {name}"


def _copy(surface: Surface, call: Call) -> Output:
    words = [word.lower() for word in call.words]
    wanted = [word for word in words if word != "print"]
    if wanted[:1] not in ([], ["code"]) or wanted[2:]:
        raise UserError("Use /copy, /copy code or /copy code <number>; add print to select it yourself.")
    messages = (item for item in reversed(call.session.items) if isinstance(item, Message))
    for reply in (message.text.strip() for message in messages if message.role == "assistant"):
        if not wanted and reply:
            return surface.copy(reply, "print" in words)
        if blocks := MarkdownStream(reply).code_blocks:
            number = (
                call._replace(words=wanted[1:]).word(values.count(1, len(blocks)))
                if wanted[1:]
                else len(blocks)
            )
            return surface.copy("\n".join(blocks[number - 1]), "print" in words)
    raise UserError(f"There is no {'code block' if wanted else 'reply'} to copy yet.")


def _then(*levels: Sequence[str]) -> Callable[[Session, list[str]], Sequence[str]]:
    return lambda session, words: levels[len(words)] if len(words) < len(levels) else ()


def table(surface: Surface) -> tuple[Command, ...]:
    switch = ("on", "off")
    own = (
        Command(
            ("help", "h"), "", "Show the keys and commands", lambda _: [*surface.keys(), help_table(every)]
        ),
        Command(("quit", "exit", "q"), "", "Save and exit", lambda _: surface.leave()),
        Command(
            ("todos", "todo"),
            "[bar [on|off] | rows <n>]",
            "Show the todo list, or set its bar",
            partial(_todos, surface),
            lambda _, words: switch if words == ["bar"] else () if words else ("bar", "rows"),
        ),
        Command(
            ("verbose",),
            "[switch [on|off]]",
            "Show or set how much is shown",
            partial(_verbose, surface),
            _then(list(SWITCHES), switch),
        ),
        Command(
            ("theme",),
            "[name]",
            "List the themes, or choose one",
            partial(_theme, surface),
            lambda session, words: () if words else themes.names(session.settings.home),
        ),
        Command(
            ("mouse",),
            "[on|off]",
            "Scroll with the wheel, or leave the mouse to select",
            lambda call: f"Mouse: {_flip(surface, call, Settings.mouse, call.words)}",
            first_word(*switch),
        ),
        Command(
            ("copy",),
            "[code [n]] [print]",
            "Copy the last reply or code block as source text",
            partial(_copy, surface),
            _then(("code", "print"), ("print",)),
        ),
        Command(("edit",), "", "Write the message in your editor", lambda _: surface.edit()),
        Command(
            ("find",), "[text]", "Search the conversation", lambda call: surface.find(" ".join(call.words))
        ),
    )
    every = (
        *(command._replace(while_busy=True) for command in own),
        *preferences.COMMANDS,
        *conversations.COMMANDS,
    )
    return every
