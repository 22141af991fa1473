"""What the progress row says, from the engine's events."""

from __future__ import annotations

import math
import time

from crystalcode.base import wording
from crystalcode.conversation import ReasoningDelta, TextDelta
from crystalcode.engine.contract import events
from crystalcode.engine.contract.events import Event
from crystalcode.terminal.screen import bar_rows
from display.paint.rows import Row

_CAPTIONS: dict[type, str] = {
    events.TurnStarted: "Waiting For Model",
    events.RoundStarted: "Waiting For Model",
    ReasoningDelta: "Thinking",
    TextDelta: "Writing",
    events.Compacting: "Compacting",
    events.Checking: "Checking The Work",
}
_CHARACTERS_PER_TOKEN = 4
_REVIEW_ENDS = (events.ToolApproved, events.ToolFinished)


class Progress:
    def __init__(self) -> None:
        self.caption = ""
        self._since = 0.0
        self._characters = 0
        self._waiting = ""  # An overlay's caption, which covers ours.
        self._retry_at: float | None = None
        self._attempt = 0
        self._is_command = False  # The latest call.

    def set(self, caption: str, restart: bool = True) -> None:
        if caption != self.caption:
            self._characters = 0
            if restart or not self.caption:
                self._since = time.monotonic()
        self.caption, self._retry_at = caption, None

    def follow(self, event: Event) -> None:
        if type(event) in _CAPTIONS:
            self.set(_CAPTIONS[type(event)])
            self._characters += len(event.text) if isinstance(event, TextDelta | ReasoningDelta) else 0
        elif isinstance(event, events.Loading):
            self.set(f"Loading Tools ({event.name})")
        elif isinstance(event, events.Reviewing):
            self.set("Extended Review" if event.extended else "Reviewing")
        elif isinstance(event, events.ToolStarted):
            self._is_command = event.kind in ("command", "background")
        elif isinstance(event, events.ToolApproved):
            self.set("Running Command" if self._is_command else f"Running {wording.title(event.call.name)}")
        elif isinstance(event, events.Retrying):
            self.set("Waiting For Model")
            self._since = time.monotonic()
            self._retry_at, self._attempt = self._since + event.delay_seconds, event.attempt
        elif isinstance(event, events.ChildEvent) and event.child.in_background:
            return
        elif isinstance(event, events.ChildEvent) and isinstance(event.event, events.Reviewing):
            self.follow(event.event)
        elif isinstance(event, events.ChildEvent) and isinstance(event.event, _REVIEW_ENDS):
            self.set("Running Task")

    def row(self, waiting: str, counting: bool) -> Row:
        now, caption = time.monotonic(), waiting or self.caption
        if waiting != self._waiting:
            self._waiting, self._since = waiting, now
        if self._retry_at is not None and now >= self._retry_at:
            self._since, self._retry_at = self._retry_at, None
        if self._retry_at is not None:
            caption = f"Retrying In {math.ceil(self._retry_at - now)}s (Attempt {self._attempt})"
        tokens = self._characters // _CHARACTERS_PER_TOKEN if counting else 0
        return bar_rows.progress(caption, now - self._since, not waiting, tokens) if caption else ()

    def next_tick(self) -> float:
        if not (self.caption or self._waiting):
            return math.inf
        step = 1 if self._waiting else bar_rows.SPIN_SECONDS
        return self._since + step * ((time.monotonic() - self._since) // step + 1)
