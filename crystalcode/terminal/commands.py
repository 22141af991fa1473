"""The slash commands of the interactive front ends. Each does its part through a `Surface`."""

from __future__ import annotations

from functools import partial
from typing import Protocol

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.conversation import unmarked
from crystalcode.engine import Controller
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.commands import (
    ANY,
    Call,
    Command,
    Output,
    Page,
    Patch,
    Table,
    help_table,
    tree,
)
from crystalcode.engine.contract.operator import Menu
from crystalcode.engine.contract.snapshot import PastCall, Snapshot
from crystalcode.terminal import appearance


class Surface(Protocol):
    """What differs between the full screen and the line-by-line conversation."""

    @property
    def controller(self) -> Controller: ...

    def leave(self) -> None: ...

    def detach(self) -> None: ...

    def keys(self) -> list[str | Table]: ...

    def copy(self, text: str, bare: bool) -> Output: ...

    def edit(self) -> None: ...

    def find(self, text: str) -> Output: ...

    def aside(self, question: str) -> Output: ...

    def quick(self) -> Output: ...

    def child(self, which: str) -> Output:
        """A child's id, `parent`, or nothing for a list to choose from."""


def _copy(surface: Surface, call: Call[Snapshot]) -> Output:
    from crystalcode.terminal import copying

    return copying.copy(surface.controller, surface.copy, call)


def _copy_menu(surface: Surface, session: Snapshot, words: list[str]) -> Menu | None:
    from crystalcode.terminal import copying

    return copying.menu(surface.controller, words)


def _show(surface: Surface, call: Call[Snapshot]) -> Output:
    calls = [each for each in surface.controller.latest() if isinstance(each, PastCall)]
    if not calls:
        raise UserError("There has been no call yet.")
    past = calls[(call.word(values.count(1, len(calls))) if call.words else 1) - 1]
    return Page(
        event_text.heading(past.call, past.summary), [Patch(past.result.diff) or unmarked(past.result.text)]
    )


def _child(surface: Surface, call: Call[Snapshot]) -> Output:
    prefix, known = "".join(call.words).lower(), [child.id for child in surface.controller.children()]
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


def table(surface: Surface) -> tuple[Command, ...]:
    own = (
        Command(
            ("help", "h"),
            "",
            "Show the keys and commands",
            lambda call: [*surface.keys(), help_table(surface.controller.commands())],
        ),
        Command(("quit", "exit", "q"), "", "Save and exit", lambda _: surface.leave()),
        Command(("detach",), "", "Leave it running, for crystal attach", lambda _: surface.detach()),
        *appearance.commands(lambda changes: surface.controller.save(changes)),
        Command(
            ("copy",),
            "[<n> | pick | code [n] | command] [print]",
            "Copy the last reply, or another reply, code block or command, as source text",
            partial(_copy, surface),
            tree({"pick": ("print",), "code": ("print",), "command": ("print",), "print": ()}),
            menu=partial(_copy_menu, surface),
        ),
        Command(
            ("show",),
            "[n]",
            "Show the whole result of the last call, or of the nth last",
            partial(_show, surface),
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
                () if words else [*(child.id[:8] for child in surface.controller.children()), "parent"]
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
    return tuple(command._replace(busy_forms=ANY) for command in own)
