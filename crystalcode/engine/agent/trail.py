"""What a child has done, for its parent, should it stop before it can report that itself."""

from __future__ import annotations

from collections.abc import Collection

from crystalcode.base import wording
from crystalcode.conversation import Message
from crystalcode.engine.contract.events import (
    Event,
    Failure,
    RoundFinished,
    ToolApproved,
    ToolFinished,
    ToolStarted,
)

_LISTED_CALLS = 30


class Trail:
    def __init__(self) -> None:
        self.failure = self._said = self._summary = ""
        self._may_write = False
        self._changed: dict[str, None] = {}
        self._ran: dict[str, None] = {}
        self._read: dict[str, None] = {}

    def follow(self, event: Event) -> None:
        if isinstance(event, Failure):
            self.failure = event.message
        elif isinstance(event, RoundFinished):
            self._said = "".join(i.text for i in event.items if isinstance(i, Message)).strip() or self._said
        elif isinstance(event, ToolStarted):
            self._summary, self._may_write = event.summary, False
        elif isinstance(event, ToolApproved):
            self._may_write = event.rule != "reading"
        elif isinstance(event, ToolFinished):
            line = f"{event.call.name} {wording.abridged(wording.one_line(self._summary, 4000), 300)}"
            if event.result.diff:
                self._changed[self._summary] = None
            elif self._may_write:
                self._ran[line + " (failed)" * (not event.result.ok)] = None
            elif event.result.ok:
                self._read[line] = None

    def report(self) -> str:
        parts = [
            self.failure,
            f"Files that it changed: {', '.join(self._changed)}" if self._changed else "",
            _listed("It ran these, which may have changed files", self._ran),
            "" if self._changed or self._ran else "It changed nothing.",
            _listed("It looked at", self._read),
            self._said and f"Its last words: {self._said}",
        ]
        return "\n".join(filter(None, parts))


def _listed(heading: str, lines: Collection[str]) -> str:
    earlier = f" (the last {_LISTED_CALLS} of {len(lines)})" if len(lines) > _LISTED_CALLS else ""
    return "\n- ".join([f"{heading}{earlier}:", *list(lines)[-_LISTED_CALLS:]]) if lines else ""
