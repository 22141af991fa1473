"""The slash commands of the interactive front ends. Each does its part through a `Surface`."""

from __future__ import annotations

from collections.abc import Sequence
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
from crystalcode.engine.contract.snapshot import ChildSummary, PastCall, Snapshot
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


def _child_named(children: Sequence[ChildSummary], prefix: str) -> ChildSummary:
    found = [child for child in children if child.id.startswith(prefix.lower())]
    if len(found) != 1:
        raise UserError(f"{len(found) or 'No'} children have an id that starts so. /child lists them.")
    return found[0]


def _child(surface: Surface, call: Call[Snapshot]) -> Output:
    controller, known = surface.controller, surface.controller.children()
    verb, name, text = [*"".join(call.words).split(None, 2), "", "", ""][:3]
    if (verb := verb.lower()) == "parent":
        return surface.child(verb)
    if not known:
        raise UserError("This session has no children.")
    if verb == "tell":
        if not text:
            raise UserError("Say to whom and what: /child tell <id> <message>")
        controller.steer_child((child := _child_named(known, name)).id, text)
        return f"{child.label} reads that before its next step."
    if verb == "stop":
        at_work = [child for child in known if child.status == "running"]
        if not at_work or (not name and at_work[1:]):
            raise UserError("Say which: /child stop <id>, or all." if at_work else "No child is at work.")
        stopped = at_work if name.lower() in ("", "all") else [_child_named(known, name)]
        for child in stopped:
            controller.stop_child(child.id)
        return f"Stopping {', '.join(child.label for child in stopped)}."
    return surface.child(verb and _child_named(known, verb).id)


def _child_words(surface: Surface, session: Snapshot, words: list[str]) -> list[str]:
    known = surface.controller.children()
    at_work = [child.id[:8] for child in known if child.status == "running"]
    if words:
        return at_work if words in (["tell"], ["stop"]) else []
    return [*(child.id[:8] for child in known), "parent", *["tell", "stop"] * bool(at_work)]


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
            "[id | parent | tell <id> <text> | stop [id|all]]",
            "Look at a child agent's conversation, steer it or stop it",
            partial(_child, surface),
            partial(_child_words, surface),
            raw=True,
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
