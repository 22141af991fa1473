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
    left: Row = (("warning", app.hint),) if app.hint else app.driver.progress() if app.driver else ()
    right: Row = () if app.view.following else (("muted", "↓ more below"),)
    room = columns - rows.width(right)
    return (*rows.pad(left, room), *right) if right and rows.width(left) < room else rows.clip(left, columns)


def build(app: App) -> Frame:
    (columns, lines), driver, overlay = app.screen.size, app.driver, app.overlay
    mode = driver.mode if driver and driver.session else app.first_mode
    style = "muted" if overlay and overlay.armed else "accent bold" if mode == "Work" else "warning bold"
    prompt: Row = ((style, f"{mode} › "),)
    most = 1 if overlay and lines < 20 else max(1, lines // 3)
    typed, caret = app.composer.field.rows(prompt, columns, most, _PLACEHOLDER * app.is_new)

    status = driver.status(columns) if driver and driver.session else rule((), (), columns)
    notice = _notice(app, columns)
    crowded = lines < (12 if overlay else 6)
    fixed = [notice] * (not crowded or bool(notice and not overlay and lines > 3)) + [status] * (
        lines > (7 if overlay else 2)
    )
    room = lines - len(typed) - len(fixed)

    above: list[Row]
    own_caret = None
    if overlay:
        overlay.legible = room >= 2 and columns >= 10
        above, own_caret = (
            overlay.draw(columns, room - (4 if room > 16 and not overlay.fills_the_screen else 0))
            if room > 0
            else ([], None)
        )
    else:
        above = app.composer.picker_rows(columns, room - 1) or _queue(app.queue, columns, max(0, room // 2))
    above = above[: max(0, room)]
    room -= len(above)
    todos = driver.todos(columns, room // 3 if lines >= 16 else 0) if driver and driver.session else []
    gap: list[Row] = [()] * (room - len(todos) >= 6)
    height = max(0, room - len(todos) - len(gap))

    top = app.view.rows(columns, height) + gap
    stack = (*top, *above, *todos, *fixed, *typed)
    at: tuple[int, int] | None = (len(stack) - len(typed) + caret[0], caret[1])
    if overlay and overlay.armed:
        at = own_caret and (len(top) + own_caret[0], own_caret[1])
    return Frame(stack, at, len(top))
