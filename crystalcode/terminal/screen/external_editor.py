"""Lends the terminal to the operator's editor for the draft or a plan, or with none gives it the screen."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.streams import real
from crystalcode.terminal.screen.overlays.writing import Writer
from display.composer import editor
from display.composer.field import Field

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState


def _run(state: ScreenState, argv: list[str]) -> int:
    if state.link:
        return state.link.run(argv, lambda: state.screen.ending)
    return editor.run(argv, lambda: state.screen.ending, [*map(real, range(3))])


def _edit(
    state: ScreenState, text: str, take: Callable[[str], object], instead: Callable[[], object]
) -> None:
    if state.attachment:
        state.attachment.open()  # The loop, which would do so next, stands still for the editor.
    try:
        # That there is none must be found before the screen is given up. Running it reports a bad name.
        with suppress(ValueError):
            editor.command(state.environment)
        with state.screen.released():
            take(editor.edit(text, partial(_run, state), state.environment))
    except editor.NoEditor:
        instead()
    except editor.EditorError as error:
        state.complain(str(error))


def edit_draft(state: ScreenState) -> None:
    composer = state.composer
    _edit(state, composer.draft.whole, composer.restore, lambda: state.open(Writer(composer.field)))


def edit_plan(state: ScreenState, plan: str, take: Callable[[str], object]) -> None:
    def write_here() -> None:
        field = Field(multiline=True)
        field.draft.set(plan)
        state.open(Writer(field, "Plan"), lambda _: take(field.draft.whole))

    _edit(state, f"{plan}\n", take, write_here)
