"""Keeps the tracker of the open session. Undo's machinery loads only when that is first needed."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.undo.tracker import Tracker


class Undo:
    def __init__(self, settings: Settings, shell: Shell) -> None:
        self._settings = settings
        self._shell = shell
        self._followed: tuple[Fence, Thread] | None = None
        self._tracker: Tracker | None = None
        self._looker: threading.Timer | None = None
        self._lock = threading.Lock()

    def follow(self, followed: tuple[Fence, Thread] | None) -> None:
        """Turns to another workspace or conversation. With None, it stops."""
        if self._looker:
            self._looker.cancel()
        with self._lock:
            tracker, self._tracker, self._looker, self._followed = self._tracker, None, None, followed
        if tracker:
            tracker.close()

    def tracker(self) -> Tracker | None:
        """The session's tracker, or None where undo is off."""
        with self._lock:
            is_on = self._settings.undo and not self._settings.home.problem
            if is_on and self._followed and not self._tracker:
                with suppress(ImportError):  # A Python built without SQLite.
                    from crystalcode.engine.undo.tracker import Tracker

                    self._tracker = Tracker(*self._followed, self._shell)
            return self._tracker

    @property
    def has_looked(self) -> bool:
        return self._looker is not None

    def look_ahead(self, delay_seconds: float = 0) -> None:
        """Has the tracker look at the workspace on a thread, in time that is free. It returns at once."""

        def look() -> None:
            if tracker := self.tracker():
                tracker.look_ahead()

        if self._settings.undo:
            self._looker = threading.Timer(delay_seconds, look)
            self._looker.daemon = True
            with suppress(RuntimeError):  # The system allows no more threads.
                self._looker.start()

    def turn_ended(self) -> None:
        if self._looker:
            self._looker.cancel()
        if self._tracker:
            self._tracker.turn_ended()
