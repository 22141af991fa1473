"""Streamable HTTP: each message is a POST, answered with a JSON document or an event stream.

The revisions with a handshake add a session, a standing GET stream, and streams that can be taken up
again. The stateless one has none of these, and a request is cancelled by hanging up on it.
"""

from __future__ import annotations

import threading
from collections import deque
from contextlib import suppress
from functools import partial

from crystalcode.conversation import Cancel, Json
from crystalcode.engine.mcp import messages, web
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.messages import Expired, Refusal, member
from crystalcode.engine.mcp.peer import Peer
from crystalcode.engine.mcp.routing import Routing
from crystalcode.providers.framing import Framer
from crystalcode.providers.transport import Response

_SESSION, _REVISION = "Mcp-Session-Id", "Mcp-Protocol-Version"
MAX_RETRY_SECONDS = 3600  # Of the pause that a server asks for.
_OPENING_SECONDS = 0.5  # Some servers hold a stream's headers back until its first event.
_MAX_FAILED_RESUMES = 3
_MAX_LINGERING = 8
_MAX_DOUBLINGS = 6  # Of the half second's pause before the standing stream is opened again.


class _Stream:
    """Outlives the responses that carry it. The standing stream has no request."""

    def __init__(self, request: Json, session: dict[str, str]) -> None:
        self.method = request.get("method")
        self.number = messages.request_number(request)
        self.session = session  # As headers.
        self.answered = False
        self.last_id = ""
        self.retry_seconds = 1.0


class Streamable:
    def __init__(self, address: Address, peer: Peer) -> None:
        self._web = web.Web(address)
        self._peer = peer
        self._routing = Routing()
        self._stateless = False
        self._offered: dict[str, str] = {}  # The session of a handshake that is not finished.
        self._session: dict[str, str] = {}
        self._greeted = threading.Event()
        self._greeted.set()
        self._standing = Cancel()
        self._posts: dict[int, Cancel] = {}
        self._lingering: deque[Cancel] = deque()
        self._lock = threading.Lock()

    def start(self) -> None:
        """Nothing is opened before the first message."""

    def send(self, message: Json) -> None:
        content, number = messages.encode(message), messages.request_number(message)
        method = message.get("method")
        with self._lock:
            if number is not None:
                self._stateless = messages.META + "protocolVersion" in member(message["params"], "_meta")
                stream = _Stream(message, {} if method == "initialize" else self._session)
                headers = web.ACCEPT | stream.session
                if self._stateless:
                    headers |= self._routing.headers(message["method"], message["params"])
                    headers[_REVISION] = messages.STATELESS_REVISION
                work = partial(self._request, stream, headers, content, self._greeted)
                self._posts[number] = self._web.spawn(work, partial(self._peer.fail, number))
            elif method == "notifications/initialized":
                greeted = threading.Event()
                self._standing.set()
                self._standing = self._web.spawn(partial(self._greet, content, self._offered, greeted))
                self._session, self._greeted = self._offered, greeted
            elif not self._stateless:
                self._web.spawn(partial(self._tell, "POST", content, self._session or self._offered))

    def release(self, number: int, answered: bool) -> None:
        """An answered stream is read to its end so that its connection can be kept, but not all end."""
        with self._lock:
            stop = self._posts.pop(number, None)
            if stop and answered:
                self._lingering.append(stop)
                stop = self._lingering.popleft() if len(self._lingering) > _MAX_LINGERING else None
        if stop:
            stop.set()

    def evidence(self) -> str:
        return ""

    def close(self) -> None:
        with self._lock:
            session, self._session, self._offered = self._offered or self._session, {}, {}
        self._web.close(partial(self._tell, "DELETE", None, session) if _SESSION in session else None)

    def _tell(self, verb: str, content: bytes | None, session: dict[str, str], stop: Cancel) -> None:
        with self._web.open(verb, self._web.url, web.ACCEPT | session, content, stop) as response:
            if not web.is_stream(response):
                web.read(response)

    def _greet(self, content: bytes, session: dict[str, str], greeted: threading.Event, stop: Cancel) -> None:
        """Requests wait for the standing stream, because a server drops what it has nowhere to send."""
        timer = threading.Timer(_OPENING_SECONDS, greeted.set)
        timer.daemon = True
        try:
            self._tell("POST", content, session, stop)
            timer.start()
            self._stand(_Stream({}, session), greeted, stop)
        finally:
            greeted.set()
            timer.cancel()
            if timer.is_alive():
                timer.join()

    def _stand(self, stream: _Stream, opened: threading.Event, stop: Cancel) -> None:
        failures = 0
        while True:
            failures = min(failures + 1, _MAX_DOUBLINGS)
            try:
                self._get(stream, stop, opened)
                failures = 0
            except Refusal as refusal:
                if refusal.status < 500 and refusal.status not in (409, 429):
                    return  # The stream is optional.
            except web.Broken:
                pass
            except McpError:
                stream.last_id = ""  # Taking the stream up there would bring the same message again.
            opened.set()
            stop.sleep(max(stream.retry_seconds, 0.1, 2**failures / 2 if failures else 0))

    def _request(
        self, stream: _Stream, headers: dict[str, str], content: bytes, greeted: threading.Event, stop: Cancel
    ) -> None:
        greeted.wait(web.GREETING_SECONDS)
        try:
            with self._web.open("POST", self._web.url, headers, content, stop) as response:
                if not response.is_success:
                    self._refused(stream, response.status_code, web.read(response))
                    return
                if stream.method == "initialize" and _SESSION in response.headers:
                    stream.session = {_SESSION: response.headers[_SESSION]}
                self._read(stream, response)
        except web.Broken:
            if not stream.answered and not self._resumable(stream):
                raise
        failures = 0
        while not stream.answered and self._resumable(stream) and failures < _MAX_FAILED_RESUMES:
            stop.sleep(max(stream.retry_seconds, 0.02))
            failures += 1
            with suppress(web.Broken):
                self._get(stream, stop)
                failures = 0
        if not stream.answered:
            raise McpError(
                f"{self._web.host} ended its response without an answer to {stream.method}. "
                "Check that the url is that of a working MCP server."
            )

    def _resumable(self, stream: _Stream) -> bool:
        return bool(stream.last_id) and not self._stateless

    def _refused(self, stream: _Stream, status: int, body: bytes) -> None:
        # The protocol prescribes 404, but servers built on the JavaScript examples answer 400.
        if _SESSION in stream.session and (status == 404 or (status == 400 and b"session" in body.lower())):
            raise Expired(f"{self._web.host} keeps forgetting the session. Check the server.")
        errors = [message for message in messages.decode(body) if member(message, "error")]
        if not errors or status in (401, 403):
            raise self._web.refusal(status, body)
        self._peer.receive({"error": errors[0]["error"]}, stream.number, status)

    def _get(self, stream: _Stream, stop: Cancel, opened: threading.Event | None = None) -> None:
        headers = {"Accept": web.EVENTS} | stream.session
        if stream.last_id:
            headers["Last-Event-ID"] = stream.last_id
        with self._web.open("GET", self._web.url, headers, None, stop) as response:
            if not web.is_stream(response):
                raise self._web.refusal(response.status_code, web.read(response))
            if opened:
                opened.set()
            self._read(stream, response)

    def _read(self, stream: _Stream, response: Response) -> None:
        if not web.is_stream(response):
            body = web.read(response, messages.MAX_MESSAGE_BYTES)
            if len(body) > messages.MAX_MESSAGE_BYTES:
                raise McpError(messages.TOO_LARGE)
            self._deliver(stream, body)
            return
        framer = Framer()
        try:
            for event, data in web.frames(response, framer):
                if event in (b"", b"message"):
                    self._deliver(stream, data)
        finally:
            if framer.last_id and web.HEADER_VALUE.fullmatch(last_id := framer.last_id.decode("latin-1")):
                stream.last_id = last_id
            if framer.retry_seconds is not None:
                stream.retry_seconds = min(framer.retry_seconds, MAX_RETRY_SECONDS)

    def _deliver(self, stream: _Stream, data: bytes) -> None:
        for message in messages.decode(data):
            if "error" in message and message.get("id") is None:
                message["id"] = stream.number
            if messages.answers(message, stream.number):
                stream.answered = True
                result = member(message, "result")
                revision = result.get("protocolVersion")
                if stream.method == "initialize" and revision in messages.HANDSHAKE_REVISIONS:
                    self._offered = stream.session | {_REVISION: result["protocolVersion"]}
                elif stream.method == "tools/list" and self._stateless:
                    self._routing.learn(result)
            self._peer.receive(message, stream.number)
