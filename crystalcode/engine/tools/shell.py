"""`bash`: one command, waited for."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import some
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.events import ToolOutput
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.tool import BOOLEAN, STRING, WORK, AgentView, Tool, ToolContext, schema

_LIVE_SECONDS = 0.05
# Room in a result for our own remarks around the output.
_REMARK_CHARACTERS = 300
_SANDBOX_REMARK_CHARACTERS = 1500
_DENIAL = "(?i)permission denied|operation not permitted|could not resolve|name resolution|bad system call"
_LIMITS = {
    "workspace": "writes only in the workspace, granted directories and $TMPDIR",
    "read-only": "writes only in $TMPDIR, reads only the workspace, granted and system directories",
}


def run(context: ToolContext, command: str, level: str = "off", is_literal: bool = False) -> str:
    """Runs a command and waits for it. The operator's own run with no level."""
    shell = context.agent.shell
    guard = shell.sandbox(context.fence).guard if level == "workspace" else shell.guard
    with guard.running(confined=level != "off") if guard else nullcontext():
        return _wait(context, command, level, is_literal)


def _wait(context: ToolContext, command: str, level: str, is_literal: bool) -> str:
    from crystalcode.engine.shell.capture import Capture

    remarks = _REMARK_CHARACTERS if level == "off" else min(_SANDBOX_REMARK_CHARACTERS, context.room() // 2)
    capture, seconds = Capture(context.room() - remarks), context.settings.bash_timeout
    process = context.agent.shell.start(command, context.fence, level, is_literal)
    told_at, untold = time.monotonic(), False

    def take(chunk: bytes) -> None:
        nonlocal told_at, untold
        capture.add(chunk)
        untold |= bool(chunk)
        if untold and time.monotonic() - told_at >= _LIVE_SECONDS:
            told_at, untold = time.monotonic(), False
            context.agent.emit(ToolOutput(capture.tail()))

    ending = process.run(take, seconds, context.cancel)
    if ending == "timed out":
        status = f"Killed after {seconds} seconds. Use bash_start for long commands. Output so far:"
    elif ending == "stopped":
        status = "Interrupted before it finished. Output so far:"
    else:
        status = f"exit {process.exit_code}"
    result = f"{status}\n{capture.text(context.agent.masker)}"
    if ending != "exited" or process.exit_code:
        raise ToolError(result)
    return result


def _run_approved(context: ToolContext, arguments: Json) -> str:
    assessment = context.approved
    try:
        result = run(context, command_to_run(assessment), level_of(assessment), assessment.is_literal)
    except ToolError as error:
        hint = _hint(context, assessment, str(error))
        said = without_project_secrets(context, assessment, str(error))
        raise ToolError(f"{said}{hint}{left_out(assessment)}{settled(context)}") from None
    return without_project_secrets(context, assessment, result) + left_out(assessment) + settled(context)


def without_project_secrets(context: ToolContext, assessment: Assessment, output: str) -> str:
    """Any program may load a secret file.

    What it prints of one is shown only if the user has allowed that.
    """
    if assessment.secret or context.settings.approval == "full":
        return output
    from crystalcode.engine.workspace.secrets import project

    return project.masked(
        output, context.fence.workspace, from_git=bool(re.search(r"\bgit\b", assessment.fingerprint))
    )


def command_to_run(assessment: Assessment) -> str:
    return assessment.screened.command if assessment.screened else assessment.fingerprint


def left_out(assessment: Assessment) -> str:
    names = assessment.screened.left_out if assessment.screened else ()
    return f"\n[Not searched, secret: {some(names)}]" if names else ""


def _hint(context: ToolContext, assessment: Assessment, output: str) -> str:
    """A denial looks like any other failure, and a model would try one way round it after another."""
    if level_of(assessment) == "off" or not re.search(_DENIAL, output):
        return ""
    if assessment.risk == Risk.READ and context.settings.sandbox != "read-only":
        return "\n[Taken for reading, it ran read-only. If it needs more, start the line with `command `.]"
    from crystalcode.engine.shell.sandbox import levels

    frozen = levels.frozen(context.agent.shell, context.fence) if assessment.sandbox == "workspace" else ""
    advice = "If the task needs it, repeat it with outsideSandbox."
    return "\n[" + " ".join(filter(None, ("The sandbox may have refused this.", frozen, advice))) + "]"


def settled(context: ToolContext) -> str:
    """Asks about protected files that confined commands changed, and gives the outcome."""
    if not (guard := context.agent.shell.guard):
        return ""
    from crystalcode.engine.approvals import protected_changes

    return protected_changes.settle(context, guard)


def assess_command(context: ToolContext, arguments: Json) -> Assessment:
    from crystalcode.engine.shell.assessment import assess

    outside = arguments.get("outsideSandbox", False)
    return assess(context.agent.shell, context.fence, context.settings, arguments["command"], outside)


def level_of(assessment: Assessment) -> str:
    return "off" if assessment.sandbox == "outside" else assessment.sandbox


def _limits(agent: AgentView) -> str:
    return (
        f" It runs in a sandbox: {_LIMITS.get(agent.settings.sandbox)}; no credentials, network or "
        "localhost. If it needs more, set outsideSandbox, which asks the user."
    )


def with_a_way_out(more: Callable[[AgentView], str], tool: Tool) -> Tool:
    """The tool with the argument by which a call may ask to leave the sandbox."""
    parameters = schema({"command": STRING}, outsideSandbox=BOOLEAN)
    return tool._replace(spec=tool.spec._replace(parameters=parameters), more=more)


def _sleeps_for_a_task(agent: AgentView, arguments: Json) -> bool:
    has_task = any(task.state == "running" for task in agent.shell.tasks.values())
    return has_task and re.search(r"\bsleep \d", str(arguments.get("command"))) is not None


def command_of(arguments: Json) -> str:
    return str(arguments["command"])


TOOLS = (
    Tool(
        ToolSpec(
            "bash",
            "Run a shell command in the workspace; returns `exit N` and the output. Each call is a new shell "
            "with no input or terminal. Long output keeps its start and end.",
            schema({"command": STRING}),
        ),
        command_of,
        assess_command,
        _run_approved,
        modes=WORK,
        kind="command",
        in_sandbox=partial(with_a_way_out, _limits),
        writes=True,
        waits=_sleeps_for_a_task,
    ),
)
