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
    always = kind in ("command", "background", "edit", "patch", "task", "question", "plan")
    return not result.ok or (settings.verbose_results and (always or settings.verbose_tools))
