"""What an agent tells its program."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from crystalcode.conversation import Usage


class Error(Exception):
    """The agent could not do what it was asked to. The message names the cause and the next step."""


class Text(NamedTuple):
    """A piece of a reply, as it streams."""

    text: str


class Thinking(NamedTuple):
    text: str


class Note(NamedTuple):
    """Something that a person at the terminal would have been told."""

    text: str
    is_retry: bool = False  # The request is sent again, so the pieces of its reply so far are void.


class Call(NamedTuple):
    """A tool call, before it is approved."""

    id: str
    name: str
    arguments: dict[str, Any]
    child: str = ""  # The label of the child agent that makes it, if one does.


class CallResult(NamedTuple):
    call: Call
    text: str
    ok: bool
    diff: str = ""  # Of what a file tool changed.


class Request(NamedTuple):
    """A call that needs approval."""

    call: Call
    summary: str
    reason: str
    risk: str  # "read", "write", "privileged" or "forbidden".
    diff: str = ""  # Of what a file tool would change.


class Result(NamedTuple):
    """How a turn went."""

    text: str  # The model's last reply.
    status: str
    usage: Usage | None
    cost: float | None  # Estimated dollars; None for a model with no price.
    changed_files: tuple[Path, ...] | None  # None where undo is off.
    output: Any = None  # The value that fits the schema.
    error: str = ""
    notes: tuple[str, ...] = ()


Event = Text | Thinking | Note | Call | CallResult | Result
