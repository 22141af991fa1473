"""What each key does when no overlay has it, as one table that help is made from."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from display.composer.field import EDITING, NEWLINE_KEYS

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState


class Binding(Record):
    keys: tuple[str, ...]
    meaning: str
    action: Callable[[ScreenState], object]
    on_empty: bool = False  # With a draft, the key edits it.
    anywhere: bool = False  # Even under an overlay.


def _enter(state: ScreenState) -> None:
    draft = state.composer.draft
    if draft.text[: draft.caret].endswith("\\"):
        draft.replace(draft.caret - 1, draft.caret, "\n")
    elif not state.composer.accept_partial():
        state.submit(draft.take())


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
    state.composer.draft.set("")


def _interrupt(state: ScreenState) -> None:
    draft = state.composer.draft
    if state.overlay and not state.overlay.stops_the_turn:
        state.overlay.dismiss()
    elif state.queue and not draft.text and not state.overlay:
        state.composer.restore(state.take_back())
    elif state.controller and state.is_busy:
        state.controller.interrupt(may_retract=not draft.text)
    elif draft.text:
        draft.set("")
    else:
        state.leave_on_second_press("Ctrl+C")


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
    Binding(("enter",), "Send; while busy, queue. On empty, send the queue now", _enter),
    Binding(
        ("ctrl+c",), "Take back a queued message, interrupt, clear, or twice exit", _interrupt, anywhere=True
    ),
    Binding(
        ("ctrl+d",),
        "On empty, twice: exit",
        lambda state: state.leave_on_second_press("Ctrl+D"),
        on_empty=True,
    ),
    Binding(("escape",), "Close a list, clear the draft, or else interrupt", _escape),
    Binding(("tab",), "Complete, or go to the next mode", _tab),
    Binding(("shift+tab",), "Next mode", _next_mode),
    Binding(
        ("up", "ctrl+p"), "A row up, or an earlier message", lambda state: state.composer.step(older=True)
    ),
    Binding(
        ("down", "ctrl+n"), "A row down, or a later message", lambda state: state.composer.step(older=False)
    ),
    Binding(("ctrl+r",), "Search earlier messages", _history),
    Binding(
        ("ctrl+v",),
        "Attach the clipboard's image",
        _paste_image,
    ),
    Binding(("f6",), "Quick prompts", lambda state: state.run_command("/quick")),
    Binding(("f7",), "Child agents", lambda state: state.run_command("/child")),
    Binding(("f8",), "Write in your editor", _edit),
    Binding(
        ("f9",), "The evidence of a pursuit", lambda state: state.run_command("/pursue evidence", quiet=False)
    ),
    Binding(("pageup",), "Scroll back", _page(-1), anywhere=True),
    Binding(("pagedown",), "Scroll on", _page(1), anywhere=True),
    Binding(("ctrl+up",), "Scroll a line back", lambda state: state.view.scroll(-1), anywhere=True),
    Binding(("ctrl+down",), "Scroll a line on", lambda state: state.view.scroll(1), anywhere=True),
    Binding(("ctrl+home",), "To the start", lambda state: state.view.to_start(), anywhere=True),
    Binding(("ctrl+end",), "To the end", lambda state: state.view.follow(), anywhere=True),
    Binding(
        ("ctrl+t",),
        "On empty: open or close what is folded, as a click does",
        lambda state: state.browse_folds("ctrl+t"),
        on_empty=True,
    ),
    Binding(("ctrl+f",), "On empty: search the conversation", lambda state: state.find(""), on_empty=True),
    Binding(
        ("ctrl+b",),
        "On empty: send the running command to the background",
        lambda state: state.run_command("/background"),
        on_empty=True,
    ),
    Binding(
        ("ctrl+o",),
        "On empty: show or hide what all reads found",
        lambda state: state.run_command("/verbose tools"),
        on_empty=True,
    ),
    Binding(
        ("ctrl+g",),
        "On empty: show or hide the end of all commands' output",
        lambda state: state.run_command("/verbose commands"),
        on_empty=True,
    ),
    Binding(
        ("?",), "On empty: this help", lambda state: state.run_command("/help", quiet=False), on_empty=True
    ),
    Binding(("ctrl+l",), "Repaint the screen", lambda state: state.screen.repair(), anywhere=True),
    Binding(("ctrl+z",), "Suspend", lambda state: state.screen.suspend(), anywhere=True),
)
BY_KEY = {key: binding for binding in BINDINGS for key in binding.keys}


def help_rows() -> list[tuple[str, ...]]:
    def spelled(keys: tuple[str, ...]) -> str:
        return ", ".join(key.title().replace("Escape", "Esc").replace("Page", "Page ") for key in keys[:2])

    rows: list[tuple[str, ...]] = [(spelled(binding.keys), binding.meaning) for binding in BINDINGS]
    rows.insert(1, (f"{spelled(NEWLINE_KEYS)}, \\ Enter", "New line"))
    return rows + [(spelled(keys), meaning) for keys, meaning, _ in EDITING if meaning]
