"""The line-by-line conversation, for dumb terminals, screen readers and pipes."""

from __future__ import annotations

import gc
import signal
from collections import deque
from contextlib import suppress

from crystalcode.base import wording
from crystalcode.base.errors import UserError, explained
from crystalcode.base.streams import Out, divert
from crystalcode.conversation import Cancel, Cancelled, Message, unmarked
from crystalcode.engine import Controller, Launch, Settings
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.commands import Output, Submit, Table
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.front_end import FrontEnd, Job, Verbatim
from crystalcode.engine.contract.operator import Dialogue, Operator, Option
from crystalcode.engine.contract.snapshot import PastCall, Said
from crystalcode.terminal import commands, phrases, status
from crystalcode.terminal.plain.console import Console
from crystalcode.terminal.plain.printer import Printer
from crystalcode.terminal.plain.prompts import PlainPrompts, edited
from display.paint.text import clean

_RECALLED_MESSAGES = 6
_FOUND_LINES = 40
_PREVIEW_CHARACTERS = 60


class Conversation(FrontEnd):
    """The line-by-line front end, which is also the surface of its commands."""

    def __init__(self) -> None:
        self._out = Out(gone=self.leave, in_a_hurry=self.is_leaving)
        self._console = Console(self._out)
        self._printer = Printer(self._console)
        self._cancel = Cancel()  # Of the job, or between jobs of the prompt.
        self._prompts = PlainPrompts(self._console, lambda: self._cancel)
        self._leaving = False
        self.commands, self.status_fields, self.divert = commands.table(self), status.FIELDS, divert
        self.controller = Controller(self)
        self._prompts.call = self.controller.call_operator
        self._console.on_input = self.controller.operator_is_here

    # For the controller.

    def show(self, event: Event) -> None:
        self._printer.show(event)

    def operator(self, cancel: Cancel) -> Operator:
        return self._prompts

    def dialogue(self, cancel: Cancel) -> Dialogue | None:
        return self._prompts if self._console.interactive else None

    def adopt(self, settings: Settings) -> None:
        self._printer.settings = settings

    def job_began(self, job: Job) -> None:
        earlier, self._cancel = self._cancel, job.cancel
        if earlier.reason:  # A signal came just before.
            job.cancel.set()

    def job_ended(self, job: Job) -> None:
        self.adopt(self.controller.snapshot.settings)

    def report(self, outcome: Output | Exception, at_once: bool = False) -> None:
        if isinstance(outcome, Cancelled):
            self._console.line("[Stopped] Interrupted.")
        elif isinstance(outcome, Exception):
            self._printer.show(events.Failure(explained(outcome)))
        elif isinstance(outcome, Submit):
            self._console.line(f"[You] {outcome.text}")
        else:
            self._printer.output(outcome)

    def ring(self) -> None:
        self._out.write("\a")

    def leave(self) -> None:
        self._leaving = True
        self._cancel.set()

    def is_leaving(self) -> bool:
        return self._leaving

    # For the commands.

    def detach(self) -> None:
        raise UserError(
            "Line by line, a session cannot detach, and a hang-up saves and exits. "
            "Use the full screen, or run it inside tmux."
        )

    def keys(self) -> list[str | Table]:
        return ["End a line with \\ to continue it. Start one with ! to run a command. Ctrl+C interrupts."]

    def copy(self, text: str, bare: bool) -> Output:
        return text

    def edit(self) -> None:
        message = edited("", self.is_leaving).strip()
        self._console.line(message)
        if message and self._prompts.agrees("Send it? (y/n) ", self._cancel):
            self.controller.submit(Verbatim(unmarked(message)))

    def find(self, text: str) -> Output:
        if not text:
            return "Say what to find: /find <text>"
        said = self.controller.transcript(self.controller.log_file().path)
        found = (line for entry in said for line in _lines_of(entry) if text.lower() in line.lower())
        return "\n".join(deque(found, _FOUND_LINES)) or "No match."

    def aside(self, question: str) -> Output:
        earlier = [f"[Side question] {asked}\n{answer}" for asked, answer in self.controller.asides()]
        if not question:
            return "\n".join(earlier) or "Ask something: /btw <question>"
        return f"[Side answer] {self.controller.ask_aside(question, lambda _: None, self._cancel)}"

    def quick(self) -> Output:
        found = self.controller.quick_prompts()
        options = [
            Option(
                s.name,
                f"disabled: {s.problem}" if s.problem else wording.one_line(s.text, _PREVIEW_CHARACTERS),
            )
            for s in found
        ]
        index = self._prompts.choose("Send which quick prompt?", options)
        if index is not None and found[index].problem:
            raise UserError(f"{found[index].name} cannot be used: {found[index].problem}.")
        if index is not None:
            self.controller.submit(Verbatim(found[index].text.strip()))
        return None

    def child(self, which: str) -> Output:
        if which in ("", "parent"):
            return Table(
                ("Child", "Agent", "Label", "Status"), [child[:4] for child in self.controller.children()]
            )
        path, size = self.controller.log_file(which)
        said = (
            each for each in (self.controller.transcript(path) if size else ()) if isinstance(each, Message)
        )
        return "\n".join(f"[{'Task' if item.role == 'user' else 'Child'}] {item.text}" for item in said)

    # The loop.

    def run(self, launch: Launch, first: str = "") -> int:
        """Holds the conversation. `first` is sent before anything is read, as if it had been typed."""
        signal.signal(signal.SIGINT, lambda *_: self._cancel.set())
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: self.leave())
        controller = self.controller
        try:
            controller.open(lambda: launch)
        except Cancelled:
            return phrases.INTERRUPTED_CODE
        finally:
            self._console.end_line()
        try:
            now = controller.snapshot
            self._console.line(f"Crystal Code: {now.provider} {now.model_label} in {now.workspace}")
            self._console.line("/help lists the commands. End a line with \\ to continue it. Ctrl+D exits.")
            self._recall()
            if first := clean(first).strip():
                self._console.line(f"\n{now.mode_title}> {first}")
                self._send(first)
            while (line := self._next_line()) is not None:
                self._send(unmarked(line.strip()))
        finally:
            for said in controller.close():
                self._console.line(said)
        if not controller.snapshot.is_empty:
            self._console.line(event_text.resume_hint(controller.snapshot.id, controller.is_saved))
        return 0

    def _send(self, message: str) -> None:
        controller = self.controller
        before = controller.snapshot.id
        if self._console.interactive:
            controller.remember(message)
        controller.submit(message)
        if controller.snapshot.id != before:
            self._recall()
        gc.collect()  # The collector seldom runs by itself, and a failed request is a large cycle.

    def _recall(self) -> None:
        recent = self.controller.latest()[:_RECALLED_MESSAGES]
        if plan := next(
            (each for each in recent if isinstance(each, PastCall) and each.kind == "plan"), None
        ):
            self._console.line("\n".join(_lines_of(plan)))
        for message in self.controller.messages()[-_RECALLED_MESSAGES:]:
            self._console.line(f"[{'You' if message.role == 'user' else 'Assistant'}] {message.text.strip()}")

    def _next_line(self) -> str | None:
        interrupts = 0
        while interrupts < 2:
            self._cancel = Cancel()
            if self._leaving:
                return None
            with suppress(Cancelled):
                self._console.line()
                # The terminal keeps the keys until Enter, so this is the only cue.
                if self._console.interactive:
                    self.controller.get_ready()
                text = self._console.read(f"{self.controller.snapshot.mode_title}> ", self._cancel)
                while text and text.endswith("\\"):
                    text = f"{text[:-1]}\n{self._console.read('... ', self._cancel) or ''}"
                return text
            interrupts += 1
            if interrupts == 1 and not self._leaving:
                self._console.line("Press Ctrl+C again to exit.")
        return None


def _lines_of(entry: Said) -> list[str]:
    if isinstance(entry, PastCall) and entry.kind == "plan":
        plan = event_text.plan_in(entry.summary, entry.result)
        return [f"[Plan] ({event_text.plan_outcome(entry.result)})", *plan.split("\n")]
    if isinstance(entry, PastCall):
        return [event_text.heading(entry.call, entry.summary), *event_text.excerpt(entry.kind, entry.result)]
    return (entry.message if isinstance(entry, events.Note) else entry.text).split("\n")
