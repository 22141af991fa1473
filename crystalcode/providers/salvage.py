"""Mends two habits of local models: reasoning in <think> tags, and a tool call written as text."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.conversation import (
    Delta,
    Finish,
    Item,
    Message,
    Reasoning,
    ReasoningDelta,
    Reply,
    TextDelta,
    ToolCall,
)
from crystalcode.providers.target import Request, Target

_THINK, _END_THINK = "<think>", "</think>"
# A text with none of these holds no call, and is not searched.
_CALL_SIGNS = ('"name"', '"tool', "<function", "<invoke ", "<arg_key>", "<tool", "tool_call>", "[TOOL_CALLS]")
_CALL_OPENINGS = ("<tool_call>", "<function=", '{"name"', '{"arguments"', '{"parameters"', '[{"name"')
MAX_UNDECIDED_CHARACTERS = 200  # Leading space is held back no longer than this.


def _may_hold_a_call(text: str) -> bool:
    return any(sign in text for sign in _CALL_SIGNS)


class Salvager:
    """Stands between a stream and its reader, holding text back only while it could be one of the two."""

    def __init__(
        self,
        target: Target,
        request: Request,
        emit: Callable[[Delta], None],
        meant: Callable[[str], str] = str,
    ) -> None:
        """`meant` gives the tool's real name for one that a model wrote."""
        self.doubt = ""  # "meant" or "maybe", if the finished reply looks like a call that cannot be taken.
        self._target = target
        self._request = request
        self._meant = meant
        self._emit = emit
        self._held: list[str] = []
        self._state: Callable[[str], None] = self._opening

    def feed(self, delta: Delta) -> None:
        if isinstance(delta, TextDelta):
            # One thought at a time, as the states call each other at the end of each.
            *thoughts, rest = delta.text.split(_END_THINK)
            for thought in thoughts:
                self._state(thought + _END_THINK)
            if rest:
                self._state(rest)
        else:
            self._emit(delta)

    def finish(self, reply: Reply) -> Reply:
        items = [part for item in reply.items for part in self._split(item, reply.finish)]
        has_calls = any(isinstance(item, ToolCall) for item in items)
        if self._request.tools and reply.finish in ("stop", "length") and not has_calls:
            items = self._with_written_calls(items)
        kinds = set(map(type, items))
        was_a_call = ToolCall in kinds and Message not in kinds
        if (held := "".join(self._held)) and not was_a_call:
            self._emit(ReasoningDelta(held) if self._state == self._thinking else TextDelta(held))
        return reply._replace(items=tuple(items))

    def _with_written_calls(self, items: list[Item]) -> list[Item]:
        said = "".join(item.text for item in items if isinstance(item, Message))
        thoughts: list[Item] = [item for item in items if isinstance(item, Reasoning)]
        text = said if said.strip() else "".join(item.text for item in items if isinstance(item, Reasoning))
        if not _may_hold_a_call(text):
            return items
        from crystalcode.providers import written_calls

        thought, end, rest = said.partition(_END_THINK)
        if end and not _may_hold_a_call(thought):  # The opening tag was part of the prompt.
            thoughts, text = [*thoughts, self._reasoning(thought)], rest
        names = {tool.name for tool in self._request.tools}
        written = written_calls.find(text, lambda name: self._meant(name) in names, self._request)
        self.doubt = written.doubt
        if not written.calls:
            return items
        prose = [Message("assistant", written.prose)] if said.strip() and written.prose else []
        return [*thoughts, *prose, *written.calls]

    def _opening(self, piece: str) -> None:
        text = "".join(self._held) + piece
        head = text[: MAX_UNDECIDED_CHARACTERS + 1]  # So that how the text was cut up decides nothing.
        start = "".join(head.split())
        self._held = [text]
        if head.lstrip().startswith(_THINK):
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
