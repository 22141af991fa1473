"""What a confined command may do with each path. The nearest marked path above a file decides."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from enum import IntEnum

from crystalcode.engine.shell.sandbox import git
from crystalcode.engine.workspace.fence import Fence, inside, user_homes

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /proc /sys /nix/store /gnu/store /snap"
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec")
# No terminal is among them: through one, a command could read the operator's keys or draw a false card.
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


class Access(IntEnum):
    NONE = 0
    LIST = 1
    READ = 2
    WRITE = 3


Marks = dict[str, Access]


def access_to(marks: Mapping[str, Access], path: str) -> Access:
    while path not in marks and path != "/":
        path = path.rpartition("/")[0] or "/"
    return marks.get(path, Access.NONE)


def folders(fence: Fence) -> Marks:
    """The workspace and the granted directories."""
    rules = {fence.workspace: "write", **fence.rules}
    return {path: Access.WRITE if mode == "write" else Access.READ for path, mode in rules.items()}


def holds_data_directory(fence: Fence) -> bool:
    return any(inside(fence.home.root, path) for path, may in folders(fence).items() if may == Access.WRITE)


def frozen(marks: Marks) -> list[str]:
    """Closed paths in writable folders. No entry can be made or removed in the folders above one."""
    return [
        path
        for path, may in marks.items()
        if may < Access.WRITE and path != "/" and access_to(marks, os.path.dirname(path)) == Access.WRITE
    ]


def _scratch(temporary: str) -> Marks:
    return {temporary: Access.WRITE} if temporary else {}


def _git_attributes(fence: Fence) -> Marks:
    """Git would pass over them in silence if it could not read them."""
    closed = (path for path in git.attribute_files(fence.home) if not inside(path, fence.workspace))
    return dict.fromkeys(filter(os.path.isfile, closed), Access.READ)


class Reach:
    """Holds what depends on the environment alone."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._homes = user_homes(others_too=False)
        self._system: dict[str, list[str]] = {}

    def writing(self, fence: Fence, temporary: str, secrets: Iterable[str]) -> Marks:
        """Names can be listed everywhere, or `ls ~` would fail, and so would tools that look upwards."""
        marks = {"/": Access.READ, "/dev": Access.LIST, **folders(fence)}
        return {
            **self._closed(marks, fence, secrets, Access.LIST),
            **_git_attributes(fence),
            **_scratch(temporary),
        }

    def reading(self, fence: Fence, temporary: str, secrets: Iterable[str], uses_git: bool) -> Marks:
        paths = [*self._system_folders(fence.workspace), *folders(fence), *fence.granted_folders]
        if uses_git:
            paths += git.own_files(self._environment)
            paths += [path for path in git.around(fence.workspace) if not self.is_broad(path)]
        marks = self._closed(dict.fromkeys(paths, Access.READ), fence, secrets, Access.NONE)
        marks |= _scratch(temporary)
        return marks | _git_attributes(fence) if uses_git else marks

    def is_broad(self, folder: str) -> bool:
        return any(inside(home, folder) for home in self._homes)

    def _system_folders(self, workspace: str) -> list[str]:
        """With the programs on PATH and their libraries, but not by way of a link in the workspace."""
        if workspace not in self._system:
            paths = _SYSTEM.split()
            for folder in os.get_exec_path(self._environment):
                if os.path.isabs(folder) and not inside(folder, workspace):
                    prefix = os.path.dirname(folder.rstrip("/"))
                    paths += [folder, *(os.path.join(prefix, name) for name in _BESIDE_PROGRAMS)]
            real = dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isdir(path))
            self._system[workspace] = [path for path in real if not self.is_broad(path)]
        return self._system[workspace]

    def _closed(self, marks: Marks, fence: Fence, found: Iterable[str], closed: Access) -> Marks:
        home, space = fence.home.root, fence.home.path("space")
        spared = {path: may for path, may in marks.items() if inside(path, space)}
        spared[space] = access_to(marks, space)
        marks = {path: may for path, may in marks.items() if not inside(path, home)}
        marks |= {home: closed, **spared}
        for folder in fence.skill_folders:
            if access_to(marks, folder) < Access.READ and not inside(home, folder):
                marks[folder] = Access.READ
        for path in (*fence.closed_paths, *found):
            if os.access(path, os.F_OK):
                real = os.path.realpath(path)
                marks = {other: may for other, may in marks.items() if not inside(other, real)}
                marks[real] = closed
        return marks | dict.fromkeys(_DEVICES, Access.WRITE)
