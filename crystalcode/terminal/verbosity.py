"""How much of a tool's result to show. A failure is never hidden."""

from __future__ import annotations

from crystalcode.conversation import ToolResult
from crystalcode.engine.config.settings import TABLE, Settings
from crystalcode.engine.contract import event_text

SWITCHES = {s.path[0].removeprefix("verbose").lower(): s for s in TABLE if s.path[0].startswith("verbose")}


def shows_result(settings: Settings, tool: str, result: ToolResult) -> bool:
    always = tool in event_text.FILE_TOOLS or tool in event_text.SHELL_TOOLS or tool in ("task", "question")
    return not result.ok or (settings.verbose_results and (always or settings.verbose_tools))


def folded(settings: Settings, tool: str, lines: list[str]) -> list[str]:
    """For a successful result."""
    hides = tool in event_text.SHELL_TOOLS and not settings.verbose_commands and len(lines) > 1
    return ["<earlier lines hidden>", lines[-1]] if hides else lines
