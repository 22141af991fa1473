"""The tools that a session has, built in or from an extension."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.tool import Tool
from crystalcode.engine.tools.table import REPLACEABLE, TOOLS
from crystalcode.providers import wire


def _after_the_sandbox(tool: Tool, sandboxed: Tool) -> Tool:
    """The tool, passing over the sandbox's arguments: a call may have been written while it was still on."""
    needless = sandboxed.spec.parameters["properties"].keys() - tool.spec.parameters["properties"].keys()

    def parse(spec: ToolSpec, text: str) -> Json:
        given = wire.arguments_object(text)
        kept = {name: value for name, value in given.items() if name not in needless}
        return tool.parse(spec, text if len(kept) == len(given) else wire.arguments_text(kept))

    return tool._replace(parse=parse)


class Toolbox:
    """The first to claim a name keeps it, but a replaceable built-in tool gives way."""

    def __init__(self) -> None:
        self.built_in = {tool.spec.name: tool for tool in TOOLS}
        self.tools = dict(self.built_in)
        # Counts changes of the approval mode and the sandbox. They may come from any thread, so each agent
        # looks at it before a request and builds its own prompt again.
        self.rights_revision = 0
        self._lock = threading.Lock()

    def set_sandboxed(self, is_on: bool) -> None:
        with self._lock:
            for tool in TOOLS:
                if tool.in_sandbox:
                    sandboxed = tool.in_sandbox(tool)
                    fitting = sandboxed if is_on else _after_the_sandbox(tool, sandboxed)
                    self.built_in[tool.spec.name] = self.tools[tool.spec.name] = fitting

    def extend(self, tools: Sequence[Tool]) -> list[Tool]:
        """Replaces all but the built-in tools. Returns those whose names were taken."""
        replaced = REPLACEABLE.intersection(tool.spec.name for tool in tools)
        with self._lock:
            claimed = {name: tool for name, tool in self.built_in.items() if name not in replaced}
            omitted = [tool for tool in tools if claimed.setdefault(tool.spec.name, tool) is not tool]
            # Skills come and go with the workspace, so their tool stays last in the list.
            self.tools = dict(sorted(claimed.items(), key=lambda pair: pair[1].kind == "skill"))
        return omitted
