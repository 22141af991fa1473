"""Runs one job at a time for a front end, and carries the events of the engine to it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial

from crystalcode.base import threads
from crystalcode.conversation import TextDelta
from crystalcode.engine.contract.commands import Output
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.front_end import FrontEnd, Job

_STOP_SECONDS = 3.0
Outcome = Output | Exception


def outcome_of(work: Callable[[], Output]) -> Outcome:
    try:
        return work()
    except Exception as error:  # The conversation outlives a failed command, and a fault of ours.
        return error


class Jobs:
    def __init__(self, front_end: FrontEnd, show: Callable[[Event], None]) -> None:
        self.current: Job | None = None
        self._front_end = front_end
        self._show = show
        self._thread: threading.Thread | None = None
        self._words: list[str] | None = None  # Posted, and still open to more.
        self._words_lock = threading.Lock()
        self._showing = threading.RLock()  # With no `post`, a child's thread shows its own events.

    def post(self, errand: Callable[[], object]) -> None:
        """Has the controller's thread run an errand, or with no `post` runs it at once. For any thread."""
        if post := self._front_end.post:
            post(errand)
        else:
            errand()

    def emit(self, event: Event) -> None:
        """Passes an event on, from any thread. Words that come close together are shown as one piece."""
        if not self._front_end.post:
            with self._showing:
                self._show(event)
            return
        with self._words_lock:
            if not isinstance(event, TextDelta):
                self._words = None
                self.post(partial(self._show, event))
            elif self._words is None:
                self._words = [event.text]
                self.post(partial(self._show_words, self._words))
            else:
                self._words.append(event.text)

    def _show_words(self, words: list[str]) -> None:
        with self._words_lock:
            if self._words is words:
                self._words = None
        self._show(TextDelta("".join(words)))

    def aside(self, work: Callable[[], Output], done: Callable[[Outcome], object]) -> threading.Thread | None:
        """Runs work that is no job, on a thread of its own if the front end has threads."""

        def run() -> None:
            self.post(partial(done, outcome_of(work)))

        if not self._front_end.post:
            run()
            return None
        return threads.start(run)

    def begin(self, job: Job, work: Callable[[], Output], done: Callable[[Outcome], object]) -> None:
        def end(outcome: Outcome) -> None:
            self.current = None
            done(outcome)

        self.current = job
        self._front_end.job_began(job)
        self._thread = self.aside(work, end)

    def stop(self) -> None:
        """Cancels the job, and waits a little for it to save its work."""
        if self.current and self._thread:
            self.current.cancel.set()
            self._thread.join(_STOP_SECONDS)
