"""Turns a call's arguments into what is judged and run: the line, its folder and its time."""

from __future__ import annotations

import os
import re
import shlex

from crystalcode.base.errors import ToolError
from crystalcode.conversation import Json
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.shell import assessment
from crystalcode.engine.tool import ToolContext

_NOT_IN_PLAN = (
    "Nothing ran: this mode takes only lines that read inside the workspace, made of programs such as "
    "git log, git diff, ls, cat and rg, with no $, ~, loop or redirection to a file. Use the other tools."
)


def assess(context: ToolContext, arguments: Json, needs_more: str = "", is_task: bool = False) -> Assessment:
    command, folder = arguments["command"], _folder(context, arguments.get("workdir") or ".")
    if folder and command.strip():  # As a `cd`, it is judged and granted like any other.
        is_list = re.search(r"[;\n]|\|\||(?<![&>])&(?![&>])|^\s*#", command)
        command = f"cd {shlex.quote(folder)}{';' if is_list else ' &&'} {command}"
    outside, port = arguments.get("outsideSandbox", False), arguments.get("port", 0)
    asked = assessment.Asked(command, outside, port, needs_more, is_task)
    found = assessment.assess(context.agent.shell, context.fence, context.settings, asked)
    if context.agent.only_plans and (found.risk, found.sandbox) != (Risk.READ, "read-only"):
        raise ToolError(_NOT_IN_PLAN)
    return found._replace(workdir=folder)


def _folder(context: ToolContext, given: str) -> str:
    """Empty for the workspace itself."""
    if given == ".":
        return ""
    if not os.path.isdir(folder := context.fence.resolve(given)):
        raise ToolError(f"Nothing ran: the workdir {given} is no directory. Name one that exists, or none.")
    return "" if folder == context.fence.workspace else folder


def command_to_run(approved: Assessment) -> str:
    return approved.screened.command if approved.screened else approved.fingerprint


def ceiling(settings: Settings) -> float | None:
    """The longest that a call may ask to wait."""
    seconds: float | None = settings.background_timeout
    return settings.bash_timeout if settings.is_chosen(Settings.bash_timeout) else seconds


def seconds_for(settings: Settings, asked: float | None) -> float | None:
    """The time that a command gets; None for no limit."""
    usual: float | None = settings.bash_timeout
    return min(asked, ceiling(settings) or asked) if asked and asked > 0 else usual
