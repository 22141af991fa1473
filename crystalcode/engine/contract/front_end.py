"""What a front end gives the controller."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import Command, Output
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.operator import Dialogue, Menu, Operator

# Sends the process's standard streams to a listener, and returns what empties the pipe behind them.
Divert = Callable[[Callable[[str], None]], Callable[[], None]]


class Reserved(Record):
    """The names that plugins may not take."""

    verbs: Callable[[], Collection[str]] = tuple
    status_fields: Collection[str] = ()
    placeholders: Collection[str] = ()


class Verbatim(str):
    """A message that is sent as it is: never a command, and in the queue no reason to cut a turn short."""


class ReviewRequest(Verbatim):
    """One whose turn has only the tools that read."""


class Invocation(Verbatim):
    """One that starts a skill or a command file."""

    line: str  # The command and its arguments, without what a front end has added after them.

    @classmethod
    def of(cls, line: str, message: str = "") -> Invocation:
        made = cls(message or line)
        made.line = line
        return made


JobKind = Literal["launch", "turn", "shell", "command"]


class Job(Record):
    """What the controller is busy with. It does one job at a time."""

    kind: JobKind
    cancel: Cancel
    started: float  # By `time.monotonic`.


class FrontEnd:
    """A front end overrides `show` and `operator`, and whatever else it has a use for.

    With `post`, jobs run on threads, and the controller calls these methods through it. Without, a job runs
    inside the call that began it.
    """

    post: Callable[[Callable[[], object]], None] | None = None  # Has the controller's own thread run it.
    commands: Sequence[Command] = ()  # Its own slash commands.
    status_fields: Collection[str] = ()
    divert: Divert | None = None
    is_attended = True

    def show(self, event: Event) -> None:
        raise NotImplementedError

    def operator(self, cancel: Cancel) -> Operator:
        """Who answers the approvals and questions of a turn. Their methods are called on the job's thread."""
        raise NotImplementedError

    def dialogue(self, cancel: Cancel) -> Dialogue | None:
        """Who is asked by the launch and by commands. With None, whatever needs a person is an error."""
        return None

    def offer(self, menu: Menu, passed_over: Callable[[], object]) -> bool:
        """Opens a picker, if it can. It calls `passed_over` if the operator types on to something else."""
        return False

    def adopt(self, settings: Settings) -> None:
        """The settings have been read, or a command of its own has changed them."""

    def job_began(self, job: Job) -> None: ...

    def job_ended(self, job: Job) -> None:
        """The session, its workspace or its mode may be another now."""

    def launch_failed(self, error: Exception) -> None:
        raise error

    def report(self, outcome: Output | Exception, at_once: bool = False) -> None:
        """Shows what a command gave, or what a job failed with. `at_once` if the command needed no job."""

    def command_failed(self, line: str) -> None:
        """A slash command was unknown, refused or wrong. `report` gives the reason."""

    def hint(self, text: str) -> None:
        """Shows in passing what a command that a key stands for gave."""

    def idle(self) -> None:
        """A job has ended, and no other follows."""

    def hold_image(self, marker: str) -> bool:
        """Puts an image in the draft. With False, the controller keeps it for the next message."""
        return False

    def correction(self) -> str:
        """What to tell the model when it is done, so that the turn goes on. Called on the job's thread."""
        return ""

    def ring(self) -> None:
        """Rings the bell. Called on any thread."""

    def leave(self) -> None: ...

    def is_leaving(self) -> bool:
        return False
