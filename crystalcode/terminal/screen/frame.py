"""Stacks the screen: transcript, overlay or queue, todos, progress, status bar, composer.

When rows are short they go to the composer first, then the overlay, and last to the transcript.
"""

from __future__ import annotations

from collections.abc import Sequence

from display.light_typing import TYPE_CHECKING
from display.paint import rows, text
from display.paint.rows import Row
from display.paint.widgets import panel, rule
from display.screen import layout
from display.screen.painter import Frame

if TYPE_CHECKING:
    from crystalcode.terminal.screen.state import ScreenState

_QUEUE_ROWS = 4
_QUEUED_CHARACTERS = 400
_FRAMED_QUEUE_COLUMNS, _FRAMED_QUEUE_ROWS = 28, 5
# The fewest lines of a window that has room for each of these.
_STATUS_LINES, _STATUS_LINES_WITH_OVERLAY = 3, 8
_NOTICE_LINES, _EMPTY_NOTICE_LINES, _NOTICE_LINES_WITH_OVERLAY = 4, 6, 12
_TODO_LINES = 16
_TALL_DRAFT_LINES_WITH_OVERLAY = 20
_LEGIBLE_COLUMNS, _LEGIBLE_ROWS = 10, 2  # Of an overlay.
_ROOMY_ROWS, _SPARED_ROWS = 17, 4  # With that much room, an overlay leaves some to the transcript.
_GAPPED_ROWS = 6  # A transcript this tall ends in a blank row.
_PLACEHOLDER = "Ask anything. ? help"


def _queue(waiting: Sequence[str], columns: int, height: int) -> list[Row]:
    framed = height >= _FRAMED_QUEUE_ROWS and columns >= _FRAMED_QUEUE_COLUMNS
    most = min(_QUEUE_ROWS, height - 2 if framed else height)
    lines: list[Row] = [(("", text.flat(message[:_QUEUED_CHARACTERS])),) for message in waiting[:most]]
    if not framed:
        return [rows.clip((("muted", "Queued "), *line), columns) for line in lines]
    more: Row = (("muted", f"+{len(waiting) - most} more"),) if len(waiting) > most else ()
    return panel((("muted", "Queued"),), lines, columns, more) if lines else []


def _tip(state: ScreenState) -> str:
    """The keys to name beside the progress. Never alone: scripts take an empty row for a turn's end."""
    is_own = state.view is state.own_view  # In a child's, Esc returns.
    if state.overlay or not (is_own and state.controller and state.controller.in_mid_turn):
        return ""
    return "Ctrl+T opens ▸ · " * state.view.shows_a_fold + "Esc interrupts"


def _notice(state: ScreenState, columns: int) -> Row:
    left: Row = ()
    if state.hint:
        left = (("warning", state.hint),)
    elif state.bars:
        left = state.bars.progress_row()
    right: Row = () if state.view.following else (("muted", "↓ more below"),)
    right = right or ((("muted", _tip(state)),) if left and not state.hint else ())
    room = columns - rows.width(right)
    return (*rows.pad(left, room), *right) if right and rows.width(left) < room else rows.clip(left, columns)


def _bars(state: ScreenState) -> list[Row]:
    """The notice and the status bar, or as many of them as the window has room for."""
    (columns, lines), overlay = state.screen.size, state.overlay
    bars, notice = [], _notice(state, columns)
    if overlay:
        notice_lines, status_lines = _NOTICE_LINES_WITH_OVERLAY, _STATUS_LINES_WITH_OVERLAY
    else:
        notice_lines, status_lines = _NOTICE_LINES if notice else _EMPTY_NOTICE_LINES, _STATUS_LINES
    if lines >= notice_lines:
        bars.append(notice)
    if lines >= status_lines:
        bars.append(state.bars.status_row(columns) if state.bars and state.opened else rule((), (), columns))
    return bars


def _draft(state: ScreenState) -> tuple[list[Row], tuple[int, int]]:
    (columns, lines), overlay = state.screen.size, state.overlay
    mode = state.opened.snapshot.mode_title if state.opened else state.first_mode
    style = "accent bold" if mode == "Work" else "warning bold"
    if overlay and overlay.armed:
        style = "muted"
    most = 1 if overlay and lines < _TALL_DRAFT_LINES_WITH_OVERLAY else max(1, lines // 3)
    return state.composer.field.rows(
        ((style, f"{mode} › "),), columns, most, _PLACEHOLDER if state.is_new else ""
    )


class Stack:
    """Builds frames. While only the draft changes, the rows above it are those of the last one."""

    def __init__(self, state: ScreenState) -> None:
        self._state = state
        self._last: Frame | None = None  # None if something in it depends on the draft.
        self._draft_top = 0

    def retyped(self) -> Frame:
        """Builds a frame when nothing but the draft has changed."""
        state, last, top = self._state, self._last, self._draft_top
        if last and not state.composer.is_offering:
            typed, (y, x) = _draft(state)
            if top + len(typed) == len(last.rows):
                return Frame((*last.rows[:top], *typed), (top + y, x), last.live_from)
        return self.build()

    def build(self) -> Frame:
        state = self._state
        (columns, lines), overlay = state.screen.size, state.overlay
        (typed, (y, x)), bars = _draft(state), _bars(state)
        room = lines - len(typed) - len(bars)

        above: list[Row] = []
        own_caret = None
        if overlay:
            overlay.legible = room >= _LEGIBLE_ROWS and columns >= _LEGIBLE_COLUMNS
            spared = _SPARED_ROWS if room >= _ROOMY_ROWS and not overlay.fills_the_screen else 0
            if room > 0:
                above, own_caret = overlay.draw(columns, room - spared)
        else:
            offers = state.composer.picker_rows(columns, room - 1)
            above = offers or _queue(state.queue, columns, max(0, room // 2))
        above = above[: max(0, room)]
        room -= len(above)
        todos: list[Row] = []
        if state.bars and state.opened and lines >= _TODO_LINES:
            todos = state.bars.todo_rows(columns, room // 3)
        gap: list[Row] = [()] if room - len(todos) >= _GAPPED_ROWS else []
        transcript = state.view.rows(columns, max(0, room - len(todos) - len(gap))) + gap

        stack = (*transcript, *above, *todos, *bars, *typed)
        self._draft_top = len(stack) - len(typed)
        at: tuple[int, int] | None = (self._draft_top + y, x)
        if overlay and overlay.armed:
            at = layout.moved(own_caret, down=len(transcript))
        frame = Frame(stack, at, len(transcript))
        self._last = None if overlay or state.composer.is_offering else frame
        return frame
