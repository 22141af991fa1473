"""Recorded changes as diffs to read."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.base.encoding import detect
from crystalcode.conversation import well_formed
from crystalcode.engine.undo.content import ABSENT, Change, Content
from crystalcode.engine.undo.history import History
from crystalcode.engine.undo.store import RecordedTurn
from crystalcode.engine.workspace import diffs

MAX_FILES = 100
_MAX_SHOWN_BYTES = 1 << 20
Data = Callable[[str], bytes | None]  # Gives the content with a digest.


def _text(data_of: Data, side: Content) -> str | None:
    """One side of a change as text, or None for what is not shown that way."""
    if side.kind in ("large", "special"):
        return None
    if side.kind != "file":
        return f"link to {side.ref}\n" if side.kind == "link" else ""
    data = data_of(side.ref)
    encoding = detect(data) if data is not None and len(data) <= _MAX_SHOWN_BYTES else None
    return encoding.decode(data) if encoding and data is not None else None


def name_of(history: History, change: Change) -> str:
    return history.shown(change.path) + "/" * ("folder" in (change.before.kind, change.after.kind))


def compared(history: History, change: Change, data_of: Data) -> tuple[str, list[str]]:
    """The whole diff of a change, and remarks on what its lines cannot show."""
    before, after, name = change.before, change.after, name_of(history, change)
    if after.kind == "moved":
        return f"--- {name}\n+++ {history.shown(after.ref)}", []
    old, new = _text(data_of, before), _text(data_of, after)
    remarks = []
    if None in (old, new) and before.ref != after.ref:
        remarks.append("Binary or large")
    if before.kind == after.kind and 0 <= before.mode != after.mode >= 0:
        remarks.append(f"Mode {before.mode:o} to {after.mode:o}")
    old, new = ("", "") if old is None or new is None else (old, new)
    diff = diffs.unified(None if before == ABSENT else name, None if after == ABSENT else name, old, new)
    return well_formed(diff), remarks


def with_remarks(diff: str, remarks: list[str]) -> str:
    return "\n\\ ".join([diff, *remarks])


def of(history: History, turn: RecordedTurn, masked: Callable[[str], str]) -> tuple[int, str]:
    """How many paths it changed, and the diff."""
    with history.store.transaction():
        changes = sorted(history.store.changes(turn.id), key=lambda change: change.path)
        found = (compared(history, change, history.store.data) for change in changes[:MAX_FILES])
        patches = [with_remarks(diffs.shortened(masked(diff)), remarks) for diff, remarks in found]
    more = [f"\\ {len(changes) - MAX_FILES:,} more paths"] * (len(changes) > MAX_FILES)
    return len({change.path for change in changes}), "\n".join(patches + more)
