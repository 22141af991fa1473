"""The socket by which a new terminal comes in, from both sides.

The session speaks first: `crystal <version>`, or `refused <why>`. Only then does the caller send its
three standard streams with `attach <name=value...>`, and get `welcome` or `refused <why>`.
"""

from __future__ import annotations

import os
import signal
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.terminal import detect
from crystalcode.terminal.attach import variables
from crystalcode.terminal.attach.channel import Channel, decode, encode
from display.screen.capabilities import Capabilities

VERSION = "1"
MAX_GREETING_SECONDS = 5.0
MAX_GREETING_BYTES = 1 << 16
_RETRY_SECONDS = 1.0
_CREDENTIALS = struct.Struct("iII")  # Process, user, group.
_NOT_AN_OUTSIDER = (
    "A process that a session started cannot attach, since it could then answer approvals. "
    "Attach from a terminal of your own."
)


class Arrival(Record):
    channel: Channel
    pid: int
    streams: list[int]
    environment: dict[str, str]
    capabilities: Capabilities


def _peer(connection: socket.socket) -> tuple[int, int]:
    """Its process and user, as the kernel vouches for them."""
    pid, user, _ = _CREDENTIALS.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    return pid, user


def _line(connection: socket.socket, start: bytes = b"") -> list[str]:
    """Reads one message, a byte at a time, since what follows it is the channel's."""
    line = bytearray(start)
    while not line.endswith(b"\n"):
        if len(line) > MAX_GREETING_BYTES or not (byte := connection.recv(1)):
            raise ConnectionError("It closed the connection")
        line += byte
    return decode(bytes(line[:-1]))


def _as_channel(connection: socket.socket) -> Channel:
    descriptor = connection.detach()
    return Channel(descriptor, descriptor)


class AttachSocket:
    def __init__(
        self, address: str, is_outsider: Callable[[int], bool], arrived: Callable[[Arrival], None]
    ) -> None:
        """Starts to listen. Both callbacks run on the socket's thread. Raises OSError."""
        self._is_outsider = is_outsider
        self._arrived = arrived
        self._shut = False
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address)
        self._listener.listen()
        threading.Thread(target=self._serve, daemon=True).start()

    def shut(self) -> None:
        self._shut = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        while not self._shut:
            try:
                connection = self._listener.accept()[0]
            except OSError:  # Out of descriptors, perhaps.
                time.sleep(_RETRY_SECONDS)
                continue
            with connection, suppress(OSError):
                connection.settimeout(MAX_GREETING_SECONDS / 2)  # Less than the next caller will wait.
                try:
                    self._arrived(self._admit(connection))
                except UserError as error:
                    connection.sendall(encode("refused", error))

    def _admit(self, connection: socket.socket) -> Arrival:
        pid, user = _peer(connection)
        if user != os.geteuid():
            raise UserError("That session is another user's. Log in as that user.")
        if not self._is_outsider(pid):
            raise UserError(_NOT_AN_OUTSIDER)
        connection.sendall(encode("crystal", VERSION))
        start, streams, _, _ = socket.recv_fds(connection, MAX_GREETING_BYTES, 3)
        try:
            for stream in streams:
                os.set_inheritable(stream, False)
            kind, *words = _line(connection, start)
            environment = {name: value for name, _, value in (word.partition("=") for word in words)}
            capabilities = detect.capabilities(environment)
            if not (
                kind == "attach" and len(streams) == 3 and os.isatty(streams[0]) and capabilities.addressable
            ):
                raise UserError("Attaching needs a terminal that can show the full screen.")
            connection.sendall(encode("welcome"))
        except BaseException:
            for stream in streams:
                os.close(stream)
            raise
        return Arrival(_as_channel(connection), pid, streams, environment, capabilities)


def is_open(address: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(MAX_GREETING_SECONDS)
        return connection.connect_ex(address) == 0


def hand_over(address: str) -> tuple[Channel, int]:
    """Hands this terminal over. Returns the channel and the session's process."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(MAX_GREETING_SECONDS)
        try:
            connection.connect(address)
            pid, user = _peer(connection)
            if user != os.geteuid():
                raise UserError("That socket is another user's, so it was not given this terminal.")
            if not pid:
                raise UserError("That session is in another container. Attach from inside it.")
            os.kill(pid, signal.SIGCONT)  # Ctrl+Z may have stopped it.
            if _answer(connection) != ["crystal", VERSION]:
                raise UserError(
                    "Another release of Crystal Code runs that session. Attach with that release."
                )
            hello = encode("attach", *(f"{name}={value}" for name, value in variables.own().items()))
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])  # Until the front can relay it.
            socket.send_fds(connection, [hello], [0, 1, 2])
            _answer(connection)
        except OSError as error:
            raise UserError(f"The session does not answer: {reason(error)}. Try again.") from None
        return _as_channel(connection), pid


def _answer(connection: socket.socket) -> list[str]:
    words = _line(connection)
    if words[0] == "refused":
        raise UserError(" ".join(words[1:]))
    return words
