"""One turn as the controller sees it: its operator, and its events in the program's terms."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from crystalcode.base.errors import explained
from crystalcode.base.record import Record
from crystalcode.base.schema_file import Schema
from crystalcode.conversation import Cancel, ReasoningDelta, TextDelta, ToolCall, unmarked
from crystalcode.engine import Controller
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.answer import Answer
from crystalcode.engine.contract.commands import Output
from crystalcode.engine.contract.front_end import FrontEnd, Job, Verbatim
from crystalcode.engine.contract.operator import Decision, Nobody, Proposal
from crystalcode.providers import wire
from crystalcode.sdk._records import Call, CallResult, Event, Note, Request, Result, Text, Thinking


class OpenApproval(Record):
    """A request that waits for the program's own thread to answer it."""

    request: Request
    answer: Callable[[bool], object]
    cancel: Cancel  # Once it is set, no answer is wanted.


Delivery = Event | OpenApproval | Exception  # What a turn passes to the program's thread.


def _call(call: ToolCall, child: str = "") -> Call:
    return Call(call.id, call.name, wire.arguments_object(call.arguments), child)


class RunningTurn(Nobody):
    """A turn's operator. It runs on the engine's threads, and reaches the program only through `send`."""

    def __init__(self, send: Callable[[Delivery], object], asks: bool, schema: Schema | None) -> None:
        super().__init__()
        self.cancel = Cancel()
        self.answer_wanted = Answer(schema, self._show) if schema else None
        self._send, self._asks = send, asks
        self._notes: list[str] = []
        self._text = self._error = ""
        self._finished = events.TurnFinished("failed", 0, 0, None)

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        if not self._asks:
            return super().approve(proposal, cancel)
        found, answers = proposal.assessment, SimpleQueue[bool]()
        call = _call(proposal.call, proposal.child.partition(": ")[2])
        request = Request(call, proposal.summary, found.reason, found.risk.name.lower(), proposal.diff)
        self._send(OpenApproval(request, answers.put, cancel))
        return Decision("once" if cancel.awaited(answers) else "deny")

    def show(self, event: events.Event) -> None:
        (self.answer_wanted.show if self.answer_wanted else self._show)(event)

    def _note(self, text: str, is_retry: bool = False) -> None:
        self._notes.append(text)
        self._send(Note(text, is_retry))

    def _show(self, event: events.Event, child: str = "") -> None:
        if isinstance(event, events.ChildEvent):
            self._show(event.event, event.child.label)
        elif isinstance(event, events.ToolStarted):
            self._send(_call(event.call, child))
        elif isinstance(event, events.ToolFinished):
            result = event.result
            self._send(CallResult(_call(event.call, child), unmarked(result.text), result.ok, result.diff))
        elif child:
            return
        elif isinstance(event, TextDelta | ReasoningDelta):
            self._send((Text if isinstance(event, TextDelta) else Thinking)(event.text))
        elif isinstance(event, events.RoundFinished):
            self._text = event_text.said(event.items)[1]
        elif isinstance(event, events.Note):
            self._note(event.message)
        elif isinstance(event, events.Retrying):
            self._note(event_text.retrying(event), is_retry=True)
        elif isinstance(event, events.Compacted) and event.tokens_after < event.tokens_before:
            self._note(event_text.compacted(event))
        elif isinstance(event, events.Failure):
            self._error = event.message
        elif isinstance(event, events.TurnFinished):
            self._finished = event

    def perform(self, controller: Controller, message: str, parse: Callable[[str], Any]) -> Result:
        before, wanted = controller.snapshot, self.answer_wanted
        controller.submit(Verbatim(wanted.asked_for(message) if wanted else message))
        now, status, output = controller.snapshot, str(self._finished.stop), None
        if status == "completed" and self.was_needed:
            status = "denied"
        if wanted and self._finished.stop == "completed":
            try:
                output = parse(wanted.text) if wanted.text else None
            except ValueError as error:  # A model's own validators demand more than its schema says.
                self._error, wanted.text = str(error), None
            status = status if wanted.text else "output_schema_mismatch"
        is_priced = now.is_priced or now.cost > before.cost
        changed = controller.changed_files(before.turns)
        return Result(
            self._text,
            status,
            self._finished.usage,
            now.cost - before.cost if is_priced else None,
            None if changed is None else tuple(map(Path, changed)),
            output,
            self._error,
            tuple(self._notes),
        )


class Embedded(FrontEnd):
    is_attended = False

    def __init__(self) -> None:
        self.turn: RunningTurn | None = None
        self.outcome: Output | Exception = None  # Of the latest job.
        self._waiting: list[events.Event] = []  # Notes that came between turns.

    def begin(self, turn: RunningTurn) -> None:
        self.turn, waiting, self._waiting = turn, self._waiting, []
        for event in waiting:
            turn.show(event)

    def show(self, event: events.Event) -> None:
        if turn := self.turn:
            turn.show(event)
        elif isinstance(event, events.Note):
            self._waiting.append(event)

    def operator(self, cancel: Cancel) -> Nobody:
        return self.turn or Nobody()

    def job_began(self, job: Job) -> None:
        if turn := self.turn:
            earlier, turn.cancel = turn.cancel, job.cancel
            if earlier.reason:  # It was interrupted just before.
                job.cancel.set()

    def correction(self) -> str:
        return self.turn.answer_wanted.correction() if self.turn and self.turn.answer_wanted else ""

    def report(self, outcome: Output | Exception, at_once: bool = False) -> None:
        self.outcome = outcome
        if isinstance(outcome, Exception):
            self.show(events.Failure(explained(outcome)))
