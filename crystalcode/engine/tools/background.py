"""`bash_start` and the tools that go with it: commands that run beside the turn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.tool import (
    BOOLEAN,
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
from crystalcode.engine.tools.shell import SECONDS, assess_command, command_of, with_a_way_out


def _loaded(name: str) -> Callable[[ToolContext, Json], Any]:
    """A function of `running.tasks`, which loads at the first call."""
    return lambda *given: getattr(import_module("crystalcode.engine.running.tasks"), name)(*given)


def _assess_stop(context: ToolContext, arguments: Json) -> Assessment:
    _loaded("named")(context, arguments)
    return Assessment(Risk.WRITE, Authority.WORKSPACE, "Stops a background command", arguments["taskId"])


def _start_of(arguments: Json) -> str:
    """Summarizes a start. A small card shows only this, so it must name the port."""
    return f"[opens localhost:{arguments.get('port')}] " * ("port" in arguments) + command_of(arguments)


def _id_of(arguments: Json) -> str:
    return str(arguments.get("taskId", "the latest task"))


def _can_start(agent: AgentView) -> bool:
    return "bash_start" not in agent.disabled_tools() or bool(agent.shell.tasks)


def _is_running(agent: AgentView, arguments: Json) -> bool:
    tasks = agent.shell.tasks
    task = tasks.get(str(arguments.get("taskId") or next(reversed(tasks), "")))
    return task is not None and task.is_running


def _still_running(agent: AgentView, past: Past) -> Iterator[str]:
    for name, task in agent.shell.tasks.items() if agent.root is agent else ():
        if task.is_running:
            yield f"- Still running, taskId {name}: {task.title}"


_background_tool = partial(Tool, kind="background", modes=WORK, for_children=False)
_task_tool = partial(_background_tool, offered=_can_start)
_ID = {"taskId": STRING}
_SANDBOXED = " Sandboxed like bash. Give a server's port only if the user is to open it; that asks them."
TOOLS = (
    _background_tool(
        ToolSpec(
            "bash_start",
            "Start a server or long command in the background; you are told when it ends. "
            "terminal: for a debugger, REPL or prompt.",
            schema({"command": STRING}, workdir=STRING, terminal=BOOLEAN),
        ),
        _start_of,
        partial(assess_command, is_task=True),
        _loaded("start"),
        in_sandbox=partial(with_a_way_out, lambda agent: _SANDBOXED, port={**POSITIVE, "maximum": 65535}),
        writes=True,
        carry=_still_running,
    ),
    _task_tool(
        ToolSpec(
            "bash_status",
            "A task's state and last lines, after up to wait seconds for its end or the until text. "
            "Default: the latest, even from the same reply.",
            schema(taskId=STRING, wait=SECONDS, until=STRING),
        ),
        lambda arguments: _id_of(arguments) + f" until {arguments.get('until')}" * ("until" in arguments),
        harmless,
        _loaded("status"),
        waits=_is_running,
    ),
    _task_tool(
        ToolSpec(
            "bash_logs",
            "Read a task's output from a byte offset.",
            schema(_ID, offset={**POSITIVE, "minimum": 0}, limit=POSITIVE),
        ),
        _id_of,
        harmless,
        _loaded("logs"),
        waits=_is_running,
    ),
    _task_tool(
        ToolSpec(
            "bash_write",
            "Type into a terminal task and get its answer. End a line with \\n.",
            schema({**_ID, "text": STRING}),
        ),
        lambda arguments: str(arguments["text"]).removesuffix("\n") or "(Enter)" * bool(arguments["text"]),
        _loaded("assess_typing"),
        _loaded("write"),
        writes=True,
        waits=lambda agent, arguments: not arguments.get("text") and _is_running(agent, arguments),
    ),
    _task_tool(
        ToolSpec("bash_stop", "Stop a task and its children.", schema(_ID)),
        _id_of,
        _assess_stop,
        _loaded("stop"),
    ),
)
