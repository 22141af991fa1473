"""Keeps the tracker of the open session. Undo's machinery loads only when that is first needed."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

from crystalcode.base import threads
from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.undo.tracker import Tracker

NO_SQLITE = "This Python has no sqlite3 module, so nothing can be undone. Install with a Python that has it."


def require_sqlite() -> None:
    try:
        import sqlite3  # noqa: F401
    except ImportError:
        raise UserError(NO_SQLITE) from None


class Undo:
    def __init__(self, settings: Settings, shell: Shell, note: Callable[[str], None]) -> None:
        self._note = note
        self._has_sqlite = True
        self._settings = settings
        self._shell = shell
        self._followed: tuple[Fence, Thread] | None = None
        self._tracker: Tracker | None = None
        self._looker: threading.Timer | None = None
        self._lock = threading.Lock()

    def check(self) -> None:
        """Says if SQLite is missing. Loading it would slow the start, so a broken one is found later."""
        is_there = "_sqlite3" in sys.builtin_module_names or PathFinder.find_spec("_sqlite3")
        if self._settings.undo and not sys.modules.get("_sqlite3", is_there):
            self._do_without()

    def _do_without(self) -> None:
        self._has_sqlite = False
        self._note(NO_SQLITE)

    def follow(self, followed: tuple[Fence, Thread] | None) -> None:
        """Turns to another workspace or conversation. With None, it stops."""
        if self._looker:
            self._looker.cancel()
        with self._lock:
            tracker, self._tracker, self._looker, self._followed = self._tracker, None, None, followed
        if tracker:
            tracker.close()

    @property
    def _is_on(self) -> bool:
        return self._settings.undo and self._has_sqlite and not self._settings.home.problem

    def tracker(self) -> Tracker | None:
        """The session's tracker, or None where undo is off."""
        with self._lock:
            if self._is_on and self._followed and not self._tracker:
                try:
                    from crystalcode.engine.undo.tracker import Tracker
                except ImportError:
                    self._do_without()
                else:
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
            with suppress(RuntimeError):  # The system allows no more threads.
                self._looker = threads.after(delay_seconds, look)

    def going_on(self, cancel: Cancel) -> AbstractContextManager[None]:
        """Records the block as a command, if the turn has changed anything so far."""
        tracker = self._tracker
        return (
            tracker.command(cancel)
            if tracker and tracker.has_written and not cancel.reason
            else nullcontext()
        )

    def changed_files(self, after_turn: int) -> list[str] | None:
        try:
            return self._tracker.changed_files(after_turn) if self._tracker else [] if self._is_on else None
        except UserError:
            return None

    def turn_ended(self) -> None:
        if self._looker:
            self._looker.cancel()
        if self._tracker:
            self._tracker.turn_ended()
