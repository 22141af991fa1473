"""The instructions that wait until work reaches them: a subfolder's files, and rules with `paths`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from crystalcode.engine.library import sources
from crystalcode.engine.library.instructions import Instructions, Part, Slot
from crystalcode.engine.workspace import globs, walk
from crystalcode.engine.workspace.fence import inside

# Other people's code, whether or not Git ignores it.
_VENDORED = walk.SKIPPED | {"vendor", "third_party", "bower_components", "site-packages", ".venv", "venv"}


class Nested:
    """Each folder and file is read once."""

    def __init__(self, instructions: Instructions) -> None:
        self._instructions = instructions
        self._slots_in = cache(instructions.slots_in)
        self._rules_in = cache(self._ignore_rules)
        self._matchers = cache(self._compiled)
        self._parts_of = cache(lambda slot: instructions.parts_of(slot, set(instructions.at_the_start[1])))

    def parts_for(self, paths: Iterable[str]) -> list[Part]:
        """What holds for these real paths besides the system prompt, the outermost first."""
        slots = dict.fromkeys(slot for path in paths for slot in self._slots_for(path))
        parts = dict.fromkeys(part for slot in slots for part in self._parts_of(slot))
        self._instructions.skipped.report()
        return list(parts)

    def _slots_for(self, path: str) -> Iterator[Slot]:
        known = self._instructions
        slots = [slot for slot in known.slots if slot.globs]
        if known.covers(path):
            for folder in sources.folders_between(
                known.root, path if os.path.isdir(path) else os.path.dirname(path)
            ):
                if folder in known.folders:
                    continue
                above, name = os.path.split(folder)
                if name in _VENDORED or walk.ignored(self._rules_in(above), folder, True):
                    break
                slots += self._slots_in(folder)
        return (slot for slot in slots if slot.path and (not slot.globs or self._matches(slot, path)))

    def _ignore_rules(self, folder: str) -> walk.Rules:
        outer = () if folder == self._instructions.root else self._rules_in(os.path.dirname(folder))
        return walk.with_rules(outer, folder, {".git", ".gitignore"})

    def _compiled(self, slot: Slot) -> list[globs.Matcher]:
        found = []
        for glob in slot.globs:
            try:
                found.append(globs.matcher(glob.rstrip("/"), slot.base))
            except re.error as error:
                self._instructions.skipped.add("rule", slot.path, f"its path {glob} is no glob ({error})")
        return found

    def _matches(self, slot: Slot, path: str) -> bool:
        """As in a .gitignore, a glob that names a folder takes in all beneath it."""
        names = path[len(slot.base) :].strip("/").split("/") if inside(path, slot.base) else []
        return any(
            match("".join(f"{above}/" for above in names[:depth]), [name])
            for match in self._matchers(slot)
            for depth, name in enumerate(names)
        )
