"""One request, sent to an address that was checked, within a size and a time.

A thread does the blocking work, so that neither a name lookup nor a silent server delays a cancel.
"""

from __future__ import annotations

import gzip
import io
import os
import re
import socket
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing
from queue import Empty, SimpleQueue

from crystalcode.base import threads
from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.web import addresses, content
from crystalcode.engine.web.addresses import Url
from crystalcode.providers import network, transport
from crystalcode.providers.errors import ProviderError

MAX_PAGE_BYTES = 5 * 1024 * 1024
_NEXT_ADDRESS_SECONDS = 4  # A network that drops IPv6 must not use up the whole time.
_REDIRECTS = (301, 302, 303, 307, 308)
_INTERNAL_NAME = r"[^.]+|.*\.(internal|local|localdomain|lan|corp|home|arpa)"
_HEADERS = {
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
    "Content-Type": None,
}


class HttpReply(Record):
    status: int
    location: str = ""  # Of a redirect.
    content_type: str = ""
    body: bytes = b""
    is_cut: bool = False


def _require_public(url: Url, found: list[str]) -> None:
    """An address that the URL itself states has been approved as such."""
    for address in () if url.stated_addresses else found:
        if addresses.reach(address) != "public":
            raise ToolError(
                f"Refused: {url.host} resolves to {address}, which is not a public address. "
                "Do not work around this; tell the user."
            )


class HttpRequest(Record):
    headers: Mapping[str, str]
    content: bytes | None  # With content, it is a POST.
    check: Callable[[Url, list[str]], None]  # Raises ToolError unless the host's addresses may be used.


_PAGE = HttpRequest({}, None, _require_public)


def send(url: Url, seconds: float, cancel: Cancel, request: HttpRequest = _PAGE) -> HttpReply | None:
    """The server's reply, or None if it was not whole in time. Raises ToolError or Cancelled."""
    cancel.check()
    download = _Download(url, request)
    threads.start(download.run)
    try:
        with cancel.waking(lambda: download.outcome.put(Cancelled())):
            outcome = download.outcome.get(timeout=max(0, seconds))
    except Empty:
        return None
    finally:
        download.abandon()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _addresses_of(url: Url, has_proxy: bool) -> list[str]:
    if url.stated_addresses:
        return url.stated_addresses
    try:
        found = [
            str(entry[4][0]) for entry in socket.getaddrinfo(url.host, url.port, type=socket.SOCK_STREAM)
        ]
    except OSError as error:
        # Behind a proxy, public names often resolve only there.
        if has_proxy and not re.fullmatch(_INTERNAL_NAME, url.host.removesuffix(".")):
            return []
        raise ToolError(f"Cannot find {url.host}: {error.strerror}. Check the name.") from None
    return list(dict.fromkeys(found))


class _Download:
    def __init__(self, url: Url, request: HttpRequest) -> None:
        self.outcome: SimpleQueue[HttpReply | Exception] = SimpleQueue()
        self._url = url
        self._request = request
        self._proxy = network.proxy_for(url.whole, os.environ)
        self._link: transport.Link | None = None
        self._is_abandoned = False

    def abandon(self) -> None:
        self._is_abandoned = True
        if link := self._link:
            link.cut()

    def run(self) -> None:
        try:
            self.outcome.put(self._from_any_address())
        except ToolError as error:
            self.outcome.put(error)
        except Exception as error:
            if not isinstance(error, ProviderError):
                error = transport.fault(error, self._url.authority, self._proxy)
            self.outcome.put(ToolError(content.cleaned(error.message)))

    def _from_any_address(self) -> HttpReply:
        checked = _addresses_of(self._url, bool(self._proxy))
        self._request.check(self._url, checked)
        # A proxy is given the name, because its rules go by names.
        *earlier, last = [self._url.host] if self._proxy else checked
        for address in earlier:
            try:
                return self._from(address, _NEXT_ADDRESS_SECONDS)
            except Exception:
                if self._is_abandoned or not self._link or self._link.has_connected:
                    raise
        return self._from(last, transport.CONNECT_SECONDS)

    def _from(self, address: str, connect_seconds: float) -> HttpReply:
        url = self._url
        with closing(transport.Link(url.whole, self._proxy)) as link:
            self._link = link
            if self._is_abandoned:
                raise Cancelled
            headers = {**_HEADERS, **self._request.headers, "Host": url.authority}
            method = "GET" if self._request.content is None else "POST"
            request = link.request(method, url._replace(host=address).whole, headers, self._request.content)
            request.extensions["timeout"] = {"connect": connect_seconds}
            if not self._proxy:  # It would be taken for the name of a proxy that speaks TLS.
                request.extensions["sni_hostname"] = url.host.removesuffix(".")
            with closing(link.pool.handle_request(request)) as response:
                return _read(response)


def _read(response: transport.Response) -> HttpReply:
    status, content_type = response.status_code, response.headers.get("content-type", "")
    if status in _REDIRECTS and (location := response.headers.get("location")):
        return HttpReply(status, location)
    if response.is_success:
        content.refuse_binary(content_type)
    received = bytearray()
    for chunk in response.iter_raw():  # httpx would unpack a chunk whole, however large it became.
        received += chunk
        if len(received) > MAX_PAGE_BYTES:
            break
    body = _unpacked(bytes(received), response.headers.get("content-encoding", "").lower())
    return HttpReply(status, "", content_type, body[:MAX_PAGE_BYTES], len(body) > MAX_PAGE_BYTES)


def _unpacked(data: bytes, encoding: str) -> bytes:
    """At most one byte more than the limit is unpacked."""
    if encoding in ("br", "zstd", "deflate", "compress"):
        raise ToolError(f"The server sent the page packed as {encoding}, unasked. Try another source.")
    try:
        return (
            gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_PAGE_BYTES + 1) if "gzip" in encoding else data
        )
    except (OSError, EOFError, zlib.error):
        raise ToolError("The server sent damaged gzip data. Try again, or try another source.") from None
