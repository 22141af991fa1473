"""Who lets a call run. The first step that applies decides, and the last is to ask the operator."""

from __future__ import annotations

from crystalcode.base.errors import ToolError
from crystalcode.conversation import Message
from crystalcode.engine.approvals.grants import Grant, Grants, tool_name
from crystalcode.engine.contract.events import ToolApproved
from crystalcode.engine.contract.operator import DECLINED, Offer, Proposal
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.tool import ToolContext

DO_NOT_REPEAT = "Do not repeat it or work around it."


def _standing_rule(
    context: ToolContext, grants: Grants, assessment: Assessment, edits_files: bool, grant: Grant
) -> str | None:
    mode = context.settings.approval
    if (
        assessment.ordinary
        and assessment.risk == Risk.READ
        and not (assessment.secret or assessment.is_demanded)
    ):
        return "reading"
    if mode == "full" and not assessment.asks_in_every_mode:
        return "mode"
    if assessment.barred:
        raise ToolError(f"Refused: {assessment.reason}. {DO_NOT_REPEAT}")
    is_grave = assessment.must_ask or assessment.asks_in_every_mode or assessment.risk == Risk.FORBIDDEN
    if assessment.is_allowed and not is_grave:
        return "rule"
    if assessment.is_demanded or not assessment.can_be_granted:
        return None
    if assessment.secret or assessment.host:
        return "grant" if grants.covers(grant, assessment.confinement) else None
    if assessment.vouched:
        return "author"
    if (edits_files or assessment.contained) and mode in ("edit", "review"):
        return "mode" if edits_files else "sandbox"
    return "grant" if _is_granted(context, grants, assessment, grant) else None


def _is_granted(context: ToolContext, grants: Grants, assessment: Assessment, grant: Grant) -> bool:
    level = assessment.confinement
    if grants.covers(grant, level):
        return True
    if not assessment.is_literal:
        return False
    from crystalcode.engine.shell import prefixes

    granted = grants.fingerprints(grant.workspace, grant.tool, level, prefix=True)
    return prefixes.cover(granted, grant.fingerprint, context.fence)


def approve(context: ToolContext, grants: Grants, proposal: Proposal, edits_files: bool) -> Offer | None:
    """Returns if the call may run, with the offer that the operator took. Raises ToolError if it may not."""
    try:
        taken = _decide(context, grants, proposal, edits_files)
    except ToolError:
        context.denials.append(proposal.call.name)
        raise
    if guard := context.agent.shell.guard:
        guard.check()  # This call may use what a command in the background has just changed.
        paths = proposal.assessment.paths if edits_files else ()
        guard.excuse(map(context.fence.resolve, paths))
    return taken


def _decide(context: ToolContext, grants: Grants, proposal: Proposal, edits_files: bool) -> Offer | None:
    agent, call, assessment = context.agent, proposal.call, proposal.assessment
    grant = Grant(agent.fence.workspace, call.name, assessment.fingerprint or call.name)
    if rule := _standing_rule(context, grants, assessment, edits_files, grant):
        agent.emit(ToolApproved(call, rule, edits=proposal.edits))
        return None
    has_request = any(isinstance(item, Message) and item.role != "assistant" for item in agent.thread.items)
    if agent.settings.approval in ("review", "audit") and has_request and assessment.can_be_reviewed:
        from crystalcode.engine.approvals import review

        verdict = review.judge(agent, proposal, context.cancel)
        if verdict.outcome == "deny":
            raise ToolError(
                f"The approval reviewer declined this action: {verdict.rationale} {DO_NOT_REPEAT}"
            )
        if verdict.outcome == "allow" and assessment.risk < Risk.FORBIDDEN and not assessment.must_ask:
            agent.emit(ToolApproved(call, "review", verdict.rationale, proposal.edits))
            return None
        proposal = proposal._replace(verdict=verdict)
    from crystalcode.engine.approvals.offers import offer_for

    offer = offer_for(context, assessment, edits_files)
    decision = context.operator.approve(proposal._replace(offer=offer), context.cancel)
    taken = offer if offer and offer.answer == decision.answer else None
    if decision.answer == "deny":
        raise ToolError(f"{DECLINED} {DO_NOT_REPEAT} {decision.reason}".strip())
    if decision.answer == "session prefix" and assessment.folder and not assessment.must_ask:
        agent.fence.granted_folders.append(assessment.folder)
    elif decision.answer.startswith(("session", "always")) and assessment.can_be_granted:
        as_prefix = decision.answer.endswith("prefix") and bool(assessment.prefix)
        grant = grant._replace(
            tool=tool_name(call.name, assessment.confinement, as_prefix),
            fingerprint=assessment.prefix if as_prefix else grant.fingerprint,
        )
        grants.add(grant, always=decision.answer.startswith("always"))
    agent.emit(ToolApproved(call, "operator", edits=proposal.edits))
    return taken
