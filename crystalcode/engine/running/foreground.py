"""Runs a command and waits for it, unless the user sends it to the background."""

from __future__ import annotations

import time
from contextlib import nullcontext

from crystalcode.base.errors import ToolError
from crystalcode.conversation import Json
from crystalcode.engine.contract.events import ToolOutput
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.running import judging, remarks, tasks
from crystalcode.engine.shell import hazards
from crystalcode.engine.shell.output import Output
from crystalcode.engine.shell.processes import Ending, Process
from crystalcode.engine.tool import Reassessed, ToolContext

_LIVE_SECONDS = 0.05
_LIVE_CHARACTERS, _LIVE_LINES = 4096, 50
# Room in a result for our own remarks around the output.
_REMARK_CHARACTERS = 300
_SANDBOX_REMARK_CHARACTERS = 1500


def run_approved(context: ToolContext, arguments: Json) -> str:
    approved, failed = context.approved, False
    try:
        said = run(context, judging.command_to_run(approved), approved, arguments.get("timeout"))
    except ToolError as error:
        said, failed = str(error), True
    refusal = remarks.refusal_in(context, approved, said, failed)
    has_more = context.settings.sandbox != "read-only" and not context.agent.only_plans
    if refusal and not refusal.is_final and approved.risk == Risk.READ and has_more:
        # It could change nothing, so it may simply run again as any other command would.
        raise Reassessed(judging.assess(context, arguments, needs_more=refusal.what))
    result = (
        said + remarks.explained(context, refusal) + remarks.left_out(approved) + remarks.settled(context)
    )
    if failed:
        raise ToolError(result)
    return result


def run(
    context: ToolContext,
    command: str,
    approved: Assessment | None = None,
    asked: float | None = None,
    is_check: bool = False,
) -> str:
    """Gives the result, or raises ToolError with it. The operator's own command has no assessment."""
    shell, is_confined = context.agent.shell, bool(approved and approved.is_confined)
    guard = (
        shell.sandbox(context.fence).guard if approved and approved.sandbox == "workspace" else shell.guard
    )
    output, seconds = (
        remarks.output_for(context.agent, approved),
        judging.seconds_for(context.settings, asked),
    )
    with guard.running(is_confined) if guard else nullcontext():
        process = shell.start(command, context.fence, approved)
        ending = _wait(context, process, output, seconds, may_leave=not is_check)
    if ending == "left":
        name = tasks.adopt(
            context, approved or hazards.plain(command)._replace(sandbox="off"), process, output
        )
        lines = shell.tasks[name].last_lines()
        return f"The user sent it to the background, where it runs on. taskId: {name}\nLast lines:\n{lines}"
    output.settle(is_last=True)
    status = f"exit {process.exit_code}"
    if ending == "timed out":
        is_most = seconds == judging.ceiling(context.settings)
        advice = "That is the limit, so use" if is_most else "If it needs longer, give a timeout or use"
        advice = "" if is_check else f"{advice} bash_start. "
        status = f"Killed after {seconds:g} seconds. {advice}Output so far:"
    elif ending == "stopped":
        status = "Interrupted before it finished. Output so far:"
    spared = min(_SANDBOX_REMARK_CHARACTERS, context.room() // 2) if is_confined else _REMARK_CHARACTERS
    result = f"{status}\n{output.text(min(context.room(), context.result_characters - spared))}"
    if ending != "exited" or process.exit_code:
        raise ToolError(result)
    return result


def _wait(
    context: ToolContext, process: Process, output: Output, seconds: float | None, may_leave: bool
) -> Ending:
    told_at = time.monotonic()

    def take(chunk: bytes) -> None:
        nonlocal told_at
        output.add(chunk)
        if output.changed_at > told_at and time.monotonic() - told_at >= _LIVE_SECONDS:
            told_at = time.monotonic()
            context.agent.emit(ToolOutput(output.tail(_LIVE_CHARACTERS, _LIVE_LINES), context.call_id))

    may_leave &= context.agent.root is context.agent  # A child agent could not follow a task.
    with context.agent.shell.waiting() if may_leave else nullcontext() as leave:
        return process.run(take, seconds, context.cancel, leave)
