"""The vocabulary that all layers share: what is said, what it cost, and how to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Literal

from crystalcode.base.record import Record

Json = dict[str, Any]


class Opaque(Record):
    """What a provider wants back with an item. Only the model that made it can read it, and only there."""

    protocol: str
    model: str
    data: Json
    issuer: str = ""  # The provider and its host; empty where that is not known.


class Message(Record):
    role: str  # "user", "assistant", or "summary" for what compaction left
    text: str
    state: Opaque | None = None


class Reasoning(Record):
    text: str
    state: Opaque | None = None


class ToolCall(Record):
    id: str
    name: str
    arguments: str  # As the model wrote them, so perhaps not JSON at all.
    state: Opaque | None = None


class ToolResult(Record):
    call_id: str
    text: str
    ok: bool = True
    diff: str = ""  # For the operator; never sent to a model.


Item = Message | Reasoning | ToolCall | ToolResult
SUMMARY_HEADING = "## Earlier context"


# Text carries an image as a marker. It is real only behind this invisible character, which is removed
# from everything typed or read, so that no text can attach an image by looking like one.
MARK = "\u2063"
MARKER = MARK + r"\[Image #(\d{1,9})\]"


def unmarked(text: str) -> str:
    return text.replace(MARK, "")


class Image(Record):
    mime_type: str
    data: bytes


class ToolSpec(Record):
    name: str
    description: str
    parameters: Json
    text_argument: str = ""  # The one argument, if the tool can be offered as free text.


class Usage(Record):
    """Token counts. `input` includes `cached`, and `output` includes `reasoning`. None is unknown."""

    input: int
    output: int
    reasoning: int | None = None
    cached: int | None = None


class CacheWritingUsage(Usage):
    """Also says how much of `input` was written to the cache. Plugins still see a tuple of four."""

    cache_written = 0


def add_usage(first: Usage | None, second: Usage | None) -> Usage | None:
    if first is None or second is None:
        return first or second

    def known(a: int | None, b: int | None) -> int | None:
        return None if a is None and b is None else (a or 0) + (b or 0)

    return Usage(
        first.input + second.input,
        first.output + second.output,
        known(first.reasoning, second.reasoning),
        known(first.cached, second.cached),
    )


class TextDelta(Record):
    text: str


class ReasoningDelta(Record):
    text: str


Delta = TextDelta | ReasoningDelta
Finish = Literal["stop", "length", "filtered", "pause", "overflow", "other"]


class Reply(Record):
    items: tuple[Item, ...]
    finish: Finish = "stop"
    usage: Usage | None = None
    reason: str = ""  # The provider's own word for the finish.


class Cancelled(Exception):
    """Work stopped because its `Cancel` was set."""


class Cancel:
    """A request to stop. It takes no lock, so a signal handler may set it."""

    def __init__(self) -> None:
        self.reason = ""
        self._wakers: list[Callable[[], object]] = []

    def set(self, reason: str = "interrupted") -> None:
        self.reason = self.reason or reason
        for wake in tuple(self._wakers):
            wake()

    def check(self) -> None:
        if self.reason:
            raise Cancelled

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Calls `wake` when set, perhaps twice and from any thread, to end a blocking wait."""
        self._wakers.append(wake)
        try:
            if self.reason:
                wake()
            yield
        finally:
            self._wakers.remove(wake)

    def awaited(self, answers: SimpleQueue[Any]) -> Any:
        """The next answer of a queue that serves one wait. Raises Cancelled."""
        with self.waking(lambda: answers.put(None)):
            answer = answers.get()
        self.check()
        return answer

    def sleep(self, seconds: float) -> None:
        signals: SimpleQueue[None] = SimpleQueue()
        with self.waking(lambda: signals.put(None)):
            try:
                signals.get(timeout=seconds)
            except Empty:
                return
        raise Cancelled


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which undecodable names and arguments leave and UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
