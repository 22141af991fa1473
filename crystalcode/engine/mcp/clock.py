"""A time allowance that does not run while a person is being asked."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._deadline = time.monotonic() + self.seconds
        self._stops = 0
        self._stopped_at = 0.0
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        with self._lock:
            return self._deadline - (self._stopped_at if self._stops else time.monotonic())

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with self._lock:
            if not self._stops:
                self._stopped_at = time.monotonic()
            self._stops += 1
        try:
            yield
        finally:
            with self._lock:
                self._stops -= 1
                if not self._stops:
                    self._deadline += time.monotonic() - self._stopped_at
