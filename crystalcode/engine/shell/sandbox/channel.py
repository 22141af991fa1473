"""Messages between a session and its sandbox helper: a plain value, with open descriptors beside it."""

from __future__ import annotations

import marshal
import os
import socket
from collections.abc import Sequence
from typing import Any

_LENGTH_BYTES = 4
_MOST_DESCRIPTORS = 8


def send(link: socket.socket, value: Any, descriptors: Sequence[int] = ()) -> None:
    data = marshal.dumps(value)
    socket.send_fds(link, [len(data).to_bytes(_LENGTH_BYTES, "big")], descriptors)
    link.sendall(data)


def receive(link: socket.socket) -> tuple[Any, list[int]]:
    """The next value and its descriptors. Raises ConnectionError when the other side has gone."""
    head, descriptors, _, _ = socket.recv_fds(link, _LENGTH_BYTES, _MOST_DESCRIPTORS)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    data, length = bytearray(), int.from_bytes(head, "big")
    while len(data) < length and (chunk := link.recv(length - len(data))):
        data += chunk
    if not length or len(data) < length:
        raise ConnectionError("the sandbox's helper has ended")
    return marshal.loads(data), descriptors
