"""Plays a script of version 2, in which each agent and each kind of request has turns of its own."""

from __future__ import annotations

import json
import re
import shlex
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Cancelled, Delta, Item, Message, Reasoning, Reply, ToolCall
from crystalcode.engine.models import script
from crystalcode.engine.models.script import TURN, Script, ScriptTurn
from crystalcode.engine.models.script_names import Names
from crystalcode.engine.store.thread import Thread
from crystalcode.providers import wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request

_PATIENCE_SECONDS = 30.0  # For another agent's turn, which a replay that has gone astray never asks for.
_LOOK_SECONDS = 0.005
_NO_SUMMARY = Reply((Message("assistant", "The script holds no summary of this."),))


class _Order:
    """Lets the turns of several agents end as they did, which decides when a child's report is read."""

    def __init__(self, turns: list[ScriptTurn], names: Names) -> None:
        self._names = names
        self._by_end = deque(sorted(turns, key=lambda turn: turn.place))
        self._by_asking = deque(sorted(turns, key=lambda turn: turn.asked_at))
        self._asked: set[int] = set()
        self._ended: set[int] = set()
        self._moved_at = 0.0
        self._is_given_up = not turns
        self._lock = threading.Lock()

    def _mark(self, turn: ScriptTurn, marked: set[int], waiting: deque[ScriptTurn]) -> None:
        with self._lock:
            marked.add(turn.place)
            self._moved_at = time.monotonic()
            while waiting and waiting[0].place in marked:
                waiting.popleft()

    def _is_due(self, turn: ScriptTurn) -> bool:
        with self._lock:
            is_early = self._by_asking and self._by_asking[0].asked_at <= turn.place
            is_next = self._by_end[0] is turn
        return is_next and not is_early and not any(map(self._names.is_at_work, turn.after))

    def wait(self, turn: ScriptTurn, cancel: Cancel, note: Callable[[str], None]) -> None:
        self._mark(turn, self._asked, self._by_asking)
        try:
            while not (self._is_given_up or self._is_due(turn)):
                if time.monotonic() - self._moved_at > _PATIENCE_SECONDS:
                    self._is_given_up = True
                    note("Another agent's turn in the script is overdue, so turns now come in any order.")
                cancel.sleep(_LOOK_SECONDS)
        finally:
            self._mark(turn, self._ended, self._by_end)


class Replay:
    def __init__(self, loaded: Script, names: Names) -> None:
        self.script = loaded
        self._names = names
        self._turns: defaultdict[tuple[str, str], deque[ScriptTurn]] = defaultdict(deque)
        for turn in loaded.turns:
            own = self._turns[turn.child, turn.purpose]
            if turn.is_retry and own:  # Only the last attempt counted.
                void = own.pop()
                turn = turn._replace(opens_turn=void.opens_turn, asked_at=void.asked_at)
            own.append(turn)
        ordered = [turn for own in self._turns.values() for turn in own if turn.purpose == TURN]
        self._order = _Order(ordered if loaded.is_ordered else [], names)
        self._running: Cancel | None = None  # Of the main agent's latest turn.
        self._roles = {value: role for role, value in loaded.names.items() if value}
        # A folder is not the start of a longer name, such as /app of /app.py.
        whole = (
            re.escape(value) + r"(?!\.\w)" * value.startswith("/")
            for value in sorted(self._roles, key=len, reverse=True)
        )
        self._recorded = re.compile(rf"(?<![\w.])(?:{'|'.join(whole) or '(?!)'})(?![\w-])")

    def answer(self, thread: Thread, purpose: str, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        """The next reply for that agent and purpose. Raises ProviderError or Cancelled."""
        child = self._names.asker(thread)
        if not (own := self._turns.get((child, purpose))):
            if purpose == "summary":  # No later turn depends on it, and another prompt moves a compaction.
                return _NO_SUMMARY
            whose = f' for the child "{child}"' * bool(child) + f' for "{purpose}"' * (purpose != TURN)
            raise ProviderError(
                f"The script has no turn left{whose}. Add one to {self.script.path}, or if it is a "
                "recording, repeat its messages and flags."
            )
        if purpose == TURN and not child:
            if own[0].opens_turn and cancel is self._running:
                thread.note("The recorded turn was ended here. The script goes on with the next message.")
                cancel.set()
                raise Cancelled
            self._running = cancel
        turn = own.popleft()
        if purpose == TURN:
            self._order.wait(turn, cancel, thread.note)
        reply = turn.reply._replace(items=tuple(map(self._moved, turn.reply.items)))
        return script.play(turn._replace(reply=reply), emit, cancel)

    def _moved(self, item: Item) -> Item:
        """The item with this session's ids and folders in place of the recorded ones."""
        if isinstance(item, Message | Reasoning):
            return item._replace(text=self._renamed(item.text))
        assert isinstance(item, ToolCall)
        try:
            arguments = wire.arguments_value(item.arguments)
        except ValueError:
            return item._replace(arguments=self._renamed(item.arguments))
        return item._replace(arguments=json.dumps(self._renamed(arguments), ensure_ascii=False))

    def _renamed(self, value: Any, field: str = "") -> Any:
        def present(recorded: re.Match[str]) -> str:
            name = self._names.values.get(self._roles[recorded[0]], recorded[0])
            if field in ("command", "cmd") and name != recorded[0] and shlex.quote(name) != name:
                raise ProviderError(
                    f"A recorded command names {recorded[0]}, and a shell would misread {name} in its "
                    "place. Replay it in a folder whose path has no spaces or special characters."
                )
            return name

        if isinstance(value, dict):
            return {name: self._renamed(member, name) for name, member in value.items()}
        if isinstance(value, list):
            return [self._renamed(member, field) for member in value]
        return self._recorded.sub(present, value) if isinstance(value, str) else value


class ReplayClient(Record):
    """The client for one agent's requests of one kind."""

    replay: Replay
    thread: Thread
    purpose: str

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        return self.replay.answer(self.thread, self.purpose, emit, cancel)

    def close(self) -> None:
        """A replay holds nothing open."""
