"""The one place that speaks HTTP.

A helper thread does the blocking work and hands chunks over a queue, so that cancelling is instant
in every phase, name lookup and connecting included. Shutting the socket down then frees that thread
and tells the server to stop.
"""

from __future__ import annotations

import os
import select
import socket
import ssl
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Any, cast
from urllib.parse import urlsplit

from crystalcode.base import threads
from crystalcode.conversation import Cancel
from crystalcode.providers import errors, gathering, network
from crystalcode.providers.deferring import deferred
from crystalcode.providers.errors import ProviderError

# Keeps httpx from importing click, rich and pygments for a command line that we never run.
sys.modules["httpx._main"] = None  # type: ignore[assignment]
try:
    # httpcore, its lower half, would otherwise load at the first request. The rest are seldom used.
    with deferred("anyio", "certifi", "hashlib", "idna", "mimetypes", "shutil", "traceback"):
        import httpcore
        import httpx
finally:
    del sys.modules["httpx._main"]

Response = httpx.Response
MAX_RESPONSE_BYTES = 128 * 1024 * 1024
MAX_ERROR_BYTES = 256 * 1024
CONNECT_SECONDS = 30
KEEP_ALIVE_SECONDS = 900
_PROBE_SECONDS = 60  # Routers forget a connection that is silent for a few minutes.
_PROBE_OPTION = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE  # type: ignore[attr-defined]
_DRAIN_SECONDS = 0.25
_DRAIN_CHUNKS = 8
_HEADERS = {"User-Agent": "Crystal Code", "Accept-Encoding": "identity", "Content-Type": "application/json"}
Headers = Mapping[str, "str | None"]  # None removes one.
_Gate = SimpleQueue[bytes | None]  # A request that was begun early waits for its content from here.
_parsed = lru_cache(8)(httpx.URL)  # Every round goes to the same address.


class Link:
    """One connection, kept between requests, that any thread can cut."""

    def __init__(self, url: str, proxy: str | None) -> None:
        secure_proxy = (proxy or "").startswith("https:")
        context = network.tls_context(url.startswith("https:") or secure_proxy)
        proxy_context = context if secure_proxy else None
        try:
            with deferred("certifi"):  # httpx imports it even when given a context.
                self.pool = httpx.HTTPTransport(
                    verify=context,
                    proxy=httpx.Proxy(proxy, ssl_context=proxy_context) if proxy else None,
                    limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
                    socket_options=[
                        (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
                        (socket.IPPROTO_TCP, _PROBE_OPTION, _PROBE_SECONDS),
                    ],
                )
        except ImportError:
            raise ProviderError("A SOCKS proxy needs one more package: pip install socksio") from None
        except (ValueError, httpx.InvalidURL):
            raise ProviderError(
                "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an address like http://proxy.example:3128."
            ) from None
        self.is_cut = False
        self.has_connected = False
        self.used_at = time.monotonic()
        self.held: _Gate | None = None
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def request(self, method: str, url: str, headers: Headers, content: bytes | None) -> httpx.Request:
        latest = {name.lower(): (name, value) for name, value in (*_HEADERS.items(), *headers.items())}
        return httpx.Request(
            method,
            _parsed(url),
            headers={name: value for name, value in latest.values() if value is not None},
            content=content,
            extensions={"timeout": {"connect": CONNECT_SECONDS}, "trace": self.trace},
        )

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            self.has_connected = True
            with self._lock:
                if self._socket:
                    self._socket.close()
                # A duplicate, because starting TLS detaches the original.
                self._socket = info["return_value"].get_extra_info("socket").dup()
            if self.is_cut:
                self.cut()
        elif self.held and event.endswith("send_request_headers.started"):
            self._fill(info["request"], self.held)

    def _fill(self, request: httpcore.Request, held: _Gate) -> None:
        """Gives a held request its content, once the connection stands through any proxy and TLS."""
        if request.method == b"CONNECT":
            return
        content, self.held = held.get(), None
        if content is None:
            raise ProviderError("The connection was not needed.", retryable=True)
        others = [pair for pair in request.headers if pair[0].lower() != b"content-length"]
        request.headers, request.stream = [*others, (b"Content-Length", b"%d" % len(content))], [content]

    def is_alive(self) -> bool:
        """Whether the connection can still be used, or is still being opened."""
        if self.is_cut or time.monotonic() - self.used_at > KEEP_ALIVE_SECONDS:
            return False
        with self._lock:
            if self._socket is None:
                return True
            # Data alone is no sign of an end: a TLS server sends session tickets unasked.
            poll = select.poll()
            poll.register(self._socket, getattr(select, "POLLRDHUP", select.POLLHUP))
            return not poll.poll(0)

    def cut(self) -> None:
        self.is_cut = True
        if held := self.held:
            held.put(None)
        with self._lock:
            if self._socket:
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                self._socket.close()
                self._socket = None

    def close(self) -> None:
        self.cut()
        self.pool.close()


class Body:
    """A response's chunks, as they arrive."""

    def __init__(self, silence_seconds: float | None, origin: str) -> None:
        self.arrivals: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        self.complete = False
        self._silence_seconds = silence_seconds
        self.cancel = Cancel()
        self._origin = origin

    def __iter__(self) -> Iterator[bytes]:
        while not self.complete:
            try:
                arrival = self.arrivals.get(timeout=self._silence_seconds)
            except Empty:
                raise ProviderError(
                    f"{self._origin} sent nothing for {self._silence_seconds:g} seconds. "
                    "For a slow model, raise modelTimeoutSeconds in config.json.",
                    retryable=True,
                ) from None
            self.cancel.check()
            if isinstance(arrival, Exception):
                raise arrival
            if arrival is None:
                self.complete = True
            else:
                yield arrival

    def drain(self) -> None:
        """Reads the bytes after the end marker, so that the connection can be used again."""
        if self.complete:
            return
        with suppress(Empty):
            for _ in range(_DRAIN_CHUNKS):
                arrival = self.arrivals.get(timeout=_DRAIN_SECONDS)
                if not isinstance(arrival, bytes):
                    self.complete = arrival is None and not self.cancel.reason
                    return


class Transport:
    def __init__(self, base_url: str, silence_seconds: float | None = None) -> None:
        parts = urlsplit(base_url)
        self._base = network.shown(base_url).rstrip("/")
        self._origin = parts.netloc.rpartition("@")[2]
        self._query = parts.query
        credentials = network.basic_credentials(base_url)
        self._headers = {"Authorization": f"Basic {credentials}"} if parts.username else {}
        self._silence_seconds = silence_seconds
        self._proxy = network.proxy_for(base_url, os.environ)
        self._link: Link | None = None
        self._early: tuple[str, _Gate, Body] | None = None  # Its path, gate and answer.
        self._lock = threading.RLock()
        self._is_busy = False

    def url(self, path: str) -> str:
        return f"{self._base}/{path}"

    @property
    def is_connected(self) -> bool:
        return self._is_busy or bool((link := self._link) and link.is_alive())

    def connect(self, path: str, headers: Headers) -> None:
        """Begins a POST and holds it before its first byte, so that `open` finds the connection ready."""
        with self._lock:
            if not self.is_connected:
                self.close()
                gate = _Gate()
                self._early = path, gate, self._begin(path, headers, b"", gate)

    @contextmanager
    def open(self, path: str, headers: Headers, content: bytes | None, cancel: Cancel) -> Iterator[Body]:
        """POSTs `content`, or GETs without it. Reading the body raises ProviderError or Cancelled."""
        cancel.check()
        with self._lock:
            early, self._early = self._early, None
            if not self.is_connected or (early and early[0] != path):
                early = None
                self.close()
            body = early[2] if early else self._begin(path, headers, content)
            if early:
                early[1].put(content)
            body.cancel, self._is_busy = cancel, True
        try:
            with cancel.waking(lambda: body.arrivals.put(None)):
                yield body
                body.drain()
        finally:
            if not body.complete:
                self.close()
            elif link := self._link:
                link.used_at = time.monotonic()
            self._is_busy = False

    def _begin(self, path: str, headers: Headers, content: bytes | None, gate: _Gate | None = None) -> Body:
        url = self.url(path)
        if self._query:
            url += ("&" if "?" in path else "?") + self._query
        link = self._link or Link(self._base, self._proxy)
        try:
            request = link.request(
                "GET" if content is None else "POST", url, {**self._headers, **headers}, content
            )
        except (httpx.InvalidURL, UnicodeError):
            raise ProviderError(f"No request can be made to {self._base}. Check its settings.") from None
        body, link.held = Body(self._silence_seconds, self._origin), gate
        threads.start(self._fetch, link, request, body)
        self._link = link
        return body

    def release(self) -> None:
        """Closes the connection if it was opened early and is still unused."""
        with self._lock:
            if self._early:
                self.close()

    def close(self) -> None:
        with self._lock:
            link, self._link, self._early = self._link, None, None
        if link:
            link.close()

    def _fetch(self, link: Link, request: httpx.Request, body: Body) -> None:
        try:
            with closing(link.pool.handle_request(request)) as response:
                self._relay(response, body)
            body.arrivals.put(None)
        except Exception as error:
            link.is_cut = True
            known = error if isinstance(error, ProviderError) else fault(error, self._origin, self._proxy)
            body.arrivals.put(known)

    def _relay(self, response: httpx.Response, body: Body) -> None:
        if not response.is_success:
            text = b""
            with suppress(httpx.HTTPError):  # The status says enough if the body is cut short.
                for chunk in response.iter_bytes():
                    if len(text := text + chunk) > MAX_ERROR_BYTES:
                        text = text[:MAX_ERROR_BYTES]
                        break
            if response.has_redirect_location:  # Following it would hand the key to another address.
                text = f"The address has moved to {network.shown(response.headers['location'])}.".encode()
            raise errors.from_response(response.status_code, response.headers, text)
        size, encoded = 0, "content-encoding" in response.headers  # Though we ask for none.
        with gathering.batched(response.extensions["network_stream"], body.arrivals.put) as take:
            for chunk in response.iter_bytes() if encoded else cast(httpx.SyncByteStream, response.stream):
                if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                    raise ProviderError(
                        f"The response grew past {MAX_RESPONSE_BYTES >> 20} MiB, which is refused. "
                        "Set maxTokens for this model."
                    )
                take(chunk)


def fault(error: Exception, origin: str, proxy: str | None) -> ProviderError:
    where = origin + (f" through {network.shown(proxy)}" if proxy else "")
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return ProviderError(
            f"The certificate of {where} is not trusted: {cause.verify_message}. "
            "If your organisation signs its own, set SSL_CERT_FILE to its authority's PEM file."
        )
    detail = str(error) or type(error).__name__
    if isinstance(error, httpx.ProxyError):
        return ProviderError(
            f"The proxy refused the way to {where}: {detail}. Check HTTPS_PROXY and NO_PROXY.",
            retryable=detail.startswith("5"),
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        advice = "Check the address, and that the server is running."
        return ProviderError(f"Cannot reach {where}: {detail}. {advice}", retryable="SSL" not in detail)
    return ProviderError(
        f"The connection to {where} broke: {detail}",
        retryable=isinstance(error, httpx.TransportError | OSError),
    )
