"""Messages between a session and its front. Each is a line of words, in hexadecimal so that any will do.

To the session: a kind of signal; `resumed` after a stop; `ran <code>` or `ran "" <why not>`.
To the front: `session <id>`; `modes <undo> <tty settings>`; `stop`; `run <argv...>`;
`leave <answers due> <why>` when the session goes on without it; `exit <code>`.
"""

from __future__ import annotations

import os
from contextlib import suppress


def encode(*words: object) -> bytes:
    return " ".join(os.fsencode(str(word)).hex() for word in words).encode() + b"\n"


def decode(line: bytes) -> list[str]:
    try:
        return [os.fsdecode(bytes.fromhex(word.decode())) for word in line.split(b" ")]
    except ValueError:
        return [""]


class Channel:
    """Sends and receives messages. It never blocks, since the other end may be stopped."""

    def __init__(self, reader: int, writer: int) -> None:
        self.reader = reader
        self.ended = False
        self._writer = writer
        self._unread = b""
        os.set_blocking(reader, False)
        os.set_blocking(writer, False)

    def send(self, *words: object) -> None:
        with suppress(OSError):  # That the other end has gone is found out by reading.
            os.write(self._writer, encode(*words))

    def receive(self) -> list[list[str]]:
        try:
            data = os.read(self.reader, 1 << 16)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        self.ended = not data
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [decode(line) for line in lines]

    def close(self) -> None:
        for descriptor in {self.reader, self._writer}:
            os.close(descriptor)
