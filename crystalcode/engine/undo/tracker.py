"""Watches the calls that may write. What changes between them is the user's, and is not recorded."""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress

from crystalcode.base import filesystem, repository
from crystalcode.base.errors import UserError, reason
from crystalcode.base.repository import git_root
from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel, Cancelled, unmarked
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.undo import attribution, content, recovery, shared_edits, upkeep
from crystalcode.engine.undo.baseline import Baseline
from crystalcode.engine.undo.content import ABSENT, ANY_MODE, Change, Content
from crystalcode.engine.undo.coverage import CACHE, CLOSED
from crystalcode.engine.undo.pulse import Pulse
from crystalcode.engine.undo.store import EVERYTHING, Span, Store
from crystalcode.engine.undo.tree import HELD, KIND, MODE, Uncoverable
from crystalcode.engine.workspace.fence import Fence

CHECKOUT, BACKGROUND = "which branch or commit is checked out", "what a command wrote in the background"
_LOCK_SECONDS = 0.25  # Between looks at the cancel, while a command waits for a look to end.
_PATIENCE_SECONDS = 1  # After which a command says why it has not begun.


class Tracker:
    """Records one session's changes in one workspace. Child agents share it, and their calls may overlap."""

    def __init__(self, fence: Fence, thread: Thread, shell: Shell) -> None:
        self.store = Store(fence.home, fence.workspace, thread.log.id)
        self._fence = fence
        self._thread = thread
        self._shell = shell
        self._lock = threading.RLock()  # Over all that is about commands. A file tool seldom needs it.
        self._opening = threading.Lock()
        self._closing = Cancel()
        self._baseline: Baseline | None = None
        self._problem = ""  # Why commands cannot be watched here.
        self._looked_in: int | None = None  # The turn in which the last whole look was taken.
        self._running = 0
        self._span: Span | None = None
        self._spans: list[Span] = []  # This turn's.
        self._checkout: object = None
        self._git_directory = ""  # Found once a turn.
        self._edited: dict[str, Content] = {}  # By this turn's file tools, each as last seen.
        self._pulse = Pulse(self._sign_of_life, self._notices)
        self._said: set[str] = set()
        self._is_open = self._has_evicted = self.has_written = False

    def _note(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._thread.note(message)

    def open(self) -> Store:
        """The store, caught up with whatever an earlier process left unfinished. Raises UserError."""
        if not self._is_open:
            with self._lock if self.store.exists else nullcontext(), self._opening:
                if not self._is_open:  # Else the unfinished command that it finds may be the running one.
                    recovery.catch_up(self.store, self._fence)
                    self._is_open = True
        return self.store

    @contextmanager
    def _saving(self, drops_baseline: bool = True) -> Iterator[None]:
        """The work goes on without its undo, and a mark keeps an undo from passing over this turn."""
        try:
            yield
        except (UserError, OSError) as error:
            problem = f"Cannot save for undo: {reason(error)}." if isinstance(error, OSError) else error
            self._note(f"{problem} Until then, changes cannot be undone.")
            self.store.mark_gap(self._thread.state.user_turns)
            self._is_open = False
            if drops_baseline:
                self._drop_baseline()

    def _drop_baseline(self) -> None:
        if self._baseline:
            self._baseline.close()
        self._baseline = self._span = self._looked_in = None

    def _turn(self) -> int:
        self.has_written, thread = True, self._thread
        return self.store.begin_turn(thread.state.user_turns, one_line(unmarked(thread.request_text[:1000])))

    # Looking.

    def _take_in(self, cancel: Cancel) -> Baseline | None:
        """Takes in what changed while no command ran. Once a turn it looks at all, not only at notices."""
        number = self._thread.state.user_turns
        try:
            if not self._problem:
                self._baseline = self._baseline or Baseline(self._fence, self.store)
                is_due = self._looked_in != number
                self._baseline.differences(cancel, whole=is_due, reconsider=is_due)
                self._looked_in = number
        except Uncoverable as limit:
            self._give_up(limit)
        return self._baseline

    def _give_up(self, limit: Uncoverable) -> None:
        self._problem = f"This workspace {limit}, so undo covers only the file tools here, not commands."
        self._drop_baseline()

    def look_ahead(self) -> None:
        """Looks at the workspace on a thread of its own, while the user types or the model thinks."""
        with self._lock, suppress(Cancelled, UserError, OSError):
            if not (
                self._running or self._closing.reason or self._looked_in == self._thread.state.user_turns
            ):
                if self.store.exists:
                    self.open()
                self._take_in(self._closing)

    # Commands.

    def _checkout_now(self) -> object:
        if not self._git_directory and (root := git_root(self.store.workspace)):
            self._git_directory = repository.directories(root)[0]
        return self._git_directory and repository.checkout_stamp(self._git_directory)

    def _begin(self, cancel: Cancel) -> None:
        """The turn is on record before it changes anything."""
        store = self.open()
        baseline = self._take_in(cancel)
        with store.transaction():
            turn = self._turn()
            if not baseline:
                self._note(self._problem)
                store.add_names(turn, [EVERYTHING], [])
                return
            if not self._spans:
                self._git_directory = ""
                folders = ((p, e[KIND]) for p, e in baseline.tree.unheld.items() if stat.S_ISDIR(e[MODE]))
                store.set_unheld(turn, {path: kind for path, kind in folders if kind not in (CACHE, CLOSED)})
            self._edited = {path: self._stray(path) for path in self._edited}
            self._checkout, base_id = self._checkout_now(), baseline.save()
            start_ns = filesystem.since_ns(filesystem.learn_clock(store.workspace))
            self._span = store.begin_span(turn, start_ns, base_id, shared_edits.length(store.home))
            self._spans.append(self._span)

    def _stray(self, path: str) -> Content:
        """A file that a file tool has edited stays covered for the rest of the turn, wherever it is."""
        name = self.store.relative(path)
        if self._baseline and (entry := self._baseline.tree.get(name)) and entry[KIND] in HELD:
            return content.SPECIAL  # The baseline covers it.
        return content.at(path, keep=self._keep_stray)

    def _keep_stray(self, data: bytes) -> str:
        self.store.keep_all({(digest := content.digest(data)): data})
        return digest

    def _end(self, apart: Mapping[str, Content] = {}) -> None:
        """Records what a command did. `apart` is what a file tool has just recorded meanwhile."""
        span, baseline, self._span = self._span, self._baseline, None
        if not (span and baseline):
            return
        device = filesystem.learn_clock(self.store.workspace)
        try:
            found = baseline.differences(Cancel())  # An interrupted command has made its changes too.
        except Uncoverable as limit:
            self._give_up(limit)
            found = None
        self._spans[-1] = span = span._replace(end_ns=filesystem.now_ns(device), base_id="")
        with self.store.transaction():
            self.store.update_span(span)
            if found is None:
                self.store.add_names(span.turn, [EVERYTHING], [])
                return
            known = {path: last for path, last in self._edited.items() if last != content.SPECIAL} | {**apart}
            own = [each for each in found if baseline.tree.top + each[0] not in known]
            recovery.record(self.store, baseline, own, [span], self._spans[0].start_ns)
            now = {path: content.at(path, keep=self._keep_stray) for path in known}
            self.store.record(
                span.turn, (Change(p, known[p], now[p], True) for p in known if now[p] != known[p])
            )
            if self._checkout != self._checkout_now():
                self.store.add_names(span.turn, [CHECKOUT], [])
            baseline.save()

    def _sign_of_life(self) -> None:
        """After a kill, what changed up to the last of these is known to be the command's."""
        if self._lock.acquire(blocking=False):
            try:
                if self._baseline:
                    self._baseline.watcher.drain()
                with suppress(UserError), self.store.transaction():
                    if self._span:
                        now_ns = filesystem.now_ns(filesystem.learn_clock(self.store.workspace))
                        self.store.update_span(self._span._replace(end_ns=now_ns))
            finally:
                self._lock.release()

    def _notices(self) -> int:
        return baseline.watcher.descriptor if (baseline := self._baseline) else -1

    def _enter(self, cancel: Cancel) -> None:
        waited = 0.0
        while not self._lock.acquire(timeout=_LOCK_SECONDS):
            cancel.check()
            if (waited := waited + _LOCK_SECONDS) >= _PATIENCE_SECONDS:
                self._note("Saving the workspace for undo. Later commands pay only for what has changed.")
        try:
            if not self._running:
                with self._saving():
                    self._begin(cancel)
            self._running += 1
            self._pulse.start()
        finally:
            self._lock.release()

    def _leave(self) -> None:
        with self._lock:
            self._running -= 1
            if not self._running:
                with self._saving():
                    self._end()

    @contextmanager
    def command(self, cancel: Cancel) -> Iterator[None]:
        """Records a call that could change anything."""
        shell, self.has_written = self._shell, True
        earlier = shell.started
        self._enter(cancel)
        try:
            yield
        finally:
            self._leave()
            if any(process.group_alive for process in shell.started if process not in earlier):
                with self._saving(drops_baseline=False), self.store.transaction():
                    self.store.add_names(self._turn(), [BACKGROUND], [])

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops recording within `command`, while it waits for the operator."""
        self._leave()
        try:
            yield
        finally:
            self._enter(Cancel())

    # File tools.

    def _foreseen(self, outcome: Mapping[str, bytes | None]) -> list[Change]:
        changes = []
        for path, data in outcome.items():
            before = content.at(path, keep=self.store.keep)
            mode = before.mode if before.kind == "file" else ANY_MODE
            after = ABSENT if data is None else Content("file", mode, self.store.keep(data))
            changes.append(Change(path, before, after))
        folders = [os.path.dirname(path) for path, data in outcome.items() if data is not None]
        for folder in folders:
            if not os.path.lexists(folder) and all(folder != change.path for change in changes):
                changes.append(Change(folder, ABSENT, Content("folder", ANY_MODE)))
                folders.append(os.path.dirname(folder))
        return changes

    @contextmanager
    def edit(self, outcome: Mapping[str, bytes | None]) -> Iterator[None]:
        """Records the change that a file tool makes in the block, without a look at other files."""
        overlaps, foreseen = self._running > 0, list[Change]()
        with self._lock if overlaps else nullcontext():
            with self._saving(overlaps):
                if overlaps:
                    self._end()
                    self._begin(Cancel())
                with self.open().transaction():
                    self.store.record(self._turn(), planned := self._foreseen(outcome))
                foreseen = planned
            shared_edits.announce(self.store.home, self.store.session_id, foreseen)
            is_made = False
            try:
                yield
                is_made = True
            finally:
                with self._saving(overlaps):
                    made = self._settled(foreseen, is_made)
                    if overlaps:
                        self._end(apart=made)
                        self._begin(Cancel())

    def _settled(self, foreseen: list[Change], is_made: bool) -> dict[str, Content]:
        """The plan says what was written. Reading it back could bring in what someone has saved since."""
        made = {}
        for path, before, after, *_ in foreseen:
            made[path] = after if is_made else before
            if is_made and after.mode == ANY_MODE:
                with suppress(OSError):
                    made[path] = after._replace(mode=stat.S_IMODE(os.lstat(path).st_mode))
        if amended := [Change(c.path, c.after, made[c.path]) for c in foreseen if c.after != made[c.path]]:
            with self.store.transaction():
                self.store.record(self._turn(), amended)
        self._edited |= {path: found for path, found in made.items() if is_made and found.kind != "folder"}
        return made

    def changed_files(self, after_turn: int) -> list[str] | None:
        """None if some of those turns' calls could not be watched. Raises UserError."""
        if not self.store.exists:
            return []
        with self.store.transaction():
            turns = [turn for turn in self.store.turns() if turn.number > after_turn]
            changes = [change for turn in turns for change in self.store.changes(turn.id)]
        if any(EVERYTHING in turn.uncovered for turn in turns):
            return None
        kept = (
            c for c in changes if c.before != c.after and {c.before.kind, c.after.kind} - {"folder", "absent"}
        )
        return sorted({change.path for change in kept})

    def turn_ended(self) -> None:
        self._pulse.stop(unless=lambda: self._running)
        if not self.has_written:
            return
        with self._lock if self._spans else nullcontext(), self._saving(bool(self._spans)):
            if is_running := self._running > 0:  # A background child's command goes on, as a span of its own.
                self._end()
            spans, self._spans = self._spans, []
            self._edited, self.has_written = {}, is_running
            if spans and self._baseline and self._baseline.watcher.descriptor >= 0:
                self._record_the_unnoticed(self._baseline, spans)
            with self.store.transaction():
                self.store.trim()
            if is_running:
                self._begin(Cancel())
        if not self._has_evicted:
            self._has_evicted = True
            upkeep.evict(self.store)

    def _record_the_unnoticed(self, baseline: Baseline, spans: list[Span]) -> None:
        """Notices are only hints. What gave none is the turn's if it changed while a command ran."""
        try:
            baseline.differences(Cancel())
            found = baseline.differences(Cancel(), whole=True)
        except Uncoverable as limit:
            self._give_up(limit)
            return
        own = [each for each in found if attribution.is_within(baseline.tree.top + each[0], spans)]
        with self.store.transaction():
            recovery.record(self.store, baseline, own, spans, spans[0].start_ns)
            baseline.save()

    def close(self) -> None:
        """A turn that would not stop in time may still be saving, and the process's end then closes it."""
        self._closing.set()
        self._pulse.stop()
        if self._lock.acquire(timeout=1):
            self._drop_baseline()
            self.store.close()
            self._lock.release()
