"""Makes a log out of another session: a fork of one of ours, or one that the .NET product saved."""

from __future__ import annotations

import base64
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from crystalcode.base import disk
from crystalcode.base.disk import PRIVATE
from crystalcode.base.encoding import detect
from crystalcode.base.errors import UserError, reason
from crystalcode.conversation import (
    MARK,
    SUMMARY_HEADING,
    Item,
    Json,
    Message,
    Reasoning,
    ToolCall,
    ToolResult,
    unmarked,
)
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import log, log_reader, media, reading, records
from crystalcode.engine.store.state import State
from crystalcode.providers import wire

MAX_ORIGINAL_BYTES = 512 * 1024 * 1024
_WITHOUT_RULES = {"type": "state", "access": {}, "disabledBuiltInTools": {}}


def original_path(home: Home, session_id: str) -> str:
    return home.path("sessions", f"{session_id}.json")


def _store(path: str, pieces: Iterable[bytes]) -> None:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    disk.write_new(path, pieces, PRIVATE)


def fork(home: Home, session_id: str, workspace: str) -> str:
    """Copies a session, and gives the copy's id. It takes no lock, so the session may be open elsewhere."""
    adopt(home, session_id := log.checked_id(session_id))
    new_id = os.urandom(16).hex()
    try:
        with log_reader.opened(log.path_of(home, session_id)) as source:
            old = source.first_record
            reading.context_start(source, source.size)  # What could not be opened is not copied.
            end = next(source.starts_backwards((b"",), 0, source.size), 0)  # The last line may be half made.
            start = source.next_start(1, end)
            first = {
                **log.header(new_id, workspace, str(old.get("title", ""))),
                "version": old.get("version", log.VERSION),
                "copiedBytes": end - start,
            }
            children = home.path("sessions", f"{session_id}.children")
            if os.path.isdir(children):
                shutil.copytree(children, home.path("sessions", f"{new_id}.children"))
            pieces = chain([log.encoded([first])], source.chunks(start, end), [log.encoded([_WITHOUT_RULES])])
            _store(log.path_of(home, new_id), pieces)
    except FileNotFoundError:
        raise UserError(f"There is no saved session {session_id} to fork.") from None
    except OSError as error:
        raise UserError(f"Cannot save the copy in {home.path('sessions')}: {reason(error)}.") from None
    return new_id


def adopt(home: Home, session_id: str) -> None:
    """Gives a session of the .NET product a log, if it has none. Its own file is left as it is."""
    source, target = original_path(home, session_id), log.path_of(home, session_id)
    if os.path.exists(target) or not os.path.exists(source):
        return
    try:
        saved = read_original(source)
        for child in _objects(saved.get("children")):
            if log.is_id(child_id := str(child.get("id"))):
                _store(log.path_of(home, child_id, session_id), [_converted(home, child_id, child)])
        _store(target, [_converted(home, session_id, saved)])
    except OSError as error:
        raise UserError(
            f"Cannot convert {source}: {reason(error)}. Opening it needs a writable home."
        ) from None


def read_original(path: str) -> Json:
    data = disk.read_bytes(path, MAX_ORIGINAL_BYTES)
    try:
        encoding = detect(data)
        return _object(wire.loads(encoding.decode(data) if encoding else ""))
    except ValueError as error:
        raise UserError(f"{path} is not a whole session file ({error}).") from None


def _object(value: Any) -> Json:
    """A JSON object with its field names in lower case; empty for any other value."""
    return {name.lower(): member for name, member in value.items()} if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [_object(entry) for entry in value] if isinstance(value, list) else []


def original_items(saved: Json) -> list[Item]:
    return _items(saved.get("archive") or saved.get("items"), set())


def first_words(items: Iterable[Item]) -> str:
    return next((item.text for item in items if isinstance(item, Message) and item.role == "user"), "")


def original_state(saved: Json) -> State:
    def usage(field: str) -> Json:
        counts = _object(saved.get(field))
        names = ("inputTokenCount", "outputTokenCount", "reasoningTokenCount")
        return {name: counts.get(name.lower()) for name in names}

    state = State()
    fields = {name: saved.get(name.lower()) for name in ("userTurns", "modelCalls", "toolCalls")}
    state.apply(
        {
            **fields,
            "title": saved.get("topic"),
            "mode": saved.get("mode") or ("plan" if saved.get("planmode") else "work"),
            "todos": _objects(saved.get("todos")),
            "usage": usage("usage"),
            "cumulativeUsage": usage("cumulativeusage"),
            "disabledBuiltInTools": saved.get("disabledbuiltintools"),
            "access": {str(rule.get("path")): rule.get("mode") for rule in _objects(saved.get("access"))},
        }
    )
    for item in original_items(saved):
        if isinstance(item, ToolCall):
            state.tool_counts[item.name] = state.tool_counts.get(item.name, 0) + 1
    for child in _objects(saved.get("children")):
        known = {name: str(child.get(name, "")) for name in ("agent", "label", "status")}
        state.children[str(child.get("id"))] = {**known, "model": _object(child.get("model"))}
    return state


def _converted(home: Home, session_id: str, saved: Json) -> bytes:
    state = original_state(saved)
    for image in _objects(saved.get("images")):
        digest = image.get("contenthash")
        with suppress(ValueError):
            embedded = str(image.get("data") or str(image.get("uri")).partition(";base64,")[2])
            digest = digest or (embedded and media.store(home, base64.b64decode(embedded)))
        state.images[str(image.get("number"))] = {
            "mimeType": str(image.get("mimetype")),
            "contentHash": str(digest),
            **({"uri": str(image["uri"])} if image.get("uri") and not digest else {}),
        }
    untagged = set() if saved.get("imagemarkerstagged") else set(state.images)
    items = _items(saved.get("items"), untagged)
    archive = _items(saved.get("archive"), untagged) or items
    title = first_words(archive)
    first = log.header(session_id, str(saved.get("workspace", "")), title, str(saved.get("createdutc", "")))
    return log.encoded([first, *map(records.from_item, archive), log.context(state, records.paired(items))])


def _items(entries: Any, untagged: set[str]) -> list[Item]:
    """Converts items. It skips malformed ones, and the system prompt, which is always made afresh."""

    def tagged(text: str) -> str:
        if not untagged:
            return text
        return re.sub(r"\[Image #(\d+)\]", lambda m: MARK * (m[1] in untagged) + m[0], unmarked(text))

    items: list[Item] = []
    for entry in _objects(entries):
        kind, role = (str(entry.get(name)).lower() for name in ("kind", "role"))
        text, call_id, name = (entry.get(field) for field in ("text", "callid", "name"))
        if kind == "message" and isinstance(text, str):
            role = "summary" if role == "system" and text.startswith(SUMMARY_HEADING) else role
            items += [Message(role, tagged(text))] * (role in ("user", "assistant", "summary"))
        elif kind == "reasoning":  # Its state is in a format of that product's own.
            thought = "\n\n".join(
                str(segment.get("text") or "") for segment in _objects(entry.get("segments"))
            )
            items += [Reasoning(thought)] * bool(thought.strip())
        elif kind == "tool_call" and isinstance(call_id, str) and isinstance(name, str):
            arguments = wire.arguments_text(entry.get("arguments"))
            if str(entry.get("inputkind")).lower() == "text":
                arguments = wire.arguments_text({"patchText": arguments})
            items.append(ToolCall(call_id, name, arguments))
        elif kind == "tool_result" and isinstance(call_id, str):
            is_ok = str(entry.get("status")).lower() != "failure"
            items.append(ToolResult(call_id, tagged(str(text or "")), is_ok))
    return items
