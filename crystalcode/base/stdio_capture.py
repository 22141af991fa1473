"""Keeps what an extension prints, or has a program print, off the terminal, and the keys away from it."""

from __future__ import annotations

import io
import os
import select
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from crystalcode.base import threads

# Code that wraps `sys.stdout.buffer` anew drops the old stream, which would then close the buffer.
_streams: list[io.TextIOWrapper] = []


class _Overheard(io.TextIOWrapper):
    """Tells the listener on the printing thread, so that it can see who printed."""

    def __init__(self, heard: Callable[[str], None]) -> None:
        super().__init__(io.FileIO(1, "w", closefd=False), "utf-8", "replace", write_through=True)
        self._heard = heard

    def write(self, text: str) -> int:
        self._heard(text)
        return len(text)


def start(heard: Callable[[str], None]) -> Callable[[], None]:
    """Begins to capture. Returns what passes on, at once, all that has been written so far."""
    reader, writer = os.pipe()
    nothing, lock = os.open(os.devnull, os.O_RDONLY), threading.Lock()
    os.set_blocking(reader, False)
    for descriptor, replacement in enumerate((nothing, writer, writer)):
        os.dup2(replacement, descriptor)
    os.close(nothing)
    sys.stdout, sys.stderr = _streams[:] = _Overheard(heard), _Overheard(heard)

    def drain() -> None:
        with lock, suppress(BlockingIOError):
            heard(os.read(reader, 1 << 16).decode("utf-8", "replace"))

    def listen() -> None:
        while select.select([reader], [], [])[0]:  # `writer` stays open, so the pipe never ends.
            drain()

    threads.start(listen)
    return drain
