"""Keeps the screen in step with the session: the transcript, the progress row and the status bar."""

from __future__ import annotations

import time

from crystalcode.base.errors import UserError, explained
from crystalcode.base.record import Record
from crystalcode.conversation import MARK, Cancelled
from crystalcode.engine import Controller, Settings
from crystalcode.engine.contract import events
from crystalcode.engine.contract.commands import Output, Page, Prefill
from crystalcode.engine.contract.events import Event
from crystalcode.terminal import status, themes
from crystalcode.terminal.screen import bar_rows, cards, keys
from crystalcode.terminal.screen.child_views import ChildViews
from crystalcode.terminal.screen.feed import Feed
from crystalcode.terminal.screen.overlays.panels import PageReader
from crystalcode.terminal.screen.progress import Progress
from crystalcode.terminal.screen.state import ScreenState
from display.paint import links
from display.paint.rows import Row

KEPT_ENTRIES = 500  # Up to twice as many stay in memory; older ones are read back from the session's file.


class _Mark(Record):
    """A moment between jobs, when the transcript and the session's file told the same story."""

    entries: int
    file_bytes: int


class Mirror:
    def __init__(self, state: ScreenState, controller: Controller) -> None:
        self.progress = Progress()
        self.children = ChildViews(state, controller, lambda: self.settings)
        self._state = state
        self._controller = controller
        self._feed = Feed(state.own_view.log, lambda: self.settings)
        self._adopted: Settings | None = None
        self._session_id = self._workspace = ""
        self._on_disk = self._next_on_disk = _Mark(0, 0)  # Up to where the entries are read from the file.

    @property
    def settings(self) -> Settings:
        """They are known early in the launch, before any event."""
        assert self._adopted
        return self._controller.snapshot.settings if self._controller.is_open else self._adopted

    def adopt(self, settings: Settings) -> None:
        state, screen = self._state, self._state.screen
        earlier, self._adopted = self._adopted, settings
        state.router.seconds = settings.approval_delay / 1000
        screen.escape_seconds, screen.guess_paste = settings.escape_delay / 1000, settings.guess_paste
        screen.set_mouse(settings.mouse)
        state.composer.use_vim(settings.vim_keys)
        for problem in () if earlier else keys.rebind(state, settings.home.root):
            self._feed.add(cards.note(problem))
        state.own_view.log.rebuild()
        try:
            screen.set_theme(*themes.load(settings.home.root, settings.theme))
        except UserError as error:
            if not earlier or earlier.theme != settings.theme:
                self._feed.add(cards.note(f"{error} Until then the theme stays as it is."))

    # The bars.

    @property
    def is_busy(self) -> bool:
        job = self._controller.job
        return job is not None and (job.kind != "launch" or bool(self.progress.caption))

    def status_row(self, columns: int) -> Row:
        state, controller = self._state, self._controller
        if state.view is not state.own_view:
            return self.children.status(columns)
        activity = (state.overlay and state.overlay.caption) or self.progress.caption
        seconds = (
            time.monotonic() - controller.job.started if controller.job and controller.is_working else None
        )
        return status.bar(status.Now(controller.snapshot, seconds, len(controller.queue), activity), columns)

    def progress_row(self) -> Row:
        overlay = self._state.overlay
        counting = self._controller.is_open and self.settings.estimated_tokens
        return self.progress.row(overlay.caption if overlay else "", counting)

    def todo_rows(self, columns: int, height: int) -> list[Row]:
        most = min(self.settings.todo_rows, height - 1) if self.settings.todo_bar else 0
        return bar_rows.todos_bar(self._controller.snapshot.todos, most, columns)

    def next_tick(self) -> float:
        return self.progress.next_tick()

    # The transcript.

    def show(self, event: Event) -> None:
        self._feed.show(event)
        self.progress.follow(event)
        if isinstance(event, events.ChildEvent):
            self.children.follow(event)
        elif isinstance(event, events.StatusChanged):
            self._state.composer.reconsider()
        elif isinstance(event, events.TurnRetracted):
            self._state.composer.prepend(event.text)

    def report(self, outcome: Output | Exception) -> None:
        """Shows what a command gave, or what a job failed with."""
        if isinstance(outcome, Prefill):
            self._state.composer.prepend(outcome.text)
        if isinstance(outcome, Page):
            page, draft = PageReader(outcome.title, cards.output(outcome)[1:]), self._state.composer.draft
            self._state.open(page, lambda typed: draft.type(typed) if typed else None)
        elif not isinstance(outcome, Exception):
            if widgets := cards.output(outcome):
                self._feed.add(widgets)
        elif not isinstance(outcome, Cancelled):
            self._feed.add(cards.failure(explained(outcome)))

    def catch_up(self, first_entry: int) -> None:
        """Follows a job's change of session or workspace. Its notes, from `first_entry` on, are kept."""
        controller, now = self._controller, self._controller.snapshot
        if now.id != self._session_id:
            self._session_id = now.id
            self._replay(first_entry)
        if now.workspace != self._workspace:
            links.FILES.root = now.workspace
            recall = self._state.composer.history
            sent_during_launch = [] if self._workspace else recall.entries
            self._workspace, recall.entries = now.workspace, controller.history()
            for message in sent_during_launch:
                recall.add(message)
                controller.remember(message)

    def _replay(self, first_entry: int) -> None:
        entries, draft = self._state.own_view.log.entries, self._state.composer.draft
        notes, entries[1:] = entries[first_entry:], []
        self._feed.replay(self._controller, file := self._controller.log_file())
        self._on_disk = self._next_on_disk = _Mark(len(entries), file.size)
        entries += notes
        self.children.show("")
        self.children.release()
        if MARK in draft.whole:  # Its images were the other session's.
            draft.set(draft.whole)
        self._state.view.follow()

    def release(self) -> None:
        """Lets go, between jobs, of what the session's files can give back, so that memory stays level."""
        state, done, due = self._state, self._on_disk, self._next_on_disk
        entries, file = state.own_view.log.entries, self._controller.log_file()
        if not self._controller.is_saved or file.size < due.file_bytes:
            return
        self.children.release()
        # A reader's place, and a search's, is an entry's number.
        if len(entries) - due.entries >= KEPT_ENTRIES and state.own_view.following and not state.overlay:
            recent, entries[done.entries :] = entries[due.entries :], []
            self._feed.replay(self._controller, file._replace(size=due.file_bytes), start=done.file_bytes)
            self._on_disk = _Mark(len(entries), due.file_bytes)
            entries += recent
            self._next_on_disk = _Mark(len(entries), file.size)
            state.own_view.follow()
