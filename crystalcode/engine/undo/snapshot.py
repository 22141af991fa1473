"""The workspace at one moment.

A checkpoint costs one `stat` a file. A folder whose entries all look as they did is the same object as
before, so nothing in it is read, matched or compared.
"""

from __future__ import annotations

import json
import os
import stat
import time
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

from crystalcode.conversation import Cancel
from crystalcode.engine.approvals.fence import Fence
from crystalcode.engine.tools import walk
from crystalcode.engine.undo import content
from crystalcode.engine.undo.content import ABSENT, IGNORED, OVERSIZE, Content
from crystalcode.record import Record

MAX_ENTRIES = 100_000
MAX_FILE_BYTES = 8 << 20
MAX_NEW_BYTES = 256 << 20
MAX_WALK_SECONDS = 10
_signature = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")
Signature = tuple[int, ...]
_UNSURE = -1  # In place of the change time, it makes the signature equal to no real one.


class TooLarge(Exception):
    """Its text says which limit the workspace is past."""


class Folder(Record):
    signature: Signature
    rules: list[int]  # Stands for the ignore rules that held.
    names: list[str]
    signatures: list[Signature]
    contents: list[Content]
    folders: list[str]  # The names to go into.
    readable: bool = True


Snapshot = dict[str, Folder]  # By path from the workspace, which is "" and whose folders end in a slash.
EMPTY = Folder((), [], [], [], [], [])


def encoded(folder: Folder) -> str:
    return json.dumps(folder, separators=(",", ":"))


def _decoded(text: str) -> Folder:
    signature, rules, names, signatures, contents, *rest = json.loads(text)
    return Folder(
        tuple(signature), rules, names, [*map(tuple, signatures)], [*map(Content._make, contents)], *rest
    )


def decoded(listings: dict[str, str]) -> Snapshot:
    try:
        return {key: _decoded(text) for key, text in listings.items()}
    except (TypeError, ValueError):  # It only saves time.
        return {}


class _Scan:
    def __init__(self, fence: Fence, old: Snapshot, cancel: Cancel) -> None:
        self.new: Snapshot = {}
        self.unread: list[tuple[int, str, Folder, int]] = []  # Size, path, and where its content goes.
        self._fence = fence
        self._old = old
        self._cancel = cancel
        self._top = os.path.join(fence.workspace, "")
        self._began_ns = time.time_ns()

    def run(self) -> None:
        entries, deadline = 0, time.monotonic() + MAX_WALK_SECONDS
        pending = [("", walk.Walker(self._fence, self._fence.workspace, self._cancel).outer_rules())]
        while pending:
            self._cancel.check()
            key, rules = pending.pop()
            try:
                folder, rules = self._folder(key, rules, MAX_ENTRIES - entries)
            except OSError:
                folder = EMPTY._replace(readable=False)
            self.new[key], entries = folder, entries + len(folder.names)
            if time.monotonic() > deadline:
                raise TooLarge(f"takes over {MAX_WALK_SECONDS} seconds to list")
            pending += [(f"{key}{name}/", rules) for name in folder.folders]

    def _settled(self, status: os.stat_result) -> Signature:
        """A second write within one tick of the file system's clock would leave the signature as it is."""
        tick_ns = 30_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
        is_fresh = self._began_ns - tick_ns < status.st_ctime_ns < time.time_ns() + tick_ns
        return (_UNSURE, *_signature(status)[1:]) if is_fresh else _signature(status)

    def _folder(self, key: str, outer: walk.Rules, room: int) -> tuple[Folder, walk.Rules]:
        old, path = self._old.get(key, EMPTY), self._top + key
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            own = os.fstat(descriptor)
            names = old.names if _signature(own) == old.signature else sorted(os.listdir(descriptor))
            if len(names) > room:
                raise TooLarge(f"holds over {MAX_ENTRIES:,} files")
            names, statuses = _statuses(descriptor, names)
        finally:
            os.close(descriptor)
        rules = walk.with_rules(outer, path, names)
        stands_for = [number for length, each in rules for number in (length, each.checksum)]
        if names is old.names and stands_for == old.rules and [*map(_signature, statuses)] == old.signatures:
            return old, rules
        folder = Folder(self._settled(own), stands_for, names, [*map(self._settled, statuses)], [], [])
        known = by_name(old)
        for name, status in zip(names, statuses, strict=True):
            is_folder, (found, signature) = stat.S_ISDIR(status.st_mode), known.get(name, (ABSENT, ()))
            same = signature == _signature(status)
            if not (same and stands_for == old.rules):
                if (
                    name in walk.SKIPPED
                    or self._fence.hides(path + name)
                    or walk.ignored(rules, path + name, is_folder)
                ):
                    found = IGNORED
                elif is_folder:
                    found = Content("folder", stat.S_IMODE(status.st_mode))
                elif status.st_size > MAX_FILE_BYTES:
                    found = OVERSIZE
                elif not same or found == IGNORED:
                    self.unread.append((status.st_size, path + name, folder, len(folder.contents)))
            folder.contents.append(found)
            if is_folder and found != IGNORED:
                folder.folders.append(name)
        return folder, rules


def _statuses(descriptor: int, names: list[str]) -> tuple[list[str], list[os.stat_result]]:
    look: Callable[[str], Any] = partial(os.lstat, dir_fd=descriptor)
    while True:
        try:
            return names, [*map(look, names)]
        except FileNotFoundError as error:  # It went while we looked.
            names = [name for name in names if name != error.filename]


def take(
    fence: Fence,
    old: Snapshot,
    keep: Callable[[bytes], str],
    cancel: Cancel,
    strict: bool,
    note: Callable[[str], object] = len,
) -> Snapshot:
    """Raises TooLarge before reading any file. Unless `strict`, it lets the largest new files go."""
    scan = _Scan(fence, old, cancel)
    scan.run()
    total = sum(size for size, *_ in scan.unread)
    if strict and total > MAX_NEW_BYTES:
        raise TooLarge(f"holds over {MAX_NEW_BYTES >> 20} MiB")
    if len(scan.unread) > MAX_ENTRIES // 10 or total > MAX_NEW_BYTES // 4:
        note(f"Saving {len(scan.unread):,} files for undo. Later commands pay only for what has changed.")
    room = MAX_NEW_BYTES
    for size, path, folder, index in sorted(scan.unread, key=lambda unread: unread[0]):
        cancel.check()
        room -= size
        found = content.at(path, MAX_FILE_BYTES, keep) if room >= 0 else OVERSIZE
        folder.contents[index] = content.UNREADABLE if found.kind == "folder" else found
    return scan.new


def digests(snapshot: Snapshot) -> Iterator[str]:
    return (found.ref for folder in snapshot.values() for found in folder.contents if found.kind == "file")


def differing(old: Snapshot, new: Snapshot) -> list[str]:
    """Outer folders first."""
    return sorted(
        [*(key for key, folder in new.items() if old.get(key) is not folder), *old.keys() - new.keys()]
    )


def by_name(folder: Folder) -> dict[str, tuple[Content, Signature]]:
    return dict(zip(folder.names, zip(folder.contents, folder.signatures, strict=True), strict=True))


def held(snapshot: Snapshot, path: str) -> Content | None:
    """None if it does not cover the path, which is from the workspace."""
    folder, name = snapshot.get(path[: path.rfind("/") + 1], EMPTY), path.rpartition("/")[2]
    found = folder.contents[folder.names.index(name)] if name in folder.names else IGNORED
    return None if found.kind == "outside" else found
