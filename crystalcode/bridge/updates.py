"""Words the engine's events as the editor's `session/update` notifications."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable

from crystalcode.base.wording import fenced, one_line, printable
from crystalcode.bridge import content, params
from crystalcode.bridge.connection import Connection
from crystalcode.bridge.tool_calls import ToolCalls, key_of
from crystalcode.conversation import Json, Message, Reasoning, ReasoningDelta, TextDelta, ToolCall
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.events import Child, Event
from crystalcode.engine.contract.snapshot import PastCall, Said, Snapshot

SAID, THOUGHT, TYPED = "agent_message_chunk", "agent_thought_chunk", "user_message_chunk"
_HELD_NOTES = 100


class Updates:
    def __init__(
        self, connection: Connection, session_id: str, capabilities: Json, workspace: Callable[[], str]
    ) -> None:
        self.calls = ToolCalls(self.send, workspace)
        self.children: dict[str, str] = {}  # Those at work, by invocation, each with its last reply.
        self.is_in_prompt = False
        self.is_known = False  # The editor has been told the session's id.
        self._connection = connection
        self._session_id = session_id
        self._has_notices = params.announces(capabilities, "session", "notices")
        self._has_compaction = params.announces(capabilities, "session", "compaction")
        self._held: deque[tuple[str, str]] = deque(maxlen=_HELD_NOTES)
        self._last: dict[str, Json] = {}
        self._chunk_kind = self._message_id = self._compaction_id = ""
        self._streamed: set[str] = set()

    def send(self, update: str, /, **fields: object) -> None:
        if update == "tool_call":
            self._chunk_kind = ""
        self._connection.notify(
            "session/update", {"sessionId": self._session_id, "update": {"sessionUpdate": update, **fields}}
        )

    def knows(self, update: str, /, **fields: object) -> bool:
        """Whether the editor has this state already. From now on it is taken to."""
        last, self._last[update] = self._last.get(update), fields
        return last == fields

    def state(self, update: str, /, **fields: object) -> None:
        if not self.knows(update, **fields):
            self.send(update, **fields)

    # Text.

    def _chunk(self, kind: str, text: str, is_new: bool) -> None:
        """Sends a piece of text. A new message gets a gap, as clients without message ids join the pieces."""
        if is_new or kind != self._chunk_kind:
            text = "\n\n" * (kind == self._chunk_kind) + text
            self._chunk_kind, self._message_id = kind, os.urandom(8).hex()
        self.send(kind, content=content.block(text), messageId=self._message_id)

    def _stream(self, kind: str, text: str) -> None:
        self._chunk(kind, text, is_new=kind not in self._streamed)
        self._streamed.add(kind)

    def say(self, markdown: str) -> None:
        """A message of our own."""
        self._chunk(SAID, markdown, is_new=True)
        self._streamed.discard(SAID)

    def note(self, message: str, severity: str = "info") -> None:
        """Sends a notice, or else a message, which waits for a prompt: many clients drop any other."""
        if not (message := printable(message).strip()):
            return
        if self._has_notices and self.is_known:
            first, _, rest = message.partition("\n")
            self.send("notice", severity=severity, title=first, **{"description": rest} if rest else {})
        elif self.is_in_prompt:
            self.say(content.literal(message))
        else:
            self._held.append((message, severity))

    def take_notes(self) -> list[tuple[str, str]]:
        held = list(self._held)
        self._held.clear()
        return held

    def release_notes(self) -> None:
        for held in self.take_notes():
            self.note(*held)

    def begin_prompt(self) -> None:
        self.is_in_prompt, self._chunk_kind = True, ""
        self.release_notes()

    def replay(self, transcript: Iterable[Said]) -> None:
        for said in transcript:
            if isinstance(said, PastCall):
                self.calls.started(None, said.call, said.summary, said.kind)
                self.calls.finished(None, said.call, said.result, said.kind)
            elif isinstance(said, Reasoning):
                self._chunk(THOUGHT, said.text, is_new=True)
            elif isinstance(said, Message):
                if said.role != "summary":
                    self._chunk(TYPED if said.role == "user" else SAID, said.text, is_new=True)
            else:
                self.say(content.literal(said.message))

    def progress(self, now: Snapshot) -> None:
        """Sends those of the title, the todos and the usage that have changed."""
        if now.title or "session_info_update" in self._last:
            self.state("session_info_update", title=one_line(printable(now.title)) or None)
        todos = [todo for todo in now.todos if todo.status != "cancelled"]
        if todos or "plan" in self._last:
            entries = [
                {"content": each.content, "priority": "medium", "status": each.status} for each in todos
            ]
            self.state("plan", entries=entries)
        if used := now.context_tokens:
            cost = {"cost": {"amount": now.cost, "currency": "USD"}} if now.is_priced else {}
            self.state("usage_update", used=used, size=now.window, **cost)

    # Events.

    def show(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._stream(SAID, event.text)
        elif isinstance(event, ReasoningDelta):
            self._stream(THOUGHT, event.text)
        elif isinstance(event, events.RoundStarted):
            self._streamed.clear()
        elif isinstance(event, events.Retrying):
            self.note(event_text.retrying(event), "warning")
            self._streamed.clear()
        elif isinstance(event, events.Note):
            self.note(event.message)
        elif isinstance(event, events.Compacting | events.Compacted):
            self._compaction(event)
        elif isinstance(event, events.PursuitChecked | events.PursuitEnded):
            self.note(event_text.of_pursuit(event))
        elif isinstance(event, events.ChildEvent):
            self._of_child(event.child, event.event)
        else:
            self._of_call(None, event)

    def _compaction(self, event: events.Compacting | events.Compacted) -> None:
        if isinstance(event, events.Compacting):
            self._compaction_id, status = os.urandom(8).hex(), "in_progress"
        else:
            status = "completed" if event.tokens_after != event.tokens_before else "failed"
        if self._has_compaction and self._compaction_id:
            self.send("compaction_update", compactionId=self._compaction_id, status=status)
        elif isinstance(event, events.Compacted) and status == "completed":
            self.note(event_text.compacted(event))
        if status != "in_progress":
            self._compaction_id = ""

    def _of_call(self, child: Child | None, event: Event) -> None:
        if isinstance(event, events.ToolStarted):
            self.calls.started(child, event.call, event.summary, event.kind)
        elif isinstance(event, events.ToolApproved):
            self.calls.approved(child, event.call, event.edits)
        elif isinstance(event, events.ToolOutput):
            self.calls.change(
                key_of(child, event.call_id), content=[content.item(fenced(printable(event.tail)))]
            )
        elif isinstance(event, events.ToolFinished):
            self.calls.finished(child, event.call, event.result, event.kind)

    def _of_child(self, child: Child, event: Event) -> None:
        """A child's calls are shown under its label. One in the background outlasts its `task` call."""
        own = (child.invocation, "the child itself")
        if child.invocation not in self.children:
            self.children[child.invocation] = ""
            if child.in_background:
                name = one_line(printable(f"{child.label} (in the background)"))
                self.calls.begin(own, {"title": name, "kind": "think", "status": "in_progress"})
        if isinstance(event, events.RoundFinished):
            is_last = not any(isinstance(item, ToolCall) for item in event.items)
            words = "".join(item.text for item in event.items if isinstance(item, Message))
            self.children[child.invocation] = words * is_last
        elif isinstance(event, events.Note | events.Failure):
            self.note(f"{child.label}: {event.message}")
        elif isinstance(event, events.TurnFinished):
            report = self.children.pop(child.invocation) or f"It stopped: {event.stop}."
            self.calls.end(own, event.stop == "completed", content=[content.item(report)])
        else:
            self._of_call(child, event)
