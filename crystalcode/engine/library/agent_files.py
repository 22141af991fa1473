"""Child agents that are each one Markdown file, as Claude Code has them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from crystalcode.base import values
from crystalcode.base.wording import one_line, printable
from crystalcode.engine.config import tool_names
from crystalcode.engine.library import front_matter, sources
from crystalcode.engine.library.manifests import AGENTS
from crystalcode.engine.library.roles import AgentFile, Role
from crystalcode.engine.library.skills import MAX_SKILL_BYTES, MAX_SKILL_DESCRIPTION_CHARACTERS
from crystalcode.engine.library.sources import Skipped
from crystalcode.engine.workspace.fence import Fence

_USED = "name description tools disallowedTools model effort maxTurns skills isolation permissionMode"
_ONLY_DESCRIBING = "color version author license metadata tags category"


def _tools(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(tool for entry in entries for tool in tool_names.ours(entry.partition("(")[0]))


def _role(path: str) -> Role:
    fields, body = front_matter.read(path, MAX_SKILL_BYTES)
    name, turns = one_line(printable(fields.text("name"))), fields.text("maxTurns")
    said = fields.text("description").replace("\\n", " ")
    # The examples are most of its length, and would be in every request.
    about = re.sub(r"(?s)(?:[Ee]xamples?:\s*)?<example>.*", "", said)
    if not (name and said):
        raise ValueError("its front matter needs a name and a description")
    if len(name) > values.MAX_NAME_CHARACTERS:
        raise ValueError(f"its name is over {values.MAX_NAME_CHARACTERS} characters long")
    if turns and not re.fullmatch(r"[1-9][0-9]{0,8}", turns):
        raise ValueError("its maxTurns must be a whole number above 0")
    listed, refused = fields.items("tools"), fields.items("disallowedTools") or ()
    switches = fields.nested("tools")
    if listed and switches.written and all(map(str.isalpha, map(switches.text, switches.written))):
        off = [tool for tool in switches.written.values() if not switches.flag(tool, True)]
        listed, refused = None, (*refused, *off)  # As opencode writes them: `write: false`.
    if listed and listed[0].lower() in ("*", "all"):
        listed = None
    denied = _tools(entry for entry in refused if "(" not in entry)
    mode = fields.text("permissionMode")
    file = AgentFile(
        path,
        denied=denied + ("apply_patch",) * ("write" in denied),  # A patch makes files too.
        only=tuple(listed) if listed and any("(" in entry for entry in listed) else (),
        never=tuple(entry for entry in refused if "(" in entry),
        model=fields.text("model"),
        effort=fields.text("effort").lower(),
        max_turns=int(turns) if turns else None,
        skills=fields.items("skills") or (),
        has_work_tree=fields.text("isolation").lower() == "worktree",
        unsupported=(
            *fields.besides(*_USED.split(), *_ONLY_DESCRIBING.split()),
            *[f"permissionMode: {one_line(mode, 30)}"] * (mode.lower() not in ("", "default", "plan")),
        ),
    )
    description = one_line(printable(about.strip() or said), MAX_SKILL_DESCRIPTION_CHARACTERS)
    tools = None if listed is None else _tools(listed)
    return Role(name, description, body or description, tools, reads_only=mode.lower() == "plan", file=file)


def load(fence: Fence, folders: Sequence[tuple[str, str | None]], skipped: Skipped) -> dict[str, Role]:
    """The agents by lower-case name. `folders` are the strongest first, each with its project's root."""
    found: dict[str, Role] = {}
    for folder, root in folders:
        for path in sources.markdown_files(folder, root, skipped):
            own = f"{folder}/{path[len(folder) + 1 :].partition('/')[0]}"
            if path.lower() == f"{own}/prompt.md".lower() or os.path.exists(f"{own}/{AGENTS.manifest}"):
                continue  # That folder is an agent of our own kind.
            try:
                sources.require_readable(fence, path, root)
                role = _role(path)
                found.setdefault(role.name.lower(), role)
            except (OSError, ValueError) as error:
                skipped.add("agent", path, error)
    skipped.report()
    return dict(sorted(found.items()))
