"""Standard streams that may be closed, full, non-blocking, or never read."""

from __future__ import annotations

import os
import select
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

_PATIENCE_SECONDS = 1.0
_POLL_SECONDS = 0.2
_moved: dict[int, int] = {}
_moving = threading.Lock()


def real(descriptor: int) -> int:
    """Where a standard stream is now."""
    return _moved.get(descriptor, descriptor)


class Out:
    """An unbuffered output stream. Once a write has failed, it calls `gone` and writes no more.

    While `in_a_hurry` is true, a reader that takes nothing for a while counts as gone.
    """

    def __init__(
        self,
        gone: Callable[[], object] = lambda: None,
        in_a_hurry: Callable[[], object] = lambda: False,
        descriptor: int = 1,
    ) -> None:
        self.failed = False
        self.encoding = sys.__stdout__.encoding if sys.__stdout__ else "utf-8"
        self._gone = gone
        self._in_a_hurry = in_a_hurry
        self._descriptor = descriptor
        self._lock = threading.RLock()  # An extension's note may come from any thread.

    def write(self, text: str, encoding: str | None = None) -> None:
        if self.failed:
            return
        try:
            with self._lock:
                self._write(memoryview(text.encode(encoding or self.encoding, "replace")))
        except OSError as error:
            self.failed = True
            if self._descriptor == 1 and not isinstance(error, BrokenPipeError):
                tell(f"Cannot write to standard output: {error.strerror}. The session holds what was said.")
            self._gone()

    def _write(self, data: memoryview) -> None:
        progressed = time.monotonic()
        while data:
            if select.select([], [real(self._descriptor)], [], _POLL_SECONDS)[1]:
                with suppress(BlockingIOError):  # A pipe that is ready takes this much without blocking.
                    data = data[os.write(real(self._descriptor), data[: select.PIPE_BUF]) :]
                progressed = time.monotonic()
            elif self._in_a_hurry() and time.monotonic() - progressed > _PATIENCE_SECONDS:
                raise BrokenPipeError


def tell(message: str) -> None:
    """Writes a line to standard error, with any control character made harmless."""
    safe = "".join(
        character if character.isprintable() or character == "\n" else "?" for character in message
    )
    Out(in_a_hurry=lambda: True, descriptor=2).write(safe + "\n")


def divert(heard: Callable[[str], None]) -> Callable[[], None]:
    """Moves our standard streams to other numbers, so that whatever else prints reaches `heard`."""
    from crystalcode.base import stdio_capture

    with _moving:
        _moved.update({descriptor: os.dup(descriptor) for descriptor in range(3)})
        return stdio_capture.start(heard)


def replace(descriptors: Sequence[int]) -> None:
    """Our three standard streams become copies of these, wherever they are now."""
    with _moving:
        for standard, descriptor in enumerate(descriptors):
            os.dup2(descriptor, real(standard), inheritable=standard not in _moved)


def read_all(max_bytes: int, patience_seconds: float | None = None) -> bytes:
    """Standard input to its end, or to just past `max_bytes`. Raises TimeoutError after so long a silence."""
    data = bytearray()
    while len(data) <= max_bytes:
        if not select.select([0], [], [], patience_seconds)[0]:
            raise TimeoutError
        with suppress(BlockingIOError):
            if not (chunk := os.read(0, 1 << 16)):
                break
            data += chunk
    return bytes(data)
