"""One MCP server, over any transport and in any revision of the protocol.

The handshake is tried first and the stateless revision when that is refused. Older servers may crash
or stay silent at an unknown first request, and a server that speaks both ways often has tools that can
ask questions only in a session.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from crystalcode.conversation import Cancel, Json
from crystalcode.engine.mcp import messages, stateless
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.clock import Clock
from crystalcode.engine.mcp.messages import Channel, Expired, Refusal, member
from crystalcode.engine.mcp.oauth.challenge import SignInNeeded
from crystalcode.engine.mcp.peer import CLOSED, Caller, Elicit, Peer
from crystalcode.engine.mcp.quoting import quoted

# An empty `elicitation` means forms in every revision; some older servers reject the newer spelling.
_HELLO = {
    "protocolVersion": messages.HANDSHAKE_REVISIONS[0],
    "capabilities": {"roots": {}, "elicitation": {}},
    "clientInfo": stateless.CLIENT_INFO,
}
_OTHER_FORM_STATUSES = (400, 404, 405)
_SUBSCRIBING_SECONDS = 1


def _channel(kind: str, address: Address, peer: Peer) -> Channel:
    if kind == "stdio":
        from crystalcode.engine.mcp.stdio import Stdio

        return Stdio(address, peer)
    if kind == "sse":
        from crystalcode.engine.mcp.sse import Sse

        return Sse(address, peer)
    from crystalcode.engine.mcp.streamable import Streamable

    return Streamable(address, peer)


@contextmanager
def _only_a_try() -> Iterator[None]:
    """Ignores a failure, unless it shows that this way would work after a sign-in."""
    try:
        yield
    except McpError as error:
        if isinstance(error, SignInNeeded):
            raise


class Client:
    """Connects once. Its methods raise only McpError or Cancelled, and any thread may call them.

    `changed` and `note` run on the thread that reads from the server, so they must not wait for it.
    """

    def __init__(
        self, address: Address, root: str, changed: Callable[[], object], note: Callable[[str], object]
    ) -> None:
        self.capabilities: Json = {}
        self.revision = ""  # Once connected.
        folder = Path(root).absolute()
        self._roots = {"roots": [{"uri": folder.as_uri(), "name": folder.name}]}
        self._address = address
        self._changed = changed
        self._note = note
        self._peer: Peer | None = None
        self._threads: list[threading.Thread] = []
        self._handshakes = 0
        self._closed = Cancel()
        self._lock = threading.Lock()
        self._renewing = threading.Lock()

    @property
    def alive(self) -> bool:
        return bool(self.revision and self._peer and not self._peer.ending and not self._closed.reason)

    def connect(self, seconds: float, cancel: Cancel) -> None:
        cancel.check()
        try:
            self._negotiate(Caller(Clock(seconds), cancel))
        except BaseException:
            if self._peer:
                self._spawn(self._peer.close)  # A stubborn process must not hold up the caller.
            raise

    def listed(
        self, kind: Literal["tools", "resources", "prompts"], seconds: float, cancel: Cancel, most: int
    ) -> list[Json]:
        """The first `most` entries of one of the server's lists, from all its pages."""
        if self.capabilities.get(kind) in (None, False):
            return []
        caller = Caller(Clock(seconds), cancel)
        found: dict[object, Json] = {}  # By name, as a cursor that loops repeats a page.
        cursors: set[str] = set()
        params: Json = {}
        while len(found) < most:
            try:
                page = self._call(f"{kind}/list", params, caller)
            except Refusal as refusal:
                if refusal.code != messages.METHOD_NOT_FOUND:
                    raise
                break  # A server with only resource templates does this.
            entries = page.get(kind)
            for entry in entries if isinstance(entries, list) else ():
                if isinstance(entry, dict):
                    name = entry.get("uri" if kind == "resources" else "name")
                    found.setdefault(name if isinstance(name, str) else len(found), entry)
            cursor = page.get("nextCursor")
            if not isinstance(cursor, str) or cursor in cursors:
                break
            cursors.add(cursor)
            params = {"cursor": cursor}
        return [*found.values()][:most]

    def request(
        self, method: str, params: Json, seconds: float | None, cancel: Cancel, elicit: Elicit | None = None
    ) -> Json:
        """Sends a request and waits for its result. `elicit` runs on this thread, off the clock."""
        return self._call(method, params, Caller(Clock(seconds), cancel, elicit))

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        if self._peer:
            self._peer.close()
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(1)

    def _spawn(self, work: Callable[[], object]) -> bool:
        with self._lock:
            if self._closed.reason:
                return False
            thread = threading.Thread(target=work, name="mcp", daemon=True)
            thread.start()
            self._threads.append(thread)
            return True

    def _open(self, kind: str) -> Peer:
        channel = partial(_channel, kind, self._address)
        peer = Peer(self._address, self._roots, self._changed, self._note, channel)
        if self._peer:
            self._peer.close()
        with self._lock:
            if self._closed.reason:
                raise McpError(CLOSED)
            peer.channel.start()
            self._peer = peer
        return peer

    def _negotiate(self, caller: Caller) -> None:
        peer = self._open(self._address.kind)
        try:
            return self._shake_hands(peer, caller)
        except Refusal as error:
            if error.status and error.status not in _OTHER_FORM_STATUSES:
                raise
            refusal = error
        # Whatever else fails, the first refusal says most about a wrong address or a broken server.
        if self._address.kind != "sse":
            with _only_a_try():
                if self._discover(peer, caller):
                    return None
        if self._address.kind == "http" and refusal.status and refusal.code != messages.UNSUPPORTED_REVISION:
            with _only_a_try():
                return self._shake_hands(self._open("sse"), caller)
        raise refusal

    def _shake_hands(self, peer: Peer, caller: Caller) -> None:
        result = peer.call("initialize", _HELLO, caller)
        revision = result.get("protocolVersion")
        if revision not in messages.HANDSHAKE_REVISIONS:
            named = quoted(revision, self._address, 40) if isinstance(revision, str) else "unnamed"
            raise Refusal(
                f"The server speaks an unknown revision of MCP ({named}). Update it or Crystal Code."
            )
        peer.tell({"method": "notifications/initialized"})
        self.capabilities, self.revision = member(result, "capabilities"), result["protocolVersion"]
        self._handshakes += 1
        peer.is_established = True

    def _discover(self, peer: Peer, caller: Caller) -> bool:
        result = stateless.call(peer, "server/discover", {}, caller)
        revisions = result.get("supportedVersions")
        if not isinstance(revisions, list) or messages.STATELESS_REVISION not in revisions:
            return False
        self.capabilities = member(result, "capabilities")
        if news := stateless.wanted_news(self.capabilities):
            # A change between the first listing and the subscription would be missed.
            settled = threading.Event()
            if self._spawn(partial(stateless.subscribe, peer, news, settled, self._changed, self._closed)):
                waited = Clock(min(_SUBSCRIBING_SECONDS, caller.clock.seconds_left))
                while not settled.wait(0.02) and waited.seconds_left > 0:
                    caller.cancel.check()
        self.revision, peer.is_established = messages.STATELESS_REVISION, True
        return True

    def _call(self, method: str, params: Json, caller: Caller) -> Json:
        peer = self._peer
        if peer is None or not self.revision:
            raise McpError("The server is not connected. Connect with /mcp reload.")
        if self.revision == messages.STATELESS_REVISION:
            return stateless.call(peer, method, params, caller)
        handshakes = self._handshakes
        try:
            return peer.call(method, params, caller)
        except Expired:
            self._renew(peer, handshakes, caller)
        return peer.call(method, params, caller)

    def _renew(self, peer: Peer, handshakes: int, caller: Caller) -> None:
        """Starts a new session. Of the threads that find the old one gone, only the first does."""
        while not self._renewing.acquire(timeout=0.02):
            caller.cancel.check()
            if caller.clock.seconds_left <= 0:
                raise peer.late("initialize", caller.clock)
        try:
            if handshakes != self._handshakes:
                return
            self._shake_hands(peer, caller)
        finally:
            self._renewing.release()
        self._changed()  # It may have come back as another version.
