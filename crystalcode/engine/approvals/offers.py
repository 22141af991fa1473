"""The change of mode that a card offers, so that calls like this one need not ask again."""

from __future__ import annotations

from crystalcode.engine.contract.operator import Offer
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.tool import ToolContext


def offer_for(context: ToolContext, assessment: Assessment, edits_files: bool) -> Offer | None:
    """The offer for a card, if one would really let this call pass. Its label names all that it allows."""
    mode, is_sandboxed = context.settings.approval, context.settings.sandbox != "off"
    if not assessment.ordinary or assessment.secret or mode not in ("default", "edit", "review"):
        return None
    if mode == "default" and (edits_files or assessment.contained):
        both = "All edits and sandboxed commands this session"
        return Offer(
            "edits",
            both if is_sandboxed else "All edits this session",
            "All edits and commands" if is_sandboxed else "All edits",
        )
    if assessment.sandbox != "off" or is_sandboxed or assessment.is_typing:
        return None
    from crystalcode.engine.shell.sandbox import probe, reach

    if not probe.support().abi or reach.holds_data_directory(context.fence):
        return None
    if mode == "default":
        return Offer("sandbox", "Sandbox on: edits and commands run unasked", "Sandbox, stop asking")
    return Offer("sandbox", "Sandbox on: commands run unasked", "Sandbox, stop asking")
