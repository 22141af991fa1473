"""How much of a tool's result to show. A failure is never hidden."""

from __future__ import annotations

from crystalcode.conversation import ToolResult
from crystalcode.engine import Settings
from crystalcode.engine.contract.events import ToolKind

SWITCHES = {
    name.removeprefix("verbose_"): setting
    for name, setting in vars(Settings).items()
    if name.startswith("verbose_")
}


def shows_result(settings: Settings, kind: ToolKind, result: ToolResult) -> bool:
    always = kind in ("command", "edit", "patch", "task", "question")
    return not result.ok or (settings.verbose_results and (always or settings.verbose_tools))


def folded(settings: Settings, kind: ToolKind, lines: list[str]) -> list[str]:
    """The lines to show of a successful result."""
    hides = kind == "command" and not settings.verbose_commands and len(lines) > 1
    return ["<earlier lines hidden>", lines[-1]] if hides else lines
