"""What each key does when no overlay has it, as one table that help is made from."""

from __future__ import annotations

import os
from collections.abc import Callable

from crystalcode.base.errors import UserError
from crystalcode.terminal.screen.keymap import Binding, Keymap, spelled
from display.composer.field import EDITING, NEW_LINE
from display.light_typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState


def _enter(state: ScreenState) -> None:
    composer, draft = state.composer, state.composer.draft
    if draft.text[: draft.caret].endswith("\\") and not composer.is_in_normal_mode:
        draft.replace(draft.caret - 1, draft.caret, "\n")
    elif not composer.accept_partial():
        message = composer.take()
        if (child := state.steered()) and message.strip()[:1] not in ("", "/", "!"):
            state.run_command(f"/child tell {child} {message}")
        else:
            state.submit(message)


def _escape(state: ScreenState) -> None:
    if state.composer.close_picker() and not state.composer.draft.text.startswith("/"):
        return
    if state.view is not state.own_view:
        state.run_command("/child parent")
        return
    if not state.composer.draft.text:
        state.view.follow()
        if state.controller and state.controller.in_mid_turn:
            state.controller.interrupt(may_retract=True)
    elif not state.composer.field.vim:  # There Esc is pressed out of habit.
        state.composer.draft.set("")


def _leave(state: ScreenState) -> None:
    state.leave_on_second_press(spelled(state.router.pressed))


def _interrupt(state: ScreenState) -> None:
    is_empty = state.composer.is_empty
    if state.overlay and not (state.overlay.stops_the_turn and state.is_busy):
        state.overlay.dismiss()
    elif is_empty and not state.overlay and (child := state.steered()):
        state.run_command(f"/child stop {child}")
    elif state.queue and is_empty and not state.overlay:
        state.composer.restore(state.take_back())
    elif state.controller and state.is_busy:
        state.controller.interrupt(may_retract=is_empty)
    else:
        state.composer.draft.set("")
        if is_empty:
            _leave(state)


def _history(state: ScreenState) -> None:
    entries = list(dict.fromkeys(reversed(state.composer.history.entries)))

    def recall(index: int | None) -> None:
        if index is not None:
            state.composer.draft.set(entries[index])

    state.choose("History", ((entry, "") for entry in entries), recall)


def _next_mode(state: ScreenState) -> None:
    if state.opened:
        state.opened.next_mode()
    else:
        state.run_command("/plan")


def _paste_image(state: ScreenState) -> None:
    from crystalcode.terminal.screen import clipboard

    try:
        if state.opened:
            state.composer.draft.token(
                state.opened.paste_image(lambda: clipboard.contents(state.environment))
            )
    except UserError as error:
        state.complain(str(error))


def _edit(state: ScreenState) -> None:
    from crystalcode.terminal.screen.external_editor import edit_draft

    edit_draft(state)


def _tab(state: ScreenState) -> None:
    if not state.composer.accept():
        _next_mode(state)


def _page(direction: int) -> Callable[[ScreenState], object]:
    return lambda state: state.view.scroll(direction * max(1, state.view.height - 2))


BINDINGS = (
    Binding("send", ("enter",), "Send; while busy, queue. On empty, send the queue now", _enter),
    Binding(
        "interrupt",
        ("ctrl+c",),
        "Take back a queued message, interrupt, clear, or twice exit",
        _interrupt,
        anywhere=True,
    ),
    Binding("exit", ("ctrl+d",), "On empty, twice: exit", _leave, on_empty=True),
    Binding("escape", ("escape",), "Close a list, clear the draft, or else interrupt", _escape),
    Binding("complete", ("tab",), "Complete, or go to the next mode", _tab),
    Binding("next-mode", ("shift+tab",), "Next mode", _next_mode),
    Binding(
        "up",
        ("up", "ctrl+p"),
        "A row up, or an earlier message",
        lambda state: state.composer.step(older=True),
    ),
    Binding(
        "down",
        ("down", "ctrl+n"),
        "A row down, or a later message",
        lambda state: state.composer.step(older=False),
    ),
    Binding("search-history", ("ctrl+r",), "Search earlier messages", _history),
    Binding("paste-image", ("ctrl+v",), "Attach the clipboard's image", _paste_image),
    Binding("quick-prompts", ("f6",), "Quick prompts", lambda state: state.run_command("/quick")),
    Binding("child-agents", ("f7",), "Child agents", lambda state: state.run_command("/child")),
    Binding("editor", ("f8",), "Write in your editor", _edit),
    Binding(
        "evidence",
        ("f9",),
        "Show what a pursuit's verdict is based on",
        lambda state: state.run_command("/pursue evidence", quiet=False),
    ),
    Binding("page-up", ("pageup",), "Scroll back", _page(-1), anywhere=True),
    Binding("page-down", ("pagedown",), "Scroll forward", _page(1), anywhere=True),
    Binding(
        "folds",
        ("ctrl+t",),
        "On empty: open or close what is folded, as a click does",
        lambda state: state.browse_folds(state.router.pressed),
        on_empty=True,
    ),
    Binding(
        "scroll-up", ("ctrl+up",), "Scroll a line back", lambda state: state.view.scroll(-1), anywhere=True
    ),
    Binding(
        "scroll-down",
        ("ctrl+down",),
        "Scroll a line forward",
        lambda state: state.view.scroll(1),
        anywhere=True,
    ),
    Binding(
        "scroll-to-start", ("ctrl+home",), "To the start", lambda state: state.view.to_start(), anywhere=True
    ),
    Binding("scroll-to-end", ("ctrl+end",), "To the end", lambda state: state.view.follow(), anywhere=True),
    Binding(
        "find", ("ctrl+f",), "On empty: search the conversation", lambda state: state.find(""), on_empty=True
    ),
    Binding(
        "background",
        ("ctrl+b",),
        "On empty: send the running command to the background",
        lambda state: state.run_command("/background"),
        on_empty=True,
    ),
    Binding(
        "show-reads",
        ("ctrl+o",),
        "On empty: show or hide what all reads found",
        lambda state: state.run_command("/verbose tools"),
        on_empty=True,
    ),
    Binding(
        "show-commands",
        ("ctrl+g",),
        "On empty: show or hide the end of all commands' output",
        lambda state: state.run_command("/verbose commands"),
        on_empty=True,
    ),
    Binding(
        "help",
        ("?",),
        "On empty: this help",
        lambda state: state.run_command("/help", quiet=False),
        on_empty=True,
    ),
    Binding("repaint", ("ctrl+l",), "Repaint the screen", lambda state: state.screen.repair(), anywhere=True),
    Binding("suspend", ("ctrl+z",), "Suspend", lambda state: state.screen.suspend(), anywhere=True),
)
DEFAULT_KEYMAP = Keymap((BINDINGS[0], NEW_LINE, *BINDINGS[1:], *EDITING[1:]))


def in_force(state: ScreenState) -> Keymap:
    return state.router.keymap or DEFAULT_KEYMAP


def binding_of(state: ScreenState, key: str) -> Binding | None:
    state.router.pressed, vim = key, state.composer.field.vim
    return None if vim and vim.claims(key) else in_force(state).bindings.get(key)


def rebind(state: ScreenState, home: str) -> list[str]:
    """Takes up the file of bindings in the data directory, and says what is wrong with it."""
    if not os.path.lexists(path := os.path.join(home, "keys.json")):
        return []
    from crystalcode.terminal.screen import keymap_file

    keymap, problems = keymap_file.load(path, DEFAULT_KEYMAP)
    state.router.keymap, state.composer.field.edits = keymap, keymap.edits
    return problems
