"""What extensions may know and use of the session that loads them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from crystalcode.engine.tool import AgentView, Tool

if TYPE_CHECKING:
    from crystalcode.engine.extensions.python_runner import PythonRunner


class Host(AgentView, Protocol):
    """What a tool sees of the main agent, and three things more."""

    @property
    def runner(self) -> PythonRunner: ...

    def offer(self, tools: Sequence[Tool]) -> list[Tool]:
        """Replaces all but the built-in tools. Returns those whose names were taken."""

    def refresh(self) -> None:
        """Has the prompt built again."""
