"""The picker of `crystal --resume`, on screen while the engine still loads behind it."""

from __future__ import annotations

import os
from collections.abc import Callable
from queue import SimpleQueue

from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import listing
from crystalcode.terminal.screen.state import ScreenState


class EarlyPicker:
    def __init__(self, home: Home, workspace: str | None) -> None:
        """Lists the workspace's sessions, or without a workspace every session."""
        self._everywhere = workspace is None
        self._notes: list[str] = []
        self._answers: SimpleQueue[int | None] = SimpleQueue()
        self.found = listing.sessions(home, workspace and os.path.realpath(workspace), self._notes.append)

    def open(self, state: ScreenState) -> None:
        options = (saved.option(self._everywhere) for saved in self.found)
        state.choose(listing.PICKER_TITLE, options, self._answers.put)

    def wait(self, note: Callable[[str], None], cancel: Cancel) -> listing.Summary | None:
        """Waits for the operator's choice, on the launch's thread once that has come so far."""
        for message in self._notes:
            note(message)
        with cancel.waking(lambda: self._answers.put(None)):
            index = self._answers.get()
        cancel.check()
        return None if index is None else self.found[index]
