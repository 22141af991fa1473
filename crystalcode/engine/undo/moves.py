"""What undo holds no copy of is renamed back, and never deleted."""

from __future__ import annotations

import os
from collections.abc import Container, Sequence

from crystalcode.base.errors import reason
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.restore import Outcome, Step, is_direct


def steps(workspace: str, changes: Sequence[Change], forward: bool) -> list[Step]:
    """Each step's path is where it goes, and its source names where it is."""
    origins: dict[str, str] = {}  # By where each thing ended up, however often it was renamed.
    for change in changes:
        if change.after.kind == "moved":
            origins[os.path.join(workspace, change.after.ref)] = origins.pop(change.path, change.path)
    pairs = [pair for pair in origins.items() if pair[0] != pair[1]]
    ends = [pair[::-1] for pair in pairs] if forward else pairs[::-1]
    return [Step(to, Content("moved", 0, source), Content("moved")) for source, to in ends]


def apply(moves: Sequence[Step], really: bool = True, cleared: Container[str] = ()) -> Outcome:
    """Makes the renames, or only foresees them. `cleared` holds the paths that will be gone by then."""
    outcome = Outcome([], {})
    for step in moves:
        source, is_taken = step.source.ref, os.path.lexists(step.path) and step.path not in cleared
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
