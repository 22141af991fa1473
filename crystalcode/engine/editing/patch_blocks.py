"""Applies a patch's blocks to a file's text, keeping its line ends and its way of indenting."""

from __future__ import annotations

from copy import copy

from crystalcode.engine.editing import changes, numbering, patch_places
from crystalcode.engine.editing.patch_format import Block
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace import lines
from crystalcode.engine.workspace.edits import File


def _as_meant(context: ToolContext, block: Block, file: File) -> Block:
    """The block without what `read` added to its lines."""
    sides = [[at for at, line in enumerate(block.lines) if line[0] in marks] for marks in (" -", "+")]
    texts = numbering.removed(file.text, *("\n".join(block.lines[at][1:] for at in side) for side in sides))
    made = copy(block)
    made.lines = list(block.lines)
    for side, text in zip(sides, texts, strict=True):
        for at, line in zip(side, text.split("\n"), strict=False):
            made.lines[at] = block.lines[at][0] + changes.unmasked(context, file, line)
    return made


def patched(context: ToolContext, file: File, blocks: list[Block]) -> str:
    have, default = lines.split(file.text), lines.newline_near(file.text, len(file.text))
    unended = bool(have) and not lines.ending(have[-1])
    if unended:
        have[-1] += default
    result: list[str] = []
    done = 0
    blocks = [_as_meant(context, block, file) for block in blocks]
    for block, at in zip(
        blocks, patch_places.find(context.agent.masker, file.name, have, blocks), strict=True
    ):
        result += have[done:at]
        old = block.old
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
    if not unended:
        return text
    # `bare` would also take a CR that the last line had of its own.
    return text.removesuffix(default) if text.endswith(have[-1]) else lines.bare(text)
