"""Stacks the screen: transcript, overlay or queue, todos, progress, status bar, composer.

When rows are short they go to the composer first, then the overlay, and last to the transcript.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from display.paint import rows, text
from display.paint.rows import Row
from display.paint.widgets import panel, rule
from display.screen.painter import Frame

if TYPE_CHECKING:
    from crystalcode.terminal.app import App

_QUEUE_ROWS = 4
_PLACEHOLDER = "Ask anything. / commands, @ files, ! shell, ? help"


def _queue(waiting: list[str], columns: int, height: int) -> list[Row]:
    framed = height >= 5 and columns >= 28
    most = min(_QUEUE_ROWS, height - 2 * framed)
    lines: list[Row] = [(("", text.flat(message[:400])),) for message in waiting[:most]]
    if not framed:
        return [rows.clip((("muted", "Queued "), *line), columns) for line in lines]
    more: Row = (("muted", f"+{len(waiting) - most} more"),) if len(waiting) > most else ()
    return panel((("muted", "Queued"),), lines, columns, more) if lines else []


def _notice(app: App, columns: int) -> Row:
    left: Row = ()
    if app.hint:
        left = (("warning", app.hint),)
    elif app.driver:
        left = app.driver.mirror.progress_row()
    right: Row = () if app.view.following else (("muted", "↓ more below"),)
    room = columns - rows.width(right)
    return (*rows.pad(left, room), *right) if right and rows.width(left) < room else rows.clip(left, columns)


def _bars(app: App) -> list[Row]:
    """The notice and the status bar, or as many of them as the window has room for."""
    (columns, lines), driver, overlay = app.screen.size, app.driver, app.overlay
    bars, notice = [], _notice(app, columns)
    if lines >= (12 if overlay else 6) or (notice and not overlay and lines > 3):
        bars.append(notice)
    if lines > (7 if overlay else 2):
        if driver and driver.session:
            bars.append(driver.mirror.status_row(driver.session, driver.turn_seconds, columns))
        else:
            bars.append(rule((), (), columns))
    return bars


def _draft(app: App) -> tuple[list[Row], tuple[int, int]]:
    (columns, lines), driver, overlay = app.screen.size, app.driver, app.overlay
    mode = driver.session.role.title if driver and driver.session else app.first_mode
    style = "muted" if overlay and overlay.armed else "accent bold" if mode == "Work" else "warning bold"
    most = 1 if overlay and lines < 20 else max(1, lines // 3)
    return app.composer.field.rows(((style, f"{mode} › "),), columns, most, _PLACEHOLDER * app.is_new)


class Stack:
    """Builds frames. While only the draft changes, the rows above it are those of the last one."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._last: Frame | None = None  # None if something in it depends on the draft.
        self._draft_top = 0

    def retyped(self) -> Frame:
        """For when nothing but the draft has changed."""
        app, last, top = self._app, self._last, self._draft_top
        if last and not app.composer.is_offering:
            typed, (y, x) = _draft(app)
            if top + len(typed) == len(last.rows):
                return Frame((*last.rows[:top], *typed), (top + y, x), last.live_from)
        return self.build()

    def build(self) -> Frame:
        app = self._app
        (columns, lines), driver, overlay = app.screen.size, app.driver, app.overlay
        (typed, caret), bars = _draft(app), _bars(app)
        room = lines - len(typed) - len(bars)

        above: list[Row] = []
        own_caret = None
        if overlay:
            overlay.legible = room >= 2 and columns >= 10
            spared = 4 if room > 16 and not overlay.fills_the_screen else 0  # For the transcript.
            if room > 0:
                above, own_caret = overlay.draw(columns, room - spared)
        else:
            offers = app.composer.picker_rows(columns, room - 1)
            above = offers or _queue(app.queue, columns, max(0, room // 2))
        above = above[: max(0, room)]
        room -= len(above)
        todos: list[Row] = []
        if driver and driver.session and lines >= 16:
            todos = driver.mirror.todo_rows(driver.session, columns, room // 3)
        gap: list[Row] = [()] * (room - len(todos) >= 6)
        transcript = app.view.rows(columns, max(0, room - len(todos) - len(gap))) + gap

        stack = (*transcript, *above, *todos, *bars, *typed)
        self._draft_top = len(stack) - len(typed)
        at: tuple[int, int] | None = (self._draft_top + caret[0], caret[1])
        if overlay and overlay.armed:
            at = own_caret and (len(transcript) + own_caret[0], own_caret[1])
        frame = Frame(stack, at, len(transcript))
        self._last = None if overlay or app.composer.is_offering else frame
        return frame
