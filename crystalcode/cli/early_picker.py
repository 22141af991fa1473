"""The picker of `crystal --resume`, on screen while the engine still loads behind it."""

from __future__ import annotations

import os
from collections.abc import Callable
from queue import SimpleQueue

from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.saved_sessions import Summary
from crystalcode.engine.store import listing
from crystalcode.terminal.screen.overlays.session_picker import SessionPicker
from crystalcode.terminal.screen.state import ScreenState


class EarlyPicker:
    def __init__(self, home: Home, workspace: str | None) -> None:
        """Lists the workspace's sessions, or without a workspace every session."""
        self._folder = workspace and os.path.realpath(workspace)
        self._notes: list[str] = []
        self._answers: SimpleQueue[Summary | None] = SimpleQueue()
        self.found = listing.sessions(home, self._folder, self._notes.append)

    def open(self, state: ScreenState) -> None:
        state.open(SessionPicker(self.found, self._folder or ""), self._answers.put)

    def wait(self, note: Callable[[str], None], cancel: Cancel) -> Summary | None:
        """Waits for the operator's choice, on the launch's thread once that has come so far."""
        for message in self._notes:
            note(message)
        chosen: Summary | None = cancel.awaited(self._answers)
        return chosen
