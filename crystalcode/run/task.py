"""Reads the task of a run from its argument and from standard input."""

from __future__ import annotations

import os
import select

from crystalcode.base import wording
from crystalcode.base.encoding import text_of
from crystalcode.base.errors import UserError, reason
from crystalcode.base.streams import read_all, tell
from crystalcode.conversation import unmarked
from crystalcode.run import piped

MAX_TASK_BYTES = 8 * 1024 * 1024
PIPED = "\n\nFrom standard input:\n"
_FEEDER_SECONDS = 2.0  # How long we wait for input that a parent holds open.
_WHOSE_INPUT = (
    "Data waits on standard input, and may not be meant for this run, so nothing was sent. To send it with "
    'the task, add a dash: crystal run "task" -. To leave it alone, add </dev/null.'
)


def _standard_input(patience_seconds: float | None = None) -> str:
    try:
        data = read_all(MAX_TASK_BYTES, patience_seconds)
    except TimeoutError:
        raise UserError(_WHOSE_INPUT) from None
    except OSError as error:
        raise UserError(f"Cannot read standard input: {reason(error)}.") from None
    if len(data) > MAX_TASK_BYTES or (text := text_of(data)) is None:
        raise UserError(
            f"Standard input must be text of at most {MAX_TASK_BYTES >> 20} MiB. "
            "Save it as a file, and name that file in the task."
        )
    return text.replace("\r\n", "\n")


def _beside_the_task() -> str:
    owner = piped.owner()
    if owner == "passed on" and not select.select([0], [], [], _FEEDER_SECONDS)[0]:
        tell("Standard input is open but silent, so it is not sent. To wait for it, add - after the task.")
        return ""
    if owner in ("ours", "passed on"):
        return _standard_input()
    if owner == "another's" or not piped.has_data():
        return ""
    if owner == "unknown":
        raise UserError(_WHOSE_INPUT)
    return _standard_input(_FEEDER_SECONDS)


def read_task(argument: str | None, asks_for_input: bool = False) -> str:
    """The task, with any piped input. With `asks_for_input`, a `-` stood beside the task."""
    task, given = (argument or "").strip(), ""
    if task == "-" or not (task or os.isatty(0)):
        task = _standard_input().strip()
    elif task:
        given = (_standard_input() if asks_for_input else _beside_the_task()).strip("\n")
    if not task:
        raise UserError('There is no task. Give one: crystal run "fix the failing test", or pipe it in.')
    return unmarked(f"{task}{PIPED}{wording.fenced(given)}" if given.strip() else task)
