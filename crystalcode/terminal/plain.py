"""The line-by-line conversation, for dumb terminals, screen readers and pipes."""

from __future__ import annotations

import signal
from contextlib import suppress

from crystalcode.conversation import Cancel, Cancelled, Message, ReasoningDelta, TextDelta
from crystalcode.engine import events, wording
from crystalcode.engine.commands import conversations, preferences
from crystalcode.engine.commands.command import Call, Command, Output, Table, find, help_table, is_command
from crystalcode.engine.errors import Untrusted, UserError, unexpected
from crystalcode.engine.events import Event
from crystalcode.engine.launch import Launch, open_session
from crystalcode.engine.session import Session
from crystalcode.engine.tools.planning import todo_list
from crystalcode.engine.turn import run_turn
from crystalcode.streams import Out
from crystalcode.terminal import phrases
from crystalcode.terminal.console import Console
from crystalcode.terminal.plain_prompts import PlainPrompts

_RECALLED_MESSAGES = 6


class _Printer:
    """Events as labelled lines."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._label = ""  # Of the stream that is being written.

    def show(self, event: Event) -> None:
        console = self._console
        if isinstance(event, TextDelta | ReasoningDelta):
            label, text = "Assistant" if isinstance(event, TextDelta) else "Thinking", event.text
            if label != self._label and (text := text.lstrip()):
                console.end_line()
                console.write(f"[{label}] ")
                self._label = label
            console.write(text)
            return
        self._label = ""
        if isinstance(event, events.ToolStarted):
            console.line(f"[{wording.title(event.call.name)}] {wording.one_line(event.summary)}".rstrip())
        elif isinstance(event, events.ToolFinished):
            for line in wording.excerpt(event.call.name, event.result):
                console.line(f"  {line}".rstrip())
        elif isinstance(event, events.Note | events.Failure):
            console.line(f"[{'Note' if isinstance(event, events.Note) else 'Error'}] {event.message}")
        elif isinstance(event, events.Retrying):
            console.line(f"[Note] {wording.retrying(event)}")
        elif isinstance(event, events.TurnFinished) and event.stop in phrases.STOPS:
            console.line(f"[Stopped] {phrases.STOPS[event.stop]}")

    def output(self, output: Output) -> None:
        if isinstance(output, Table):
            rows = [output.headers, *output.rows]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                self._console.line("  ".join(map(str.ljust, row, widths)).rstrip())
        elif output:
            self._console.line(output)


class Conversation:
    def __init__(self) -> None:
        self._console = Console(Out(gone=self._leave, in_a_hurry=lambda: self._leaving))
        self._printer = _Printer(self._console)
        self._cancel = Cancel()
        self._prompts = PlainPrompts(self._console, lambda: self._cancel)
        self._dialogue = self._prompts if self._console.interactive else None
        self._leaving = False
        self.commands: tuple[Command, ...] = (
            Command(("help", "h"), "", "List the commands", lambda _: help_table(self.commands)),
            Command(("quit", "exit", "q"), "", "Save and exit", lambda _: self._leave()),
            Command(
                ("todos", "todo"), "", "Show the todo list", lambda call: todo_list(call.session.state.todos)
            ),
            *preferences.COMMANDS,
            *conversations.COMMANDS,
        )

    def run(self, launch: Launch) -> int:
        signal.signal(signal.SIGINT, lambda *_: self._cancel.set())
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: self._leave())
        try:
            session = open_session(launch, self._printer.show, self._dialogue)
        finally:
            self._console.end_line()
        try:
            model = f"{session.selection.endpoint.provider} {session.selection.label}"
            self._console.line(f"Crystal Code: {model} in {session.fence.workspace}")
            self._console.line("/help lists the commands. End a line with \\ to continue it. Ctrl+D exits.")
            self._recall(session)
            while (line := self._next_line(session)) is not None:
                self._handle(session, line)
        finally:
            session.close()
        if session.items:
            self._console.line(wording.resume_hint(session.log.id, session.log.saved))
        return 0

    def _leave(self) -> None:
        self._leaving = True
        self._cancel.set()

    def _recall(self, session: Session) -> None:
        messages = [item for item in session.items if isinstance(item, Message) and item.text.strip()]
        for message in messages[-_RECALLED_MESSAGES:]:
            self._console.line(f"[{'You' if message.role == 'user' else 'Assistant'}] {message.text.strip()}")

    def _next_line(self, session: Session) -> str | None:
        interrupts = 0
        while interrupts < 2:
            self._cancel = Cancel()
            if self._leaving:
                return None
            with suppress(Cancelled):
                self._console.line()
                text = self._console.read(f"{session.state.mode.capitalize()}> ", self._cancel)
                while text and text.endswith("\\"):
                    text = f"{text[:-1]}\n{self._console.read('... ', self._cancel) or ''}"
                return text
            interrupts += 1
            if interrupts == 1 and not self._leaving:
                self._console.line("Press Ctrl+C again to exit.")
        return None

    def _handle(self, session: Session, line: str) -> None:
        try:
            if is_command(line):
                command, words = find(self.commands, line)
                log = session.log
                self._printer.output(command.run(Call(session, self._dialogue, words)))
                if session.log is not log:
                    self._recall(session)
            elif line.strip():
                run_turn(session, line.strip(), self._prompts, self._cancel)
        except Cancelled:
            self._console.line("[Stopped] Interrupted.")
        except Exception as error:  # The conversation outlives a failed command, and a fault of ours.
            self._printer.show(
                events.Failure(str(error) if isinstance(error, UserError) else unexpected(error))
            )
            if isinstance(error, Untrusted) and error.leaving:
                self._leave()
