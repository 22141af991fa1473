"""What each key does when no overlay has it, as one table that help is made from."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.record import Record
from display.composer.field import EDITING, NEWLINE_KEYS

if TYPE_CHECKING:
    from crystalcode.terminal.screen.app import App


class Binding(Record):
    keys: tuple[str, ...]
    meaning: str
    action: Callable[[App], object]
    on_empty: bool = False  # With a draft, the key edits it.
    anywhere: bool = False  # Even under an overlay.


def _enter(app: App) -> None:
    draft = app.composer.draft
    if draft.text[: draft.caret].endswith("\\"):
        draft.replace(draft.caret - 1, draft.caret, "\n")
    elif not app.composer.accept_partial():
        app.submit(draft.take())


def _escape(app: App) -> None:
    if app.composer.close_picker() and not app.composer.draft.text.startswith("/"):
        return
    if app.view is not app.own_view:
        app.run_command("/child parent")
        return
    if not app.composer.draft.text:
        app.view.follow()
    app.composer.draft.set("")


def _interrupt(app: App) -> None:
    draft, driver = app.composer.draft, app.driver
    if app.overlay and not app.overlay.stops_the_turn:
        app.overlay.dismiss()
    elif app.queue and not draft.text and not app.overlay:
        app.composer.restore(app.queue.pop())
    elif driver and driver.busy:
        driver.interrupt(may_retract=not draft.text)
    elif draft.text:
        draft.set("")
    else:
        app.leave_on_second_press("Ctrl+C")


def _history(app: App) -> None:
    from crystalcode.terminal.screen.overlays.choosing import Chooser
    from display.composer.picker import Item

    entries = list(dict.fromkeys(reversed(app.composer.history.entries)))

    def recall(index: int | None) -> None:
        if index is not None:
            app.composer.draft.set(entries[index])

    app.open(Chooser("History", [*map(Item, entries)]), recall)


def _next_mode(app: App) -> None:
    if not (session := app.driver and app.driver.session):
        app.run_command("/plan")
        return
    from crystalcode.engine.contract.commands import following

    app.run_command(f"/mode {following(list(session.library.modes), session.thread.state.mode)}")


def _tab(app: App) -> None:
    if not app.composer.accept():
        _next_mode(app)


def _page(direction: int) -> Callable[[App], object]:
    return lambda app: app.view.scroll(direction * max(1, app.view.height - 2))


BINDINGS = (
    Binding(("enter",), "Send; while busy, queue. On empty, send the queue now", _enter),
    Binding(
        ("ctrl+c",), "Take back a queued message, interrupt, clear, or twice exit", _interrupt, anywhere=True
    ),
    Binding(
        ("ctrl+d",), "On empty, twice: exit", lambda app: app.leave_on_second_press("Ctrl+D"), on_empty=True
    ),
    Binding(("escape",), "Clear the draft, or close the list of @ files", _escape),
    Binding(("tab",), "Complete, or go to the next mode", _tab),
    Binding(("shift+tab",), "Next mode", _next_mode),
    Binding(("up", "ctrl+p"), "A row up, or an earlier message", lambda app: app.composer.step(older=True)),
    Binding(("down", "ctrl+n"), "A row down, or a later message", lambda app: app.composer.step(older=False)),
    Binding(("ctrl+r",), "Search earlier messages", _history),
    Binding(
        ("ctrl+v",),
        "Attach the clipboard's image",
        lambda app: app.driver.paste_image() if app.driver else None,
    ),
    Binding(("f6",), "Quick prompts", lambda app: app.run_command("/quick")),
    Binding(("f7",), "Child agents", lambda app: app.run_command("/child")),
    Binding(("f8",), "Write in your editor", lambda app: app.edit()),
    Binding(("pageup",), "Scroll back", _page(-1), anywhere=True),
    Binding(("pagedown",), "Scroll on", _page(1), anywhere=True),
    Binding(("ctrl+up",), "Scroll a line back", lambda app: app.view.scroll(-1), anywhere=True),
    Binding(("ctrl+down",), "Scroll a line on", lambda app: app.view.scroll(1), anywhere=True),
    Binding(("ctrl+home",), "To the start", lambda app: app.view.to_start(), anywhere=True),
    Binding(("ctrl+end",), "To the end", lambda app: app.view.follow(), anywhere=True),
    Binding(("ctrl+f",), "On empty: search the conversation", lambda app: app.find(""), on_empty=True),
    Binding(
        ("ctrl+o",),
        "On empty: show or hide read results",
        lambda app: app.run_command("/verbose tools"),
        on_empty=True,
    ),
    Binding(
        ("ctrl+g",),
        "On empty: show or hide command output",
        lambda app: app.run_command("/verbose commands"),
        on_empty=True,
    ),
    Binding(("?",), "On empty: this help", lambda app: app.run_command("/help", quiet=False), on_empty=True),
    Binding(("ctrl+l",), "Repaint the screen", lambda app: app.screen.repair(), anywhere=True),
    Binding(("ctrl+z",), "Suspend", lambda app: app.screen.suspend(), anywhere=True),
)
BY_KEY = {key: binding for binding in BINDINGS for key in binding.keys}


def help_rows() -> list[tuple[str, ...]]:
    def spelled(keys: tuple[str, ...]) -> str:
        return ", ".join(key.title().replace("Escape", "Esc").replace("Page", "Page ") for key in keys[:2])

    rows: list[tuple[str, ...]] = [(spelled(binding.keys), binding.meaning) for binding in BINDINGS]
    rows.insert(1, (f"{spelled(NEWLINE_KEYS)}, \\ Enter", "New line"))
    return rows + [(spelled(keys), meaning) for keys, meaning, _ in EDITING if meaning]
