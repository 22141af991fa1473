"""`crystal run`: one turn with nobody to ask, and an exit code that says how it went."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING

from crystalcode.base.errors import unexpected
from crystalcode.base.record import Record
from crystalcode.base.streams import Out, divert, tell
from crystalcode.conversation import Cancel
from crystalcode.engine import Controller
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.commands import Output
from crystalcode.engine.contract.events import Event, Failure, Note, Stop, TurnFinished
from crystalcode.engine.contract.front_end import FrontEnd, Invocation, Job, Verbatim
from crystalcode.engine.contract.operator import Nobody, Operator
from crystalcode.run.records import JsonTrace
from crystalcode.run.task import PIPED
from crystalcode.run.text import QuietTrace, TextTrace

if TYPE_CHECKING:
    from crystalcode.base.schema_file import Schema
    from crystalcode.engine import Launch
    from crystalcode.engine.contract.answer import Answer
    from crystalcode.run.trajectory import Trajectory

DENIED, MISFIT = "operator prompt denied", "output_schema_mismatch"
_NOT_WRITTEN = 1  # The exit code of a run that went well, but left no trajectory.
EXIT_CODES = {
    "completed": 0,
    "failed": 2,
    "content_filtered": 2,
    "model_call_limit_reached": 3,
    "tool_call_limit_reached": 3,
    "duration_limit_reached": 3,
    "cost_limit_reached": 3,
    "context_overflow": 3,
    "output_truncated": 3,
    "repeated_call": 3,
    DENIED: 4,
    "interrupted": 5,
    MISFIT: 6,
    # Why a pursuit ended, where the turn itself ended well.
    **dict.fromkeys(("blocked", "review_failed", "review_invalid"), 2),
    **dict.fromkeys(("stalled", "continuation_limit", "wait_timeout"), 3),
}


class Style(Record):
    format: str = "default"  # Or "json", or "answer".
    show_thinking: bool = False
    bare: bool = False  # Without launch notes and the resume hint.
    schema: Schema | None = None  # What the final reply must fit.
    until: str | None = None  # The command that must pass; empty to have a model check instead.
    keeps_running: bool = False
    trajectory: str | None = None  # The full path of the file to write it to.


class _Run(FrontEnd):
    is_attended = False

    def __init__(self, style: Style) -> None:
        self.divert = divert
        self._style = style
        self._nobody = Nobody()
        self._cancel = Cancel()
        self._stop: Stop = "failed"
        # Only during the turn, since its closing records must be the last.
        self._trace: JsonTrace | TextTrace | None = None
        self._answer: Answer | None = None
        self._trajectory: Trajectory | None = None

    def show(self, event: Event) -> None:
        if isinstance(event, TurnFinished):
            self._stop = event.stop
        if self._trajectory:
            self._trajectory.show(event)
        if self._trace:
            (self._answer or self._trace).show(event)
        elif isinstance(event, Note) and not self._style.bare:
            tell(event.message)

    def operator(self, cancel: Cancel) -> Operator:
        return self._nobody

    def job_began(self, job: Job) -> None:
        earlier, self._cancel = self._cancel, job.cancel
        if earlier.reason:  # A signal came just before.
            job.cancel.set()

    def correction(self) -> str:
        return self._answer.correction() if self._answer else ""

    def report(self, outcome: Output | Exception, at_once: bool = False) -> None:
        # The records that a caller waits for must still come.
        if self._trace and isinstance(outcome, Exception):
            self.show(Failure(unexpected(outcome)))
            self._trace.crashed()

    def perform(self, controller: Controller, task: str, has_tree: bool) -> int:
        style, started = self._style, controller.invocation(task.partition(PIPED)[0])
        file = None
        if style.trajectory:
            from crystalcode.run.trajectory import Trajectory
            from crystalcode.run.trajectory_file import TrajectoryFile

            file = TrajectoryFile(style.trajectory)
            self._trajectory = Trajectory(controller.snapshot.id, controller.snapshot.model)
            controller.watch_requests(self._trajectory.watch)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda *_: self._cancel.set())
        out = Out(gone=lambda: self._cancel.set(), in_a_hurry=lambda: self._cancel.reason)
        # An answer has standard output to itself, so that it can be piped.
        is_quiet = style.format == "answer"
        prose = Out(in_a_hurry=lambda: self._cancel.reason, descriptor=2) if style.schema or is_quiet else out
        trace = self._trace = (
            JsonTrace(out, style.show_thinking, lambda: controller.snapshot)
            if style.format == "json"
            else (QuietTrace if is_quiet else TextTrace)(prose, style.show_thinking)
        )
        if style.until is not None:
            controller.pursue(task, style.until)
        if style.schema:
            from crystalcode.engine.contract.answer import Answer

            self._answer = Answer(style.schema, trace.show)
            task = self._answer.asked_for(task)
        controller.submit(Invocation.of(started.line, task) if started else Verbatim(task))
        if style.keeps_running and self._stop != "interrupted":
            controller.keep_commands_running()
        if has_tree:  # What becomes of it is known only once all else has ended.
            for said in controller.close():
                trace.show(Note(said))
        self._trace, answer = None, self._answer
        status: str | None = self._stop
        if self._stop == "completed":
            status = DENIED if self._nobody.was_needed else None
            if style.until is not None and (pursuit := controller.snapshot.pursuit):
                code = pursuit.reason_code
                status = None if code == "done" else DENIED if status and code == "blocked" else code
                answer = answer if status in (None, DENIED) else None
            if answer and answer.text is None:
                status = MISFIT
            elif answer and answer.text and isinstance(trace, JsonTrace):
                trace.answer(answer.text)
            elif answer:
                out.write(f"{answer.text}\n")
            elif isinstance(trace, QuietTrace) and status in (None, DENIED):
                out.write(f"{trace.reply}\n")
        exit_code = EXIT_CODES[status or "completed"]
        if file and self._trajectory:
            try:
                document = self._trajectory.document(status or "completed", file.save_image)
                file.write(controller.masked(document))
            except OSError as error:
                trace.show(Failure(str(file.refusal(error))))
                exit_code = exit_code or _NOT_WRITTEN
        hint = event_text.resume_hint(controller.snapshot.id, controller.is_saved)
        trace.finish(status, None if style.bare else hint)
        return EXIT_CODES["interrupted"] if out.failed else exit_code


def run(launch: Launch, task: str, style: Style) -> int:
    controller = Controller(front_end := _Run(style))
    controller.open(lambda: launch)
    try:
        return front_end.perform(controller, task, bool(launch.work_tree))
    finally:
        for said in controller.close():
            tell(said)
