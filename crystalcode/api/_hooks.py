"""Where a plugin can watch or change what the agent does. Override what you need; None changes nothing."""

from __future__ import annotations

from typing import Literal, NamedTuple

from crystalcode.api._models import ModelRequest
from crystalcode.api._tools import Authority, Result, Risk
from crystalcode.conversation import Reply, ToolCall


class SessionInfo(NamedTuple):
    id: str
    workspace: str
    mode: str  # In lower case: "work", "plan", or a custom mode.
    approval: str


class Prompt(NamedTuple):
    purpose: str  # "work" or "plan"; for a raw hook also "review" or "compaction"
    text: str


class Turn(NamedTuple):
    text: str
    mode: str
    stop: str | None = None  # "completed", or a stop status, once it is over.


class Approval(NamedTuple):
    risk: Risk
    authority: Authority
    summary: str
    must_ask: bool = False


class Hooks:
    def on_session_started(self, session: SessionInfo) -> None:
        """Also after /clear, /resume, /fork and a change of workspace."""

    def on_session_ended(self, session: SessionInfo) -> None:
        """Also before those."""

    def on_prompt(self, prompt: Prompt) -> str | None:
        """Text to append to the system prompt."""

    def on_user_message(self, text: str) -> str | None:
        """The message to store and send in its place."""

    def on_turn_started(self, turn: Turn) -> None:
        """Before the first request."""

    def add_message(self, turn: Turn) -> str | None:
        """Before each request: text for the model, which stays in the conversation."""

    def on_stop(self, turn: Turn, reply: str, earlier_stops: int) -> str | None:
        """When the model is done: a message that sends it back to work."""

    def on_turn_finished(self, turn: Turn) -> None:
        """However it ended."""

    def transform_model(self, request: ModelRequest) -> ModelRequest | None:
        """For this request only: other text in messages and tool results, or fewer `images`."""

    def on_model_response(self, purpose: str, reply: Reply) -> None:
        """Before it is stored, and before its calls run."""

    def on_tool_call(self, call: ToolCall) -> ToolCall | None:
        """The call to judge and run in its place, under the same id."""

    def refuse_call(self, call: ToolCall) -> str | None:
        """A reason for which the call is not to run. If this hook fails, the call is refused too."""

    def on_approval(self, call: ToolCall, approval: Approval) -> Approval | None:
        """A higher risk or authority, or `must_ask`."""

    def on_tool_result(self, call: ToolCall, result: Result) -> Result | None:
        """Other text or images."""

    def on_compaction(self, part: Literal["prompt", "summary"], text: str) -> str | None:
        """Text to append to that part."""


class RawHooks:
    """These may change what Hooks may not. The operator is told of each plugin that has them."""

    def rebuild_model(self, request: ModelRequest) -> ModelRequest | None:
        """For this request only: any system text and items. Runs before `transform_model`."""

    def rewrite_prompt(self, prompt: Prompt) -> str | None:
        """The whole system text."""

    def rewrite_compaction(self, part: Literal["prompt", "summary"], text: str) -> str | None:
        """The whole of that part."""

    def rewrite_approval(self, call: ToolCall, approval: Approval) -> Approval | None:
        """Any values, lower ones too. The approval policy still runs on them."""
