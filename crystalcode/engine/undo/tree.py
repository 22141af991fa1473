"""The workspace as it was last seen: an entry for each path."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from typing import Final

from crystalcode.engine.undo import content
from crystalcode.engine.undo.content import ABSENT, SPECIAL, Content
from crystalcode.engine.undo.coverage import Coverage
from crystalcode.engine.workspace.fence import Fence

HELD = ("file", "link", "folder")
UNSURE = -1  # In place of a change time, it makes an entry equal to no real file.

# Plain tuples, since there is one for each file. An unread file has no ref, and one outside the base no
# offset.
Entry = tuple[str, int, str, int, int, int, int, int]
KIND: Final = 0
MODE: Final = 1
REF: Final = 2
CTIME: Final = 3
MTIME: Final = 4
SIZE: Final = 5
INODE: Final = 6
OFFSET: Final = 7
Difference = tuple[str, Entry | None, Entry | None]  # A path from the workspace, which is "" itself.


class Uncoverable(Exception):
    """Its text says what is wrong with the workspace."""


def content_of(entry: Entry | None) -> Content:
    if entry is None:
        return ABSENT
    kind, mode, ref, _, mtime_ns, size, _, _ = entry
    if kind in HELD:
        return Content(kind, 0 if kind == "link" else stat.S_IMODE(mode), ref)
    return content.large(mode, mtime_ns, size) if kind == "large" else SPECIAL


def split(path: str) -> tuple[str, str]:
    at = path.rfind("/") + 1
    return path[:at], path[at:]


class Tree:
    def __init__(self, fence: Fence) -> None:
        self.top = os.path.join(fence.workspace, "")
        self.root: Entry | None = None
        self.folders: dict[str, dict[str, Entry]] = {}  # By key: "" or a path that ends in a slash.
        self.unheld: dict[str, Entry] = {}  # By path.
        self.entries = self.held_bytes = 0
        self.coverage = Coverage(fence)
        self.linked: set[str] = set()  # Files with several names. A change through another gives no notice.
        self.moved_from: dict[int, str] = {}  # The paths of `unheld`, by inode.

    def get(self, path: str) -> Entry | None:
        key, name = split(path)
        return self.folders.get(key, {}).get(name) if path else self.root

    def put(self, path: str, entry: Entry | None) -> None:
        if not path:
            self.root = entry
            return
        key, name = split(path)
        if old := self.folders.get(key, {}).pop(name, None):
            self.entries -= 1
            self.held_bytes -= old[SIZE] * (old[KIND] == "file")
            if self.unheld.pop(path, None) and self.moved_from.get(old[INODE]) == path:
                del self.moved_from[old[INODE]]
            if not self.folders[key]:
                del self.folders[key]
        if entry is None:
            self.linked.discard(path)
            return
        self.folders.setdefault(key, {})[name] = entry
        self.entries += 1
        if entry[KIND] == "file":
            self.held_bytes += entry[SIZE]
        elif entry[KIND] not in HELD:
            self.unheld[path], self.moved_from[entry[INODE]] = entry, path

    def beneath(self, path: str) -> Iterator[tuple[str, Entry]]:
        pending = [path and f"{path}/"]
        for key in pending:
            for name, entry in self.folders.get(key, {}).items():
                yield key + name, entry
                if entry[KIND] == "folder":
                    pending.append(f"{key}{name}/")
