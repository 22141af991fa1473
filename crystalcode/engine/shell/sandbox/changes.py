"""A difference between two snapshots: what counts as one, how it reads, and how to apply either side."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from crystalcode.base import repository
from crystalcode.base.errors import reason
from crystalcode.base.record import Record
from crystalcode.engine.shell.sandbox import git
from crystalcode.engine.shell.sandbox.protected_files import FileState, ProtectedFiles, Seen
from crystalcode.engine.workspace.fence import POWERFUL_FOLDERS, inside


class ProtectedChange(Record):
    path: str
    old: FileState | None
    new: FileState | None


def _is_folder(entry: FileState | None) -> bool:
    return entry is not None and stat.S_ISDIR(entry.mode)


def between(before: ProtectedFiles, after: ProtectedFiles, since_ns: int) -> list[ProtectedChange]:
    """Leaves out what can run nothing new: a repository made afresh, moved or removed whole."""
    found = [
        ProtectedChange(path, seen.entry, new)
        for path, seen in before.items()
        if (new := after[path].entry if path in after else None) != seen.entry
        and (_matters(path, seen.entry, new) if new else _is_missed(path, seen))
    ]
    if after.keys() - before.keys():
        found += _created(before, after, since_ns)
    return sorted(set(found), key=lambda change: change.path)


def _is_bare(top: str) -> bool:
    return os.path.basename(top).lower() not in POWERFUL_FOLDERS and os.path.isdir(top)


def _matters(path: str, old: FileState, new: FileState) -> bool:
    """Which branch follows which can run nothing, and changes all day, in other work trees too."""
    if not (path.endswith("/config") and old.mode == new.mode and stat.S_ISREG(new.mode) and new.whole):
        return True
    return git.UPSTREAMS.sub(b"", old.data) != git.UPSTREAMS.sub(b"", new.data)


def _is_of_a_work_tree(path: str) -> bool:
    return path.split("/")[-3:-2] == ["worktrees"]


def _is_missed(path: str, seen: Seen) -> bool:
    owner = os.path.dirname(seen.top) if seen.top.lower().endswith("/.crystal") else seen.top
    if _is_of_a_work_tree(path):
        owner = os.path.dirname(path)
    elif not (seen.via or inside(path, os.path.dirname(seen.top))):
        owner = "/"  # Its repository lies elsewhere, and has not gone with the pointer to it.
    only_out_of_sight = (seen.via or _is_bare(seen.top)) and os.path.lexists(path)
    return os.path.lexists(owner) and not only_out_of_sight


def _created(before: ProtectedFiles, after: ProtectedFiles, since_ns: int) -> Iterator[ProtectedChange]:
    """The files that a command has made. One that has only come into view may be the project's own."""
    known = {seen.top for seen in before.values()}
    touched = {seen.top for seen in after.values() if seen.found.st_ctime_ns >= since_ns}
    for top in filter(_is_bare, {seen.top for seen in after.values()} - known):
        with suppress(OSError):  # A new HEAD makes a repository of hooks that were already there.
            touched |= {top} if os.lstat(top).st_ctime_ns >= since_ns else set()
    earlier = {_identity(path, seen) for path, seen in before.items()}
    for path, seen in after.items():
        entry, top, via = seen.entry, seen.top, seen.via
        if path in before or _is_folder(entry) or (path.endswith("/config") and _is_fresh(entry)):
            continue
        if _is_of_a_work_tree(path) and path.endswith("/commondir") and _is_usual_pointer(entry):
            continue
        if via and not (via in before and via in after and before[via].entry == after[via].entry):
            continue  # The way to it is new, and that is what is taken back.
        if top not in known and (top not in touched or _identity(path, seen) in earlier):
            continue  # It was there all along beyond the survey, or moved with its folder.
        if top not in known and _is_bare(top):  # Without HEAD it is a folder like any other.
            head = f"{top}/HEAD"
            yield ProtectedChange(head, None, FileState(stat.S_IFREG | 0o644, repository.contents(head)))
        else:
            yield ProtectedChange(path, None, entry)


def _identity(path: str, seen: Seen) -> tuple[object, ...]:
    return seen.found.st_ino, seen.entry, path.removeprefix(os.path.dirname(seen.top))


def _is_usual_pointer(commondir: FileState) -> bool:
    return stat.S_ISREG(commondir.mode) and commondir.data == b"../..\n"


def _is_fresh(config: FileState) -> bool:
    return stat.S_ISREG(config.mode) and git.AS_INITIALIZED.fullmatch(config.data) is not None


def as_text(entry: FileState | None) -> str:
    if entry is None or _is_folder(entry):
        return ""
    if stat.S_ISLNK(entry.mode):
        return f"(a link to {entry.data.decode(errors='replace')})\n"
    if not entry.whole:
        return "(not a file that can be read)\n"
    if b"\0" in entry.data:
        return f"(not text; {len(entry.data):,} bytes)\n"
    return entry.data.decode(errors="replace")


@contextmanager
def _parent(path: str, create: bool) -> Iterator[int]:
    """Follows no link: we are not confined, and a command may have put one on the way."""
    descriptor = os.open("/", os.O_PATH)
    try:
        for name in filter(None, os.path.dirname(path).split("/")):
            with _opened_up(descriptor):
                if create and not os.access(name, os.F_OK, dir_fd=descriptor, follow_symlinks=False):
                    os.mkdir(name, dir_fd=descriptor)
                inner = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        with _opened_up(descriptor):
            yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _opened_up(folder: int) -> Iterator[None]:
    """Makes a folder writable for the block. A command could close it to keep its change in place."""
    found = os.fstat(folder)
    shut = found.st_uid == os.geteuid() != 0 and found.st_mode & 0o700 != 0o700
    if shut:
        os.chmod(f"/proc/self/fd/{folder}", stat.S_IMODE(found.st_mode) | 0o700)
    try:
        yield
    finally:
        if shut:
            os.chmod(f"/proc/self/fd/{folder}", stat.S_IMODE(found.st_mode))


def make_reachable(path: str, is_exposed: Callable[[str], bool]) -> None:
    """Opens the folders on the way to a path. A command could close one to hide its change."""
    try:
        os.lstat(path)
    except PermissionError:
        make_reachable(folder := os.path.dirname(path), is_exposed)
        with suppress(OSError):
            if is_exposed(folder) and os.path.realpath(folder) == folder:
                os.chmod(folder, stat.S_IMODE(os.lstat(folder).st_mode) | 0o500)
    except OSError:
        pass


def put(path: str, entry: FileState | None) -> None:
    """Makes a path hold that entry. A folder in the way is renamed, never emptied. Raises OSError."""
    name = os.path.basename(path)
    spare = f"{name}.withheld-{os.urandom(4).hex()}"
    with _parent(path, create=entry is not None) as folder:
        is_folder = None
        with suppress(FileNotFoundError):
            is_folder = stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
        if is_folder and not _is_folder(entry):
            try:
                os.rmdir(name, dir_fd=folder)
            except OSError:
                os.rename(name, spare + "~", src_dir_fd=folder, dst_dir_fd=folder)
        elif is_folder is False and (entry is None or _is_folder(entry) or not entry.whole):
            os.unlink(name, dir_fd=folder)
        if entry is None:
            return
        if not entry.whole:
            raise OSError("it was too large or no plain file, so there is no copy")
        if _is_folder(entry):
            if not is_folder:
                os.mkdir(name, dir_fd=folder)
            made = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=folder)
            try:
                os.chmod(f"/proc/self/fd/{made}", stat.S_IMODE(entry.mode))
            finally:
                os.close(made)
            return
        if stat.S_ISLNK(entry.mode):
            os.symlink(entry.data, spare, dir_fd=folder)
        else:
            made = os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with open(made, "wb") as file:
                file.write(entry.data)
                if os.geteuid() == 0:  # Root in a container must not take a user's file from them.
                    with suppress(OSError):
                        os.fchown(file.fileno(), *os.fstat(folder)[4:6])
                os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))
        os.rename(spare, name, src_dir_fd=folder, dst_dir_fd=folder)


def apply(wanted: dict[str, FileState | None]) -> list[str]:
    """Removes from the inside out, then makes from the outside in. Returns what failed."""
    failures = []
    removed = sorted((path for path, entry in wanted.items() if entry is None), reverse=True)
    for path in (*removed, *sorted(wanted.keys() - set(removed))):
        try:
            put(path, wanted[path])
        except OSError as error:
            if wanted[path] or not isinstance(error, FileNotFoundError | NotADirectoryError):
                failures.append(f"{path} ({reason(error)})")
    return failures
