"""`apply_patch`: several files at once. Every section is checked before any is written."""

from __future__ import annotations

import os
from collections.abc import Callable

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.approvals.risk import Assessment, Risk
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools import changes, lines, patch_format
from crystalcode.engine.tools.changes import Change, File, Plan
from crystalcode.engine.tools.patch_format import Block, Section
from crystalcode.engine.tools.tool import STRING, WORK, Context, Tool, schema

_PLAIN = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys([0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000], " "),
}
_LENIENCIES: tuple[Callable[[str], str], ...] = (
    lines.bare,
    str.rstrip,
    str.strip,
    lambda line: line.translate(_PLAIN).strip(),
)


def _paths(arguments: Json) -> list[str]:
    sections = patch_format.parse(arguments["patchText"])
    return [path for section in sections for path in (section.path, section.destination) if path]


def _assess(context: Context, arguments: Json) -> Assessment:
    return context.fence.assess(_paths(arguments), Risk.WRITE)


def _plan(context: Context, arguments: Json) -> Plan:
    seen = set()
    for path in _paths(arguments):
        if (real := context.fence.resolve(path)) in seen:
            raise ToolError(f"{path} is in the patch twice. Put all its changes in one section.")
        seen.add(real)
    planned = [_change(context, section) for section in patch_format.parse(arguments["patchText"])]
    return Plan(tuple(change for change, _ in planned), "\n".join(report for _, report in planned))


def _vacant(context: Context, path: str) -> File:
    if os.path.lexists(context.fence.absolute(path)) or os.path.lexists(context.fence.resolve(path)):
        raise ToolError(f"{path} already exists. Use Update File, or choose another path.")
    return changes.load(context, path, must_exist=False)


def _change(context: Context, section: Section) -> tuple[Change, str]:
    if section.action == "add":
        file = _vacant(context, section.path)
        text = "".join(line[1:] + "\n" for block in section.blocks for line in block.lines)
        return changes.rewrite(file, text), f"Added {file.name}"
    removes = section.action == "delete" or section.destination
    if removes and os.path.islink(context.fence.absolute(section.path)):
        raise ToolError(f"{section.path} is a symbolic link. Remove or move the link itself with bash.")
    file = changes.load(context, section.path, binary=section.action == "delete")
    if section.action == "delete":
        return changes.delete(file), f"Deleted {file.name}"
    destination = _vacant(context, section.destination) if section.destination else None
    report = f"Moved {file.name} to {destination.name}" if destination else f"Updated {file.name}"
    return changes.rewrite(file, _patched(file, section.blocks), destination), report


def _find(have: list[str], wanted: list[str], start: int, at_end: bool = False) -> int | None:
    last = len(have) - len(wanted)
    for lenient in _LENIENCIES:
        sought = [lenient(line) for line in wanted]
        for at in range(max(start, last) if at_end else start, last + 1):
            if all(lenient(have[at + n]) == line for n, line in enumerate(sought)):
                return at
    return None


def _place(file: File, have: list[str], block: Block, start: int, open_anchors: list[str]) -> int:
    anchored = start
    for anchor in block.anchors:
        found = _find(have, [anchor], anchored)
        if found is None:
            found = next((n for n in range(anchored, len(have)) if anchor in have[n]), None)
        if found is None and anchor not in open_anchors:
            raise ToolError(
                f"The anchor `@@ {anchor[:200]}` is not in {file.name} after line {start}, "
                "so nothing was changed. Give the blocks in the file's order."
            )
        anchored = anchored if found is None else found + 1
    old = [line[1:] for line in block.lines if line[0] != "+"]
    if not old and block.numbered and have:
        raise ToolError("Line numbers do not place a block. Give a line of context beside the added lines.")
    if not old:
        return anchored if block.anchors and not block.at_end else len(have)
    if anchored > start and old[0].strip() == have[anchored - 1].strip():
        anchored -= 1  # The anchor is repeated as the first line.
    at = _find(have, old, anchored, block.at_end)
    if at is None:
        quoted = "\n".join(line[:200] for line in old[:12])
        raise ToolError(
            f"These lines are not in {file.name}{f' after line {anchored}' if anchored else ''}, "
            f"so nothing was changed. Read the file, and give its blocks in order.\n{quoted}"
        )
    return at


def _patched(file: File, blocks: list[Block]) -> str:
    have, default = lines.split(file.text), lines.newline_near(file.text, len(file.text))
    unended = bool(have) and not lines.ending(have[-1])
    if unended:
        have[-1] += default
    result: list[str] = []
    done = 0
    open_anchors: list[str] = []  # Neighbouring blocks may lie under the same one.
    for block in blocks:
        at = _place(file, have, block, done, open_anchors)
        open_anchors = block.anchors or open_anchors
        result += have[done:at]
        old = [line[1:] for line in block.lines if line[0] != "+"]
        texts = [line[1:] for line in block.lines]
        texts = lines.reindented(texts, old, have[at : at + len(old)]) or texts
        newline = lines.ending(have[min(at, len(have) - 1)]) if have else default
        for line, text in zip(block.lines, texts, strict=True):
            if line[0] == "+":
                result.append(text + newline)
                continue
            newline = lines.ending(have[at])
            if line[0] == " ":
                result.append(have[at])
            at += 1
        done = at
    text = "".join(result + have[done:])
    return lines.bare(text) if unended else text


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
        modes=WORK,
    ),
)
