"""Lends the terminal to the operator's editor for the draft, or with none gives the draft the screen."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.streams import real
from crystalcode.terminal.screen.overlays.writing import Writer
from display.composer import editor

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState


def _run(state: ScreenState, argv: list[str]) -> int:
    if state.link:
        return state.link.run(argv, lambda: state.screen.ending)
    return editor.run(argv, lambda: state.screen.ending, [*map(real, range(3))])


def edit_draft(state: ScreenState) -> None:
    if state.attachment:
        state.attachment.open()  # The loop, which would do so next, stands still for the editor.
    try:
        # That there is none must be found before the screen is given up. Running it reports a bad name.
        with suppress(ValueError):
            editor.command(state.environment)
        with state.screen.released():
            state.composer.restore(
                editor.edit(state.composer.draft.whole, partial(_run, state), state.environment)
            )
    except editor.NoEditor:
        state.open(Writer(state.composer.field))
    except editor.EditorError as error:
        state.complain(str(error))
