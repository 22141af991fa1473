"""Events in the words that every front end uses for them."""

from __future__ import annotations

import re

from crystalcode.base.wording import counted, one_line, printable, title
from crystalcode.conversation import Item, Message, Reasoning, ToolCall, ToolResult, unmarked
from crystalcode.engine.contract.events import (
    Child,
    Compacted,
    PursuitChecked,
    PursuitEnded,
    Retrying,
    ToolKind,
    TurnFinished,
)
from crystalcode.providers import wire

_EXCERPT_LINES = 12
_COMMAND_LINES = 8
_FAILED_COMMAND_LINES = 32


def compacted(event: Compacted) -> str:
    sizes = f"Compacted the context from about {event.tokens_before:,} to {event.tokens_after:,} tokens."
    return f"{event.cause} {sizes}".lstrip()


def said(items: tuple[Item, ...]) -> tuple[str, str]:
    """A round's reasoning and its reply."""
    reasoning = "\n\n".join(item.text.strip() for item in items if isinstance(item, Reasoning))
    return reasoning.strip(), "".join(item.text for item in items if isinstance(item, Message)).rstrip()


def settled(child: Child, finished: TurnFinished) -> str:
    usage = finished.usage
    used = f"Input {usage.input} / Output {usage.output}" if usage else "Input ? / Output ?"
    return f"[Child {child.id} · {child.agent}]\n{child.label}: {finished.stop}\n{used}"


def excerpt(kind: ToolKind, result: ToolResult) -> list[str]:
    """The part of a result that a reader of the trace needs."""
    if kind == "plan" and result.ok:
        return [f"({plan_outcome(result)})"]
    text = printable(unmarked(result.text)).rstrip("\n")
    lines = text.split("\n") if text else []
    if kind in ("command", "background"):
        head = []
        if lines and re.fullmatch(r"exit -?\d+", lines[0]):
            head = [f"({lines.pop(0)})"]
        omitted = len(lines) - (_COMMAND_LINES if result.ok else _FAILED_COMMAND_LINES)
        if omitted > 0:
            lines[:omitted] = [_omitted(omitted, "earlier line")]
        return head + lines
    if result.ok and kind not in ("edit", "patch") and len(lines) > _EXCERPT_LINES:
        return [*lines[:_EXCERPT_LINES], _omitted(len(lines) - _EXCERPT_LINES, "line")]
    return lines


def heading(call: ToolCall, summary: str) -> str:
    return f"[{title(call.name)}] {one_line(summary)}".rstrip()


def _omitted(number: int, noun: str) -> str:
    return f"<{counted(number, noun).replace(',', '')} omitted>"


def resume_hint(session_id: str, saved: bool) -> str:
    if not saved:
        return f"Session not saved  {session_id}"
    return f"Session saved  {session_id}\nResume with crystal --resume {session_id}\nOr start, then /resume"


def retrying(event: Retrying) -> str:
    return f"{event.message} Retrying in {round(event.delay_seconds, 1):g}s (attempt {event.attempt})."


ANSWERS = "User answers: "


def answers_in(result: str) -> list[list[str]]:
    """The answers in a question's result. There are none if the text was cut short."""
    return list(wire.arguments_object(result.removeprefix(ANSWERS)).get("answers", ()))


# A plan's result begins with one of the first three. The plan as the user edited it comes last.
PLAN_APPROVED = "The user approved the plan. You are in Work mode now: carry it out."
PLAN_SET_ASIDE = "The user has not approved the plan. Stay in Plan mode; their next message says more."
PLAN_TO_CHANGE = "The user has not approved the plan. Revise it and propose it again. They say: "
PLAN_EDITED = "\n\nThe user edited the plan. This version replaces yours:\n\n"


def plan_in(proposed: str, result: ToolResult) -> str:
    """The plan as the user left it."""
    return result.text.partition(PLAN_EDITED)[2] or proposed


def plan_outcome(result: ToolResult) -> str:
    said, edited, _ = result.text.partition(PLAN_EDITED)
    if said.startswith(PLAN_APPROVED):
        outcome = "approved"
    elif said.startswith(PLAN_TO_CHANGE):
        outcome = f"to be changed: {one_line(said.removeprefix(PLAN_TO_CHANGE))}"
    else:
        outcome = "not approved"
    return "edited, " * bool(edited) + outcome


def of_pursuit(event: PursuitChecked | PursuitEnded) -> str:
    if isinstance(event, PursuitChecked):
        check = event.check
        step = f" Next: {check.next_step}" * bool(check.next_step and "\n" not in check.next_step)
        return f"Check {event.number}: {check.verdict}. {check.reason}{step}"
    pursuit = event.pursuit
    why = f" {pursuit.reason}" if pursuit.reason_code.startswith("review") else ""
    return f"The pursuit is {pursuit.outcome}.{why}"
