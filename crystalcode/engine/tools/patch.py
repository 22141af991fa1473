"""`apply_patch`: several files at once. Every section is checked before any is written."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.filesystem import folded
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.tool import STRING, WORK, Tool, ToolContext, schema

if TYPE_CHECKING:
    from crystalcode.engine.editing.patch_format import Section
    from crystalcode.engine.workspace.edits import Change, EditPlan


def _sections(arguments: Json) -> list[Section]:
    from crystalcode.engine.editing import patch_format

    return patch_format.parse(arguments["patchText"])


def _paths(arguments: Json) -> list[str]:
    sections = _sections(arguments)
    return [path for section in sections for path in (section.path, section.destination) if path]


def _assess(context: ToolContext, arguments: Json) -> Assessment:
    return context.fence.assess(_paths(arguments), Risk.WRITE)


def _plan(context: ToolContext, arguments: Json) -> EditPlan:
    from crystalcode.engine.workspace.edits import EditPlan

    seen = set()
    for section in _sections(arguments):
        for real in {context.fence.resolve(path) for path in (section.path, section.destination) if path}:
            if real in seen:
                raise ToolError(
                    f"{context.fence.shown(real)} is in the patch twice. Put all its changes in one section."
                )
            seen.add(real)
    planned = [_change(context, section) for section in _sections(arguments)]
    return EditPlan(tuple(change for change, _ in planned), "\n".join(report for _, report in planned))


def _vacant(context: ToolContext, path: str) -> str:
    if os.path.lexists(context.fence.absolute(path)) or os.path.lexists(context.fence.resolve(path)):
        raise ToolError(f"{path} already exists. Use Update File, or choose another path.")
    return path


def _change(context: ToolContext, section: Section) -> tuple[Change, str]:
    """The section's change, and its line of the report."""
    from crystalcode.engine.editing import changes, numbering, patch_blocks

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
    text = patch_blocks.patched(file, section.blocks, partial(changes.unmasked, context, file))
    if not section.destination:
        return changes.rewrite(context, file, text), f"Updated {file.name}"
    respelt = os.path.join(os.path.dirname(file.path), os.path.basename(section.destination))
    if respelt != file.path == context.fence.resolve(section.destination) and folded(respelt) == folded(
        file.path
    ):
        destination = file._replace(path=respelt, name=context.fence.shown(respelt))
    else:
        destination = changes.load(context, _vacant(context, section.destination), must_exist=False)
    return changes.rewrite(context, file, text, destination), f"Moved {file.name} to {destination.name}"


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
