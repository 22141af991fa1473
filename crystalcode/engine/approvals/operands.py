"""Judges the paths that the parts of a parsed line may name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice

from crystalcode.engine.approvals import readers
from crystalcode.engine.approvals.fence import Fence
from crystalcode.engine.approvals.line import Part, Word
from crystalcode.engine.approvals.risk import Risk
from crystalcode.engine.errors import ToolError

_MAX_MATCHES = 2000
_MAX_FOLDERS = 16


class Operands:
    def __init__(self, fence: Fence, parts: list[Part]) -> None:
        self._fence = fence
        self._folders = [fence.workspace]  # Any `cd` may fail or be skipped, so a part may run in each.
        for words in (part.texts for part in parts):
            moves = words[1:2] if words[0] == "cd" else []
            moves += [words[n + 1] for n in range(len(words) - 1) if (words[0], words[n]) == ("git", "-C")]
            for move in moves:
                if len(self._folders) <= _MAX_FOLDERS:
                    reached = (os.path.join(folder, move) for folder in self._folders)
                    self._folders += [folder for folder in reached if os.path.isdir(folder)]

    def only_reads(self, part: Part) -> bool:
        if part.outputs or not readers.only_reads(part.texts):
            return False
        prints = part.texts[0] in readers.PRINTERS
        named = [word for word in part.words[1:] if word.pattern or not prints]
        # A glob's matches could supply the operand that is written, or a script.
        if part.texts[0] in ("uniq", "cd", "printf") and any(word.pattern for word in named):
            return False
        return self.are_inside([*named, *map(Word, part.inputs)], Risk.READ)

    def are_inside(self, words: list[Word], risk: Risk) -> bool:
        if len(self._folders) > _MAX_FOLDERS:
            return False
        for folder in self._folders:
            for word in words:
                matches = self._matches(word, folder)
                if len(matches) > _MAX_MATCHES or any(match.startswith("-") for match in matches):
                    return False  # A file's name would be taken for an option.
                paths = (os.path.join(folder, name) for name in (*matches, *_named(word.text)))
                # A pattern such as /api/ only looks like a path.
                judged = (path for path in paths if risk > Risk.READ or word.pattern or os.path.lexists(path))
                if not all(self._is_inside(path, risk) for path in judged):
                    return False
        return True

    def _matches(self, word: Word, folder: str) -> list[str]:
        if not (word.pattern and self._is_inside(os.path.join(folder, word.text), Risk.READ)):
            return []
        matches = list(islice(glob.iglob(word.pattern, root_dir=folder), _MAX_MATCHES + 1))
        # Python's patterns have no [^a] or [[:alpha:]], and an older bash matches .. with .*
        unsure = re.search(r"\[[^]]*[\^[]|(^|/)\.([*?]\**|\[.*\]\**)(/|$)", word.pattern)
        return ["-"] if unsure else matches

    def _is_inside(self, path: str, risk: Risk) -> bool:
        try:
            return path == os.devnull or self._fence.assess([path], risk).ordinary
        except (ToolError, ValueError):
            return False


def _named(word: str) -> Iterator[str]:
    """The word, or the value that an option carries."""
    yield word
    if word.startswith("--"):
        yield word.partition("=")[2]
    elif word.startswith("-"):
        yield from (word[start:] for start in range(2, min(len(word), 12)) if word[1:start].isalnum())
