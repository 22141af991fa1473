"""What Git reads, and where it finds things to run. Git itself is never run to find out."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from crystalcode.base import disk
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


def submodules(index: bytes, hash_bytes: int) -> list[str]:
    """The nested repositories that an index names. `git status` enters each, and obeys its config."""
    entries = repository.index_entries(index, hash_bytes) if repository.GITLINK in index else ()
    return [os.fsdecode(name) for mode, name in entries if mode == repository.GITLINK]
