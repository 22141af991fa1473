"""Says what a command did, from how the workspace differs after it."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence

from crystalcode.base import filesystem
from crystalcode.base.record import Record
from crystalcode.engine.undo import in_use
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.coverage import BUILT, CACHE, STORE
from crystalcode.engine.undo.shared_edits import Steps
from crystalcode.engine.undo.store import Span
from crystalcode.engine.undo.tree import (
    HELD,
    INODE,
    KIND,
    MODE,
    MTIME,
    OFFSET,
    REF,
    SIZE,
    Difference,
    Entry,
    content_of,
)

_NOT_THEN = "it changed when no command of the turn is known to have run"
_MOVED_IN = "it was moved here from where undo holds no copy, so it may be the only one"
_SHARED = "another session changed it while the command ran"
_NEW_REPOSITORY = "it is in a repository that the turn made"
_FILE_KINDS = ("file", "large")


class Work(Record):
    changes: list[Change]
    uncovered: list[str]  # What it changed, and undo cannot take back.
    lost: list[str]  # Those of them that it removed or overwrote.


def is_within(path: str, spans: Sequence[Span]) -> bool:
    """Whether it last changed during one of them. Some file systems stamp in whole seconds."""
    try:
        ctime_ns = os.lstat(path).st_ctime_ns
    except OSError:
        return False
    slack_ns = 0 if ctime_ns % 1_000_000_000 else 2_000_000_000
    return any(span.start_ns - slack_ns <= ctime_ns <= span.end_ns for span in spans)


def _is_unheld(entry: Entry | None) -> bool:
    return entry is not None and entry[KIND] not in HELD


def _identity(entry: Entry) -> tuple[int, ...]:
    """What a rename keeps."""
    return entry[MTIME:OFFSET]


def _above(path: str, folders: set[str]) -> bool:
    while folders and (path := path.rpartition("/")[0]):
        if path in folders:
            return True
    return False


class Attribution:
    def __init__(
        self, top: str, found: list[Difference], spans: Sequence[Span], turn_start_ns: int, others: Steps
    ) -> None:
        """`spans` are when the command is known to have run, and `others` the other sessions' edits."""
        self.work = Work([], [], [])
        self._top = top
        self._spans = spans
        self._turn_start_ns = turn_start_ns
        self._others = others
        self._found = self._without_moves(found)
        self._paths = {path for path, _, _ in found}
        befores = [old for _, old, _ in found if old and old[KIND] == "file"]
        self._known: set[object] = {*(old[INODE] for old in befores), *(old[REF] for old in befores)}
        self._new_folders = {
            path
            for path, old, new in found
            if new and new[KIND] == "folder" and (not old or old[INODE] != new[INODE])
        }
        self._new_stores = {
            path for path, old, new in self._found if new and new[KIND] == STORE and not _is_unheld(old)
        }
        marks = (path for path, old, new in self._found if new and not old and path.endswith("/.git"))
        self._repositories = {
            os.path.dirname(path) for path in (*self._new_stores, *marks)
        } & self._new_folders
        self._repositories -= {
            os.path.dirname(p)
            for p, _, new in found
            if p.endswith("/.git") and new and new[REF] in self._known
        }

    def _without_moves(self, found: list[Difference]) -> list[Difference]:
        """What undo holds no copy of can still be renamed back."""
        left = {
            _identity(old): path
            for path, old, new in found
            if old and _is_unheld(old) and not (new and new[INODE] == old[INODE])
        }
        moves = {
            path: source
            for path, _, new in found
            if new and _is_unheld(new) and (source := left.pop(_identity(new), None)) is not None
        }
        for path, source in moves.items():
            self.work.changes.append(
                Change(self._top + source, Content("moved"), Content("moved", 0, path), True)
            )
        sources = set(moves.values())
        return [
            (path, None if path in sources else old, None if path in moves else new)
            for path, old, new in found
        ]

    def run(self) -> Work:
        for path, old, new in self._found:
            if _above(path, self._new_stores) or self._is_another_s(path, old, new):
                continue
            if old and _is_unheld(old):
                self._of_unheld(path, old, new)
            elif new and _is_unheld(new) and new[KIND] != "large":
                self.work.uncovered.append(path + "/" * stat.S_ISDIR(new[MODE]))
                if old and old[KIND] != "folder":
                    self._add(path, old, new)
            elif content_of(old) != content_of(new):
                self._add(path, old, new)
        return self.work

    def _is_another_s(self, path: str, old: Entry | None, new: Entry | None) -> bool:
        """Whether other sessions' edits account for all of it."""
        if not (steps := self._others.get(self._top + path)):
            return False
        now, after = ([side.kind, side.ref] for side in map(content_of, (old, new)))
        for source, target in steps:
            now = target if now == source else now
        return now == after

    def _of_unheld(self, path: str, old: Entry, new: Entry | None) -> None:
        is_there = new is not None and new[INODE] == old[INODE]
        is_same = new is not None and (new[MODE], *_identity(new)) == (old[MODE], *_identity(old))
        if is_there and (old[KIND] == STORE or is_same):
            return
        if old[KIND] == "special" and not (stat.S_ISREG(old[MODE]) or stat.S_ISDIR(old[MODE])):
            is_lost = False  # A socket or a pipe holds nothing.
        elif new and is_there:
            has_grown = stat.S_ISREG(old[MODE]) and new[SIZE] > old[SIZE]
            is_lost = old[KIND] not in (CACHE, BUILT) and not has_grown and new[MTIME] != old[MTIME]
        else:
            is_lost = old[KIND] != CACHE
        name = path + "/" * stat.S_ISDIR(old[MODE])
        self.work.uncovered.append(name)
        if is_lost and not in_use.is_open_for_writing(self._top + path):
            self.work.lost.append(name)

    def _add(self, path: str, old: Entry | None, new: Entry | None) -> None:
        full, doubt = (self._top + path).rstrip("/"), self._doubt(path, old, new)
        self.work.changes.append(Change(full, content_of(old), content_of(new), True, doubt))

    def _doubt(self, path: str, old: Entry | None, new: Entry | None) -> str:
        full = self._top + path
        if full in self._others:
            return _SHARED
        if new is None:
            return ""
        if not old and (path in self._repositories or _above(path, self._repositories)):
            return _NEW_REPOSITORY
        if new[KIND] != "folder" and not (_above(path, self._new_folders) or is_within(full, self._spans)):
            return _NOT_THEN
        if new[KIND] not in _FILE_KINDS:
            return ""
        if in_use.is_open_for_writing(full):
            return in_use.OPEN
        main, *journals = in_use.database_of(path)
        if in_use.has_journal(full) or (main == path and not self._paths.isdisjoint(journals)):
            return in_use.DATABASE
        return _MOVED_IN if self._is_moved_in(full, new) else ""

    def _is_moved_in(self, full: str, new: Entry) -> bool:
        """Unpacking and copying can keep a file's times too, but not its birth."""
        if new[INODE] in self._known or new[REF] in self._known:
            return False
        try:
            has_other_names = os.lstat(full).st_nlink > 1
        except OSError:
            return False
        return not has_other_names and (filesystem.birth_ns(full) or new[MTIME]) < self._turn_start_ns
