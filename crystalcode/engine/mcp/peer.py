"""One connection's traffic: pairs answers with waiting callers, and serves what the server asks."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Container
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue

from crystalcode.base.errors import unexpected
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Cancelled, Json
from crystalcode.engine.mcp import messages
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.clock import Clock
from crystalcode.engine.mcp.messages import Channel, Refusal, Unsent, member
from crystalcode.engine.mcp.quoting import quoted

Elicit = Callable[[Json], Json]
CLOSED = "The connection to the server was closed. Reconnect with /mcp reload."
_DISMISSED = {"action": "cancel"}
_CHANGES = [f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources")]


class Caller(Record):
    clock: Clock
    cancel: Cancel
    elicit: Elicit | None = None

    def ask(self, params: Json) -> Json:
        if self.elicit is None:
            return _DISMISSED
        try:
            with self.clock.stopped():
                return self.elicit(params)
        except (Cancelled, McpError):
            raise
        except Exception as error:
            raise McpError(unexpected(error)) from error


class _Question(Record):
    message: Json
    clocks: list[Clock]  # Of every request that it may belong to.


class _Call(Record):
    method: str
    caller: Caller
    inbox: SimpleQueue[Json | McpError | _Question | None]


def is_form(request: Json) -> bool:
    mode = member(request, "params").get("mode")
    return request.get("method") == "elicitation/create" and mode in (None, "form")


class Peer:
    def __init__(
        self,
        address: Address,
        roots: Json,
        changed: Callable[[], object],
        note: Callable[[str], object],
        open_channel: Callable[[Peer], Channel],
    ) -> None:
        self.ending = ""  # Why the connection is over, once it is.
        self.is_established = False  # Until then, an end is raised to the caller and needs no note.
        self.on_subscribed: Callable[[], object] = lambda: None
        self._address = address
        self.roots = roots
        self._changed = changed
        self._note = note
        self._has_noted_stray = False
        self._calls: dict[str, _Call] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self.channel = open_channel(self)

    def call(self, method: str, params: Json, caller: Caller) -> Json:
        caller.cancel.check()
        call = _Call(method, caller, SimpleQueue())
        with self._lock:
            if self.ending:
                raise Unsent(self.ending)
            number = next(self._numbers)
            self._calls[str(number)] = call
        sent = answered = False
        try:
            self.channel.send({"id": number, "method": method, "params": params})
            sent = True
            with caller.cancel.waking(lambda: call.inbox.put(None)):
                outcome = self._wait(call)
            answered = not isinstance(outcome, McpError) or isinstance(outcome, Refusal | messages.Expired)
            if isinstance(outcome, McpError):
                raise outcome
            return outcome
        finally:
            with self._lock:
                del self._calls[str(number)]
            while not call.inbox.empty():
                if isinstance(unasked := call.inbox.get(), _Question):
                    self._reply(unasked.message, result=_DISMISSED)
            self.channel.release(number, answered)
            if sent and not answered and method != "initialize":  # The protocol forbids cancelling that.
                self.tell({"method": "notifications/cancelled", "params": {"requestId": number}})

    def tell(self, message: Json) -> None:
        if not self.ending:
            with suppress(McpError):
                self.channel.send(message)

    def late(self, method: str, clock: Clock) -> McpError:
        advice = "Check that it is an MCP server and that it is working."
        if method == "tools/call":
            advice = "For a slow tool, raise toolTimeoutSeconds in the server's settings."
        return McpError(
            f"The server did not answer {method} within {clock.seconds:g} seconds. {advice}"
            + self.channel.evidence()
        )

    def close(self) -> None:
        self._finish(CLOSED)
        self.channel.close()

    def _wait(self, call: _Call) -> Json | McpError:
        clock, cancel, _ = call.caller
        while True:
            cancel.check()
            if (seconds := clock.seconds_left) <= 0:
                return self.late(call.method, clock)
            try:
                # The floor keeps a clock that another thread stopped just short of zero from spinning.
                arrival = call.inbox.get(timeout=min(max(seconds, 0.01), 3600))
            except Empty:
                continue
            if isinstance(arrival, _Question):
                self._ask(arrival, call.caller)
            elif arrival is not None:
                return arrival

    def _ask(self, question: _Question, caller: Caller) -> None:
        result: Json = _DISMISSED
        try:
            with ExitStack() as stack:
                for clock in question.clocks:
                    stack.enter_context(clock.stopped())
                result = caller.ask(member(question.message, "params"))
        finally:
            self._reply(question.message, result=result)

    def _reply(self, request: Json, **outcome: Json) -> None:
        self.tell({"id": request["id"], **outcome})

    def _finish(self, why: str, unsent: Container[int | None] = ()) -> bool:
        with self._lock:
            if self.ending:
                return False
            self.ending = why
            for key, call in self._calls.items():
                call.inbox.put(Unsent(why) if int(key) in unsent else McpError(why))
        return True

    # The transport's side, called on its threads. `number` is the id of one of our requests.

    def receive(self, message: Json, number: int | None = None, status: int = 0) -> None:
        """Takes a message, with the request that it belongs to where the transport shows that."""
        method, its_id = message.get("method"), message.get("id")
        if method is None:
            key = number if status else its_id  # An HTTP refusal often has no id, or a made-up one.
            if isinstance(key, int | str) and (call := self._calls.get(str(key))):
                call.inbox.put(self._outcome(call.method, message, status))
        elif isinstance(its_id, int | float | str):
            self._serve(message, number)
        elif method in _CHANGES:
            self._changed()
        elif method == "notifications/subscriptions/acknowledged":
            self.on_subscribed()
        elif method == "notifications/cancelled":
            # Only for a subscription is the id one of ours: that is how a stdio server ends it.
            key = member(message, "params").get("requestId")
            call = self._calls.get(str(key)) if isinstance(key, int | str) else None
            if call and call.method == "subscriptions/listen":
                call.inbox.put({})

    def fail(self, number: int | None, error: McpError) -> None:
        """Tells a request that it will get no answer. None stands for all that are waiting."""
        with self._lock:
            for key, call in self._calls.items():
                if number is None:
                    call.inbox.put(McpError(*error.args))  # Each thread raises its own.
                elif key == str(number):
                    call.inbox.put(error)

    def stray(self, line: bytes) -> None:
        if not self._has_noted_stray:
            self._has_noted_stray = True
            self._note(
                "The server printed something that is not JSON-RPC on stdout, which is ignored: "
                f'"{quoted(line[:4096], self._address, 100)}". It should log to stderr.'
            )

    def end(self, why: str, unsent: Container[int | None] = ()) -> None:
        """The connection is over. The server never got the requests that are `unsent`."""
        if self._finish(why, unsent) and self.is_established:
            self._note(why)

    def _outcome(self, method: str, message: Json, status: int) -> Json | McpError:
        error, result = message.get("error"), message.get("result")
        if error is None and isinstance(result, dict):
            return result
        if error is None:
            return Refusal(f"The server's answer to {method} has no result object. Report it to its author.")
        code = error.get("code") if isinstance(error, dict) else None
        words = error.get("message") if isinstance(error, dict) else error
        said = quoted(words if isinstance(words, str) and words else "no reason given", self._address)
        said += f" (error {code})" if isinstance(code, int) else ""
        advice = "Check the request against what the server offers."
        if code == messages.UNSUPPORTED_REVISION:
            advice = "It needs another revision of MCP; update the server or Crystal Code."
        elif method in ("initialize", "server/discover"):
            advice = "Check the server's settings." + self.channel.evidence()
        return Refusal(f"The server refused {method}: {said}. {advice}", code, status)

    def _serve(self, request: Json, number: int | None) -> None:
        method = request["method"]
        if method == "ping":
            self._reply(request, result={})
        elif method == "roots/list":
            self._reply(request, result=self.roots)
        elif is_form(request):
            if not self._hand_over(request, number):
                self._reply(request, result=_DISMISSED)
        elif method == "elicitation/create":
            self._reply(request, error={"code": messages.INVALID_PARAMS, "message": "Only forms are shown"})
        else:
            self._reply(request, error={"code": messages.METHOD_NOT_FOUND, "message": "Method not found"})

    def _hand_over(self, request: Json, number: int | None) -> bool:
        """Gives a question to the request that caused it, or to the newest where nothing shows which."""
        with self._lock:
            calls = [
                call
                for key, call in self._calls.items()
                if call.caller.elicit and (number is None or key == str(number))
            ]
            if calls:
                calls[-1].inbox.put(_Question(request, [call.caller.clock for call in calls]))
        return bool(calls)
