"""Watches the calls that may write. What changes between calls is the user's, and is not recorded."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel, unmarked
from crystalcode.engine.approvals.fence import inside
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.errors import UserError
from crystalcode.engine.undo import content, snapshot
from crystalcode.engine.undo.comparison import compare
from crystalcode.engine.undo.content import Change, Content
from crystalcode.engine.undo.snapshot import Snapshot, TooLarge
from crystalcode.engine.undo.store import Store
from crystalcode.engine.wording import one_line

if TYPE_CHECKING:
    from crystalcode.engine.session import Session

MAX_EDITED_BYTES = 128 << 20  # Past what the file tools open, so that their edits are always covered.
_CLOCK_SLACK_NS = 30_000_000  # File times come from a coarser clock.
EVERYTHING = "*"  # Stands among a turn's uncovered names when a command could not be watched.


class Tracker:
    """For one workspace. Child agents share it, and their calls may overlap."""

    def __init__(self, session: Session) -> None:
        self.store = Store(session.settings.home, session.fence.workspace)
        self._session = session
        self._lock = threading.RLock()
        self._snapshot: Snapshot | None = None
        self._saved: Snapshot = {}
        self._running = self._taken_ns = 0
        self._head = content.ABSENT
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
        """A turn that changes nothing leaves no record."""
        session = self._session
        turn = (session.log.id, session.state.user_turns)
        is_news = uncovered is not None and self._commanded != turn == self._recorded
        self._commanded = self._commanded if uncovered is None else turn
        if changes or uncovered or is_news:
            self._recorded, title = turn, one_line(unmarked(session.request_text[:1000]))
            self.store.record(*turn, title, changes, (uncovered or []) if self._commanded == turn else None)

    def _checkpoint(self, cancel: Cancel, apart: Mapping[str, Content] = {}) -> None:
        """While a call is running, what differs from the last one is the turn's.

        `apart` holds what a file tool has just recorded, from which a command may have gone on already.
        """
        fence, old = self._session.fence, self._snapshot
        since_ns, self._taken_ns = self._taken_ns - _CLOCK_SLACK_NS, time.time_ns()
        head, self._head = (
            self._head,
            content.at(f"{git_root(fence.workspace) or fence.workspace}/.git/HEAD", 4096),
        )
        try:
            if inside(fence.workspace, fence.home.root) and not inside(
                fence.workspace, fence.home.path("space")
            ):
                raise TooLarge("is the data directory")
            if old is None and not self._gave_up:
                self._saved = snapshot.decoded(self.store.listings())
            if not self._gave_up:
                known = self._saved if old is None else old
                self._snapshot = snapshot.take(fence, known, self.store.keep, cancel, old is None, self._note)
        except TooLarge as limit:
            self._snapshot, self._gave_up = None, True
            self._note(f"This workspace {limit}, so undo covers only the file tools here, not commands.")
        strays = self._strays(old or {})
        if self._running and (old is None or self._snapshot is None):
            self._record(strays, [EVERYTHING])
        elif self._running and old is not None and self._snapshot is not None:
            changes, uncovered = compare(fence.workspace, old, self._snapshot, since_ns)
            changes = [change._replace(before=apart.get(change.path, change.before)) for change in changes]
            seen = {change.path for change in strays}
            uncovered = [
                name for name in uncovered if os.path.join(fence.workspace, name) not in {*seen, *apart}
            ]
            uncovered[:0] = ["which branch is checked out"] * (head.kind == "file" and head != self._head)
            self._record([*(change for change in changes if change.path not in seen), *strays], uncovered)

    def _strays(self, old: Snapshot) -> list[Change]:
        """A file that a file tool has edited stays covered for the rest of the turn, wherever it is."""
        changes, top = [], os.path.join(self.store.workspace, "")
        for path, last in self._edited.items():
            name = path.removeprefix(top)
            now = snapshot.held(self._snapshot or {}, name) or content.at(
                path, MAX_EDITED_BYTES, self.store.keep
            )
            self._edited[path] = now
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
                before = [content.at(path, MAX_EDITED_BYTES, self.store.keep) for path in watched]
            try:
                yield
            finally:
                with self._saving():
                    after = [content.at(path, MAX_EDITED_BYTES, self.store.keep) for path in watched]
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
