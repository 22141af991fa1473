"""The `Read(...)` and `Edit(...)` rules, as patterns of absolute paths."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from crystalcode.base import repository
from crystalcode.engine.config.rules import EFFECTS, Rule
from crystalcode.engine.workspace import globs


def _bases(rule: Rule, workspace: str) -> tuple[Iterable[str], str]:
    """Where a pattern starts, and the rest of it. A restriction holds in each folder that may be meant."""
    pattern, root = rule.pattern, repository.git_root(workspace) or workspace
    if rule.effect != "allow":  # People write Windows paths, and the `:*` of a command's rule.
        pattern = re.sub(r"\\(?=[\w.]|\*\*)", "/", re.sub(r":\*\Z", "*", pattern))
    if pattern.startswith("//"):
        return ["/"], pattern[1:]
    if pattern == "~" or pattern.startswith("~/"):
        return [os.path.expanduser("~")], pattern[1:] or "/"
    is_rooted = pattern.startswith("/")
    own = os.path.dirname(os.path.dirname(rule.source))
    if rule.effect == "allow":
        return [workspace if not is_rooted or own == workspace else root], pattern
    folders = [workspace, root]
    # People also write a whole path with one slash.
    whole = ["/"] * (is_rooted and pattern.startswith((f"{root}/", f"{repository.in_main(root)}/")))
    beside = [os.path.dirname(rule.source)] * (is_rooted and os.path.isabs(rule.source))
    return dict.fromkeys([*folders, *map(repository.in_main, folders), *whole, *beside]), pattern


def _expressions(rule: Rule, workspace: str) -> Iterator[str]:
    """The regular expressions of a rule, one for each place that it may mean. Raises re.error."""
    bases, whole = _bases(rule, workspace)
    spellings = [whole]
    if rule.effect != "allow" and not whole.isascii():  # To macOS, é is the same as e with an accent.
        import unicodedata

        spellings += [unicodedata.normalize("NFC", whole), unicodedata.normalize("NFD", whole)]
    for pattern in chain.from_iterable(map(globs.alternatives, dict.fromkeys(spellings))):
        is_anchored = "/" in pattern.rstrip("/") or pattern in (".", "./", "/")
        # A folder stands for all that is in it, and all that is in it for the folder.
        names = [*filter(None, pattern.removesuffix("/**").split("/"))]
        fixed = (
            next((n for n, name in enumerate(names) if re.search(r"[*?[\\]", name)), len(names)) * is_anchored
        )
        wild = "/" * is_anchored + "/".join(names[fixed:])
        for base in bases:
            start = os.path.normpath(os.path.join(base, *names[:fixed]))
            starts = [os.path.realpath(base), *names[:fixed]]
            # A link must not widen what is allowed.
            linked = [os.path.realpath(start)] * (rule.effect != "allow")
            for each in dict.fromkeys([start, os.path.normpath(os.path.join(*starts)), *linked]):
                rest = f"/{globs.translate(wild)}" if names[fixed:] else ""  # Each with its own group names.
                yield f"{re.escape(each.rstrip('/'))}{rest}(?:/|\\Z)"


def compiled(rule: Rule, workspace: str) -> list[re.Pattern[str]]:
    """Each matches the start of a path. A restriction holds in any letter case. Raises re.error."""
    flags = re.S | (0 if rule.effect == "allow" else re.I)
    return [re.compile(each, flags) for each in dict.fromkeys(_expressions(rule, workspace))]


def _joined(patterns: list[str]) -> re.Pattern[str]:
    """One pattern for all, in which those with one start pass the folders beneath it only once."""
    ends: dict[str, list[str]] = {}
    for pattern in patterns:
        start, deep, end = pattern.partition("(?:.*/)?")
        ends.setdefault(start + deep, []).append(end)
    return re.compile("|".join(f"{start}(?:{'|'.join(each)})" for start, each in ends.items()), re.S | re.I)


class PathRules:
    def __init__(self, rules: Sequence[Rule], workspace: str) -> None:
        self.rules = rules
        ordered = sorted(rules, key=lambda rule: EFFECTS.index(rule.effect))
        self._compiled = [(rule, each) for rule in ordered for each in compiled(rule, workspace)]
        self._closers = [p.pattern for r, p in self._compiled if r.subject == "read" and r.effect != "allow"]
        self.closes_reading = bool(self._closers)

    def suspects(self, folder: str, names: Iterable[str]) -> list[str]:
        """The names in a folder that a rule closes to reading. It is asked of every name of a walk."""
        start = folder.rstrip("/")
        return [name for name in names if self._closing(f"{start}/{name}")]

    @cached_property
    def _closing(self) -> Callable[[str], object]:
        return _joined(self._closers).match

    def first(self, paths: Sequence[str], subjects: Sequence[str], effects: Sequence[str]) -> Rule | None:
        for rule, pattern in self._compiled:
            if rule.effect in effects and rule.subject in subjects and any(map(pattern.match, paths)):
                return rule
        return None
