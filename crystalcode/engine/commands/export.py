"""`/export`: the whole archive as Markdown or JSON."""

from __future__ import annotations

import base64
import json
import os
import time

from crystalcode.base import disk, values
from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import UserError, reason
from crystalcode.base.wording import fenced
from crystalcode.conversation import Item, Message, Reasoning, ToolCall, unmarked, well_formed
from crystalcode.engine.agent.session import Session
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, tree
from crystalcode.engine.store import media, reading, records

_USAGE = "/export markdown|json [path] [--system]"


def _section(item: Item) -> str:
    if isinstance(item, Message):
        return item.text if item.role == "summary" else f"## {item.role.capitalize()}\n\n{item.text}"
    if isinstance(item, Reasoning):
        return item.text.strip() and "\n".join(f"> {line}" for line in item.text.strip().split("\n"))
    if isinstance(item, ToolCall):
        return f"### Tool: {item.name}\n\n{fenced(item.arguments)}"
    return f"### {'Result' if item.ok else 'Failure'}\n\n{fenced(item.text)}"


def _markdown(session: Session, items: list[Item]) -> str:
    head = f"# Crystal Code session {session.thread.log.id}\n\nWorkspace: {session.fence.workspace}"
    return "\n\n".join([head, *filter(None, map(_section, items))]) + "\n"


def _json(session: Session, items: list[Item]) -> str:
    images = []
    for number, known in list(session.thread.state.images.items()):
        image = media.load(session.settings.home, session.thread.state, number)
        data = {"data": base64.b64encode(image.data).decode()} if image else {}
        images.append({"number": int(number) if number.isdecimal() else number, **known, **data})
    exported = {
        "version": 1,
        "id": session.thread.log.id,
        "workspace": session.fence.workspace,
        "items": [{k: v for k, v in records.from_item(item).items() if k != "state"} for item in items],
        "todos": [todo._asdict() for todo in session.thread.state.todos],
        "images": images,
    }
    return json.dumps(exported, indent=2, ensure_ascii=False) + "\n"


def _export(call: Call[Session]) -> Output:
    if not call.words:
        return f"Usage: {_USAGE}"
    session, form = call.session, call.head(values.one_of("markdown", "json", aliases={"md": "markdown"}))
    given = [word for word in call.words[1:] if word.lower() != "--system"]
    if len(given) > 1:
        raise UserError(f"Use {_USAGE}; put a path with spaces in quotes.")
    if not session.thread.items:
        raise UserError("There is nothing to export yet.")
    place = session.settings.export_directory
    folders = {
        "home": session.settings.home.path("exports"),
        "workspace": f"{session.fence.workspace}/.crystal/exports",
    }
    path = os.path.join(folders.get(place) or os.path.expanduser(place), os.path.expanduser("".join(given)))
    if not os.path.basename(path) or os.path.isdir(path):
        path = os.path.join(
            path,
            f"{session.thread.log.id}-{time.strftime('%Y%m%d-%H%M%S')}.{'json' if form == 'json' else 'md'}",
        )
    elif os.path.lexists(path):
        raise UserError(f"{path} exists and was left as it is. Name another file.")
    try:
        items = reading.archived(session.thread.log.contents())
        if "--system" in map(str.lower, call.words):
            items.insert(0, Message("system", session.request().system))
        text = _json(session, items) if form == "json" else _markdown(session, items)
        disk.make_folders(os.path.dirname(path), session.fence.workspace)
        disk.write_bytes(path, well_formed(unmarked(text)).encode(), PRIVATE)
    except OSError as error:
        raise UserError(f"Cannot export to {path}: {reason(error)}.") from None
    return f"Exported to {path}"


COMMANDS = (
    Command(
        ("export",),
        _USAGE.partition(" ")[2],
        "Write the whole conversation to a file",
        _export,
        tree(dict.fromkeys(("markdown", "json"), ("--system",))),
        busy_forms=ANY,
        slow=True,
    ),
)
