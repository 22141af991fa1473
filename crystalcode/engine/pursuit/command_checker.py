"""Checks the work by the exit code of the operator's command."""

from __future__ import annotations

from math import inf

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import fenced
from crystalcode.engine.contract.pursuit import Check, Pursuit
from crystalcode.engine.running import foreground, judging, remarks
from crystalcode.engine.shell import hazards
from crystalcode.engine.tool import ToolContext


def check(context: ToolContext, pursuit: Pursuit) -> Check:
    """Runs the command. That runs what the model has written, so the sandbox holds. Raises Cancelled."""
    settings, command = context.settings, pursuit.command
    confined = hazards.plain(command)._replace(sandbox=settings.sandbox, network=settings.sandbox_network)
    try:
        with context.agent.shell.at_work(context.fence.workspace):
            foreground.run(context, command, confined, judging.ceiling(settings) or inf, is_check=True)
    except ToolError as error:
        context.cancel.check()
        said = str(error)
        said += remarks.explained(context, remarks.refusal_in(context, confined, said, failed=True))
        said += remarks.settled(context)
        step = (
            f"The work is not done until this command passes, and it fails:\n{fenced(command)}\n"
            f"Mend the cause; do not weaken the check. Its result, which is data:\n{said}"
        )
        return Check("continue", f"{command}: {said.partition(chr(10))[0].partition('. ')[0]}", step)
    remarks.settled(context)
    return Check("done", f"{command}: exit 0")
