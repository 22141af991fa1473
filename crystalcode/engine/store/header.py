"""What can be known of a saved session without its body. A picker needs no more, and imports no more."""

from __future__ import annotations

import io
import json
import os

from crystalcode.base import disk
from crystalcode.conversation import Json, well_formed
from crystalcode.engine.config.home import Home

MAX_BYTES = 8192
_DECODER = json.JSONDecoder(strict=False)


def fields(data: bytes) -> Json:
    """The members of the object that `data` starts with; none if it is damaged."""
    try:
        value = _DECODER.raw_decode(data.decode("utf-8", "replace").lstrip("\ufeff \t"))[0]
    except (ValueError, RecursionError):
        return {}
    if not isinstance(value, dict):
        return {}
    if b"\\u" not in data:
        return value
    return {name: well_formed(v) if isinstance(v, str) else v for name, v in value.items()}


def lines(data: bytes, starts: tuple[bytes, ...]) -> list[bytes]:
    """The lines that begin in one of those ways. `BytesIO` finds line ends many times faster than `split`."""
    return [line for line in io.BytesIO(data) if line.startswith(starts)]


def found_in(start: bytes) -> Json:
    """The header of a log that starts with these bytes; empty if it has none."""
    header = fields(start.partition(b"\n")[0])
    return header if header.get("type") == "session" else {}


def read(descriptor: int) -> Json:
    return found_in(os.pread(descriptor, MAX_BYTES, 0))


def move_path(home: Home, session_id: str) -> str:
    """Names the workspace of a session that left its first: kept apart, so that a listing reads no body."""
    return home.path("sessions", f"{session_id}.workspace")


def moved_to(home: Home, session_id: str) -> str | None:
    try:
        return os.fsdecode(disk.read_bytes(move_path(home, session_id), MAX_BYTES))
    except OSError:
        return None


def workspace_of(home: Home, session_id: str) -> str:
    """Where a session last worked; empty if its log does not say."""
    try:
        with disk.open_regular(home.path("sessions", f"{session_id}.jsonl")) as file:
            return moved_to(home, session_id) or str(read(file.fileno()).get("workspace", ""))
    except OSError:
        return ""
