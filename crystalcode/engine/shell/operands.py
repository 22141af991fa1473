"""Judges the paths that the parts of a parsed line may name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from crystalcode.base.errors import ToolError
from crystalcode.engine.contract.risk import Risk
from crystalcode.engine.shell import readers
from crystalcode.engine.shell.line import Part, Word
from crystalcode.engine.workspace.fence import Fence

_MAX_MATCHES = 2000
_MAX_FOLDERS = 16
# Python's patterns have no [^a] or [[:alpha:]], and an older bash matches .. with .*
_UNSURE_PATTERN = re.compile(r"\[[^]]*[\^[]|(^|/)\.([*?]\**|\[.*\]\**)(/|$)")


class Operands:
    def __init__(self, fence: Fence, parts: list[Part]) -> None:
        self._fence = fence
        self.folders = [fence.workspace]  # Any `cd` may fail or be skipped, so a part may run in each.
        self._is_lost = False  # A part may run outside, or in too many places to judge.
        for part in parts:
            for move in _moves(part.texts):
                if not self._is_lost:
                    self._enter(move)

    def _enter(self, move: str) -> None:
        goals = [os.path.join(folder, move) for folder in self.folders]
        # After a link, `cd` takes .. back the way it came, and the kernel to the target's parent.
        by_name = [os.path.normpath(goal) for goal in goals]
        reached = [goal for goal in (*goals, *by_name) if os.path.isdir(goal)]
        self.folders = list(dict.fromkeys([*self.folders, *reached]))
        self._is_lost = len(self.folders) > _MAX_FOLDERS or not all(
            self._is_inside(goal, Risk.READ) for goal in reached
        )

    def only_reads(self, part: Part) -> bool:
        if part.outputs or not readers.only_reads(part.texts):
            return False
        named = readers.possible_paths(part.words)
        # A glob's matches could supply the operand that is written, or a script.
        if part.texts[0] in ("uniq", "cd", "printf", "date") and any(word.pattern for word in named):
            return False
        return self.are_inside([*named, *map(Word, part.inputs)], Risk.READ)

    def are_inside(self, words: list[Word], risk: Risk) -> bool:
        if self._is_lost:
            return False
        for folder in self.folders:
            for word in words:
                matches = self._matches(word, folder)
                if matches is None or any(match.startswith("-") for match in matches):
                    return False  # A file's name would be taken for an option.
                paths = (os.path.join(folder, name) for name in (*matches, *_named(word.text)))
                # A pattern such as /api/ only looks like a path.
                judged = (path for path in paths if risk > Risk.READ or word.pattern or os.path.lexists(path))
                if not all(self._is_inside(path, risk) for path in judged):
                    return False
        return True

    def paths(self, word: Word) -> list[str]:
        """All that a word may name, in any folder that its part may run in."""
        return [
            os.path.join(folder, name)
            for folder in self.folders
            for name in (*(self._matches(word, folder) or ()), *_named(word.text))
            if name
        ]

    def is_path(self, word: Word) -> bool:
        """Whether a word is a path and so no subcommand: it has a slash, or a dot and names a file."""
        is_file = "." in word.text and any(map(os.path.lexists, self.paths(word)))
        return "/" in word.text or is_file

    def _matches(self, word: Word, folder: str) -> list[str] | None:
        """The names that the shell would expand a word to, or None if that cannot be told."""
        if not (word.pattern and self._is_inside(os.path.join(folder, word.text), Risk.READ)):
            return []
        return None if _UNSURE_PATTERN.search(word.pattern) else _expanded(word.pattern, folder)

    def _is_inside(self, path: str, risk: Risk) -> bool:
        try:
            if path == os.devnull:
                return True
            # The command opens the path as given. Links can lead it deeper than `realpath` can follow.
            if os.path.exists(path) and not os.path.samefile(path, self._fence.resolve(path)):
                return False
            return self._fence.judge(path, risk).ordinary
        except (ToolError, OSError, ValueError):
            return False


def _moves(words: list[str]) -> list[str]:
    """The folders that a command changes to."""
    if words[0] == "git":
        return [word for before, word in pairwise(words) if before == "-C"]
    return words[1:2] if words[0] == "cd" else []


def _expanded(pattern: str, folder: str) -> list[str] | None:
    """A glob's matches, or None for too many. It counts at each level, as links can multiply them."""
    matches = ["/" if pattern.startswith("/") else ""]
    for name in filter(None, pattern.split("/")):
        patterns = (os.path.join(glob.escape(match), name) for match in matches)
        found = chain.from_iterable(glob.iglob(each, root_dir=folder) for each in patterns)
        matches = list(islice(found, _MAX_MATCHES + 1))
        if len(matches) > _MAX_MATCHES:
            return None
    if pattern.endswith("/"):
        return [match for match in matches if os.path.isdir(os.path.join(folder, match))]
    return matches


def _named(word: str) -> Iterator[str]:
    """The word, or the value that an option carries."""
    yield word
    if word.startswith("--"):
        yield word.partition("=")[2]
    elif word.startswith("-"):
        yield from (word[start:] for start in range(2, min(len(word), 12)) if word[1:start].isalnum())
