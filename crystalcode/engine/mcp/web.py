"""What both remote transports stand on: HTTP requests on threads of their own, which can be cut."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from urllib.parse import urljoin, urlsplit

from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.mcp import messages
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.messages import Refusal
from crystalcode.engine.mcp.oauth import challenge
from crystalcode.engine.mcp.oauth.bearer import Bearer
from crystalcode.engine.mcp.oauth.store import Store
from crystalcode.engine.mcp.quoting import quoted
from crystalcode.providers import network
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.framing import Frame, Framer
from crystalcode.providers.transport import MAX_ERROR_BYTES, Link, Response, fault

EVENTS = "text/event-stream"
ACCEPT = {"Accept": f"application/json, {EVENTS}"}
GREETING_SECONDS = 5  # How long a request waits for the handshake's last message to be sent.
HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
HEADER_VALUE = re.compile(r"[\t -~]*")
_MAX_REDIRECTS = 5
_MAX_IDLE_LINKS = 4
_MAX_JOBS = 256  # A flood of pings must not become a flood of threads.
_ADVICE = {
    401: "Put a valid token in its `headers`, as in Authorization: Bearer <token>.",
    403: "Check that your account, or the token in its `headers`, has the rights for this.",
    404: "Check the path of its url.",
    405: "Check its url and type.",
    429: "Try again later.",
}


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def uses_oauth(address: Address) -> bool:
    """Whether requests carry a saved token. An entry with an Authorization of its own gets no other."""
    has_own = "authorization" in map(str.lower, address.headers) or network.basic_credentials(address.url)
    return address.oauth.is_on and not has_own


def is_stream(response: Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").lower().startswith(EVENTS)


def read(response: Response, most_bytes: int = MAX_ERROR_BYTES) -> bytes:
    """The body, or a start of it that is longer than `most_bytes`."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > most_bytes:
            break
    return bytes(body)


def frames(response: Response, framer: Framer) -> Iterator[Frame]:
    try:
        for chunk in response.iter_bytes():
            yield from framer.feed(chunk)
            framer.stray.clear()
        whole_id = framer.last_id
        yield from framer.flush()
        framer.last_id = whole_id  # An event without its blank line may have been cut short.
    except ProviderError:
        raise McpError(messages.TOO_LARGE) from None


class Broken(McpError):
    """The network failed, which may pass."""


class Web:
    def __init__(self, address: Address) -> None:
        try:
            self._origin = _origin(address.url)
        except ValueError:
            self._origin = ("", None, 0)
        if self._origin[0] not in ("http", "https") or not self._origin[1]:
            raise McpError("The url is not an address like https://example.com/mcp. Correct it.")
        parts = urlsplit(address.url)
        self.host = parts.netloc.rpartition("@")[2]  # Some services keep the key in the path.
        self.url = parts._replace(netloc=self.host, fragment="").geturl()
        credentials = network.basic_credentials(address.url)
        self._headers = {"Authorization": f"Basic {credentials}"} if credentials else {}
        for name, value in address.headers.items():
            if not HEADER_NAME.fullmatch(name):
                raise McpError("A name in `headers` is not a header name. Write it without spaces or colons.")
            if not HEADER_VALUE.fullmatch(value.strip()):
                raise McpError(f"The header {name} holds a line break or a non-ASCII character. Remove it.")
            self._headers[name.title()] = value.strip()
        self._address = address
        home = address.oauth.home
        self._bearer = Bearer(Store(home, address), address) if home and uses_oauth(address) else None
        self._proxy = network.proxy_for(self.url, os.environ)
        self._idle: list[Link] = []
        self._jobs: dict[threading.Thread, Cancel] = {}
        self._closed = False
        self._lock = threading.Lock()

    def spawn(
        self, work: Callable[[Cancel], object], failed: Callable[[McpError], object] = lambda _: None
    ) -> Cancel:
        """Runs `work` until it ends, the returned value is set, or all is closed."""
        stop = Cancel()

        def run() -> None:
            try:
                work(stop)
            except Cancelled:
                pass
            except McpError as error:
                failed(error)

        thread = threading.Thread(target=run, name="mcp", daemon=True)
        with self._lock:
            self._jobs = {other: its for other, its in self._jobs.items() if other.is_alive()}
            if len(self._jobs) >= _MAX_JOBS:
                raise McpError(f"Too many requests to {self.host} are unanswered. Use /mcp reload.")
            if not self._closed:
                self._jobs[thread] = stop
                thread.start()
        return stop

    def resolve(self, base: str, reference: str) -> str:
        """The full address of a reference. Refuses another origin, which would be handed the headers."""
        with suppress(ValueError):
            if _origin(url := urljoin(base, reference)) == self._origin:
                return url
        target = quoted(re.sub(r"[^/]*@|[?#].*", "", reference), self._address, 200)
        raise McpError(
            f"{self.host} points to {target}, another origin, which is not followed. "
            "If you trust that address, make it the server's url."
        )

    @contextmanager
    def open(
        self, method: str, url: str, headers: Mapping[str, str], content: bytes | None, stop: Cancel
    ) -> Iterator[Response]:
        """Sends a request. Raises only McpError or Cancelled, also for faults in reading the response.

        One that is refused for its token has not run, so it is sent once more if there is a newer token.
        """
        if not (bearer := self._bearer):
            with self._open(method, url, headers, content, stop) as response:
                yield response
            return
        sign_in = bearer.current(stop)
        for is_last in (False, True):
            token = {"Authorization": f"Bearer {sign_in.access_token}"} if sign_in.access_token else {}
            with self._open(method, url, {**headers, **token}, content, stop) as response:
                status = response.status_code
                demand = challenge.parse(response.headers.get("www-authenticate", ""))
                if not (status == 401 or (status == 403 and demand and (demand.wants_scope or not token))):
                    yield response
                    return
            if is_last or status == 403:
                break
            stale, sign_in = sign_in, bearer.renewed(sign_in, stop)
            if sign_in == stale or not sign_in.access_token:
                break
        raise bearer.refusal(sign_in, status, demand, stop)

    @contextmanager
    def _open(
        self, method: str, url: str, headers: Mapping[str, str], content: bytes | None, stop: Cancel
    ) -> Iterator[Response]:
        merged = self._headers | {name.title(): value for name, value in headers.items()}
        redirects = (301, 302, 303, 307, 308) if method == "GET" else (307, 308)
        try:
            for _ in range(_MAX_REDIRECTS):
                with self._link(stop) as link:
                    request = link.request(method, url, merged, content)
                    with closing(link.pool.handle_request(request)) as response:
                        if response.has_redirect_location:
                            url = self.resolve(url, response.headers["location"])
                        if not response.has_redirect_location or response.status_code not in redirects:
                            yield response
                            stop.check()  # Being cut can look like a clean end.
                            return
            raise McpError(f"{self.host} redirects too many times. Check the server's url.")
        except Exception as error:
            stop.check()
            if isinstance(error, McpError):
                raise
            if isinstance(error, ProviderError):
                raise McpError(str(error)) from None
            said = str(fault(error, self.host, self._proxy))
            advice = "" if said.endswith(("running.", "file.", "NO_PROXY.")) else " Check that it is running."
            raise Broken(f"{quoted(said, self._address)}.{advice}") from None

    def refusal(self, status: int, body: bytes) -> Refusal:
        is_page = body.lstrip().startswith(b"<")
        said = "" if is_page else quoted(body, self._address, 300)
        advice = _ADVICE.get(status, "Try again later." if status >= 500 else "Check its url and headers.")
        return Refusal(f"{self.host} answered HTTP {status}{said and ': '}{said}. {advice}", status=status)

    def close(self, farewell: Callable[[Cancel], object] | None = None) -> None:
        if farewell:
            done = threading.Event()

            def take_leave(stop: Cancel) -> None:
                try:
                    farewell(stop)
                finally:
                    done.set()

            with suppress(McpError):
                self.spawn(take_leave)
                done.wait(1)
        with self._lock:
            self._closed = True
            jobs, idle, self._idle = dict(self._jobs), self._idle, []
        for stop in jobs.values():
            stop.set()
        for link in idle:
            link.close()
        if self._bearer:
            self._bearer.finish()
        deadline = time.monotonic() + 0.5  # Looking a name up and connecting cannot be cut.
        for thread in jobs.keys() - {threading.current_thread()}:
            thread.join(max(0, deadline - time.monotonic()))

    @contextmanager
    def _link(self, stop: Cancel) -> Iterator[Link]:
        stop.check()
        with self._lock:
            kept = self._idle.pop() if self._idle else None
        link = kept or Link(self.url, self._proxy)
        try:
            with stop.waking(link.cut):
                yield link
        finally:
            with self._lock:
                if stop.reason or self._closed or len(self._idle) >= _MAX_IDLE_LINKS:
                    link.close()
                else:
                    self._idle.append(link)
