"""Stepping through one session's turns, and the words for what a step does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from crystalcode.base import disk
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import counted, one_line, some
from crystalcode.conversation import Message
from crystalcode.engine.store.undo_notices import notice
from crystalcode.engine.undo import coverage, moves, removed_copies, restore, shared_edits, traces
from crystalcode.engine.undo.content import ABSENT, Change
from crystalcode.engine.undo.planning import Plan
from crystalcode.engine.undo.restore import Outcome, Step
from crystalcode.engine.undo.store import EVERYTHING, RecordedTurn, Store
from crystalcode.engine.workspace.backups import KEPT_DAYS

_LISTED = 30
_NAMED = 8
_UNFINISHED = ("undoing", "redoing")


class Done(Record):
    report: str
    notice: Message
    whole: bool  # Nothing of the turn is left behind.


def _joined(first: Outcome, second: Outcome) -> Outcome:
    return Outcome(first.made + second.made, first.left | second.left, first.failed)


def _indented(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _LISTED:,} more"] * (len(lines) > _LISTED)
    return [f"  {line}" for line in (*lines[:_LISTED], *more)]


def _named(turn: RecordedTurn) -> str:
    return f"turn {turn.number} ({one_line(turn.title, 60)})"


def _matters(turn: RecordedTurn) -> bool:
    """A turn that only ran the tests, and so wrote caches, is none to undo."""
    return turn.has_changes or not all(map(coverage.is_cache, turn.uncovered))


class History:
    """Every method raises UserError."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def recorded(self) -> list[RecordedTurn]:
        """Every turn that could have changed something, oldest first."""
        if not self.store.exists:
            return []
        with self.store.transaction():
            return self.store.turns()

    def turns(self) -> list[RecordedTurn]:
        """The turns that are known to have changed something, oldest first."""
        return [*filter(_matters, self.recorded())]

    def to_undo(self, from_number: int = 0) -> Iterator[RecordedTurn]:
        """The turns from that number on that can be undone, newest first."""
        for turn in reversed(self.recorded()):
            if turn.state in ("done", *_UNFINISHED) and turn.number >= from_number:
                with self.store.transaction():
                    traces.search(self.store, turn)
                yield from (each for each in self.turns() if each.id == turn.id)

    def next(self, forward: bool) -> RecordedTurn:
        undone = (turn for turn in self.turns() if turn.state in ("undone", *_UNFINISHED))
        if turn := next(undone if forward else self.to_undo(), None):
            return turn
        if forward:
            raise UserError("There is nothing to redo.")
        raise UserError(
            f"There is nothing to undo: no turn of this session has left changes in {self.store.workspace}."
        )

    def shown(self, path: str) -> str:
        name = self.store.relative(path)
        return name if name.isprintable() else ascii(name)

    def _plan(self, turn: RecordedTurn, forward: bool) -> Plan:
        workspace, changes = self.store.workspace, self.store.changes(turn.id)
        if not os.path.isdir(workspace) and all(change.path != workspace for change in changes):
            raise UserError(f"{workspace} was renamed or removed after that turn. Put it back there first.")
        for folder in {os.path.dirname(change.path) for change in changes}:  # A kill may have left some.
            with suppress(OSError):
                disk.clear_abandoned(folder, os.listdir(folder))
        return Plan(self.store, turn, forward)

    def _made(self, plan: Plan, steps: list[Step], restored: str, removed: str) -> list[str]:
        lines = []
        for path, source, target in sorted(steps):
            name = self.shown(path) + "/" * ("folder" in (source.kind, target.kind))
            origin = f" from {self.shown(source.ref)}" if source.kind == "moved" else ""
            merged = ", keeping the other changes to it" * (path in plan.merged)
            lines.append(f"{removed if target == ABSENT else restored} {name}{origin}{merged}")
        return _indented(lines)

    def _left(self, left: dict[str, str], verb: str) -> list[str]:
        return _indented([f"{verb} {self.shown(path)}: {why}" for path, why in sorted(left.items())])

    def caveats(self, turn: RecordedTurn) -> list[str]:
        names = [self.shown(name) for name in turn.uncovered if name != EVERYTHING]
        is_blind = EVERYTHING in turn.uncovered
        said = ["Some of its calls could not be watched, so what they changed stays."] * is_blind
        return said + [f"These changes are outside undo, and stay: {some(names, _NAMED)}."] * bool(names)

    def preview(self, turn: RecordedTurn, forward: bool) -> str:
        with self.store.transaction():
            plan = self._plan(turn, forward)
        moved = moves.apply(plan.renames, False, {step.path for step in plan.steps if step.target == ABSENT})
        going = {step.source.ref for step in moved.made}
        outcome = _joined(restore.foresee(plan.steps, turn.state in _UNFINISHED, going), moved)
        lines = [f"{'Redoing' if forward else 'Undoing'} {_named(turn)} will:"]
        is_commanded = {step: step.path in plan.by_command or step in plan.renames for step in outcome.made}
        for wanted, heading in (
            (False, "Changed by file tools"),
            (True, "Changed while a command ran, perhaps by you"),
        ):
            if steps := [step for step in outcome.made if is_commanded[step] == wanted]:
                lines += [heading, *self._made(plan, steps, "restore", "remove")]
        lines += ["  change no file"] * (not outcome.made)
        if left := outcome.left | plan.left:
            lines += ["Left alone", *self._left(left, "leave")]
        if not forward and removed_copies.at_risk(plan):
            lines.append(_copied_to(removed_copies.place(self.store)))
        return "\n".join([*lines, *self.caveats(turn)])

    def _apply(self, plan: Plan, forward: bool, resumed: bool) -> Outcome:
        """The turn renamed first and edited after. A folder that a rename empties can go only then."""
        steps, store = plan.steps, self.store
        shared_edits.announce(store.home, store.session_id, (Change(*step) for step in steps))
        if forward:
            blocked = {step.path for step in plan.renames}
            first = restore.apply([step for step in steps if step.path in blocked], resumed, plan.data)
            moved = moves.apply(plan.renames)
            rest = restore.apply(
                [step for step in steps if step.path not in blocked], resumed or bool(blocked), plan.data
            )
            return _joined(_joined(rest, first), moved)
        first, moved = restore.apply(steps, resumed, plan.data), moves.apply(plan.renames)
        again = restore.apply([step for step in steps if step.path in first.left], resumed, plan.data)
        return _joined(again._replace(made=first.made + again.made), moved)

    def step(self, turn: RecordedTurn, forward: bool) -> Done:
        store = self.store
        with store.transaction():
            plan = self._plan(turn, forward)
            copies = "" if forward else removed_copies.save(store, removed_copies.at_risk(plan))
            store.set_state(turn.id, "redoing" if forward else "undoing")
        with store.transaction():
            outcome = self._apply(plan, forward, turn.state in _UNFINISHED)
            if not outcome.failed:
                store.set_state(turn.id, "done" if forward else "undone")
        left, caveats = outcome.left | plan.left, self.caveats(turn) * (not forward)
        heading = f"{'Redid' if forward else 'Undid'} {_named(turn)}: "
        heading += counted(len(outcome.made), "path") + f", with {len(left):,} left alone" * bool(left)
        lines = [
            f"{heading}.",
            *self._made(plan, outcome.made, "restored", "removed"),
            *self._left(left, "left"),
        ]
        lines += [*caveats, *[_copied_to(copies)] * bool(copies)]
        lines += ["It is unfinished: remove the cause, and run it again."] * outcome.failed
        return Done("\n".join(lines), notice("\n".join(lines)), not (left or caveats))


def _copied_to(folder: str) -> str:
    return f"Copies of the files that it removes or overwrites stay for {KEPT_DAYS} days in {folder}."
