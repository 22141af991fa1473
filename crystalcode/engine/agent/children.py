"""Child agents: a new thread on the same services, under the parent's approvals and budget."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base import threads
from crystalcode.base.errors import ToolError, UserError, explained
from crystalcode.conversation import Cancel, Json, Message, add_usage, unmarked
from crystalcode.engine.agent import turn_loop
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.crew import BY_THE_USER, Member
from crystalcode.engine.agent.trail import Trail
from crystalcode.engine.contract.events import (
    Child,
    ChildEvent,
    Event,
    RoundFinished,
    Stop,
    TurnFinished,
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

if TYPE_CHECKING:
    from crystalcode.engine.work_trees import WorkTree

MAX_LABEL_CHARACTERS = 200
_BRANCH_CHARACTERS = 30
_LOOK_SECONDS = 0.05
_WAITING = "Its report comes by itself. Meanwhile do other work, or end your reply to wait for it."
_IN_A_TREE = (
    "\n\nYou work on the branch {branch} in your own Git work tree, {there}. It holds only committed files. "
    "Read any path under {shared} as the same path here, and change nothing there. Commit what you finish."
)


def _listed_model(parent: Agent, wanted: str) -> str | None:
    """Another model of the session's provider, by its id or by an alias such as `haiku`, if there is one."""
    own = parent.model.selection
    names = [own.name, *parent.services.models.catalog.models(own.endpoint.provider)]
    aliased = (name for name in names if f"claude-{wanted.lower()}-" in name)
    found = wanted if wanted in names else next(aliased, None)
    return None if found == own.name else found


def _model_for(parent: Agent, role: Role) -> Json:
    """The agent's own choices over the parent's. Another model does not inherit the parent's tuning."""
    read, target = partial(role.stored, settings=parent.settings), parent.model.target
    parents = {"provider": target.provider, "model": target.model}
    name, own = read(role.model.model), auxiliary.tuning_of(role.model, read)._asdict()
    if role.file:
        name = _listed_model(parent, role.file.model)
        if name or role.file.effort in parent.model.selection.gears:
            own["thinking"] = role.file.effort or None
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
    if child_id in parent.services.crew.members:
        raise ToolError("That child is already at work in this batch. Continue it in a later call.")
    if (
        arguments.get("background")
        and len(parent.services.crew.in_background) >= parent.settings.agents_at_once
    ):
        raise ToolError("As many children as are allowed are at work in the background. Wait for a report.")
    label = arguments["label"][:MAX_LABEL_CHARACTERS]
    claimed = {"model": _model_for(parent, role), **(record or {}), "agent": role.name, "label": label}
    is_isolated = role.file and role.file.has_work_tree and not parent.only_plans
    if (arguments.get("worktree") or is_isolated) and not record:
        if parent.only_plans:
            raise ToolError("Nothing changes in this mode, so no work tree is made. Leave worktree out.")
        words = re.findall(r"[a-z0-9]+", label.lower()[:_BRANCH_CHARACTERS])
        claimed["branch"] = "-".join(["agent", *words, child_id[:4]])
    return child_id, claimed


class _Errand:
    """One call of `task`, from the child's first message to its report."""

    def __init__(self, parent: Agent, role: Role, context: ToolContext, arguments: Json) -> None:
        """Call it under the parent's lock. Raises UserError or ToolError."""
        self.id, self._record = _claim(parent, role, arguments)
        self._parent, self._context, self._prompt = parent, context, arguments["prompt"]
        self._trail = Trail()
        self._tree: WorkTree | None = None
        log = Log(parent.settings.home, parent.fence.workspace, parent.note, parent.thread.log.id)
        log.id = self.id
        child = self._child = Agent(parent.services, log, self._emit, parent, role)
        self.member = Member(child, child.refresh, bool(arguments.get("background")))
        child.model.use(*_selected(parent, self._record["model"]))
        items, state, _ = log.resume(self.id) if arguments.get("sessionId") else ([], State(), 0)
        child.thread.open(log, items, state)
        label, in_background = self._record["label"], self.member.in_background
        self._info = Child(
            self.id, _uuid(), context.call_id, role.name, label, size_of(log.path), in_background
        )
        self._record["model"] = {**self._record["model"], "model": child.model.selection.name}
        self._earlier_cost = state.cost
        self._parents_state = parent.thread.state
        parent.services.crew.members[self.id] = self.member
        self._update("running")
        branch = self._record.get("branch", "")
        parent.services.models.meet_child(self.id, branch, parent.thread, context.call_id)

    def _update(self, status: str, report: str = "") -> None:
        """A background child's record holds its report, and until then what to say if we are killed."""
        record = {**self._record, "status": status, "usage": _spent(self._child.thread.state)}
        if self.member.in_background:
            record["report"] = report or f"The session closed while it was at work.\n\n[sessionId: {self.id}]"
        self._parents_state.put("children", self.id, record)
        self._parent.thread.record()

    def _emit(self, event: Event) -> None:
        self._trail.follow(event)
        with self._parent.thread.lock:
            if isinstance(event, RoundFinished):
                self._update("running")
            self._parent.emit(ChildEvent(self._info, event, self._child.thread.state.images))

    def _enter_tree(self, branch: str) -> None:
        from crystalcode.engine import work_trees

        parent, child = self._parent, self._child
        shared = parent.fence.workspace
        with parent.shell.own_change():
            there, self._tree = work_trees.open_tree(
                parent.settings.home, shared, branch, parent.shell.environment
            )
        child.own_fence, child.thread.log.workspace = parent.fence.moved(there), there
        child.refresh()
        if there not in parent.fence.granted_folders:  # So that the parent can look at the work.
            parent.fence.granted_folders.append(there)
        if not child.thread.items:
            self._prompt += _IN_A_TREE.format(branch=branch, there=there, shared=shared)

    def perform(self) -> tuple[bool, str]:
        """Whether it completed, and its report. Whatever ended it, the parent must learn what it did."""
        parent, member, finished = self._parent, self.member, TurnFinished("failed", 0, 0, None)
        asking = partial(_in_turn, parent.services.asking, member.cancel)
        operator = Relay(self._context.operator, asking, f"{self._info.agent}: {self._info.label}")
        try:
            if branch := self._record.get("branch"):
                self._enter_tree(str(branch))
            finished = turn_loop.run_child(self._child, member, self._prompt, operator, self._context.budget)
        except Exception as error:
            self._trail.failure = explained(error)
        report = "It left no report."
        try:
            self._child.close()
            report = self._report(finished.stop)
        finally:
            with parent.thread.lock:
                totals = self._parents_state
                totals.total_usage = add_usage(totals.total_usage, finished.usage)
                totals.cost += self._child.thread.state.cost - self._earlier_cost
                self._update(finished.stop, report)
                del parent.services.crew.members[self.id]
                self._emit(finished)
            member.ended.set()
        return finished.stop == "completed", report

    def _report(self, stop: Stop) -> str:
        member, parent, unread = self.member, self._parent, self.member.take(is_last=True)
        if stop == "completed":
            last = [item for item in self._child.thread.items[-2:] if not reminders.text_in(item)][-1:]
            replies = [item.text for item in last if isinstance(item, Message) and item.role == "assistant"]
            said = "".join(replies).strip() or "(It gave no report.)"
        elif member.cancel.reason == BY_THE_USER:
            said = f"The user stopped this child. Do not start it again unasked. {self._trail.report()}"
        else:
            said = f"The child stopped: {stop}. {self._trail.report()}"
        if member.in_background:  # A result would be masked and cut on its way to the model.
            said = parent.outputs.shortened(unmarked(parent.masker.masked(said)), self._context.room())
        heard = [f"The user told it{', too late' * (text in unread)}: {text}" for text in member.heard]
        fate = ""
        if self._tree:
            with parent.shell.own_change():
                fate = self._tree.leave()
            parent.note(fate)
            parent.services.crew.kept_trees += [fate] * os.path.isdir(self._tree.root)
        return "\n\n".join(filter(None, [said, *heard, fate, f"[sessionId: {self.id}]"]))


@contextmanager
def _in_turn(lock: threading.Lock, cancel: Cancel) -> Iterator[None]:
    """A child that waits behind another's card can still be stopped."""
    while not lock.acquire(timeout=_LOOK_SECONDS):
        cancel.check()
    try:
        yield
    finally:
        lock.release()


def run(parent: Agent, context: ToolContext, arguments: Json) -> str:
    agents = agents_for(parent)
    if (role := agents.get(arguments["agent"].lower())) is None:
        raise ToolError(f"There is no such agent here. Use one of: {', '.join(agents)}.")
    if not arguments["prompt"].strip():
        raise ToolError("The prompt is empty. Describe the task in full: the child knows nothing else.")
    at_work = parent.services.crew.members.get(arguments.get("sessionId", ""))
    if at_work and at_work.in_background:
        if at_work.tell(arguments["prompt"]):
            return "It is still at work, and reads this before its next step."
        at_work.ended.wait()
    with parent.thread.lock:
        if arguments.get("sessionId") and (news := parent.services.crew.news(parent.thread)):
            return f"Nothing was sent, since you have not read this yet.\n\n{news}"
        try:
            errand = _Errand(parent, role, context, arguments)
        except UserError as error:
            raise ToolError(str(error)) from None
    if errand.member.in_background:
        if threads.try_start(errand.perform):
            return f"Started. {_WAITING}\n\n[sessionId: {errand.id}]"
        errand.member.in_background = False  # It runs on this thread instead.
    with context.cancel.waking(lambda: errand.member.cancel.set(context.cancel.reason)):
        is_complete, report = errand.perform()
    if not is_complete:
        raise ToolError(report)
    return report


def _spent(state: State) -> list[int]:
    usage = state.total_usage
    return [usage.input, usage.output] if usage else []


def _uuid() -> str:
    import uuid

    return str(uuid.uuid4())
