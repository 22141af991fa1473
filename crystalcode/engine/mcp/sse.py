"""The HTTP+SSE transport of 2024: all that the server says comes down one stream, whose first event
names the address to post to. The session ends with that stream.
"""

from __future__ import annotations

import threading

from crystalcode.conversation import Cancel, Json
from crystalcode.engine.mcp import messages, web
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.oauth.challenge import SignInNeeded
from crystalcode.engine.mcp.peer import Peer
from crystalcode.providers.framing import Framer


class Sse:
    def __init__(self, address: Address, peer: Peer) -> None:
        self._web = web.Web(address)
        self._peer = peer
        self._endpoint = ""
        self._demand: SignInNeeded | None = None
        self._named = threading.Event()
        self._greeted = threading.Event()
        self._posts: dict[int, Cancel] = {}

    def start(self) -> None:
        self._web.spawn(self._listen, self._end)

    def send(self, message: Json) -> None:
        content, number = messages.encode(message), messages.request_number(message)

        def post(stop: Cancel) -> None:
            self._named.wait()
            if self._demand:
                raise self._demand
            if number is not None and message["method"] != "initialize":
                self._greeted.wait(web.GREETING_SECONDS)  # Each post has its own thread, and could overtake.
            try:
                if self._endpoint:
                    self._post(content, stop)
            finally:
                if message.get("method") == "notifications/initialized":
                    self._greeted.set()

        if number is None:
            self._web.spawn(post)
        else:
            self._posts[number] = self._web.spawn(post, lambda error: self._peer.fail(number, error))

    def release(self, number: int, answered: bool) -> None:
        if (stop := self._posts.pop(number, None)) and not answered:
            stop.set()

    def evidence(self) -> str:
        return "" if self._endpoint else " It named no address to post to; try the type http."

    def close(self) -> None:
        self._endpoint = ""
        self._named.set()
        self._greeted.set()
        self._web.close()

    def _end(self, error: McpError) -> None:
        if isinstance(error, SignInNeeded):  # It goes to the caller as it is, who can tell it from a fault.
            self._demand = error
            self._named.set()
            return
        self._peer.end(f"{error} Reconnect with /mcp reload." if self._endpoint else str(error))
        self.close()

    def _post(self, content: bytes, stop: Cancel) -> None:
        with self._web.open("POST", self._endpoint, {}, content, stop) as response:
            body = web.read(response)
            if not response.is_success:
                raise self._web.refusal(response.status_code, body)

    def _listen(self, stop: Cancel) -> None:
        with self._web.open("GET", self._web.url, {"Accept": web.EVENTS}, None, stop) as response:
            if not response.is_success:
                raise self._web.refusal(response.status_code, web.read(response))
            if not web.is_stream(response):
                raise McpError(f"{self._web.host} sent no event stream. Check the server's url and type.")
            for event, data in web.frames(response, Framer()):
                if event == b"endpoint":
                    reference = data.decode(errors="replace").strip()
                    self._endpoint = self._web.resolve(self._web.url, reference)
                    self._named.set()
                elif event in (b"", b"message"):
                    for message in messages.decode(data):
                        self._peer.receive(message)
        raise McpError(f"{self._web.host} ended its event stream." + self.evidence())
