"""Words that every front end uses alike."""

from __future__ import annotations

import re

from crystalcode.conversation import ToolResult, unmarked
from crystalcode.engine.events import Child, Compacted, Retrying, TurnFinished
from crystalcode.engine.tools.tool import counted

SHELL_TOOLS = ("bash", "bash_start", "bash_status", "bash_logs", "bash_stop")
FILE_TOOLS = ("edit", "write", "apply_patch")
_SEQUENCES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"


def printable(text: str) -> str:
    """Without anything that a terminal would obey."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return re.sub(f"{_SEQUENCES}|[{_CONTROLS}]", "", text.replace("\r\n", "\n").replace("\r", "\n"))


def title(name: str) -> str:
    return " ".join(word.capitalize() for word in name.replace("-", "_").split("_") if word)


def one_line(text: str, characters: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= characters else f"{line[: characters - 3]}..."


def abridged(text: str, characters: int) -> str:
    """Its start and its end."""
    if len(text) <= characters:
        return text
    start, end = text[: characters * 2 // 3], text[len(text) - characters // 3 :]
    return f"{start} [{len(text) - characters:,} characters left out] {end}"


def dollars(cost: float) -> str:
    return f"${cost:,.{2 if cost >= 0.1 else 4}f}" if cost else ""


def compacted(event: Compacted) -> str:
    return f"Compacted the context from about {event.tokens_before:,} to {event.tokens_after:,} tokens."


def settled(child: Child, finished: TurnFinished) -> str:
    used = finished.usage[:2] if finished.usage else "??"
    heading = f"[Child {child.id} · {child.agent}]"
    return f"{heading}\n{child.label}: {finished.stop}\nInput {used[0]} / Output {used[1]}"


def excerpt(tool: str, result: ToolResult) -> list[str]:
    """The part of a result that a reader of the trace needs."""
    text = printable(unmarked(result.text)).rstrip("\n")
    lines = text.split("\n") if text else []
    if tool in SHELL_TOOLS:
        head = []
        if lines and re.fullmatch(r"exit -?\d+", lines[0]):
            head = [f"({lines.pop(0)})"]
        omitted = len(lines) - (8 if result.ok else 32)
        if omitted > 0:
            lines[:omitted] = [f"<{omitted} earlier line{'s' * (omitted > 1)} omitted>"]
        return head + lines
    if result.ok and tool not in FILE_TOOLS and len(lines) > 12:
        return [*lines[:12], f"<{counted(len(lines) - 12, 'line').replace(',', '')} omitted>"]
    return lines


def resume_hint(session_id: str, saved: bool) -> str:
    if not saved:
        return f"Session not saved  {session_id}"
    return f"Session saved  {session_id}\nResume with crystal --resume {session_id}\nOr start, then /resume"


def short_count(tokens: int) -> str:
    """Such as `64k` or `1.5m`."""
    for size, unit in ((1_000_000, "m"), (1000, "k")):
        if tokens >= size:
            return f"{tokens / size:.{int(tokens < 10 * size)}f}".removesuffix(".0") + unit
    return str(tokens)


def retrying(event: Retrying) -> str:
    return f"{event.message} Retrying in {round(event.delay_seconds, 1):g}s (attempt {event.attempt})."
