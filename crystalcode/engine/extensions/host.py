"""What extensions may know and use of the session that loads them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from crystalcode.conversation import Cancel, Json
from crystalcode.engine.approvals.rulebook import Rulebook
from crystalcode.engine.tool import AgentView, Tool

if TYPE_CHECKING:
    from crystalcode.engine.extensions.python_runner import PythonRunner


class Host(AgentView, Protocol):
    """What a tool sees of the main agent, and a few things more."""

    @property
    def runner(self) -> PythonRunner: ...

    @property
    def rules(self) -> Rulebook: ...

    @property
    def claude_config(self) -> bool | None:
        """What a flag has answered for the code in other agents' files."""

    @property
    def given_servers(self) -> Sequence[tuple[str, Json]]:
        """The MCP servers that an editor has given, for this session only."""

    def running_hooks(self, agent: AgentView, cancel: Cancel) -> AbstractContextManager[None]:
        """What commands change in the block, as a formatter does, is the turn's own."""

    def offer(self, tools: Sequence[Tool]) -> list[Tool]:
        """Replaces all but the built-in tools. Returns those whose names were taken."""

    def refresh(self) -> None:
        """Has the prompt built again."""
