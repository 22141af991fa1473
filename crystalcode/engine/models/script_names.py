"""Gives each id and folder of a session a role, such as `workspace`, which is the same in its replay."""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import Sequence

from crystalcode.conversation import Item, ToolCall, ToolResult
from crystalcode.engine.store import model_context
from crystalcode.engine.store.state import State
from crystalcode.engine.store.thread import Thread
from crystalcode.providers import wire


def _latest_round(thread: Thread) -> Sequence[Item]:
    items = thread.items
    return items[model_context.latest_round(items) :]


class Names:
    def __init__(self, home: str) -> None:
        self.lock = threading.RLock()
        self.values: dict[str, str] = {}  # By role.
        self.unsaved: dict[str, str] = {}  # Those that a recording does not hold yet.
        self._known: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._children: dict[str, str] = {}  # Their names, by id.
        self._called: dict[tuple[str, int, str], str] = {}  # The same, by the call that starts each.
        self._started: dict[str, tuple[State, str]] = {}  # By name: its parent's state, and its id.
        self._note("home", home)

    def _numbered(self, name: str) -> str:
        self._counts[name] += 1
        return name if self._counts[name] == 1 else f"{name} #{self._counts[name]}"

    def _note(self, kind: str, value: str, child: str = "") -> None:
        if value.strip("/") and value not in self._known:
            self._known.add(value)
            role = self._numbered(f"{kind} of {child}" if child else kind)
            self.values[role] = self.unsaved[role] = value

    def meet(self, child_id: str, branch: str, parent: Thread, call_id: str) -> None:
        """Names a child by its label. Equal labels are numbered as their calls stand, not as they start."""

        def key(call_id: str) -> tuple[str, int, str]:
            return parent.log.id, parent.state.model_calls, call_id

        with self.lock:
            if child_id not in self._children:
                for call in () if key(call_id) in self._called else _latest_round(parent):
                    if isinstance(call, ToolCall):
                        label = wire.arguments_object(call.arguments).get("label")
                        self._called[key(call.id)] = self._numbered(str(label)) if label else ""
                self._children[child_id] = self._called.get(key(call_id)) or self._numbered("child")
            name = self._children[child_id]
            self._started[name] = parent.state, child_id
            self._note("session", child_id, name)
            self._note("branch", branch, name)

    def asker(self, thread: Thread) -> str:
        """The name of the child that asks, or nothing for the main agent. It notes what that may name."""
        with self.lock:
            child = self._children.get(thread.log.id, "")
            self._note("session", thread.log.id, child)
            self._note("workspace", thread.log.workspace, child)
            for item in _latest_round(thread):
                if isinstance(item, ToolResult):
                    for task in re.findall(rf"\btask-{thread.log.id[:4]}\d+b*\b", item.text):
                        self._note("task", task, child)
            return child

    def is_at_work(self, child: str) -> bool:
        state, child_id = self._started.get(child) or (None, "")
        return bool(state and state.children[child_id]["status"] == "running")

    def take_ended(self) -> list[str]:
        """The children that have ended since this was last asked."""
        with self.lock:
            ended = [child for child in self._started if not self.is_at_work(child)]
            for child in ended:
                del self._started[child]
            return ended
