"""The slash commands that concern the front end, and the whole table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from crystalcode.conversation import Message
from crystalcode.engine.commands import (
    changes,
    conversations,
    export,
    extensions,
    preferences,
    reports,
    sandbox,
    shaping,
    side_models,
)
from crystalcode.engine.commands.command import ANY, Call, Command, Output, Table, help_table, tree
from crystalcode.engine.commands.preferences import flip, save
from crystalcode.engine.config import values
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.errors import ToolError, UserError
from crystalcode.engine.extensions.host import FrontEnd
from crystalcode.engine.session import Session
from crystalcode.engine.tools import images
from crystalcode.engine.tools.planning import todo_list
from crystalcode.streams import divert
from crystalcode.terminal import status, themes
from crystalcode.terminal.verbosity import SWITCHES
from display.paint.stream import MarkdownStream


class Surface(Protocol):
    """What differs between the full screen and the line-by-line conversation."""

    def leave(self) -> None: ...

    def detach(self) -> None: ...

    def keys(self) -> list[str | Table]: ...

    def adopt(self, settings: Settings) -> None:
        """Settings that it shows by may have changed."""

    def copy(self, text: str, bare: bool) -> Output: ...

    def edit(self) -> None: ...

    def find(self, text: str) -> Output: ...

    def attach(self, marker: str) -> Output:
        """The image goes with the next message."""

    def aside(self, question: str) -> Output: ...

    def quick(self) -> Output: ...

    def child(self, which: str) -> Output:
        """A child's id, `parent`, or nothing for a list to choose from."""


def _flip(surface: Surface, call: Call, setting: Setting[bool], words: list[str]) -> str:
    state = flip(call._replace(words=words), setting)
    surface.adopt(call.session.settings)
    return state


def _verbose(surface: Surface, call: Call) -> Output:
    if not call.words:
        current = call.session.settings.values
        rows = [
            (name, "on" if current[setting] else "off", setting.meaning) for name, setting in SWITCHES.items()
        ]
        return Table(("Switch", "Now", "Meaning"), rows)
    name = call.head(values.one_of(*SWITCHES))
    return f"Verbose {name}: {_flip(surface, call, SWITCHES[name], call.words[1:])}"


def _todos(surface: Surface, call: Call) -> Output:
    if not call.words:
        return todo_list(call.session.state.todos)
    if call.head(values.one_of("bar", "rows")) == "bar":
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


def _status_line(call: Call) -> Output:
    session, words = call.session, [word.lower() for word in call.words]
    known, plugins = status.names(session), session.extensions.plugins
    if not words:
        chosen = [status.name_of(entry) for entry in session.settings.status_line]
        shown = ", ".join(name + " (unavailable)" * (name not in known) for name in chosen)
        state = "on" if session.settings.custom_status else "off"
        added = list(plugins.status.descriptions.items()) if plugins else []
        said = f"The custom status line is {state}: {shown}.\nFields: {', '.join(status.FIELDS)}."
        return [said, Table(("Plugin field", "Shows"), added)] if added else said
    if words in (["on"], ["off"]):
        return f"Custom status line: {flip(call, Settings.custom_status)}"
    fields = Settings.status_line.default if words == ["reset"] else tuple(dict.fromkeys(words))
    for name in set(fields) - set(known):
        raise UserError(f"There is no field {name}. Choose from {', '.join(known)}.")
    save(session, {Settings.status_line: fields, Settings.custom_status: True})
    return f"Status line: {', '.join(fields)}"


def _attach(surface: Surface, call: Call) -> Output:
    session, path = call.session, " ".join(call.words)
    if not path:
        raise UserError("Name an image: /attach <path>")
    require_images(session)
    try:
        return surface.attach(images.attach(session, path))
    except ToolError as error:
        raise UserError(str(error)) from None


def require_images(session: Session) -> None:
    if not session.selection.model.images:
        raise UserError(f"{session.selection.name} takes no images. Choose a model with imageInput.")


def _child(surface: Surface, call: Call) -> Output:
    prefix, known = "".join(call.words).lower(), list(call.session.state.children)
    found = [child for child in known if child.startswith(prefix)]
    if prefix != "parent" and (not found or (prefix and found[1:])):
        raise UserError(
            f"{len(found) or 'No'} children have an id that starts so."
            if known
            else "This session has no children."
        )
    return surface.child(prefix and (found[0] if found else prefix))


def with_extensions(own: Sequence[Command], session: Session, line: str = "") -> list[Command]:
    return [*own, *session.extensions.commands(line)]


def front_end(own: Sequence[Command]) -> FrontEnd:
    return FrontEnd({name for command in own for name in command.names}, status.FIELDS, divert)


def table(surface: Surface) -> tuple[Command, ...]:
    switch = ("on", "off")
    own = (
        Command(
            ("help", "h"),
            "",
            "Show the keys and commands",
            lambda call: [*surface.keys(), help_table(with_extensions(every, call.session))],
        ),
        Command(("quit", "exit", "q"), "", "Save and exit", lambda _: surface.leave()),
        Command(("detach",), "", "Leave it running, for crystal attach", lambda _: surface.detach()),
        Command(
            ("todos", "todo"),
            "[bar [on|off] | rows <n>]",
            "Show the todo list, or set its bar",
            partial(_todos, surface),
            tree({"bar": switch, "rows": ()}),
        ),
        Command(
            ("verbose",),
            "[switch [on|off]]",
            "Show or set how much is shown",
            partial(_verbose, surface),
            tree(dict.fromkeys(SWITCHES, switch)),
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
            tree(switch),
        ),
        Command(
            ("copy",),
            "[code [n]] [print]",
            "Copy the last reply or code block as source text",
            partial(_copy, surface),
            tree({"code": ("print",), "print": ()}),
        ),
        Command(
            ("attach", "image"), "<path>", "Attach an image to the next message", partial(_attach, surface)
        ),
        Command(
            ("btw", "side"),
            "[question]",
            "Ask on the side, leaving no trace in the conversation",
            lambda call: surface.aside(" ".join(call.words)),
            raw=True,
        ),
        Command(("quick", "shortcuts"), "", "Choose a quick prompt", lambda _: surface.quick()),
        Command(
            ("child",),
            "[id|parent]",
            "Look at a child agent's conversation",
            partial(_child, surface),
            lambda session, words: (
                () if words else [*(child[:8] for child in session.state.children), "parent"]
            ),
        ),
        Command(
            ("statusline",),
            "[on|off|reset|field...]",
            "Show or choose the status bar's fields",
            _status_line,
            lambda session, words: [
                *(*switch, "reset") * (not words),
                *(name for name in status.names(session) if name not in words),
            ],
        ),
        Command(
            ("tokens",),
            "[on|off]",
            "Count tokens in the progress row",
            lambda call: f"Token estimate: {flip(call, Settings.estimated_tokens)}",
            tree(switch),
        ),
        Command(
            ("edit",),
            "",
            "Write the message in your editor, or with none on the whole screen",
            lambda _: surface.edit(),
        ),
        Command(
            ("find",), "[text]", "Search the conversation", lambda call: surface.find(" ".join(call.words))
        ),
    )
    every = (
        *(command._replace(busy_forms=ANY) for command in own),
        *(
            command
            for module in (
                preferences,
                side_models,
                shaping,
                sandbox,
                extensions,
                changes,
                conversations,
                reports,
                export,
            )
            for command in module.COMMANDS
        ),
    )
    return every
