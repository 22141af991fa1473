"""Finds what differs between the workspace and its tree.

A look gives differences, which are applied once their contents have been read. What is held stays held, and
what is left out stays left out, so a change of ignore rules is never taken for a change of files.
"""

from __future__ import annotations

import os
import stat
import time

from crystalcode.base import disk, filesystem
from crystalcode.conversation import Cancel
from crystalcode.engine.undo import coverage
from crystalcode.engine.undo.coverage import CLOSED, STORE
from crystalcode.engine.undo.tree import (
    CTIME,
    HELD,
    INODE,
    KIND,
    MODE,
    MTIME,
    OFFSET,
    UNSURE,
    Difference,
    Entry,
    Tree,
    Uncoverable,
    split,
)
from crystalcode.engine.undo.watcher import Names, Watcher

MAX_ENTRIES = 250_000
MAX_FILE_BYTES = 8 << 20
MAX_WALK_SECONDS = 30
_Inner = list[tuple[str, Entry | None, os.stat_result | None]]  # Folders to go into: each as it was, and is.


class Look:
    """One look at the workspace.

    `reconsider` lets what was left out be held now, and `afresh` the reverse too.
    """

    def __init__(
        self, tree: Tree, watcher: Watcher, cancel: Cancel, reconsider: bool = False, afresh: bool = False
    ) -> None:
        self._tree = tree
        self._watcher = watcher
        self._cancel = cancel
        self._reconsider = reconsider or afresh
        self._afresh = afresh
        self._found: list[Difference] = []
        self._noticed: Names = {}
        self._listed: set[str] = set()
        self._local: dict[int, bool] = {}  # By device.
        self._new_entries = 0
        self._has_new_link = False
        self._now_ns = 0
        self._deadline = time.monotonic() + MAX_WALK_SECONDS

    def differences(self, whole: bool) -> list[Difference]:
        """Outer paths come first. Unless `whole`, it goes by the notices if it can. Raises Uncoverable."""
        tree = self._tree
        tree.coverage.forget()
        self._noticed, are_all = self._watcher.take()
        try:
            found = os.lstat(tree.top[:-1] or "/")
        except (FileNotFoundError, NotADirectoryError):
            found = None
        if not (found and stat.S_ISDIR(found.st_mode)):
            self._watcher.distrust()
            self._gone("", tree.root)
            return self._found
        self._now_ns = filesystem.now_ns(filesystem.learn_clock(tree.top))
        is_same = tree.root is not None and tree.root[INODE] == found.st_ino and self._watcher.has_root
        if are_all and is_same and not whole:
            self._by_notices(found)
            if not self._has_new_link:  # Its other names cannot be found from it.
                return self._found
            self._found, self._listed, self._new_entries = [], set(), 0
        self._descend("", tree.root, found)
        return self._found

    def _by_notices(self, root: os.stat_result) -> None:
        tree, wanted = self._tree, {key: set(names) for key, names in self._noticed.items()}
        for key, name in map(split, tree.linked):
            wanted.setdefault(key, set()).add(name)
        self._differs("", tree.root, self._entry("folder", root))
        for key, names in sorted(wanted.items()):
            folder = tree.get(key[:-1])
            if key in self._listed or not folder or folder[KIND] != "folder":
                continue
            if names.isdisjoint(coverage.STORE_MARKS):
                for each in self._compare(key, names, None):
                    self._descend(*each)
            else:
                self._descend(key[:-1], folder, None)

    def _descend(self, path: str, old: Entry | None, found: os.stat_result | None) -> None:
        pending = [(path, old, found)]
        while pending:
            self._cancel.check()
            if time.monotonic() > self._deadline:
                raise Uncoverable(f"takes over {MAX_WALK_SECONDS} seconds to list")
            pending += self._folder(*pending.pop())

    def _is_local(self, path: str, device: int) -> bool:
        if device not in self._local:
            self._local[device] = filesystem.is_local(path)
            if not self._local[device] or filesystem.ignores_case(path[:-1], os.listdir(path)):
                self._watcher.close()
        return self._local[device]

    def _folder(self, path: str, old: Entry | None, found: os.stat_result | None) -> _Inner:
        """Compares one folder with the tree, and gives the folders in it."""
        key = path and f"{path}/"
        full = self._tree.top + key
        self._listed.add(key)
        try:
            found = found or os.lstat(full)
            self._watcher.watch(key, full)
            if not self._is_local(full, found.st_dev):
                filesystem.refresh(full)
            names = os.listdir(full)
        except (FileNotFoundError, NotADirectoryError):
            self._gone(path, old)
            return []
        except OSError:  # What it held is taken to be as it was.
            if found:
                kind = "folder" if old and old[KIND] == "folder" else "special"
                self._differs(path, old, self._entry(kind, found))
            return []
        if coverage.is_store(os.path.basename(path), names):
            if not path:
                raise Uncoverable("is a repository's or a database's own folder")
            self._differs(path, old, self._entry(STORE, found))
            self._gone_beneath(path)
            return []
        self._differs(path, old, self._entry("folder", found))
        if not self._local[found.st_dev]:
            for name in names:
                filesystem.refresh(full + name)
        return self._compare(key, self._tree.folders.get(key, {}).keys() | names, set(names))

    def _compare(self, key: str, names: set[str], listed: set[str] | None) -> _Inner:
        """Compares one folder, and gives those to go into. `listed` is all that it holds, if listed."""
        tree, full = self._tree, self._tree.top + key
        known, noticed = tree.folders.get(key, {}), self._noticed.get(key, ())
        changed: dict[str, os.stat_result] = {}
        for name in names:
            old = known.get(name)
            try:
                if listed is not None and name not in listed:  # Another spelling of it may be there.
                    raise FileNotFoundError
                found = os.lstat(full + name)
            except (FileNotFoundError, NotADirectoryError):
                self._gone(key + name, old)
                continue
            except OSError:
                continue
            if (
                old
                and old[CTIME:OFFSET] == (found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino)
                and old[KIND] == "file"
                and name not in noticed
                and not self._afresh
            ):
                continue
            if name.endswith(disk.TEMPORARY_END):
                disk.clear_abandoned(full, [name])
            else:
                changed[name] = found
        kinds = {
            name: self._kind_so_far(key + name, known.get(name), found) for name, found in changed.items()
        }
        if new := {name: changed[name] for name, kind in kinds.items() if not kind}:
            kinds |= tree.coverage.left_out(key, new, (".git", ".gitignore") if listed is None else listed)
        inner: _Inner = []
        for name, found in changed.items():
            path, old, kind = key + name, known.get(name), kinds[name]
            self._new_entries += old is None or self._afresh
            if kind in ("", "held") and stat.S_ISDIR(found.st_mode):
                inner.append((path, old, found))
                continue
            if old and old[KIND] == "folder":
                self._gone_beneath(path)
            self._differs(path, old, self._leaf(path, kind, old, found, name in noticed))
        if tree.entries * (not self._afresh) + self._new_entries > MAX_ENTRIES:
            raise Uncoverable(f"holds over {MAX_ENTRIES:,} files")
        return inner

    def _kind_so_far(self, path: str, old: Entry | None, found: os.stat_result) -> str:
        """The kind that it is left out as, or "held". Empty if that is yet to be decided."""
        tree = self._tree
        was_held = (
            old and old[KIND] in (*HELD, "large") and stat.S_ISDIR(old[MODE]) == stat.S_ISDIR(found.st_mode)
        )
        kind = "held" if was_held and not self._afresh else ""
        if (source := tree.moved_from.get(found.st_ino)) is None or self._afresh:
            return kind
        was = tree.unheld[source]
        is_it = was[MTIME:INODE] == (found.st_mtime_ns, found.st_size) or (
            source == path and was[KIND] != "large"
        )
        if is_it and stat.S_IFMT(was[MODE]) == stat.S_IFMT(found.st_mode):
            return was[KIND] if was[KIND] in (STORE, CLOSED) or not self._reconsider else ""
        return kind

    def _leaf(
        self, path: str, kind: str, old: Entry | None, found: os.stat_result, is_noticed: bool
    ) -> Entry:
        if kind not in ("", "held"):
            return self._entry(kind, found)
        if stat.S_ISLNK(found.st_mode):
            try:
                return self._entry("link", found, os.readlink(self._tree.top + path))
            except OSError:
                return self._entry("special", found)
        if not stat.S_ISREG(found.st_mode):
            return self._entry("special", found)
        if found.st_nlink > 1 and path not in self._tree.linked:
            self._tree.linked.add(path)
            self._has_new_link = True
        entry = self._entry("large" if found.st_size > MAX_FILE_BYTES else "file", found)
        is_trusted = entry[CTIME] != UNSURE and not is_noticed
        if is_trusted and old and old[KIND] == "file" and old[CTIME:OFFSET] == entry[CTIME:OFFSET]:
            return old
        return entry

    def _entry(self, kind: str, found: os.stat_result, ref: str = "") -> Entry:
        if kind == "folder":  # What happens in it is told by its entries.
            return kind, found.st_mode, "", 0, 0, 0, found.st_ino, -1
        is_sure = kind != "file" or filesystem.is_settled(found, self._now_ns)
        ctime_ns = found.st_ctime_ns if is_sure else UNSURE
        return kind, found.st_mode, ref, ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino, -1

    def _differs(self, path: str, old: Entry | None, new: Entry) -> None:
        if new != old:
            self._found.append((path, old, new))

    def _gone(self, path: str, old: Entry | None) -> None:
        if old:
            self._found.append((path, old, None))
            if old[KIND] == "folder":
                self._gone_beneath(path)

    def _gone_beneath(self, path: str) -> None:
        self._listed.add(path and f"{path}/")
        for inner, entry in self._tree.beneath(path):
            self._found.append((inner, entry, None))
            if entry[KIND] == "folder":
                self._listed.add(f"{inner}/")
