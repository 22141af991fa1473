"""A change to files as an editor shows it: the old and the new text of each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from crystalcode.bridge import content
from crystalcode.conversation import Json
from crystalcode.engine.contract.events import FileEdit

_WHOLE_CHARACTERS = 256_000  # Of larger files, only the changed parts are sent.
_HUNK = r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@"
_NOTHING = "/dev/null"


def _diff(path: str, before: str | None, after: str) -> Json:
    return {"type": "diff", "path": path, "oldText": before, "newText": after}


def _hunks(unified: str, workspace: str) -> Iterator[tuple[Json, int]]:
    """Each hunk with its line, and the remark of a diff that was cut with none."""
    rows, at, old_name, path = unified.split("\n"), 0, "", ""
    while at < len(rows):
        row, at = rows[at], at + 1
        if row.startswith("--- "):
            old_name = row[4:]
        elif row.startswith("+++ "):
            name = old_name if row[4:] == _NOTHING else row[4:]
            path = os.path.join(workspace, os.path.expanduser(name))
        elif row.startswith("\\ "):
            yield content.item(content.literal(f"Not shown: {row[2:]}")), 0
        elif path and (hunk := re.fullmatch(_HUNK, row)):
            old, new = list[str](), list[str]()
            while (len(old) < int(hunk[2]) or len(new) < int(hunk[4])) and at < len(rows):
                if (sign := rows[at][:1]) == "\\":
                    break
                old += [f"{rows[at][1:]}\n"] * (sign != "+")
                new += [f"{rows[at][1:]}\n"] * (sign != "-")
                at += 1
            yield _diff(path, None if old_name == _NOTHING else "".join(old), "".join(new)), int(hunk[3])


def _whole(edit: FileEdit) -> Iterator[tuple[Json, int]]:
    if edit.moved_from:
        yield content.item(content.literal(f"Moves {edit.moved_from} to {edit.path}")), 0
    elif edit.after is None:
        yield content.item(content.literal(f"Deletes {edit.path}")), 0
    before, after = edit.before or "", edit.after or ""
    pairs = enumerate(zip_longest(before.split("\n"), after.split("\n")), 1)
    yield _diff(edit.path, edit.before, after), next((line for line, (old, new) in pairs if old != new), 1)


def fields(edits: Sequence[FileEdit], unified: str, workspace: str) -> Json:
    """A tool call's `content` and `locations`. A saved session has only the unified diff."""
    size = sum(len(edit.before or "") + len(edit.after or "") for edit in edits)
    if edits and size <= _WHOLE_CHARACTERS:
        parts = [part for edit in edits for part in _whole(edit)]
    else:
        parts = list(_hunks(unified, workspace))
    places = [{"path": part["path"], "line": max(line, 1)} for part, line in parts if "path" in part]
    return {"content": [part for part, _ in parts], "locations": places} if parts else {}
