"""An archive as Markdown or JSON, with no character in it that a terminal would obey."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator

from crystalcode.base.wording import fenced, one_line, printable
from crystalcode.conversation import Item, Json, Message, Reasoning, ToolCall, unmarked
from crystalcode.engine.store import records
from crystalcode.engine.store.archive.contents import AnsweredPlan, Archive, rounds, with_plans

_DIRECTION_MARKS = "\u061c\u200e\u200f"
# What `json` leaves raw: DEL, C1, the separators of lines and paragraphs, and the bidirectional controls.
_RAW_IN_JSON = f"[\x7f-\x9f\u2028-\u202e\u2066-\u2069{_DIRECTION_MARKS}]"


def plain(text: str) -> str:
    """Removes escape sequences, control characters, and all that turns the direction of writing."""
    return re.sub(f"[{_DIRECTION_MARKS}]", "", printable(text))


def _block(text: str) -> str:
    return fenced(plain(unmarked(text)))  # In this order, since a removal can bring backticks together.


def _section(item: Item | AnsweredPlan) -> str:
    if isinstance(item, AnsweredPlan):
        return f"## Plan ({item.outcome})\n\n{item.text}"
    if isinstance(item, Message):
        return item.text if item.role == "summary" else f"## {item.role.capitalize()}\n\n{item.text}"
    if isinstance(item, Reasoning):
        return "\n".join(f"> {line}" for line in plain(item.text).strip().splitlines())
    if isinstance(item, ToolCall):
        return f"### Tool: {one_line(item.name)}\n\n{_block(item.arguments)}"
    blocks = map(_block, (item.text, item.diff) if item.diff else (item.text,))
    return "\n\n".join([f"### {'Result' if item.ok else 'Failure'}", *blocks])


def _sections(archive: Archive) -> Iterator[str]:
    yield f"# Crystal Code session {archive.id}"
    if archive.state.title:
        yield f"Title: {one_line(archive.state.title)}"
    yield f"Workspace: {archive.workspace}"
    for run in rounds(archive.items()):
        yield from map(_section, with_plans(run))
    for child in archive.children:
        yield f"# Child {child.archive.id}"
        yield one_line(f"{child.agent}: {child.label} ({child.status})", 400)
        yield from map(_section, child.archive.items())


def as_markdown(archive: Archive) -> Iterator[str]:
    for at, section in enumerate(filter(None, _sections(archive))):
        yield "\n\n" * bool(at) + plain(section)
    yield "\n"


def _images(archive: Archive) -> Iterator[Json]:
    for number, known in list(archive.state.images.items()):
        image = archive.image(number)
        data = {"data": base64.b64encode(image.data).decode()} if image else {}
        yield {"number": int(number) if number.isdecimal() else number, **known, **data}


def _said(archive: Archive) -> Json:
    return {
        "items": (
            {k: v for k, v in records.from_item(item).items() if k != "state"} for item in archive.items()
        ),
        "todos": [todo._asdict() for todo in archive.state.todos],
        "images": _images(archive),
    }


def _indented(value: object, margin: str = "\n") -> Iterator[str]:
    """Indented JSON, in which an iterator is an array whose members are made one at a time."""
    members: Iterator[tuple[str, object]]
    if isinstance(value, Iterator):
        brackets, members = "[]", (("", member) for member in value)
    elif isinstance(value, dict) and any(isinstance(member, Iterator) for member in value.values()):
        brackets, members = "{}", ((f'"{name}": ', member) for name, member in value.items())
    else:
        yield json.dumps(value, indent=2, ensure_ascii=False).replace("\n", margin)
        return
    lead = brackets[0]
    for label, member in members:
        yield f"{lead}{margin}  {label}"
        yield from _indented(member, f"{margin}  ")
        lead = ","
    yield margin + brackets[1] if lead == "," else brackets


def as_json(archive: Archive) -> Iterator[str]:
    exported = {
        "version": 1,
        "id": archive.id,
        "title": one_line(archive.title),
        "workspace": archive.workspace,
        **_said(archive),
        "children": (
            {"id": own.id, "agent": agent, "label": label, "status": status, **_said(own)}
            for agent, label, status, own in archive.children
        ),
    }
    for piece in _indented(exported):
        yield re.sub(_RAW_IN_JSON, lambda found: f"\\u{ord(found[0]):04x}", piece)
    yield "\n"
