"""Keeps the screen in step with the session: the transcript, the progress row and the status bar.

Every method runs on the main thread.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from crystalcode.base.errors import explained
from crystalcode.base.record import Record
from crystalcode.conversation import MARK, Cancelled, Message
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import events
from crystalcode.engine.contract.commands import Output, Page, Prefill
from crystalcode.engine.contract.events import Event
from crystalcode.engine.store import prompt_history
from crystalcode.engine.store.log import Log, size_of
from crystalcode.terminal import status
from crystalcode.terminal.screen import cards, chrome
from crystalcode.terminal.screen.child_views import ChildViews
from crystalcode.terminal.screen.feed import Feed
from crystalcode.terminal.screen.overlays.panels import Reader
from crystalcode.terminal.screen.progress import Progress
from crystalcode.terminal.screen.surface import ScreenSurface
from display.paint.rows import Row

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.terminal.screen.app import App

_SILENT = (events.TurnStarted, events.RoundStarted, events.Loading, events.StatusChanged)
KEPT_ENTRIES = 500  # Up to twice as many stay in memory; older ones are read back from the session's file.


class _Mark(Record):
    """A moment between jobs, when the transcript and the session's file told the same story."""

    entries: int
    file_bytes: int


class Mirror:
    settings: Settings  # Known early in the launch, before any event.

    def __init__(self, app: App, surface: ScreenSurface) -> None:
        self.progress = Progress()
        self.compacting = False
        self.has_shown = False  # Something of the present job, so its message cannot be taken back.
        self._app = app
        self._surface = surface
        self._feed = Feed(app.own_view.log, lambda: self.settings)
        self._estimate: int | None = None  # Of the context, while no provider's count covers it.
        self._log: Log | None = None
        self._workspace = ""
        self._on_disk = self._next_on_disk = _Mark(0, 0)  # Up to where the entries are read from the file.

    @property
    def is_filled(self) -> bool:
        return self._log is not None

    def status_row(self, session: Session, turn_seconds: float | None, columns: int) -> Row:
        app = self._app
        if app.view is not app.own_view:
            return self._surface.children.status(columns)
        activity = (app.overlay and app.overlay.caption) or self.progress.caption
        now = status.Now(session, self._estimate, turn_seconds, len(app.queue), activity)
        return status.bar(now, columns)

    def progress_row(self) -> Row:
        overlay = self._app.overlay
        counting = self.is_filled and self.settings.estimated_tokens
        return self.progress.row(overlay.caption if overlay else "", counting)

    def todo_rows(self, session: Session, columns: int, height: int) -> list[Row]:
        most = min(self.settings.todo_rows, height - 1) if self.settings.todo_bar else 0
        return chrome.todos_bar(session.thread.state.todos, most, columns)

    def show(self, event: Event) -> None:
        self._feed.show(event)
        self.progress.follow(event)
        self.has_shown |= not isinstance(event, _SILENT)
        if isinstance(event, events.ChildEvent):
            self._surface.children.follow(event)
        elif isinstance(event, events.Compacting):
            self.compacting = True
        elif isinstance(event, events.Compacted):
            self.compacting, self._estimate = False, event.tokens_after
        elif isinstance(event, events.StatusChanged):
            self._app.composer.reconsider()
        elif isinstance(event, events.RoundStarted):
            self._estimate = event.context_tokens
        elif isinstance(event, events.RoundFinished) and self._surface.session.thread.state.last_usage:
            self._estimate = None
        elif isinstance(event, events.TurnRetracted):
            self._estimate = None
            self._app.composer.prepend(event.text)

    def report(self, outcome: Output | Exception) -> None:
        """What a command gave, or what a job failed with."""
        if isinstance(outcome, Prefill):
            self._app.composer.prepend(outcome.text)
        if isinstance(outcome, Page):
            self._app.open(Reader(outcome.title, cards.output(outcome)[1:]))
        elif not isinstance(outcome, Exception):
            if widgets := cards.output(outcome):
                self._feed.add(widgets)
        elif not isinstance(outcome, Cancelled):
            self._feed.add(cards.failure(explained(outcome)))

    def catch_up(self, session: Session, first_entry: int) -> None:
        """A job may have changed the session or the workspace. Its notes, from `first_entry` on, are kept."""
        if session.thread.log is not self._log:
            self._log = session.thread.log
            self._replay(session, first_entry)
        if session.fence.workspace != self._workspace:
            recall, home = self._app.composer.history, session.settings.home
            sent_during_launch = [] if self._workspace else recall.entries
            self._workspace = session.fence.workspace
            recall.entries = prompt_history.load(home, self._workspace)
            for message in sent_during_launch:
                recall.add(message)
                prompt_history.add(home, self._workspace, message)

    def _replay(self, session: Session, first_entry: int) -> None:
        app, entries, draft = self._app, self._app.own_view.log.entries, self._app.composer.draft
        notes, entries[1:] = entries[first_entry:], []
        self._feed.replay(session, session.thread.log.path, size := size_of(session.thread.log.path))
        self._on_disk = self._next_on_disk = _Mark(len(entries), size)
        entries += notes
        self._surface.session, self._surface.children = session, ChildViews(app, session)
        self._surface.children.show("")
        if MARK in draft.whole:  # Its images were the other session's.
            draft.set(draft.whole)
        # A saved count may be from before a compaction.
        first = session.thread.items[0] if session.thread.items else None
        compacted = isinstance(first, Message) and first.role == "summary"
        self._estimate = session.thread.context_size() if compacted else None
        app.view.follow()

    def release(self, session: Session) -> None:
        """Between jobs: lets go of what the session's files can give back, so that memory stays level."""
        app, done, due = self._app, self._on_disk, self._next_on_disk
        entries, size = app.own_view.log.entries, size_of(session.thread.log.path)
        if not session.thread.log.saved or size < due.file_bytes:
            return
        self._surface.children.release()
        # A reader's place, and a search's, is an entry's number.
        if len(entries) - due.entries >= KEPT_ENTRIES and app.own_view.following and not app.overlay:
            recent, entries[done.entries :] = entries[due.entries :], []
            self._feed.replay(session, session.thread.log.path, due.file_bytes, start=done.file_bytes)
            self._on_disk = _Mark(len(entries), due.file_bytes)
            entries += recent
            self._next_on_disk = _Mark(len(entries), size)
            app.own_view.follow()
