"""Walks a tree as every search sees it: without ignored files, credentials or links that lead out."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from functools import lru_cache

from crystalcode.base import disk, repository
from crystalcode.base.record import Record
from crystalcode.base.repository import git_root
from crystalcode.conversation import Cancel
from crystalcode.engine.workspace import git_config
from crystalcode.engine.workspace.fence import Fence, inside
from crystalcode.engine.workspace.globs import IgnoreRules, Matcher
from crystalcode.engine.workspace.omissions import IGNORED, LINKED, Omissions

SKIPPED = frozenset({".git", ".vs", "node_modules"})
# Each rule set with the length of its folder's path, innermost first.
Rules = tuple[tuple[int, IgnoreRules], ...]
MAX_IGNORE_FILE_BYTES = 1024 * 1024
_CACHED_IGNORE_FILES = 1024
_compiled = lru_cache(_CACHED_IGNORE_FILES)(IgnoreRules)


class Folder(Record):
    """What a search may see of one folder. Names are in no order."""

    path: str  # With a slash at the end.
    folders: list[str]
    files: list[str]
    others: list[str]  # Links, which are listed but never followed, and special files.
    whole: bool  # No regular file was left out.
    rules: Rules  # Those that hold beneath it.


class Walker:
    def __init__(self, fence: Fence, root: str, cancel: Cancel) -> None:
        self.root = root
        self.omissions = Omissions(fence)
        self._fence = fence
        self._cancel = cancel
        self._approved = fence.rule_for(root, "read")  # The call has passed it.
        self._limit = fence.workspace if inside(root, fence.workspace) else root

    def relative(self, folder: str) -> str:
        """A folder's path below the root: "" or "a/b/"."""
        return folder[len(self.root.rstrip("/")) + 1 :]

    def outer_rules(self, global_excludes: bool = True) -> Rules:
        """The rules of the folders above the root. They are dropped if they would hide the root itself."""
        rules: Rules = ()
        folder = git_root(self.root) or self._limit
        for name in filter(None, self.root[len(folder) :].split("/")):
            rules = with_rules(rules, folder, {".git", ".gitignore"}, global_excludes)
            folder = os.path.join(folder, name)
            if ignored(rules, folder, True):
                return ()
        return rules

    def folder(self, path: str, outer: Rules, wanted: Matcher | None = None) -> Folder:
        """Lists one folder. Files that are not `wanted` are left out before any rule is tried on them."""
        self._cancel.check()
        path = path.rstrip("/") + "/"
        try:
            with os.scandir(path) as listing:
                entries = list(listing)
            files = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
            has_others = len(files) < len(entries)
            rest = [e for e in entries if not e.is_file(follow_symlinks=False)] if has_others else []
            folders = [entry.name for entry in rest if entry.is_dir(follow_symlinks=False)]
            others = [entry.name for entry in rest if not entry.is_dir(follow_symlinks=False)]
        except OSError:
            self.omissions.add("unreadable", [path])
            return Folder(path, [], [], [], False, outer)
        names = files + folders + others
        rules = with_rules(outer, path, names)
        if wanted:
            relative = self.relative(path)
            files, others = wanted(relative, files), others and wanted(relative, others)
            if not (names := files + folders + others):
                return Folder(path, [], [], [], False, rules)
        hidden = self._hidden(path, names, set(folders), rules)
        astray = [name for name in others if name not in hidden and self._leads_astray(path + name)]
        self.omissions.add(LINKED, (path + name for name in astray))
        hidden.update(astray)
        whole = not wanted and hidden.isdisjoint(files)
        if hidden:
            folders, files, others = (
                [n for n in kind if n not in hidden] for kind in (folders, files, others)
            )
        return Folder(path, folders, files, others, whole, rules)

    def folders(self, wanted: Matcher | None = None) -> Iterator[Folder]:
        """The root and all beneath it, shallowest first and then by path."""
        level = [(self.root, self.outer_rules())]
        while level:
            below = []
            for path, rules in level:
                yield (folder := self.folder(path, rules, wanted))
                if folder.folders:
                    inner = sorted(f"{folder.path}{name}/" for name in folder.folders)
                    below += [(each, folder.rules) for each in inner]
            level = below

    def _hidden(self, path: str, names: list[str], folders: set[str], rules: Rules) -> set[str]:
        """The names that a search must not see. Each test is first put to the whole folder; most pass."""
        hidden = set(SKIPPED.intersection(names))
        for length, rule_set in rules:
            for name in rule_set.suspects(path[length:], names):
                if ignored(rules, path + name, name in folders):
                    hidden.add(name)
        if hidden:
            self.omissions.add(IGNORED, (path + name + "/" * (name in folders) for name in hidden - {".git"}))
        if closed := self._fence.closed_among(path, names, self._approved):
            self.omissions.add(
                "closed by a permission rule", (path + name for name in closed if name not in hidden)
            )
            hidden.update(closed)
        if not self._fence.suspect_names.isdisjoint(map(str.casefold, names)):
            hidden.update(name for name in names if self._fence.hides(path + name))
        return hidden

    def _leads_astray(self, path: str) -> bool:
        real = os.path.realpath(path)
        return not inside(real, self._limit) or any(map(self._fence.is_credential, (real, path)))


def with_rules(rules: Rules, folder: str, names: Container[str], global_excludes: bool = True) -> Rules:
    """The rules that hold in a folder with these names, given those that hold above it."""

    def added(path: str, ignores_case: bool) -> Rules:
        try:
            text = disk.read_text(path, MAX_IGNORE_FILE_BYTES)
        except OSError:
            text = ""
        is_needed = text or (ignores_case and not rules)  # The outermost set tells the others how to compare.
        return ((len(folder.rstrip("/")) + 1, _compiled(text, ignores_case)), *rules) if is_needed else rules

    if ".git" in names and os.path.lexists(os.path.join(folder, ".git")):
        rules, common = (), repository.directories(folder)[1]  # A repository inside another has its own.
        ignores_case = repository.ignores_case(common)
        if global_excludes:
            rules = added(git_config.excludes_file(folder, os.environ), ignores_case)
        rules = added(f"{common}/info/exclude", ignores_case)
    if ".gitignore" in names:
        rules = added(os.path.join(folder, ".gitignore"), bool(rules) and rules[-1][1].ignores_case)
    return rules


def ignored(rules: Rules, path: str, is_folder: bool) -> bool:
    for length, rule_set in rules:
        if (verdict := rule_set.ignores(path[length:], is_folder)) is not None:
            return verdict
    return False
