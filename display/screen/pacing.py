"""Keeps a slow link's backlog short, so that a key never waits behind old frames.

Pty and SSH buffers hide a backlog from the writer. So a cursor query goes behind each frame, and its
answer says that the frame has arrived, and how long that took.
"""

from __future__ import annotations

from collections import deque

QUERY = b"\x1b[6n"
_BACKLOG_SECONDS = 0.15
_PATIENCE_SECONDS = 4.0
_SMALLEST_BYTES = 64
_LARGEST_BYTES = 1 << 16
_MAX_UNANSWERED_QUERIES = 4  # Two at the opening, and two frames.


class Pacer:
    def __init__(self) -> None:
        self.answering = False
        self._flying: deque[tuple[float, int, int]] = deque()  # When sent, its bytes, those then in flight.
        self._round_trip = float("inf")
        self._window = float(_LARGEST_BYTES)

    @property
    def unanswered(self) -> int:
        return len(self._flying)

    @property
    def answers_due(self) -> int:
        return len(self._flying) if self.answering else 0

    def wants_query(self) -> bool:
        """Whether to send a query. A terminal that never answers is not asked for ever."""
        return self.answering or len(self._flying) < _MAX_UNANSWERED_QUERIES

    def sent(self, size: int, now: float) -> None:
        self._flying.append((now, size, size + self._in_flight()))

    def answered(self, now: float) -> None:
        self.answering = True
        if not self._flying:
            return
        sent, _, carried = self._flying.popleft()
        self._round_trip = min(self._round_trip, now - sent)
        delay = now - sent - self._round_trip  # Distance is no backlog.
        fits = carried * _BACKLOG_SECONDS / max(delay, 0.001)
        # A short delay may be jitter, or a small frame: it says only that at least this much fits.
        window = max(self._window, fits) if delay < _BACKLOG_SECONDS / 3 else fits
        self._window = min(max(window, _SMALLEST_BYTES), _LARGEST_BYTES)

    def room(self, now: float) -> int | None:
        """How many bytes may go now; None if there is no telling."""
        if self.answering and self._flying and now >= self.deadline():
            self.forget()
        return max(0, int(self._window) - self._in_flight()) if self.answering else None

    def deadline(self) -> float:
        """When the oldest query is given up."""
        sent, _, _ = self._flying[0]
        return sent + _PATIENCE_SECONDS

    def forget(self) -> None:
        self.answering = False
        self._flying.clear()

    def _in_flight(self) -> int:
        return sum(size for _, size, _ in self._flying)
