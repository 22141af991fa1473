"""The table of slash commands, with those that ask something of the front end's `Surface`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from crystalcode.base import values
from crystalcode.base.errors import ToolError, UserError
from crystalcode.conversation import Message
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands import (
    changes,
    conversations,
    export,
    extensions,
    preferences,
    reports,
    rights,
    shaping,
    side_models,
)
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, Table, help_table, tree
from crystalcode.engine.contract.front_end import Reserved
from crystalcode.engine.tools import images
from crystalcode.terminal import appearance, status
from display.paint.stream import MarkdownStream

_ENGINE_MODULES = (
    preferences,
    side_models,
    shaping,
    rights,
    extensions,
    changes,
    conversations,
    reports,
    export,
)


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


def _copy(surface: Surface, call: Call[Session]) -> Output:
    words = [word.lower() for word in call.words]
    wanted = [word for word in words if word != "print"]
    if wanted[:1] not in ([], ["code"]) or wanted[2:]:
        raise UserError("Use /copy, /copy code or /copy code <number>; add print to select it yourself.")
    messages = (item for item in reversed(call.session.thread.items) if isinstance(item, Message))
    for reply in (message.text.strip() for message in messages if message.role == "assistant"):
        if not wanted and reply:
            return surface.copy(reply, "print" in words)
        if blocks := MarkdownStream(reply).code_blocks:
            number = len(blocks)
            if wanted[1:]:
                number = call.with_words(wanted[1:]).word(values.count(1, len(blocks)))
            return surface.copy("\n".join(blocks[number - 1]), "print" in words)
    raise UserError(f"There is no {'code block' if wanted else 'reply'} to copy yet.")


def _attach(surface: Surface, call: Call[Session]) -> Output:
    session, path = call.session, " ".join(call.words)
    if not path:
        raise UserError("Name an image: /attach <path>")
    require_images(session)
    try:
        return surface.attach(images.attach(session, path))
    except ToolError as error:
        raise UserError(str(error)) from None


def require_images(session: Session) -> None:
    if not session.model.selection.model.images:
        raise UserError(f"{session.model.selection.name} takes no images. Choose a model with imageInput.")


def _child(surface: Surface, call: Call[Session]) -> Output:
    prefix, known = "".join(call.words).lower(), list(call.session.thread.state.children)
    if prefix == "parent":
        return surface.child(prefix)
    if not known:
        raise UserError("This session has no children.")
    if not prefix:
        return surface.child("")
    found = [child for child in known if child.startswith(prefix)]
    if len(found) != 1:
        raise UserError(f"{len(found) or 'No'} children have an id that starts so. /child lists them.")
    return surface.child(found[0])


def with_extensions(own: Sequence[Command], session: Session, line: str = "") -> list[Command]:
    return [*own, *session.services.extensions.commands(line)]


def reserved(own: Sequence[Command]) -> Reserved:
    return Reserved({name for command in own for name in command.names}, status.FIELDS)


def table(surface: Surface) -> tuple[Command, ...]:
    own = (
        Command(
            ("help", "h"),
            "",
            "Show the keys and commands",
            lambda call: [*surface.keys(), help_table(with_extensions(every, call.session))],
        ),
        Command(("quit", "exit", "q"), "", "Save and exit", lambda _: surface.leave()),
        Command(("detach",), "", "Leave it running, for crystal attach", lambda _: surface.detach()),
        *appearance.commands(lambda settings: surface.adopt(settings)),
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
                () if words else [*(child[:8] for child in session.thread.state.children), "parent"]
            ),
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
        *(command for module in _ENGINE_MODULES for command in module.COMMANDS),
    )
    return every
