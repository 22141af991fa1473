"""The controller: the one way in which a front end uses the engine.

It takes what the operator types, runs it one job at a time, and queues what comes meanwhile. Call it from one
thread, which need not be the main one.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from crystalcode.base.errors import Untrusted, UserError
from crystalcode.conversation import MARK, MARKER, Cancel, Delta, Message, ToolCall, unmarked
from crystalcode.engine.agent import calls, views
from crystalcode.engine.agent.launch import Launch, open_session
from crystalcode.engine.agent.session import Session
from crystalcode.engine.agent.turn import run_turn
from crystalcode.engine.agent.turn_loop import RETRACT
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.contract import events
from crystalcode.engine.contract.commands import (
    Attach,
    Call,
    Command,
    Later,
    Output,
    Submit,
    find,
    following,
    is_command,
)
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.front_end import (
    FrontEnd,
    Invocation,
    Job,
    JobKind,
    Reserved,
    ReviewRequest,
    Verbatim,
)
from crystalcode.engine.contract.pursuit import Pursuit
from crystalcode.engine.contract.snapshot import ChildSummary, Completion, LogFile, Said, Shortcut, Snapshot
from crystalcode.engine.jobs import Jobs, Outcome, outcome_of
from crystalcode.engine.library import roles
from crystalcode.engine.models import selector
from crystalcode.engine.store import reminders

if TYPE_CHECKING:
    from crystalcode.engine.completion import Completer
    from crystalcode.engine.contract.requests import Watcher
    from crystalcode.engine.contract.selectors import Selector
    from crystalcode.engine.notifier import Notifier

_FOR_THE_NEXT = "next"  # Why a job is cancelled when what is queued should run at once.
# After any other event the operator has seen something of the turn, so its message cannot be taken back.
_SILENT = (events.TurnStarted, events.RoundStarted, events.Loading, events.StatusChanged)


class Controller:
    def __init__(self, front_end: FrontEnd, queue: Iterable[str] = ()) -> None:
        """`queue` holds what was submitted before the engine had loaded."""
        self.is_open = False
        self._front_end = front_end
        self._jobs = Jobs(front_end, self._show)
        self._opened: Session | None = None
        self._snapshot: Snapshot | None = None  # Made again when it is next wanted.
        self._session_id = ""
        self._queue = list(queue)
        self._images: list[str] = []  # Markers, for the next message.
        self._estimate: int | None = None
        self._held = False  # The queue waits, because the last turn did not end well.
        self._compacting = self._has_shown = self._is_closed = False
        self._may_wake = False  # A child has ended since the last look. A resume alone starts no turn.
        self._has_replied = False  # To the operator the turn looks over, though it is still being saved.

    @property
    def _session(self) -> Session:
        assert self._opened
        return self._opened

    @cached_property
    def _notifier(self) -> Notifier:
        from crystalcode.engine.notifier import Notifier

        return Notifier(self._front_end.ring)

    @cached_property
    def _completer(self) -> Completer:
        from crystalcode.engine.completion import Completer

        return Completer(self.commands, self._subject_of, lambda: self._jobs.emit(events.StatusChanged()))

    # What a front end reads.

    @property
    def snapshot(self) -> Snapshot:
        """The session as it is now. Ask only once `is_open`."""
        if (snapshot := self._snapshot) is None:
            snapshot = self._snapshot = views.snapshot(self._session, self._estimate)
        return snapshot

    @property
    def job(self) -> Job | None:
        return self._jobs.current

    @property
    def is_working(self) -> bool:
        """Whether a turn or a `!` command runs."""
        return self.job is not None and self.job.kind in ("turn", "shell")

    @property
    def in_mid_turn(self) -> bool:
        return self.is_working or self._compacting

    @property
    def has_work(self) -> bool:
        """Whether a turn runs, or a child in the background."""
        return self.in_mid_turn or (self.is_open and self.snapshot.children_at_work > 0)

    @property
    def queue(self) -> tuple[str, ...]:
        return tuple(self._queue)

    @property
    def is_saved(self) -> bool:
        """Whether the whole conversation is in its file."""
        return self._session.thread.log.saved

    def messages(self) -> tuple[Message, ...]:
        """What the user and the model said, of that which is still in the model's context."""
        said = (item for item in list(self._session.thread.items) if isinstance(item, Message))
        return tuple(message for message in said if message.text.strip() and not reminders.text_in(message))

    def latest(self) -> list[Said]:
        """What was said and done of late, newest first."""
        return views.latest(self._session)

    def children(self) -> tuple[ChildSummary, ...]:
        return views.children(self._session)

    def log_file(self, child_id: str = "") -> LogFile:
        return views.log_file(self._session, child_id)

    def changed_files(self, after_turn: int) -> list[str] | None:
        """The files that the later turns have changed, or None where undo does not record that."""
        return self._session.services.undo.changed_files(after_turn)

    def transcript(self, path: str, span: tuple[int, int] | None = None) -> Iterable[Said]:
        """Everything that a log holds, compacted or not, or that between two offsets. Raises UserError."""
        return views.transcript(self._session, path, span)

    def commands(self, line: str = "") -> list[Command]:
        """Every slash command. `line` may name the prompt of a server that is still connecting."""
        from crystalcode.engine.commands import from_files

        own = [*self._front_end.commands, *_own_commands(), *self._session.services.extensions.commands(line)]
        return [*own, *from_files.commands(self._session.library, own)]

    def invocation(self, line: str) -> Invocation | None:
        """What to submit if a line starts a skill or a command file; None if it is no command at all.

        It is for a front end that has no other commands, and raises UserError for those.
        """
        if not self._is_command(line):
            return None
        from crystalcode.engine.commands import from_files

        return from_files.invocation(self.commands(), line)

    def complete(self, text: str, caret: int) -> Completion | None:
        """What the word at the caret could become. A StatusChanged event says that there may be more now."""
        return self._completer.complete(self._session.fence, text, caret)

    def selectors(self, names: Collection[str]) -> dict[str, Selector]:
        """Those of the settings in `contract.selectors` that are named, if they leave a choice."""
        from crystalcode.engine.commands import selectors

        return selectors.of(self._session, names)

    def history(self) -> list[str]:
        """The messages that were sent in this workspace before, oldest first."""
        from crystalcode.engine.store import prompt_history

        return prompt_history.load(self._session.settings.home, self._session.fence.workspace)

    def quick_prompts(self) -> list[Shortcut]:
        from crystalcode.engine.library import shortcuts

        return shortcuts.load(self._session.settings.home)

    def watch_requests(self, watcher: Watcher) -> None:
        """Has every later request to a model reported, on the thread that makes it."""
        self._session.services.models.watcher = watcher

    def masked(self, value: Any) -> Any:
        """A JSON value with the known secrets masked."""
        return self._session.masker.masked_within(value)

    # Opening and closing.

    def open(self, launch: Callable[[], Launch]) -> None:
        """Opens the session, as the first job."""
        front_end, jobs = self._front_end, self._jobs

        def verbs() -> set[str]:
            typed = (*front_end.commands, *_own_commands()) if front_end.is_attended else ()
            return {name for command in typed for name in command.names}

        def work(cancel: Cancel) -> Output:
            asked, markers = launch(), list[str]()
            terms = asked.terms._replace(unattended=not front_end.is_attended, can_wake=bool(front_end.post))
            self._opened = open_session(
                asked._replace(terms=terms),
                jobs.emit,
                front_end.dialogue(cancel),
                lambda settings: jobs.post(partial(front_end.adopt, settings)),
                Reserved(verbs, front_end.status_fields),
                front_end.divert,
                markers.append,
            )
            return Attach(" ".join(markers)) if markers else None

        self._begin("launch", work)

    def close(self, draft: str = "") -> list[str]:
        """Stops the work, saves, and says what became of each work tree. The history keeps `draft`."""
        if self._is_closed:
            return []
        self._is_closed = True
        if self._opened:  # Those were shown. Nothing is shown of the children that stop from here on.
            self._opened.services.crew.kept_trees.clear()
        self._jobs.stop()
        if not (session := self._opened):
            return []
        self.remember(re.sub(MARKER, "", draft).strip(), is_draft=True)
        session.close()
        self.is_open, self._snapshot = True, None
        return session.leave_work_trees()

    # What the operator does.

    def submit(self, message: str) -> None:
        """Takes a message, a slash command or a `!` line. An empty one sends the queue now."""
        if (self.in_mid_turn or self._held) and self._is_command(message):
            self.command(message)
            return
        if message:
            self._queue.append(message)
        elif self._queue and self.job and self.is_working:
            self.job.cancel.set(_FOR_THE_NEXT)
        self._held = False
        self._advance()

    def remember(self, message: str, is_draft: bool = False) -> None:
        """Adds a message to the history, unless it has images: their numbers mean nothing later."""
        if message and MARK not in message and not self._images:
            from crystalcode.engine.store import prompt_history

            prompt_history.add(self._session.settings.home, self._session.fence.workspace, message, is_draft)

    def command(self, line: str, quiet: bool = False) -> None:
        """Runs a slash command ahead of the queue, if it may run now. A key runs its command `quiet`."""
        if not self.is_open:
            self._queue.append(line)
            return
        try:
            self._start(*find(self.commands(line), line), line, quiet)
        except Exception as error:
            self._answer(error, quiet)
            self._front_end.command_failed(line)

    def next_mode(self) -> None:
        modes = list(self._session.library.modes)
        self.command(f"/mode {following(modes, self._session.thread.state.mode)}", quiet=True)

    def take_back(self) -> str:
        """Takes the newest message out of the queue."""
        return self._queue.pop()

    def interrupt(self, may_retract: bool = False) -> None:
        """Stops the job. With `may_retract`, a message of which nothing has come yet is taken back too."""
        if self.job:
            self.job.cancel.set(RETRACT if may_retract and not self._has_shown else "interrupted")

    def steer_child(self, child_id: str, text: str) -> None:
        """Gives a child at work a message, which it reads before its next request. Raises UserError."""
        self._session.services.crew.steer(child_id, unmarked(text))

    def stop_child(self, child_id: str) -> None:
        """Stops one child, and nothing else. Raises UserError."""
        self._session.services.crew.stop(child_id)

    def pursue(self, objective: str, command: str = "") -> None:
        """Has the next turn go on until the command passes, or with none until a model finds it done."""
        self._session.thread.state.pursuit = Pursuit(objective, command)

    def keep_commands_running(self) -> None:
        """Lets the commands that still run outlive the session. Notes say where their output goes."""
        if self._session.shell.started:
            from crystalcode.engine.running import tasks

            tasks.keep_running(self._session)

    def get_ready(self) -> None:
        """Uses the time in which a message is written, to connect and for undo's first copy."""
        if self.is_open and not self.job:
            self._session.get_ready()

    def paste_image(self, read: Callable[[], bytes], what: str = "What is on the clipboard") -> str:
        """Gives the marker for the image that `read` takes from the clipboard. Raises UserError."""
        from crystalcode.engine.commands import images

        return images.paste(self._session, read, what)

    def attach_image(self, path: str) -> str:
        """Gives the marker for an image file. Raises UserError."""
        from crystalcode.engine.commands import images

        return images.of_file(self._session, path)

    def ask_aside(self, question: str, hear: Callable[[Delta], None], cancel: Cancel) -> str:
        """Answers a side question, beside any job. It blocks, and any thread may call it."""
        from crystalcode.engine.agent import side_question

        return side_question.ask(self._session, question, hear, cancel)

    def asides(self) -> tuple[tuple[str, str], ...]:
        """The side questions so far, each with its answer."""
        return tuple(self._session.thread.side_exchanges)

    def forget_asides(self) -> None:
        self._session.thread.side_exchanges.clear()

    def save(self, changes: dict[Setting[Any], Any]) -> None:
        """Changes settings, for a front end's own commands."""
        from crystalcode.engine.commands import preferences

        preferences.save(self._session, changes)
        self._snapshot = None
        self._front_end.adopt(self.snapshot.settings)

    def note(self, message: str) -> None:
        """Shows a note in its order among the engine's events."""
        self._session.note(message)

    def renew_environment(self, renewed: Callable[[Mapping[str, str]], dict[str, str]]) -> None:
        """Changes the variables that commands get, as when the session moves to another login."""
        self._session.shell.environment = renewed(self._session.shell.environment)

    def call_operator(self, occasion: str) -> None:
        """Rings or notifies as the settings say, unless `operator_is_here` comes first."""
        if self.is_open and self._front_end.is_attended:
            self._notifier.call(self._session, occasion)

    def operator_is_here(self) -> None:
        self._notifier.cancel()

    # Jobs.

    def _show(self, event: Event) -> None:
        self._has_shown |= not isinstance(event, _SILENT) or event == events.TurnStarted("")
        if isinstance(event, events.RoundStarted):
            self._estimate = event.context_tokens
        elif isinstance(event, events.RoundFinished):
            self._has_replied = not any(isinstance(item, ToolCall) for item in event.items)
            self._estimate = None if self._session.thread.state.last_usage else self._estimate
        elif isinstance(event, events.Checking):
            self._has_replied = False
        elif isinstance(event, events.Compacting):
            self._compacting = True
        elif isinstance(event, events.Compacted):
            self._compacting, self._estimate = False, event.tokens_after
        elif isinstance(event, events.TurnRetracted):
            self._estimate = None
        elif isinstance(event, events.TurnFinished) and event.stop != "completed" and self.job:
            self._held |= not self.job.cancel.reason
        if not isinstance(event, Delta):
            self._snapshot = None
        self._front_end.show(event)
        if isinstance(event, events.ChildEvent) and isinstance(event.event, events.TurnFinished):
            self._may_wake = bool(self._front_end.post)
            if not (self.job or self._is_closed):
                self._advance()

    def _begin(self, kind: JobKind, work: Callable[[Cancel], Output]) -> None:
        job = Job(kind, Cancel(), time.monotonic())
        self._has_shown = self._has_replied = False
        self._jobs.begin(job, partial(work, job.cancel), partial(self._end, job))

    def _end(self, job: Job, outcome: Outcome) -> None:
        if job.kind == "launch" and isinstance(outcome, Exception):
            self._front_end.launch_failed(outcome)
            return
        self._held |= job.kind in ("turn", "shell") and job.cancel.reason not in ("", _FOR_THE_NEXT)
        self.is_open, self._snapshot, thread = True, None, self._session.thread
        if thread.log.id != self._session_id:
            self._session_id, self._images, self._may_wake = thread.log.id, [], False
            # A saved count may be from before a compaction.
            first = thread.items[0] if thread.items else None
            self._estimate = (
                thread.context_size() if isinstance(first, Message) and first.role == "summary" else None
            )
        self._front_end.job_ended(job)
        self._report(outcome)
        self._advance()
        if not self.job:
            self._front_end.idle()
            if job.kind == "turn":
                self.call_operator("turn")

    def _advance(self) -> None:
        while self._queue and self.is_open and not (self.job or self._held or self._front_end.is_leaving()):
            message = self._queue.pop(0)
            if self._is_command(message):
                self.command(message)
            elif message.startswith("!") and message[1:].strip() and not isinstance(message, Verbatim):
                self._begin("shell", partial(self._shell, message[1:].strip()))
            else:
                text, self._images = " ".join([message, *self._images]), []
                turn = partial(self._turn, command=message.line if isinstance(message, Invocation) else "")
                self._begin(
                    "turn", partial(self._review if isinstance(message, ReviewRequest) else turn, text)
                )
        is_free = self.is_open and not (self.job or self._held or self._front_end.is_leaving())
        if is_free and self._may_wake and self._session.services.crew.has_news(self._session.thread):
            self._may_wake = False
            self._begin("turn", partial(self._turn, ""))

    def _turn(self, text: str, cancel: Cancel, command: str = "") -> None:
        def has_follow_up() -> bool:
            return any(not isinstance(waiting, Verbatim) for waiting in self.queue)

        operator, correction = self._front_end.operator(cancel), self._front_end.correction
        run_turn(self._session, text, operator, cancel, has_follow_up, correction, command)

    def _review(self, text: str, cancel: Cancel) -> None:
        with self._session.acting_as(roles.REVIEW):
            self._turn(text, cancel)

    def _shell(self, command: str, cancel: Cancel) -> None:
        calls.run_for_operator(self._session, command, self._front_end.operator(cancel), cancel)

    # Slash commands.

    def _is_command(self, message: str) -> bool:
        return not isinstance(message, Verbatim) and is_command(message, partial(self.commands, message))

    def _subject_of(self, command: Command) -> Session | Snapshot:
        return self._session if command in _own_commands() else self.snapshot

    def _start(self, command: Command, words: list[str], line: str, quiet: bool) -> None:
        job, subject, is_harmless = self.job, self._subject_of(command), command.runs_while_busy(words)
        unasked = partial(command.run, Call(subject, None, words, Cancel()))

        def work(cancel: Cancel) -> Output:
            try:
                output = command.run(Call(subject, self._front_end.dialogue(cancel), words, cancel))
            except UserError:
                self._jobs.post(partial(self._front_end.command_failed, line))
                raise
            return None if quiet else output.make() if isinstance(output, Later) else output

        def list_instead() -> None:
            if is_harmless:
                self._answer(outcome_of(unasked), quiet)

        # What was typed ahead goes on as if the command had only listed.
        may_pick = self._front_end.post and not job and (self._held or not self._queue)
        menu = command.menu(subject, words) if command.menu and may_pick else None
        if menu and self._front_end.offer(menu, list_instead):
            return
        if self._compacting and not is_harmless:
            raise UserError("That cannot run during compaction. Wait, or press Ctrl+C.")
        if command.replaces and (self.is_working or self._held):
            self._queue, self._held = [*filter(self._is_command, self._queue)], False
        if command.slow and job:
            self._jobs.aside(unasked, self._report)
        elif is_harmless and not command.slow and self._front_end.post:
            self._answer(unasked(), quiet)
        elif job is None:
            self._begin("command", work)
        elif command.replaces or self._has_replied or not self.is_working:
            self._queue.append(line)
            if command.replaces and self.is_working:
                job.cancel.set(_FOR_THE_NEXT)
        else:
            what = "That" if quiet else f"/{command.names[0]}"
            raise UserError(f"{what} cannot run during a turn. Wait, or press Ctrl+C.")

    def _answer(self, outcome: Outcome, quiet: bool) -> None:
        self._snapshot = None
        if isinstance(outcome, Later) and self.job:
            self._jobs.aside(outcome.make, partial(self._answer, quiet=quiet))
        elif isinstance(outcome, Later):
            make = outcome.make
            self._begin("command", lambda _: make())
        elif quiet and outcome:
            self._front_end.hint(str(outcome))
        elif outcome:
            self._report(outcome, at_once=True)

    def _report(self, outcome: Outcome, at_once: bool = False) -> None:
        if isinstance(outcome, Submit):
            kind = ReviewRequest if outcome.is_review else Verbatim
            self._queue.insert(
                0, outcome.text if isinstance(outcome.text, Invocation) else kind(outcome.text)
            )
            self._held = False
        elif isinstance(outcome, Attach):
            outcome = self._attach(outcome.marker)
        self._front_end.report(outcome, at_once)
        if isinstance(outcome, Untrusted) and outcome.leaving:
            self._front_end.leave()

    def _attach(self, marker: str) -> Output:
        waiting = self._queue[0] if self._queue and not self.job else ""  # It was typed behind the command.
        if waiting and not (waiting.startswith(("/", "!")) or isinstance(waiting, Verbatim)):
            self._queue[0] += f" {marker}"
        elif waiting or not all(self._front_end.hold_image(each[0]) for each in re.finditer(MARKER, marker)):
            self._images.append(marker)
            return f"{unmarked(marker)} goes with your next message."
        return None


def _own_commands() -> Sequence[Command]:
    """The engine's table, which an unattended run never loads."""
    from crystalcode.engine.commands.table import COMMANDS

    return COMMANDS


def warm_up() -> None:
    """Loads what the first message, command and completion will need, for a front end with time to spare."""
    selector.warm_up()
    _own_commands()
    import_module("crystalcode.engine.completion")
