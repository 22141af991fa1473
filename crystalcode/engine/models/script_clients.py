"""The clients through which one agent's requests of one kind reach a replay or a recording."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Delta, Reply
from crystalcode.engine.store.thread import Thread
from crystalcode.providers.target import Client, Request, Target

if TYPE_CHECKING:
    from crystalcode.engine.models.recording import Recording
    from crystalcode.engine.models.replay import Replay


class Replayed(Record):
    replay: Replay
    thread: Thread
    purpose: str

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        return self.replay.answer(self.thread, self.purpose, emit, cancel)

    def close(self) -> None:
        """A replay holds nothing open."""


class Recorded(Record):
    recording: Recording
    client: Client
    thread: Thread
    purpose: str
    target: Target

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        return self.recording.stream(
            self.client, self.thread, self.purpose, self.target, request, emit, cancel
        )

    def close(self) -> None:
        self.client.close()
