"""The rows around the composer: the progress row and the todos."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.engine.store.state import Todo
from crystalcode.engine.wording import short_count
from display.paint import glyphs, rows, text
from display.paint.rows import Row

SPIN_SECONDS = 0.125
_TODOS = {
    "pending": ("○ ", "muted", ""),
    "in_progress": ("◐ ", "accent", "bold"),
    "completed": ("✓ ", "success", "muted"),
    "cancelled": ("- ", "muted", "muted strike"),
}


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m"
        if minutes >= 60
        else f"{minutes}m{rest:02}s"
        if minutes
        else f"{rest}s"
    )


def progress(caption: str, seconds: float, spinning: bool, tokens: int = 0) -> Row:
    mark = glyphs.SPINNER[int(seconds / SPIN_SECONDS) % len(glyphs.SPINNER)] if spinning else "●"
    return (
        ("accent", f"{mark} "),
        ("", text.flat(caption)),
        ("muted", f" · {duration(seconds)}" + f" · ~{short_count(tokens)} Tokens" * bool(tokens)),
    )


def download(caption: str, done: int, total: int) -> str:
    if not total:
        return caption
    filled = min(20, 20 * done // total)
    return f"{'█' * filled}{'░' * (20 - filled)} {100 * done // total}% of {total / 1e6:,.0f} MB, {caption}"


def todos_bar(todos: Sequence[Todo], most: int, columns: int) -> list[Row]:
    """Empty once all are done. Finished ones give way, so that the current step stays in view."""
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
