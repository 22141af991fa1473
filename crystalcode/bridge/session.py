"""The editor's session: a front end of the controller.

An editor can show a question only within a prompt. So a session whose launch has one, such as whether to
trust the folder, first opens with nothing of the project, and opens anew with its first prompt.

A session that has not been used for a while rests: it has no controller, and its next request opens it again.

What waits is a generator. It yields conditions, and goes on when each holds.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn, TypeVar

from crystalcode.base.errors import UserError
from crystalcode.base.streams import tell
from crystalcode.bridge import content, options, params
from crystalcode.bridge.asking import Asking
from crystalcode.bridge.connection import Connection
from crystalcode.bridge.errors import BAD_PARAMS, FAILED, NOT_FOUND, RpcError, failure
from crystalcode.bridge.prompt import EditorPrompt
from crystalcode.bridge.updates import Updates
from crystalcode.conversation import Cancel, Cancelled, Json
from crystalcode.engine import Controller, Launch, Settings
from crystalcode.engine.contract import events
from crystalcode.engine.contract.commands import (
    ANY,
    Command,
    Output,
    Prefill,
    find,
    help_table,
    is_command,
    parts_of,
)
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.front_end import FrontEnd, Invocation, Job, Verbatim
from crystalcode.engine.contract.operator import Dialogue, Operator
from crystalcode.engine.contract.selectors import ALL

T = TypeVar("T")
Steps = Generator[Callable[[], object], None, T]
_STOP_REASONS = {
    "completed": "end_turn",
    "interrupted": "cancelled",
    "output_truncated": "max_tokens",
    "content_filtered": "refusal",
    "repeated_call": "max_turn_requests",
    **{
        f"{what}_limit_reached": "max_turn_requests"
        for what in ("model_call", "tool_call", "duration", "cost")
    },
}


class _HasQuestion(Exception):
    """The launch needs the user, who cannot be asked yet."""


class _NotYet(Asking):
    def _card(self, *_: object) -> NoReturn:
        raise _HasQuestion


class EditorSession(FrontEnd):
    def __init__(
        self, connection: Connection, capabilities: Json, launch: Launch, option_ids: Sequence[str]
    ) -> None:
        self.id = launch.new_id
        self.is_ready = self.is_closed = False
        self.post, self.divert = self._post, partial(connection.overhear, self)
        self.commands = [Command(("help",), "", "List the commands", lambda _: self._help(), busy_forms=ANY)]
        self._connection = connection
        self._launch = launch._replace(offers_set_up=False)
        self._option_ids = option_ids
        self._controller = Controller(self)
        self._updates = Updates(connection, self.id, capabilities, lambda: self._workspace)
        self._workspace = launch.workspace or ""
        self._asking = (connection, self.id, capabilities, self._updates)
        self._dialogue: type[Asking] | None = None
        self._is_opening = self._has_question = False
        self._launched_with: dict[str, str] = {}  # The values of the options.
        self._chosen: dict[str, str] = {}  # Those that the user changed, to be set again when it opens anew.
        self._may_rest = not launch.record  # Opening anew would write over the recording.
        self._prompt: Cancel | None = None
        self._errors: list[Exception] = []  # Of the launch, the command or the prompt that runs.
        self._stop, self._failure = "completed", ""
        self._rights = ("", "")

    # For the controller.

    def _post(self, errand: Callable[[], object]) -> None:
        self._connection.post(lambda: self.is_closed or errand())

    def show(self, event: Event) -> None:
        if isinstance(event, events.TurnFinished):
            self._stop = event.stop
        elif isinstance(event, events.Failure):
            self._failure = event.message
        self._updates.show(event)
        if isinstance(event, events.StatusChanged):
            self.synchronize()
        elif isinstance(event, events.RoundFinished | events.ToolFinished) and not self._is_opening:
            self._updates.progress(now := self._controller.snapshot)
            if (now.mode, now.settings.approval) != self._rights:  # An approved plan changes the mode.
                self.synchronize()

    def operator(self, cancel: Cancel) -> Operator:
        return Asking(*self._asking, cancel)

    def dialogue(self, cancel: Cancel) -> Dialogue | None:
        return self._dialogue(*self._asking, cancel) if self._dialogue else None

    def job_ended(self, job: Job) -> None:
        self._workspace = self._controller.snapshot.workspace

    def launch_failed(self, error: Exception) -> None:
        self._errors.append(error)

    def report(self, outcome: Output | Exception, at_once: bool = False) -> None:
        if isinstance(outcome, Exception):
            self._errors.append(outcome)
            return
        for part in [*parts_of(outcome), *([outcome.text] if isinstance(outcome, Prefill) else ())]:
            if self._updates.is_in_prompt or not isinstance(part, str):
                self._updates.say(content.of_output(part))
            else:
                self._updates.note(part)

    def leave(self) -> None:
        """The user no longer trusts the workspace, so the next prompt asks again."""
        if self._launch.record:  # Opening anew would write over it.
            self._updates.note(f"The recording in {self._launch.record} ends here.")
        self._launch, self._has_question = self._launch._replace(trust="on", record=None), True

    def is_leaving(self) -> bool:
        """No turn begins unless a prompt is there to carry its updates."""
        return self._prompt is None or bool(self._prompt.reason)

    def _help(self) -> Output:
        return help_table(options.offered(self._controller.commands()))

    # What the editor offers.

    def offers(self) -> Json:
        """The modes and the config options, for an answer."""
        selectors = self._controller.selectors({"mode", *self._option_ids})
        listed = [
            options.config_option(name, selectors[name]) for name in self._option_ids if name in selectors
        ]
        return {"modes": options.modes(selectors["mode"]), "configOptions": listed}

    def synchronize(self) -> None:
        """Sends whatever has changed of the session's state."""
        if self._is_opening or self.is_closed or not (self.is_ready and self._controller.is_open):
            return
        updates, now, offers = self._updates, self._controller.snapshot, self.offers()
        tell_of = updates.state if updates.is_known else updates.knows  # The first were in the answer.
        tell_of("current_mode_update", currentModeId=offers["modes"]["currentModeId"])
        tell_of("config_option_update", configOptions=offers["configOptions"])
        updates.is_known, self._rights = True, (now.mode, now.settings.approval)
        commands = options.offered(self._controller.commands())
        updates.state(
            "available_commands_update", availableCommands=[*map(options.available_command, commands)]
        )
        updates.progress(now)
        updates.release_notes()

    def _selected(self, name: str, value: object) -> str:
        """The command that makes the choice; empty if it holds already."""
        if not (
            name in ("mode", *self._option_ids) and (found := self._controller.selectors({name}).get(name))
        ):
            raise RpcError(BAD_PARAMS, f"This session has no option {params.quoted(name)}.")
        for each in found.values:
            if each.id == value:
                return "" if value == found.current else each.line
        choices = ", ".join(each.id for each in found.values)
        raise RpcError(BAD_PARAMS, f"{params.quoted(value)} is no value of {name}. Choose from {choices}.")

    def select(self, name: str, value: object, cancel: Cancel) -> Steps[None]:
        """Sets an option. During a turn, all but the approval mode wait for its end."""
        yield from self._wake(cancel)
        if self._selected(name, value) and name != "approval" and self._controller.is_working:
            self._updates.note(f"The {name} changes when this turn has ended.")
        yield lambda: cancel.reason or not (self._is_opening or (self._controller.job and name != "approval"))
        cancel.check()
        yield from self._wake(cancel)
        if line := self._selected(name, value):
            yield from self._run(line)
        self.synchronize()

    def _values(self) -> dict[str, str]:
        return {name: selector.current for name, selector in self._controller.selectors(ALL).items()}

    def _choose_again(self) -> Steps[None]:
        """Gives a new controller the options that the user had changed in the last."""
        self._launched_with = self._values()
        for name, wanted in self._chosen.items():
            found = self._controller.selectors({name}).get(name)
            for value in found.values if found and found.current != wanted else ():
                try:
                    yield from self._run(value.line) if value.id == wanted else ()
                except UserError as error:
                    self._updates.note(str(error), "warning")

    def _run(self, line: str) -> Steps[None]:
        controller, known = self._controller, len(self._errors)
        before = controller.job
        controller.command(line, quiet=True)
        if (job := controller.job) is not before:
            yield lambda: controller.job is not job
        if self._errors[known:]:
            raise self._errors.pop()

    # Opening and closing.

    def _end_controller(self) -> None:
        for said in self._controller.close():
            tell(said)
        self._connection.stop_overhearing(self)

    def _put_aside(self) -> None:
        """Ends the controller, and keeps what the next needs in order to go on from here."""
        if self._controller.is_open:
            if self._controller.is_saved:
                self._launch = self._launch._replace(resume=self.id, images=())
            self._chosen = dict(
                pair for pair in self._values().items() if pair not in self._launched_with.items()
            )
        self._end_controller()
        self._controller = Controller(self)

    @property
    def is_awake(self) -> bool:
        return self._controller.is_open

    def rest(self) -> None:
        """Ends its servers and commands until its next request, unless something would be lost."""
        is_kept = self._controller.is_saved or self._controller.snapshot.is_empty
        if is_kept and self._may_rest and not (self.is_busy or self._has_children()):
            self._put_aside()

    def _wake(self, cancel: Cancel) -> Steps[None]:
        yield lambda: not self._is_opening
        if self.is_closed:
            raise RpcError(NOT_FOUND, "The session has been closed. Open it again.")
        if not self.is_awake:
            try:
                yield from self.open(False, cancel)
            except Exception as error:
                raise failure(error, "launch_refused") from None
            self.synchronize()

    def _start(self, launch: Launch, dialogue: type[Asking] | None, cancel: Cancel) -> Steps[None]:
        """Replaces the controller with one that has this launch."""
        self._end_controller()
        self._updates.take_notes()
        self._controller, self._dialogue, self._errors = Controller(self), dialogue, []
        self._controller.open(lambda: launch)
        with cancel.waking(self._controller.interrupt):
            yield lambda: not self._controller.job
        if self._errors:
            raise self._errors.pop()

    def _start_without_project(self) -> Steps[None]:
        overrides = {**self._launch.overrides, Settings.mcp: False, Settings.tool_sets: False}
        launch = self._launch._replace(trust="restricted", work_tree=None, overrides=overrides)
        was_in_prompt, was_known = self._updates.is_in_prompt, self._updates.is_known
        self._updates.is_in_prompt = self._updates.is_known = False  # Its notes are of no lasting state.
        try:
            yield from self._start(launch, None, Cancel())
        finally:
            self._updates.take_notes()
            self._updates.is_in_prompt, self._updates.is_known = was_in_prompt, was_known

    def open(self, replays: bool, cancel: Cancel) -> Steps[None]:
        self._is_opening, self._has_question = True, False
        try:
            try:
                yield from self._start(self._launch, _NotYet, cancel)
            except _HasQuestion:
                self._has_question = True
                yield from self._start_without_project()
            yield from self._choose_again()
        finally:
            self._dialogue, self._is_opening = Asking, False
        cancel.check()
        if replays:
            self._updates.replay(self._controller.transcript(self._controller.log_file().path))
            self._updates.progress(self._controller.snapshot)
        self.is_ready = True

    def _open_anew(self, cancel: Cancel) -> Steps[None]:
        """Asks what the launch had to ask. After a refusal, the next prompt asks again."""
        self._put_aside()
        self._is_opening, refusal = True, None
        try:
            yield from self._start(self._launch, Asking, cancel)
            self._has_question = False
        except Exception as error:
            refusal = failure(error, "launch_refused")
            with suppress(UserError):
                yield from self._start_without_project()
        if self.is_awake:
            yield from self._choose_again()
        self._dialogue, self._is_opening = Asking, False
        self.synchronize()
        if refusal:
            raise refusal

    def close(self) -> None:
        """Saves the conversation, and ends its commands, children and servers."""
        self.is_closed = True
        self._end_controller()

    @property
    def is_busy(self) -> bool:
        return bool(self._controller.job) or self._is_opening

    # Prompts.

    def _submit(self, prompt: EditorPrompt) -> None:
        controller, command = self._controller, None
        commands = partial(controller.commands, prompt.line)
        if prompt.may_be_command and is_command(prompt.line, commands):
            command, _ = find(commands(), prompt.line)
            if command.replaces:
                raise UserError(
                    f"/{command.names[0]} would change the session behind the editor's back. "
                    "Start or open another in the editor."
                )
            if not command.is_file:
                self._may_rest = False  # What it sets, such as a sandbox, may be saved nowhere.
                controller.submit(prompt.line)
                return
        markers = [controller.paste_image(partial(bytes, image), "The image") for image in prompt.images]
        started = controller.invocation(prompt.line) if command else None
        message = prompt.message(markers)
        controller.submit(Invocation.of(started.line, message) if started else Verbatim(message))

    def _stop_work(self) -> None:
        controller = self._controller
        controller.interrupt()
        while controller.queue:
            controller.take_back()
        for child in controller.children() if controller.is_open else ():
            with suppress(UserError):  # It has ended.
                controller.stop_child(child.id)

    def _has_children(self) -> bool:
        return self._controller.has_work or bool(self._updates.children)

    def _problem(self) -> RpcError | None:
        if errors := [error for error in self._errors if not isinstance(error, Cancelled)]:
            return failure(errors[-1])
        if self._stop in _STOP_REASONS:
            return None
        kind = "context_overflow" if self._stop == "context_overflow" else "turn_failed"
        return RpcError(FAILED, self._failure or "The turn failed.", kind)

    def _until_done(self, cancel: Cancel, is_relieved: Callable[[], bool]) -> Steps[None]:
        """Children in the background keep the prompt open, unless the next one is there to take over."""
        controller = self._controller

        def is_done() -> bool:
            if controller.job:
                return False
            return is_relieved() or (not self._has_children() and self._connection.is_quiet)

        yield lambda: cancel.reason or not controller.job
        if not cancel.reason and self._has_children() and (problem := self._problem()):
            self._updates.note(str(problem), "error")  # The answer may be long in coming.
        yield lambda: cancel.reason or is_done()
        if cancel.reason:
            self._stop_work()
            yield lambda: not controller.job
            self._stop_work()  # The turn may have started a child with its last breath.
            yield lambda: not (controller.job or self._has_children()) and self._connection.is_quiet

    def prompt(self, prompt: EditorPrompt, cancel: Cancel, is_relieved: Callable[[], bool]) -> Steps[str]:
        """Gives the stop reason."""
        yield lambda: not self.is_busy
        updates, self._prompt = self._updates, cancel
        self._errors, self._stop, self._failure = [], "completed", ""
        updates.begin_prompt()
        try:
            if not cancel.reason:
                yield from self._wake(cancel)
            if self._has_question and not cancel.reason:
                yield from self._open_anew(cancel)
            if not cancel.reason:
                self._submit(prompt)
        except Exception as error:
            self._errors.append(error)
        yield from self._until_done(cancel, is_relieved)
        problem = self._problem()
        if not (problem or cancel.reason) and self._stop != "completed":
            updates.note(self._failure or f"The turn stopped: {self._stop.replace('_', ' ')}.", "warning")
        if not self._has_children():
            updates.calls.end_all()
        self.synchronize()
        self._prompt, updates.is_in_prompt = None, False
        if problem and not cancel.reason:
            raise problem
        return "cancelled" if cancel.reason else _STOP_REASONS[self._stop]
