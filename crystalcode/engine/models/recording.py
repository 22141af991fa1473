"""`--record`: saves what every request of a session got, as a script."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from crystalcode.base import wording
from crystalcode.base.errors import reason
from crystalcode.base.record import Record
from crystalcode.conversation import (
    Cancel,
    Cancelled,
    Delta,
    Item,
    Json,
    Message,
    Reasoning,
    ReasoningDelta,
    Reply,
    TextDelta,
    ToolCall,
    unmarked,
)
from crystalcode.engine.models.script import TURN
from crystalcode.engine.models.script_file import ScriptFile
from crystalcode.engine.models.script_names import Names
from crystalcode.engine.store import reminders
from crystalcode.engine.store.thread import Thread
from crystalcode.providers import wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Client, Request, Target

if TYPE_CHECKING:
    from crystalcode.engine.workspace.secrets.masking import Masker

_MESSAGE_CHARACTERS = 4000  # The user's message is only there for a reader.


def _text(pieces: Iterable[Item | Delta], kind: Any) -> str:
    return "".join(piece.text for piece in pieces if isinstance(piece, kind))


def _call(call: ToolCall) -> Json:
    if arguments := wire.arguments_object(call.arguments):
        return {"name": call.name, "arguments": arguments}
    return {"name": call.name, "argumentsText": call.arguments}


def _of_reply(reply: Reply) -> Json:
    return {
        "reasoning": _text(reply.items, Reasoning),
        "text": _text(reply.items, Message),
        "calls": [_call(item) for item in reply.items if isinstance(item, ToolCall)],
        **({} if reply.finish == "stop" else {"finish": reply.finish, "reason": reply.reason}),
        "usage": reply.usage and wire.present(reply.usage._asdict()),
    }


class Recording:
    def __init__(self, path: str, names: Names, masker: Callable[[], Masker]) -> None:
        """Opens the file. Raises UserError."""
        self.path = path
        self._file = ScriptFile(path)
        self._names = names
        self._masker = masker
        self._is_open = True
        self._models: set[str] = set()
        self._running: Cancel | None = None  # Of the main agent's latest turn.
        self._latest: dict[tuple[str, str], object] = {}  # What would mark a request as the same again.

    def stream(
        self, asker: RecordingClient, request: Request, emit: Callable[[Delta], None], cancel: Cancel
    ) -> Reply:
        """Makes one attempt through the real client, and saves how it ended."""
        _, client, thread, purpose, target = asker
        child, asked_at, heard = self._names.asker(thread), self._file.turns, list[Delta]()
        asked = (cancel, thread.state.model_calls, thread.state.tool_calls)
        mark = asked if purpose == TURN else (asked, list(request.items[-1:]))
        turn: Json = {"child": child, "for": purpose != TURN and purpose}
        turn["retry"] = self._latest.pop((child, purpose), None) == mark
        if purpose == TURN and not child and cancel is not self._running:
            self._running = cancel
            if not reminders.text_in(Message("user", thread.request_text)):  # Else a report began it.
                message = self._masker().masked(unmarked(thread.request_text))
                turn["user"] = wording.abridged(message, _MESSAGE_CHARACTERS)

        def hear(delta: Delta) -> None:
            heard.append(delta)
            emit(delta)

        try:
            reply = client.stream(request, hear, cancel)
        except (ProviderError, Cancelled) as error:
            turn |= {"reasoning": _text(heard, ReasoningDelta), "text": _text(heard, TextDelta)}
            if isinstance(error, ProviderError):
                turn |= {"error": error.message, "finish": error.overflow and "overflow"}
                self._latest[child, purpose] = mark
            else:
                turn["stopped"] = cancel.reason or "interrupted"
            self._save(turn, asked_at, target, thread)
            raise
        if purpose == TURN:  # A reply to a request that the server cut is asked for again.
            self._latest[child, purpose] = mark
        self._save(turn | _of_reply(reply), asked_at, target, thread)
        return reply

    def _save(self, turn: Json, asked_at: int, target: Target, thread: Thread) -> None:
        masker, remark = self._masker(), ""
        with self._names.lock:
            if not self._is_open:
                return
            if not turn["for"]:
                turn |= {"overlaps": self._file.turns - asked_at, "after": self._names.take_ended()}
            turn["names"], self._names.unsaved = self._names.unsaved, {}
            if target.model not in self._models:
                self._models.add(target.model)
                facts = {"contextWindow": target.window, "maxTokens": target.max_tokens}
                turn["models"] = {
                    target.model: wire.present(facts | {"imageInput": "image" in target.inputs})
                }
            masked = masker.masked_within({field: value for field, value in turn.items() if value})
            if turn.get("calls") and masked["calls"] != turn["calls"]:
                remark = "A tool call holds a secret. The recording has a mask there, so its replay differs."
            try:
                self._file.append(masked)
            except OSError as error:
                self.close()
                remark = f"The recording in {self.path} ends here: {reason(error)}. The session goes on."
        if remark:  # Outside the lock, since a child's note takes its parent's.
            thread.note(remark)

    def close(self) -> None:
        with self._names.lock:
            self._is_open = False
            self._file.close()


class RecordingClient(Record):
    """Stands in front of the real client, for one agent's requests of one kind."""

    recording: Recording
    client: Client
    thread: Thread
    purpose: str
    target: Target

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        return self.recording.stream(self, request, emit, cancel)

    def close(self) -> None:
        self.client.close()
