"""What the interactive front ends say in the same words."""

from __future__ import annotations

from crystalcode.base import wording
from crystalcode.base.record import Record
from crystalcode.engine.contract.events import Stop
from crystalcode.engine.contract.operator import Answer, Proposal
from crystalcode.engine.contract.risk import Assessment

INTERRUPTED_CODE = 5  # The exit code when the launch is called off.
STOPS: dict[Stop, str] = {
    "interrupted": "Interrupted.",
    "model_call_limit_reached": "The turn reached its limit of model calls. Say continue to go on.",
    "tool_call_limit_reached": "The turn reached its limit of tool calls. Say continue to go on.",
    "duration_limit_reached": "The turn reached its time limit. Say continue to go on.",
    "cost_limit_reached": "The turn stopped at the cost limit.",
}


class ApprovalChoice(Record):
    answer: Answer
    number: str
    key: str
    label: str
    words: tuple[str, ...] = ()


_ONCE = ApprovalChoice("once", "1", "y", "Once", ("yes",))
_DENY = ApprovalChoice("deny", "4", "n", "Deny", ("no",))
_REMEMBERED = (ApprovalChoice("session", "2", "s", "Session"), ApprovalChoice("always", "3", "a", "Always"))
_FOR_A_PREFIX = (
    ApprovalChoice("session prefix", "6", "p", "Session"),
    ApprovalChoice("always prefix", "7", "w", "Always"),
)


def approval_choices(proposal: Proposal) -> tuple[ApprovalChoice, ...]:
    """The answers that a card offers."""
    return (_ONCE, *_REMEMBERED, _DENY) if proposal.assessment.can_be_granted else (_ONCE, _DENY)


def offered(proposal: Proposal) -> tuple[ApprovalChoice, ...]:
    """The change of mode that fits this call, if one does."""
    offer = proposal.offer
    return (
        (ApprovalChoice(offer.answer, "8", "e" if offer.answer == "edits" else "b", offer.label),)
        if offer
        else ()
    )


def prefix_choices(proposal: Proposal) -> tuple[ApprovalChoice, ...]:
    if proposal.assessment.folder and not proposal.assessment.must_ask:
        return _FOR_A_PREFIX[:1]
    return _FOR_A_PREFIX if proposal.assessment.ordinary and proposal.assessment.prefix else ()


def prefix_scope(assessment: Assessment) -> str:
    if assessment.folder:
        return f"reading in {assessment.folder}/"
    return f"{assessment.prefix} [operands in the workspace]"


def classification(assessment: Assessment) -> str:
    return (
        f"Risk: {wording.title(assessment.risk.name)}  Authority: {wording.title(assessment.authority.name)}"
    )


def denial(reason: str) -> str:
    return f"Their reason: {reason.strip()}" if reason.strip() else ""
