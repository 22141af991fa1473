"""Custom modes and agents: a prompt, a list of tools, and for an agent a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.setting import NEAREST_TOOLS, AuxiliarySettings, Setting, agent_settings
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import manifests
from crystalcode.engine.library.manifests import AGENTS, Kind, ManifestEntry

AGENT_FIELDS = agent_settings("")  # As they stand in an agent.json.


class AgentFile(Record):
    """What a Markdown agent says besides its prompt and its tools."""

    path: str
    denied: tuple[str, ...]  # Tools.
    only: tuple[str, ...]  # If its list narrows a tool, as `Bash(git *)` does: that list, as rules.
    never: tuple[str, ...]  # Rules for calls that it may not make.
    model: str
    effort: str
    max_turns: int | None
    skills: tuple[str, ...]
    has_work_tree: bool
    unsupported: tuple[str, ...]  # Its fields that have no effect.


def is_named(tool: str, names: tuple[str, ...]) -> bool:
    """A name may end in `*`, and that of an MCP server stands for all its tools."""
    return any(
        tool == name
        or (name.endswith("*") and tool.startswith(name[:-1]))
        or (name.startswith("mcp__") and name.count("__") == 1 and tool.startswith(f"{name}__"))
        for name in names
    )


class Role(Record):
    name: str
    description: str
    prompt: str  # The name of a prompt, or for a custom role its text.
    tools: tuple[str, ...] | None = None  # None for all that its base offers.
    entry: ManifestEntry | None = None
    model: AuxiliarySettings = AGENT_FIELDS
    reads_only: bool = False
    file: AgentFile | None = None

    @property
    def title(self) -> str:
        return self.name if self.entry or self.file else self.name.capitalize()

    @property
    def base(self) -> str:
        """The built-in mode whose tools it draws on, and whose switches hold for it."""
        return "plan" if self.reads_only else "work"

    def stored(self, setting: Setting[Any] | None, settings: Settings) -> Any:
        """A member of `model`: from a custom agent's manifest, or for a built-in one from config.json."""
        if setting is None or self.file:
            return None
        return setting.find(self.entry.root) if self.entry and self.entry.root else settings[setting]


MODES = {
    "plan": Role("plan", "Reads and plans", "plan", reads_only=True),
    "work": Role("work", "Reads, edits and runs", "work"),
}
REVIEW = Role("review", "Reviews a change", "commands/review", reads_only=True)
BUILT_IN_AGENTS = {
    "general": Role("general", "Any self-contained task", "agents/general", model=Settings.general_agent),
    "explore": Role(
        "explore",
        "Finds things out; only reads",
        "agents/plan",
        model=Settings.explore_agent,
        reads_only=True,
    ),
    "work": Role("work", "Makes and checks one defined change", "agents/work", model=Settings.work_agent),
}


def _role(
    kind: Kind, entry: ManifestEntry, tool_writes: Mapping[str, bool], note: Callable[[str], None]
) -> Role:
    found = manifests.text_in(entry.folder, "prompt")
    if found is None:
        raise UserError("It has no prompt.md.")
    path, prompt = found
    if kind is AGENTS and os.path.islink(path):
        raise UserError("An agent's prompt may not be a symbolic link.")
    tools = entry.manifest["tools"].get(values.list_of(values.token), None)
    if tools:
        named = dict.fromkeys(NEAREST_TOOLS.get(name, name) for name in tools)
        tools = tuple(name for name in named if name in tool_writes)
        for name in (name for name in named if name not in tools):
            note(entry.manifest["tools"].remark(f"names {name}, which is no built-in tool and is left out"))
    for setting in filter(None, AGENT_FIELDS) if kind is AGENTS else ():
        setting.find(entry.manifest)  # A bad value is reported now, not when the agent is called.
    # A mode that lists no tools gets those that can do no harm.
    writes = kind is AGENTS if tools is None else any(tool_writes[name] for name in tools)
    return Role(entry.name, entry.description, prompt, tools, entry, reads_only=not writes)


def _is_group(entry: ManifestEntry) -> bool:
    """Whether a folder of `agents/` only groups Markdown agents, and has neither of our own two files."""
    names = {name.lower() for name in manifests.listing(entry.folder)} if entry.problem else set()
    return any(name.endswith(".md") for name in names) and names.isdisjoint((AGENTS.manifest, "prompt.md"))


def load(
    kind: Kind, home: Home, project: str | None, tool_writes: Mapping[str, bool], note: Callable[[str], None]
) -> dict[str, Role]:
    """The built-in ones, then the enabled custom ones, by lower-case name."""
    roles = dict(BUILT_IN_AGENTS if kind is AGENTS else MODES)
    entries = [e for e in manifests.scan(kind, home, project) if not (kind is AGENTS and _is_group(e))]
    for entry in manifests.usable(kind, entries, note):
        try:
            if entry.enabled:
                roles[entry.name.lower()] = _role(kind, entry, tool_writes, note)
        except UserError as error:
            note(f"Skipped the {kind.noun} {entry.name}. {error}")
    return roles
