"""The line-by-line conversation, for dumb terminals, screen readers and pipes."""

from __future__ import annotations

import gc
import signal
from contextlib import suppress

from crystalcode.base import wording
from crystalcode.base.errors import Untrusted, UserError, explained
from crystalcode.base.streams import Out, divert, real
from crystalcode.conversation import Cancel, Cancelled, Message, unmarked
from crystalcode.engine.agent import calls, side_question
from crystalcode.engine.agent.launch import Launch, open_session
from crystalcode.engine.agent.session import Session
from crystalcode.engine.agent.turn import run_turn
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.commands import Call, Output, Submit, Table, find, is_command
from crystalcode.engine.contract.operator import Option
from crystalcode.engine.library import shortcuts
from crystalcode.engine.store import log, prompt_history, reading, reminders
from crystalcode.terminal import commands, detect, phrases
from crystalcode.terminal.notify import Notifier
from crystalcode.terminal.plain.console import Console
from crystalcode.terminal.plain.printer import Printer
from crystalcode.terminal.plain.prompts import PlainPrompts
from display.paint.glyphs import Charset

_RECALLED_MESSAGES = 6
_FOUND_LINES = 40
_PREVIEW_CHARACTERS = 60


class Conversation:
    """Also the surface of the front-end commands."""

    def __init__(self) -> None:
        can, out = detect.capabilities(), Out(gone=self.leave, in_a_hurry=lambda: self._leaving)
        self._console = Console(out, Charset(can.encoding, can.glyphs))
        self._printer = Printer(self._console)
        self._cancel = Cancel()
        self._prompts = PlainPrompts(self._console, lambda: self._cancel)
        self._dialogue = self._prompts if self._console.interactive else None
        self._leaving = False
        self._session: Session
        self._attached: list[str] = []
        self._notifier = Notifier(lambda: out.write("\a"))
        self._prompts.call = lambda event: self._notifier.call(self._session, event)
        self._console.on_input = self._notifier.cancel
        self._commands = commands.table(self)

    def leave(self) -> None:
        self._leaving = True
        self._cancel.set()

    def detach(self) -> None:
        raise UserError(
            "Line by line, a session cannot detach, and a hang-up saves and exits. "
            "Use the full screen, or run it inside tmux."
        )

    def keys(self) -> list[str | Table]:
        return ["End a line with \\ to continue it. Start one with ! to run a command. Ctrl+C interrupts."]

    def adopt(self, settings: Settings) -> None:
        self._printer.settings = settings

    def copy(self, text: str, bare: bool) -> Output:
        return text

    def edit(self) -> None:
        from display.composer import editor

        try:
            streams = [*map(real, range(3))]
            message = editor.edit("", lambda argv: editor.run(argv, lambda: self._leaving, streams)).strip()
        except editor.EditorError as error:
            raise UserError(str(error)) from None
        self._console.line(message)
        answer = message and self._console.read("Send it? (y/n) ", self._cancel)
        if answer and answer.strip().lower() in ("y", "yes"):
            self._send(message)

    def find(self, text: str) -> Output:
        if not text:
            return "Say what to find: /find <text>"
        messages = (item for item in self._session.thread.items if isinstance(item, Message))
        found = [line for item in messages for line in item.text.split("\n") if text.lower() in line.lower()]
        return "\n".join(found[-_FOUND_LINES:]) or "No match."

    def attach(self, marker: str) -> Output:
        self._attached.append(marker)
        return f"{unmarked(marker)} goes with your next message."

    def aside(self, question: str) -> Output:
        earlier = [
            f"[Side question] {asked}\n{answer}" for asked, answer in self._session.thread.side_exchanges
        ]
        if not question:
            return "\n".join(earlier) or "Ask something: /btw <question>"
        return f"[Side answer] {side_question.ask(self._session, question, lambda _: None, self._cancel)}"

    def quick(self) -> Output:
        found = shortcuts.load(self._session.settings.home)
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
            run_turn(self._session, found[index].text.strip(), self._prompts, self._cancel)
            self._notifier.call(self._session, "turn")
        return None

    def child(self, which: str) -> Output:
        session = self._session
        if which not in session.thread.state.children:
            rows = [
                (name, *(str(r.get(f)) for f in ("agent", "label", "status")))
                for name, r in session.thread.state.children.items()
            ]
            return Table(("Child", "Agent", "Label", "Status"), rows)
        path = log.path_of(session.settings.home, which, session.thread.log.id)
        said = (
            item for item in (reading.archive(path) if log.size_of(path) else ()) if isinstance(item, Message)
        )
        return "\n".join(f"[{'Task' if item.role == 'user' else 'Child'}] {item.text}" for item in said)

    def _send(self, message: str) -> None:
        text, self._attached = " ".join([unmarked(message), *self._attached]), []
        run_turn(self._session, text, self._prompts, self._cancel)
        self._notifier.call(self._session, "turn")

    def run(self, launch: Launch) -> int:
        signal.signal(signal.SIGINT, lambda *_: self._cancel.set())
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: self.leave())
        try:
            session = self._session = open_session(
                launch,
                self._printer.show,
                self._dialogue,
                self.adopt,
                commands.reserved(self._commands),
                divert,
            )
        except Cancelled:
            return phrases.INTERRUPTED_CODE
        finally:
            self._console.end_line()
        try:
            model = f"{session.model.selection.endpoint.provider} {session.model.selection.label}"
            self._console.line(f"Crystal Code: {model} in {session.fence.workspace}")
            self._console.line("/help lists the commands. End a line with \\ to continue it. Ctrl+D exits.")
            self._recall(session)
            while (line := self._next_line(session)) is not None:
                if line.strip() and self._console.interactive and not self._attached:
                    prompt_history.add(session.settings.home, session.fence.workspace, unmarked(line.strip()))
                self._handle(session, line)
                gc.collect()  # The collector seldom runs by itself, and a failed request is a large cycle.
        finally:
            session.close()
        if session.thread.items:
            self._console.line(event_text.resume_hint(session.thread.log.id, session.thread.log.saved))
        return 0

    def _recall(self, session: Session) -> None:
        messages = [
            item
            for item in session.thread.items
            if isinstance(item, Message) and item.text.strip() and not reminders.text_in(item)
        ]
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
                # The terminal keeps the keys until Enter, so this is the only cue.
                if self._console.interactive:
                    session.get_ready()
                text = self._console.read(f"{session.role.title}> ", self._cancel)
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
                command, words = find(commands.with_extensions(self._commands, session, line), line)
                before = session.thread.log
                output = command.run(Call(session, self._dialogue, words, self._cancel))
                self._printer.output(output)
                if isinstance(output, Submit):
                    self._console.line(f"[You] {output.text}")
                    self._send(output.text)
                if session.thread.log is not before:
                    self._attached = []
                    self._recall(session)
            elif own := phrases.own_command(line):
                calls.run_for_operator(session, own, self._prompts, self._cancel)
            elif line.strip():
                self._send(line.strip())
        except Cancelled:
            self._console.line("[Stopped] Interrupted.")
        except Exception as error:  # The conversation outlives a failed command, and a fault of ours.
            self._printer.show(events.Failure(explained(error)))
            if isinstance(error, Untrusted) and error.leaving:
                self.leave()
