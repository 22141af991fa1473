"""What Git reads, and where it finds things to run. Git itself is never run to find out."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress

from crystalcode.engine import disk
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.secrets import files

_GITLINK = b"\0\0\xe0\0"
_AS_INITIALIZED = re.compile(
    rb"(?:\[(?:core|extensions)\]\n|\t(?:repositoryformatversion|filemode|bare|logallrefupdates|symlinks"
    rb"|ignorecase|precomposeunicode|objectformat|refstorage) = \w+\n)*"
)


def contents(path: str, limit_bytes: int = 1 << 20) -> bytes:
    """Empty for anything but a readable file: a pipe in its place must not block us."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            found = os.fstat(file.fileno())
            return file.read(min(found.st_size, limit_bytes)) if stat.S_ISREG(found.st_mode) else b""
    except OSError:
        return b""


def is_as_initialized(config: bytes) -> bool:
    return _AS_INITIALIZED.fullmatch(config) is not None


def named_paths(config: bytes, keys: str, base: str) -> list[str]:
    values = re.findall(rf'(?im)^[ \t]*(?:{keys})[ \t]*=[ \t]*"?([^"\n#;\0]+)', os.fsdecode(config))
    return [os.path.join(base, os.path.expanduser(value.strip())) for value in values]


def pointed_at(pointer: bytes, base: str) -> str:
    """Where a `.git` file or a `commondir` leads."""
    target = os.fsdecode(pointer.removeprefix(b"gitdir:").strip().replace(b"\0", b""))
    return os.path.realpath(os.path.join(base, target))


def _user_files(environment: Mapping[str, str]) -> tuple[list[str], list[str], list[str]]:
    """Those that may hold the user's configuration, ignore rules and attributes."""
    home = environment.get("HOME", "/")
    folder = os.path.join(environment.get("XDG_CONFIG_HOME") or f"{home}/.config", "git")
    configs = [f"{home}/.gitconfig", f"{folder}/config", environment.get("GIT_CONFIG_GLOBAL", "")]
    ignores, attributes = [f"{folder}/ignore"], [f"{folder}/attributes"]
    for config in configs:
        if len(configs) < 50 and (text := contents(config)):
            configs += named_paths(text, "path", os.path.dirname(config))
            ignores += named_paths(text, "excludesfile", home)
            attributes += named_paths(text, "attributesfile", home)
    return configs, ignores, attributes


def own_files(environment: Mapping[str, str]) -> list[str]:
    """The user's configuration. Git stops at an included file that it cannot read."""
    paths = (path for kind in _user_files(environment) for path in kind)
    return [os.path.realpath(path) for path in paths if os.path.isfile(path)]


def attribute_files(home: Home) -> tuple[str, str]:
    """The list of secret files as installed, and its copy that begins with the user's own attributes."""
    return os.path.realpath(files.LIST_PATH), home.path("gitattributes")


def attributes_with_secrets(home: Home, environment: Mapping[str, str]) -> str:
    """A file to stand in for the user's own, of which Git takes only one."""
    listed, copy = attribute_files(home)
    if own := contents(_user_files(environment)[2][-1]):
        with suppress(OSError):
            if contents(copy) != (both := own + b"\n" + contents(listed)):
                disk.write_bytes(copy, both)
            return copy
    return listed


def repository(workspace: str) -> list[str]:
    """The work tree around the workspace, and its Git directories if they lie elsewhere."""
    if (root := git_root(workspace)) is None:
        return []
    own = pointed_at(text, root) if (text := contents(f"{root}/.git")) else os.path.realpath(f"{root}/.git")
    common = pointed_at(contents(f"{own}/commondir"), own)
    return [root, *(folder for folder in (own, common) if os.path.isfile(f"{folder}/HEAD"))]


def submodules(index: bytes, hash_bytes: int) -> Iterator[str]:
    """The nested repositories that an index names. `git status` enters each, and obeys its config."""
    if index[:4] != b"DIRC" or _GITLINK not in index:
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
            if index[at + 24 : at + 28] == _GITLINK:
                yield os.fsdecode(name)
            at = end + 1 if compressed else at + (end - at + 8) // 8 * 8
    except (IndexError, ValueError):
        return
