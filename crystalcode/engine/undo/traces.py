"""Finds, at the time of an undo, what a turn's commands did inside the folders that undo does not go into.

Looking then costs a round nothing. A file's change time tells whether it changed while a command ran.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from crystalcode.engine.undo import attribution
from crystalcode.engine.undo.coverage import DATA, STORE
from crystalcode.engine.undo.store import RecordedTurn, Span, Store

_SEARCH_SECONDS = 10
_GLANCE_SECONDS = 0.5
# Reading a repository changes these.
_ROUTINE = (
    "index",
    "dirstate",
    "wc.db",
    "wc.db-journal",
    "cache",
    "wcache",
    "working_copy",
    "fsmonitor--daemon",
)


def _paths(folder: str, is_store: bool) -> Iterator[str]:
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if not (is_store and entry.name in _ROUTINE):
                    is_folder = entry.is_dir(follow_symlinks=False)
                    pending += [entry.path] * is_folder
                    if not (is_store and is_folder):  # There, a lock that came and went changes the folder.
                        yield entry.path


def _has_trace(folder: str, is_store: bool, spans: Sequence[Span], deadline: float) -> bool:
    """What there was no time to search counts as changed."""
    return any(
        time.monotonic() > deadline or attribution.is_within(path, spans) for path in _paths(folder, is_store)
    )


def glance(store: Store, turns: Sequence[RecordedTurn]) -> tuple[list[str], list[str]]:
    """The folders that any of the turns changed, and those that there was no time for. It saves nothing."""
    with store.transaction():
        unheld = {turn.id: store.unheld(turn.id) for turn in turns}
        spans = [span for turn, folders in unheld.items() if folders for span in store.spans(turn)]
    folders = {path: kind for each in unheld.values() for path, kind in each.items()}
    changed, unsearched, deadline = list[str](), list[str](), time.monotonic() + _GLANCE_SECONDS
    for path in sorted(folders, key=lambda path: folders[path] != DATA):  # What cannot be made again, first.
        if _has_trace(os.path.join(store.workspace, path), folders[path] == STORE, spans, deadline):
            (unsearched if time.monotonic() > deadline else changed).append(f"{path}/")
    return changed, unsearched


def search(store: Store, turn: RecordedTurn) -> None:
    """Adds what it finds to the turn's record, once. Inside a transaction."""
    if not (folders := store.unheld(turn.id)):
        return
    spans, deadline = store.spans(turn.id), time.monotonic() + _SEARCH_SECONDS
    changed = {
        f"{path}/": kind
        for path, kind in folders.items()
        if _has_trace(os.path.join(store.workspace, path), kind == STORE, spans, deadline)
    }
    store.add_names(turn.id, list(changed), [name for name, kind in changed.items() if kind == DATA])
    store.set_unheld(turn.id, {})
