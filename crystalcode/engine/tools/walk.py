"""Walks a tree as every search sees it: without ignored files, credentials or links that lead out."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from functools import lru_cache
from operator import attrgetter

from crystalcode.conversation import Cancel
from crystalcode.engine import disk
from crystalcode.engine.approvals.fence import Fence, inside
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.tools.globs import IgnoreRules

SKIPPED = frozenset({".git", ".vs", "node_modules"})
# Each rule set with the length of its folder's path, innermost first.
Rules = tuple[tuple[int, IgnoreRules], ...]
Entry = os.DirEntry[str]
_compiled = lru_cache(1024)(IgnoreRules)


class Walker:
    def __init__(self, fence: Fence, root: str, cancel: Cancel) -> None:
        self.root = root
        self._fence = fence
        self._cancel = cancel
        self._limit = fence.workspace if inside(root, fence.workspace) else root

    def outer_rules(self) -> Rules:
        """The rules of the folders above the root. They are dropped if they would hide the root itself."""
        rules: Rules = ()
        folder = git_root(self.root) or self._limit
        for name in filter(None, self.root[len(folder) :].split("/")):
            rules = with_rules(rules, folder, {".git", ".gitignore"})
            folder = os.path.join(folder, name)
            if ignored(rules, folder, True):
                return ()
        return rules

    def children(self, folder: str, rules: Rules) -> tuple[list[Entry], list[Entry], Rules]:
        """The folders and files in `folder`, by name, and the rules that hold beneath it."""
        self._cancel.check()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError:
            return [], [], rules
        rules = with_rules(rules, folder, {entry.name for entry in entries})
        folders: list[Entry] = []
        files: list[Entry] = []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name in SKIPPED or self._barred(entry) or ignored(rules, entry.path, is_folder):
                continue
            (folders if is_folder else files).append(entry)
        return folders, files, rules

    def files(self) -> Iterator[Entry]:
        """A folder's files, then its folders. Links are listed, never followed."""
        pending = [(self.root, self.outer_rules())]
        while pending:
            folders, files, rules = self.children(*pending.pop())
            yield from files
            pending += [(folder.path, rules) for folder in reversed(folders)]

    def _barred(self, entry: Entry) -> bool:
        if entry.is_symlink():
            real = os.path.realpath(entry.path)
            return not inside(real, self._limit) or any(map(self._fence.is_credential, (real, entry.path)))
        return self._fence.hides(entry.path)


def with_rules(rules: Rules, folder: str, names: Container[str]) -> Rules:
    if ".git" in names:  # A repository inside another has its own rules.
        rules = ()
    for name, file in ((".git", ".git/info/exclude"), (".gitignore", ".gitignore")):
        if name in names:
            try:
                text = disk.read_text(os.path.join(folder, file), 1 << 20)
            except OSError:
                continue
            rules = ((len(folder.rstrip("/")) + 1, _compiled(text)), *rules)
    return rules


def ignored(rules: Rules, path: str, is_folder: bool) -> bool:
    for length, rule_set in rules:
        if (verdict := rule_set.ignores(path[length:], is_folder)) is not None:
            return verdict
    return False
