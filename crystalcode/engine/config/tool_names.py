"""The names of tools: Claude Code's, as rules, hooks and agents use them, and those of MCP servers' tools."""

from __future__ import annotations

import re
import zlib

MAX_SERVER_NAME_CHARACTERS = 32
MAX_TOOL_NAME_CHARACTERS = 64
# For each, our tools that do its job. The first is its nearest match.
OURS: dict[str, tuple[str, ...]] = {
    "Read": ("read", "view_image", "query"),
    "Write": ("write",),
    "Edit": ("edit", "apply_patch"),
    "MultiEdit": ("edit",),
    "NotebookEdit": ("edit",),
    "Glob": ("glob", "list", "tree"),
    "LS": ("list",),
    "Grep": ("grep", "search"),
    "Bash": ("bash", "bash_start", "bash_write", "bash_status", "bash_logs", "bash_stop"),
    "WebFetch": ("webfetch",),
    "WebSearch": ("websearch",),
    "Agent": ("task",),
    "Task": ("task",),
    "Skill": ("skill",),
    "TodoWrite": ("todowrite",),
    "AskUserQuestion": ("question",),
    "ExitPlanMode": ("propose_plan",),
}
_FOLDED = {name.lower(): tools for name, tools in OURS.items()}


def ours(name: str) -> tuple[str, ...]:
    """The tools that a name stands for, in any letter case. A server's name stands for `*` of its tools."""
    if name.startswith("mcp__") and "*" not in (server := name.split("__")[1]):
        tool = name.removeprefix(f"mcp__{server}").removeprefix("__") or "*"
        here = name_here(server)
        return (f"mcp__{here}__{tool}" if "*" in tool else full_name(here, tool),)
    return _FOLDED.get(name.lower(), (name,))


def theirs(tool: str) -> str:
    return next((name for name, tools in OURS.items() if tool in tools), tool)


def name_here(written: str, is_contested: bool = False) -> str:
    """A name that a tool's name can hold. `_` stands for other characters, as in Claude Code's rules."""
    name = re.sub(r"[^A-Za-z0-9-]+", "_", written)
    is_telling = name.strip("_-") and not (is_contested and name != written)
    if is_telling and len(name) <= MAX_SERVER_NAME_CHARACTERS:
        return name
    checksum = f"-{zlib.crc32(written.encode(errors='replace')) & 0xFFFF:04x}"
    return (name.strip("_-") or "server")[: MAX_SERVER_NAME_CHARACTERS - len(checksum)] + checksum


def full_name(server: str, name: str) -> str:
    """The name that the model sees. A checksum keeps apart those that are too long for providers."""
    whole = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{name}")
    if len(whole) <= MAX_TOOL_NAME_CHARACTERS:
        return whole
    checksum = f"_{zlib.crc32(whole.encode()):08x}"
    return whole[: MAX_TOOL_NAME_CHARACTERS - len(checksum)] + checksum
