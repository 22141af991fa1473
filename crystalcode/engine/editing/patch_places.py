"""Finds the one place in a file where each block of a patch applies, forgiving spacing and punctuation.

Where its lines match in several places, the order of the blocks, its anchors or its line number must decide.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import some
from crystalcode.engine.editing import excerpts
from crystalcode.engine.editing.patch_format import QUOTED_CHARACTERS, Block
from crystalcode.engine.workspace import lines
from crystalcode.engine.workspace.secrets.masking import Masker

_QUOTED_LINES = 12
_NUMBER_SLACK_LINES = 10  # Models miscount. A number that is further off than this says nothing.
_STRICTER: tuple[Callable[[str], str], ...] = (lines.bare, str.rstrip, str.strip)


def _loose(line: str) -> str:
    return lines.plain(line).strip()


class _File:
    def __init__(self, name: str, have: list[str]) -> None:
        self.name = name
        self.have = have
        self._loose = [_loose(line) for line in have]
        self._where: dict[str, list[int]] = {}
        for at, line in enumerate(self._loose):
            self._where.setdefault(line, []).append(at)

    def matches(self, wanted: list[str]) -> list[int]:
        """Every line at which they start, compared loosely."""
        sought = [_loose(line) for line in wanted]
        rarest = min(range(len(sought)), key=lambda n: len(self._where.get(sought[n], ())))
        starts = (at - rarest for at in self._where.get(sought[rarest], ()) if at >= rarest)
        return [at for at in starts if self._loose[at : at + len(sought)] == sought]

    def strictest(self, wanted: list[str], places: list[int]) -> list[int]:
        for form in _STRICTER:
            sought = [*map(form, wanted)]
            if kept := [at for at in places if [*map(form, self.have[at : at + len(wanted)])] == sought]:
                return kept
        return places

    def anchored(self, anchor: str, start: int) -> list[int]:
        whole = [at for at in self.matches([anchor]) if at >= start]
        return whole or [at for at in range(start, len(self.have)) if anchor in self.have[at]]

    def body_end(self, head: int) -> int:
        """Where what is indented under a line ends. A bracket on a line of its own belongs to it."""
        depth = len(lines.indent(self.have[head]))
        for at in range(head + 1, len(self.have)):
            if self._loose[at][:1] not in "{})]" and len(lines.indent(self.have[at])) <= depth:
                return at
        return len(self.have)


def _heads(file: _File, block: Block, start: int, earlier: dict[str, int]) -> list[int]:
    """The lines that the block's last anchor may mean. Neighbouring blocks may lie under the same one."""
    heads: list[int] = []
    for anchor in block.anchors:
        found = file.anchored(anchor, heads[0] + 1 if heads else start)
        found = sorted({*found, earlier[anchor]}) if anchor in earlier else found
        if not found:
            raise ToolError(
                f"The anchor `@@ {anchor[:QUOTED_CHARACTERS]}` is not in {file.name} after line {start}, "
                "so nothing was changed. Give the blocks in the file's order."
            )
        heads = _under(file, [head for head in heads if head < found[-1]], found, 1) or found
    return heads


def _under(file: _File, heads: list[int], places: list[int], skip: int = 0) -> list[int]:
    """The places that the anchors at `heads` could be pointing to."""
    inside, following = set(), set()
    for head in heads:
        first = bisect_left(places, head + skip)
        if first < len(places):
            own = places[first : bisect_left(places, file.body_end(head))]
            inside.update([places[first]] if places[first] <= head + 1 else own)
            # Past a function's end, the first match is no likelier than the next. A heading has no end.
            following.update(places[first : first + 1] if file.body_end(head) == head + 1 else places[first:])
    return sorted(inside or following)


def _by_number(places: list[int], line: int | None) -> list[int]:
    if line is None or len(places) < 2:
        return places
    nearest, second = sorted(places, key=lambda at: abs(at - line))[:2]
    is_clear = abs(nearest - line) <= _NUMBER_SLACK_LINES and 3 * abs(nearest - line) < abs(second - line)
    return [nearest] if is_clear else places


def _candidates(file: _File, block: Block, matches: list[int], heads: list[int], start: int) -> list[int]:
    if not block.old:
        if block.line is not None and file.have:
            raise ToolError(
                "Line numbers do not place a block. Give a line of context beside the added lines."
            )
        return [max(start, head + 1) for head in heads] if heads and not block.at_end else [len(file.have)]
    if (at := block.line) is not None and at in matches:
        fits = not heads or at in _under(file, heads, matches) or heads[0] < at < file.body_end(heads[0])
        if fits:
            return [at]
    places = _by_number(_under(file, heads, matches) if heads else matches, block.line)
    return file.strictest(block.old, places)


def _last_starts(blocks: Sequence[Block], matches: list[list[int]], length: int) -> list[int]:
    """For each block, the last line at which it could start and leave room for those after it."""
    limits = []
    for block, found in zip(reversed(blocks), reversed(matches), strict=True):
        length = max((at for at in found if at + len(block.old) <= length), default=length)
        limits.append(length)
    return limits[::-1]


def _quoted(masker: Masker, block: Block) -> str:
    shown = (block.old or block.anchors)[:_QUOTED_LINES]
    return "\n".join(excerpts.clipped(masker, line, QUOTED_CHARACTERS) for line in shown)


def _advice(have: list[str], old: list[str]) -> str:
    part = max(old, key=len, default="").strip()
    if part and any(len(line) > len(part) + QUOTED_CHARACTERS and part in line for line in have):
        return "A patch takes whole lines. To change a part of a long line, use edit."
    return "Read the file, and give its blocks in order."


def find(masker: Masker, name: str, have: list[str], blocks: Sequence[Block]) -> list[int]:
    """The index of the line at which each block applies. Raises ToolError."""
    file, places, start = _File(name, have), [], 0
    every = [file.matches(block.old) if block.old else [] for block in blocks]
    earlier: dict[str, int] = {}
    for block, found, last in zip(blocks, every, _last_starts(blocks, every, len(have)), strict=True):
        old, heads = block.old, _heads(file, block, start, earlier)
        found = [at for at in found if at >= start and not (block.at_end and at + len(old) < len(have))]
        found = _candidates(file, block, found, heads, start)
        found = list(dict.fromkeys([at for at in found if at <= last or not old] or found[:1]))
        if not found:
            after = max(start, heads[0] + 1 if heads else 0)
            raise ToolError(
                f"These lines are not in {name}{f' after line {after}' if after else ''}, "
                f"so nothing was changed. {_advice(have, old)}\n{_quoted(masker, block)}"
            )
        if found[1:]:
            numbers = some([str(at + 1) for at in found])
            raise ToolError(
                f"These lines match {len(found):,} places in {name} (lines {numbers}), so nothing was "
                f"changed. Give more context, or an `@@` line that names the function.\n"
                + _quoted(masker, block)
            )
        places.append(found[0])
        start = found[0] + len(old)
        if heads:
            head = max((at for at in heads if at <= found[0]), default=heads[0])
            earlier = {**dict.fromkeys(block.anchors[:-1], head - 1), block.anchors[-1]: head}
    return places
