"""Watches the calls that may write. What changes between calls is the user's, and is not recorded."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel, unmarked
from crystalcode.engine.approvals.fence import in_data_directory
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.errors import UserError
from crystalcode.engine.undo import content, snapshot
from crystalcode.engine.undo.comparison import compare
from crystalcode.engine.undo.content import MAX_EDITED_BYTES, Change, Content
from crystalcode.engine.undo.snapshot import Snapshot, TooLarge
from crystalcode.engine.undo.store import EVERYTHING, Store
from crystalcode.engine.wording import one_line

if TYPE_CHECKING:
    from crystalcode.engine.session import Session

_CLOCK_SLACK_NS = 30_000_000  # File times come from a coarser clock.
_MAX_HEAD_BYTES = 4096


class Tracker:
    """For one workspace. Child agents share it, and their calls may overlap."""

    def __init__(self, session: Session) -> None:
        self.store = Store(session.settings.home, session.fence.workspace)
        self._session = session
        self._lock = threading.RLock()
        self._snapshot: Snapshot | None = None
        self._saved: Snapshot = {}  # As the store has it.
        self._running = 0  # Commands.
        self._taken_ns = 0  # When the last checkpoint began.
        self._head = content.ABSENT  # Git's HEAD then.
        self._edited: dict[str, Content] = {}  # By this turn's file tools, each as last seen.
        self._said: set[str] = set()
        self._gave_up = self._touched = False
        self._commanded: tuple[str, int] | None = None  # The last turn that ran a command.
        self._recorded: tuple[str, int] | None = None

    def _note(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._session.note(message)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """The work goes on without its undo."""
        try:
            with self._lock, self.store.transaction():
                self._touched = True
                yield
        except UserError as error:
            self._snapshot = None  # It may name contents that were not stored.
            self._note(f"{error} Until then, changes cannot be undone.")

    def _record(self, changes: Sequence[Change], uncovered: list[str] | None) -> None:
        """`uncovered` is None for a file tool. A turn that changes nothing leaves no record."""
        session = self._session
        turn = (session.log.id, session.state.user_turns)
        is_first_command = uncovered is not None and self._commanded != turn
        if is_first_command:
            self._commanded = turn
        if changes or uncovered or (is_first_command and self._recorded == turn):
            self._recorded, title = turn, one_line(unmarked(session.request_text[:1000]))
            self.store.record(*turn, title, changes, (uncovered or []) if self._commanded == turn else None)

    def _checkpoint(self, cancel: Cancel, apart: Mapping[str, Content] = {}) -> None:
        """While a call is running, what differs from the last one is the turn's.

        `apart` holds what a file tool has just recorded, from which a command may have gone on already.
        """
        workspace, old, old_head = self.store.workspace, self._snapshot, self._head
        since_ns, self._taken_ns = self._taken_ns - _CLOCK_SLACK_NS, time.time_ns()
        self._head = content.at(f"{git_root(workspace) or workspace}/.git/HEAD", _MAX_HEAD_BYTES)
        self._snapshot = new = self._look(cancel)
        strays = self._strays(old or {})
        if not self._running:
            return
        if old is None or new is None:
            self._record(strays, [EVERYTHING])
            return
        changes, uncovered = compare(workspace, old, new, since_ns)
        stray_paths = {change.path for change in strays}
        changes = [
            c._replace(before=apart.get(c.path, c.before)) for c in changes if c.path not in stray_paths
        ]
        covered = stray_paths | apart.keys()
        uncovered = [name for name in uncovered if os.path.join(workspace, name) not in covered]
        if old_head.kind == "file" and old_head != self._head:
            uncovered.insert(0, "which branch is checked out")
        self._record([*changes, *strays], uncovered)

    def _look(self, cancel: Cancel) -> Snapshot | None:
        """None from the time that the workspace proves too large."""
        if self._gave_up:
            return None
        fence, is_first = self._session.fence, self._snapshot is None
        try:
            if in_data_directory(fence.workspace, fence.home):
                raise TooLarge("is the data directory")
            if is_first:
                self._saved = snapshot.decoded(self.store.listings())
            known = self._snapshot or self._saved
            return snapshot.take(fence, known, self.store.keep, cancel, is_first, self._note)
        except TooLarge as limit:
            self._gave_up = True
            self._note(f"This workspace {limit}, so undo covers only the file tools here, not commands.")
            return None

    def _kept(self, path: str) -> Content:
        return content.at(path, MAX_EDITED_BYTES, self.store.keep)

    def _strays(self, old: Snapshot) -> list[Change]:
        """A file that a file tool has edited stays covered for the rest of the turn, wherever it is."""
        changes, top = [], os.path.join(self.store.workspace, "")
        for path, last in self._edited.items():
            name = path.removeprefix(top)
            now = self._edited[path] = snapshot.held(self._snapshot or {}, name) or self._kept(path)
            if now != last and not snapshot.held(old, name) and "outside" not in (now.kind, last.kind):
                changes.append(Change(path, last, now))
        return changes

    @contextmanager
    def command(self, cancel: Cancel) -> Iterator[None]:
        """Around a call that could change anything."""
        with self._lock:
            with self._saving():
                self._checkpoint(cancel)
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                with self._saving():
                    self._checkpoint(Cancel())  # An interrupted command has made its changes too.
                self._running -= 1

    @contextmanager
    def edit(self, paths: Sequence[str]) -> Iterator[None]:
        """Around a file tool's change, which needs no look at the rest of the workspace."""
        watched, before = list(paths), None
        for path in watched:
            if not os.path.lexists(parent := os.path.dirname(path)) and parent not in watched:
                watched.append(parent)
        with self._lock:
            with self._saving():
                if self._running:
                    self._checkpoint(Cancel())
                before = [*map(self._kept, watched)]
            try:
                yield
            finally:
                with self._saving():
                    after = [*map(self._kept, watched)]
                    self._edited.update(zip(paths, after, strict=False))
                    found = map(Change, watched, before or (), after)
                    self._record([change for change in found if change.before != change.after], None)
                    if self._running:
                        self._checkpoint(Cancel(), apart=dict(zip(watched, after, strict=True)))

    def turn_ended(self) -> None:
        self._edited = {}
        if not self._touched:
            return
        with self._saving():
            now = self._snapshot or {}
            if self.store.trim(snapshot.digests(now)):
                self._saved = {}
            if now:
                keys = snapshot.differing(self._saved, now)
                self.store.save_listings(
                    {key: snapshot.encoded(now[key]) if key in now else None for key in keys}
                )
                self._saved = now
        self._touched = False

    def close(self) -> None:
        """A turn that would not stop in time may still be saving, and the process's end then closes it."""
        if self._lock.acquire(timeout=1):
            self.store.close()
            self._lock.release()
