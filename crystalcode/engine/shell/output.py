"""What a command has printed: its start and its newest part in memory, and all of a long one in a file."""

from __future__ import annotations

import codecs
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from crystalcode.engine.shell.terminal_text import TerminalText
from crystalcode.engine.store import outputs
from crystalcode.engine.store.outputs import Outputs
from crystalcode.engine.workspace.secrets.masking import MARGIN_BYTES, Masker

MAX_LOG_BYTES = 1024 * 1024
_CHARACTER_BYTES = 4
_HEAD_BYTES = outputs.EXCERPT_CHARACTERS + MARGIN_BYTES


class Output:
    """It holds text as a terminal would leave it. Offsets count its bytes from the start of the command."""

    def __init__(self, files: Outputs, masker: Callable[[str], Masker]) -> None:
        """`masker` gives what masks the secrets of a stretch of output."""
        self.changed_at = 0.0  # By `time.monotonic`.
        self._files, self._masker = files, masker
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._terminal = TerminalText()
        self._head, self._log = bytearray(), bytearray()
        self._dropped = self._saved = self._line_ends = 0
        self._path, self._file_bytes, self._has_gap = "", 0, False
        self._file: BinaryIO | None = None
        self._lock = threading.RLock()

    def add(self, chunk: bytes) -> None:
        if chunk:
            with self._lock:
                self.changed_at = time.monotonic()
                self._keep(self._terminal.feed(self._decoder.decode(chunk)))

    def _keep(self, text: str) -> None:
        data = text.encode()
        self._head += data[: _HEAD_BYTES - len(self._head)]
        self._log += data
        self._line_ends += text.count("\n")
        if (excess := len(self._log) - MAX_LOG_BYTES) > 0:
            if (
                self._dropped + excess + MARGIN_BYTES > self._saved
                and self._file_bytes < outputs.MAX_FILE_BYTES
            ):
                self._save(self.end - MARGIN_BYTES)
            del self._log[:excess]
            self._dropped += excess

    @property
    def first(self) -> int:
        return self._dropped

    @property
    def end(self) -> int:
        return self._dropped + len(self._log)

    def settle(self, is_last: bool = False) -> int:
        """Makes the rows that could still be rewritten a part of the log, and gives its end."""
        with self._lock:
            self._keep(self._terminal.feed(self._decoder.decode(b"", is_last)) + self._terminal.flush())
            return self.end

    def since(self, offset: int) -> str:
        """The text from an offset on, unmasked and so not to be shown."""
        with self._lock:
            kept = self._log[max(0, offset - self._dropped) :]
            return kept.decode("utf-8", "ignore") + self._terminal.pending()

    def _masked(self, start: int, end: int, pending: str = "") -> str:
        log, at, stop = self._log, start - self._dropped, end - self._dropped
        parts = log[max(0, at - MARGIN_BYTES) : at], log[at:stop], log[stop : stop + MARGIN_BYTES]
        before, shown, after = (part.decode("utf-8", "ignore") for part in parts)
        whole = before + shown + pending + after
        return self._masker(whole).masked(whole, len(before), len(whole) - len(after))

    def _boundary(self, offset: int) -> int:
        """The nearest offset at or after it that is in the log, and in no character."""
        at = min(max(0, offset - self._dropped), len(self._log))
        while at < len(self._log) and self._log[at] & 0xC0 == 0x80:
            at += 1
        return self._dropped + at

    def page(self, offset: int, limit_bytes: int) -> tuple[int, str, int]:
        """The text from an offset, between the offsets where it really starts and ends."""
        with self._lock:
            self.settle()
            start = self._boundary(offset)
            end = self._boundary(start + limit_bytes)
            if end > start + limit_bytes:  # The last character would not fit, but one must.
                ends = (self._boundary(start + limit_bytes - back) for back in range(1, _CHARACTER_BYTES))
                end = next((each for each in ends if start < each < end), end)
            return start, self._masked(start, end), end

    def tail(self, characters: int, lines: int) -> str:
        """The last lines, rewritable ones included."""
        with self._lock:
            text = self._masked(self._boundary(self.end - characters), self.end, self._terminal.pending())
        return "\n".join(text[-characters:].rstrip("\n").split("\n")[-lines:])

    def _save(self, end: int) -> None:
        """Writes the log up to an offset to the file. Past the file's limit, the middle is left out."""
        start, end = self._boundary(self._saved), self._boundary(end)
        gap = f"\n[{start - self._saved:,} bytes are left out here.]\n" * (start > self._saved)
        self._has_gap |= bool(gap)
        data, self._saved = (gap + self._masked(start, end)).encode(), end
        try:
            if not self._file_bytes:
                self._path, self._file = self._files.create()
            if self._file and self._file.write(data) < len(data):
                raise OSError("The disk is full.")
        except OSError:
            self._path, self._file = "", None
        self._file_bytes += len(data) + 1

    def path(self) -> str:
        """The file with all that has come, which is written now if need be. Empty if that failed."""
        with self._lock:
            if self._file_bytes <= outputs.MAX_FILE_BYTES + 2 * MAX_LOG_BYTES:
                self._save(self.settle())
            return self._path

    def text(self, room: int) -> str:
        """All of it, or if that is too long its start, its end and where the rest is."""
        with self._lock:
            self.settle()
            last = self._masked(self._boundary(self.end - _CHARACTER_BYTES * (room + 1)), self.end)
            if len(last) <= room and self.end <= _CHARACTER_BYTES * room:
                return last
            head = self._head.decode("utf-8", "ignore")
            path, head = self.path(), self._masker(head).masked(head, 0, outputs.EXCERPT_CHARACTERS // 4)
            return outputs.excerpt(head, last, self._line_ends, room, path, not self._has_gap)

    def __del__(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
