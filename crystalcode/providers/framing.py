"""Cuts a response body into payloads: server-sent events, JSON lines, or one plain document."""

from __future__ import annotations

from crystalcode.base.record import Record
from crystalcode.providers.errors import ProviderError

MAX_LINE_BYTES = 16 * 1024 * 1024
_BOM = b"\xef\xbb\xbf"


class Frame(Record):
    event: bytes
    data: bytes


def _check_size(size: int) -> None:
    if size > MAX_LINE_BYTES:
        raise ProviderError(
            f"The server sent a stream line of more than {MAX_LINE_BYTES >> 20} MiB, which is refused. "
            "Check that the address is that of a model server."
        )


class Lines:
    """Splits on bytes, because text splitting also breaks at U+2028, which JSON strings may hold."""

    def __init__(self) -> None:
        self._open = bytearray()
        self._after_cr = False
        self._first = True

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        unseen = chunk.removeprefix(b"\n") if self._after_cr else chunk  # A CRLF may span two chunks.
        self._after_cr = chunk.endswith(b"\r")
        *lines, rest = unseen.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines:
            lines[0] = self.flush(lines[0])
            _check_size(max(map(len, lines)))
        self._open += rest
        _check_size(len(self._open))
        return lines

    def flush(self, end: bytes = b"") -> bytes:
        line = bytes(self._open) + end
        self._open.clear()
        if self._first:
            line, self._first = line.removeprefix(_BOM), False
        return line


class Framer:
    """Whatever is not part of the stream, such as an error document in its place, gathers in `stray`."""

    def __init__(self, json_lines: bool = False) -> None:
        self.stray = bytearray()
        self.last_id = b""  # Of the last whole event: where a broken stream can be taken up again.
        self.retry_seconds: float | None = None
        self._id = b""
        self._json_lines = json_lines
        self._lines = Lines()
        self._event = b""
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[Frame]:
        return self._frames(self._lines.feed(chunk))

    def flush(self) -> list[Frame]:
        """The frames that are left at the end: a last event may lack its blank line."""
        return self._frames([self._lines.flush(), b""])

    def _frames(self, lines: list[bytes]) -> list[Frame]:
        frames = []
        for line in lines:
            if self._json_lines and line.startswith(b"{") and line.rstrip().endswith(b"}"):
                frames.append(Frame(b"", line))
            elif not line:
                if self._data.strip():
                    frames.append(Frame(self._event, bytes(self._data[:-1])))
                self._event = b""
                self._data.clear()
                self.last_id = self._id
            elif line.startswith(b"data:"):
                self._data += line.removeprefix(b"data:").removeprefix(b" ") + b"\n"
                _check_size(len(self._data))
            elif line.startswith(b"event:"):
                self._event = line.removeprefix(b"event:").strip()
            elif line.startswith(b"id:"):
                self._id = line.removeprefix(b"id:").strip()
            elif line.startswith(b"retry:"):
                if (milliseconds := line.removeprefix(b"retry:").strip()).isdigit():
                    self.retry_seconds = float(milliseconds) / 1000
            elif not line.startswith(b":"):
                self.stray += line + b"\n"
                _check_size(len(self.stray))
        return frames
