"""The folder of undo histories as a whole: taking in those of the first format, and removing old ones."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from urllib.parse import quote

from crystalcode.base import disk
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.store import Store, stem_of

MAX_TOTAL_BYTES = 8 << 30
MAX_IDLE_SECONDS = 30 * 86_400


def adopt_first_format(store: Store) -> None:
    """That kept all sessions of a workspace in one file, which is left as it is. Raises UserError."""
    path = f"{stem_of(store.home, store.workspace)}.sqlite"
    if not os.path.exists(path):
        return
    with store.transaction():
        if store.exists and store.turns():
            return
        with closing(sqlite3.connect(f"file:{quote(os.fsencode(path))}?mode=rw", timeout=2, uri=True)) as old:
            if not old.execute("PRAGMA user_version").fetchone()[0]:
                return
            states = {}
            for old_id, number, title, at, state, names in old.execute(
                "SELECT id, number, title, at, state, uncovered FROM turns WHERE session = ? ORDER BY id",
                (store.session_id,),
            ).fetchall():
                turn, uncovered = store.begin_turn(number, title, at), json.loads(names)
                # It did not say which of them were gone for good.
                store.add_names(turn, uncovered or [], uncovered or [])
                for name, sides in old.execute("SELECT path, sides FROM changes WHERE turn = ?", (old_id,)):
                    before, after = (Content(*side) for side in json.loads(sides)[:2])
                    for digest in (side.ref for side in (before, after) if side.kind == "file"):
                        store.keep_all(dict(old.execute("SELECT * FROM blobs WHERE digest = ?", (digest,))))
                    full = os.path.join(store.workspace, os.fsdecode(name))
                    store.record(turn, [Change(full, before, after, by_command=uncovered is not None)])
                states[turn] = state
        for turn, state in states.items():
            store.set_state(turn, state)


def evict(store: Store) -> None:
    """Removes what is old, and the oldest while all together are too large.

    A history with a log is in use.
    """
    folder = os.path.dirname(store.path)
    with suppress(OSError):
        with os.scandir(folder) as entries:
            found = {entry.path: entry.stat() for entry in entries if entry.is_file()}
        disk.clear_abandoned(folder, map(os.path.basename, found))
        total = sum(status.st_size // status.st_nlink for status in found.values())
        for path, status in sorted(found.items(), key=lambda pair: pair[1].st_mtime):
            session = path.removesuffix("-wal").rpartition(".")[0]
            log = found.get(f"{session}.sqlite-wal")
            is_idle = (log or status).st_mtime < time.time() - MAX_IDLE_SECONDS
            is_in_excess = total > MAX_TOTAL_BYTES and not log
            if (is_idle or is_in_excess) and path not in (store.path, store.base_path):
                with suppress(OSError):
                    os.unlink(path)
                    total -= status.st_size // status.st_nlink
