"""`--trajectory`: a run in the Agent Trajectory Interchange Format (ATIF), which Harbor reads."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from typing import Any, TypeGuard

import crystalcode
from crystalcode.conversation import (
    MARKER,
    Image,
    Item,
    Json,
    Message,
    ToolCall,
    ToolResult,
    Usage,
    add_usage,
    unmarked,
)
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.requests import Sent, Spent
from crystalcode.providers import wire

SCHEMA_VERSION = "ATIF-v1.8"
_COMPACTION = {"type": "compaction", "boundary": "replace"}  # As Harbor's own agent marks one.
SaveImage = Callable[[Image], str]  # Gives the path to refer to it by.


def _metrics(spent: Sequence[Spent], prefix: str = "") -> Json | None:
    usage: Usage | None = None
    for each in spent:
        usage = add_usage(usage, each.usage)
    if usage is None:
        return None
    costs = [each.cost for each in spent if each.cost is not None]
    metrics = {
        f"{prefix}prompt_tokens": usage.input,
        f"{prefix}completion_tokens": usage.output,
        f"{prefix}cached_tokens": usage.cached,
        f"{prefix}cost_usd": round(sum(costs), 8) if costs else None,
        "extra": None if usage.reasoning is None else {"reasoning_tokens": usage.reasoning},
    }
    return wire.present(metrics)


def _is_told(item: Item) -> TypeGuard[Message]:
    return isinstance(item, Message) and item.role == "user"


def _call(call: ToolCall) -> Json:
    arguments = wire.arguments_object(call.arguments)
    written = {"tool_call_id": call.id, "function_name": call.name, "arguments": arguments}
    is_kept = arguments or call.arguments.strip() in ("", "{}")
    return written if is_kept else {**written, "extra": {"arguments_text": call.arguments}}


class _Steps:
    """One agent's part: the main agent's turn, or one call of `task`."""

    def __init__(self, session_id: str, trajectory_id: str, model: str) -> None:
        self.session_id, self.trajectory_id, self._model = session_id, trajectory_id, model
        self.spent: list[Spent] = []
        self.extra: Json = {}
        self._steps: list[Json] = []
        self._sent: Sent | None = None
        self._tools: dict[str, Json] = {}
        self._round: list[Spent] = []  # Since the last reply. One that the server had cut was paid for too.
        self._unanswered: list[str] = []  # The messages since then that have a step.
        self._results: dict[str, Json] = {}  # By call. A child is referred to before its result comes.
        self._calls: dict[str, Json] = {}  # The step of each.

    def _add(self, source: str, message: str, **fields: Any) -> Json:
        now = datetime.now(timezone.utc).isoformat()
        step = wire.present({"source": source, "timestamp": now, "message": message, **fields})
        self._steps.append(step)
        return step

    def _add_reply(self, items: tuple[Item, ...], **fields: Any) -> None:
        reasoning, text = event_text.said(items)
        calls = [item for item in items if isinstance(item, ToolCall)]
        written = [*map(_call, calls)] or None
        step = self._add("agent", text, reasoning_content=reasoning or None, tool_calls=written, **fields)
        for call in calls:
            self._calls[call.id] = step
            self._results.pop(call.id, None)

    def result_of(self, call_id: str) -> Json | None:
        """The entry for a call's result. None for a call that no model made, as of a file named with `@`."""
        if call_id in self._calls and call_id not in self._results:
            self._results[call_id] = {"source_call_id": call_id}
            observation = self._calls[call_id].setdefault("observation", {"results": []})
            observation["results"].append(self._results[call_id])
        return self._results.get(call_id)

    def _add_result(self, result: ToolResult) -> None:
        if (entry := self.result_of(result.call_id)) and "content" not in entry:
            entry |= {"content": result.text, "extra": {"status": "success" if result.ok else "failure"}}

    def refer_to(self, child: _Steps, call_id: str) -> None:
        if not (entry := self.result_of(call_id)):  # A skill that runs as a child.
            entry = {}
            self._add("system", "A child agent was started.", observation={"results": [entry]})
        entry["subagent_trajectory_ref"] = [
            {"trajectory_id": child.trajectory_id, "session_id": child.session_id}
        ]

    def _copy(self, items: Sequence[Item]) -> None:
        """Puts what a resumed conversation held before the steps of this run."""
        later, self._steps, reply = self._steps, [], list[Item]()
        for item in (*items, None):
            is_told = isinstance(item, Message) and item.role != "assistant"
            if item and not is_told and not isinstance(item, ToolResult):
                reply.append(item)
                continue
            if reply:
                self._add_reply(tuple(reply))
                reply = []
            if isinstance(item, ToolResult):
                self._add_result(item)
            elif isinstance(item, Message):
                self._add("user" if item.role == "user" else "system", item.text)
        for step in self._steps:
            del step["timestamp"]
            step["is_copied_context"] = True
        self._steps += later

    def sent(self, sent: Sent) -> None:
        """A request shows what no event does: the prompt, and what the engine itself told the model."""
        system, tools, items = sent.request[:3]
        start = len(items)
        while start and (_is_told(last := items[start - 1]) or isinstance(last, ToolResult)):
            start -= 1
        if self._sent is None:  # An earlier run may have ended with results, or with a message of its own.
            own = (
                at for at, item in enumerate(items) if _is_told(item) and item.text in self._unanswered[:1]
            )
            start = max(own, default=start)
            self._copy(items[:start])
            self._steps.insert(0, {"source": "system", "message": system})
        self._sent = sent
        for tool in tools:
            function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            self._tools[tool.name] = {"type": "function", "function": function}
        for item in items[start:]:
            if isinstance(item, ToolResult):  # A call that was cut off never ran, so it had no event.
                self._add_result(item)
            elif _is_told(item) and item.text not in self._unanswered:
                self._unanswered.append(item.text)
                self._add("system", item.text)

    def paid(self, spent: Spent) -> None:
        self.spent.append(spent)
        if spent.purpose:  # ATIF keeps `metrics` for the agent's own steps.
            extra = {"purpose": spent.purpose, "model_name": spent.model, "metrics": _metrics([spent])}
            self._add("system", spent.text, extra=wire.present(extra))
        else:
            self._round.append(spent)

    def show(self, event: Event) -> None:
        if isinstance(event, events.TurnStarted):
            self._unanswered.append(event.text)
            self._add("user", event.text)
        elif isinstance(event, events.RoundFinished) and self._sent:
            spent, self._round = self._round, []
            self._unanswered = [] if event.items else self._unanswered
            self._add_reply(
                event.items,
                model_name=self._sent.model,
                reasoning_effort=self._sent.effort,
                metrics=_metrics(spent),
                llm_call_count=len(spent) or 1,
            )
        elif isinstance(event, events.ToolFinished):
            self._add_result(event.result)
        elif isinstance(event, events.Compacted) and event.tokens_after < event.tokens_before:
            kind = _COMPACTION if event.summary else {"type": "pruning", "boundary": "truncate"}
            observation = {"results": [{"content": event.summary}]} if event.summary else None
            extra = {"context_management": kind}
            self._add("system", event_text.compacted(event), observation=observation, extra=extra)
        elif isinstance(event, events.Failure):
            self.extra["error"] = event.message
        elif isinstance(event, events.TurnFinished):
            self.extra["status"] = event.stop

    def _content(self, text: str, save: SaveImage) -> str | list[Json]:
        load = self._sent and self._sent.request.image
        if not load or len(pieces := re.split(MARKER, text)) == 1:
            return unmarked(text)
        parts: list[Json] = []
        for at, piece in enumerate(pieces):
            if at % 2 and (image := load(int(piece))):
                parts.append(
                    {"type": "image", "source": {"media_type": image.mime_type, "path": save(image)}}
                )
            elif piece:
                parts.append({"type": "text", "text": f"[Image #{piece}]" if at % 2 else piece})
        return parts

    def document(self, spent: Sequence[Spent], save: SaveImage) -> Json:
        """Call it once, at the end. The totals are those of `spent`."""
        steps = self._steps or [{"source": "system", "message": "It ended before its first message."}]
        for step in steps:
            step["message"] = self._content(step["message"], save)
            for result in step.get("observation", {}).get("results", ()):
                if "content" in result:
                    result["content"] = self._content(result["content"], save)
        agent = {
            "name": "crystal-code",
            "version": crystalcode.__version__,
            "model_name": self._sent.model if self._sent else self._model or None,
            "tool_definitions": [*self._tools.values()] or None,
        }
        return {
            "schema_version": SCHEMA_VERSION,
            "session_id": self.session_id,
            "trajectory_id": self.trajectory_id,
            "agent": wire.present(agent),
            "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
            "final_metrics": {**(_metrics(spent, "total_") or {}), "total_steps": len(steps)},
            "extra": self.extra,
        }


class Trajectory:
    """Follows a run, from any of its threads."""

    def __init__(self, session_id: str, model: str) -> None:
        self._main = _Steps(session_id, session_id, model)
        self._children: dict[str, _Steps] = {}  # By invocation.
        self._latest: dict[str, _Steps] = {}  # By session.
        self._lock = threading.RLock()

    def show(self, event: Event) -> None:
        with self._lock:
            if not isinstance(event, events.ChildEvent):
                self._main.show(event)
                return
            child = event.child
            if not (steps := self._children.get(child.invocation)):
                steps = _Steps(child.id, child.invocation, "")
                steps.extra |= {"agent": child.agent, "label": child.label}
                self._children[child.invocation] = self._latest[child.id] = steps
                self._main.refer_to(steps, child.call_id)
            steps.show(event.event)

    def watch(self, news: Sent | Spent) -> None:
        with self._lock:
            steps = self._latest.get(news.session_id, self._main)
            if isinstance(news, Sent):
                steps.sent(news)
            else:
                steps.paid(news)

    def document(self, status: str, save: SaveImage) -> Json:
        """The whole, with the run's status. Its totals include the children and the side requests."""
        with self._lock:
            children = list(self._children.values())
            self._main.extra["status"] = status
            whole = self._main.document([s for each in (self._main, *children) for s in each.spent], save)
            embedded = [child.document(child.spent, save) for child in children]
            return {**whole, "subagent_trajectories": embedded} if embedded else whole
