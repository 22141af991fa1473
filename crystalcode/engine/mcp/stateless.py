"""The stateless revision: every request says who asks, and a server never sends a request of its own.

Instead it answers that input is required, and is asked again with that input. News of changed lists
comes only as the endless answer to a subscription.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from crystalcode import __version__
from crystalcode.conversation import Cancel, Cancelled, Json
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.clock import Clock
from crystalcode.engine.mcp.messages import META, STATELESS_REVISION, Refusal, member
from crystalcode.engine.mcp.peer import Caller, Peer, is_form

CLIENT_INFO = {"name": "crystal-code", "title": "Crystal Code", "version": __version__}
MAX_INPUT_ROUNDS = 20
_POLL_SECONDS = 0.1
_ENVELOPE = {
    META + "protocolVersion": STATELESS_REVISION,
    META + "clientInfo": CLIENT_INFO,
    META + "clientCapabilities": {"roots": {}, "elicitation": {"form": {}}},
}


def call(peer: Peer, method: str, params: Json, caller: Caller) -> Json:
    params = params | {"_meta": member(params, "_meta") | _ENVELOPE}
    supplied: Json = {}
    for _ in range(MAX_INPUT_ROUNDS):
        result = peer.call(method, params | supplied, caller)
        if result.get("resultType") != "input_required":
            return result
        supplied = {}
        if wanted := member(result, "inputRequests"):
            supplied["inputResponses"] = {key: _input(peer, wanted[key], caller) for key in wanted}
        else:
            caller.cancel.sleep(_POLL_SECONDS)
        if isinstance(state := result.get("requestState"), str):
            supplied["requestState"] = state
    raise McpError(
        f"The server asked for input to {method} {MAX_INPUT_ROUNDS} times over. Report it to its author."
    )


def _input(peer: Peer, request: object, caller: Caller) -> Json:
    caller.cancel.check()
    if isinstance(request, dict) and request.get("method") == "roots/list":
        return peer.roots
    if isinstance(request, dict) and is_form(request):
        return caller.ask(member(request, "params"))
    raise McpError("The server needs input other than a form or roots, such as sampling. Use another tool.")


def wanted_news(capabilities: Json) -> Json:
    kinds = ("tools", "prompts", "resources")
    return {f"{kind}ListChanged": True for kind in kinds if member(capabilities, kind).get("listChanged")}


def subscribe(peer: Peer, news: Json, settled: Event, changed: Callable[[], object], stop: Cancel) -> None:
    """Runs until stopped. Nothing is replayed, so any list may have changed during a gap."""
    pause_seconds = 1.0
    peer.on_subscribed = settled.set
    with suppress(Cancelled):
        while not peer.ending:
            started = time.monotonic()
            try:
                call(peer, "subscriptions/listen", {"notifications": news}, Caller(Clock(None), stop))
            except McpError as error:
                if isinstance(error, Refusal) and error.status < 500 and error.status != 429:
                    break
            pause_seconds = 1 if time.monotonic() - started > 60 else pause_seconds
            stop.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 2, 60)
            peer.on_subscribed = changed
    settled.set()
