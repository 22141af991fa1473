"""JSON-RPC with the editor, on standard streams that nothing else in the process can reach."""

from __future__ import annotations

import json
import os
import re
import select
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import Any, NoReturn

from crystalcode.base import streams, threads
from crystalcode.base.errors import unexpected
from crystalcode.bridge.errors import BAD_REQUEST, NOT_JSON, RpcError
from crystalcode.conversation import Cancel, Json, well_formed

MAX_MESSAGE_BYTES = 64 << 20
_LEADING_ID = (
    rb'\s*\{(?:\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,)*\s*"id"\s*:\s*(\d{1,18}|"[\w-]{1,99}")\s*,'
)
_DIFF_TEXT = r'("(?:old|new)Text": )"[^"\\]*(?:\\.[^"\\]*)*"'


def _chunks(descriptor: int) -> Iterator[bytes]:
    with suppress(OSError):
        while select.select([descriptor], [], []):
            with suppress(BlockingIOError):
                if not (chunk := os.read(descriptor, 1 << 16)):
                    break
                yield chunk
    yield b"\n"


def _lines(descriptor: int) -> Iterator[bytearray]:
    """Reads lines. Of one that is too long, only as much is kept as shows that."""
    line = bytearray()
    for chunk in _chunks(descriptor):
        for number, piece in enumerate(chunk.split(b"\n")):
            if number:
                yield line
                line = bytearray()
            if len(line) <= MAX_MESSAGE_BYTES:
                line += piece


def _no_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is no number")


def _tell(text: str) -> None:
    if text.strip():
        streams.tell(text.rstrip("\n"))


class Connection:
    """The link to the editor. One thread runs its errands and sends. Any may call `post` and `ask`."""

    def __init__(self, log: Callable[[str], object] | None) -> None:
        self.is_over = False
        self._log = log
        self._errands: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._is_ending = False
        self._out = streams.Out(gone=self.end, in_a_hurry=lambda: self._is_ending)
        self._numbers = count(1)
        self._asked: dict[int, SimpleQueue[Any]] = {}
        self._listeners: dict[object, Callable[[str], None]] = {None: _tell}
        self._drain = streams.divert(lambda text: list(self._listeners.values())[-1](text))

    def overhear(self, owner: object, heard: Callable[[str], None]) -> Callable[[], None]:
        """The latest listener gets what the rest of the process prints. With none, standard error does."""
        self._listeners[owner] = heard
        return self._drain

    def stop_overhearing(self, owner: object) -> None:
        self._listeners.pop(owner, None)

    def post(self, errand: Callable[[], object]) -> None:
        self._errands.put(errand)

    @property
    def is_quiet(self) -> bool:
        return self._errands.empty()

    def end(self) -> None:
        """Stops serving, after what has come so far. A signal handler may call it."""
        self._is_ending = True
        self.post(partial(setattr, self, "is_over", True))

    def serve(self, called: Callable[[Json], object], after_each: Callable[[], object]) -> None:
        """Runs errands until the editor has gone. `called` gets its requests and notifications."""

        def read() -> None:
            try:
                for line in _lines(streams.real(0)):
                    if line and not line.isspace():
                        self.post(partial(self._receive, line, called))
            finally:
                self.end()

        threads.start(read)
        while not self.is_over:
            try:
                self._errands.get()()
            except Exception as error:  # The conversation outlives a fault of ours.
                streams.tell(unexpected(error))
            after_each()

    def _receive(self, line: bytearray, called: Callable[[Json], object]) -> None:
        if len(line) > MAX_MESSAGE_BYTES:
            found = re.match(_LEADING_ID, line[:1000])
            problem = f"The message is over {MAX_MESSAGE_BYTES >> 20} MiB. Attach less."
            self.answer(json.loads(found[1]) if found else None, RpcError(BAD_REQUEST, problem))
            return
        try:
            message = json.loads(line.decode("utf-8-sig"), parse_constant=_no_constant)
        except (ValueError, RecursionError) as error:
            self.answer(None, RpcError(NOT_JSON, f"The line is not JSON: {error}."))
            return
        message = message if isinstance(message, dict) else {}
        self._record("<-", message)
        number = message.get("id")
        has_good_id = number is None or type(number) in (int, str)
        if "method" not in message and ("result" in message or "error" in message):
            if type(number) is int and (waiting := self._asked.get(number)):
                waiting.put(message.get("result"))
        elif has_good_id and message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str):
            called(message)
        else:
            problem = 'A request is one object, with "jsonrpc": "2.0", a method, and a string or integer id.'
            self.answer(number if has_good_id else None, RpcError(BAD_REQUEST, problem))

    def _record(self, arrow: str, message: Json) -> None:
        if self._log:
            if isinstance(params := message.get("params"), dict) and params.get("mcpServers"):
                message = {**message, "params": {**params, "mcpServers": "(left out: they may hold keys)"}}
            # A diff holds the whole file, with secrets that the conversation has only masked.
            logged = re.sub(_DIFF_TEXT, r'\1"(left out)"', json.dumps(message))
            self._log(f"{arrow} {logged}\n")

    def _send(self, message: Json) -> None:
        self._record("->", message)
        text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, separators=(",", ":"))
        for separator in "\x85\u2028\u2029":  # Some readers end a line there.
            text = text.replace(separator, f"\\u{ord(separator):04x}")
        self._out.write(f"{well_formed(text)}\n", "utf-8")

    def answer(self, number: int | str | None, result: Json | RpcError) -> None:
        self._send(
            {"id": number, **({"error": result.body} if isinstance(result, RpcError) else {"result": result})}
        )

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    def ask(self, method: str, params: Callable[[], Json], cancel: Cancel) -> Json:
        """Waits for the editor's result, which is empty if it gave an error. Raises Cancelled.

        `params` runs as an errand, so it sees all the events that came before the question.
        """
        cancel.check()
        answers = self._asked[number := next(self._numbers)] = SimpleQueue()

        def send() -> None:
            try:
                self._send({"id": number, "method": method, "params": params()})
            except Exception:
                answers.put(None)
                raise

        self.post(send)
        with cancel.waking(lambda: answers.put(cancel)):
            result = answers.get()
        del self._asked[number]
        if result is cancel:
            self.post(partial(self.notify, "$/cancel_request", {"requestId": number}))
        cancel.check()
        return result if isinstance(result, dict) else {}
