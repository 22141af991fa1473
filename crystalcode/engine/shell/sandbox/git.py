"""What Git reads, and where it finds things to run. Git itself is never run to find out."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from crystalcode.base import disk
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.workspace import repository
from crystalcode.engine.workspace.repository import contents
from crystalcode.engine.workspace.secrets import files

# A config as `git init` writes it, which can run nothing.
AS_INITIALIZED = re.compile(
    rb"(?:\[(?:core|extensions)\]\n|\t(?:repositoryformatversion|filemode|bare|logallrefupdates|symlinks"
    rb"|ignorecase|precomposeunicode|objectformat|refstorage) = \w+\n)*"
)


# The folders that Git itself keeps in a repository.
_OWN_FOLDERS = "objects refs logs hooks info worktrees modules branches reftable lfs rr-cache"


class Repository(Record):
    root: str  # Of the work tree.
    own: str  # The work tree's own Git directory, which is `common` or lies in it.
    common: str


def named_paths(config: bytes, keys: str, base: str) -> list[str]:
    values = re.findall(rf'(?im)^[ \t]*(?:{keys})[ \t]*=[ \t]*"?([^"\n#;\0]+)', os.fsdecode(config))
    return [os.path.join(base, os.path.expanduser(value.strip())) for value in values]


def _user_files(environment: Mapping[str, str]) -> tuple[list[str], list[str], list[str]]:
    """The files that may hold the user's configuration, ignore rules and attributes."""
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


def around(workspace: str) -> list[str]:
    """The work tree around the workspace, and its Git directories if they lie elsewhere."""
    if (root := git_root(workspace)) is None:
        return []
    return [root, *(folder for folder in repository.directories(root) if os.path.isfile(f"{folder}/HEAD"))]


def repository_of(workspace: str) -> Repository | None:
    """The repository around a workspace. A `.git` file can point anywhere, so the target must point back."""
    if (root := git_root(workspace)) is None:
        return None
    own, common = repository.directories(root)
    if own != common:
        named = repository.pointed_at(contents(f"{own}/gitdir"), own)
        belongs = os.path.dirname(own) == f"{common}/worktrees" and named == f"{root}/.git"
    else:  # A submodule's directory names its work tree.
        trees = map(os.path.realpath, named_paths(contents(f"{own}/config"), "worktree", own))
        belongs = own == f"{root}/.git" or root in trees
    return Repository(root, own, common) if belongs and os.path.isfile(f"{common}/HEAD") else None


def lodgers(found: Repository) -> list[str]:
    """Folders in a bare repository that are not Git's own. People keep their other work trees there."""
    if found.own == found.common or os.path.basename(found.common) == ".git":
        return []
    with suppress(OSError), os.scandir(found.common) as entries:
        folders = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
        return sorted(entry.path for entry in folders if entry.name not in _OWN_FOLDERS.split())
    return []


def submodules(index: bytes, hash_bytes: int) -> list[str]:
    """The nested repositories that an index names. `git status` enters each, and obeys its config."""
    entries = repository.index_entries(index, hash_bytes) if repository.GITLINK in index else ()
    return [os.fsdecode(name) for mode, name in entries if mode == repository.GITLINK]
