"""What is said beside a command's output: refusals, files passed over, and protected files that changed."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from crystalcode.base.wording import some
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.shell.output import Output
from crystalcode.engine.tool import AgentView, ToolContext
from crystalcode.engine.workspace.secrets import project
from crystalcode.engine.workspace.secrets.files import has_secret_name
from crystalcode.engine.workspace.secrets.masking import Masker

if TYPE_CHECKING:
    from crystalcode.engine.shell.sandbox.refusals import Refusal


def output_for(agent: AgentView, approved: Assessment | None) -> Output:
    """Any program may load a secret file. What it prints of one is shown only if the user allowed that."""
    is_allowed = approved is None or approved.secret or agent.settings.approval == "full"
    from_git, workspace = (
        bool(approved and re.search(r"\bgit\b", approved.fingerprint)),
        agent.fence.workspace,
    )

    def masker(text: str) -> Masker:
        return (
            agent.masker if is_allowed else agent.masker.with_more(project.secrets(text, workspace, from_git))
        )

    return Output(agent.outputs, masker)


def left_out(assessment: Assessment) -> str:
    names = assessment.screened.left_out if assessment.screened else ()
    why = "secret" if all(map(has_secret_name, names)) else "secret or closed by a rule"
    return f"\n[Not searched, {why}: {some(names)}]" if names else ""


def refusal_in(context: ToolContext, assessment: Assessment, output: str, failed: bool) -> Refusal | None:
    if not assessment.is_confined:
        return None
    return context.agent.shell.sandbox(context.fence).refusal(context.fence, assessment, output, failed)


def explained(context: ToolContext, refusal: Refusal | None) -> str:
    """Tells the user, and gives the words for a model, which would try one way round after another."""
    if not refusal:
        return ""
    if context.agent.only_plans:
        return f"\n[{refusal.what}]"
    told = context.agent.shell.sandbox(context.fence).told
    if refusal.what not in told and (refusal.is_sure or refusal.way_out):
        told.add(refusal.what)
        allow = f"To allow it: {refusal.way_out}" if refusal.way_out else "You can run it yourself with !"
        context.agent.note(f"{refusal.what} {allow}")
    if refusal.is_final:
        return f"\n[{refusal.what} Do not work around it.]"
    other = f", or ask the user for {refusal.way_out}" * bool(refusal.way_out)
    return f"\n[{refusal.what} If the task needs it, repeat it with outsideSandbox{other}.]"


def settled(context: ToolContext) -> str:
    """Asks about protected files that confined commands changed, and gives the outcome."""
    if not (guard := context.agent.shell.guard):
        return ""
    from crystalcode.engine.approvals import protected_changes

    return protected_changes.settle(context, guard)
