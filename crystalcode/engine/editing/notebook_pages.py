"""What `read` shows of a notebook: whole sources, the two ends of long outputs, and the first pictures."""

from __future__ import annotations

import re
from base64 import b64decode
from collections.abc import Iterator

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import counted
from crystalcode.conversation import unmarked
from crystalcode.engine.editing import excerpts
from crystalcode.engine.outside_tools import MAX_IMAGES
from crystalcode.engine.store import media
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace import lines
from crystalcode.engine.workspace.notebooks import Notebook

_END_LINES = 10  # From each end of a cell's outputs.
_OUTPUT_LINE_CHARACTERS = 240
_PICTURE_CHARACTERS = 6000  # What a picture takes of the window.
_ENCODED = r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{400,}"  # Such as a picture pasted into Markdown.


def _shown(notebook: Notebook, first: int, total: int) -> Iterator[tuple[int, bool]]:
    """The index of each line to show, and whether it is output. One that `first` lies deep in is whole."""
    done = first
    for cell in notebook.cells:
        outputs = cell.outputs
        yield from ((at, False) for at in range(done, outputs.start))
        middle = outputs[_END_LINES:-_END_LINES]
        is_whole = first in middle or len(middle) < _END_LINES
        pictures = [at for at in middle if at in notebook.pictures][:MAX_IMAGES]
        kept = outputs if is_whole else [*outputs[:_END_LINES], *pictures, *outputs[-_END_LINES:]]
        yield from ((at, True) for at in kept if at >= first)
        done = max(first, outputs.stop)
    yield from ((at, False) for at in range(done, total))


def _attached(context: ToolContext, picture: str) -> str:
    try:
        return context.agent.thread.attach(media.checked(b64decode(picture), context.agent.model.target))
    except ValueError:
        return "(cannot be shown)"


def page(
    context: ToolContext, name: str, notebook: Notebook, offset: int, limit: int, room: int
) -> list[str]:
    """At most `limit` lines from the one numbered `offset`, in `room` characters."""
    masker, every = context.agent.masker, lines.split(notebook.text)
    if offset > len(every):
        raise ToolError(f"Offset {offset} is past the end: {name} has {counted(len(every), 'line')}.")
    rows: list[str] = []
    longest, previous = room, offset - 2
    pictures_left = min(MAX_IMAGES, max(1, room // 2 // _PICTURE_CHARACTERS))
    for count, (at, is_output) in enumerate(_shown(notebook, offset - 1, len(every))):
        if at > previous + 1:
            rows.append(
                f"[{counted(at - previous - 1, 'line')} of output left out, from offset {previous + 2}.]"
            )
            room -= len(rows[-1]) + 1
        line = masker.masked(unmarked(lines.bare(every[at])))
        line = re.sub(
            _ENCODED, lambda found: f"{found[0][:20]}[{len(found[0]) - 20:,} more characters]", line
        )
        line = excerpts.clipped(masker, line, _OUTPUT_LINE_CHARACTERS if is_output else longest, 0, len(line))
        (row,) = lines.numbered([line], at + 1)
        if count == limit or (count and len(row) >= room):
            return [*rows, f"[More follows. Continue with offset {at + 1}.]"]
        if at in notebook.pictures and context.agent.model.selection.model.images:
            row += (
                f" {_attached(context, notebook.pictures[at])}"
                if pictures_left > 0
                else " (read from here to see it)"
            )
            room -= _PICTURE_CHARACTERS * (pictures_left > 0)
            pictures_left -= 1
        rows.append(row)
        room, previous = room - len(row) - 1, at
    return rows
