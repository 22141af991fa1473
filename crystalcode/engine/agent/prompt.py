"""Fills prompt templates. A session's text is built once and holds still, so provider caches keep hitting."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.repository import git_root
from crystalcode.conversation import well_formed
from crystalcode.engine.tools import delegation

if TYPE_CHECKING:
    from crystalcode.engine.agent.agent import Agent

_CUSTOM_BLOCKS = ("env", "overview", "skills", "instructions_section", "disabled_tools", "clock", "session")
_UNATTENDED = (
    "\nThis run is unattended: nobody can answer a question or approve a call. Decide for yourself, "
    "and say what you assumed."
)


def _section(heading: str, body: str) -> str:
    return body and f"# {heading}\n{body}"


def _environment(agent: Agent) -> str:
    workspace, host = agent.fence.workspace, os.uname()
    root = git_root(workspace)
    repository = "yes" if root else "no"
    if root and root != workspace:
        repository += f", at {root}"
    return (
        f"# Environment\nWorkspace: {workspace} (relative paths start here)\n"
        f"Git repository: {repository}\nPlatform: {host.sysname} {host.machine}\n"
        f"Shell: {agent.shell.description}" + _UNATTENDED * agent.services.terms.unattended
    )


def _skills(agent: Agent) -> str:
    has_tool = any(tool.kind == "skill" for tool in agent.tools().values())
    skills = agent.library.skills_for_model.values() if has_tool else ()
    listed = "".join(f"\n- {skill.name}: {skill.description}" for skill in skills)
    return _section(
        "Skills", listed and f"When a task fits one, load it with the skill tool before you start.{listed}"
    )


def _instructions(agent: Agent) -> str:
    text = agent.library.instructions.text
    order = "Follow these. Later files outrank earlier ones, and the user's messages outrank all."
    return _section("Workspace instructions", text and f"{order}\n\n{text}")


def _directories(agent: Agent) -> str:
    rules = sorted(agent.fence.rules.items())
    return _section(
        "Directories",
        "\n".join(f"- {path}: {'read only' if m == 'read' else 'read and write'}" for path, m in rules),
    )


def _disabled(agent: Agent) -> str:
    names = ", ".join(sorted(agent.disabled_tools()))
    return names and f"These tools are turned off; do without them: {names}."


def _model_line(agent: Agent) -> str:
    return f"{agent.model.selection.endpoint.provider} / {agent.model.selection.name}"


SLOTS: dict[str, Callable[[Agent], str]] = {
    "env": _environment,
    "overview": lambda agent: _section(
        "The project when this session began", agent.root.thread.state.overview.get("text", "")
    ),
    "skills": _skills,
    "instructions_section": _instructions,
    "instructions": lambda agent: agent.library.instructions.text,
    "directories": _directories,
    "disabled_tools": _disabled,
    "model_info": lambda agent: (
        f"Model: {_model_line(agent)}, with a window of {agent.model.window:,} tokens."
    ),
    "clock": lambda _: f"Today is {time.strftime('%Y-%m-%d')}.",
    "session": lambda agent: f"Session: {agent.thread.log.id}",
    "workspace": lambda agent: agent.fence.workspace,
    "is_git_repo": lambda agent: "yes" if git_root(agent.fence.workspace) else "no",
    "git_root": lambda agent: git_root(agent.fence.workspace) or "",
    "platform": lambda _: os.uname().sysname.lower(),
    "os": lambda _: f"{os.uname().sysname} {os.uname().release}",
    "architecture": lambda _: os.uname().machine,
    "date": lambda _: time.strftime("%Y-%m-%d"),
    "time": lambda _: time.strftime("%H:%M"),
    "provider": lambda agent: agent.model.selection.endpoint.provider,
    "model": lambda agent: agent.model.selection.name,
    "model_line": _model_line,
    "mode": lambda agent: agent.root.role.name,
    "product_name": lambda _: "Crystal Code",
    "session_id": lambda agent: agent.thread.log.id,
    "approval": lambda agent: agent.settings.approval,
}
_GIVEN_SLOTS = """conversation tool_name tool_arguments host_risk host_authority classification_summary
primary_review prior_summary_section summary_task output_template todos_section question"""
RESERVED_SLOTS = (*SLOTS, *_GIVEN_SLOTS.split())
_HOOKED = {"review": "review", "review.extended": "review", "compaction.system": "compaction"}
# What a project writes must not reach the one who judges its calls.
_NOT_FOR_REVIEW = dict.fromkeys(("instructions", "instructions_section", "skills", "overview"), "")


def _filled(agent: Agent, template: str, given: Mapping[str, str]) -> str:
    """Each slot is expanded once, and an unknown one stays. An empty one takes its blank lines with it."""

    def fill(match: re.Match[str]) -> str:
        name = match["name"].lower()
        value = given.get(name)
        if value is None and name in SLOTS:
            value = SLOTS[name](agent)
        if value is None and (plugins := agent.services.extensions.plugins):
            value = plugins.placeholder(name)
        if value is None:
            return match[0]
        starts_line = match["start"] is not None
        return "" if starts_line and not value else value + match["breaks"]

    slot = r"(?P<start>^)?\{\{ *(?P<name>\w+) *\}\}(?P<breaks>\n*)"
    return well_formed(re.sub(slot, fill, template, flags=re.M).strip())


def render(agent: Agent, name: str, slots: Mapping[str, str] | None = None) -> str:
    texts = agent.library.texts
    given = {**(slots or {}), **(_NOT_FOR_REVIEW if name.startswith(("review", "pursue")) else {})}
    text = _filled(agent, "\n\n".join([texts.source(name).text, *texts.attached(name)]), given)
    hooks = agent.services.extensions.hooks
    return hooks.prompt(_HOOKED[name], text, agent.thread.cancel) if hooks and name in _HOOKED else text


def build(agent: Agent) -> str:
    text, hooks = _body(agent), agent.services.extensions.hooks
    if not agent.parent and (appended := agent.services.terms.appended_prompt):
        text += f"\n\n{appended}"
    return hooks.prompt(agent.role.base, text, agent.thread.cancel) if hooks else text


def _preloaded(agent: Agent, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        try:
            yield agent.masker.masked(delegation.skill_text(agent, name))
        except (ToolError, OSError):
            agent.note(f"The agent {agent.role.name} goes without the skill {name}, which it cannot load.")


def _body(agent: Agent) -> str:
    role = agent.role
    if role.file:  # It was not written for us, so its braces are no placeholders.
        blocks = _filled(agent, "\n\n".join("{{" + name + "}}" for name in _CUSTOM_BLOCKS), {})
        return well_formed("\n\n".join([role.prompt, *_preloaded(agent, role.file.skills), blocks]))
    if role.entry is None:
        return render(agent, role.prompt)
    named = set(re.findall(r"\{\{ *(\w+) *\}\}", role.prompt.lower()))
    if "instructions" in named:
        named.add("instructions_section")
    unplaced = ["{{" + name + "}}" for name in _CUSTOM_BLOCKS if name not in named]
    return _filled(agent, "\n\n".join([role.prompt, *unplaced]), {})
