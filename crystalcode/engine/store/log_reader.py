"""Reads the lines of a log of any size and in any state, holding one block or one record at a time.

A crash can leave NULs where a record and its line break were, and the next record follows them. So a NUL
ends a piece of the file, as a line break does.
"""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crystalcode.base import disk
from crystalcode.conversation import Json
from crystalcode.engine.store import header

MAX_RECORD_BYTES = 256 << 20  # Twice the longest response, so that whatever was saved is read again.
DAMAGED = b"\0"  # It stands for a line that cannot be a record.
# How the records of each type begin.
CONTEXT, STATE, MESSAGE, CALL, RETRACT = (
    b'{"type":"%s"' % kind for kind in (b"context", b"state", b"message", b"tool_call", b"retract")
)
_BLOCK_BYTES = 1 << 17
_USUAL_LINE_BYTES = 4096
_EDGE_BYTES = 64  # So much of each end of a long line tells whether it is worth reading.
_BOM = b"\xef\xbb\xbf"
Wanted = Callable[[bytes], bool]  # Judges a line by how it begins.


class LogReader:
    """Reads a log by offsets, as it was when the reader was made."""

    def __init__(self, descriptor: int | None, unsaved: bytes = b"") -> None:
        """`unsaved` is what follows the file's end."""
        self._descriptor, self._unsaved = descriptor, unsaved
        self.saved_bytes = 0 if descriptor is None else os.fstat(descriptor).st_size
        self.size = self.saved_bytes + len(unsaved)

    def read(self, start: int, end: int) -> bytes:
        saved = self.saved_bytes
        data = self._unsaved[max(0, start - saved) : max(0, end - saved)]
        if self._descriptor is None or start >= min(end, saved):
            return data
        return os.pread(self._descriptor, min(end, saved) - start, start) + data

    @property
    def first_record(self) -> Json:
        """The header of the log; empty if it has none."""
        return header.found_in(self.read(0, header.MAX_BYTES))

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        """The bytes between two offsets, as they are."""
        return (self.read(at, min(end, at + _BLOCK_BYTES)) for at in range(start, end, _BLOCK_BYTES))

    def next_start(self, start: int, end: int) -> int:
        """Where the first piece begins that does so between two offsets; `end` if none does."""
        if not start:
            return 0
        at = start - 1
        for chunk in self.chunks(at, end):
            if ends := [found for found in (chunk.find(b"\n"), chunk.find(b"\0")) if found >= 0]:
                return at + min(ends) + 1
            at += len(chunk)
        return end

    def starts_backwards(self, beginnings: tuple[bytes, ...], start: int, end: int) -> Iterator[int]:
        """Where the lines after the first begin in one of those ways, last first."""
        marks = [b"\n" + beginning for beginning in beginnings]
        for stop in range(end, start, -_BLOCK_BYTES):
            at = max(start, stop - _BLOCK_BYTES)
            block, found = self.read(at, min(end, stop + _EDGE_BYTES)), stop - at
            while found > 0:
                before, found = found, -1
                for mark in marks:
                    found = max(found, block.rfind(mark, found + 1, before + len(mark) - 1))
                if found >= 0:
                    yield at + found + 1

    def blocks(self, start: int, end: int, wanted: Wanted) -> Iterator[tuple[int, bytes]]:
        """The pieces that begin between two offsets, whole and many at a time, each lot with its offset."""
        while start < end and (block := self.read(start, min(end, start + _BLOCK_BYTES))):
            whole = block.rfind(b"\n") + 1
            if whole := block.rfind(b"\0", whole) + 1 or whole:
                yield start, block[:whole]
                start += whole
            else:
                stop = self.next_start(start + len(block), self.size)
                yield start, self._piece(start, stop, wanted)
                start = stop

    def _piece(self, start: int, end: int, wanted: Wanted) -> bytes:
        """Reads one piece; a long one only if it is wanted, and looks like a whole record."""
        if end - start <= _BLOCK_BYTES:
            return self.read(start, end)
        head, tail = self.read(start, start + _EDGE_BYTES), self.read(end - _EDGE_BYTES, end)
        if not wanted(head):
            return b"\n"
        is_whole = head.lstrip().startswith(b"{") and tail.rstrip(b"\0 \t\r\n").endswith(b"}")
        if is_whole and end - start <= MAX_RECORD_BYTES:
            return self.read(start, end)
        return DAMAGED + b"\n" * tail.endswith(b"\n")

    def lines(self, start: int, end: int, wanted: Wanted = bool) -> Iterator[tuple[int, bytes]]:
        """The wanted lines that begin between two offsets, each with its own.

        A line with NULs comes as DAMAGED, and then as the whole records that lie between them.
        """
        if not start and self.read(0, len(_BOM)) == _BOM:
            start = len(_BOM)
        is_torn = False  # The line goes on from the last block, where it had a NUL.
        for at, block in self.blocks(start, end, wanted):
            for line in io.BytesIO(block):
                if is_torn or b"\0" in line:
                    found = [(at, DAMAGED)] * (not is_torn) + _between_nuls(at, line)
                    yield from (each for each in found if wanted(each[1]))
                    is_torn = not line.endswith(b"\n")
                elif wanted(line) and not line.isspace():
                    yield at, line
                at += len(line)

    def line_at(self, start: int) -> bytes:
        """The line that begins there, or DAMAGED."""
        line, is_whole, _ = self.read(start, start + _USUAL_LINE_BYTES).partition(b"\n")
        if is_whole:
            return DAMAGED if b"\0" in line else line
        return next(self.lines(start, min(self.size, start + 1)), (start, DAMAGED))[1]


def _between_nuls(offset: int, line: bytes) -> list[tuple[int, bytes]]:
    return [
        (offset + match.start(), match[0])
        for match in (re.finditer(rb'\{"type"[^\0]*', line) if b"{" in line else ())
        if not (match.start() and line[match.start() - 1]) and match[0].rstrip().endswith(b"}")
    ]


@contextmanager
def opened(path: str) -> Iterator[LogReader]:
    with disk.open_regular(path) as file:
        yield LogReader(file.fileno())
