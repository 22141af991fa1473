"""`task` and `skill`: help from another agent, or from written instructions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import one_line
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.config.trust import project_root
from crystalcode.engine.library import skills
from crystalcode.engine.library.manifests import listing
from crystalcode.engine.library.roles import Role
from crystalcode.engine.library.skills import Skill
from crystalcode.engine.store.reading import Exchange
from crystalcode.engine.tool import BOOLEAN, STRING, AgentView, Past, Tool, ToolContext, harmless, schema
from crystalcode.providers import wire

MAX_SKILL_FILES_NAMED = 50
_CARRIED = "- Skill in use: "
_NOT_RUN = "\nIts commands, written as !`command`, have not run. Run those whose output you need."
_DESCRIPTIONS_CHARACTERS, _LEAST_DESCRIPTION_CHARACTERS = 16_000, 60
_SKILL_CHARACTERS = 100_000  # Instructions are of no use in part.


def agents_for(parent: AgentView) -> dict[str, Role]:
    roles = parent.library.agents
    return {name: role for name, role in roles.items() if name != "work" or parent.role.base == "work"}


def _agents_listed(parent: AgentView) -> str:
    """Lists the agents. However many there are, their descriptions share one budget."""
    roles = agents_for(parent)
    room = max(_LEAST_DESCRIPTION_CHARACTERS, _DESCRIPTIONS_CHARACTERS // len(roles))
    return "".join(
        f"\n{name}: {one_line(role.description, room) if role.file else role.description}"
        for name, role in roles.items()
    )


def variables_for(agent: AgentView, skill: Skill) -> dict[str, str]:
    return {
        "CLAUDE_SKILL_DIR": os.path.dirname(skill.path),
        "CLAUDE_PROJECT_DIR": project_root(agent.settings.home, agent.fence.workspace),
        "CLAUDE_SESSION_ID": agent.root.thread.log.id,
    }


def whereabouts(skill: Skill) -> str:
    folder = os.path.dirname(skill.path)
    names = [
        f"{name}/" if os.path.isdir(f"{folder}/{name}") else name
        for name in listing(folder)
        if name.lower() != "skill.md"
    ]
    beside = f"\nBeside it: {', '.join(names[:MAX_SKILL_FILES_NAMED])}" if names else ""
    return f"Skill {skill.name}. Its paths are relative to {folder}{beside}"


def skill_text(agent: AgentView, name: str) -> str:
    """A skill as the model is given it. Raises ToolError or OSError."""
    from crystalcode.engine.library.expansion import Expansion

    known = agent.library.skills_for_model
    if (skill := known.get(name.strip().lower())) is None:
        raise ToolError(f"There is no such skill. Use one of: {', '.join(known)}.")
    try:
        skill = skill.as_it_is_now(agent.root.fence)
        body = Expansion(skill, None, variables_for(agent, skill)).text(skill.body)
    except ValueError as error:
        raise ToolError(f"The skill cannot be loaded: {error}.") from None
    return f"{whereabouts(skill)}{_NOT_RUN * bool(skill.inline)}\n\n{body}"


def _skill(context: ToolContext, arguments: Json) -> str:
    text = skill_text(context.agent, arguments["name"])
    skill = context.agent.library.skills[arguments["name"].strip().lower()]
    room = context.room(_SKILL_CHARACTERS)
    if len(text) <= room and os.path.getsize(skill.path) <= skills.MAX_SKILL_BYTES:
        return text
    # It must fit the result, or the cut that every result undergoes would take it off.
    remark = f"\n[Cut for length. Read the rest in {skill.path}]"
    return text[: max(0, room - len(remark))] + remark


def _names(loads: list[Exchange]) -> list[str]:
    return [str(wire.arguments_object(call.arguments).get("name")).strip().lower() for call, _ in loads]


def _skills_in_use(agent: AgentView, past: Past) -> Iterator[str]:
    """Each skill that was loaded, with its text for as long as there is room."""
    listed = (line.removeprefix(_CARRIED) for line in past.listed if line.startswith(_CARRIED))
    room, names = (
        past.characters,
        [*(re.sub(r" \(.*\)$", "", line) for line in listed), *_names(past.dropped)],
    )
    for name in (name for name in dict.fromkeys(names) if name not in _names(past.staying)):
        body = ""
        with suppress(ToolError, OSError):
            body = agent.masker.masked(skill_text(agent, name))
        if body and len(body) <= room:
            room -= len(body)
            yield f"{_CARRIED}{name} (below)\n{body}"
        else:
            yield f"{_CARRIED}{name} (load it again before you go on)"


TOOLS = (
    Tool(
        ToolSpec(
            "task",
            "Give a self-contained task to a child agent, which sees none of this conversation and returns "
            "its report. Adjacent task calls run side by side. sessionId continues a child. background: go "
            "on meanwhile. worktree: it works on a Git branch of its own, from HEAD. Agents:",
            schema(
                {"agent": STRING, "label": STRING, "prompt": STRING},
                sessionId=STRING,
                background=BOOLEAN,
                worktree=BOOLEAN,
            ),
        ),
        lambda arguments: f"{arguments['agent']}: {arguments['label']}",
        harmless,
        lambda context, arguments: context.delegate(context, arguments),
        kind="task",
        for_children=False,
        offered=lambda agent: agent.library.offers_agents,
        more=_agents_listed,
    ),
    Tool(
        ToolSpec("skill", "Load a listed skill's instructions.", schema({"name": STRING})),
        lambda arguments: arguments["name"],
        harmless,
        _skill,
        kind="skill",
        own_room=_SKILL_CHARACTERS,
        carry=_skills_in_use,
        offered=lambda agent: agent.settings.skills and bool(agent.library.skills_for_model),
    ),
)
