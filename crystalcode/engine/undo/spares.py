"""Copies the files that an undo is about to remove or overwrite.

A command may have moved one in from elsewhere, and once it is edited nothing tells it from a new file.
The store holds it too, but only for `/redo`, and only until a later turn.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from crystalcode.engine import disk, set_aside
from crystalcode.engine.config.home import PRIVATE
from crystalcode.engine.errors import UserError, reason
from crystalcode.engine.undo import content
from crystalcode.engine.undo.content import MAX_EDITED_BYTES, Change
from crystalcode.engine.undo.store import Store, Turn


def place(store: Store) -> str:
    return os.path.join(os.path.dirname(store.path), "removed")


def at_risk(store: Store, turn: Turn) -> list[Change]:
    """What file tools alone wrote came from the model, and is in the session's log."""
    if turn.uncovered is None:
        return []
    return [c for c in store.changes(turn) if c.after.kind == "file" and c.after.ref != c.before.ref]


def _standing(changes: Sequence[Change]) -> Iterator[tuple[str, bytes]]:
    """Read from the files, since the store may be damaged. Undo leaves any other alone."""
    for change in changes:
        try:
            data = disk.read_bytes(change.path, MAX_EDITED_BYTES)
        except OSError:
            continue
        if content.digest(data) == change.after.ref:
            yield change.path, data


def save(store: Store, changes: Sequence[Change]) -> str:
    """The folder, if there was anything to copy. Raises UserError."""
    folder, top = "", os.path.commonpath([store.workspace, *(os.path.dirname(c.path) for c in changes)])
    try:
        for path, data in _standing(changes):
            folder = folder or set_aside.new_folder(place(store))
            copy = os.path.join(folder, os.path.relpath(path, top))
            os.makedirs(os.path.dirname(copy), 0o700, exist_ok=True)
            with open(os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE), "wb") as file:
                file.write(data)
    except OSError as error:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
        raise UserError(
            f"Cannot copy files to {place(store)}: {reason(error)}. "
            "Nothing was undone; remove the cause, and run it again."
        ) from None
    return folder
