"""Lets the user's browser reach a server that listens on the sandbox's own loopback."""

from __future__ import annotations

import errno
import selectors
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress

from crystalcode.base import threads

_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_CHUNK_BYTES = 1 << 16
_CONNECT_SECONDS = 5
_LOOK_SECONDS = 0.25


class Forwarder:
    """Listens on the user's loopback, and relays each connection to the same port inside."""

    def __init__(self, port: int, new_socket: Callable[[int], socket.socket]) -> None:
        """Raises OSError if the port cannot be had."""
        self._port, self._new_socket = port, new_socket
        self._listeners: list[socket.socket] = []
        for family, address in _LOOPBACKS.items():
            try:
                self._listeners.append(socket.create_server((address, port), family=family))
            except OSError as error:
                if family == socket.AF_INET or error.errno == errno.EADDRINUSE:  # IPv6 may be off.
                    self.close()
                    raise

    def serve(self, is_wanted: Callable[[], bool]) -> None:
        """Relays on threads of its own, and closes the port once it is no longer wanted."""
        threads.start(self._accept, is_wanted)

    def _accept(self, is_wanted: Callable[[], bool]) -> None:
        with suppress(OSError, ValueError, RuntimeError), selectors.PollSelector() as selector:
            for listener in self._listeners:
                listener.setblocking(False)
                selector.register(listener, selectors.EVENT_READ, listener)
            while self._listeners and is_wanted():
                for key, _ in selector.select(_LOOK_SECONDS):
                    with suppress(BlockingIOError, ConnectionError):
                        threads.start(self._relay, key.data.accept()[0])
        self.close()

    def _relay(self, outer: socket.socket) -> None:
        with outer, ExitStack() as stack:
            for family, address in _LOOPBACKS.items():  # `localhost` means either to a server.
                with suppress(OSError, RuntimeError):
                    inner = stack.enter_context(self._new_socket(family))
                    inner.settimeout(_CONNECT_SECONDS)
                    inner.connect((address, self._port))
                    for end in (inner, outer):
                        end.settimeout(None)
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    back = threads.start(_copy, inner, outer)
                    _copy(outer, inner)
                    back.join()
                    return

    def close(self) -> None:
        listeners, self._listeners = self._listeners, []
        for listener in listeners:
            with suppress(OSError):  # This frees the port at once, though a thread still waits on it.
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()


def _copy(source: socket.socket, target: socket.socket) -> None:
    how = socket.SHUT_RDWR  # After a reset, the other direction must not wait either.
    with suppress(OSError):
        while chunk := source.recv(_CHUNK_BYTES):
            target.sendall(chunk)
        how = socket.SHUT_WR
    with suppress(OSError):
        target.shutdown(how)
