"""What Git reads, and where it finds things to run. Git itself is never run to find out."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from crystalcode.base import disk, repository
from crystalcode.base.record import Record
from crystalcode.base.repository import contents, git_root
from crystalcode.engine.config.home import Home
from crystalcode.engine.workspace import git_config
from crystalcode.engine.workspace.secrets import files

# A config as `git init` writes it, which can run nothing.
AS_INITIALIZED = re.compile(
    rb"(?:\[(?:core|extensions)\]\n|\t(?:repositoryformatversion|filemode|bare|logallrefupdates|symlinks"
    rb"|ignorecase|precomposeunicode|objectformat|refstorage) = \w+\n)*"
)


# Sections that only say which remote branch a local one follows.
UPSTREAMS = re.compile(
    rb'(?m)^(?<!\\\n)(?<!\\\r\n)\[branch "[\w./+#@-]+"\]\n'
    rb"(?:\t(?:remote = (?:[\w-]+|\.)|(?:merge|rebase|vscode-merge-base) = [\w./+@-]+)\n)*(?=\[|\Z)"
)
# Given only a part of the work tree to write, these would do half their work, and some would exit with 0.
_CHANGES_THE_TREE = (
    r"\bgit\b[^;&|\n]*? (?:(?:checkout|switch)(?! (?:-q )?(?:--(?: |$)|-[bc] \S+ *(?:$|[;&|\n])))"
    r"|stash(?! (?:list|show))|rebase|merge|pull|cherry-pick|revert|am|bisect"
    r"|reset[^;&|\n]* --(?:hard|merge|keep))"
    r"(?= |$|[;&|\n])"
)


class Repository(Record):
    root: str  # Of the work tree.
    own: str  # The work tree's own Git directory, which is `common` or lies in it.
    common: str


def named_paths(config: bytes, key: str, base: str) -> list[str]:
    """The paths that a config gives for a key, in any section."""
    values = (value for name, value in git_config.parse(config) if name.rpartition(".")[2] == key)
    return [os.path.join(base, os.path.expanduser(value)) for value in values if value]


def own_files(environment: Mapping[str, str]) -> list[str]:
    """The user's configuration. Git stops at an included file that it cannot read."""
    paths = (path for kind in git_config.user_files(environment) for path in kind)
    return [os.path.realpath(path) for path in paths if os.path.isfile(path)]


def attribute_files(home: Home) -> tuple[str, str]:
    """The list of secret files as installed, and its copy that begins with the user's own attributes."""
    return os.path.realpath(files.LIST_PATH), home.path("gitattributes")


def attributes_with_secrets(home: Home, environment: Mapping[str, str]) -> str:
    """A file to stand in for the user's own, of which Git takes only one."""
    listed, copy = attribute_files(home)
    if own := contents(git_config.user_files(environment)[2][-1]):
        with suppress(OSError):
            if contents(copy) != (both := own + b"\n" + contents(listed)):
                disk.write_bytes(copy, both)
            return copy
    return listed


def around(workspace: str) -> list[str]:
    """The work tree around the workspace, its Git directories and any objects that they borrow."""
    if (root := git_root(workspace)) is None:
        return []
    folders = [folder for folder in repository.directories(root) if os.path.isfile(f"{folder}/HEAD")]
    stores = [f"{folder}/objects" for folder in folders[-1:]]
    lent = (
        repository.pointed_at(line, each)
        for each in stores
        for line in contents(f"{each}/info/alternates").splitlines()
    )
    return [root, *folders, *(store for store in lent if store.endswith("/objects"))]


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


def changes_the_tree(command: str) -> bool:
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "quoted", command[:10_000])
    return bool(re.search(_CHANGES_THE_TREE, unquoted))


def lodgers(found: Repository) -> set[str]:
    """The other work trees that people keep inside a bare repository."""
    if found.own == found.common or os.path.basename(found.common) == ".git":
        return set()
    trees = repository.linked_trees(found.common).keys()
    return {tree for tree in trees - {found.root} if tree.startswith(f"{found.common}/")}


def submodules(index: bytes, hash_bytes: int) -> list[str]:
    """The nested repositories that an index names. `git status` enters each, and obeys its config."""
    entries = repository.index_entries(index, hash_bytes) if repository.GITLINK in index else ()
    return [os.fsdecode(name) for mode, name in entries if mode == repository.GITLINK]
