"""Asks the operator about what the guard took back, and words the outcome for the model."""

from __future__ import annotations

import stat

from crystalcode.conversation import Cancelled, ToolCall
from crystalcode.engine.approvals.policy import DO_NOT_REPEAT
from crystalcode.engine.contract.operator import Proposal
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.shell.sandbox.changes import ProtectedChange, as_text
from crystalcode.engine.shell.sandbox.guard import FileGuard
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace import diffs

_REASON = "A sandboxed command changed files that can run code or grant rights. Denied, they stay as before"


def _what(change: ProtectedChange) -> str:
    old, new = change.old, change.new
    if old is None and change.path.endswith("/HEAD"):
        return "created, which makes its folder a repository with a config or hooks of its own"
    if old is None or new is None:
        return "removed" if old else "created"
    if stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
        return "replaced"
    mode = f"mode {stat.S_IMODE(old.mode):o} to {stat.S_IMODE(new.mode):o}"
    return "changed" if old.mode == new.mode else mode if old.data == new.data else f"changed, {mode}"


def _diff(name: str, change: ProtectedChange) -> str:
    before, after = as_text(change.old), as_text(change.new)
    return "" if before == after else diffs.unified(change.old and name, change.new and name, before, after)


def settle(context: ToolContext, guard: FileGuard) -> str:
    """Asks about what the guard took back. In every mode, only a person can let such a change stand."""
    withheld, failures = guard.collect()
    shown, said = context.fence.shown, []
    if withheld:
        names = ", ".join(shown(change.path) for change in withheld[:10]) + ", ..." * (len(withheld) > 10)
        proposal = Proposal(
            ToolCall(context.call_id, "protected_change", "{}"),
            "\n".join(f"{shown(change.path)}: {_what(change)}" for change in withheld),
            Assessment(Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION, _REASON, must_ask=True),
            "\n".join(filter(None, (_diff(shown(change.path), change) for change in withheld))),
        )
        try:
            context.cancel.check()
            answer, why = context.operator.approve(proposal, context.cancel)
        except Cancelled:
            answer, why = "deny", ""
        if answer == "deny":
            context.denials.append(proposal.call.name)
            context.agent.note(f"Took back a sandboxed command's change to {names}.{guard.keep(withheld)}")
            said.append(
                f"The change to {names} was taken back: such files can run code, and the user did not "
                f"approve it. {DO_NOT_REPEAT} {why}".strip()
            )
        else:
            failures += guard.restore(withheld)
            said.append(f"The user approved the change to {names}.")
    if failures:
        said.append(
            f"Could not put back {', '.join(failures[:10])}. Check it before running Git or an agent."
        )
        context.agent.note(said[-1])
    return "".join(f"\n[{line}]" for line in said)
