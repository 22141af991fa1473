"""Walking through what was sent before, without losing what is being typed."""

from __future__ import annotations

from display.composer.draft import Draft

MAX_ENTRIES = 500


class History:
    def __init__(self) -> None:
        self.entries: list[str] = []  # Oldest first.
        self._back = 0
        self._unsent = ""
        self._shown: str | None = None

    def add(self, entry: str) -> None:
        if self.entries[-1:] != [entry]:
            self.entries.append(entry)
            del self.entries[:-MAX_ENTRIES]
        self._back, self._shown = 0, None

    def is_showing(self, draft: Draft) -> bool:
        """The draft is a recalled entry that has not been edited."""
        return bool(self._back) and draft.text == self._shown

    def step(self, draft: Draft, older: bool) -> None:
        if draft.text != self._shown:  # Edited since it was recalled, so it is a draft in its own right.
            self._back = 0
        back = self._back + (1 if older else -1)
        if not 0 <= back <= len(self.entries):
            return
        if not self._back:
            self._unsent = draft.text
        if back:
            draft.set(self.entries[-back])
        else:
            draft.replace(0, len(draft.text), self._unsent)
        self._back, self._shown = back, draft.text
