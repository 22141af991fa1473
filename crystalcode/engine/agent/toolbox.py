"""The tools that a session has, built in or from an extension."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.engine.tool import Tool
from crystalcode.engine.tools.table import REPLACEABLE, TOOLS


class Toolbox:
    """The first to claim a name keeps it, but a replaceable built-in tool gives way."""

    def __init__(self) -> None:
        self.built_in = {tool.spec.name: tool for tool in TOOLS}
        self.tools = dict(self.built_in)

    def set_sandboxed(self, is_on: bool) -> None:
        for tool in TOOLS:
            if tool.in_sandbox:
                name = tool.spec.name
                self.built_in[name] = self.tools[name] = tool.in_sandbox(tool) if is_on else tool

    def extend(self, tools: Sequence[Tool]) -> list[Tool]:
        """Replaces all but the built-in tools. Returns those whose names were taken."""
        replaced = REPLACEABLE.intersection(tool.spec.name for tool in tools)
        claimed = {name: tool for name, tool in self.built_in.items() if name not in replaced}
        omitted = [tool for tool in tools if claimed.setdefault(tool.spec.name, tool) is not tool]
        # Skills come and go with the workspace, so their tool stays last in the list.
        self.tools = dict(sorted(claimed.items(), key=lambda pair: pair[1].kind == "skill"))
        return omitted
