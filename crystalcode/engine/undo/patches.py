"""A turn's changes as a diff to read."""

from __future__ import annotations

from crystalcode.base.encoding import detect
from crystalcode.conversation import well_formed
from crystalcode.engine.undo.content import ABSENT, Change, Content
from crystalcode.engine.undo.history import History
from crystalcode.engine.undo.store import Turn
from crystalcode.engine.workspace import diffs

MAX_FILES = 100
_MAX_SHOWN_BYTES = 1 << 20


def _text(history: History, side: Content) -> str | None:
    """One side of a change as text, or None for what is not shown that way."""
    if side.kind in ("large", "special"):
        return None
    if side.kind != "file":
        return f"link to {side.ref}\n" if side.kind == "link" else ""
    data = history.store.data(side.ref)
    encoding = detect(data) if data is not None and len(data) <= _MAX_SHOWN_BYTES else None
    return encoding.decode(data) if encoding and data is not None else None


def _patch(history: History, change: Change) -> str:
    before, after = change.before, change.after
    if after.kind == "moved":
        return f"--- {history.shown(change.path)}\n+++ {history.shown(after.ref)}"
    name = history.shown(change.path) + "/" * ("folder" in (before.kind, after.kind))
    old, new = _text(history, before), _text(history, after)
    remarks = []
    if None in (old, new) and before.ref != after.ref:
        remarks.append("\\ Binary or large")
    if before.kind == after.kind and before.mode != after.mode >= 0:
        remarks.append(f"\\ Mode {before.mode:o} to {after.mode:o}")
    old, new = ("", "") if old is None or new is None else (old, new)
    diff = diffs.unified(None if before == ABSENT else name, None if after == ABSENT else name, old, new)
    return well_formed("\n".join([diffs.shortened(diff), *remarks]))


def of(history: History, turn: Turn) -> tuple[int, str]:
    """How many paths it changed, and the diff."""
    with history.store.transaction():
        changes = sorted(history.store.changes(turn.id), key=lambda change: change.path)
        patches = [_patch(history, change) for change in changes[:MAX_FILES]]
    more = [f"\\ {len(changes) - MAX_FILES:,} more paths"] * (len(changes) > MAX_FILES)
    return len({change.path for change in changes}), "\n".join(patches + more)
