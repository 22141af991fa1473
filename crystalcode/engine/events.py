"""What the engine tells a front end. Events are immutable facts; the wording is the front end's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from crystalcode.conversation import Item, Json, ReasoningDelta, TextDelta, ToolCall, ToolResult, Usage

Stop = Literal[
    "completed",
    "failed",
    "content_filtered",
    "model_call_limit_reached",
    "tool_call_limit_reached",
    "duration_limit_reached",
    "context_overflow",
    "output_truncated",
    "interrupted",
]


class Note(NamedTuple):
    message: str


class Failure(NamedTuple):
    message: str


class Loading(NamedTuple):
    """An extension is being loaded or waited for."""

    name: str
    remote: bool = False  # A server, which may take long.


class StatusChanged(NamedTuple):
    """A plugin's status field has other text, or a server other prompts."""


class TurnStarted(NamedTuple):
    text: str


class RoundStarted(NamedTuple):
    context_tokens: int  # Partly estimated.


class Retrying(NamedTuple):
    """The deltas since the round or the last retry began are void."""

    attempt: int
    message: str
    delay_seconds: float


class RoundFinished(NamedTuple):
    """What the model said, as it was recorded."""

    items: tuple[Item, ...]


class ToolStarted(NamedTuple):
    """Sent before the call is approved."""

    call: ToolCall
    summary: str


class Reviewing(NamedTuple):
    extended: bool


class ToolApproved(NamedTuple):
    call: ToolCall
    rule: str  # "reading", "mode", "sandbox", "author", "grant", "review" or "operator"
    rationale: str = ""  # The reviewer's.


class ToolOutput(NamedTuple):
    """The end of what a running command has printed."""

    tail: str


class ToolFinished(NamedTuple):
    call: ToolCall
    result: ToolResult


class TurnRetracted(NamedTuple):
    """The message was taken back before the model had answered, and is not in the conversation."""

    text: str


class TurnFinished(NamedTuple):
    stop: Stop
    model_calls: int
    tool_calls: int
    usage: Usage | None


class Compacting(NamedTuple):
    manual: bool


class Compacted(NamedTuple):
    """Also after a failure, with the sizes equal. The summary is empty if dropping results was enough."""

    manual: bool
    tokens_before: int
    tokens_after: int
    summary: str = ""


class Child(NamedTuple):
    """One call of `task`."""

    id: str
    invocation: str
    call_id: str
    agent: str
    label: str
    saved_bytes: int  # Of its log before this call.


class ChildEvent(NamedTuple):
    child: Child
    event: Any  # An Event; TurnFinished means that the child has settled.
    images: Mapping[str, Json]  # The child's own, by number.


Event = (
    Note
    | Failure
    | Loading
    | StatusChanged
    | TurnStarted
    | RoundStarted
    | TextDelta
    | ReasoningDelta
    | Retrying
    | RoundFinished
    | ToolStarted
    | Reviewing
    | Compacting
    | Compacted
    | ChildEvent
    | ToolApproved
    | ToolOutput
    | ToolFinished
    | TurnRetracted
    | TurnFinished
)
Emit = Callable[[Event], None]
