"""`bash`: one command, waited for."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import some
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.events import ToolOutput
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.tool import BOOLEAN, STRING, WORK, AgentView, NeedsMore, Tool, ToolContext, schema

if TYPE_CHECKING:
    from crystalcode.engine.shell.processes import Process
    from crystalcode.engine.shell.sandbox.refusals import Refusal

_LIVE_SECONDS = 0.05
# Room in a result for our own remarks around the output.
_REMARK_CHARACTERS = 300
_SANDBOX_REMARK_CHARACTERS = 1500
_LIMITS = {
    "workspace": "writes only in the workspace, granted directories and $TMPDIR",
    "read-only": "writes only in $TMPDIR, reads only the workspace, granted and system directories",
}


def run(context: ToolContext, command: str, approved: Assessment | None = None) -> str:
    """Runs a command and waits for it. The operator's own has no assessment."""
    shell, is_confined = context.agent.shell, bool(approved and approved.is_confined)
    guard = (
        shell.sandbox(context.fence).guard if approved and approved.sandbox == "workspace" else shell.guard
    )
    remarks = min(_SANDBOX_REMARK_CHARACTERS, context.room() // 2) if is_confined else _REMARK_CHARACTERS
    with guard.running(is_confined) if guard else nullcontext():
        return _wait(context, shell.start(command, context.fence, approved), context.room() - remarks)


def _wait(context: ToolContext, process: Process, room: int) -> str:
    from crystalcode.engine.shell.capture import Capture

    capture, seconds = Capture(room), context.settings.bash_timeout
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
    assessment, failed = context.approved, False
    try:
        said = run(context, command_to_run(assessment), assessment)
    except ToolError as error:
        said, failed = str(error), True
    said = without_project_secrets(context, assessment, said)
    refusal = refusal_in(context, assessment, said, failed)
    if (
        refusal
        and not refusal.is_final
        and assessment.risk == Risk.READ
        and context.settings.sandbox != "read-only"
    ):
        # It could change nothing, so it may simply run again as any other command would.
        raise NeedsMore(assess_command(context, arguments, needs_more=refusal.what))
    result = said + explained(context, refusal) + left_out(assessment) + settled(context)
    if failed:
        raise ToolError(result)
    return result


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


def refusal_in(context: ToolContext, assessment: Assessment, output: str, failed: bool) -> Refusal | None:
    if not assessment.is_confined:
        return None
    return context.agent.shell.sandbox(context.fence).refusal(context.fence, assessment, output, failed)


def explained(context: ToolContext, refusal: Refusal | None) -> str:
    """Tells the user, and gives the words for a model, which would try one way round after another."""
    if not refusal:
        return ""
    told = context.agent.shell.sandbox(context.fence).told
    if refusal.what not in told and (refusal.is_sure or refusal.way_out):
        told.add(refusal.what)
        allow = f"To allow it: {refusal.way_out}" if refusal.way_out else "You can run it yourself with !"
        context.agent.note(context.agent.masker.masked(f"{refusal.what} {allow}"))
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


def assess_command(context: ToolContext, arguments: Json, needs_more: str = "") -> Assessment:
    from crystalcode.engine.shell.assessment import Asked, assess

    outside, port = arguments.get("outsideSandbox", False), arguments.get("port", 0)
    asked = Asked(arguments["command"], outside, port, needs_more)
    return assess(context.agent.shell, context.fence, context.settings, asked)


def _limits(agent: AgentView) -> str:
    closed = "" if agent.settings.sandbox_network else ", network or the user's local services"
    return (
        f" It runs in a sandbox: {_LIMITS.get(agent.settings.sandbox)}; no credentials{closed}. "
        "If it needs more, set outsideSandbox, which asks the user."
    )


def with_a_way_out(more: Callable[[AgentView], str], tool: Tool, **further: Json) -> Tool:
    """The tool with the arguments by which a call may ask for more than the sandbox gives."""
    known = tool.spec.parameters
    parameters = {**known, "properties": {**known["properties"], "outsideSandbox": BOOLEAN, **further}}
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
