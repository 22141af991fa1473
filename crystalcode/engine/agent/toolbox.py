"""The tools and protocols that a session can use. Built-in ones join as any other would."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.engine.tool import Tool
from crystalcode.engine.tools import (
    background,
    delegation,
    edit,
    finding,
    images,
    listing,
    patch,
    planning,
    read,
    shell,
)
from crystalcode.providers.protocols import PROTOCOLS
from crystalcode.providers.target import Client, ClientFactory, Target

BUILT_IN_PROTOCOLS = (*PROTOCOLS, "script")


class Toolbox:
    """The first to claim a name keeps it."""

    def __init__(self) -> None:
        self.built_in: dict[str, Tool] = {}
        self.tools: dict[str, Tool] = {}
        self.protocols: dict[str, ClientFactory] = {}

    def add_tool(self, tool: Tool) -> None:
        self.built_in[tool.spec.name] = self.tools[tool.spec.name] = tool

    def extend(self, tools: Sequence[Tool]) -> list[Tool]:
        """These replace all but the built-in tools. Returns those whose names were taken."""
        claimed = dict(self.built_in)
        omitted = [tool for tool in tools if claimed.setdefault(tool.spec.name, tool) is not tool]
        claimed["skill"] = claimed.pop("skill")  # It stays last in the list.
        self.tools = claimed
        return omitted

    def add_protocol(self, name: str, factory: ClientFactory) -> bool:
        return self.protocols.setdefault(name, factory) is factory


def _script(target: Target) -> Client:
    from crystalcode.engine.models.script import ScriptClient

    return ScriptClient(target)


def built_in() -> Toolbox:
    registry = Toolbox()
    for module in (read, listing, finding, planning, images, edit, patch, shell, background, delegation):
        for tool in module.TOOLS:
            registry.add_tool(tool)
    for name, factory in {**PROTOCOLS, "script": _script}.items():
        registry.add_protocol(name, factory)
    return registry
