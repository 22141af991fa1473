"""Takes back what confined commands do to the files that run code or grant rights.

Landlock cannot shield a subfolder of a writable one, so those files are compared instead: around each
command, and a few times a second while any process of one lives on.
"""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from crystalcode.base import filesystem, threads
from crystalcode.base.disk import PRIVATE
from crystalcode.engine.config.home import Home
from crystalcode.engine.shell.sandbox import changes
from crystalcode.engine.shell.sandbox.changes import ProtectedChange
from crystalcode.engine.shell.sandbox.git import Repository
from crystalcode.engine.shell.sandbox.protected_files import FileState, ProtectedFileReader, ProtectedFiles
from crystalcode.engine.shell.sandbox.survey import Survey
from crystalcode.engine.workspace import backups
from crystalcode.engine.workspace.fence import in_data_directory

WATCH_SECONDS = 0.25
_OUR_PROGRAMS = ("bash", "git", "rg")  # We run these unconfined, from wherever PATH finds them.
_MAX_PASSES = 4


class FileGuard:
    def __init__(self, home: Home, search_path: list[str], note: Callable[[str], None]) -> None:
        self.survey = Survey(home.root)
        self.lock = threading.RLock()
        self._home = home
        self._note = note
        folders = {os.path.realpath(folder) for folder in search_path if os.path.isabs(folder)}
        self._programs = [f"{folder}/{name}" for folder in folders for name in _OUR_PROGRAMS]
        self._reader = ProtectedFileReader()
        self._since_ns = 0  # When it was first armed, by the file system's clock.
        self._roots: list[str] = []  # Empty while no confined process can write.
        self._outer: set[Repository] = set()  # Their Git directories can be written, but lie in no root.
        self._writable: tuple[str, ...] = ()  # Both kinds, each with a slash at its end.
        self._baseline: ProtectedFiles = {}
        self._living: list[Callable[[], bool]] = []
        self._awaited = self._unconfined = 0  # Commands that are being waited for.
        self._excused: set[str] = set()
        self._withheld: dict[str, ProtectedChange] = {}
        self._failures: list[str] = []
        self._watching = False

    def _is_exposed(self, path: str) -> bool:
        return f"{path}/".startswith(self._writable) and not in_data_directory(path, self._home)

    def _snapshot(self, surveyed: bool = False) -> ProtectedFiles:
        if not surveyed:
            self.survey.update(self._roots)
        tops = filter(self._is_exposed, (*self.survey.powerful, *self._programs))
        return self._reader.take(tops, self._outer, self._is_exposed)

    def arm(self, roots: list[str], repository: Repository | None) -> None:
        """Takes the baseline, before a command starts that can write in these freshly surveyed folders."""
        with self.lock:
            self.sweep()
            clocks = (
                filesystem.since_ns(filesystem.learn_clock(root)) for root in roots if root not in self._roots
            )
            self._since_ns = min(filter(None, (self._since_ns, *clocks)), default=0)
            self._roots = list(dict.fromkeys([*self._roots, *roots]))
            self._outer |= {repository} if repository else set()
            writable = (*self._roots, *(each.common for each in self._outer))
            self._writable = tuple(os.path.join(folder, "") for folder in writable)
            self._baseline = self._snapshot(surveyed=len(self._roots) == len(roots))

    def follow(self, is_alive: Callable[[], bool]) -> None:
        with self.lock:
            self._living.append(is_alive)

    def excuse(self, paths: Iterable[str]) -> None:
        """The operator approved a file tool's change to these."""
        with self.lock:
            self._excused = set(paths) if self._roots else set()

    @contextmanager
    def running(self, confined: bool) -> Iterator[None]:
        """Judges the command that the block waits for when it has ended, not half-way."""
        with self.lock:
            if not confined:
                self.sweep()
            self._awaited += 1
            self._unconfined += not confined
        try:
            yield
        finally:
            with self.lock:
                self._awaited -= 1
                self.sweep()
                self._unconfined -= not confined
                self.watch()

    def sweep(self) -> list[ProtectedChange]:
        """Stands down if no confined process was left before it looked."""
        with self.lock:
            if not self._roots:
                return []
            self._living = [is_alive for is_alive in self._living if is_alive()]
            taken = self._take_back()
            if not self._living:
                self._roots, self._outer, self._excused = [], set(), set()
            return taken

    def _take_back(self) -> list[ProtectedChange]:
        taken: list[ProtectedChange] = []
        for top in {seen.top for seen in self._baseline.values()}:
            changes.make_reachable(top, self._is_exposed)
        now = self._snapshot()
        # Putting one thing back, such as a folder's mode, can bring further changes to light.
        for _ in range(0 if self._unconfined else _MAX_PASSES):
            found = changes.between(self._baseline, now, self._since_ns)
            excused = {change.path for change in found} & self._excused
            self._excused -= excused
            for path in excused:
                self._baseline.pop(path, None)
                self._baseline.update({path: now[path]} if path in now else {})
            found = [change for change in found if change.path not in excused]
            wanted = {**self._newly_linked(now), **{change.path: change.old for change in found}}
            if not wanted:
                break
            taken += found
            failures = changes.apply(wanted)
            now = self._snapshot()
            if failures:
                self._failures += failures
                break
        for change in taken:
            self._withheld[change.path] = change
        self._baseline = now
        return taken

    def _newly_linked(self, now: ProtectedFiles) -> dict[str, FileState | None]:
        """The files that have gained a hard link, through which a file tool could write them unasked."""
        return {
            path: seen.entry
            for path, seen in now.items()
            if seen.found.st_nlink > (old.found.st_nlink if (old := self._baseline.get(path)) else 1)
            and stat.S_ISREG(seen.entry.mode)
            and seen.entry.whole
            and (old or seen.found.st_ctime_ns >= self._since_ns)
        }

    def collect(self) -> tuple[list[ProtectedChange], list[str]]:
        """What has been taken back and not yet asked about, and what could not be taken back."""
        with self.lock:
            collected = sorted(self._withheld.values()), self._failures
            self._withheld, self._failures = {}, []
            return collected

    def restore(self, approved: list[ProtectedChange]) -> list[str]:
        """Makes the approved changes again from our copies, so they are exactly what the operator saw."""
        with self.lock:
            self.sweep()
            failures = changes.apply({change.path: change.new for change in approved})
            if self._roots:
                self._baseline = self._snapshot()
            return failures

    def watch(self) -> None:
        with self.lock:
            if self._roots and not self._watching:
                self._watching = True
                threads.start(self._watch)

    def _watch(self) -> None:
        while self._watching:
            time.sleep(WATCH_SECONDS)
            with self.lock:
                if not self._awaited:
                    self.check()
                self._watching = bool(self._roots)

    def check(self) -> None:
        """Sweeps between commands. The change may be the operator's own, so they hear of it at once."""
        if taken := self.sweep():
            names = ", ".join(change.path for change in taken[:5])
            self._note(f"Took back a change made while a sandboxed command ran: {names}.{self.keep(taken)}")

    def keep(self, taken: list[ProtectedChange]) -> str:
        """Saves what was taken back, which may have been moved there and be the only copy. Says where."""
        folder = ""
        for path, _, new in taken:
            if new and new.whole and stat.S_ISREG(new.mode):
                with suppress(OSError):
                    folder = folder or backups.new_folder(os.path.realpath(self._home.path("withheld")))
                    changes.put(folder + path, new._replace(mode=stat.S_IFREG | PRIVATE))
        return folder and f" Copies are in {folder} for {backups.KEPT_DAYS} days."

    def close(self) -> None:
        with self.lock:
            self._living = []
            self.check()
