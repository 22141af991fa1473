"""Claude Code's names for tools, as rules, hooks and agents use them."""

from __future__ import annotations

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
    """The tools that a name stands for, in any letter case. Any other name stands for itself."""
    return _FOLDED.get(name.lower(), (name,))


def theirs(tool: str) -> str:
    return next((name for name, tools in OURS.items() if tool in tools), tool)
