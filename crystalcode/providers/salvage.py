"""Mends two habits of local models: reasoning in <think> tags, and a tool call written as the reply."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from crystalcode.conversation import (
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
    ToolSpec,
)
from crystalcode.providers import wire
from crystalcode.providers.target import Target

_THINK, _END_THINK, _CALL, _END_CALL = "<think>", "</think>", "<tool_call>", "</tool_call>"
_CALL_OPENINGS = (_CALL, '{"name"', '{"arguments"', '{"parameters"', '[{"name"')
MAX_UNDECIDED_CHARACTERS = 200  # Leading space is held back no longer than this.


class Salvager:
    """Stands between a stream and its reader, holding text back only while it could be one of the two."""

    def __init__(self, target: Target, tools: Sequence[ToolSpec], emit: Callable[[Delta], None]) -> None:
        self._target = target
        self._tools = tools
        self._emit = emit
        self._held: list[str] = []
        self._state: Callable[[str], None] = self._opening

    def feed(self, delta: Delta) -> None:
        if isinstance(delta, TextDelta):
            self._state(delta.text)
        else:
            self._emit(delta)

    def finish(self, reply: Reply) -> Reply:
        items = [part for item in reply.items for part in self._split(item, reply.finish)]
        calls: list[ToolCall] = []
        if reply.finish == "stop" and not any(isinstance(item, ToolCall) for item in items):
            said = "".join(item.text for item in items if isinstance(item, Message))
            calls = self._calls(said.strip())
            if not calls and _END_THINK in said:  # The opening tag was part of the prompt.
                thought, _, rest = said.partition(_END_THINK)
                if calls := self._calls(rest.strip()):
                    items.append(self._reasoning(thought))
        if calls:
            items = [item for item in items if not isinstance(item, Message)]
        elif held := "".join(self._held):
            self._emit(ReasoningDelta(held) if self._state == self._thinking else TextDelta(held))
        return reply._replace(items=(*items, *calls))

    def _opening(self, piece: str) -> None:
        text = "".join(self._held) + piece
        start = "".join(text.split())
        self._held = [text]
        if text.lstrip().startswith(_THINK):
            self._held, self._state = [], self._thinking
            self._thinking(text.partition(_THINK)[2])
        elif start.startswith(_CALL_OPENINGS):
            self._state = self._held.append
        elif len(text) > MAX_UNDECIDED_CHARACTERS or not any(
            opening.startswith(start) for opening in (_THINK, *_CALL_OPENINGS)
        ):
            self._held, self._state = [], self._passing
            self._passing(text)

    def _passing(self, piece: str) -> None:
        self._emit(TextDelta(piece))

    def _thinking(self, piece: str) -> None:
        thought, end, rest = ("".join(self._held) + piece).partition(_END_THINK)
        # What could be the start of the closing tag waits for the next piece.
        kept = 0 if end else max(n for n in range(len(_END_THINK)) if thought.endswith(_END_THINK[:n]))
        self._held = [thought[len(thought) - kept :]]
        if len(thought) > kept:
            self._emit(ReasoningDelta(thought[: len(thought) - kept]))
        if end:
            self._state = self._opening
            self._opening(rest)

    def _reasoning(self, text: str) -> Reasoning:
        return Reasoning(text.strip(), self._target.opaque({}))

    def _split(self, item: Item, finish: Finish) -> list[Item]:
        if not (isinstance(item, Message) and item.text.lstrip().startswith(_THINK)):
            return [item]
        thought, end, rest = item.text.partition(_THINK)[2].partition(_END_THINK)
        if not end and finish == "stop":  # It was a reply that happened to start so.
            return [item]
        parts = (self._reasoning(thought), item._replace(text=rest.lstrip()))
        return [part for part in parts if part.text]

    def _calls(self, text: str) -> list[ToolCall]:
        """The calls, if they are all that the text holds and each names an offered tool."""
        if not text.startswith(("{", "[", _CALL)):
            return []
        bodies = [text]
        if text.startswith(_CALL):
            bodies = [body.strip().removesuffix(_END_CALL).strip() for body in text.split(_CALL)[1:]]
        calls = []
        for body in bodies:
            try:
                parsed = self._from_xml(body) or wire.loads(body)
            except ValueError:
                return []
            for entry in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(entry, dict) or not any(t.name == entry.get("name") for t in self._tools):
                    return []
                if entry.keys() - {"id", "type"} not in ({"name", "arguments"}, {"name", "parameters"}):
                    return []
                arguments = entry.get("arguments", entry.get("parameters"))
                calls.append(ToolCall("", entry["name"], wire.arguments_text(arguments)))
        return calls

    @staticmethod
    def _from_xml(body: str) -> Json | None:
        """Qwen's form. Every value is text; the argument check reads numbers and lists out of it."""
        head = re.match(r"<function=([\w-]+)>", body)
        if not (head and body.endswith("</function>")):
            return None
        arguments = {}
        for part in body.split("<parameter=")[1:]:
            name, _, value = part.rpartition("</parameter>")[0].partition(">")
            arguments[name] = value.removeprefix("\n").removesuffix("\n")
        return {"name": head[1], "arguments": arguments}
