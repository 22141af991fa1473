"""The files that run code or grant rights, as they are now."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from crystalcode.base import repository
from crystalcode.base.filesystem import is_settled
from crystalcode.base.record import Record
from crystalcode.engine.shell.sandbox import git
from crystalcode.engine.workspace.fence import inside

MAX_FILE_BYTES = 64 << 20
_IN_A_GIT_DIRECTORY = ("config", "config.worktree", "commondir", "hooks")


class FileState(Record):
    mode: int  # With its type.
    data: bytes  # A file's contents or a link's target.
    whole: bool = True  # If not, the data only tells one version from another.


class Seen(Record):
    entry: FileState
    found: os.stat_result
    settled: bool
    top: str  # The repository or folder on whose account it is guarded.
    via: str  # The link or setting that leads from there to it, if one does.


ProtectedFiles = dict[str, Seen]


def _stamp(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_ctime_ns, found.st_size, found.st_mode


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _entry(path: str, found: os.stat_result) -> FileState:
    if stat.S_ISLNK(found.st_mode):
        return FileState(found.st_mode, os.fsencode(os.readlink(path)))
    if stat.S_ISDIR(found.st_mode):
        return FileState(found.st_mode, b"")
    if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_FILE_BYTES:
        data = repository.contents(path, MAX_FILE_BYTES)
        if data or not found.st_size:
            return FileState(found.st_mode, data)
    return FileState(found.st_mode, repr(_stamp(found)).encode(), whole=False)


def _followed(path: str, top: str) -> list[str]:
    """Where a path leads, unless that holds the project itself and would make all of it guarded."""
    real = os.path.realpath(path)
    return [] if inside(top, real) else [real]


class ProtectedFileReader:
    """Reads again only what has changed."""

    def __init__(self) -> None:
        self._before: ProtectedFiles = {}
        self._now: ProtectedFiles = {}
        self._indexes: dict[str, tuple[tuple[int, ...], list[str]]] = {}
        self._repositories: set[tuple[str, str]] = set()
        self._is_exposed: Callable[[str], bool] = bool

    def take(
        self, tops: Iterable[str], outer: Iterable[git.Repository], is_exposed: Callable[[str], bool]
    ) -> ProtectedFiles:
        """Reads the protected files of these tops, and of repositories whose directories lie elsewhere.

        `is_exposed` says whether a command could write a path.
        """
        self._before, self._now, self._repositories, self._is_exposed = self._now, {}, set(), is_exposed
        for root, *folders in outer:  # Whatever a command has done to the way that leads there.
            for folder in reversed(folders):
                self._git_directory(folder, root, f"{root}/.git")
        for top in sorted(tops, key=lambda top: (not top.endswith("/.git"), top)):
            # A link may have taken the place of a folder above it.
            if os.path.lexists(top) and os.path.realpath(parent := os.path.dirname(top)) == parent:
                if os.path.basename(top).lower() == ".git":
                    self._work_tree(top)
                elif os.path.lexists(f"{top}/HEAD") and os.path.basename(top).lower() != ".crystal":
                    self._git_directory(top, top, top)
                elif os.path.basename(top).lower() == ".crystal" or not os.path.isdir(top):
                    self._tree(top, top)
        return dict(self._now)

    def _add(self, path: str, top: str, via: str) -> FileState | None:
        if path in self._now:
            return None
        try:
            found, old = os.lstat(path), self._before.get(path)
            if not self._is_exposed(path):
                return None
            is_known = old and old.settled and _stamp(old.found) == _stamp(found)
            settled = is_settled(found)
            entry = old.entry if old and is_known else _entry(path, found)
        except OSError:
            return None
        self._now[path] = Seen(entry, found, settled, top, via)
        return entry

    def _tree(self, root: str, top: str, via: str = "") -> None:
        pending = [(root, via)]
        while pending:
            path, via = pending.pop()
            if (entry := self._add(path, top, via)) is None:
                continue
            if stat.S_ISDIR(entry.mode):
                names = _names(path)
                if path.endswith("/hooks") and not top.endswith("/.crystal"):  # Git never runs its samples.
                    names = [name for name in names if not name.endswith(".sample")]
                pending += ((f"{path}/{name}", via) for name in names)
            elif stat.S_ISLNK(entry.mode):
                pending += ((real, path) for real in _followed(path, top))

    def _work_tree(self, top: str) -> None:
        tree = os.path.dirname(top)
        if entry := self._add(top, top, ""):
            is_pointer = stat.S_ISREG(entry.mode)
            folder = repository.pointed_at(entry.data, tree) if is_pointer else os.path.realpath(top)
            self._git_directory(folder, tree, top, "" if folder == top else top)

    def _git_directory(self, folder: str, tree: str, top: str, via: str = "") -> None:
        if (folder, tree) in self._repositories or not self._is_exposed(folder):
            return
        self._repositories.add((folder, tree))
        names = _names(folder)
        for name in _IN_A_GIT_DIRECTORY:
            self._tree(f"{folder}/{name}", top, via)
        own, common = f"{folder}/config", f"{folder}/commondir"
        config = self._now[own].entry.data if own in self._now else b""
        for path in (*git.named_paths(config, "hookspath", tree), *git.named_paths(config, "path", folder)):
            for real in _followed(path, top):
                self._tree(real, top, own)
        if "commondir" in names:
            self._git_directory(repository.pointed_at(repository.contents(common), folder), tree, top, common)
        pending = [f"{folder}/{name}" for name in ("modules", "worktrees") if name in names]
        for path in pending:
            if os.path.islink(path):
                self._add(path, top, via)
                self._git_directory(os.path.realpath(path), tree, top, path)
            elif os.path.lexists(f"{path}/HEAD"):
                self._git_directory(path, path, top, via)
            else:
                pending += (f"{path}/{name}" for name in _names(path))
        for name in self._submodules(f"{folder}/index", b"sha256" in config):
            self._work_tree(f"{os.path.realpath(os.path.join(tree, name))}/.git")

    def _submodules(self, index: str, long_hashes: bool) -> list[str]:
        with suppress(OSError):
            stamp = _stamp(found := os.stat(index))
            if index not in self._indexes or self._indexes[index][0] != stamp:
                names = git.submodules(repository.read_index(index), 32 if long_hashes else 20)
                self._indexes[index] = stamp if is_settled(found) else (), names
            return self._indexes[index][1]
        return []
