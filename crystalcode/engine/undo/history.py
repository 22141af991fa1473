"""Stepping through one session's turns, and the words for what a step does."""

from __future__ import annotations

import os
from collections.abc import Iterable

from crystalcode.conversation import Message
from crystalcode.engine.errors import UserError
from crystalcode.engine.set_aside import KEPT_DAYS
from crystalcode.engine.undo import moves, restore, spares
from crystalcode.engine.undo.content import ABSENT
from crystalcode.engine.undo.notices import notice
from crystalcode.engine.undo.restore import Outcome, Step
from crystalcode.engine.undo.store import EVERYTHING, Store, Turn
from crystalcode.engine.wording import counted, one_line
from crystalcode.record import Record

_LISTED = 30
_UNFINISHED = ("undoing", "redoing")


class Done(Record):
    report: str
    notice: Message
    whole: bool  # No path was left alone.
    set_aside: bool  # A file that went probably came from elsewhere, so the operator must learn of its copy.


def _joined(first: Outcome, second: Outcome) -> Outcome:
    return Outcome(first.made + second.made, first.left | second.left, first.failed)


def _some(lines: list[str]) -> list[str]:
    return lines[:_LISTED] + [f"and {len(lines) - _LISTED:,} more"] * (len(lines) > _LISTED)


class History:
    """Every method raises UserError."""

    def __init__(self, store: Store, session_id: str) -> None:
        self.store = store
        self._session_id = session_id

    def turns(self) -> list[Turn]:
        if not os.path.exists(self.store.path):
            return []
        with self.store.transaction():
            return self.store.turns(self._session_id)

    def to_undo(self) -> list[Turn]:
        """Newest first."""
        return [turn for turn in reversed(self.turns()) if turn.state in ("done", *_UNFINISHED)]

    def next(self, forward: bool) -> Turn:
        undone = [turn for turn in self.turns() if turn.state in ("undone", *_UNFINISHED)]
        if waiting := undone if forward else self.to_undo():
            return waiting[0]
        if forward:
            raise UserError("There is nothing to redo.")
        raise UserError(
            f"There is nothing to undo: no turn of this session has left changes in {self.store.workspace}."
        )

    def shown(self, path: str) -> str:
        name = path.removeprefix(os.path.join(self.store.workspace, ""))
        return name if name.isprintable() else ascii(name)

    def _steps(self, turn: Turn, forward: bool) -> tuple[list[Step], list[Step]]:
        """The changes of content, and the renames."""
        changes = self.store.changes(turn)
        steps = [
            Step(c.path, c.before, c.after) if forward else Step(c.path, c.after, c.before)
            for c in changes
            if c.after.kind != "moved"
        ]
        return steps, moves.steps(self.store.workspace, changes, forward)

    def _lines(self, outcome: Outcome, restored: str, removed: str, left_alone: str) -> list[str]:
        made = []
        for path, source, target in sorted(outcome.made):
            name = self.shown(path) + "/" * ("folder" in (source.kind, target.kind))
            origin = f" from {self.shown(source.ref)}" if source.kind == "moved" else ""
            made.append(f"{removed if target == ABSENT else restored} {name}{origin}")
        left = [f"{left_alone} {self.shown(path)}: {why}" for path, why in sorted(outcome.left.items())]
        return [f"  {line}" for line in (*_some(made), *_some(left))]

    def caveats(self, turn: Turn) -> list[str]:
        with self.store.transaction():
            mixed = [self.shown(change.path) for change in self.store.changes(turn) if change.mixed]
        said = []
        if mixed:
            said.append(
                f"{_named(mixed)} changed between the turn's calls, so only what came after that counts."
            )
        if turn.uncovered is None:
            return said
        if EVERYTHING in turn.uncovered:
            return [*said, "Its commands could not be watched, so what they changed is outside undo."]
        names = f": {_named(map(self.shown, turn.uncovered))}" * bool(turn.uncovered)
        return [
            *said,
            f"What commands did to ignored or oversize files, or to Git's own, is outside undo{names}.",
        ]

    def preview(self, turn: Turn, forward: bool) -> str:
        with self.store.transaction():
            steps, renames = self._steps(turn, forward)
            at_risk = [] if forward else spares.at_risk(self.store, turn)
        moved = moves.apply(renames, really=False)
        going = {step.source.ref for step in moved.made}
        outcome = _joined(restore.foresee(steps, turn.state in _UNFINISHED, going), moved)
        heading = (
            f"{'Redoing' if forward else 'Undoing'} turn {turn.number} ({one_line(turn.title, 60)}) will:"
        )
        lines = self._lines(outcome, "restore", "remove", "leave") or ["  change no file"]
        if at_risk:
            lines.append(_copied_to(spares.place(self.store)))
        return "\n".join([heading, *lines, *self.caveats(turn)])

    def _apply(self, steps: list[Step], renames: list[Step], forward: bool, resumed: bool) -> Outcome:
        """The turn renamed first and edited after. A folder that a rename empties can go only then."""
        if forward:
            moved = moves.apply(renames)
            return _joined(restore.apply(steps, resumed or bool(renames), self.store.data), moved)
        first, moved = restore.apply(steps, resumed, self.store.data), moves.apply(renames)
        again = restore.apply([step for step in steps if step.path in first.left], resumed, self.store.data)
        return _joined(again._replace(made=first.made + again.made), moved)

    def step(self, turn: Turn, forward: bool) -> Done:
        store = self.store
        with store.transaction():
            steps, renames = self._steps(turn, forward)
            at_risk = [] if forward else spares.at_risk(store, turn)
            copies = spares.save(store, at_risk)
            store.set_state(turn, "redoing" if forward else "undoing")
        with store.transaction():
            outcome = self._apply(steps, renames, forward, turn.state in _UNFINISHED)
            if not outcome.failed:
                store.set_state(turn, "done" if forward else "undone")
        foreign = [self.shown(change.path) for change in at_risk if copies and change.foreign]
        remarks = [_copied_to(copies)] if copies else []
        if foreign:
            remarks.append(f"Probably moved here from elsewhere: {_named(foreign)}.")
        if outcome.failed:
            remarks.append("It is unfinished: remove the cause, and run it again.")
        verb, lines = "Redid" if forward else "Undid", self._lines(outcome, "restored", "removed", "left")
        heading = (
            f"{verb} turn {turn.number} ({one_line(turn.title, 60)}): {counted(len(outcome.made), 'path')}"
        )
        heading += f", with {len(outcome.left):,} left alone" * bool(outcome.left)
        report = "\n".join([f"{heading}.", *lines, *self.caveats(turn), *remarks])
        return Done(report, notice(report), not outcome.left, bool(foreign))


def _copied_to(folder: str) -> str:
    return f"Copies of the files that it removes or overwrites stay for {KEPT_DAYS} days in {folder}."


def _named(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:8]) + ", ..." * (len(listed) > 8)
