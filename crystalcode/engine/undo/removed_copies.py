"""Copies the files that an undo is about to remove or overwrite: the second line of defence.

Nobody can know who saved a file while a command was running. The store holds it too, but only for `/redo`,
and only until a later turn.
"""

from __future__ import annotations

import os
import shutil

from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.undo import restore
from crystalcode.engine.undo.planning import Plan
from crystalcode.engine.undo.restore import Step
from crystalcode.engine.undo.store import Store
from crystalcode.engine.workspace import backups


def place(store: Store) -> str:
    return os.path.join(os.path.dirname(store.path), "removed")


def at_risk(plan: Plan) -> list[Step]:
    """What file tools alone wrote came from the model, and is in the session's log."""
    doubtful = plan.by_command | plan.merged
    return [
        step
        for step in plan.steps
        if step.path in doubtful
        and step.source.kind in ("file", "large")
        and step.source.ref != step.target.ref
    ]


def _copy(step: Step, copy: str) -> None:
    """Copies from the file, as the store may be damaged. For a large one, a second name will do."""
    os.makedirs(os.path.dirname(copy), 0o700, exist_ok=True)
    if step.source.kind == "large" and os.stat(step.path).st_dev == os.stat(os.path.dirname(copy)).st_dev:
        os.link(step.path, copy)
        return
    with (
        open(step.path, "rb") as source,
        open(os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE), "wb") as file,
    ):
        shutil.copyfileobj(source, file)


def save(store: Store, steps: list[Step]) -> str:
    """The folder, if there was anything to copy. Raises UserError."""
    folder, top = "", os.path.commonpath([store.workspace, *(os.path.dirname(step.path) for step in steps)])
    try:
        for step in steps:
            if restore.current(step.path, step.source) == step.source:  # Undo leaves any other alone.
                folder = folder or backups.new_folder(place(store))
                _copy(step, os.path.join(folder, os.path.relpath(step.path, top)))
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise UserError(
            f"Cannot copy files to {place(store)}: {reason(error)}. "
            "Nothing was undone; remove the cause, and run it again."
        ) from None
    return folder
