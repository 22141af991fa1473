"""The status bar: one table of fields, shown as fits or as the operator lists them."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from crystalcode.base.record import Record
from crystalcode.base.wording import counted, dollars, one_line, short_count
from crystalcode.conversation import Usage
from crystalcode.engine.contract.pursuit import Pursuit
from crystalcode.engine.contract.snapshot import Snapshot
from crystalcode.terminal.screen.bar_rows import duration
from display.paint import text
from display.paint.rows import Row
from display.paint.widgets import rule
from display.screen import layout

_PATH_CHARACTERS = 28
_TOPIC_CHARACTERS = 40
_RULE_COLUMNS = 6  # The ends of the line, and the spaces around a label.


class Now(Record):
    session: Snapshot
    seconds: float | None  # Of the running turn.
    queued: int
    activity: str


def _labelled(label: str, value: object) -> str:
    return f"{label} {value}" if value else ""


def _workspace(now: Now) -> str:
    path, home = now.session.workspace, os.path.expanduser("~")
    if home != os.sep and (path + os.sep).startswith(home + os.sep):
        path = "~" + path[len(home) :]
    return path if len(path) <= _PATH_CHARACTERS else f"…/{os.path.basename(path)}"[:_PATH_CHARACTERS]


def _context(word: Callable[[int, int], str]) -> Callable[[Now], str]:
    """A field from the tokens used and the window. The ~ in its words is kept only for an estimate."""

    def field(now: Now) -> str:
        used, mark = now.session.context_tokens, "~" if now.session.context_estimate else ""
        return word(used, now.session.window).replace("~", mark) if used else ""

    return field


def _usage(which: str, word: Callable[[Usage], str]) -> Callable[[Now], str]:
    return lambda now: word(usage) if (usage := getattr(now.session, which)) else ""


def _pursuit(word: Callable[[Pursuit], str]) -> Callable[[Now], str]:
    return lambda now: word(now.session.pursuit) if now.session.pursuit else ""


def _sandbox(now: Now) -> str:
    name = {"workspace": "Sandbox", "read-only": "Read-only"}.get(now.session.settings.sandbox, "")
    return name and name + "+net" * now.session.settings.sandbox_network


FIELDS: dict[str, Callable[[Now], str]] = {
    "mode": lambda now: now.session.mode_title,
    "approval": lambda now: now.session.settings.approval.capitalize(),
    "sandbox": _sandbox,
    "pursue-status": _pursuit(lambda pursuit: f"Pursuit {pursuit.status.capitalize()}"),
    "pursue-checks": _pursuit(lambda pursuit: counted(pursuit.checks, "Check")),
    "pursue-continuations": _pursuit(lambda pursuit: counted(pursuit.continuations, "Continuation")),
    "thinking": lambda now: _labelled("Think", (now.session.thinking or "").capitalize()),
    "tier": lambda now: _labelled("Tier", now.session.tier),
    "speed": lambda now: _labelled("Speed", now.session.speed),
    "context-window": lambda now: f"Context {short_count(now.session.window).upper()}",
    "prompt-set": lambda now: _labelled("Prompt", now.session.prompt_set),
    "provider": lambda now: now.session.provider,
    "model": lambda now: now.session.model_label,
    "session-id": lambda now: now.session.id,
    "topic": lambda now: one_line(now.session.title, _TOPIC_CHARACTERS),
    "workspace": _workspace,
    "activity": lambda now: now.activity,
    "tools": lambda now: counted(count, "Tool") if (count := now.session.tool_calls) else "",
    "children": lambda now: (
        f"{counted(count, 'Agent')} (F7)" if (count := now.session.children_at_work) else ""
    ),
    "elapsed": lambda now: "" if now.seconds is None else duration(now.seconds),
    "queued": lambda now: f"{now.queued} Queued" if now.queued else "",
    "context-used": _context(lambda used, window: f"CTX ~{100 * used // window}%"),
    "context-left": _context(lambda used, window: f"~{max(0, 100 - 100 * used // window)}% Left"),
    "context-tokens": _context(lambda used, window: f"~{short_count(used)}/{short_count(window)}"),
    "request-input": _usage("last_usage", lambda usage: f"Request IN {short_count(usage.input)}"),
    "request-output": _usage("last_usage", lambda usage: f"Request OUT {short_count(usage.output)}"),
    "request-total": _usage("last_usage", lambda usage: f"Request {short_count(usage.input + usage.output)}"),
    "session-input": _usage("total_usage", lambda usage: f"IN {short_count(usage.input)}"),
    "session-output": _usage("total_usage", lambda usage: f"OUT {short_count(usage.output)}"),
    "session-total": _usage("total_usage", lambda usage: f"{short_count(usage.input + usage.output)} Total"),
    "session-cached": _usage(
        "total_usage", lambda usage: f"{short_count(usage.cached)} Cached" if usage.cached else ""
    ),
    "cost": lambda now: dollars(now.session.cost),
}
# The adaptive bar's left and right, each part with the rank by which it outlasts others in a narrow window.
_LEFT = {
    "approval": 14,
    "sandbox": 13,
    "pursue-status": 12,
    "thinking": 9,
    "tier": 8,
    "speed": 8,
    "prompt-set": 8,
    "context-window": 2,
    "model": 13,
    "workspace": 10,
}
_RIGHT = {
    "context-used": 12,
    "session-input session-output": 6,
    "session-cached": 3,
    "cost": 7,
    "session-total": 0,
    "tools": 1,
    "elapsed": 5,
    "children": 11,
    "queued": 11,
}
_KEPT = 1000  # The rank of a field that is never dropped.


def names(session: Snapshot) -> list[str]:
    return [*FIELDS, *session.plugin_fields]


def _shown(now: Now, name: str) -> str:
    if name in FIELDS:
        return FIELDS[name](now)
    return field.text if (field := now.session.plugin_fields.get(name)) else ""


def name_of(entry: Any) -> str:
    return str(entry["field"] if isinstance(entry, dict) else entry)


def _listed(now: Now, columns: int) -> dict[str, int]:
    """Ranks the fields. Those in statusLineDrop go first, then others from the right, unless kept."""
    settings, ranks = now.session.settings, {}
    for place, entry in enumerate(settings.status_line):
        name, options = name_of(entry), entry if isinstance(entry, dict) else {}
        if columns >= options.get("hideBelow", 0):
            dropped = settings.status_drop.index(name) - _KEPT if name in settings.status_drop else -place
            ranks[name] = _KEPT if options.get("keep") else dropped
    return ranks


def bar(now: Now, columns: int) -> Row:
    left, right = (_listed(now, columns), {}) if now.session.settings.custom_status else (_LEFT, _RIGHT)
    return _laid_out(_parts(now, left), _parts(now, right), columns)


def _parts(now: Now, ranks: dict[str, int]) -> tuple[tuple[int, str], ...]:
    """The rank and the text of each that has something to say."""
    parts = []
    for group, rank in ranks.items():
        if shown := text.flat(" ".join(_shown(now, name) for name in group.split()).strip()):
            parts.append((rank, shown))
    return tuple(parts)


@lru_cache(1)
def _laid_out(
    on_left: tuple[tuple[int, str], ...], on_right: tuple[tuple[int, str], ...], columns: int
) -> Row:
    ranked = [
        (rank, (("warning" if shown == "Full" else "muted", shown),)) for rank, shown in on_left + on_right
    ]
    fits = layout.fitting(ranked, columns - _RULE_COLUMNS)
    kept = {index: row for index, (rank, row) in enumerate(ranked) if index in fits or rank == _KEPT}
    left = layout.joined([row for index, row in kept.items() if index < len(on_left)])
    right = layout.joined([row for index, row in kept.items() if index >= len(on_left)])
    return rule(left, right, columns)
