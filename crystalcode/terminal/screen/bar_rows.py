"""The rows around the composer: the progress row and the todos."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base.wording import short_count
from crystalcode.engine.contract.todos import Todo
from display.paint import glyphs, rows, text
from display.paint.rows import Row

SPIN_SECONDS = 0.125
_BAR_COLUMNS = 20
# Each status's mark, the mark's style and the text's.
_TODOS = {
    "pending": ("○ ", "muted", ""),
    "in_progress": ("◐ ", "accent", "bold"),
    "completed": ("✓ ", "success", "muted"),
    "cancelled": ("- ", "muted", "muted strike"),
}


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def progress(caption: str, seconds: float, spinning: bool, tokens: int = 0) -> Row:
    mark = glyphs.SPINNER[int(seconds / SPIN_SECONDS) % len(glyphs.SPINNER)] if spinning else "●"
    count = f" · ~{short_count(tokens)} Tokens" if tokens else ""
    return (("accent", f"{mark} "), ("", text.flat(caption)), ("muted", f" · {duration(seconds)}{count}"))


def download(caption: str, done: int, total: int) -> str:
    if not total:
        return caption
    bar = ("█" * min(_BAR_COLUMNS, _BAR_COLUMNS * done // total)).ljust(_BAR_COLUMNS, "░")
    return f"{bar} {100 * done // total}% of {total / 1e6:,.0f} MB, {caption}"


def todos_bar(todos: Sequence[Todo], most: int, columns: int) -> list[Row]:
    """The rows of unfinished todos. Finished ones give way, so that the current step stays in view."""
    open_at = next((n for n, todo in enumerate(todos) if todo.status in ("pending", "in_progress")), None)
    if open_at is None or most < 1:
        return []
    shown = todos[max(0, open_at - most + 1) :][:most]
    made: list[Row] = []
    for todo in shown:
        mark, mark_style, style = _TODOS[todo.status]
        made.append(((mark_style, mark), (style, text.flat(todo.content))))
    if len(todos) > len(shown):
        made.append((("muted", f"+{len(todos) - len(shown)} more"),))
    return [rows.clip(row, columns) for row in rows.hang(made, (("muted", "Todos  "),))]
