"""`read`: numbered lines of a file of any size, in bounded memory."""

from __future__ import annotations

import io
import os
from typing import TextIO

from crystalcode.base import disk
from crystalcode.base.encoding import detect
from crystalcode.base.errors import ToolError
from crystalcode.base.wording import counted
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.tool import POSITIVE, STRING, Tool, ToolContext, reads_path, schema

MAX_READ_LINES = 20_000
MAX_READ_CHARACTERS = 1_000_000
_CHUNK_BYTES = 1 << 20


def _read(context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.editing import changes

    path = context.fence.resolve(arguments["path"])
    name = context.fence.shown(path)
    try:
        with disk.open_regular(path) as file:
            editable = os.fstat(file.fileno()).st_size <= changes.MAX_EDIT_BYTES
            sample = file.read(changes.MAX_EDIT_BYTES if editable else _CHUNK_BYTES)
            if editable:
                context.state.saw(path, changes.stamp(sample))
            encoding = detect(sample, context.settings.file_encoding, whole=editable)
            if encoding is None:
                raise ToolError(f"{name} is a binary file. Inspect it with a command such as file or xxd.")
            source = io.BytesIO(sample) if editable else file
            source.seek(len(encoding.bom))
            text = io.TextIOWrapper(source, encoding.codec, "replace", newline="\n")
            rows = _page(
                context, text, name, arguments.get("offset", 1), arguments.get("limit", MAX_READ_LINES)
            )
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
        own_room=MAX_READ_CHARACTERS,
    ),
)
