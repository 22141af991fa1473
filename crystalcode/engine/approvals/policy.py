"""Which calls run without asking. Whatever no rule lets through goes to the operator."""

from __future__ import annotations

from crystalcode.engine.approvals.grants import Grant, Grants
from crystalcode.engine.approvals.risk import Assessment, Risk


def passes(mode: str, assessment: Assessment, edits_files: bool, grant: Grant, grants: Grants) -> str | None:
    """The rule that lets the call run, if there is one."""
    if assessment.ordinary and assessment.risk == Risk.READ:
        return "reading"
    if mode == "full":
        return "mode"
    if not assessment.ordinary:
        return None
    if edits_files and mode in ("edit", "review"):
        return "mode"
    return "grant" if grants.covers(grant) else None
