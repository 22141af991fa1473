"""What the engine tells a front end. Events are immutable facts; the wording is the front end's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from crystalcode.base.record import Record
from crystalcode.conversation import Item, Json, ReasoningDelta, TextDelta, ToolCall, ToolResult, Usage
from crystalcode.engine.contract.pursuit import Check, Pursuit

Stop = Literal[
    "completed",
    "failed",
    "content_filtered",
    "model_call_limit_reached",
    "tool_call_limit_reached",
    "duration_limit_reached",
    "cost_limit_reached",
    "context_overflow",
    "output_truncated",
    "repeated_call",
    "interrupted",
]


# What a tool does, as far as the engine or a front end treats it apart. A "task" call runs a child agent.
ToolKind = Literal[
    "other",
    "read",
    "list",
    "search",
    "command",
    "background",
    "edit",
    "patch",
    "task",
    "question",
    "plan",
    "todos",
    "skill",
]


class Note(Record):
    message: str


class Failure(Record):
    message: str


class Loading(Record):
    """An extension is being loaded or waited for."""

    name: str
    remote: bool = False  # A server, which may take long.


class StatusChanged(Record):
    """A plugin's status field has other text, or there is more to complete: prompts or paths."""


class TurnStarted(Record):
    """Its text is empty where a child's report begins the turn. Steering a child sends one too."""

    text: str


class RoundStarted(Record):
    context_tokens: int  # Partly estimated.


class Retrying(Record):
    """The deltas since the round or the last retry began are void."""

    attempt: int
    message: str
    delay_seconds: float


class RoundFinished(Record):
    """What the model said, as it was recorded."""

    items: tuple[Item, ...]


class ToolStarted(Record):
    """Sent before the call is approved."""

    call: ToolCall
    summary: str
    kind: ToolKind = "other"


class Reviewing(Record):
    extended: bool


class FileEdit(Record):
    """What a file tool is to make of one file. A text is None where there is no file."""

    path: str  # Real.
    before: str | None
    after: str | None
    moved_from: str = ""


class ToolApproved(Record):
    call: ToolCall
    # "reading", "mode", "sandbox", "author", "grant", "rule", "review", "operator", or for a `!` line "own".
    rule: str
    rationale: str = ""  # The reviewer's.
    edits: tuple[FileEdit, ...] = ()


class ToolOutput(Record):
    """The end of what a running command has printed."""

    tail: str
    call_id: str


class ToolFinished(Record):
    call: ToolCall
    result: ToolResult
    kind: ToolKind = "other"


class TurnRetracted(Record):
    """The message was taken back before the model had answered, and is not in the conversation."""

    text: str


class TurnFinished(Record):
    stop: Stop
    model_calls: int
    tool_calls: int
    usage: Usage | None


class Checking(Record):
    """The model has stopped, and its work is being checked."""

    command: str  # Empty where a model checks.


class PursuitChecked(Record):
    number: int
    check: Check


class PursuitEnded(Record):
    """It is complete, blocked or paused. TurnFinished follows."""

    pursuit: Pursuit


class Compacting(Record):
    manual: bool


class Compacted(Record):
    """A compaction has ended, with equal sizes if it failed. There is no summary if cuts were enough."""

    manual: bool
    tokens_before: int
    tokens_after: int
    summary: str = ""
    cause: str = ""  # The refusal that led to it, with what else was repaired.


class Child(Record):
    """One call of `task`."""

    id: str
    invocation: str
    call_id: str
    agent: str
    label: str
    saved_bytes: int  # Of its log before this call.
    in_background: bool = False


class ChildEvent(Record):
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
    | Checking
    | PursuitChecked
    | PursuitEnded
    | TurnFinished
)
Emit = Callable[[Event], None]
