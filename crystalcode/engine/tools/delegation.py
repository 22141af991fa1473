"""`task` and `skill`: help from another agent, or from written instructions."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from crystalcode.base import disk
from crystalcode.base.errors import ToolError
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.library import skills
from crystalcode.engine.library.manifests import listing
from crystalcode.engine.tool import STRING, Tool, ToolContext, harmless, schema

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.engine.library.roles import Role

MAX_SKILL_FILES_NAMED = 50


def agents_for(session: Session) -> dict[str, Role]:
    return {
        name: agent
        for name, agent in session.library.agents.items()
        if name != "work" or session.role.base == "work"
    }


def _task(context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.agent import children

    return children.run(context, arguments)


def skill_text(session: Session, name: str) -> str:
    """Raises ToolError or OSError."""
    known = session.library.skills
    if (skill := known.get(name.strip().lower())) is None:
        raise ToolError(f"There is no such skill. Use one of: {', '.join(known)}.")
    try:
        _, body = skills.front_matter(disk.read_text(skill.path, skills.MAX_SKILL_BYTES))
    except ValueError as error:
        raise ToolError(f"The skill cannot be loaded: {error}.") from None
    folder = os.path.dirname(skill.path)
    names = [
        f"{name}/" if os.path.isdir(f"{folder}/{name}") else name
        for name in listing(folder)
        if name.lower() != "skill.md"
    ]
    beside = f"\nBeside it: {', '.join(names[:MAX_SKILL_FILES_NAMED])}" if names else ""
    return f"Skill {skill.name}. Its paths are relative to {folder}{beside}\n\n{body}"


def _skill(context: ToolContext, arguments: Json) -> str:
    text = skill_text(context.session, arguments["name"])
    skill = context.session.library.skills[arguments["name"].strip().lower()]
    if len(text) <= context.room() and os.path.getsize(skill.path) <= skills.MAX_SKILL_BYTES:
        return text
    # It must fit the result, or the cut that every result undergoes would take it off.
    remark = f"\n[Cut for length. Read the rest in {skill.path}]"
    return text[: max(0, context.room() - len(remark))] + remark


TOOLS = (
    Tool(
        ToolSpec(
            "task",
            "Give a self-contained task to a child agent, which sees none of this conversation and returns "
            "its report. Adjacent task calls run side by side. sessionId continues an earlier child. Agents:",
            schema({"agent": STRING, "label": STRING, "prompt": STRING}, sessionId=STRING),
        ),
        lambda arguments: f"{arguments['agent']}: {arguments['label']}",
        harmless,
        _task,
        delegates=True,
        offered=lambda session: session.settings.agents and bool(agents_for(session)),
        more=lambda session: "".join(
            f"\n{name}: {agent.description}" for name, agent in agents_for(session).items()
        ),
    ),
    Tool(
        ToolSpec("skill", "Load a listed skill's instructions.", schema({"name": STRING})),
        lambda arguments: arguments["name"],
        harmless,
        _skill,
        offered=lambda session: session.settings.skills and bool(session.library.skills),
    ),
)
