"""`bash`: one command, waited for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment
from crystalcode.engine.tool import (
    BOOLEAN,
    MAX_OUTPUT_CHARACTERS,
    STRING,
    AgentView,
    Tool,
    ToolContext,
    schema,
)

SECONDS: Json = {"type": "number"}
_LIMITS = {
    "workspace": "writes only in the workspace, granted directories and $TMPDIR",
    "read-only": "writes only in $TMPDIR, reads only the workspace, granted and system directories",
}
_IN_PLAN = " In this mode it runs only plain lines that read in the workspace, such as git log, ls or rg."


def assess_command(context: ToolContext, arguments: Json, is_task: bool = False) -> Assessment:
    from crystalcode.engine.running import judging

    return judging.assess(context, arguments, is_task=is_task)


def _run(context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.running import foreground

    return foreground.run_approved(context, arguments)


def _is_offered(agent: AgentView) -> bool:
    if not agent.only_plans:
        return True
    from crystalcode.engine.shell.sandbox import probe

    return bool(probe.support().abi)


def _limits(agent: AgentView) -> str:
    if agent.only_plans:
        return _IN_PLAN
    if agent.settings.sandbox == "off":
        return ""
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
    has_task = any(task.is_running for task in agent.shell.tasks.values())
    return has_task and "sleep " in str(arguments.get("command"))


def command_of(arguments: Json) -> str:
    folder = arguments.get("workdir", ".")
    return f"cd {folder} && " * (folder not in ("", ".")) + str(arguments["command"])


TOOLS = (
    Tool(
        ToolSpec(
            "bash",
            "Run a shell command; returns `exit N` and the output. Each call is a new shell with no input. "
            "timeout is in seconds. Long output is saved to a file, so do not pipe it to tail.",
            schema({"command": STRING}, timeout=SECONDS, workdir=STRING),
        ),
        command_of,
        assess_command,
        _run,
        kind="command",
        offered=_is_offered,
        more=_limits,
        in_sandbox=partial(with_a_way_out, _limits),
        writes=True,
        waits=_sleeps_for_a_task,
        overlaps=True,
        own_room=MAX_OUTPUT_CHARACTERS + 2000,  # Its remarks come on top of its output.
    ),
)
