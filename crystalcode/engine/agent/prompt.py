"""Fills prompt templates. A session's text is built once and holds still, so provider caches keep hitting."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from crystalcode.conversation import well_formed
from crystalcode.engine.config.trust import git_root

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session

_CUSTOM_BLOCKS = ("env", "skills", "instructions_section", "disabled_tools", "clock", "session")
_UNATTENDED = (
    "\nThis run is unattended: nobody can answer a question or approve a call. Decide for yourself, "
    "and say what you assumed."
)


def _section(heading: str, body: str) -> str:
    return body and f"# {heading}\n{body}"


def _environment(session: Session) -> str:
    workspace, host = session.fence.workspace, os.uname()
    root = git_root(workspace)
    repository = "yes" if root else "no"
    if root and root != workspace:
        repository += f", at {root}"
    return (
        f"# Environment\nWorkspace: {workspace} (relative paths start here)\n"
        f"Git repository: {repository}\nPlatform: {host.sysname} {host.machine}"
        + _UNATTENDED
        * session.terms.unattended
    )


def _skills(session: Session) -> str:
    skills = session.library.skills.values() if "skill" in session.tools() else ()
    listed = "".join(f"\n- {skill.name}: {skill.description}" for skill in skills)
    return _section(
        "Skills", listed and f"When a task fits one, load it with the skill tool before you start.{listed}"
    )


def _instructions(session: Session) -> str:
    text = session.library.instructions
    order = "Follow these. Later files outrank earlier ones, and the user's messages outrank all."
    return _section("Workspace instructions", text and f"{order}\n\n{text}")


def _directories(session: Session) -> str:
    rules = sorted(session.fence.rules.items())
    return _section(
        "Directories",
        "\n".join(f"- {path}: {'read only' if m == 'read' else 'read and write'}" for path, m in rules),
    )


def _disabled(session: Session) -> str:
    names = ", ".join(sorted(session.disabled_tools()))
    return names and f"These tools are turned off; do without them: {names}."


def _model_line(session: Session) -> str:
    return f"{session.selection.endpoint.provider} / {session.selection.name}"


SLOTS: dict[str, Callable[[Session], str]] = {
    "env": _environment,
    "skills": _skills,
    "instructions_section": _instructions,
    "instructions": lambda session: session.library.instructions,
    "directories": _directories,
    "disabled_tools": _disabled,
    "model_info": lambda session: (
        f"Model: {_model_line(session)}, with a window of {session.window:,} tokens."
    ),
    "clock": lambda _: f"Today is {time.strftime('%Y-%m-%d')}.",
    "session": lambda session: f"Session: {session.log.id}",
    "workspace": lambda session: session.fence.workspace,
    "is_git_repo": lambda session: "yes" if git_root(session.fence.workspace) else "no",
    "git_root": lambda session: git_root(session.fence.workspace) or "",
    "platform": lambda _: os.uname().sysname.lower(),
    "os": lambda _: f"{os.uname().sysname} {os.uname().release}",
    "architecture": lambda _: os.uname().machine,
    "date": lambda _: time.strftime("%Y-%m-%d"),
    "time": lambda _: time.strftime("%H:%M"),
    "provider": lambda session: session.selection.endpoint.provider,
    "model": lambda session: session.selection.name,
    "model_line": _model_line,
    "mode": lambda session: (session.parent or session).role.name,
    "product_name": lambda _: "Crystal Code",
    "session_id": lambda session: session.log.id,
    "approval": lambda session: session.settings.approval,
}
_GIVEN_SLOTS = """conversation tool_name tool_arguments host_risk host_authority classification_summary
primary_review prior_summary_section summary_task output_template todos_section question"""
RESERVED_SLOTS = (*SLOTS, *_GIVEN_SLOTS.split())
_HOOKED = {"review": "review", "review.extended": "review", "compaction.system": "compaction"}
# What a project writes must not reach the one who judges its calls.
_NOT_FOR_REVIEW = dict.fromkeys(("instructions", "instructions_section", "skills"), "")


def _filled(session: Session, template: str, given: Mapping[str, str]) -> str:
    """Each slot is expanded once, and an unknown one stays. An empty one takes its blank lines with it."""

    def fill(match: re.Match[str]) -> str:
        name = match["name"].lower()
        value = given.get(name)
        if value is None and name in SLOTS:
            value = SLOTS[name](session)
        if value is None and (plugins := session.extensions.plugins):
            value = plugins.placeholder(session, name)
        if value is None:
            return match[0]
        starts_line = match["start"] is not None
        return "" if starts_line and not value else value + match["breaks"]

    slot = r"(?P<start>^)?\{\{ *(?P<name>\w+) *\}\}(?P<breaks>\n*)"
    return well_formed(re.sub(slot, fill, template, flags=re.M).strip())


def render(session: Session, name: str, slots: Mapping[str, str] | None = None) -> str:
    texts = session.library.texts
    given = {**(slots or {}), **(_NOT_FOR_REVIEW if name.startswith("review") else {})}
    text = _filled(session, "\n\n".join([texts.source(name).text, *texts.attached(name)]), given)
    hooks = session.extensions.hooks
    return hooks.prompt(_HOOKED[name], text, session.cancel) if hooks and name in _HOOKED else text


def build(session: Session) -> str:
    text, hooks = _body(session), session.extensions.hooks
    return hooks.prompt(session.role.base, text, session.cancel) if hooks else text


def _body(session: Session) -> str:
    role = session.role
    if role.entry is None:
        return render(session, role.prompt)
    named = set(re.findall(r"\{\{ *(\w+) *\}\}", role.prompt.lower()))
    if "instructions" in named:
        named.add("instructions_section")
    unplaced = ["{{" + name + "}}" for name in _CUSTOM_BLOCKS if name not in named]
    return _filled(session, "\n\n".join([role.prompt, *unplaced]), {})
