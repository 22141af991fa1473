"""What the engine asks a front end. Each call blocks until it is answered, or raises Cancelled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, Protocol

from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, ToolCall
from crystalcode.engine.contract.events import FileEdit
from crystalcode.engine.contract.risk import Assessment

if TYPE_CHECKING:
    from crystalcode.engine.contract.saved_sessions import Summary


class Verdict(Record):
    """A reviewer's answer."""

    outcome: Literal["allow", "deny", "ask", "failed"]
    rationale: str
    risk_level: str = "high"
    authorization: str = "low"


class Offer(Record):
    """A change of mode, for the session, after which calls like this one run unasked."""

    answer: Literal["edits", "sandbox"]
    label: str
    short_label: str


class Proposal(Record):
    call: ToolCall
    summary: str  # Whole, however long.
    assessment: Assessment
    diff: str
    verdict: Verdict | None = None
    child: str = ""  # The child agent that asks, if one does.
    offer: Offer | None = None
    edits: tuple[FileEdit, ...] = ()  # The whole texts of which `diff` shows the change.


Answer = Literal["once", "session", "always", "deny", "session prefix", "always prefix", "edits", "sandbox"]
DECLINED = "The user declined this action."


class Decision(Record):
    answer: Answer
    reason: str = ""  # Passed to the model with a denial.


class Option(Record):
    label: str
    description: str = ""


class Menu(Record):
    """A command's choices, for a front end with pickers. Choosing one runs its line, as if it were typed."""

    title: str
    choices: Sequence[tuple[Option, str]]  # With an empty line, the choice changes nothing.
    current: int | None = None  # The one that holds now. Choosing it changes nothing either.


class Question(Record):
    header: str
    text: str
    options: tuple[Option, ...]
    multiple: bool = False
    custom: bool = True


class Response(Record):
    """One of a confirmation's answers."""

    key: str  # A letter.
    word: str  # For where there is little room.
    label: str


class Confirmation(Record):
    """A question about what may be used or run. It must not be answered by accident."""

    title: str
    subject: str  # What it is about. A project wrote this, so it is shown as it is.
    warning: str
    responses: tuple[Response, ...]
    on_enter: str = ""  # The key that Enter stands for, if any.


class PlanCard(Record):
    """A plan that waits for the operator. It is put again after an edit or a save."""

    plan: str  # Markdown.
    file_name: str  # A free one, to offer for saving.
    remark: str = ""  # What came of the last answer. It is empty only the first time.
    has_failed: bool = False  # The remark is a complaint.


class PlanAnswer(Record):
    action: Literal["approve", "edit", "save", "keep planning"]
    text: str = ""  # The edited plan, the file's path, or what to change.


class Operator(Protocol):
    """The person at a running turn."""

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision: ...

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        """The answers to each question; None if they were dismissed."""

    def review_plan(self, card: PlanCard, cancel: Cancel) -> PlanAnswer: ...


class Dialogue(Protocol):
    """The person between turns. None means that they backed out."""

    @property
    def cancel(self) -> Cancel:
        """Set when they interrupt what is being done for them."""

    def confirm(self, confirmation: Confirmation) -> str | None:
        """The key of the answer."""

    def choose(self, title: str, options: Sequence[Option], keys: str = "") -> int | None:
        """The index of the choice. Where there is a keyboard, each of `keys` chooses its option at once."""

    def pick_session(self, sessions: Sequence[Summary], here: str) -> Summary | None:
        """`here` is the folder that need not be named."""

    def ask(self, prompt: str, secret: bool = False) -> str | None: ...

    def visit(self, url: str, remark: str, cancel: Cancel) -> str | None:
        """Shows an address to open, and takes the one that the browser ends on, until `cancel` is set."""

    def progress(self, caption: str, done: int, total: int) -> None: ...


class Nobody:
    """The operator of an unattended turn."""

    def __init__(self) -> None:
        self.was_needed = False

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        self.was_needed = True
        if proposal.verdict and proposal.verdict.outcome == "failed":
            raise ToolError(
                "Approval for this action could not be processed, so it did not run. Do not repeat it."
            )
        return Decision("deny", "This run is unattended, so nobody can approve it.")

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        self.was_needed = True
        raise ToolError("This run is unattended: no operator can answer. Choose for yourself, and say what.")

    def review_plan(self, card: PlanCard, cancel: Cancel) -> PlanAnswer:
        return PlanAnswer("keep planning")


class Relay:
    """An operator whose every question is put inside `around`, and under a child's name if one is given."""

    def __init__(
        self, operator: Operator, around: Callable[[], AbstractContextManager[object]], child: str = ""
    ):
        self._operator = operator
        self._around = around
        self._child = child

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        with self._around():
            cancel.check()
            return self._operator.approve(proposal._replace(child=self._child or proposal.child), cancel)

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        with self._around():
            cancel.check()
            return self._operator.answer(questions, cancel)

    def review_plan(self, card: PlanCard, cancel: Cancel) -> PlanAnswer:
        with self._around():
            cancel.check()
            return self._operator.review_plan(card, cancel)
