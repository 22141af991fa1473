"""The tools and protocols that a session can use. Built-in ones join as any other would."""

from __future__ import annotations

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
from crystalcode.engine.tools.tool import Tool
from crystalcode.providers.protocols import PROTOCOLS
from crystalcode.providers.target import Client, ClientFactory, Target


class Registry:
    """The first to claim a name keeps it."""

    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}
        self.protocols: dict[str, ClientFactory] = {}

    def add_tool(self, tool: Tool) -> bool:
        return self.tools.setdefault(tool.spec.name, tool) is tool

    def add_protocol(self, name: str, factory: ClientFactory) -> bool:
        return self.protocols.setdefault(name, factory) is factory


def _script(target: Target) -> Client:
    from crystalcode.engine.script import ScriptClient

    return ScriptClient(target)


def built_in() -> Registry:
    registry = Registry()
    for module in (read, listing, finding, planning, images, edit, patch, shell, background, delegation):
        for tool in module.TOOLS:
            registry.add_tool(tool)
    for name, factory in {**PROTOCOLS, "script": _script}.items():
        registry.add_protocol(name, factory)
    return registry
