"""Turns a map of paths into a Landlock ruleset.

Landlock only allows, and what it allows holds for everything beneath. So a folder with a less open path
somewhere below it gets only what that path may have, and each of its other entries gets a rule of its own.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from crystalcode.engine.shell.sandbox import abi, kernel
from crystalcode.engine.shell.sandbox.marks import Access

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICES, _REFER, _TRUNCATE = 1 << 6 | 1 << 11, 1 << 13, 1 << 14
_IOCTL_DEV, _RESOLVE_UNIX = 1 << 15, 1 << 16
_LATER = {
    _REFER: abi.MOVES,
    _TRUNCATE: abi.TRUNCATION,
    _IOCTL_DEV: abi.DEVICE_REQUESTS,
    _RESOLVE_UNIX: abi.SOCKET_FILES,  # Granted nowhere: only sockets made within the bound are reached.
}
_FIRST = (1 << 13) - 1
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_RIGHTS = {
    Access.NONE: 0,
    Access.LIST: _READ_DIR,
    Access.READ: _EXECUTE | _READ_FILE | _READ_DIR,
    Access.WRITE: (_FIRST & ~_MAKE_DEVICES) | _REFER | _TRUNCATE | _IOCTL_DEV,
}


def enclose(version: int) -> None:
    """Puts the calling process, with all that it will start, within one bound for sockets and signals.

    Commands that start within it can then reach each other's, and nobody else's.
    """
    if version < abi.SCOPES:
        return
    handled = _REFER | _RESOLVE_UNIX * (version >= abi.SOCKET_FILES)
    ruleset, root = kernel.new_ruleset(handled, _ABSTRACT_SOCKETS_AND_SIGNALS), os.open("/", os.O_PATH)
    kernel.allow(ruleset, root, _REFER)  # Every ruleset refuses moves unless it grants them.
    kernel.enforce(ruleset)
    os.close(ruleset)
    os.close(root)


def _stamp(path: str, listed: bool) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_dev, found.st_ino, found.st_mtime_ns * listed


class Ruleset:
    """The kernel's rules for some marks. They can serve many commands, as long as they are `current`."""

    def __init__(self, marks: Mapping[str, Access], version: int, places: Sequence[int] = ()) -> None:
        """`places` are the helper's own, and may be written. With them, `enclose` has set the scopes."""
        self.marks, self.places = marks, places
        self._handled = _FIRST | sum(right for right, since in _LATER.items() if version >= since)
        self._stamps: dict[tuple[str, bool], tuple[int, ...]] = {}
        self._handled &= ~_RESOLVE_UNIX if places else ~0
        scopes = _ABSTRACT_SOCKETS_AND_SIGNALS * (version >= abi.SCOPES and not places)
        self.descriptor = kernel.new_ruleset(self._handled, scopes)
        try:
            self._visit(None, "/", "/", Access.NONE, Access.NONE, [path for path in marks if path != "/"])
            for place in places:
                self._allow(place, _RIGHTS[Access.WRITE] & self._handled)
        except BaseException:
            self.close()
            raise

    @property
    def current(self) -> bool:
        """Whether each path still names the same file. Rules hold on to files, not to names."""
        return all(_stamp(*key) == stamp for key, stamp in self._stamps.items())

    def _visit(
        self, parent: int | None, name: str, path: str, wanted: Access, given: Access, below: list[str]
    ) -> None:
        """Opens one name at a time and follows no link, so that nothing swapped in can redirect a rule."""
        wanted = self.marks.get(path, wanted)
        floor = min([wanted, *(self.marks[mark] for mark in below)])
        if below or path in self.marks:
            self._stamps[path, wanted > floor] = _stamp(path, wanted > floor)
        try:
            descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
                raise
            return  # What is missing, forbidden or on a dead mount stays closed.
        try:
            if floor > given:
                self._allow(descriptor, _RIGHTS[floor] & self._handled)
            stem = path.rstrip("/") + "/"
            children: dict[str, list[str]] = {}
            if wanted > floor:
                with suppress(OSError):
                    children = {entry: [] for entry in os.listdir(path)}
            for mark in below:
                child, _, deeper = mark[len(stem) :].partition("/")
                children.setdefault(child, []).extend([mark] if deeper else [])
            for child, marks in children.items():
                self._visit(descriptor, child, stem + child, wanted, max(floor, given), marks)
        finally:
            os.close(descriptor)

    def _allow(self, descriptor: int, rights: int) -> None:
        for attempt in filter(None, (rights, rights & _ON_FILES)):
            try:
                return kernel.allow(self.descriptor, descriptor, attempt)
            except OSError as error:  # It is no folder, or on a file system that Landlock leaves alone.
                if error.errno not in (errno.EINVAL, errno.EBADFD):
                    raise
        return None

    def close(self) -> None:
        os.close(self.descriptor)
