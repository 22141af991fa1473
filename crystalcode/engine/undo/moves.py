"""What undo holds no copy of is renamed back, and never deleted."""

from __future__ import annotations

import os
from collections.abc import Sequence

from crystalcode.engine.errors import reason
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.restore import Outcome, Step, is_direct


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
