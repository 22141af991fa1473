"""What a front end may read of a session. All of it is immutable."""

from __future__ import annotations

from collections.abc import Mapping

from crystalcode.base.record import Record
from crystalcode.conversation import Message, Reasoning, ToolCall, ToolResult, Usage
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Note, ToolKind
from crystalcode.engine.contract.operator import Option
from crystalcode.engine.contract.pursuit import Pursuit
from crystalcode.engine.contract.todos import Todo


class Snapshot(Record):
    """The session at one moment."""

    id: str
    title: str  # The name that the user gave it, or else its first words.
    workspace: str
    home: str  # The data directory.
    home_problem: str  # Why nothing can be saved there, if that is so.
    is_usual_home: bool
    settings: Settings  # A frozen copy.
    mode: str
    mode_title: str
    prompt_set: str
    provider: str
    model: str
    model_label: str
    thinking: str | None
    tier: str | None
    speed: str | None
    window: int
    is_priced: bool
    is_empty: bool
    context_estimate: int | None  # In tokens, while no provider's count covers the context.
    last_usage: Usage | None
    total_usage: Usage | None
    cost: float
    turns: int
    tool_calls: int
    children_at_work: int
    todos: tuple[Todo, ...]
    pursuit: Pursuit | None
    plugin_fields: Mapping[str, StatusField]

    @property
    def context_tokens(self) -> int:
        """How much of the window is in use, or 0 if that is not known."""
        usage = self.last_usage
        return self.context_estimate or (usage.input + usage.output if usage else 0)


class StatusField(Record):
    text: str
    description: str


class ChildSummary(Record):
    id: str
    agent: str
    label: str
    status: str
    model: str
    tokens: tuple[int, ...]  # Input and output, if known.


class LogFile(Record):
    path: str
    size: int  # In bytes.


class PastCall(Record):
    """A finished call, as it is read back from a log."""

    call: ToolCall
    summary: str
    kind: ToolKind
    result: ToolResult


# One entry of a saved transcript.
Said = Message | Reasoning | Note | PastCall


class Shortcut(Record):
    name: str
    text: str = ""
    problem: str = ""  # Why it is listed but cannot be used.


class Completion(Record):
    """What the word at the caret could become."""

    start: int  # Where the word begins in the draft.
    items: list[Option]
    words: list[str]  # What each item puts there.
    complete: bool  # What is typed is whole as it stands.
    is_path: bool = False


STRETCH_BYTES = 1 << 17  # How much of a log to ask for at a time.
