"""`propose_plan`: puts a finished plan before the operator, whose approval switches to Work."""

from __future__ import annotations

import json
import os
from itertools import count

from crystalcode.base import disk
from crystalcode.base.errors import ToolError, reason
from crystalcode.base.wording import abridged, printable
from crystalcode.conversation import Json, ToolSpec, unmarked, well_formed
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.operator import PlanCard
from crystalcode.engine.library import roles
from crystalcode.engine.tool import STRING, AgentView, Past, Tool, ToolContext, harmless, schema
from crystalcode.engine.workspace.fence import Fence
from crystalcode.providers import wire

_CARRIED = "- The plan that the user last approved: "


def _tidy(text: str) -> str:
    return printable(well_formed(unmarked(text))).strip()


def _free_name(fence: Fence) -> str:
    names = (f"plan-{number}.md" if number > 1 else "plan.md" for number in count(1))
    return next(name for name in names if not os.path.lexists(fence.absolute(name)))


def _save(fence: Fence, name: str, plan: str) -> None:
    """Makes a new file, or none. Raises OSError."""
    disk.make_folders(os.path.dirname(path := fence.absolute(name)), fence.workspace)
    file = open(path, "xb")  # noqa: SIM115
    try:
        with file:
            file.write(f"{plan}\n".encode())
    except OSError:
        os.unlink(path)
        raise


def _after_saving(context: ToolContext, card: PlanCard, name: str) -> PlanCard:
    try:
        _save(context.fence, name, card.plan)
    except OSError as error:
        return card._replace(
            remark=f"Not saved as {name}: {reason(error)}. Try another name.", has_failed=True
        )
    context.agent.note(f"Saved the plan as {name}.")
    return PlanCard(card.plan, _free_name(context.fence), f"Saved as {name}.")


def _propose(context: ToolContext, arguments: Json) -> str:
    if not (proposed := _tidy(arguments["plan"])):
        raise ToolError("The plan is empty. Send all of it, as Markdown.")
    card = PlanCard(proposed, _free_name(context.fence))
    while True:
        action, typed = context.operator.review_plan(card, context.cancel)
        text = _tidy(typed)
        if action == "save":
            card = _after_saving(context, card, text or card.file_name)
        elif action != "edit":
            break
        elif text in ("", card.plan):
            card = PlanCard(card.plan, card.file_name, "The plan is as it was.")
        else:
            card = PlanCard(text, card.file_name, "This is the plan with your edits.")
    edits = event_text.PLAN_EDITED + card.plan if card.plan != proposed else ""
    if action != "approve":
        return (event_text.PLAN_TO_CHANGE + text if text else event_text.PLAN_SET_ASIDE) + edits
    context.state.mode = "work"
    context.agent.thread.drop_prompt()
    return event_text.PLAN_APPROVED + edits


def _approved_plan(agent: AgentView, past: Past) -> list[str]:
    """The latest one, since the work after a long look around may well outlast a compaction."""
    if any(result.text.startswith(event_text.PLAN_APPROVED) for _, result in past.staying):
        return []
    lines = [line for line in past.listed if line.startswith(_CARRIED)]
    for call, result in past.dropped:
        if result.text.startswith(event_text.PLAN_APPROVED):
            plan = event_text.plan_in(str(wire.arguments_object(call.arguments).get("plan")), result)
            lines.append(_CARRIED + json.dumps(abridged(plan, past.characters), ensure_ascii=False))
    return lines[-1:]


TOOLS = (
    Tool(
        ToolSpec(
            "propose_plan",
            "When your plan for a change is complete, give all of it here as Markdown, not in your reply. "
            "The user approves it, which switches to Work mode, or says what to change. "
            "Never use it to answer or ask a question.",
            schema({"plan": STRING}),
        ),
        lambda arguments: _tidy(arguments["plan"]),
        harmless,
        _propose,
        kind="plan",
        modes=("plan",),
        offered=lambda agent: agent.role is roles.MODES["plan"] and agent.is_attended,
        for_children=False,
        carry=_approved_plan,
        ends_turn=lambda result: result.startswith(event_text.PLAN_SET_ASIDE),
    ),
)
