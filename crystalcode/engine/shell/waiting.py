"""Waits for a task: until it has printed some text, or until it has answered what was typed."""

from __future__ import annotations

import time
from collections.abc import Callable

from crystalcode.engine.shell.tasks import Task

MAX_ANSWER_SECONDS = 10
_AFTER_A_PROMPT_SECONDS = 0.2
_QUIET_SECONDS = 1.5  # With no prompt in sight, it may only be busy.
_PROMPT_BYTES = 200


def for_text(task: Task, text: str, seconds: float, is_stopped: Callable[[], object]) -> bool:
    """Whether the text has come, in any letter case, since the last wait that found it."""
    output, wanted = task.output, text.casefold()
    start, looked_at, is_found = task.found_to.get(wanted, 0), -1.0, False

    def has_come() -> bool:
        nonlocal start, looked_at, is_found
        if output.changed_at != looked_at and not is_found:
            looked_at, end = output.changed_at, output.end
            is_found = wanted in output.since(start).casefold()
            start = max(start, end - 4 * len(text))
        return is_found

    task.wait(seconds, lambda: has_come() or is_stopped())
    if has_come():
        task.found_to[wanted] = output.settle()
    return is_found


def for_quiet(task: Task, typed: str, is_stopped: Callable[[], object]) -> None:
    """A last line with no end is taken for a prompt, unless it is the echo of what was typed."""
    began, output = time.monotonic(), task.output

    def is_quiet() -> bool:
        quiet_seconds = time.monotonic() - max(began, output.changed_at)
        if quiet_seconds < _AFTER_A_PROMPT_SECONDS:
            return False
        last = output.since(max(task.read_to, output.end - _PROMPT_BYTES)).rpartition("\n")[2]
        return quiet_seconds >= _QUIET_SECONDS or bool(last.strip() and last != typed)

    task.wait(MAX_ANSWER_SECONDS, lambda: is_quiet() or is_stopped())
