"""The tools that a Python program gives its own agent."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from crystalcode import api
from crystalcode.base.errors import UserError
from crystalcode.conversation import Json
from crystalcode.engine import outside_tools
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.extensions import python_tools
from crystalcode.engine.extensions.discovery import TOOL_SETS
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.python_tools import Definition, Owner
from crystalcode.engine.tool import Tool, ToolContext


def _tool(owner: Owner, definition: Definition) -> Tool:
    """Its author is the operator, so its own classification is believed."""
    classifiers, paths = python_tools.own_classifier(owner, definition), definition.paths

    def assess(context: ToolContext, arguments: Json) -> Assessment:
        given = outside_tools.fenced(context, arguments, paths)
        said = next((each.ask(context, definition.spec.name, given) for each in classifiers), None)
        floor = Assessment(*said or (Risk.WRITE, Authority.WORKSPACE), "Runs a tool of the program")
        return outside_tools.with_paths(floor, context, arguments, paths, min(floor.risk, Risk.WRITE))

    return Tool(
        definition.spec,
        outside_tools.summarize,
        assess,
        partial(python_tools.run, owner, definition, paths),
        modes=definition.catalogs,
        shows_images=True,
        parse=outside_tools.parse,
        origin="program",
    )


def load(host: Host, given: Sequence[api.Tool]) -> list[Tool]:
    """Raises UserError, since a program must not go on without a tool that it counts on."""
    owner = Owner("The program", TOOL_SETS, "program", None, host.runner)
    try:
        tools = [_tool(owner, python_tools.define(each)) for each in given]
    except ValueError as error:
        raise UserError(str(error)) from None
    for taken in host.offer(tools):
        raise UserError(f"The name of the tool {taken.spec.name} is taken. Give it another.")
    return tools
