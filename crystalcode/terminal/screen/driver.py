"""Runs the engine for the screen: one job at a time on a thread, with what was typed meanwhile queued.

Every method runs on the main thread, except the `work` functions that jobs are made of.
"""

from __future__ import annotations

import gc
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from crystalcode.base.errors import Untrusted, UserError
from crystalcode.base.record import Record
from crystalcode.base.streams import Out, divert
from crystalcode.conversation import MARK, MARKER, Cancel, Cancelled, TextDelta, ToolCall
from crystalcode.engine.agent import calls
from crystalcode.engine.agent.launch import Launch, open_session
from crystalcode.engine.agent.turn import RETRACT, run_turn
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.commands import Call, Command, Output, Submit, find, is_command
from crystalcode.engine.contract.events import Event
from crystalcode.engine.models import selector
from crystalcode.engine.store import prompt_history
from crystalcode.terminal import commands, phrases
from crystalcode.terminal.notify import Notifier
from crystalcode.terminal.phrases import Patient
from crystalcode.terminal.screen import completion
from crystalcode.terminal.screen.mirror import Mirror
from crystalcode.terminal.screen.overlay_prompts import OverlayPrompts
from crystalcode.terminal.screen.surface import ScreenSurface
from display.paint import highlight, markdown
from display.transcript.lines import as_text

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.terminal.screen.app import App

_STOP_SECONDS = 3.0
_FOR_THE_NEXT = "next"  # Why a job is cancelled when what is queued should run at once.
# These stop a turn; other commands that change the session are refused.
_REPLACING = ("clear", "resume", "fork")

_Kind = Literal["launch", "turn", "shell", "command"]


class _Job(Record):
    kind: _Kind
    cancel: Cancel
    thread: threading.Thread
    started: float


class Driver:
    def __init__(self, app: App, launch: Callable[[], Launch]) -> None:
        self.session: Session | None = None
        self._app = app
        self._launch = launch
        self._surface = ScreenSurface(app)
        self.mirror = Mirror(app, self._surface)
        self.notifier = Notifier(lambda: app.post(lambda: app.screen.tty.write(b"\a")))
        self._commands = commands.table(self._surface)
        self._paths = completion.Paths(lambda: app.post(app.composer.reconsider))
        self._job: _Job | None = None
        self._held = False  # The queue waits, because the last turn did not end well.
        self._has_replied = False  # To the operator the turn looks over, though it is still being saved.
        self._words: list[str] | None = None  # Posted, and still open to more.
        self._words_lock = threading.Lock()
        self._code = 0

    @property
    def ready(self) -> bool:
        return self.mirror.is_filled

    @property
    def busy(self) -> bool:
        return self._job is not None and (self._job.kind != "launch" or bool(self.mirror.progress.caption))

    @property
    def _working(self) -> bool:
        return self._job is not None and self._job.kind in ("turn", "shell")

    @property
    def in_mid_turn(self) -> bool:
        return self._working or self.mirror.compacting

    @property
    def turn_seconds(self) -> float | None:
        return time.monotonic() - self._job.started if self._job and self._working else None

    @property
    def _open(self) -> Session:
        assert self.session
        return self.session

    def _complete(self, text: str, caret: int) -> completion.Offer | None:
        offer = None
        if caret == len(text) and text.startswith("/"):
            offer = completion.for_command(
                commands.with_extensions(self._commands, self._open), self._open, text
            )
        return offer or self._paths.offer(self._open, text[:caret])

    def _emit(self, event: Event) -> None:
        """From any thread. The words that come between two frames are shown as one piece."""
        with self._words_lock:
            if not isinstance(event, TextDelta):
                self._words = None
                self._app.post(partial(self._show, event))
            elif self._words is None:
                self._words = [event.text]
                self._app.post(partial(self._show_words, self._words))
            else:
                self._words.append(event.text)

    def _show_words(self, words: list[str]) -> None:
        with self._words_lock:
            if self._words is words:
                self._words = None
        self._show(TextDelta("".join(words)))

    def _show(self, event: Event) -> None:
        self.mirror.show(event)
        if isinstance(event, events.RoundFinished):
            self._has_replied = not any(isinstance(item, ToolCall) for item in event.items)
        if isinstance(event, events.TurnFinished) and event.stop != "completed" and self._job:
            self._held |= not self._job.cancel.reason

    # Jobs.

    def _begin(self, kind: _Kind, work: Callable[[OverlayPrompts], Output]) -> None:
        app, mirror, cancel = self._app, self.mirror, Cancel()
        first_entry = len(app.own_view.log.entries)
        bridge = OverlayPrompts(
            app, cancel, lambda: mirror.settings.approval_colours, partial(mirror.progress.set, restart=False)
        )

        def run() -> None:
            app.post(partial(self._end, kind, _outcome(partial(work, bridge)), first_entry))

        mirror.has_shown = self._has_replied = False
        self._job = _Job(kind, cancel, threading.Thread(target=run, daemon=True), time.monotonic())
        self._job.thread.start()

    def _end(self, kind: _Kind, outcome: Output | Exception, first_entry: int) -> None:
        if self._job and self._working and self._job.cancel.reason not in ("", _FOR_THE_NEXT):
            self._held = True
        self._job = None
        self.mirror.progress.set("")
        if kind == "launch" and isinstance(outcome, Exception):
            self._app.leaving, self._code = True, phrases.INTERRUPTED_CODE
            self._app.error = None if isinstance(outcome, Cancelled) else outcome
            return
        self.mirror.catch_up(self._open, first_entry)
        if kind != "launch":
            self.mirror.release(self._open)
            gc.collect()  # The collector seldom runs by itself, and a failed request is a large cycle.
        self._report(outcome)
        self._app.leaving |= self._app.performing and kind == "turn"
        self._advance()
        self.typed()
        if kind == "turn" and not self._job:
            self.notifier.call(self._open, "turn")

    def _report(self, outcome: Output | Exception) -> None:
        if isinstance(outcome, Submit):
            self._app.queue.insert(0, Patient(outcome.text))
            self._held = False
        else:
            self.mirror.report(outcome)
            self._app.leaving |= isinstance(outcome, Untrusted) and outcome.leaving

    def start(self) -> None:
        app = self._app
        app.driver = self
        highlight.LEXERS.on_loaded = lambda: app.post(app.own_view.log.rebuild)

        def adopt(settings: Settings) -> None:
            self.mirror.settings = settings
            app.post(partial(self._surface.adopt, settings))

        def work(bridge: OverlayPrompts) -> Output:
            self.session = open_session(
                self._launch(), self._emit, bridge, adopt, commands.reserved(self._commands), divert
            )
            app.composer.complete = self._complete
            app.post(app.composer.reconsider)
            threading.Thread(target=_warm_up, daemon=True).start()
            return None

        self._begin("launch", work)

    def _advance(self) -> None:
        app = self._app
        while app.queue and not (self._job or self._held or app.leaving):
            self._dispatch(app.queue.pop(0))

    def _dispatch(self, message: str) -> None:
        session, queue = self._open, self._app.queue

        def has_follow_up() -> bool:
            return any(not isinstance(waiting, Patient) for waiting in list(queue))

        def turn(bridge: OverlayPrompts) -> None:
            run_turn(session, message, bridge, bridge.cancel, has_follow_up)

        if isinstance(message, Patient):
            self._begin("turn", turn)
        elif is_command(message):
            self.command(message, quiet=False)
        elif command := phrases.own_command(message):
            self._begin(
                "shell", lambda bridge: calls.run_for_operator(session, command, bridge, bridge.cancel)
            )
        else:
            self._begin("turn", turn)

    # What the operator does.

    def typed(self) -> None:
        """While a message is being written, the way to the model is opened, and undo takes its first copy."""
        if self.session and not self._job and self._app.composer.draft.text[:1] not in ("", "/", "!"):
            self.session.get_ready()

    def submit(self, message: str) -> None:
        queue = self._app.queue
        if self.ready:
            self._surface.children.show("")
        if message and self.ready and MARK not in message:
            prompt_history.add(self._open.settings.home, self._open.fence.workspace, message)
        if is_command(message) and (self.in_mid_turn or self._held):
            self.command(message, quiet=False)
            return
        if message:
            queue.append(message)
        self._held = False
        if queue and not message and self._job and self._working:
            self._job.cancel.set(_FOR_THE_NEXT)
        self._advance()

    def command(self, line: str, quiet: bool) -> None:
        try:
            command, words = find(commands.with_extensions(self._commands, self._open, line), line)
            replaces = command.names[0] in _REPLACING
            if self.mirror.compacting and not command.runs_while_busy(words):
                raise UserError("That cannot run during compaction. Wait, or press Ctrl+C.")
            if replaces and (self._working or self._held):
                self._app.queue[:] = filter(is_command, self._app.queue)
                self._held = False
            if command.slow and self._job:
                threading.Thread(target=self._run_beside, args=(command, words), daemon=True).start()
            elif not command.slow and command.runs_while_busy(words):
                self._answer(command.run(Call(self._open, None, words, Cancel())), quiet)
            elif self._job is None:
                self._begin("command", partial(self._run, command, words, quiet))
            elif replaces or self._has_replied or not self._working:
                self._app.queue.append(line)
                if replaces and self._working:
                    self._job.cancel.set(_FOR_THE_NEXT)
            else:
                what = "That" if quiet else f"/{command.names[0]}"
                raise UserError(f"{what} cannot run during a turn. Wait, or press Ctrl+C.")
        except Exception as error:
            self._answer(error, quiet)

    def _answer(self, outcome: Output | Exception, quiet: bool) -> None:
        if quiet and outcome:
            self._app.tell(str(outcome))
        elif outcome:
            self._report(outcome)
            self._app.own_view.show_last_entry(from_its_start=not self._working)

    def _run(self, command: Command, words: list[str], quiet: bool, bridge: OverlayPrompts) -> Output:
        output = command.run(Call(self._open, bridge, words, bridge.cancel))
        return None if quiet else output

    def _run_beside(self, command: Command, words: list[str]) -> None:
        outcome = _outcome(partial(command.run, Call(self._open, None, words, Cancel())))
        self._app.post(partial(self._report, outcome))

    def paste_image(self) -> None:
        try:
            if self.ready:
                self._surface.paste_image()
        except UserError as error:
            self._app.complain(str(error))

    def interrupt(self, may_retract: bool) -> None:
        if self._job:
            self._job.cancel.set(RETRACT if may_retract and not self.mirror.has_shown else "interrupted")

    def close(self) -> int:
        """Once the terminal is restored: stops the work, saves, and says how to come back."""
        app, out = self._app, Out(in_a_hurry=lambda: True)
        if self._job:
            self._job.cancel.set()
            self._job.thread.join(_STOP_SECONDS)
        if not (session := self.session):
            return self._code
        # Up brings it back next time, but without its images, which are this session's.
        if unsent := re.sub(MARKER, "", app.composer.draft.whole).strip():
            prompt_history.add(session.settings.home, session.fence.workspace, unsent, unsent=True)
        session.close()
        if app.performing:
            widgets = (widget for _, widget in app.own_view.log.forward((0, 0)))
            columns, _ = app.screen.size
            out.write(as_text(widgets, columns, app.screen.charset))
        elif session.thread.items and not app.screen.tty.gone:
            out.write(event_text.resume_hint(session.thread.log.id, session.thread.log.saved) + "\n")
        return self._code


def _outcome(work: Callable[[], Output]) -> Output | Exception:
    try:
        return work()
    except Exception as error:  # The conversation outlives a failed command, and a fault of ours.
        return error


def _warm_up() -> None:
    """Loads, while the first message is being typed, what answering it will need."""
    selector.warm_up()
    markdown.parser()
    highlight.languages()
    gc.freeze()  # So that collecting after a turn does not walk every module.
