"""Keeps the start and the end of any amount of output: errors tend to be at one or the other."""

from __future__ import annotations

_LIVE_BYTES = 4096


class Capture:
    def __init__(self, max_bytes: int) -> None:
        self._head_bytes = max_bytes // 3
        self._tail_bytes = max_bytes - self._head_bytes
        self._head = bytearray()
        self._tail = bytearray()
        self._omitted = 0

    def add(self, chunk: bytes) -> None:
        room = self._head_bytes - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - self._tail_bytes) > 0:
            del self._tail[:excess]
            self._omitted += excess

    def tail(self) -> str:
        """The newest output, to show while the command runs."""
        newest = self._head[-_LIVE_BYTES:] + self._tail[-_LIVE_BYTES:]
        return newest[-_LIVE_BYTES:].decode("utf-8", "ignore")

    def text(self) -> str:
        gap = f"\n[{self._omitted:,} bytes omitted]\n".encode() if self._omitted else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")
