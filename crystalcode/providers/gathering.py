"""Hands a response on in batches, since waking three threads for a token costs more than handling it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_PAUSE_AFTER_SECONDS = 0.25  # A short reply, and the start of a long one, are never held up.
_PAUSE_SECONDS = 0.05  # One frame of the screen.
_WAITED_SECONDS = 0.001  # A read that took longer waited for the server.
_BATCH_CHUNKS = 64


class _Batches:
    def __init__(self, stream: Any, hand_over: Callable[[bytes], object]) -> None:
        self.chunks: list[bytes] = []
        self._stream, self._read, self._hand_over = stream, stream.read, hand_over
        self._pause_from = time.monotonic() + _PAUSE_AFTER_SECONDS
        # Through a secure proxy, many reads can be served from one arrival. Only the first may pause.
        self._has_news = True

    def flush(self) -> None:
        if self.chunks:
            self._hand_over(b"".join(self.chunks))
            self.chunks.clear()

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        is_long = time.monotonic() > self._pause_from
        is_behind = is_long and self._stream.get_extra_info("is_readable")
        if not is_behind or len(self.chunks) >= _BATCH_CHUNKS:
            self.flush()
        if is_long and not is_behind and self._has_news:
            time.sleep(_PAUSE_SECONDS)
            is_behind = self._stream.get_extra_info("is_readable")
        began = time.monotonic()
        data: bytes = self._read(max_bytes, timeout)
        self._has_news = is_behind or time.monotonic() - began > _WAITED_SECONDS
        return data


@contextmanager
def batched(stream: Any, hand_over: Callable[[bytes], object]) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that takes chunks. They go on before `stream` waits for more, and at the end.

    Only a read of the connection's own stream shows that the layers above it hold nothing back.
    """
    batches = _Batches(stream, hand_over)
    stream.read = batches.read
    try:
        yield batches.chunks.append
    finally:
        del stream.read
        batches.flush()
