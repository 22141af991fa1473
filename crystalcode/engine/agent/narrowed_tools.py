"""Holds a Markdown agent to entries of its tool lists such as `Bash(git *)`, in every approval mode."""

from __future__ import annotations

from collections.abc import Iterable

from crystalcode.base.errors import ToolError
from crystalcode.conversation import ToolCall
from crystalcode.engine.approvals import rule_lists, rulings
from crystalcode.engine.approvals.rulings import Deed
from crystalcode.engine.config import tool_names
from crystalcode.engine.config.rules import Effect, Rule
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.library.roles import AgentFile, is_named
from crystalcode.engine.shell import ruled_lines
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace.fence import Fence


def _about(tool: str, entries: Iterable[str]) -> list[str]:
    return [entry for entry in entries if is_named(tool, tool_names.ours(entry.partition("(")[0]))]


def _rule(entry: str, effect: Effect, file: AgentFile, fence: Fence) -> Rule | None:
    try:
        return rule_lists.checked(entry, effect, file.path, fence.workspace)
    except ValueError:
        return None


def _is_within(rules: list[Rule], fence: Fence, deed: Deed) -> bool:
    if any(not rule.pattern for rule in rules):
        return True
    if deed.command:
        return ruled_lines.is_allowed(rules, deed.command, fence, lambda path: False)
    steps = [deed._replace(paths=[fence.resolve(path)]) for path in deed.paths] or [deed]
    return all(any(rulings.fits(rule, fence, step) for rule in rules) for step in steps)


def require_within(context: ToolContext, file: AgentFile, call: ToolCall, assessment: Assessment) -> None:
    """Raises ToolError. An entry that cannot be read leaves nothing of its tool."""
    fence, deed = context.fence, rulings.deed_of(context.agent.known_tools[call.name], call, assessment)
    for entry in file.never:
        rule = _rule(entry, "deny", file, fence)
        if rulings.fits(rule, fence, deed) if rule else _about(call.name, [entry]):
            raise ToolError(f"Nothing ran: this agent may not use {entry}. Do not work around it.")
    entries = _about(call.name, file.only)
    if entries and not _is_within(
        [rule for entry in entries if (rule := _rule(entry, "allow", file, fence))], fence, deed
    ):
        raise ToolError(f"Nothing ran: of this tool, the agent has only {', '.join(entries)}.")
