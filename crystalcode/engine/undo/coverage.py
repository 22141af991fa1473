"""Which new entries of a workspace undo holds a copy of, and what kind of thing the others are."""

from __future__ import annotations

import os
import re
import stat
from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress

from crystalcode.base import repository
from crystalcode.base.repository import git_root
from crystalcode.conversation import Cancel
from crystalcode.engine.workspace import walk
from crystalcode.engine.workspace.fence import Fence, user_homes
from crystalcode.engine.workspace.secrets.files import has_secret_name

MAX_IGNORED_FILE_BYTES = 1 << 20
MAX_IGNORED_ENTRIES = 100  # Ignored files beside each other, or all that is beneath an ignored folder.
# The kinds of which there is no copy. Caches and builds can be made again, and data cannot.
CACHE, BUILT, DATA, STORE, CLOSED = "cache", "built", "data", "store", "closed"
_CACHES = r"__pycache__|\.(mypy|pytest|ruff)_cache|\.hypothesis|\.cache|\.vs|.*\.py[co]"
_BUILDS = (
    r"node_modules|\.?venv|site-packages|vendor|build|dist|target|out|obj|bin|coverage|\.(tox|nox|next|nuxt|gradle)"
    r"|.*\.(o|a|so|ko|obj|class|jar|dll|dylib|exe|egg-info)"
)
_DATA = r"data|datasets?|logs|tmp"
_ALWAYS_BULK = ("node_modules", "__pycache__")  # Whether or not a rule ignores them.
_STORE_NAMES = (".git", ".hg", ".jj", ".svn", ".bzr")
# A folder with all the names of one of these is a version-control store or a database, whatever it is called.
_STORE_MARKS = [
    frozenset(names.split())
    for names in (
        *("HEAD objects refs", "HEAD commondir", "HEAD objects reftable"),
        *("requires store", "requires 00changelog.i", "requires sharedpath"),
        *("working_copy repo", "op_store store"),
        *("wc.db pristine", "format db hooks locks"),
        *("PG_VERSION global", "ibdata1", "WiredTiger", "CURRENT LOCK LOG", "data.mdb lock.mdb"),
    )
]
STORE_MARKS = frozenset().union(*_STORE_MARKS)


def is_store(name: str, names: Collection[str]) -> bool:
    """Whether a folder is a version-control store or a database, by its name and those in it."""
    marks = STORE_MARKS.intersection(names)
    return name.casefold() in _STORE_NAMES or bool(marks and any(each <= marks for each in _STORE_MARKS))


def is_cache(path: str) -> bool:
    return re.fullmatch(_CACHES, os.path.basename(path.rstrip("/"))) is not None


def _is_small(folder: str) -> bool:
    pending, entries = [folder], 0
    with suppress(OSError):
        for each in pending:
            with os.scandir(each) as listing:
                for entry in listing:
                    if (entries := entries + 1) > MAX_IGNORED_ENTRIES:
                        return False
                    pending += [entry.path] * entry.is_dir(follow_symlinks=False)
    return True


class Coverage:
    """Keys are paths from the workspace, which is "". Those of folders end in a slash."""

    def __init__(self, fence: Fence) -> None:
        self._fence = fence
        self._top = os.path.join(fence.workspace, "")
        self._homes = {os.path.join(home, "") for home in user_homes()}
        self._folders: dict[str, tuple[walk.Rules, str]] = {}
        self._indexes: dict[str, tuple[object, list[bytes]]] = {}  # By root: a stamp, and what Git tracks.
        self._roots: dict[str, str | None] = {}

    def forget(self) -> None:
        """Drops the cached rules before each look, since they may have changed."""
        self._folders, self._roots = {}, {}

    def _rules(self, key: str, names: Collection[str] = (".git", ".gitignore")) -> tuple[walk.Rules, str]:
        """The ignore rules of a folder, and whether it is itself "ignored", or of a kind of bulk.

        Git's global excludes are not among them. They name a user's own files, which no commit holds.
        """
        if key not in self._folders:
            if key:
                parent, _, name = key[:-1].rpartition("/")
                outer, state = self._rules(parent and f"{parent}/")
                if name in _ALWAYS_BULK or state or walk.ignored(outer, self._top + key[:-1], True):
                    state = state if state not in ("", "ignored") else self._bulk(name, key[:-1]) or "ignored"
            else:
                walker = walk.Walker(self._fence, self._fence.workspace, Cancel())
                outer, state = walker.outer_rules(global_excludes=False), ""
            self._folders[key] = walk.with_rules(outer, self._top + key, names, global_excludes=False), state
        return self._folders[key]

    def _bulk(self, name: str, key: str) -> str:
        """The kind of an ignored entry; empty if it is small enough to hold."""
        for kind, pattern in ((CACHE, _CACHES), (BUILT, _BUILDS), (DATA, _DATA)):
            if re.fullmatch(pattern, name):
                return kind
        path = self._top + key
        if not os.path.isdir(path) or os.path.islink(path):
            return ""
        return BUILT if os.path.exists(f"{path}/pyvenv.cfg") else "" if _is_small(path) else DATA

    def _is_tracked(self, key: str, name: str) -> bool:
        """Git tracks it, or something beneath it."""
        if key not in self._roots:
            self._roots[key] = git_root((self._top + key)[:-1])
        if not (root := self._roots[key]):
            return False
        try:
            found = os.stat(f"{repository.directories(root)[0]}/index")
            stamp = found.st_ino, found.st_mtime_ns, found.st_size
            if self._indexes.get(root, (None,))[0] != stamp:
                self._indexes[root] = stamp, repository.tracked(root)
        except OSError:
            return False
        names, path = self._indexes[root][1], os.fsencode(os.path.relpath(self._top + key + name, root))
        exact, beneath = bisect_left(names, path), bisect_left(names, path + b"/")
        is_above_one = b"".join(names[beneath : beneath + 1]).startswith(path + b"/")
        return names[exact : exact + 1] == [path] or is_above_one

    def left_out(self, key: str, new: dict[str, os.stat_result], names: Collection[str]) -> dict[str, str]:
        """Picks the new entries of a folder that are not to be held, with their kinds. `names` has all."""
        path, (rules, state) = self._top + key, self._rules(key, names)
        folders = {name for name, found in new.items() if stat.S_ISDIR(found.st_mode)}
        ignored = set(new) if state else {name for name in _ALWAYS_BULK if name in folders}
        for length, rule_set in () if state else rules:
            suspects = rule_set.suspects(path[length:], list(new))
            ignored.update(name for name in suspects if walk.ignored(rules, path + name, name in folders))
        kinds = {}
        for name in ignored:
            kind = state if state not in ("", "ignored") else self._bulk(name, key + name)
            is_bulky = new[name].st_size > MAX_IGNORED_FILE_BYTES or len(ignored) > MAX_IGNORED_ENTRIES
            if has_secret_name(name) and name not in folders and state in ("", "ignored"):
                continue  # The one ignored file that nobody can make again.
            if (kind := kind or DATA * is_bulky) and not self._is_tracked(key, name):
                kinds[name] = kind
        if not self._fence.suspect_names.isdisjoint(map(str.casefold, new)):
            kinds |= {name: CLOSED for name in new if self._fence.hides(path + name)}
        if path in self._homes:
            kinds |= {name: CLOSED for name in new if has_secret_name(name)}
        return kinds
