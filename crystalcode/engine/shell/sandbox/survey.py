"""Looks through the top of a tree for repositories, `.crystal` folders and credential folders."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from crystalcode.base.filesystem import is_settled
from crystalcode.base.record import Record
from crystalcode.engine.workspace.fence import POWERFUL_FOLDERS, RULE_FILES, SECRET_FOLDERS

MAX_FOLDERS = 200  # For each tree, nearest first. Every one costs a `stat` before and after a command.
_SKIPPED = frozenset({"node_modules", "__pycache__", "site-packages"})


class _Folder(Record):
    stamp: tuple[int, int] | None
    children: list[str]


class Survey:
    """What it has found once stays found, so no command can crowd it out of view."""

    def __init__(self, data_directory: str) -> None:
        self.powerful: set[str] = set()
        self.secrets: set[str] = set()
        self._data_directory = data_directory
        self._folders: dict[str, _Folder] = {}

    def update(self, roots: Iterable[str]) -> None:
        known, self._folders = self._folders, {}
        for root in roots:
            queue = [root]
            for path in queue:
                try:
                    found = os.lstat(path)
                except OSError:
                    continue
                folder, stamp = known.get(path), (found.st_ino, found.st_ctime_ns)
                if folder is None or folder.stamp != stamp:
                    folder = _Folder(stamp if is_settled(found) else None, self._list(path))
                self._folders[path] = folder
                if folder.children and len(queue) < MAX_FOLDERS:
                    queue += folder.children[: MAX_FOLDERS - len(queue)]

    def _list(self, path: str) -> list[str]:
        children, names = [], set()
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                name = entry.name.lower()
                names.add(name)
                if entry.path == self._data_directory:
                    continue
                if name in SECRET_FOLDERS:
                    if not entry.is_symlink():  # A link made by a command must not close what it points at.
                        self.secrets.add(entry.path)
                elif name in POWERFUL_FOLDERS:
                    self.powerful.add(entry.path)
                    if name == ".crystal":
                        keys = (f"{entry.path}/{each}" for each in ("credentials.json", "mcp-sign-ins"))
                        self.secrets.update(path for path in keys if not os.path.islink(path))
                elif name not in _SKIPPED and entry.is_dir(follow_symlinks=False):
                    self.powerful.update(path + each for each in RULE_FILES if name == ".claude")
                    children.append(entry.path)
        if "head" in names and ("commondir" in names or {"objects", "refs"} <= names):
            self.powerful.add(path)  # Git takes it for a bare repository.
        return sorted(children)
