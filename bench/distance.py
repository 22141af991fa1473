"""How soon a message reaches a provider that is far away, behind TLS."""

from __future__ import annotations

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median

import trustme

from bench.figures import Figure, staged_with
from tests.support.dialects import Say
from tests.support.product import Product
from tests.support.screen import open_screen
from tests.support.server import ModelServer

ONE_WAY_SECONDS = 0.05


def _deliver(sink: socket.socket, data: bytes) -> None:
    with suppress(OSError):  # The program may have ended meanwhile.
        sink.sendall(data)


def _carry(source: socket.socket, sink: socket.socket) -> None:
    """Each piece leaves on its own timer, a little after the last, so delays overlap as on a real link."""
    due = 0.0
    with suppress(OSError):
        while data := source.recv(1 << 16):
            due = max(due + 0.001, time.monotonic() + ONE_WAY_SECONDS)
            threading.Timer(due - time.monotonic(), _deliver, [sink, data]).start()


@contextmanager
def _distant(address: tuple[str, int]) -> Iterator[int]:
    """A port that leads to the address."""

    def serve() -> None:
        with suppress(OSError):
            while near := listener.accept()[0]:
                time.sleep(2 * ONE_WAY_SECONDS)  # TCP's own handshake.
                far = socket.create_connection(address)
                far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


@contextmanager
def staged_far_away() -> Iterator[Product]:
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ModelServer(tls=context, strict=False) as server, _distant(server.server_address) as port:
        server.origin = f"https://127.0.0.1:{port}"
        with staged_with(server) as product:
            product.env["SSL_CERT_FILE"] = str(product.user / "ca.pem")
            authority.cert_pem.write_to_path(product.env["SSL_CERT_FILE"])
            yield product


def measure() -> Iterator[Figure]:
    delays = []
    with staged_far_away() as product:
        product.server.otherwise = Say("Arrived.")
        for _ in range(5):
            with open_screen(product) as terminal:
                terminal.type("explain it")
                terminal.watch(1.5)
                sent = time.monotonic()
                terminal.type("enter")
                terminal.wait_for("Arrived.")
                delays.append(1000 * (product.server.requests[-1].arrived - sent))
    yield Figure("From Enter until the first message is at a provider 50 ms away", median(delays), "ms", 80)
