"""`crystal undo`: one step back, with no model and no screen."""

from __future__ import annotations

from contextlib import closing

from crystalcode.base.errors import InUse, UserError
from crystalcode.engine.config.home import Home
from crystalcode.engine.store.log import Log
from crystalcode.engine.undo import recovery
from crystalcode.engine.undo.history import History
from crystalcode.engine.undo.store import Store
from crystalcode.engine.workspace.fence import Fence


def undo(home: Home, session_id: str) -> tuple[str, bool]:
    """The report, and whether nothing of the turn is left behind."""
    notes: list[str] = []
    with closing(Log(home, "", notes.append)) as log:
        try:
            saved = log.resume(session_id)
        except InUse:
            raise UserError(
                f"Session {log.id} is open in another process. Use /undo there, or close it."
            ) from None
        log.workspace = log.listed_under
        with closing(Store(home, log.workspace, log.id)) as store:
            recovery.catch_up(store, Fence(log.workspace, home, ()))
            history = History(store)
            done = history.step(history.next(forward=False), forward=False)
        log.append([done.notice], saved.state)
    return "\n".join([done.report, *notes]), done.whole
