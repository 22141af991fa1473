"""Reads a Git repository's own files, in any layout.

Git is never run, since its configuration can run code.
"""

from __future__ import annotations

import os
import re
import stat
import zlib
from collections.abc import Iterator

GITLINK = b"\0\0\xe0\0"  # The mode of a nested repository in an index.
_MAX_INDEX_BYTES = 1 << 30
_SHORT_HASH = 12


def contents(path: str, limit_bytes: int = 1 << 20) -> bytes:
    """A file's bytes, or none for anything but a readable file: a pipe in its place must not block us."""
    try:
        # With an opener, `open` closes the descriptor when it refuses a directory.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOCTTY)
        ) as file:
            found = os.fstat(file.fileno())
            return file.read(min(found.st_size, limit_bytes)) if stat.S_ISREG(found.st_mode) else b""
    except OSError:
        return b""


def git_root(folder: str) -> str | None:
    """The top of the work tree that holds a folder."""
    while not os.path.exists(os.path.join(folder, ".git")):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return folder


def pointed_at(pointer: bytes, base: str) -> str:
    """Where a `.git` file or a `commondir` leads."""
    target = os.fsdecode(pointer.removeprefix(b"gitdir:").strip().replace(b"\0", b""))
    return os.path.realpath(os.path.join(base, target))


def directories(root: str) -> tuple[str, str]:
    """A work tree's own Git directory, and the one that it shares with other work trees."""
    own = pointed_at(text, root) if (text := contents(f"{root}/.git")) else os.path.realpath(f"{root}/.git")
    return own, pointed_at(text, own) if (text := contents(f"{own}/commondir")) else own


def main_root(root: str) -> str:
    """The checkout, or the bare repository, that lists `root` as a linked work tree. Otherwise `root`.

    Anyone can write a `.git` file, so it counts only if the repository's own record points back.
    """
    own, common = directories(root)
    if os.path.dirname(own) != f"{common}/worktrees" or not (back := contents(f"{own}/gitdir")):
        return root
    try:  # The record outlives a removed tree, whose place in /tmp another user could take.
        has_one_owner = os.lstat(f"{root}/.git").st_uid == os.stat(own).st_uid
    except OSError:
        return root
    if not has_one_owner or os.path.dirname(pointed_at(back, own)) != root:
        return root
    if common.endswith("/.git"):
        return common.removesuffix("/.git") or "/"
    # A submodule's repository lies apart from its checkout, and names it. That one must point back too.
    for named in re.findall(rb"(?im)^\s*worktree\s*=\s*\"?([^\"\n]+)", contents(f"{common}/config")):
        if directories(checkout := pointed_at(named, common))[0] == common:
            return checkout
    return common


def in_main(folder: str) -> str:
    """The same folder of the main checkout, under which rights are saved for all work trees."""
    root = git_root(folder)
    return main_root(root) + folder[len(root) :] if root else folder


def linked_trees(common: str) -> dict[str, str]:
    """The top of each linked work tree on record, also if it is gone, with its own Git directory."""
    try:
        owns = [f"{common}/worktrees/{name}" for name in os.listdir(f"{common}/worktrees")]
    except OSError:
        return {}
    return {
        os.path.dirname(pointed_at(back, own)): own for own in owns if (back := contents(f"{own}/gitdir"))
    }


def work_trees(root: str) -> set[str]:
    """The tops of the main checkout and of the linked work trees."""
    return {root, main_root(root), *linked_trees(directories(root)[1])}


def identity(root: str) -> str:
    """A name that a repository's work trees share and that outlasts a rename. Empty if there is none.

    An inode alone would be given to the next repository, so it goes with the time of something that Git
    writes once: its `description`, or without templates the first line of the log of HEAD.
    """
    common = directories(root)[1]
    try:
        if os.path.isfile(description := f"{common}/description"):
            return f"{os.stat(common).st_ino}-{os.stat(description).st_mtime_ns}"
        first = contents(f"{common}/logs/HEAD", 4096).partition(b"\n")[0]
        return f"{os.stat(common).st_ino}-{zlib.crc32(first)}" if first else ""
    except OSError:
        return ""


def identity_at(folder: str) -> str:
    return identity(root) if (root := git_root(folder)) else ""


def branch(root: str) -> str:
    """The branch that is checked out. Empty where it cannot be told, as with reftable."""
    head = os.fsdecode(contents(f"{directories(root)[0]}/HEAD")).strip()
    if head.startswith("ref:"):
        return head.partition("refs/heads/")[2].removeprefix(".invalid")
    return head and f"detached at {head[:_SHORT_HASH]}"


def checkout_stamp(own: str) -> tuple[object, ...]:
    """A value that changes with the branch or commit checked out. `own` is the tree's Git directory."""
    log = f"{own}/logs/HEAD"
    log_bytes = os.path.getsize(log) if os.path.isfile(log) else 0
    return contents(f"{own}/HEAD"), contents(f"{own}/reftable/tables.list"), log_bytes


def ignores_case(common: str) -> bool:
    values = re.findall(rb"(?im)^\s*ignorecase\s*(?:=\s*\"?(\w*))?", contents(f"{common}/config"))
    return bool(values) and values[-1].lower() in (b"", b"true", b"yes", b"on", b"1")


def read_index(path: str) -> bytes:
    return contents(path, _MAX_INDEX_BYTES)


def index_entries(index: bytes, hash_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """The mode and the name of each entry of an index."""
    if index[:4] != b"DIRC":
        return
    compressed, at, name = index[7:8] == b"\4", 12, b""
    try:
        for _ in range(int.from_bytes(index[8:12], "big")):
            flags = at + 40 + hash_bytes
            start = flags + (4 if index[flags] & 0x40 else 2)
            dropped = len(name)
            if compressed:  # A name is stored as how much of the one before it to drop, and what to add.
                dropped = index[start] & 0x7F
                while index[start] & 0x80 and dropped < len(index):
                    start += 1
                    dropped = (dropped + 1) << 7 | index[start] & 0x7F
                start += 1
            end = index.index(b"\0", start)
            name = name[: len(name) - dropped] + index[start:end]
            yield index[at + 24 : at + 28], name
            at = end + 1 if compressed else at + (end - at + 8) // 8 * 8
    except (IndexError, ValueError):
        return


def tracked(root: str) -> list[bytes]:
    """The paths of the index, from the root and in order. A split index keeps most in a file of their own."""
    own, common = directories(root)
    hash_bytes = 32 if b"sha256" in contents(f"{common}/config") else 20
    shared = [name for name in os.listdir(own) if name.startswith("sharedindex.")]
    indexes = (read_index(f"{own}/{name}") for name in ("index", *shared))
    return sorted(name for index in indexes for _, name in index_entries(index, hash_bytes))
