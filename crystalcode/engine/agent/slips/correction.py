"""Corrects one call: its tool's name, then its arguments' names, their values, and its paths."""

from __future__ import annotations

import re
from typing import Any

from crystalcode.conversation import Item, Json, Message, ToolCall, ToolSpec
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.slips import lookalikes, names, other_agents, values
from crystalcode.providers import wire

_WRAPPERS = ("arguments", "parameters", "input", "args")


def corrected(agent: Agent, call: ToolCall) -> ToolCall:
    """A call that needs nothing keeps its arguments as they were written."""
    tools = agent.known_tools
    name = names.tool_meant(call.name, tools)
    if name != call.name and names.key(call.name) in map(names.key, agent.disabled_tools() - tools.keys()):
        name = call.name  # The user has disabled it, so it must not run as one of ours.
    if name not in tools:
        return call._replace(name=names.well_formed(name))
    written = wire.arguments_object(call.arguments)
    given = _unwrapped(tools[name].spec, written or _read(tools[name].spec, call.arguments))
    if given is None:
        return call._replace(name=name)
    if (unpack := tools[name].unpack) and (inner := unpack(agent, given)):
        return corrected(agent, call._replace(name=inner[0], arguments=inner[1]))
    if not tools[name].origin:
        name, given = other_agents.translated(agent, name, given)
    given = values.fitted(tools[name].spec.parameters, given, is_own=not tools[name].origin)
    if not tools[name].origin or tools[name].is_bundled:
        given = lookalikes.with_real_paths(agent, name, given)
    text = wire.arguments_text(given)
    is_unchanged = text == wire.arguments_text(written) and (written or not call.arguments.strip())
    return call._replace(name=name, arguments=call.arguments if is_unchanged else text)


def with_plan_as_answer(agent: Agent, items: tuple[Item, ...]) -> tuple[Item, ...]:
    """With nobody to approve it, a plan that a model proposes out of habit is its answer."""
    call, *others = (item for item in items if isinstance(item, ToolCall))
    tool, plan = agent.known_tools.get(call.name), wire.arguments_object(call.arguments).get("plan")
    if others or not (tool and tool.kind == "plan" and agent.only_plans and isinstance(plan, str)):
        return items
    gap = "\n\n" * any(isinstance(item, Message) for item in items)
    return (*(item for item in items if item is not call), Message("assistant", gap + plan))


def _read(spec: ToolSpec, text: str) -> Any:
    """Arguments that are not simply a JSON object: none, free text, or an object in quotes or a fence."""
    bare = re.sub(r"\A\s*```\w*|(```|<\|[^<>]*\|>|</tool_call>)\s*\Z", "", text).strip()
    try:
        value = wire.arguments_value(bare or "{}")
    except ValueError:
        return {spec.text_argument: text} if spec.text_argument and bare[:1] not in '{"' else None
    if isinstance(value, str):
        return wire.arguments_object(value) or ({spec.text_argument: value} if spec.text_argument else None)
    return {} if value is None else value


def _unwrapped(spec: ToolSpec, given: Any) -> Json | None:
    if not isinstance(given, dict):
        return None
    properties = spec.parameters["properties"]
    for wrapper in _WRAPPERS:
        inner = given.get(wrapper)
        if (
            properties
            and wrapper not in properties
            and given.keys() - {"name"} == {wrapper}
            and isinstance(inner, dict)
        ):
            return inner
    return given
