"""What a session has changed in all: each path as it is now, against how it would be without the session.

The second side is found as an undo would find it, by taking the recorded changes back from the newest to the
oldest. So an undone turn drops out, and so do the lines that someone else wrote before, between or after.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from crystalcode.base.record import Record
from crystalcode.engine.undo import content, merge, moves, restore
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.store import RecordedTurn, Store

_TAKEN_BACK = ("undone", "dropped")


class Net(Record):
    change: Change
    is_mixed: bool = False  # Someone else's change to the same lines is in it.


class NetChange:
    """It holds the store only for moments, since a running turn needs it too. Raises UserError."""

    def __init__(self, store: Store, turns: Sequence[RecordedTurn]) -> None:
        self._store = store
        self._made: dict[str, bytes] = {}  # Versions of the path in hand that the store does not have.
        self._chains: dict[str, list[tuple[Change, bool]]] = {}  # Each change, and whether it was undone.
        self._renames: list[Change] = []
        for turn in turns:
            with store.transaction():
                changes = store.changes(turn.id)
            for change in changes:
                if change.after.kind == "moved":
                    self._renames.append(change)
                else:
                    self._chains.setdefault(change.path, []).append((change, turn.state in _TAKEN_BACK))

    def paths(self) -> list[str]:
        """All that may differ. What file tools changed comes first, ahead of a command's bulk."""
        chains, parents = self._chains, {os.path.dirname(path) for path in self._chains}

        def is_implied(path: str) -> bool:
            """A folder that came or went with the files in it."""
            pairs = ({change.before.kind, change.after.kind} for change, _ in chains[path])
            return path in parents and all(pair == {"folder", "absent"} for pair in pairs)

        kept = (path for path in chains if not is_implied(path))
        return sorted(kept, key=lambda path: (all(change.by_command for change, _ in chains[path]), path))

    def renames(self) -> Iterator[Change]:
        """Those of things of which there is no copy, if they still hold."""
        for path, source, _ in moves.steps(self._store.workspace, self._renames, forward=True):
            if os.path.lexists(path) and not os.path.lexists(source.ref):
                yield Change(source.ref, Content("moved"), Content("moved", 0, path))

    def data(self, digest: str) -> bytes | None:
        """A side of the change that `of` gave last."""
        if digest in self._made:
            return self._made[digest]
        with self._store.transaction():
            return self._store.data(digest)

    def _keep(self, data: bytes) -> str:
        self._made[digest := content.digest(data)] = data
        return digest

    def _bytes(self, side: Content) -> bytes | None:
        return self.data(side.ref) if side.kind == "file" else None

    def of(self, path: str) -> Net | None:
        """None if nothing is left of what the session did there."""
        self._made, chain = {}, self._chains[path]
        now = before = restore.current(path, chain[-1][0].after, self._keep)
        is_mixed = False
        for change, is_undone in reversed(chain):
            if before.fits(change.after):
                before = change.before
            elif before.fits(change.before):
                continue
            elif (without := self._without(change, before)) is not None:
                before = without
            elif not is_undone or self._has_lines_of(change, before):
                before, is_mixed = change.before, True
        return None if now.fits(before) else Net(Change(path, before, now), is_mixed)

    def _without(self, change: Change, side: Content) -> Content | None:
        """A file that others have changed too, less this change. None where the two cannot be parted."""
        if side.kind == change.after.kind == "file" and side.ref == change.after.ref:
            without = change.before
        else:
            after, present, before = map(self._bytes, (change.after, side, change.before))
            if after is None or present is None or before is None:
                return None
            if (data := merge.merged(after, present, before)) is None:
                return None
            without = change.before._replace(ref=self._keep(data))
        is_others_mode = without.kind == "file" and side.mode != change.after.mode
        return without._replace(mode=side.mode) if is_others_mode else without

    def _has_lines_of(self, change: Change, side: Content) -> bool:
        """Whether an undo left the change, as it does when someone else has changed the same lines."""
        present, after, before = (
            set(map(bytes.strip, (self._bytes(each) or b"").splitlines()))
            for each in (side, change.after, change.before)
        )
        return any(present & (after - before))
