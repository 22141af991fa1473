"""One session's undo history in one workspace: each turn's changes and their contents, in a SQLite file.

No other session opens it, so none can hold it up. Its transactions keep a crash or a full disk from leaving
half a record.
"""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast
from urllib.parse import quote

from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.engine.undo import content
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.tree import REF, Entry

VERSION = 2
MAX_TURNS = 200
MAX_BYTES = 2 << 30
EVERYTHING = "*"  # Stands among a turn's uncovered names when a call could not be watched.
_MOST_NAMES = 50
_TABLES = f"""
BEGIN;
CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER UNIQUE, title TEXT, at REAL, state TEXT,
    uncovered TEXT, lost TEXT, unheld TEXT
);
CREATE TABLE changes (id INTEGER PRIMARY KEY, turn INTEGER, path BLOB, before TEXT, after TEXT, sides TEXT);
CREATE INDEX changes_by_path ON changes (turn, path);
CREATE INDEX changes_by_before ON changes (before);
CREATE INDEX changes_by_after ON changes (after);
CREATE TABLE spans (
    id INTEGER PRIMARY KEY, turn INTEGER, start INTEGER, end INTEGER, base TEXT, edits INTEGER
);
CREATE INDEX spans_by_turn ON spans (turn);
CREATE TABLE entries (path BLOB PRIMARY KEY, ref TEXT, entry TEXT);
CREATE INDEX entries_by_ref ON entries (ref);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_UNUSED = """NOT EXISTS (SELECT 1 FROM changes WHERE before = digest) AND
NOT EXISTS (SELECT 1 FROM changes WHERE after = digest) AND
NOT EXISTS (SELECT 1 FROM entries WHERE ref = digest)"""


class RecordedTurn(Record):
    id: int
    number: int
    title: str
    at: float
    state: str  # "done", "undone", "undoing" or "redoing"; "dropped" once it cannot be redone.
    uncovered: list[str]  # What it changed, and undo cannot take back.
    lost: list[str]  # Those of them that it removed or overwrote.
    has_changes: bool = False


class Span(Record):
    """A time during which a command ran, by the file system's clock."""

    id: int
    turn: int
    start_ns: int
    end_ns: int  # While it runs, the last sign of life.
    base_id: str  # Empty once what it changed is on record.
    edits_offset: int  # How long the list of all sessions' edits was at its start.


def stem_of(home: Home, workspace: str) -> str:
    return home.path("undo", content.digest(os.fsencode(workspace))[:20])


def _digest_in(side: Content) -> str:
    return side.ref if side.kind == "file" else ""


def _connected(path: str, options: str) -> sqlite3.Connection:
    """A write-ahead log outlasts a kill and a power cut with no sync for each commit."""
    uri = f"file:{quote(os.fsencode(path))}?{options}"
    db = sqlite3.connect(uri, timeout=2, check_same_thread=False, uri=True)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # So that it needs no shared memory, which NFS lacks.
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise UserError(f"{path} was saved by a newer release. Upgrade Crystal Code.")
        db.executescript(
            "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
        )
        db.executescript(f"{'' if version else _TABLES} PRAGMA synchronous = NORMAL;")
    except BaseException:
        db.close()
        raise
    return db


class Store:
    """Make every call inside `transaction`."""

    def __init__(self, home: Home, workspace: str, session_id: str) -> None:
        self.home = home
        self.workspace = workspace
        self.session_id = session_id
        stem = stem_of(home, workspace)
        self.path, self.own_base_path = f"{stem}-{session_id}.sqlite", f"{stem}-{session_id}.base"
        self.base_path = f"{stem}.base"
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()
        self._depth = 0
        self._doubtful: set[str] = set()  # Contents that this transaction may have made needless.

    @property
    def exists(self) -> bool:
        return self._connection is not None or os.path.exists(self.path)

    @property
    def _db(self) -> sqlite3.Connection:
        if self._connection is None:
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, PRIVATE))
            try:
                self._connection = _connected(self.path, "")
            except sqlite3.OperationalError as error:
                if "locked" in str(error):
                    raise
                self._connection = _connected(self.path, "vfs=unix-none")  # Some file servers have no locks.
        return self._connection

    def _value(self, query: str, *parameters: object) -> Any:
        """The one value that a query finds."""
        return self._db.execute(query, parameters).fetchone()[0]

    def relative(self, path: str) -> str:
        """The path from the workspace. One that lies outside stays absolute."""
        return path.removeprefix(os.path.join(self.workspace, ""))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits the calls inside it, all or none. An inner one is part of the outer. Raises UserError."""
        with self._lock:
            self._depth += 1
            try:
                try:
                    yield
                    if self._connection and self._depth == 1:
                        unused = [(digest,) for digest in self._doubtful if digest]
                        self._db.executemany(f"DELETE FROM blobs WHERE digest = ? AND {_UNUSED}", unused)
                        self._db.commit()
                finally:
                    self._depth -= 1
                    if self._connection and not self._depth:
                        self._doubtful = set()
                        self._db.rollback()
            except (sqlite3.Error, OSError) as error:
                problem = reason(error) if isinstance(error, OSError) else str(error)
                damaged = " Remove it to start a new history." * (type(error) is sqlite3.DatabaseError)
                raise UserError(f"Cannot use the undo history {self.path}: {problem}.{damaged}") from None

    def close(self) -> None:
        """What only a recovery would need goes, unless one is due."""
        with self._lock:
            if self._connection:
                with suppress(UserError), self.transaction():
                    if not self.open_span():
                        self.forget_entries()
                        self._db.executescript("PRAGMA incremental_vacuum")
                        with suppress(OSError):
                            os.unlink(self.own_base_path)
                self._connection.close()
                self._connection = None

    # Contents.

    def keep(self, data: bytes) -> str:
        self.keep_all({(digest := content.digest(data)): data})
        self._doubtful.add(digest)
        return digest

    def keep_all(self, contents: Mapping[str, bytes]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", contents.items())

    def data(self, digest: str) -> bytes | None:
        """The content with that digest, or None if it is missing or damaged."""
        row = self._db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,)).fetchone()
        return bytes(row[0]) if row and content.digest(row[0]) == digest else None

    # How the workspace differs from the base.

    def entries(self) -> list[tuple[str, Entry | None]]:
        rows = self._db.execute("SELECT path, entry FROM entries")
        found = ((os.fsdecode(path), json.loads(text)) for path, text in rows)
        return [(path, entry and cast(Entry, tuple(entry))) for path, entry in found]

    def put_entries(self, entries: Mapping[str, Entry | None]) -> None:
        for path, entry in entries.items():
            name = os.fsencode(path)
            self._doubtful.update(*self._db.execute("SELECT ref FROM entries WHERE path = ?", (name,)))
            ref = entry[REF] if entry and entry[0] == "file" else ""
            self._db.execute("REPLACE INTO entries VALUES (?, ?, ?)", (name, ref, json.dumps(entry)))

    def forget_entries(self) -> None:
        self._db.execute("DELETE FROM entries")
        self._db.execute(f"DELETE FROM blobs WHERE {_UNUSED}")

    # Turns.

    def turns(self) -> list[RecordedTurn]:
        """Every recorded turn, oldest first."""
        rows = self._db.execute(
            "SELECT id, number, title, at, state, uncovered, lost, "
            "EXISTS (SELECT 1 FROM changes WHERE turn = turns.id) FROM turns ORDER BY number"
        )
        return [
            RecordedTurn._make([*row[:5], json.loads(row[5]), json.loads(row[6]), bool(row[7])])
            for row in rows
        ]

    def begin_turn(self, number: int, title: str, at: float | None = None) -> int:
        """Puts a turn on record and gives its id, also if it has begun before."""
        self._db.execute(
            "INSERT OR IGNORE INTO turns VALUES (NULL, ?, ?, ?, 'done', '[]', '[]', '{}')",
            (number, title, at or time.time()),
        )
        return int(self._value("SELECT id FROM turns WHERE number = ?", number))

    def set_state(self, turn: int, state: str) -> None:
        self._db.execute("UPDATE turns SET state = ? WHERE id = ?", (state, turn))

    def add_names(self, turn: int, uncovered: list[str], lost: list[str]) -> None:
        for column, names in (("uncovered", uncovered), ("lost", lost)):
            if names:
                known = json.loads(self._value(f"SELECT {column} FROM turns WHERE id = ?", turn))
                kept = list(dict.fromkeys([*known, *names]))[:_MOST_NAMES]
                self._db.execute(f"UPDATE turns SET {column} = ? WHERE id = ?", (json.dumps(kept), turn))

    def unheld(self, turn: int) -> dict[str, str]:
        """The folders that undo did not go into, each with its kind. Empty once they have been searched."""
        return dict(json.loads(self._value("SELECT unheld FROM turns WHERE id = ?", turn)))

    def set_unheld(self, turn: int, folders: Mapping[str, str]) -> None:
        self._db.execute("UPDATE turns SET unheld = ? WHERE id = ?", (json.dumps(folders), turn))

    def begin_span(self, turn: int, start_ns: int, base_id: str, edits_offset: int) -> Span:
        fields = turn, start_ns, start_ns, base_id, edits_offset
        added = self._db.execute("INSERT INTO spans VALUES (NULL, ?, ?, ?, ?, ?)", fields)
        return Span(added.lastrowid or 0, *fields)

    def update_span(self, span: Span) -> None:
        self._db.execute(
            "UPDATE spans SET end = ?, base = ? WHERE id = ?", (span.end_ns, span.base_id, span.id)
        )

    def spans(self, turn: int) -> list[Span]:
        return [*map(Span._make, self._db.execute("SELECT * FROM spans WHERE turn = ?", (turn,)))]

    def open_span(self) -> Span | None:
        """That of a command whose changes never came on record."""
        row = self._db.execute("SELECT * FROM spans ORDER BY id DESC LIMIT 1").fetchone()
        return Span(*row) if row and Span(*row).base_id else None

    # Changes.

    def _change(self, path: bytes, sides: str) -> Change:
        before, after, *rest = json.loads(sides)
        full = os.path.normpath(os.path.join(self.workspace, os.fsdecode(path)))
        return Change(full, Content(*before), Content(*after), *rest)

    def changes(self, turn: int) -> list[Change]:
        """A turn's changes, in the order in which they were first made."""
        rows = self._db.execute("SELECT path, sides FROM changes WHERE turn = ? ORDER BY id", (turn,))
        return [self._change(*row) for row in rows]

    def record(self, turn: int, changes: Iterable[Change]) -> None:
        """One that goes on from the path's last change joins it, so versions between them are not kept."""
        db, changed = self._db, False
        for change in changes:
            name = os.fsencode(self.relative(os.path.join(change.path, ""))[:-1])
            if change.after.kind == "moved":
                name += b"/"  # Apart from changes to what stands at that path.
            row = db.execute(
                "SELECT id, sides FROM changes WHERE turn = ? AND path = ? ORDER BY id DESC LIMIT 1",
                (turn, name),
            ).fetchone()
            number, changed = None, True
            last = self._change(name, row[1]) if row else None
            if last and last.after == change.before and last.doubt == change.doubt:
                number = row[0]
                change = change._replace(before=last.before, by_command=last.by_command or change.by_command)
                db.execute("DELETE FROM changes WHERE id = ?", (number,))
                self._doubtful.update(map(_digest_in, (last.before, last.after)))
            if change.before != change.after:
                digests = _digest_in(change.before), _digest_in(change.after)
                db.execute(
                    "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)",
                    (number, turn, name, *digests, json.dumps(change[1:])),
                )
        if changed:  # As in an editor, a new change ends what could be redone.
            db.execute("UPDATE turns SET state = 'dropped' WHERE state = 'undone'")

    def trim(self) -> None:
        """Drops the oldest turns past the limits. The newest that changed something always stays."""
        db = self._db

        def size_bytes() -> int:
            used_pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
            return int(used_pages * self._value("PRAGMA page_size"))

        newest = self._value("SELECT max(turn) FROM changes")
        turns = [turn for (turn,) in db.execute("SELECT id FROM turns ORDER BY id")]
        for count, turn in zip(range(len(turns), 1, -1), turns, strict=False):
            if count <= MAX_TURNS and size_bytes() <= MAX_BYTES:
                break
            if turn != newest:
                for table, column in (("changes", "turn"), ("spans", "turn"), ("turns", "id")):
                    db.execute(f"DELETE FROM {table} WHERE {column} = ?", (turn,))
                db.execute(f"DELETE FROM blobs WHERE {_UNUSED}")

    # Turns of which not even the start could be recorded. An empty file can be made on a full disk.

    def mark_gap(self, number: int) -> None:
        with suppress(OSError):
            os.close(os.open(f"{self.path}.{number}.gap", os.O_CREAT, PRIVATE))

    def take_in_gaps(self) -> None:
        """Records the marked turns as unwatched. Call it outside a transaction. Raises UserError."""
        folder, own = os.path.split(self.path)
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            if name.startswith(own) and name.endswith(".gap") and (number := name.split(".")[-2]).isdecimal():
                with self.transaction():
                    self.add_names(self.begin_turn(int(number), "not recorded"), [EVERYTHING], [])
                with suppress(OSError):
                    os.unlink(os.path.join(folder, name))
