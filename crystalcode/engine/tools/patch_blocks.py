"""Places a patch's blocks in a file's text, forgiving differences of spacing and punctuation."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy

from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools import lines, numbering
from crystalcode.engine.tools.changes import File
from crystalcode.engine.tools.patch_format import QUOTED_CHARACTERS, Block

_QUOTED_LINES = 12
# Ways to compare lines, strictest first.
_LENIENCIES: tuple[Callable[[str], str], ...] = (
    lines.bare,
    str.rstrip,
    str.strip,
    lambda line: lines.plain(line).strip(),
)


def _find(have: list[str], wanted: list[str], start: int, at_end: bool = False) -> int | None:
    last = len(have) - len(wanted)
    for lenient in _LENIENCIES:
        sought = [lenient(line) for line in wanted]
        for at in range(max(start, last) if at_end else start, last + 1):
            if all(lenient(have[at + n]) == line for n, line in enumerate(sought)):
                return at
    return None


def _place(file: File, have: list[str], block: Block, start: int, open_anchors: list[str]) -> int:
    """The index of the line at which the block applies."""
    anchored = start
    for anchor in block.anchors:
        found = _find(have, [anchor], anchored)
        if found is None:
            found = next((n for n in range(anchored, len(have)) if anchor in have[n]), None)
        if found is None and anchor not in open_anchors:
            raise ToolError(
                f"The anchor `@@ {anchor[:QUOTED_CHARACTERS]}` is not in {file.name} after line {start}, "
                "so nothing was changed. Give the blocks in the file's order."
            )
        anchored = anchored if found is None else found + 1
    old = block.old
    if not old and block.numbered and have:
        raise ToolError("Line numbers do not place a block. Give a line of context beside the added lines.")
    if not old:
        return anchored if block.anchors and not block.at_end else len(have)
    if anchored > start and old[0].strip() == have[anchored - 1].strip():
        anchored -= 1  # The anchor is repeated as the first line.
    at = _find(have, old, anchored, block.at_end)
    if at is None:
        quoted = "\n".join(line[:QUOTED_CHARACTERS] for line in old[:_QUOTED_LINES])
        raise ToolError(
            f"These lines are not in {file.name}{f' after line {anchored}' if anchored else ''}, "
            f"so nothing was changed. Read the file, and give its blocks in order.\n{quoted}"
        )
    return at


def _unnumbered(block: Block, file: File) -> Block:
    sides = [[at for at, line in enumerate(block.lines) if line[0] in marks] for marks in (" -", "+")]
    texts = numbering.removed(file.text, *("\n".join(block.lines[at][1:] for at in side) for side in sides))
    made = copy(block)
    made.lines = list(block.lines)
    for side, text in zip(sides, texts, strict=True):
        for at, line in zip(side, text.split("\n"), strict=False):
            made.lines[at] = block.lines[at][0] + line
    return made


def patched(file: File, blocks: list[Block]) -> str:
    have, default = lines.split(file.text), lines.newline_near(file.text, len(file.text))
    unended = bool(have) and not lines.ending(have[-1])
    if unended:
        have[-1] += default
    result: list[str] = []
    done = 0
    open_anchors: list[str] = []  # Neighbouring blocks may lie under the same one.
    for block in (_unnumbered(block, file) for block in blocks):
        at = _place(file, have, block, done, open_anchors)
        open_anchors = block.anchors or open_anchors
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
