"""What differs between two snapshots."""

from __future__ import annotations

import os
from collections.abc import Iterator

from crystalcode.engine.undo.content import ABSENT, Change, Content
from crystalcode.engine.undo.snapshot import EMPTY, Signature, Snapshot, by_name, differing, digests
from crystalcode.record import Record


class _Entry(Record):
    path: str
    before: Content
    after: Content
    was: Signature  # Without the change time, which a rename alters.
    now: Signature


def _entries(old: Snapshot, new: Snapshot, blind: set[str], closed: list[str]) -> Iterator[_Entry]:
    """Nothing beneath what was outside at either moment, or what the caller adds to `blind`.

    `closed` gets the folders that could be listed at only one of the two.
    """
    for key in differing(old, new):
        sides = old.get(key, EMPTY), new.get(key, EMPTY)
        if key in blind or (key and key[: key.rfind("/", 0, -1) + 1] in blind):
            blind.add(key)
        elif not all(side.readable for side in sides):
            blind.add(key)
            if any(side.readable for side in sides):
                closed.append(key or "./")
        else:
            was, now = map(by_name, sides)
            for name in sorted(was.keys() | now.keys()):
                (before, stamp), (after, new_stamp) = (side.get(name, (ABSENT, ())) for side in (was, now))
                if "outside" in (before.kind, after.kind):
                    blind.add(f"{key}{name}/")
                if (before, stamp) != (after, new_stamp):
                    yield _Entry(key + name, before, after, stamp[1:], new_stamp[1:])


def compare(workspace: str, old: Snapshot, new: Snapshot, since_ns: int) -> tuple[list[Change], list[str]]:
    """The changes, and the names of what changed outside undo.

    A file that .gitignore has ceased to hide was not created, and neither was one that was renamed out of
    hiding. Undoing must never delete them.
    """
    changes, blind, uncovered = list[Change](), set[str](), list[str]()
    vanished = {
        e.was: e.path
        for e in _entries(old, new, set(), [])
        if (e.before.kind, e.after) == ("outside", ABSENT)
    }
    known: set[str] | None = None
    for path, before, after, was, now in _entries(old, new, blind, uncovered):
        if before == ABSENT and now in vanished:
            blind.add(f"{path}/")
            source = os.path.join(workspace, vanished.pop(now))
            changes.append(Change(source, Content("moved"), Content("moved", 0, path)))
        elif "outside" in (before.kind, after.kind):
            is_routine = os.path.basename(path) == ".git" and before == after
            if was != now and not is_routine and (before.kind, after) != ("outside", ABSENT):
                uncovered.append(path)
        elif before != after:
            is_older = after.kind == "file" and after.ref != before.ref and now[0] < since_ns
            if is_older and known is None:
                known = set(digests(old))
            foreign = is_older and after.ref not in (known or ())
            changes.append(Change(os.path.join(workspace, path), before, after, foreign=foreign))
    return changes, [*vanished.values(), *uncovered]
