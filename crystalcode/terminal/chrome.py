"""The rows around the composer: the status bar, the progress row and the todos."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from crystalcode.engine.config.home import user_directory
from crystalcode.engine.session import Session
from crystalcode.engine.store.state import Todo
from crystalcode.engine.tools.tool import counted
from crystalcode.engine.wording import short_count
from display.paint import glyphs, rows, text
from display.paint.rows import Row
from display.paint.widgets import rule
from display.screen import layout

SPIN_SECONDS = 0.125
_TODOS = {
    "pending": ("○ ", "muted", ""),
    "in_progress": ("◐ ", "accent", "bold"),
    "completed": ("✓ ", "success", "muted"),
    "cancelled": ("- ", "muted", "muted strike"),
}


class Activity(NamedTuple):
    """What the status bar needs besides the session."""

    estimate: int | None  # Of the context, while no provider's count covers it.
    seconds: float | None  # Of the running turn.
    queued: int


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m"
        if minutes >= 60
        else f"{minutes}m{rest:02}s"
        if minutes
        else f"{rest}s"
    )


def _labelled(label: str, value: object) -> str:
    return f"{label} {value}" if value else ""


def _thinking(session: Session, _: Activity) -> str:
    return _labelled("Think", (session.target.thinking or "").capitalize())


def _workspace(session: Session, _: Activity) -> str:
    path, home = session.fence.workspace, user_directory() or os.sep
    if home != os.sep and (path + os.sep).startswith(home + os.sep):
        path = "~" + path[len(home) :]
    return path if len(path) <= 28 else f"…/{os.path.basename(path)[:26]}"


def _context(session: Session, activity: Activity) -> str:
    usage = session.state.last_usage
    used = activity.estimate or (usage and usage.input + usage.output)
    return f"CTX {'~' * bool(activity.estimate)}{100 * used // session.window}%" if used else ""


def _traffic(session: Session, _: Activity) -> str:
    usage = session.state.total_usage
    return f"IN {short_count(usage.input)} OUT {short_count(usage.output)}" if usage else ""


def _total(session: Session, _: Activity) -> str:
    usage = session.state.total_usage
    return f"{short_count(usage.input + usage.output)} Total" if usage else ""


# Each field's rank, by which it outlasts others in a narrow window; whether it stands on the right; its text.
_FIELDS: tuple[tuple[int, bool, Callable[[Session, Activity], str]], ...] = (
    (12, False, lambda session, _: session.settings.approval.capitalize()),
    (7, False, _thinking),
    (6, False, lambda session, _: _labelled("Tier", session.target.tier)),
    (6, False, lambda session, _: _labelled("Speed", session.target.speed)),
    (2, False, lambda session, _: f"Context {short_count(session.window).upper()}"),
    (11, False, lambda session, _: session.selection.label),
    (8, False, _workspace),
    (10, True, _context),
    (5, True, _traffic),
    (0, True, _total),
    (1, True, lambda session, _: counted(n, "Tool") if (n := session.state.tool_calls) else ""),
    (4, True, lambda _, activity: "" if activity.seconds is None else duration(activity.seconds)),
    (9, True, lambda _, activity: f"{activity.queued} Queued" if activity.queued else ""),
)


def status_bar(session: Session, activity: Activity, columns: int) -> Row:
    return _bar(tuple(text.flat(field(session, activity)) for _, _, field in _FIELDS), columns)


@lru_cache(1)
def _bar(texts: tuple[str, ...], columns: int) -> Row:
    styles = ["warning" if texts[0] == "Full" else "muted", *["muted"] * len(texts)]
    parts: list[Row] = [
        ((style, shown),) if shown else () for style, shown in zip(styles, texts, strict=False)
    ]
    kept = layout.fitting([(field[0], part) for field, part in zip(_FIELDS, parts, strict=True)], columns - 6)
    left, right = (layout.joined([parts[n] for n in kept if _FIELDS[n][1] == side]) for side in (False, True))
    return rule(left, right, columns)


def progress(caption: str, seconds: float, spinning: bool) -> Row:
    mark = glyphs.SPINNER[int(seconds / SPIN_SECONDS) % len(glyphs.SPINNER)] if spinning else "●"
    return (("accent", f"{mark} "), ("", text.flat(caption)), ("muted", f" · {duration(seconds)}"))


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
