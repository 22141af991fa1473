"""`crystal run`: one turn with nobody to ask, and an exit code that says how it went."""

from __future__ import annotations

import os
import select
import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING

from crystalcode.base import wording
from crystalcode.base.encoding import text_of
from crystalcode.base.errors import ToolError, UserError, reason, unexpected
from crystalcode.base.record import Record
from crystalcode.base.streams import Out, divert, read_all, tell
from crystalcode.conversation import Cancel, unmarked
from crystalcode.engine.agent.launch import Launch, open_session
from crystalcode.engine.agent.turn import run_turn
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.commands import is_command
from crystalcode.engine.contract.events import Event, Failure, Note, Stop
from crystalcode.engine.contract.operator import Decision, Proposal, Question
from crystalcode.run import piped
from crystalcode.run.records import JsonTrace
from crystalcode.run.text import TextTrace

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.run.schema import Schema

MAX_TASK_BYTES = 8 * 1024 * 1024
_FEEDER_SECONDS = 2.0  # How long we wait for input that a parent holds open.
_WHOSE_INPUT = (
    "Data waits on standard input, and may not be meant for this run, so nothing was sent. To send it with "
    'the task, add a dash: crystal run "task" -. To leave it alone, add </dev/null.'
)
DENIED, MISFIT = "operator prompt denied", "output_schema_mismatch"
EXIT_CODES = {
    "completed": 0,
    "failed": 2,
    "content_filtered": 2,
    "model_call_limit_reached": 3,
    "tool_call_limit_reached": 3,
    "duration_limit_reached": 3,
    "context_overflow": 3,
    "output_truncated": 3,
    "repeated_call": 3,
    DENIED: 4,
    "interrupted": 5,
    MISFIT: 6,
}


class Style(Record):
    json: bool = False
    show_thinking: bool = False
    bare: bool = False  # Without launch notes and the resume hint.
    schema: Schema | None = None  # What the final reply must fit.


class _Nobody:
    def __init__(self) -> None:
        self.was_needed = False

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        self.was_needed = True
        if proposal.verdict and proposal.verdict.outcome == "failed":
            raise ToolError(
                "Approval for this action could not be processed, so it did not run. Do not repeat it."
            )
        return Decision("deny", "This run is unattended, so nobody can approve it.")

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        self.was_needed = True
        raise ToolError("This run is unattended: no operator can answer. Choose for yourself, and say what.")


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
    """With `asks_for_input`, a `-` stood beside the task."""
    task, given = (argument or "").strip(), ""
    if task == "-" or not (task or os.isatty(0)):
        task = _standard_input().strip()
    elif task and not is_command(task):
        given = (_standard_input() if asks_for_input else _beside_the_task()).strip("\n")
    if not task:
        raise UserError('There is no task. Give one: crystal run "fix the failing test", or pipe it in.')
    if is_command(task):
        raise UserError("Slash commands work only in a conversation. Use a flag (crystal run --help).")
    return unmarked(f"{task}\n\nFrom standard input:\n{wording.fenced(given)}" if given.strip() else task)


def _launch_note(event: Event) -> None:
    if isinstance(event, Note):
        tell(event.message)


def run(launch: Launch, task: str, style: Style) -> int:
    launch = launch._replace(terms=launch.terms._replace(unattended=True))
    session = open_session(launch, (lambda _: None) if style.bare else _launch_note, divert=divert)
    try:
        return _turn(session, task, style)
    finally:
        session.close()


def _turn(session: Session, task: str, style: Style) -> int:
    cancel, nobody = Cancel(), _Nobody()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda *_: cancel.set())
    out = Out(gone=cancel.set, in_a_hurry=lambda: cancel.reason)
    # An answer has standard output to itself, so that it can be piped.
    prose = Out(in_a_hurry=lambda: cancel.reason, descriptor=2) if style.schema else out
    trace = (
        JsonTrace(out, style.show_thinking, session) if style.json else TextTrace(prose, style.show_thinking)
    )
    session.emit, answer = trace.show, None
    if style.schema:
        from crystalcode.run.answer import Answer

        answer = Answer(style.schema, trace.show)
        session.emit, task = answer.show, answer.asked_for(task)
    stop: Stop = "failed"
    try:
        correction = answer.correction if answer else lambda: ""
        stop = run_turn(session, task, nobody, cancel, correction=correction).stop
    except Exception as error:  # The records that a caller waits for must still come.
        trace.show(Failure(unexpected(error)))
        trace.crashed()
    session.emit = _launch_note  # The closing records are the last.
    status: str | None = stop
    if stop == "completed":
        status = DENIED if nobody.was_needed else None
    if answer and stop == "completed":
        if answer.text is None:
            status = MISFIT
        elif isinstance(trace, JsonTrace):
            trace.answer(answer.text)
        else:
            out.write(f"{answer.text}\n")
    trace.finish(
        status,
        None if style.bare else event_text.resume_hint(session.thread.log.id, session.thread.log.saved),
    )
    return EXIT_CODES["interrupted" if out.failed else status or "completed"]
