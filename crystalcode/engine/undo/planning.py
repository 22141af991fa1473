"""Decides what an undo or a redo does to each path, given how the workspace is now. In doubt, nothing."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from crystalcode.base.wording import some
from crystalcode.engine.undo import content, coverage, in_use, merge, moves, restore
from crystalcode.engine.undo.content import ABSENT, Change, Content
from crystalcode.engine.undo.restore import Step
from crystalcode.engine.undo.store import RecordedTurn, Store

_CONFLICT = "someone else has changed the same lines"
_IN_A_STORE = "it belongs to a repository or a database"
_GROWTH_BYTES = 64 << 10  # A text that has grown by less is no copy of something too large to hold.


def _size(lines: set[bytes]) -> int:
    return sum(map(len, lines))


def _removes_a_file(change: Change) -> bool:
    return change.before.kind == "file" and change.after == ABSENT


class Plan:
    """Make it inside a transaction."""

    def __init__(self, store: Store, turn: RecordedTurn, forward: bool) -> None:
        self.steps: list[Step] = []
        self.left: dict[str, str] = {}  # Each path with the reason. A step may still take it part of the way.
        self.merged: set[str] = set()
        self._store = store
        self._forward = forward
        self._made: dict[str, bytes] = {}  # The merges' results, by digest.
        self._present = "", b""
        changes = store.changes(turn.id)
        self.renames = moves.steps(store.workspace, changes, forward)
        self.by_command = {change.path for change in changes if change.by_command}
        chains: dict[str, list[Change]] = {}
        for change in changes:
            if change.after.kind != "moved":
                chains.setdefault(change.path, []).append(change)
        for path, chain in chains.items():
            self._plan(path, chain)
        self._spare_what_is_in_use()
        if not forward:
            lost = [name for each in store.turns() if each.number >= turn.number for name in each.lost]
            while reasons := self._only_copies(chains, lost):  # What stays may in turn strand something.
                self._spare(reasons)

    def data(self, digest: str) -> bytes | None:
        if digest == self._present[0]:
            return self._present[1]
        return self._made[digest] if digest in self._made else self._store.data(digest)

    def _bytes(self, side: Content) -> bytes | None:
        return self.data(side.ref) if side.kind == "file" else None

    def _remember(self, data: bytes) -> str:
        """Of the path in hand, which a merge may need."""
        self._present = content.digest(data), data
        return self._present[0]

    def _plan(self, path: str, chain: list[Change]) -> None:
        pairs = [(c.before, c.after) if self._forward else (c.after, c.before) for c in chain]
        pairs = pairs if self._forward else pairs[::-1]
        now = restore.current(path, pairs[0][0], self._remember)
        if now == pairs[-1][1] != pairs[0][0]:
            return
        doubt = next((change.doubt for change in chain if change.doubt), "")
        if doubt and (now != ABSENT or self._forward):  # Putting back what is gone takes nothing from anyone.
            self.left[path] = doubt
        elif len(pairs) == 1 and not now.kind == pairs[0][0].kind == "file":
            self.steps.append(Step(path, *pairs[0]))
        else:
            first = (
                max((n for n, (source, _) in enumerate(pairs) if source == now), default=0) * self._forward
            )
            if (target := self._carried(path, now, pairs[first:])) != now:
                self.steps.append(Step(path, now, target))

    def _carried(self, path: str, now: Content, pairs: Sequence[tuple[Content, Content]]) -> Content:
        """Through one change after another, as far as each fits what others have done."""
        for source, target in pairs:
            if now.fits(source):
                now = target
            elif now != target:
                if (both := self._merged(source, now, target)) is None:
                    are_files = now.kind == source.kind == target.kind == "file"
                    self.left[path] = _CONFLICT if are_files else restore.CHANGED
                    break
                now = both
                self.merged.add(path)
        return now

    def _merged(self, base: Content, now: Content, target: Content) -> Content | None:
        first, second, third = map(self._bytes, (base, now, target))
        if first is None or second is None or third is None:
            return None
        if (data := merge.merged(first, second, third)) is None:
            return None
        self._made[digest := content.digest(data)] = data
        return Content("file", target.mode if now.mode == base.mode else now.mode, digest)

    def _spare(self, reasons: dict[str, str]) -> None:
        self.left |= reasons
        self.steps = [step for step in self.steps if step.path not in reasons]

    def _spare_what_is_in_use(self) -> None:
        @cache
        def is_in_store(folder: str) -> bool:
            with suppress(OSError):
                if coverage.is_store(os.path.basename(folder), os.listdir(folder)):
                    return True
            return len(folder) > len(self._store.workspace) and is_in_store(os.path.dirname(folder))

        reasons = in_use.among([step.path for step in self.steps])
        paths = (step.path for step in self.steps if step.path in self.by_command)
        self._spare(reasons | {path: _IN_A_STORE for path in paths if is_in_store(os.path.dirname(path))})

    def _could_hold_a_copy(self, step: Step) -> bool:
        if not step.source.kind == step.target.kind == "file":
            return step.source.kind in ("file", "large")
        new, old = (self.data(side.ref) or b"" for side in (step.source, step.target))
        return b"\0" in new or len(new) - len(old) > _GROWTH_BYTES

    def _lines(self, side: Content) -> set[bytes]:
        return set(map(bytes.strip, (self._bytes(side) or b"").splitlines()))

    def _stranded(self, path: str, chain: list[Change], target: Content | None) -> list[set[bytes]]:
        """The lines that each change took out of a stuck path, and that will not be there again."""
        staying = self._lines(target or restore.current(path, keep=self._remember))
        taken = (self._lines(change.before) - self._lines(change.after) - staying for change in chain)
        return [lines for lines in taken if any(lines)]

    def _only_copies(self, chains: dict[str, list[Change]], lost: list[str]) -> dict[str, str]:
        """What the turn made may be all that is left of something that cannot be brought back."""
        renamed = {step.source.ref for step in self.renames}
        foreseen = restore.foresee(self.steps, False, set(renamed))
        targets = {step.path: step.target for step in foreseen.made}
        damaged = {
            path for path, side in targets.items() if side.kind == "file" and self.data(side.ref) is None
        }
        stuck = sorted(((self.left | foreseen.left).keys() | damaged) - renamed)
        stranded = [
            (path, lines) for path in stuck for lines in self._stranded(path, chains[path], targets.get(path))
        ]
        gone = [*lost, *(path for path in stuck if any(map(_removes_a_file, chains[path])))]
        reasons = {}
        for step in foreseen.made if stranded or gone else ():
            going = self._lines(restore.current(step.path, step.source, self._remember))
            going -= self._lines(step.target)
            names = [path for path, lines in stranded if 2 * _size(lines & going) >= _size(lines)]
            if not names and step.path in self.by_command and self._could_hold_a_copy(step):
                names = gone
            if names := [self._store.relative(name) for name in dict.fromkeys(names) if name != step.path]:
                reasons[step.path] = f"it may be the only copy of {some(names, 3)}"
        return reasons
