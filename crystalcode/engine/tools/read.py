"""`read`: numbered lines of a file of any size, in bounded memory."""

from __future__ import annotations

import io
import os
from typing import TextIO

from crystalcode.base import disk
from crystalcode.base.encoding import as_read, detect
from crystalcode.base.errors import ToolError
from crystalcode.base.wording import counted
from crystalcode.conversation import Json, ToolSpec, unmarked
from crystalcode.engine.tool import POSITIVE, STRING, Tool, ToolContext, reads_path, schema

MAX_READ_LINES = 20_000
MAX_READ_CHARACTERS = 1_000_000
_CHUNK_BYTES = 1 << 20


def _read(context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.editing import changes
    from crystalcode.engine.workspace import notebooks

    offset, limit = arguments.get("offset", 1), arguments.get("limit", MAX_READ_LINES)
    path = context.fence.resolve(arguments["path"])
    name = context.fence.shown(path)
    try:
        with disk.open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
            most = notebooks.MAX_NOTEBOOK_BYTES if notebooks.is_named(path) else changes.MAX_EDIT_BYTES
            is_whole = size <= most
            sample = file.read(most if is_whole else _CHUNK_BYTES)
            if size <= changes.MAX_EDIT_BYTES:
                context.state.saw(path, changes.stamp(sample))
            encoding = detect(sample, context.settings.file_encoding, whole=is_whole)
            if encoding is None:
                raise ToolError(f"{name} is a binary file. Inspect it with a command such as file or xxd.")
            if is_whole and notebooks.is_named(path) and (raw := encoding.decode(sample)):
                rows = _notebook_page(context, name, as_read(raw), offset, limit)
            else:
                source = io.BytesIO(sample) if is_whole else file
                source.seek(len(encoding.bom))
                text = io.TextIOWrapper(source, encoding.codec, "replace", newline="\n")
                rows = [*map(unmarked, _page(context, text, name, offset, limit))]
    except OSError as error:
        raise changes.unreadable(context, path, error) from None
    if encoding.guessed:
        rows.append(
            f"[Not UTF-8. Shown as {encoding.codec}, a guess, so only ASCII can be written. "
            "The user can set fileEncoding.]"
        )
    elif any("\ufffd" in row for row in rows) and "\ufffd".encode() not in sample:
        rows.append("[Each \ufffd stands for a byte that is not text.]")
    return "\n".join(rows)


def _notebook_page(context: ToolContext, name: str, raw: str, offset: int, limit: int) -> list[str]:
    from crystalcode.engine.editing import notebook_pages
    from crystalcode.engine.workspace import notebooks

    notebook = notebooks.parse(name, raw)
    shown, room = notebook or notebooks.Notebook(raw, [], {}), context.room(MAX_READ_CHARACTERS)
    rows = notebook_pages.page(context, name, shown, offset, min(limit, MAX_READ_LINES), room)
    if not notebook:
        return [*rows, "[No cells could be read from this notebook, so it is shown as it is.]"]
    return ["[A notebook, as cells. To change a source, quote it to edit as shown.]"] * (offset == 1) + rows


def _skip(context: ToolContext, text: TextIO, count: int) -> tuple[int, str]:
    """Passes up to `count` lines. Returns how many there were, and what was read beyond them."""
    passed, open_line = 0, False
    while passed < count and (chunk := text.read(_CHUNK_BYTES)):
        context.cancel.check()
        if passed + chunk.count("\n") >= count:
            return count, chunk.split("\n", count - passed)[-1]
        passed += chunk.count("\n")
        open_line = not chunk.endswith("\n")
    return (passed + 1 if open_line else passed), ""


def _page(context: ToolContext, text: TextIO, name: str, offset: int, limit: int) -> list[str]:
    from crystalcode.engine.workspace import lines
    from crystalcode.engine.workspace.secrets.masking import MARGIN_BYTES

    passed, ahead = _skip(context, text, offset - 1)
    room = context.room(MAX_READ_CHARACTERS)
    ahead += text.read(max(0, room + MARGIN_BYTES - len(ahead)))
    if not ahead:
        if offset == 1:
            return ["[The file is empty.]"]
        raise ToolError(f"Offset {offset} is past the end: {name} has {counted(passed, 'line')}.")
    found = lines.split(ahead)
    rows: list[str] = []
    for row in lines.numbered(found[: min(limit, MAX_READ_LINES)], offset):
        if len(row) >= room:
            if rows:
                break
            notice = f"[Line {offset} is cut after {room:,} characters. Use grep or bash for the rest.]"
            return [context.agent.masker.masked(row, 0, room), notice]
        rows.append(row)
        room -= len(row) + 1
    is_as_asked = len(rows) == limit < MAX_READ_LINES
    if len(rows) < len(found) and not is_as_asked:
        rows.append(f"[More follows. Continue with offset {offset + len(rows)}.]")
    return rows


def _summary(arguments: Json) -> str:
    first, limit = arguments.get("offset", 1), arguments.get("limit")
    if limit:
        return f"{arguments['path']}:{first}-{first + limit - 1}"
    return f"{arguments['path']}:{first}-" if first > 1 else str(arguments["path"])


TOOLS = (
    Tool(
        ToolSpec(
            "read",
            "Read a text file as `number|line`. offset is the first line (from 1), limit the line count.",
            schema({"path": STRING}, offset=POSITIVE, limit=POSITIVE),
        ),
        _summary,
        reads_path,
        _read,
        shows_images=True,
        own_room=MAX_READ_CHARACTERS,
        kind="read",
        overlaps=True,
    ),
)
