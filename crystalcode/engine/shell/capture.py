"""Keeps the start and the end of any amount of output: errors tend to be at one or the other."""

from __future__ import annotations

from crystalcode.engine.workspace.secrets.masking import MARGIN_BYTES, Masker

_LIVE_BYTES = 4096


class Capture:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._head_bytes = max_bytes // 3
        self._tail_bytes = max_bytes - self._head_bytes
        self._kept = bytearray()  # The head, the tail, and between them a margin for each.
        self._total_bytes = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        self._total_bytes += len(chunk)
        del self._kept[self._head_bytes + MARGIN_BYTES : -self._tail_bytes - MARGIN_BYTES]

    def tail(self) -> str:
        """The newest output, to show while the command runs."""
        return self._kept[-_LIVE_BYTES:].decode("utf-8", "ignore")

    def text(self, masker: Masker) -> str:
        kept, head, tail = bytes(self._kept), self._head_bytes, len(self._kept) - self._tail_bytes
        if (omitted := self._total_bytes - self._max_bytes) <= 0:
            return masker.masked_bytes(b"", kept, b"")
        start = masker.masked_bytes(b"", kept[:head], kept[head : head + MARGIN_BYTES])
        end = masker.masked_bytes(kept[max(0, tail - MARGIN_BYTES) : tail], kept[tail:], b"")
        return f"{start}\n[{omitted:,} bytes omitted]\n{end}"
