"""The list to which every session adds what its file tools and undos are about to change.

A session whose command is running would otherwise take that for the command's work.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from crystalcode.base.disk import PRIVATE
from crystalcode.engine.config.home import Home
from crystalcode.engine.undo.content import Change

_ROTATED_BYTES = 8 << 20
Steps = dict[str, list[tuple[list[str], list[str]]]]  # By path: the kind and ref before and after each.


def _path(home: Home) -> str:
    return home.path("undo", "edits.jsonl")


def announce(home: Home, session_id: str, changes: Iterable[Change]) -> None:
    rows = ([session_id, c.path, [c.before.kind, c.before.ref], [c.after.kind, c.after.ref]] for c in changes)
    with suppress(OSError):
        os.makedirs(home.path("undo"), 0o700, exist_ok=True)
        if length(home) > _ROTATED_BYTES:
            os.replace(_path(home), f"{_path(home)}.old")
        with open(os.open(_path(home), os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE), "wb", 0) as file:
            file.write("".join(f"\n{json.dumps(row)}" for row in rows).encode())


def length(home: Home) -> int:
    try:
        return os.path.getsize(_path(home))
    except OSError:
        return 0


def since(home: Home, session_id: str, offset: int) -> Steps:
    """The edits of other sessions, from the time that the list had this length."""
    data, now, steps = b"", length(home), Steps()
    parts = [(_path(home), offset)] if now >= offset else [(f"{_path(home)}.old", offset), (_path(home), 0)]
    for path, start in parts if now != offset else ():
        with suppress(OSError), open(path, "rb") as file:
            file.seek(start)
            data += file.read()
    for line in data.split(b"\n"):
        with suppress(ValueError):
            session, path, before, after = json.loads(line)
            if session != session_id:
                steps.setdefault(path, []).append((before, after))
    return steps
