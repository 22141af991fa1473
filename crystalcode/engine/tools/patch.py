"""`apply_patch`: several files at once. Every section is checked before any is written."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.filesystem import folded
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.tool import STRING, WORK, Tool, ToolContext, schema

if TYPE_CHECKING:
    from crystalcode.engine.editing.patch_format import Section
    from crystalcode.engine.workspace.edits import EditPlan, File, FileChange


def _sections(arguments: Json) -> list[Section]:
    from crystalcode.engine.editing import patch_format

    return patch_format.parse(arguments["patchText"])


def _paths(arguments: Json) -> list[str]:
    sections = _sections(arguments)
    return [path for section in sections for path in (section.path, section.destination) if path]


def _assess(context: ToolContext, arguments: Json) -> Assessment:
    return context.fence.assess(_paths(arguments), Risk.WRITE)


def _plan(context: ToolContext, arguments: Json) -> EditPlan:
    from crystalcode.engine.editing import excerpts
    from crystalcode.engine.workspace.edits import EditPlan

    seen = set()
    for section in _sections(arguments):
        for real in {context.fence.resolve(path) for path in (section.path, section.destination) if path}:
            if real in seen:
                raise ToolError(
                    f"{context.fence.shown(real)} is in the patch twice. Put all its changes in one section."
                )
            seen.add(real)
    changes, rows = [], list[str]()
    for section in _sections(arguments):
        change, report = _change(context, section, excerpts.ROOM_CHARACTERS - sum(map(len, rows)))
        changes.append(change)
        rows.append(report)
    return EditPlan(tuple(changes), "\n".join(rows))


def _vacant(context: ToolContext, path: str) -> str:
    if os.path.lexists(context.fence.absolute(path)) or os.path.lexists(context.fence.resolve(path)):
        raise ToolError(f"{path} already exists. Use Update File, or choose another path.")
    return path


def _change(context: ToolContext, section: Section, room: int) -> tuple[FileChange, str]:
    """The section's change, and its part of the report, which quotes the file if there is `room`."""
    from crystalcode.engine.editing import changes, excerpts, numbering

    if section.action == "add":
        file = changes.load(context, _vacant(context, section.path), must_exist=False)
        text = "".join(line[1:] + "\n" for block in section.blocks for line in block.lines)
        return changes.rewrite(context, file, numbering.removed("", text)[0]), f"Added {file.name}"
    removes = section.action == "delete" or section.destination
    if removes and os.path.islink(context.fence.absolute(section.path)):
        raise ToolError(f"{section.path} is a symbolic link. Remove or move the link itself with bash.")
    file = changes.load(context, section.path, binary=section.action == "delete")
    if section.action == "delete":
        return changes.delete(file), f"Deleted {file.name}"
    destination = _destination(context, file, section.destination) if section.destination else None
    done = f"Moved {file.name} to {destination.name}" if destination else f"Updated {file.name}"
    change = _updated(context, file, section, destination)
    shown = excerpts.of_change(context.agent.masker, *change.shown, room) if room > 0 else []
    return change, "\n".join([done, *shown])


def _updated(context: ToolContext, file: File, section: Section, destination: File | None) -> FileChange:
    """Applies an Update section. A notebook's lines are those that `read` shows, or else its JSON's."""
    from crystalcode.engine.editing import cells, changes, patch_blocks
    from crystalcode.engine.workspace import notebooks

    failure = None
    if notebook := notebooks.parse(file.path, file.text):
        try:
            text = patch_blocks.patched(context, file._replace(text=notebook.text), section.blocks)
        except ToolError as error:
            failure = error
        else:
            return cells.rewrite(context, file, notebook, text, destination)
    try:
        text = patch_blocks.patched(context, file, section.blocks)
    except ToolError as error:
        raise failure or error from None
    return changes.rewrite(context, file, text, destination)


def _destination(context: ToolContext, file: File, given: str) -> File:
    from crystalcode.engine.editing import changes

    respelt = os.path.join(os.path.dirname(file.path), os.path.basename(given))
    if respelt != file.path == context.fence.resolve(given) and folded(respelt) == folded(file.path):
        return file._replace(path=respelt, name=context.fence.shown(respelt))
    return changes.load(context, _vacant(context, given), must_exist=False)


TOOLS = (
    Tool(
        ToolSpec(
            "apply_patch",
            "Change several files or places, all or nothing. Give 3 lines of context:\n"
            "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py (optional)\n"
            "@@ def name(): (optional)\n context\n-old\n+new\n"
            "*** Add File: c.py\n+line\n*** Delete File: d.py\n*** End Patch",
            schema({"patchText": STRING}),
            text_argument="patchText",
        ),
        lambda arguments: ", ".join(dict.fromkeys(_paths(arguments))),
        _assess,
        plan=_plan,
        kind="patch",
        writes=True,
        modes=WORK,
    ),
)
