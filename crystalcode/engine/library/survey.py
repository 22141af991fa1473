"""What `crystal doctor` says of instruction, skill, command and agent files."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from crystalcode.base import disk
from crystalcode.base.wording import counted, some
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import roles
from crystalcode.engine.library.library import Library
from crystalcode.engine.library.texts import Forced
from crystalcode.engine.workspace.fence import Fence

Findings = Iterator[tuple[Literal["ok", "note"], str]]


def _listed(names: Sequence[str], noun: str, remark: str = "") -> Findings:
    if names:
        yield "ok", f"{counted(len(names), noun)}{remark}: {some(names, 8)}"


def _ignored(what: str, found: Iterable[tuple[str, Iterable[str]]]) -> Findings:
    """One line for each thing, with the files that have it."""
    holders = defaultdict(list)
    for holder, things in found:
        for thing in dict.fromkeys(things):
            holders[thing].append(holder)
    for thing, names in sorted(holders.items()):
        yield "note", f"{what.format(thing)}, in {some(names, 3)}"


def _instructions(library: Library, fence: Fence) -> Findings:
    known = library.instructions
    groups, read = known.at_the_start
    yield from _listed(
        [part.name for group in groups for part in group],
        "instruction file",
        f" ({len(known.text):,} characters)",
    )
    yield from _listed(
        [fence.shown(slot.path) for slot in known.slots if slot.globs], "rule", " for certain paths"
    )
    for slot in (slot for slot in known.slots if slot.path and slot.is_rule):
        for path in filter(None, map(disk.spelled, slot.candidates)):
            if os.path.realpath(path) not in read and path != slot.path:
                used = fence.shown(slot.path)
                yield (
                    "note",
                    f"{fence.shown(path)} is not read, since {used} is. An @ line there can import it.",
                )


def findings(
    fence: Fence, settings: Settings, tools: Collection[str], verbs: Collection[str] = ()
) -> Findings:
    """What was found, what is in use and what has no effect. `tools` and `verbs` are the built-in names."""
    notes: list[str] = []
    no_tools: Mapping[str, bool] = {}  # Only the agents of our own kind are checked against them.
    library = Library(fence, settings, Forced(), False, no_tools, notes.append, notes_each=True)
    yield from _instructions(library, fence)
    files = library.commands.values()
    yield from _listed([*library.skills_for_model], "skill", " for the model")
    yield from _listed([f"/{file.name}" for file in files if file.is_for_user], "command")
    for file in (file for file in files if file.is_for_user and file.name in verbs):
        side = "project" if file.is_project else "user"
        yield "note", f"/{file.name} is built in, so {fence.shown(file.path)} is /{side}:{file.name}"
    agents = library.agent_files
    yield from _listed([*agents], "Markdown agent", "" if library.offers_agents else ", turned off")
    fields = [(fence.shown(file.path), file.unsupported) for file in files]
    fields += [(fence.shown(r.file.path), [*r.file.unsupported]) for r in agents.values() if r.file]
    yield from _ignored("The field {} is not supported", fields)

    def is_lacking(tool: str) -> bool:
        return not tool.startswith("mcp__") and not any(roles.is_named(each, (tool,)) for each in tools)

    lacking = ((name, filter(is_lacking, role.tools or ())) for name, role in agents.items())
    yield from _ignored("The tool {} is not built in", lacking)
    yield from (("note", note) for note in notes)
