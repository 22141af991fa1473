"""The workspace as it was last seen, with its contents: what a command's changes are told from.

Most contents are in the base. Those that have changed since are in memory until the session first runs a
command, and from then on in its store. So a session that never does leaves nothing behind.
"""

from __future__ import annotations

import os
from contextlib import suppress

from crystalcode.conversation import Cancel
from crystalcode.engine.undo import content, look
from crystalcode.engine.undo.base import Base
from crystalcode.engine.undo.look import Look
from crystalcode.engine.undo.store import Store
from crystalcode.engine.undo.tree import (
    CTIME,
    KIND,
    MODE,
    OFFSET,
    REF,
    SIZE,
    Difference,
    Entry,
    Tree,
    Uncoverable,
)
from crystalcode.engine.undo.watcher import Watcher
from crystalcode.engine.workspace.fence import Fence, in_data_directory

MAX_HELD_BYTES = 2 << 30
# With more than these beside the base, a new one is made, or what is in memory goes to the store.
_LOOSE_BYTES, _LOOSE_ENTRIES = 16 << 20, 5000


def _unread(differences: list[Difference]) -> list[tuple[int, Entry]]:
    return [
        (at, new)
        for at, (_, _, new) in enumerate(differences)
        if new and new[KIND] == "file" and not new[REF]
    ]


def _held_size(entry: Entry | None) -> int:
    return entry[SIZE] if entry and entry[KIND] == "file" else 0


class Baseline:
    """The workspace as last seen, for one thread at a time. It raises OSError, or the store's UserError."""

    def __init__(self, fence: Fence, store: Store) -> None:
        self.tree = Tree(fence)
        self.watcher = Watcher()
        self.is_lasting = False
        self._fence = fence
        self._store = store
        self._base: Base | None = None
        self._has_looked = False
        self._loose: dict[str, bytes] = {}  # By digest.
        self._loose_bytes = 0
        self._unsaved: set[str] = set()  # Paths whose entry neither the base nor the store has.

    def reopen(self, base_id: str) -> bool:
        """Becomes what it was when a process of this session was killed."""
        for path in (self._store.own_base_path, self._store.base_path):
            self._base = self._base or Base.load(path, self.tree, base_id)
        for path, entry in self._store.entries() if self._base else ():
            self.tree.put(path, entry)
        self._has_looked = self.is_lasting = True
        return self._base is not None

    def differences(self, cancel: Cancel, whole: bool = False, reconsider: bool = False) -> list[Difference]:
        """Finds what has changed and takes it in. After Uncoverable or Cancelled, nothing was taken in."""
        if in_data_directory(self._fence.workspace, self._fence.home):
            raise Uncoverable("is the data directory")
        is_first = not self._has_looked
        if is_first and not self._base:
            self._base = Base.load(self._store.base_path, self.tree)
        try:
            found = Look(self.tree, self.watcher, cancel, reconsider, afresh=is_first).differences(whole)
            self._keep_within_limit(found, is_first)
            loose_bytes = self._loose_bytes + sum(entry[SIZE] for _, entry in _unread(found))
            is_far = loose_bytes > _LOOSE_BYTES or len(self._unsaved) + len(found) > _LOOSE_ENTRIES
            if not self.is_lasting and (is_far or not self._base):
                self._rebase(found, cancel)
            else:
                self._read(found, cancel)
                for path, _, new in found:
                    self.tree.put(path, new)
                    self._unsaved.add(path)
        except BaseException:
            self.watcher.distrust()
            raise
        self._has_looked = True
        return found

    def _keep_within_limit(self, found: list[Difference], is_first: bool) -> None:
        """Refuses too large a workspace at the first look, and later leaves out the largest new files."""
        total = self.tree.held_bytes + sum(_held_size(new) - _held_size(old) for _, old, new in found)
        if total <= MAX_HELD_BYTES:
            return
        if is_first:
            raise Uncoverable(f"holds over {MAX_HELD_BYTES >> 30} GiB")
        for at, entry in sorted(_unread(found), key=lambda pair: -pair[1][SIZE]):
            if total > MAX_HELD_BYTES:
                total -= entry[SIZE]
                found[at] = *found[at][:2], ("large", *entry[1:])

    def _read(self, found: list[Difference], cancel: Cancel, into: Base | None = None) -> None:
        top = self.tree.top
        for at, (kind, mode, _, ctime_ns, mtime_ns, size, inode, _) in _unread(found):
            cancel.check()
            (path, old, _), ref, offset = found[at], "", -1
            try:
                data = content.read(top + path, size, look.MAX_FILE_BYTES)
            except OSError as error:
                if isinstance(error, FileNotFoundError | NotADirectoryError):  # It went while we looked.
                    found[at] = path, old, None
                    continue
                kind = "special"
            else:
                ref, size = content.digest(data), len(data)
                if into:
                    offset = into.add(data)
                elif old and old[KIND] == "file" and old[REF] == ref:
                    offset = old[OFFSET]
                else:
                    self._hold(ref, data)
            found[at] = path, old, (kind, mode, ref, ctime_ns, mtime_ns, size, inode, offset)

    def _hold(self, digest: str, data: bytes) -> None:
        self._loose[digest] = data
        self._loose_bytes += len(data)
        if self.is_lasting and self._loose_bytes > _LOOSE_BYTES:
            with self._store.transaction():
                self._store.keep_all(self._loose)
            self._loose, self._loose_bytes = {}, 0

    def _rebase(self, found: list[Difference], cancel: Cancel) -> None:
        """Reads every file again, which is no slower than copying it from the old base."""
        entries = {"": self.tree.root, **dict(self.tree.beneath("")), **{path: new for path, _, new in found}}
        every: list[Difference] = []
        for path, entry in entries.items():
            if entry and entry[KIND] == "file":
                entry = ("file", entry[MODE], "", *entry[CTIME:])  # Without a ref, it counts as unread.
            if entry:
                every.append((path, None, entry))
        home = self._fence.home.root
        space = os.statvfs(home)
        if 2 * sum(entry[SIZE] for _, entry in _unread(every)) > space.f_bavail * space.f_frsize:
            raise Uncoverable(f"would take over half the free space of {home}")
        base, tree = Base.new(home), Tree(self._fence)
        try:
            self._read(every, cancel, base)
            for path, _, entry in every:
                tree.put(path, entry)
            base.finish(tree)
        except BaseException:
            base.close()
            raise
        if self._base:
            self._base.close()
        tree.linked, tree.coverage = self.tree.linked, self.tree.coverage
        self.tree, self._base = tree, base
        self._loose, self._loose_bytes, self._unsaved = {}, 0, set()

    def data(self, entry: Entry) -> bytes | None:
        """An entry's bytes from the base or from memory. None if the store has them, or nothing does."""
        if entry[OFFSET] < 0 or not self._base:
            return self._loose.get(entry[REF])
        if (data := self._base.data(entry)) is None:
            with suppress(OSError):  # So that the next session makes a sound one.
                os.unlink(self._store.base_path)
        return data

    def save(self) -> str:
        """Stores it, inside a transaction. After that, a later process can `reopen` it by the id given."""
        assert self._base
        if not self.is_lasting:
            self._store.forget_entries()
            self._base.name(self._store.base_path, self._store.own_base_path)
            self.is_lasting = True
        entries = {path: self.tree.get(path) for path in self._unsaved}
        wanted = {entry[REF] for entry in entries.values() if entry}
        self._store.keep_all({digest: data for digest, data in self._loose.items() if digest in wanted})
        self._store.put_entries(entries)
        self._loose, self._loose_bytes, self._unsaved = {}, 0, set()
        return self._base.id

    def close(self) -> None:
        self.watcher.close()
        if self._base:
            self._base.close()
