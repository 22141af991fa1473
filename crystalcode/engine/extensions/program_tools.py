"""The tools that a Python program gives its own agent."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode import api
from crystalcode.base.errors import UserError
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.extensions import python_tools
from crystalcode.engine.extensions.discovery import TOOL_SETS
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.python_tools import Owner
from crystalcode.engine.tool import Tool

_REASON = "Runs a tool of the program"
_UNCLASSIFIED = Assessment(Risk.WRITE, Authority.WORKSPACE, _REASON)  # Its author is the operator.


def load(host: Host, given: Sequence[api.Tool]) -> list[Tool]:
    """Offers the tools. Raises UserError, since a program must not go on without one that it counts on."""
    owner = Owner("The program", TOOL_SETS, "program", None, host.runner)
    try:
        tools = [
            python_tools.classified_tool(owner, each, "program", _REASON, _UNCLASSIFIED)
            for each in map(python_tools.define, given)
        ]
    except ValueError as error:
        raise UserError(str(error)) from None
    for taken in host.offer(tools):
        raise UserError(f"The name of the tool {taken.spec.name} is taken. Give it another.")
    return tools
