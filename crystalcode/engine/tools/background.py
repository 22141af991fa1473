"""`bash_start`, `bash_status`, `bash_logs` and `bash_stop`: commands that run beside the turn."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError, reason
from crystalcode.base.wording import one_line
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.tool import (
    ECHO_CHARACTERS,
    NOTICE_CHARACTERS,
    POSITIVE,
    STRING,
    WORK,
    AgentView,
    Past,
    Tool,
    ToolContext,
    harmless,
    schema,
)
from crystalcode.engine.tools.shell import (
    assess_command,
    command_of,
    command_to_run,
    explained,
    left_out,
    refusal_in,
    settled,
    with_a_way_out,
    without_project_secrets,
)

if TYPE_CHECKING:
    from crystalcode.engine.shell.sandbox.forwarding import Forwarder
    from crystalcode.engine.shell.tasks import Task

MAX_RUNNING_TASKS = 32
MAX_FINISHED_TASKS = 32


def _start(context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.shell.tasks import Task

    tasks = context.agent.shell.tasks
    finished = [name for name, task in tasks.items() if task.state != "running"]
    if len(tasks) - len(finished) >= MAX_RUNNING_TASKS:
        raise ToolError(f"{MAX_RUNNING_TASKS} tasks are already running. End one with bash_stop first.")
    # Neither an id from before a resume nor another session's saved grant may name a new task.
    name = f"task-{context.agent.thread.log.id[:4]}{context.state.tool_calls}"
    shell, assessment = context.agent.shell, context.approved
    with ExitStack() as undone:
        if port := _opened_port(context):
            undone.callback(port.close)
        process = shell.start(command_to_run(assessment), context.fence, assessment)
        undone.callback(process.kill)
        if shell.guard:
            shell.guard.watch()
        try:
            tasks[name] = Task(assessment, process, context.settings.background_timeout, port)
        except RuntimeError:
            raise ToolError(
                "The system allows no more threads, so it was stopped. End another task first."
            ) from None
        undone.pop_all()
    for old in finished[:-MAX_FINISHED_TASKS]:
        del tasks[old]
    reached = f"\nThe user can reach it at localhost:{assessment.port}." * bool(assessment.port)
    return f"Started. taskId: {name}{reached}{left_out(assessment)}{settled(context)}"


def _opened_port(context: ToolContext) -> Forwarder | None:
    port = context.approved.port
    if not port or context.approved.network:
        return None
    try:
        return context.agent.shell.sandbox(context.fence).forwarder(context.fence, port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else reason(error)
        raise ToolError(
            f"Nothing ran: the user's port {port} cannot be had ({cause}). Use another."
        ) from None


def _refused(context: ToolContext, task: Task) -> str:
    """What the sandbox refused a task that has failed."""
    if task.state != "exited" or not task.process.exit_code:
        return ""
    last = without_project_secrets(context, task.assessment, task.tail(context.agent.masker))
    return explained(context, refusal_in(context, task.assessment, last, failed=True))


def _task(context: ToolContext, arguments: Json) -> Task:
    tasks = context.agent.shell.tasks
    if arguments["taskId"] not in tasks:
        known = f"Known: {', '.join(tasks)}." if tasks else "Tasks end when their session closes."
        raise ToolError(f"There is no task {arguments['taskId'][:ECHO_CHARACTERS]}. {known}")
    return tasks[arguments["taskId"]]


def _logs(context: ToolContext, arguments: Json) -> str:
    task = _task(context, arguments)
    outcome = _refused(context, task) + settled(context)
    room = context.room() - 2 * NOTICE_CHARACTERS - len(outcome)  # One notice before the log, one after.
    text = task.logs(
        arguments.get("offset", 0), min(arguments.get("limit", room), room), context.agent.masker
    )
    return without_project_secrets(context, task.assessment, text) + outcome


def _status(context: ToolContext, arguments: Json) -> str:
    status = (task := _task(context, arguments)).status()
    context.agent.shell.check()  # After the status, so that a task which has ended has been judged.
    return status + _refused(context, task) + settled(context)


def _assess_stop(context: ToolContext, arguments: Json) -> Assessment:
    _task(context, arguments)
    return Assessment(Risk.WRITE, Authority.WORKSPACE, "Stops a background command", arguments["taskId"])


def _stop(context: ToolContext, arguments: Json) -> str:
    _task(context, arguments).stop()
    return _status(context, arguments)


def _start_of(arguments: Json) -> str:
    """A small card shows only this, and it must name the port."""
    return f"[opens localhost:{arguments.get('port')}] " * ("port" in arguments) + command_of(arguments)


def _id_of(arguments: Json) -> str:
    return str(arguments["taskId"])


def _can_start(agent: AgentView) -> bool:
    return "bash_start" not in agent.disabled_tools() or bool(agent.shell.tasks)


def _is_running(agent: AgentView, arguments: Json) -> bool:
    task = agent.shell.tasks.get(str(arguments.get("taskId")))
    return task is not None and task.state == "running"


def _still_running(agent: AgentView, past: Past) -> Iterator[str]:
    for name, task in agent.shell.tasks.items() if agent.root is agent else ():
        if task.state == "running":
            yield f"- Still running, taskId {name}: {one_line(task.assessment.fingerprint)}"


_background_tool = partial(Tool, kind="command", modes=WORK, for_children=False)
_ID = {"taskId": STRING}
_SANDBOXED = " Sandboxed like bash. Give a server's port only if the user is to open it; that asks them."
TOOLS = (
    _background_tool(
        ToolSpec(
            "bash_start",
            "Start a server, watcher or long command in the background; returns its taskId.",
            schema({"command": STRING}),
        ),
        _start_of,
        assess_command,
        _start,
        in_sandbox=partial(with_a_way_out, lambda agent: _SANDBOXED, port={**POSITIVE, "maximum": 65535}),
        writes=True,
        carry=_still_running,
    ),
    _background_tool(
        ToolSpec("bash_status", "Show a background task's state and exit code.", schema(_ID)),
        _id_of,
        harmless,
        _status,
        offered=_can_start,
        waits=_is_running,
    ),
    _background_tool(
        ToolSpec(
            "bash_logs",
            "Read a background task's output from a byte offset; pass next_offset to read on.",
            schema(_ID, offset={**POSITIVE, "minimum": 0}, limit=POSITIVE),
        ),
        _id_of,
        harmless,
        _logs,
        offered=_can_start,
        waits=_is_running,
    ),
    _background_tool(
        ToolSpec("bash_stop", "Stop a background task and its children.", schema(_ID)),
        _id_of,
        _assess_stop,
        _stop,
        offered=_can_start,
    ),
)
