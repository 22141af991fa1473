"""One workspace's undo history: file contents by digest, and each turn's changes, in one SQLite file.

Its transactions keep a crash, a full disk or a second process from leaving half a record.
"""

from __future__ import annotations

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from crystalcode.engine.config.home import PRIVATE, Home
from crystalcode.engine.errors import UserError, reason
from crystalcode.engine.undo import content
from crystalcode.engine.undo.content import Change, Content
from crystalcode.record import Record

VERSION = 1
MAX_TURNS = 200
MAX_BYTES = 512 << 20
MAX_TOTAL_BYTES = 2 << 30
MAX_IDLE_SECONDS = 30 * 86_400
EVERYTHING = "*"  # Stands among a turn's uncovered names when a command could not be watched.
_MAX_UNCOVERED = 50
_COMMIT_BYTES = 32 << 20
_PAGE_BYTES = 4096
_TABLES = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS folders (path BLOB PRIMARY KEY, listing TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, number INTEGER, title TEXT, at REAL, state TEXT,
    uncovered TEXT, UNIQUE (session, number)
);
CREATE TABLE IF NOT EXISTS changes (turn INTEGER, path BLOB, sides TEXT, PRIMARY KEY (turn, path));
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Turn(Record):
    id: int
    number: int
    title: str
    at: float
    state: str  # "done", "undone", "undoing" or "redoing"; "dropped" once it cannot be redone.
    uncovered: list[str] | None  # What its commands changed outside undo; None if it ran none.


def path_of(home: Home, workspace: str) -> str:
    return home.path("undo", f"{content.digest(os.fsencode(workspace))[:20]}.sqlite")


def _hold(path: str, how: int) -> int:
    """A lock on a file of its own, since closing any descriptor of the database would drop SQLite's."""
    descriptor = os.open(f"{path}.lock", os.O_RDWR | os.O_CREAT, PRIVATE)
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        os.close(descriptor)
        raise
    except OSError:  # Some network file systems have no locks.
        pass
    return descriptor


def _evict(own: str) -> None:
    """Removes other workspaces' histories that are old, and the oldest while all together are too large."""
    with os.scandir(os.path.dirname(own)) as entries:
        found = [(entry.stat(), entry.path) for entry in entries if entry.name.endswith(".sqlite")]
    total = sum(status.st_size for status, _ in found)
    for status, path in sorted(found, key=lambda pair: pair[0].st_mtime):
        if path != own and (total > MAX_TOTAL_BYTES or status.st_mtime < time.time() - MAX_IDLE_SECONDS):
            with suppress(OSError), open(_hold(path, fcntl.LOCK_EX | fcntl.LOCK_NB), "rb"):
                os.unlink(path)
                os.unlink(f"{path}.lock")
                total -= status.st_size


class Store:
    """Make every call inside `transaction`, one thread at a time."""

    def __init__(self, home: Home, workspace: str) -> None:
        self.path = path_of(home, workspace)
        self.workspace = workspace
        self._lock: int | None = None
        self._connection: sqlite3.Connection | None = None
        self._uncommitted_bytes = 0

    @property
    def _db(self) -> sqlite3.Connection:
        if self._connection is None:
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            self._lock = _hold(self.path, fcntl.LOCK_SH) if self._lock is None else self._lock
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, PRIVATE))
            db = sqlite3.connect(self.path, timeout=20, check_same_thread=False)
            try:
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                    raise UserError(f"{self.path} was saved by a newer release. Upgrade Crystal Code.")
                if not version:
                    db.executescript(_TABLES)
            except BaseException:
                db.close()
                raise
            self._connection = db
            with suppress(OSError):
                _evict(self.path)
        return self._connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Raises UserError."""
        try:
            try:
                yield
                if self._connection:
                    self._connection.commit()
            finally:
                if self._connection:
                    self._connection.rollback()
        except (sqlite3.Error, OSError) as error:
            problem = reason(error) if isinstance(error, OSError) else str(error)
            damaged = " Remove it to start a new history." * (type(error) is sqlite3.DatabaseError)
            raise UserError(f"Cannot use the undo history {self.path}: {problem}.{damaged}") from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._lock is not None:
            os.close(self._lock)
        self._connection = self._lock = None

    def keep(self, data: bytes) -> str:
        digest = content.digest(data)
        if not self._db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
            self._db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (digest, data))
            self._uncommitted_bytes += len(data) + _PAGE_BYTES
            if self._uncommitted_bytes > _COMMIT_BYTES:  # Let another process in now and then.
                self._uncommitted_bytes = 0
                self._db.commit()
        return digest

    def data(self, digest: str) -> bytes | None:
        """None if it is missing or damaged."""
        row = self._db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,)).fetchone()
        return bytes(row[0]) if row and content.digest(row[0]) == digest else None

    def listings(self) -> dict[str, str]:
        """The last snapshot, by folder. It spares the next process from reading every file."""
        return {
            os.fsdecode(path): text for path, text in self._db.execute("SELECT path, listing FROM folders")
        }

    def save_listings(self, listings: Mapping[str, str | None]) -> None:
        for path, text in listings.items():
            if text is None:
                self._db.execute("DELETE FROM folders WHERE path = ?", (os.fsencode(path),))
            else:
                self._db.execute("REPLACE INTO folders VALUES (?, ?)", (os.fsencode(path), text))

    def turns(self, session_id: str) -> list[Turn]:
        """Those that changed something, oldest first."""
        rows = self._db.execute(
            "SELECT id, number, title, at, state, uncovered FROM turns WHERE session = ? AND "
            "(uncovered NOT IN ('null', '[]') OR EXISTS (SELECT 1 FROM changes WHERE turn = id)) ORDER BY id",
            (session_id,),
        )
        return [Turn._make([*row[:-1], json.loads(row[-1])]) for row in rows]

    def set_state(self, turn: Turn, state: str) -> None:
        self._db.execute("UPDATE turns SET state = ? WHERE id = ?", (state, turn.id))

    def _change(self, path: bytes, sides: str) -> Change:
        before, after, *flags = json.loads(sides)
        return Change(
            os.path.join(self.workspace, os.fsdecode(path)), Content(*before), Content(*after), *flags
        )

    def changes(self, turn: Turn) -> list[Change]:
        rows = self._db.execute("SELECT path, sides FROM changes WHERE turn = ? ORDER BY path", (turn.id,))
        return [self._change(*row) for row in rows]

    def record(
        self, session_id: str, number: int, title: str, changes: Iterable[Change], uncovered: list[str] | None
    ) -> None:
        """Adds to a turn. As in an editor, a new change ends what could be redone."""
        db, key = self._db, (session_id, number)
        db.execute(
            "INSERT OR IGNORE INTO turns VALUES (NULL, ?, ?, ?, ?, 'done', 'null')",
            (*key, title, time.time()),
        )
        turn, known = db.execute(
            "SELECT id, uncovered FROM turns WHERE session = ? AND number = ?", key
        ).fetchone()
        if uncovered is not None:
            names = list(dict.fromkeys([*(json.loads(known) or ()), *uncovered]))[:_MAX_UNCOVERED]
            db.execute("UPDATE turns SET uncovered = ? WHERE id = ?", (json.dumps(names), turn))
        changed = False
        for change in changes:
            place = (turn, os.fsencode(change.path.removeprefix(os.path.join(self.workspace, ""))))
            row = db.execute("SELECT path, sides FROM changes WHERE turn = ? AND path = ?", place).fetchone()
            whole, changed = content.merged(self._change(*row), change) if row else change, True
            if whole.before == whole.after:
                db.execute("DELETE FROM changes WHERE turn = ? AND path = ?", place)
            else:
                db.execute("REPLACE INTO changes VALUES (?, ?, ?)", (*place, json.dumps(whole[1:])))
        if changed:
            db.execute("UPDATE turns SET state = 'dropped' WHERE session = ? AND state = 'undone'", key[:1])

    def trim(self, in_use: Iterable[str]) -> bool:
        """Drops the oldest turns past the limits, then the contents that nothing names. False if it did not.

        It waits for a time when no other process has the history open, whose snapshot it cannot see.
        """
        db, count = self._db, self._db.execute("SELECT count(*) FROM turns").fetchone()[0]
        if self._lock is None or (count <= MAX_TURNS and os.path.getsize(self.path) <= MAX_BYTES):
            return False
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._collect(set(in_use))
            db.commit()
            return True
        except BlockingIOError:
            return False
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def _collect(self, wanted: set[str]) -> None:
        db = self._db
        sizes: dict[str, int] = dict(db.execute("SELECT digest, length(data) FROM blobs"))
        total, kept = sum(sizes.get(digest, 0) for digest in wanted), 0
        # Down to three quarters, so that this is not done again at once. The newest turn always stays.
        for (turn,) in db.execute("SELECT id FROM turns ORDER BY id DESC").fetchall():
            rows = db.execute("SELECT sides FROM changes WHERE turn = ?", (turn,))
            own = {side[2] for (sides,) in rows for side in json.loads(sides)[:2]} - wanted
            total += sum(sizes.get(digest, 0) for digest in own)
            if kept and (kept >= MAX_TURNS * 3 // 4 or total > MAX_BYTES * 3 // 4):
                db.execute("DELETE FROM changes WHERE turn <= ?", (turn,))
                db.execute("DELETE FROM turns WHERE id <= ?", (turn,))
                break
            wanted, kept = wanted | own, kept + 1
        db.executemany("DELETE FROM blobs WHERE digest = ?", [(digest,) for digest in sizes.keys() - wanted])
        db.execute("DELETE FROM folders")  # It may name contents that have just gone.
