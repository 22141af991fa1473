"""Child agents: a new thread on the same services, under the parent's approvals, budget and cancel."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import partial

from crystalcode.base import wording
from crystalcode.base.errors import ToolError, UserError, explained
from crystalcode.conversation import Json, Message, add_usage
from crystalcode.engine.agent import turn_loop
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.contract.events import (
    Child,
    ChildEvent,
    Event,
    Failure,
    RoundFinished,
    ToolApproved,
    ToolFinished,
    ToolStarted,
)
from crystalcode.engine.contract.operator import Relay
from crystalcode.engine.library.roles import Role
from crystalcode.engine.models import auxiliary
from crystalcode.engine.models.selector import Selection, Tuning
from crystalcode.engine.store import reminders
from crystalcode.engine.store.log import Log, size_of
from crystalcode.engine.store.state import State
from crystalcode.engine.tool import ECHO_CHARACTERS, ToolContext
from crystalcode.engine.tools.delegation import agents_for

MAX_LABEL_CHARACTERS = 200
_LISTED_CALLS = 30


class _Trail:
    """What a child has done, for its parent, should it stop before it can report that itself."""

    def __init__(self) -> None:
        self.failure = self._said = self._summary = ""
        self._may_write = False
        self._changed: dict[str, None] = {}
        self._ran: dict[str, None] = {}
        self._read: dict[str, None] = {}

    def follow(self, event: Event) -> None:
        if isinstance(event, Failure):
            self.failure = event.message
        elif isinstance(event, RoundFinished):
            self._said = "".join(i.text for i in event.items if isinstance(i, Message)).strip() or self._said
        elif isinstance(event, ToolStarted):
            self._summary, self._may_write = event.summary, False
        elif isinstance(event, ToolApproved):
            self._may_write = event.rule != "reading"
        elif isinstance(event, ToolFinished):
            line = f"{event.call.name} {wording.abridged(wording.one_line(self._summary, 4000), 300)}"
            if event.result.diff:
                self._changed[self._summary] = None
            elif self._may_write:
                self._ran[line + " (failed)" * (not event.result.ok)] = None
            elif event.result.ok:
                self._read[line] = None

    def report(self) -> str:
        parts = [
            self.failure,
            f"Files that it changed: {', '.join(self._changed)}" if self._changed else "",
            _listed("It ran these, which may have changed files", self._ran),
            "" if self._changed or self._ran else "It changed nothing.",
            _listed("It looked at", self._read),
            self._said and f"Its last words: {self._said}",
        ]
        return "\n".join(filter(None, parts))


def _listed(heading: str, lines: Collection[str]) -> str:
    earlier = f" (the last {_LISTED_CALLS} of {len(lines)})" if len(lines) > _LISTED_CALLS else ""
    return "\n- ".join([f"{heading}{earlier}:", *list(lines)[-_LISTED_CALLS:]]) if lines else ""


def _model_for(parent: Agent, role: Role) -> Json:
    """The agent's own choices over the parent's. Another model does not inherit the parent's tuning."""
    read, target = partial(role.stored, settings=parent.settings), parent.model.target
    parents = {"provider": target.provider, "model": target.model}
    name, own = read(role.model.model), auxiliary.tuning_of(role.model, read)._asdict()
    named = {"provider": read(role.model.provider) or (name and target.provider), "model": name}
    if any(named.values()) and named != parents:
        return named | own
    inherited = Tuning(target.thinking, target.window, target.tier, target.speed)._asdict()
    if own["tier"] or own["speed"]:  # Most protocols cannot send both.
        inherited |= {"tier": None, "speed": None}
    return parents | {field: own[field] or inherited[field] for field in own}


def _selected(parent: Agent, chosen: Json) -> tuple[Selection, Tuning]:
    provider = chosen.get("provider") and str(chosen["provider"]).lower()
    name = chosen.get("model") or (None if provider else parent.model.selection.name)
    selection = auxiliary.select(parent.model, provider, name, "agent's model")
    return selection, Tuning(*map(chosen.get, Tuning._fields))


def _claim(parent: Agent, role: Role, arguments: Json) -> tuple[str, Json]:
    child_id = arguments.get("sessionId") or os.urandom(16).hex()
    record = parent.thread.state.children.get(child_id)
    if arguments.get("sessionId") and record is None:
        raise ToolError(f"There is no child {child_id[:ECHO_CHARACTERS]}. Leave sessionId out to start one.")
    if record and str(record.get("agent")).lower() != role.name.lower():
        raise ToolError(f"That child's agent is {record.get('agent')}. Continue it as that.")
    if record and record.get("status") == "running":
        raise ToolError("That child is already at work in this batch. Continue it in a later call.")
    return child_id, {
        "model": _model_for(parent, role),
        **(record or {}),
        "agent": role.name,
        "label": arguments["label"][:MAX_LABEL_CHARACTERS],
    }


def run(parent: Agent, context: ToolContext, arguments: Json) -> str:
    agents = agents_for(parent)
    if (role := agents.get(arguments["agent"].lower())) is None:
        raise ToolError(f"There is no such agent here. Use one of: {', '.join(agents)}.")
    if not arguments["prompt"].strip():
        raise ToolError("The prompt is empty. Describe the task in full: the child knows nothing else.")
    trail = _Trail()

    def emit(event: Event) -> None:
        trail.follow(event)
        with parent.thread.lock:
            if isinstance(event, RoundFinished):
                _update(parent, child_id, {**record, "status": "running", "usage": _spent(state)})
            parent.emit(ChildEvent(info, event, state.images))

    with parent.thread.lock:
        child_id, record = _claim(parent, role, arguments)
        log = Log(parent.settings.home, parent.fence.workspace, parent.note, parent.thread.log.id)
        log.id = child_id
        child = Agent(parent.services, log, emit, parent, role)
        try:
            child.model.use(*_selected(parent, record["model"]))
            items, state, _ = log.resume(child_id) if arguments.get("sessionId") else ([], State(), 0)
        except UserError as error:
            raise ToolError(str(error)) from None
        child.thread.open(log, items, state)
        info = Child(child_id, _uuid(), context.call_id, role.name, record["label"], size_of(log.path))
        record["model"] = {**record["model"], "model": child.model.selection.name}
        _update(parent, child_id, {**record, "status": "running"})
    status, usage, cost = "failed", None, state.cost
    operator = Relay(context.operator, lambda: parent.services.asking, f"{role.name}: {info.label}")
    try:
        finished = turn_loop.run_child(child, arguments["prompt"], operator, context.cancel, context.budget)
        status, usage = finished.stop, finished.usage
    except Exception as error:  # Whatever ended it, the parent must learn what it did.
        trail.failure = explained(error)
    finally:
        child.close()
        with parent.thread.lock:
            parent.thread.state.total_usage = add_usage(parent.thread.state.total_usage, usage)
            parent.thread.state.cost += state.cost - cost
            _update(parent, child_id, {**record, "status": status, "usage": _spent(state)})
    if status != "completed":
        raise ToolError(f"The child stopped: {status}. {trail.report()}\n\n[sessionId: {child_id}]")
    last = [item for item in child.thread.items[-2:] if not reminders.text_in(item)][-1:]
    replies = [item.text for item in last if isinstance(item, Message) and item.role == "assistant"]
    return f"{''.join(replies).strip() or '(It gave no report.)'}\n\n[sessionId: {child_id}]"


def _spent(state: State) -> list[int]:
    usage = state.total_usage
    return [usage.input, usage.output] if usage else []


def _update(parent: Agent, child_id: str, record: Json) -> None:
    parent.thread.state.put("children", child_id, record)
    parent.thread.record()


def _uuid() -> str:
    import uuid

    return str(uuid.uuid4())
