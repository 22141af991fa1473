"""The line-by-line conversation, for dumb terminals, screen readers and pipes."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from crystalcode.conversation import Cancel, Cancelled, Message, ReasoningDelta, TextDelta
from crystalcode.engine import calls, events, wording
from crystalcode.engine.commands.command import Call, Output, Table, find, is_command
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.errors import Untrusted, UserError, unexpected
from crystalcode.engine.events import Event
from crystalcode.engine.launch import Launch, open_session
from crystalcode.engine.session import Session
from crystalcode.engine.turn import run_turn
from crystalcode.streams import Out
from crystalcode.terminal import commands, detect, phrases, verbosity
from crystalcode.terminal.console import Console
from crystalcode.terminal.plain_prompts import PlainPrompts
from display.paint import table
from display.paint.glyphs import Charset
from display.transcript.lines import as_text

_RECALLED_MESSAGES = 6


class _Printer:
    """Events as labelled lines."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.settings: Settings
        self._label = ""  # Of the stream that is being written.

    def show(self, event: Event) -> None:
        console = self._console
        if isinstance(event, ReasoningDelta) and not self.settings.verbose_thinking:
            return
        if isinstance(event, TextDelta | ReasoningDelta):
            label, text = "Assistant" if isinstance(event, TextDelta) else "Thinking", event.text
            if label != self._label and (text := text.lstrip()):
                console.end_line()
                console.write(f"[{label}] ")
                self._label = label
            console.write(text)
            return
        self._label = ""
        if isinstance(event, events.ToolStarted) and self.settings.verbose_calls:
            console.line(f"[{wording.title(event.call.name)}] {wording.one_line(event.summary)}".rstrip())
        elif isinstance(event, events.ToolFinished):
            for line in verbosity.result_lines(self.settings, event.call.name, event.result):
                console.line(f"  {line}".rstrip())
        elif isinstance(event, events.Note | events.Failure):
            console.line(f"[{'Note' if isinstance(event, events.Note) else 'Error'}] {event.message}")
        elif isinstance(event, events.Retrying):
            console.line(f"[Note] {wording.retrying(event)}")
        elif isinstance(event, events.TurnFinished) and event.stop in phrases.STOPS:
            console.line(f"[Stopped] {phrases.STOPS[event.stop]}")

    def output(self, output: Output) -> None:
        for part in output if isinstance(output, list) else [output]:
            if isinstance(part, Table):
                columns = os.get_terminal_size(1).columns if os.isatty(1) else 0
                shown = as_text(
                    [table.Table.of(part.headers, part.rows)], columns or 200, Charset("utf-8", "ascii")
                )
                self._console.line(shown.rstrip("\n"))
            elif part:
                self._console.line(part)


class Conversation:
    """Also the surface of the front-end commands."""

    def __init__(self) -> None:
        can, out = detect.capabilities(), Out(gone=self.leave, in_a_hurry=lambda: self._leaving)
        self._console = Console(out, Charset(can.encoding, can.glyphs))
        self._printer = _Printer(self._console)
        self._cancel = Cancel()
        self._prompts = PlainPrompts(self._console, lambda: self._cancel)
        self._dialogue = self._prompts if self._console.interactive else None
        self._leaving = False
        self._session: Session
        self._commands = commands.table(self)

    def leave(self) -> None:
        self._leaving = True
        self._cancel.set()

    def keys(self) -> list[str | Table]:
        return ["End a line with \\ to continue it. Start one with ! to run a command. Ctrl+C interrupts."]

    def adopt(self, settings: Settings) -> None:
        self._printer.settings = settings

    def copy(self, text: str, bare: bool) -> Output:
        return text

    def edit(self) -> None:
        from display.composer import editor

        try:
            message = editor.edit("", lambda: self._leaving).strip()
        except editor.EditorError as error:
            raise UserError(str(error)) from None
        self._console.line(message)
        if message and (self._console.read("Send it? (y/n) ", self._cancel) or "").strip().lower() in (
            "y",
            "yes",
        ):
            run_turn(self._session, message, self._prompts, self._cancel)

    def find(self, text: str) -> Output:
        messages = (item for item in self._session.items if isinstance(item, Message))
        found = [line for item in messages for line in item.text.split("\n") if text.lower() in line.lower()]
        return "\n".join(found[-40:]) or "No match." if text else "Say what to find: /find <text>"

    def run(self, launch: Launch) -> int:
        signal.signal(signal.SIGINT, lambda *_: self._cancel.set())
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: self.leave())
        try:
            session = self._session = open_session(launch, self._printer.show, self._dialogue, self.adopt)
        except Cancelled:
            return 5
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
                command, words = find(self._commands, line)
                log = session.log
                self._printer.output(command.run(Call(session, self._dialogue, words)))
                if session.log is not log:
                    self._recall(session)
            elif own := phrases.own_command(line):
                calls.run_for_operator(session, own, self._prompts, self._cancel)
            elif line.strip():
                run_turn(session, line.strip(), self._prompts, self._cancel)
        except Cancelled:
            self._console.line("[Stopped] Interrupted.")
        except Exception as error:  # The conversation outlives a failed command, and a fault of ours.
            self._printer.show(
                events.Failure(str(error) if isinstance(error, UserError) else unexpected(error))
            )
            if isinstance(error, Untrusted) and error.leaving:
                self.leave()
