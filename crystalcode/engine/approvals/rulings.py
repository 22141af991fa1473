"""What the permission rules say of one call. Deny is tried first, then ask, then allow."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record
from crystalcode.conversation import ToolCall
from crystalcode.engine.approvals.policy import DO_NOT_REPEAT
from crystalcode.engine.config.rules import Rule
from crystalcode.engine.contract.risk import Assessment, Authority, Risk, Screened
from crystalcode.engine.shell import ruled_lines, secret_lines
from crystalcode.engine.tool import Tool, ToolContext, harmless
from crystalcode.engine.workspace import path_rules
from crystalcode.engine.workspace.fence import Fence
from crystalcode.providers import wire

_PLAINER = "A `grep`, `rg` or `git diff` that stands outside quotes and `$(...)` passes over closed files."


class Deed(Record):
    """A call, as far as a rule can be about it."""

    tool: str
    paths: Sequence[str] = ()
    writes: bool = False
    command: str = ""
    url: str = ""
    name: str = ""  # Of an agent or a skill.


def deed_of(tool: Tool, call: ToolCall, assessment: Assessment) -> Deed:
    given, command = wire.arguments_object(call.arguments), ""
    # Only a shell line has a sandbox. What is typed into a task follows the task's own line.
    if assessment.sandbox:
        command = str(given.get("text", "")) if assessment.is_typing else assessment.fingerprint
    name = str(given.get("agent") or given.get("name")) if tool.kind in ("task", "skill") else ""
    url = assessment.fingerprint if assessment.host else str(given.get("url", ""))
    return Deed(
        call.name, assessment.paths, assessment.risk > Risk.READ and not tool.only_reads, command, url, name
    )


def _is_host(pattern: str, url: str) -> bool:
    try:
        wanted = urlsplit("//" + re.sub(r"^(domain:|\w+://)", "", pattern)).hostname or ""
        host = (urlsplit(url).hostname or "").rstrip(".")
        return fnmatchcase(host, wanted.rstrip(".").encode("idna").decode())
    except ValueError:
        return False


def is_about(rule: Rule, deed: Deed) -> bool:
    """Whether a rule holds for a call. It answers for any rule but one with a pattern of paths."""
    if rule.subject == "command":
        return bool(deed.command) and ruled_lines.names_command(rule, deed.command)
    if not rule.is_about(deed.tool):
        return False
    if rule.subject == "host":
        return _is_host(rule.pattern, deed.url)
    if rule.subject == "name":
        wanted = rule.pattern.lower()
        return ruled_lines.fits(
            "general" if wanted == "general-purpose" else wanted, deed.name.lower().strip()
        )
    return not rule.pattern


def fits(rule: Rule, fence: Fence, deed: Deed) -> bool:
    """Whether a hook's condition holds for a call."""
    try:
        if rule.subject not in ("read", "edit"):
            return is_about(rule, deed)
        patterns = path_rules.compiled(rule, fence.workspace)
    except (re.error, ruled_lines.TooInvolved):  # A guard had better run too often.
        return True
    is_its_kind = deed.writes == (rule.subject == "edit")
    return is_its_kind and any(each.match(fence.absolute(path)) for each in patterns for path in deed.paths)


def _restrictions(rules: Sequence[Rule], fence: Fence, deed: Deed) -> Iterator[Rule | None]:
    yield from (rule for rule in rules if rule.effect != "allow" and is_about(rule, deed))
    if not (fence.path_rules and any(rule.effect != "allow" for rule in rules)):
        return
    # A change's result quotes the lines around it, so a file that may not be read may not be edited either.
    subjects = ("read", "edit") if deed.writes else ("read",)
    yield from (fence.rule_for(path, subject) for path in deed.paths for subject in subjects)
    for path, subject in dict.fromkeys(ruled_lines.named_paths(deed.command, fence.workspace)):
        yield fence.rule_for(path, subject)


def _allowing(fence: Fence, path: str, writes: bool) -> Rule | None:
    subjects = ("edit",) if writes else ("read", "edit")
    return fence.path_rules.first([fence.resolve(path)], subjects, ("allow",)) if fence.path_rules else None


def _is_allowed(
    context: ToolContext, rules: Sequence[Rule], tool: Tool, deed: Deed, found: Assessment
) -> bool:
    fence, allowing = context.fence, [rule for rule in rules if rule.effect == "allow"]
    is_whole = any(not rule.pattern and rule.is_about(deed.tool) for rule in allowing)
    if deed.paths and not tool.origin:
        if found.secret:  # Only a rule that names the very file opens it.
            names = {os.path.basename(path) for path in deed.paths}
            naming = [r for r in allowing if os.path.basename(r.pattern) in names and "*" not in r.pattern]
            fence, is_whole = fence.moved(fence.workspace), False
            fence.take_rules([rule for rule in naming if rule.subject in ("read", "edit")])
        each = [_allowing(fence, path, deed.writes) for path in deed.paths]
        return found.risk <= Risk.WRITE and (
            all(each) or (is_whole and found.authority == Authority.WORKSPACE)
        )
    if found.secret:
        return False
    if is_whole and found.host != "private":
        return True
    if not deed.command:
        return any(rule.subject in ("host", "name") and is_about(rule, deed) for rule in allowing)

    def may_write(path: str) -> bool:
        judged = fence.judge(path, Risk.WRITE)
        is_free = context.settings.approval in ("edit", "review") or any(
            not rule.pattern and rule.is_about("write") for rule in allowing
        )
        return judged.risk <= Risk.WRITE and bool(
            (is_free and judged.ordinary) or _allowing(fence, path, True)
        )

    patterns = [rule for rule in allowing if rule.subject == "command"]
    return not found.is_typing and ruled_lines.is_allowed(patterns, deed.command, fence, may_write)


def applied(context: ToolContext, rules: Sequence[Rule], call: ToolCall, found: Assessment) -> Assessment:
    """The assessment, marked with what a rule demands or allows. Raises ToolError if one denies the call."""
    tool, fence = context.agent.known_tools[call.name], context.fence
    deed = deed_of(tool, call, found)
    holding = [*filter(None, _restrictions(rules, fence, deed))]
    advice = DO_NOT_REPEAT
    if deed.command and fence.path_rules and fence.path_rules.closes_reading:
        try:
            screened = ruled_lines.screened(found.screened or Screened(deed.command), fence)
            found = found if found.is_typing else found._replace(screened=screened)
        except secret_lines.Exposed as exposed:
            if isinstance(exposed, ruled_lines.Unscreened) and not holding:
                advice = f"It could show {fence.shown(str(exposed))}. {_PLAINER}"
            holding += filter(None, [fence.rule_for(str(exposed), "read")])
    if denial := next((rule for rule in holding if rule.effect == "deny"), None):
        context.denials.append(call.name)
        raise ToolError(f"Refused by {denial.cited}. {advice}")
    # A rule in doubt about every tool need not ask about a todo list.
    if asking := [rule for rule in holding if not (rule.tools == ("*",) and tool.assess is harmless)]:
        return found.asked_for_by(asking[0].cited)
    return found._replace(is_allowed=_is_allowed(context, rules, tool, deed, found))
