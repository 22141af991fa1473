"""The half of a codec that reads: bytes in, deltas and a reply out. No I/O and no clock."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable
from typing import Any, ClassVar, Literal

from crystalcode.conversation import (
    CacheWritingUsage,
    Delta,
    Finish,
    Item,
    Json,
    Message,
    Reasoning,
    ReasoningDelta,
    Reply,
    TextDelta,
    ToolCall,
    Usage,
)
from crystalcode.providers import errors, wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.framing import Frame, Framer
from crystalcode.providers.target import Target

Kind = Literal["text", "reasoning", "call"]
_COPIES = 4  # Of one call's arguments, the most that are taken for repeats.


class Block:
    """An item of the reply while it streams. A call's pieces are its arguments."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.pieces: list[str] = []
        self.state: Json = {}
        self.id = ""
        self.name = ""


class Decoder:
    JSON_LINES = False
    ENDS_WITH_DONE = False
    FINISHES: ClassVar[dict[str, Finish]] = {}
    PASSING_FINISHES: tuple[str, ...] = ()  # Another attempt is likely to end well.

    def __init__(self, target: Target) -> None:
        self.target = target
        self.blocks: dict[Hashable, Block] = {}
        self.usage: Usage | None = None
        self.reason = ""
        self.explanation = ""  # What the provider adds to that word.
        self.ended = False  # The end marker came, or an error that `close` will raise.
        self._framer = Framer(self.JSON_LINES)
        self._deltas: list[Delta] = []
        self._growing: dict[tuple[int, str], tuple[Json, list[str]]] = {}
        self._events = 0
        self._failure: ProviderError | None = None

    def on_event(self, event: Json) -> None:
        raise NotImplementedError

    def feed(self, chunk: bytes) -> list[Delta]:
        try:
            return self._read(self._framer.feed(chunk))
        except ProviderError as error:
            if not self._deltas:
                raise
            # Text that shares a chunk with an error is still shown, as it would be had it come alone.
            self._failure, self.ended = error, True
            return self._read([])

    def close(self) -> tuple[list[Delta], Reply]:
        """The last deltas and the whole reply, once the body or the stream has ended."""
        if self._failure:
            raise self._failure
        deltas = self._read(self._framer.flush(), last=True)
        if not (self.ended or self.reason):
            raise self._unfinished()
        for (_, field), (state, pieces) in self._growing.items():
            state[field] = "".join(pieces)
        if self.reason in self.PASSING_FINISHES:
            raise ProviderError(f"The server gave the reply up ({self.reason}).", retryable=True)
        items = _each_call_once([item for block in self.blocks.values() if (item := self._item(block))])
        finish = self.FINISHES.get(self.reason, "other") if self.reason else "stop"
        return deltas, Reply(
            items, finish, self.usage, ": ".join(filter(None, (self.reason, self.explanation)))
        )

    def block(self, key: Hashable, kind: Kind) -> Block:
        if (key, kind) not in self.blocks:
            self.blocks[key, kind] = Block(kind)
        return self.blocks[key, kind]

    def write(self, key: Hashable, kind: Kind, piece: Any) -> None:
        if not piece:
            return
        if not isinstance(piece, str):
            raise TypeError("text was expected")
        self.block(key, kind).pieces.append(piece)
        if kind != "call":
            self._deltas.append(TextDelta(piece) if kind == "text" else ReasoningDelta(piece))

    def extend(self, state: Json, field: str, piece: Any) -> None:
        """Adds to a text in a block's state. It is joined at the end, so no piece is copied twice."""
        first = state.get(field) or ""
        if not (isinstance(piece, str) and isinstance(first, str)):
            raise TypeError("text was expected")
        _, pieces = self._growing.setdefault((id(state), field), (state, [first]))
        pieces.append(piece)

    def count(
        self, prompt: Any, output: Any, reasoning: Any = None, cached: Any = None, written: Any = None
    ) -> None:
        prompt, output, reasoning, cached, written = (
            n if isinstance(n, int) else None for n in (prompt, output, reasoning, cached, written)
        )
        if prompt is not None and prompt < (in_cache := (cached or 0) + (written or 0)):
            prompt += in_cache  # Some gateways pass on Anthropic's count, which leaves those out.
        if prompt is not None or output is not None:
            self.usage = usage = CacheWritingUsage(prompt or 0, output or 0, reasoning, cached)
            usage.cache_written = written or 0

    def _read(self, frames: list[Frame], last: bool = False) -> list[Delta]:
        for frame in frames:
            if self.ended:
                break
            if frame.data.strip() == b"[DONE]":
                if not (self.ENDS_WITH_DONE or self.reason):
                    raise self._misfit()
                self.ended = True
                break
            try:
                event = wire.loads(frame.data)
            except ValueError:
                if frame.event == b"error":
                    raise errors.from_payload(frame.data.decode("utf-8", "replace")) from None
                if last or frame.event == b"ping":  # A cut-off last event reads as an unfinished stream.
                    continue
                raise ProviderError("The server sent an event that is not JSON.", retryable=True) from None
            self._dispatch(frame.event, event)
        deltas, self._deltas = self._deltas, []
        return deltas

    def _dispatch(self, name: bytes, event: Any) -> None:
        if name == b"error":
            raise errors.from_payload(event)
        if not isinstance(event, dict):
            return
        if event.get("error") or event.get("type") == "error":
            raise errors.from_payload(event)
        self._events += 1
        try:
            self.on_event(event)
        except (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError):
            raise self._misfit() from None

    def _misfit(self) -> ProviderError:
        return ProviderError(
            f"The server's stream does not fit the {self.target.protocol} protocol. Check that setting."
        )

    def _unfinished(self) -> ProviderError:
        stray = bytes(self._framer.stray).strip()
        try:
            document = wire.loads(stray)
        except ValueError:
            document = None
        if document or (stray.startswith(b"<") and not self._events):
            error = errors.from_response(200, {}, stray)
            error.message = f"The server sent this in place of a stream: {error.message}"
            return error
        return ProviderError("The reply stopped before it was finished.", retryable=True)

    def _item(self, block: Block) -> Item | None:
        text = "".join(block.pieces)
        state = self.target.opaque(block.state)
        if block.kind == "call":
            return ToolCall(str(block.id), str(block.name), _sent_once(text), state if block.state else None)
        if not (text or block.state):
            return None
        if block.kind == "reasoning":  # Always with a state: it says whose reasoning this is.
            return Reasoning(text, state)
        return Message("assistant", text, state if block.state else None)


def _sent_once(arguments: str) -> str:
    """The arguments without repeats: gateways send `{}` before them, or the whole after its pieces."""
    if not re.search(r"\}\s*\{", arguments):
        return arguments
    decoder, rest = json.JSONDecoder(strict=False), arguments.strip()
    found: list[tuple[Any, str]] = []
    try:
        while rest and len(found) < _COPIES:
            value, end = decoder.raw_decode(rest)
            found.append((value, rest[:end]))
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError):
        return arguments
    filled = [each for each in found if each[0] != {}] or found
    is_one = not rest and all(value == filled[0][0] for value, _ in filled)
    return filled[0][1] if is_one else arguments


def _each_call_once(items: list[Item]) -> tuple[Item, ...]:
    """A call that comes again under its id is the same call, unless both have arguments and those differ."""
    kept: list[Item] = []
    latest: dict[tuple[str, str], tuple[int, ToolCall]] = {}
    for item in items:
        if isinstance(item, ToolCall) and item.id:
            if (item.id, item.name) in latest:
                place, first = latest[item.id, item.name]
                if _same_arguments(first.arguments, item.arguments) or item.arguments.strip() in ("", "{}"):
                    continue
                if first.arguments.strip() in ("", "{}"):
                    kept[place] = first = first._replace(arguments=item.arguments)
                    latest[item.id, item.name] = place, first
                    continue
            latest[item.id, item.name] = len(kept), item
        kept.append(item)
    return tuple(kept)


def _same_arguments(first: str, second: str) -> bool:
    value = wire.arguments_object(first)
    return first == second or (bool(value) and value == wire.arguments_object(second))
