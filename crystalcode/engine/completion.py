"""What the word at the caret could become: a command, its argument, or after @ a path."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from crystalcode.base import threads
from crystalcode.conversation import Cancel
from crystalcode.engine.contract.commands import Command, split
from crystalcode.engine.contract.operator import Option
from crystalcode.engine.contract.snapshot import Completion
from crystalcode.engine.workspace.fence import Fence
from crystalcode.engine.workspace.path_index import PathIndex
from crystalcode.engine.workspace.walk import Walker

MAX_INDEXED_PATHS = 200_000
MAX_COMPLETED_CHARACTERS = 300  # Of a command's line, or of a path.
_MAX_OFFERED = 50
_FRESH_SECONDS = 10


def _quoted(word: str) -> str:
    return f'"{word}"' if " " in word else word


def _for_command(
    commands: Sequence[Command], subject_of: Callable[[Command], object], line: str
) -> Completion | None:
    if not line.startswith("/") or len(line) - 1 > MAX_COMPLETED_CHARACTERS or "\n" in line:
        return None
    verb, space, rest = line[1:].partition(" ")
    verb = verb.lower()
    if not space:
        found = [c for c in commands if any(name.startswith(verb) for name in c.names)]
        found.sort(key=lambda c: (verb not in c.names, not c.names[0].startswith(verb), c.names[0]))
        items = [Option(f"/{c.names[0]}", f"{c.arguments * c.is_file} {c.summary}".strip()) for c in found]
        words = [f"/{c.names[0]} " if c.arguments or c.is_file else f"/{c.names[0]}" for c in found]
        return Completion(0, items, words, verb in found[0].names) if found else None
    command = next((command for command in commands if verb in command.names), None)
    before, _, word = rest.rpartition(" ")
    choices = command.complete(subject_of(command), split(before)) if command else ()
    choices = sorted((c for c in choices if c.lower().startswith(word.lower())), key=lambda c: c != word)
    if not choices:
        return None
    whole = not word or word.lower() in map(str.lower, choices)
    return Completion(len(line) - len(word), [*map(Option, choices)], [*map(_quoted, choices)], whole)


class Completer:
    """It lists the workspace's files on a thread, so that typing never waits, and then calls `ready`."""

    def __init__(
        self,
        commands: Callable[[], Sequence[Command]],
        subject_of: Callable[[Command], object],
        ready: Callable[[], object],
    ) -> None:
        self._commands = commands
        self._subject_of = subject_of
        self._ready = ready
        self._index, self._workspace = PathIndex(()), ""
        self._listed_at = float("-inf")
        self._listing = False

    def _list(self, fence: Fence) -> None:
        start, room = len(fence.workspace.rstrip("/")) + 1, MAX_INDEXED_PATHS
        by_depth: defaultdict[int, list[str]] = defaultdict(list)
        try:
            # A folder at a time: one sort of everything would hold the interpreter, and so the keys.
            for folder in Walker(fence, fence.workspace, Cancel()).folders():
                names = sorted([*folder.files, *folder.others, *(f"{name}/" for name in folder.folders)])
                paths = (folder.path[start:] + name for name in names[:room])
                by_depth[folder.path.count("/")] += (path for path in paths if path.isprintable())
                if (room := room - len(names)) <= 0:
                    break
            listed = (path for depth in sorted(by_depth) for path in by_depth.pop(depth))
            self._index, self._workspace = PathIndex(listed, self._index), fence.workspace
        finally:
            self._listed_at, self._listing = time.monotonic(), False
            self._ready()
        self._index.warm_up()

    def complete(self, fence: Fence, text: str, caret: int) -> Completion | None:
        is_slash = caret == len(text) and text.startswith("/")
        offer = _for_command(self._commands(), self._subject_of, text) if is_slash else None
        return offer or self._for_path(fence, text[:caret])

    def _for_path(self, fence: Fence, before_caret: str) -> Completion | None:
        match = re.search(r"(?:^|\s)@(\S*)\Z", before_caret[-MAX_COMPLETED_CHARACTERS:])
        if not match:
            return None
        typed, here = match[1], self._workspace == fence.workspace
        if not self._listing and not (here and time.monotonic() - self._listed_at < _FRESH_SECONDS):
            self._listing = True
            threads.start(self._list, fence)
        if not (here and (matches := self._index.search(typed, _MAX_OFFERED))):
            return None
        found = [match.path for match in matches]
        words = [f"@{_quoted(path)}" + ("" if path.endswith("/") else " ") for path in found]
        start = len(before_caret) - len(f"@{typed}")
        stands = typed in found or matches[0].is_loose  # Enter must not turn @somebody into a file.
        return Completion(start, [*map(Option, found)], words, complete=stands, is_path=True)
