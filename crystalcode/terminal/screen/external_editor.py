"""Lends the terminal to the operator's editor for the draft, or with none gives the draft the screen."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.streams import real
from crystalcode.terminal.screen.overlays.writing import Writer
from display.composer import editor

if TYPE_CHECKING:
    from crystalcode.terminal.screen.app import App


def _run(app: App, argv: list[str]) -> int:
    if app.link:
        return app.link.run(argv, lambda: app.screen.ending)
    return editor.run(argv, lambda: app.screen.ending, [*map(real, range(3))])


def edit_draft(app: App) -> None:
    if app.presence:
        app.presence.open()  # The loop, which would do so next, stands still for the editor.
    try:
        # That there is none must be found before the screen is given up. Running it reports a bad name.
        with suppress(ValueError):
            editor.command(app.environment)
        with app.screen.released():
            app.composer.restore(editor.edit(app.composer.draft.whole, partial(_run, app), app.environment))
    except editor.NoEditor:
        app.open(Writer(app.composer.field))
    except editor.EditorError as error:
        app.complain(str(error))
