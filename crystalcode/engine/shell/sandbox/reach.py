"""Works out the marks for a confined command: what it may read, and where it may write."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from crystalcode.engine.shell import readers
from crystalcode.engine.shell.sandbox import git
from crystalcode.engine.shell.sandbox.marks import Access, Marks, access_to
from crystalcode.engine.workspace.fence import Fence, inside, user_homes

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /proc /sys /nix/store /gnu/store /snap"
_SYSTEM += " /etc/resolv.conf"  # It is often a link into /run.
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec")
_OF_A_PREFIX = ("bin", "sbin", "libexec", "shims")
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")  # Long to list, and readable already.
# No terminal is among them: through one, a command could read the operator's keys or draw a false card.
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


def folders(fence: Fence) -> Marks:
    """The workspace and the granted directories."""
    rules = {fence.workspace: "write", **fence.rules}
    return {path: Access.WRITE if mode == "write" else Access.READ for path, mode in rules.items()}


def holds_data_directory(fence: Fence) -> bool:
    return any(inside(fence.home.root, path) for path, may in folders(fence).items() if may == Access.WRITE)


def _scratch(temporary: str) -> Marks:
    return {temporary: Access.WRITE} if temporary else {}


def _git_attributes(fence: Fence) -> Marks:
    """Marks for our files of attributes, which Git would pass over in silence if it could not read them."""
    closed = (path for path in git.attribute_files(fence.home) if not inside(path, fence.workspace))
    return dict.fromkeys(filter(os.path.isfile, closed), Access.READ)


def _installations(folder: str, workspace: str) -> Iterator[str]:
    """The prefixes of the readers in a folder on PATH, such as conda's, where they keep their files."""
    with suppress(OSError):
        names = (
            () if folder in _SYSTEM_PROGRAMS else {*readers.PROGRAMS, "bash"}.intersection(os.listdir(folder))
        )
        programs = (os.path.join(folder, name) for name in names)
        # A link's own prefix may hold the libraries and the settings, as Homebrew's does.
        for path in (path for program in programs for path in (program, os.path.realpath(program))):
            if not inside(path, workspace):
                holder = os.path.dirname(path)
                yield from (
                    path,
                    os.path.dirname(holder) if os.path.basename(holder) in _OF_A_PREFIX else holder,
                )


class Reach:
    """Holds what depends on the environment alone."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._homes = user_homes(others_too=False)
        self._system: dict[str, list[str]] = {}
        self._lodgers: set[str] = set()
        self._repositories: dict[str, git.Repository | None] = {}

    def repository(self, fence: Fence, command: str = "") -> git.Repository | None:
        """The workspace's repository, if a commit needs to write outside the workspace and may."""
        if fence.workspace not in self._repositories:  # Once, or removing `.git` would open the next one up.
            self._repositories[fence.workspace] = git.repository_of(fence.workspace)
        found = self._repositories[fence.workspace]
        if not found or self.is_broad(found.root) or self.is_broad(found.common):
            return None
        if found.root != fence.workspace and git.changes_the_tree(command):
            return None  # It then fails before it has changed anything.
        granted = {"/": Access.NONE, **folders(fence)}  # A rule about it holds, whichever way.
        return None if access_to(granted, found.common) != Access.NONE else found

    def writing(
        self, fence: Fence, temporary: str, secrets: Iterable[str], repository: git.Repository | None
    ) -> Marks:
        """The marks of the `workspace` level. Names can be listed everywhere, or `ls ~` would fail."""
        marks = {"/": Access.READ, "/dev": Access.LIST}
        if repository:
            self._lodgers |= git.lodgers(repository)  # A command could rewrite the files that name them.
            marks |= {
                repository.common: Access.WRITE,
                **dict.fromkeys(filter(os.path.isdir, self._lodgers), Access.READ),
            }
        marks |= folders(fence)
        return {
            **self._closed(marks, fence, secrets),
            **_git_attributes(fence),
            **_scratch(temporary),
        }

    def reading(self, fence: Fence, temporary: str, secrets: Iterable[str], uses_git: bool) -> Marks:
        paths = [*self._system_folders(fence.workspace), *folders(fence), *fence.granted_folders]
        if uses_git:
            paths += git.own_files(self._environment)
            paths += [path for path in git.around(fence.workspace) if not self.is_broad(path)]
        marks = self._closed(dict.fromkeys(paths, Access.READ), fence, secrets)
        marks |= _scratch(temporary)
        return marks | _git_attributes(fence) if uses_git else marks

    def is_broad(self, folder: str) -> bool:
        return any(inside(home, folder) for home in self._homes)

    def _system_folders(self, workspace: str) -> list[str]:
        """The system's folders and the programs on PATH, but none by way of a link in the workspace."""
        if workspace not in self._system:
            paths = [*_SYSTEM.split(), *filter(None, map(self._environment.get, _CERTIFICATES))]
            for folder in os.get_exec_path(self._environment):
                if os.path.isabs(folder) and not inside(folder, workspace):
                    prefix = os.path.dirname(folder.rstrip("/"))
                    paths += [folder, *(os.path.join(prefix, name) for name in _BESIDE_PROGRAMS)]
                    paths += _installations(folder, workspace)
            real = dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path))
            self._system[workspace] = [
                path for path in real if not (self.is_broad(path) or path.endswith("/.local"))
            ]
        return self._system[workspace]

    def _closed(self, marks: Marks, fence: Fence, found: Iterable[str]) -> Marks:
        """Closes credentials and our data. They can still be listed, or the folders above could not be."""
        home, places = fence.home.root, fence.home.workplaces
        spared = {path: may for path, may in marks.items() if any(inside(path, each) for each in places)}
        spared |= {each: access_to(marks, each) for each in places}
        marks = {path: may for path, may in marks.items() if not inside(path, home)}
        marks |= {home: min(access_to(marks, home), Access.LIST), **spared}
        for folder in fence.own_folders:
            if access_to(marks, folder) < Access.READ and not inside(home, folder):
                marks[folder] = Access.READ
        for path in (*fence.closed_paths, *found):
            if os.access(path, os.F_OK):
                real = os.path.realpath(path)
                marks = {other: may for other, may in marks.items() if not inside(other, real)}
                marks[real] = min(access_to(marks, real), Access.LIST)
        return marks | dict.fromkeys(_DEVICES, Access.WRITE)
