"""The permission rules in force. One that restricts stays for the session, even if its file loses it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.engine.config import rule_files
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.config.rules import Rule


class Rulebook:
    def __init__(self, fence: Fence, flagged: Sequence[Rule], note: Callable[[str], None]) -> None:
        self.files: list[RuleFile] = []
        self.rules: list[Rule] = []
        self._fence, self._flagged, self._note = fence, flagged, note
        self._restricting: dict[Rule, None] = {}
        self._lasting: list[Rule] = []  # Those that hold until the files are read again.
        self._agreed: list[Rule] = []
        self._for_turn: list[Rule] = []
        self._stamps: object = None
        self.refresh()

    def refresh(self) -> bool:
        """Reads the files again if one has changed, and says whether it did."""
        places = rule_files.places(self._fence.home, self._fence.workspace)
        if (stamps := [(file.path, _stamp(file.path)) for file in places]) == self._stamps:
            return False
        earlier, self._stamps, self._lasting = self.files, stamps, []
        self.files = [*map(rule_files.loaded, places)]
        allowing: set[Rule] = set()
        for file in self.files:
            if not file.root or file.root["permissions"].present:
                from crystalcode.engine.approvals import rule_lists

                found = rule_lists.read(file, self._fence.workspace)
                self._restricting |= dict.fromkeys(found.restricting)
                self._lasting += [*found.in_doubt, *found.allowing * (file.scope == "own")]
                allowing.update(found.allowing)
                is_new = not any(_is_same(file, each) for each in earlier)
                for problem in found.problems * is_new:
                    self._note(problem)
        self._agreed = [rule for rule in self._agreed if rule in allowing]
        self._compose()
        return True

    def agree_to(self, paths: Collection[str]) -> None:
        """Takes up the allow rules of these files as they are now, and of no other that needs consent."""
        self._agreed = []
        for file in (file for file in self.files if file.path in paths):
            from crystalcode.engine.approvals import rule_lists

            self._agreed += rule_lists.read(file, self._fence.workspace).allowing
        self._compose()

    def allow_for_turn(self, texts: Iterable[str]) -> None:
        """They hold until `turn_ended`. One that cannot be read allows nothing."""
        from crystalcode.engine.approvals import rule_lists

        self._for_turn = []
        for text in texts:
            with suppress(ValueError):
                self._for_turn.append(rule_lists.checked(text, "allow", "the command", self._fence.workspace))
        self._compose()

    def turn_ended(self) -> None:
        if self._for_turn:
            self.allow_for_turn(())

    def _compose(self) -> None:
        self.rules = [*self._flagged, *self._restricting, *self._lasting, *self._agreed, *self._for_turn]
        self._fence.take_rules([rule for rule in self.rules if rule.subject in ("read", "edit")])

    def hides(self, tool: str) -> Rule | None:
        whole = (rule for rule in self.rules if rule.effect == "deny" and not rule.pattern)
        return next((rule for rule in whole if rule.is_about(tool)), None)


def _stamp(path: str) -> object:
    with suppress(OSError):
        found = os.stat(path)
        return found.st_ino, found.st_size, found.st_ctime_ns
    return None


def _is_same(file: RuleFile, other: RuleFile) -> bool:
    texts = [each.root.source.text if each.root else each.problem for each in (file, other)]
    return file.path == other.path and texts[0] == texts[1]
