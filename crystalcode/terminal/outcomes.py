"""How much to show of a call's result, and its gist: the same on the full screen and in plain lines."""

from __future__ import annotations

import re

from crystalcode.base.wording import counted, one_line
from crystalcode.conversation import ToolResult
from crystalcode.engine import Settings
from crystalcode.engine.contract.events import ToolKind
from crystalcode.engine.contract.operator import DECLINED

TELLING_LINES = 5
_LINE_CHARACTERS = 300
_LAST_LINE_CHARACTERS = 80
_STATUS = r"exit -?\d+|Killed after \S+ seconds|Interrupted before it finished"
_TELLS = (
    r"\s*(FAILED|FAIL\b|ERROR\b|not ok|--- FAIL|[✗✖×●] |panic:|fatal:|error(\[\w+\])?:"
    r"|[\w.]*(Error|Exception)\b)"
    r"|\S+[:(]\d+\S* (- )?(fatal )?error\b|thread .* panicked"
)


def shows_result(settings: Settings, kind: ToolKind, result: ToolResult) -> bool:
    """Whether the settings show this result. A failure is never hidden."""
    always = kind in ("command", "background", "edit", "patch", "task", "question", "plan")
    return not result.ok or (settings.verbose_results and (always or settings.verbose_tools))


def of_command(printed: str) -> tuple[str, str]:
    """How a command's result says that it ended, if it does, and its output."""
    first, _, rest = printed.partition("\n")
    return (
        (status[0], rest.strip("\n")) if (status := re.match(_STATUS, first)) else ("", printed.strip("\n"))
    )


def last_line(output: str) -> str:
    """The last line, which is often the summary, without the rule that a test runner draws around it."""
    line = output.rstrip().rpartition("\n")[2][-_LINE_CHARACTERS:]
    return one_line(re.sub(r"^[=\-_*]{3,} | [=\-_*]{3,}$", "", line), _LAST_LINE_CHARACTERS)


def telling_lines(output: str) -> list[str]:
    """The lines that say why a command failed: its first errors and its last line, or else its end."""
    lines = [line[:_LINE_CHARACTERS] for line in output.split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("[The sandbox refused")]  # A note says that.
    if len(lines) <= TELLING_LINES:
        return lines
    errors = list(dict.fromkeys(line for line in lines[:-1] if re.match(_TELLS, line)))
    return [*errors[: TELLING_LINES - 1], lines[-1]] if errors else lines[-TELLING_LINES:]


def declined(result: ToolResult) -> str:
    """The operator's own refusal in short; empty for any other result."""
    if result.ok or not result.text.startswith(DECLINED):
        return ""
    reason = result.text.partition("Their reason: ")[2]
    return f"declined: {reason}" if reason else "declined"


def found(kind: ToolKind, result: ToolResult) -> str:
    """How much a search found."""
    if kind != "search" or not result.ok:
        return ""
    if result.text.startswith("No "):
        return "nothing"
    lines = [line for line in result.text.split("\n") if line[:1] not in ("", "[", " ") and line != "--"]
    matches = sum(bool(re.match(r"[^:]+:\d+:", line)) for line in lines)
    return counted(matches, "match", "matches") if matches else counted(len(lines), "file")
