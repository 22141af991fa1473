"""What undo holds no copy of is renamed back, or set aside, and never deleted."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from crystalcode.engine import disk
from crystalcode.engine.config.home import PRIVATE
from crystalcode.engine.errors import reason
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.restore import Outcome, Step, is_direct
from crystalcode.engine.undo.store import Store


def steps(workspace: str, changes: Sequence[Change], forward: bool) -> list[Step]:
    """Each step's path is where it goes, and its source names where it is."""
    pairs = [(os.path.join(workspace, c.after.ref), c.path) for c in changes if c.after.kind == "moved"]
    ends = [pair[::-1] if forward else pair for pair in pairs]
    return [Step(to, Content("moved", 0, source), Content("moved")) for source, to in ends]


def apply(moves: Sequence[Step], really: bool = True) -> Outcome:
    outcome = Outcome([], {})
    for step in moves:
        source, is_taken = step.source.ref, os.path.lexists(step.path)
        if os.path.lexists(source) == is_taken or not (is_direct(source) and is_direct(step.path)):
            outcome.left[source] = "it, or its other name, has changed since"
        elif not is_taken:
            try:
                if really:
                    os.makedirs(os.path.dirname(step.path), exist_ok=True)
                    os.rename(source, step.path)
                outcome.made.append(step)
            except OSError as error:
                outcome.left[source] = reason(error).lower()
    return outcome


def set_aside(store: Store, changes: Sequence[Change]) -> str:
    """Copies what may be the only copy. Returns the folder, if there was any. Raises OSError."""
    folder = os.path.join(os.path.dirname(store.path), "removed", time.strftime("%Y%m%d-%H%M%S"))
    kept = [change for change in changes if change.foreign and change.after.kind == "file"]
    for change in kept:
        path = os.path.join(folder, os.path.relpath(change.path, store.workspace))
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        disk.write_bytes(path, store.data(change.after.ref) or b"", PRIVATE)
    return folder if kept else ""
