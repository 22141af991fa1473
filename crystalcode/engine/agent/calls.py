"""One tool call, from the model's raw arguments to its result: check, assess, approve, run."""

from __future__ import annotations

import os
import threading
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base import threads
from crystalcode.base.errors import ToolError, reason
from crystalcode.conversation import Cancel, Cancelled, Json, ToolCall, ToolResult, unmarked, well_formed
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.approvals import policy
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.events import ToolApproved, ToolFinished, ToolKind, ToolStarted
from crystalcode.engine.contract.operator import Operator, Proposal, Relay
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.store.model_context import CHARACTERS_PER_TOKEN
from crystalcode.engine.tool import ECHO_CHARACTERS, Reassessed, Tool, ToolContext, harmless
from crystalcode.engine.workspace.fence import inside
from crystalcode.providers import wire

if TYPE_CHECKING:
    from crystalcode.engine.workspace.edits import EditPlan

NOT_RUN = "The turn was interrupted before this call ran. It had no effect."
MIN_RESULT_CHARACTERS = 1000  # However full the window is.
_OWN_NOTICE_CHARACTERS = 500  # A tool that pages its results fills its room, and then adds its notices.


def hooked(agent: Agent, call: ToolCall, cancel: Cancel) -> ToolCall:
    """What the plugins make of a call, with their slips corrected as a model's are."""
    hooks = agent.services.extensions.hooks
    changed = hooks.tool_call(agent, call, cancel) if hooks else call
    if changed == call:
        return call
    from crystalcode.engine.agent.slips.correction import corrected

    return corrected(agent, changed)


def summary_of(agent: Agent, call: ToolCall) -> str:
    """One line about a call; empty if its arguments cannot be read."""
    try:
        tool = agent.known_tools[call.name]
        return tool.summarize(tool.parse(tool.spec, call.arguments))
    except (KeyError, ToolError):
        return ""


def kind_of(agent: Agent, call: ToolCall) -> ToolKind:
    tool = agent.known_tools.get(call.name)
    return tool.kind if tool else "other"


def is_waiting(agent: Agent, call: ToolCall) -> bool:
    tool = agent.known_tools.get(call.name)
    return bool(tool and tool.waits(agent, wire.arguments_object(call.arguments)))


def context_of(
    agent: Agent, call: ToolCall, operator: Operator, cancel: Cancel, budget: Budget, share: int | None = None
) -> ToolContext:
    """The result may take `share` tokens, or a quarter of the window."""
    tokens = min(agent.model.window // 4, agent.model.tail_tokens() if share is None else share)
    characters = max(MIN_RESULT_CHARACTERS, tokens * CHARACTERS_PER_TOKEN)
    delegate, approve = partial(_delegate, agent), partial(_approve_step, agent)
    return ToolContext(agent, call.id, operator, cancel, budget, characters, [], delegate, approve)


def start(
    agent: Agent, call: ToolCall, operator: Operator, cancel: Cancel, budget: Budget, share: int | None = None
) -> ToolContext:
    """Announces a call and gives its context."""
    agent.emit(ToolStarted(call, summary_of(agent, call), kind_of(agent, call)))
    return context_of(agent, call, operator, cancel, budget, share)


def _delegate(parent: Agent, context: ToolContext, arguments: Json) -> str:
    from crystalcode.engine.agent import children

    return children.run(parent, context, arguments)


def may_overlap(agent: Agent, context: ToolContext, call: ToolCall) -> bool:
    """Whether a call only reads, so that it can run beside others that do."""
    tool = agent.known_tools.get(call.name)
    if not (tool and tool.overlaps) or agent.services.extensions.hooks:  # Hooks are promised their order.
        return False
    try:
        return (
            tool.only_reads or tool.assess(context, tool.parse(tool.spec, call.arguments)).risk == Risk.READ
        )
    except Exception:  # `perform` will say what is wrong with it.
        return False


def perform(agent: Agent, context: ToolContext, call: ToolCall) -> ToolResult:
    """Gives a result whatever happens, because a call without one spoils every later request."""
    ok, diff = False, ""
    try:
        text, diff = _run(agent, context, call)
        ok = True
    except ToolError as error:
        text = unmarked(str(error))
    except Cancelled:
        text = "Interrupted before it finished. It changed nothing."
    except OSError as error:
        text = f"{call.name} failed: {reason(error)}."
    except MemoryError:
        text = f"{call.name} ran out of memory. Work on a smaller part, or use bash."
    except Exception as error:  # A fault in one tool must not cost the conversation.
        text = f"{call.name} failed unexpectedly ({type(error).__name__}: {error}). Try another way."
    masked, room = agent.masker.masked, context.room()
    text = masked(text)  # Before the cut, which could leave half a secret.
    if (tool := agent.known_tools.get(call.name)) and tool.own_room:
        room = context.room(tool.own_room) + _OWN_NOTICE_CHARACTERS
    text = agent.outputs.shortened(text, room)
    result = ToolResult(call.id, well_formed(text), ok, masked(diff))
    if hooks := agent.services.extensions.hooks:
        result = hooks.tool_result(context, call, result)
        return result._replace(text=masked(result.text))
    return result


def side_by_side(agent: Agent, contexts: list[ToolContext], group: list[ToolCall]) -> list[ToolResult]:
    """Performs calls that only read. Each starts when the last is approved, so cards keep their order."""
    results: dict[int, ToolResult] = {}
    started, one_card = [], threading.Lock()

    def work(number: int, approved: threading.Event) -> None:
        operator = Relay(contexts[number].operator, lambda: one_card)
        context = contexts[number]._replace(operator=operator, on_approved=approved.set)
        results[number] = perform(agent, context, group[number])
        approved.set()

    for number in range(len(group)):
        if thread := threads.try_start(work, number, approved := threading.Event()):
            started.append(thread)
        else:
            work(number, approved)
        approved.wait()
    for thread in started:
        thread.join()
    return [results[number] for number in range(len(group))]


def perform_for_user(
    agent: Agent, call: ToolCall, operator: Operator, cancel: Cancel, budget: Budget, share: int
) -> tuple[str, ToolResult]:
    """Runs and shows a call that the user's message stands for. Gives its summary and its result."""
    call = hooked(agent, call, cancel)
    result = perform(agent, start(agent, call, operator, cancel, budget, share), call)
    agent.emit(ToolFinished(call, result, kind_of(agent, call)))
    return summary_of(agent, call), result


def finish(agent: Agent, call: ToolCall, result: ToolResult) -> None:
    with agent.thread.lock:  # Children of the same batch may still be reporting.
        agent.thread.record([result])
        agent.emit(ToolFinished(call, result, kind_of(agent, call)))


def _run(agent: Agent, context: ToolContext, call: ToolCall) -> tuple[str, str]:
    """The result's text, and the diff of what a file tool changed."""
    tool = _tool(agent, call.name)
    given = tool.parse(tool.spec, call.arguments)
    if (hooks := agent.services.extensions.hooks) and (refusal := hooks.refusal(agent, call, context.cancel)):
        context.cancel.check()
        context.denials.append(call.name)
        raise ToolError(refusal)
    assessment = tool.assess(context, given)
    while True:
        try:
            return _run_as(agent, context, call, tool, given, assessment)
        except Reassessed as again:
            assessment = again.assessment


def _run_as(
    agent: Agent, context: ToolContext, call: ToolCall, tool: Tool, given: Json, assessment: Assessment
) -> tuple[str, str]:
    may_write = assessment.risk > Risk.READ and not tool.only_reads
    assessment = _ruled(agent, context, call, assessment)
    if context.denials and (may_write or tool.kind == "task"):
        raise ToolError(
            f"Not run: the {context.denials[0]} call before it was denied, and this one may depend on that. "
            "If it is still right without it, send it again."
        )
    if may_write and not tool.plan:
        _refuse_masks(call.arguments)
    plan = _plan(tool, context, given, assessment)
    proposal = Proposal(call, tool.summarize(given), assessment, "")
    if plan and not isinstance(plan, ToolError):
        proposal = proposal._replace(diff=plan.diff, edits=tuple(change.edit for change in plan.changes))
    _approve(agent, context, proposal, bool(tool.plan))
    context.on_approved()
    agent.reached.extend(filter(None, (*assessment.paths, assessment.workdir)))
    if isinstance(plan, ToolError):
        raise plan
    context = context._replace(approved=assessment)
    workspace = context.fence.workspace
    if tool.assess is not harmless and not os.path.isdir(workspace):
        raise ToolError(
            f"The workspace {workspace} was renamed or removed, so nothing ran. Do not make it again. "
            "Tell the user, who can move there with /cd."
        )
    # A child's own work tree has its branch for a record.
    is_apart = agent.own_fence and all(inside(path, workspace) for path in (plan.outcome if plan else ()))
    tracker = agent.services.undo.tracker() if may_write and not is_apart else None
    if plan:
        from crystalcode.engine.editing import changes
        from crystalcode.engine.workspace import diffs

        changes.commit(context, plan, tracker.edit(plan.outcome) if tracker else nullcontext())
        return unmarked(plan.report), diffs.shortened(agent.masker.masked(proposal.diff))
    at_work = (
        agent.shell.at_work(workspace)
        if may_write and not is_apart and tool.kind != "task"
        else nullcontext()
    )
    with tracker.command(context.cancel) if tracker else nullcontext(), at_work:
        if tracker:  # What is saved while a card waits in the middle of a call is the user's, not the call's.
            context = context._replace(operator=Relay(context.operator, tracker.paused))
        text = tool.run(context, given) if tool.run else ""
    return text if tool.shows_images else unmarked(text), ""


def _ruled(agent: Agent, context: ToolContext, call: ToolCall, assessment: Assessment) -> Assessment:
    if (file := agent.role.file) and (file.only or file.never):
        from crystalcode.engine.agent import narrowed_tools

        narrowed_tools.require_within(context, file, call, assessment)
    if not (rules := agent.services.rules.rules):
        return assessment
    from crystalcode.engine.approvals import rulings

    return rulings.applied(context, rules, call, assessment)


def _approve_step(agent: Agent, context: ToolContext, proposal: Proposal) -> None:
    ruled = _ruled(agent, context, proposal.call, proposal.assessment)
    _approve(agent, context, proposal._replace(assessment=ruled))


def _approve(agent: Agent, context: ToolContext, proposal: Proposal, edits_files: bool = False) -> None:
    if hooks := agent.services.extensions.hooks:
        proposal = hooks.approval(agent, proposal, context.cancel)
    context.cancel.check()
    if taken := policy.approve(context, agent.services.grants, proposal, edits_files):
        agent.root.take_offer(taken)
        if taken.answer == "sandbox":  # This command is to run in it too.
            tool = agent.known_tools[proposal.call.name]
            raise Reassessed(tool.assess(context, tool.parse(tool.spec, proposal.call.arguments)))
    context.cancel.check()


def _refuse_masks(arguments: str) -> None:
    """A command or an outside tool could save one, or use it for the real value."""
    from crystalcode.engine.workspace.secrets.masking import mask_in

    if mask := mask_in(arguments):
        raise ToolError(
            f"Nothing ran: {mask} is a mask, not the secret itself. Commands get the real environment, "
            "so use the variable, or read the value from its file within the command."
        )


def _tool(agent: Agent, name: str) -> Tool:
    offered = [spec.name for spec in agent.request().tools]
    if name in offered or (name in (allowed := agent.tools()) and allowed[name].carrier):
        return agent.known_tools[name]
    problem = f"is not available in {agent.role.name} mode" if name in agent.known_tools else "is no tool"
    if rule := agent.services.rules.hides(name):
        problem = f"is denied by {rule.cited}"
    raise ToolError(f"'{name[:ECHO_CHARACTERS]}' {problem}. Use one of: {', '.join(offered)}.")


def _plan(
    tool: Tool, context: ToolContext, given: Json, assessment: Assessment
) -> EditPlan | ToolError | None:
    """Nobody is asked about a change that cannot be made, unless the error could quote a guarded file."""
    try:
        return tool.plan(context, given) if tool.plan else None
    except ToolError as error:
        if assessment.ordinary and not assessment.secret:
            raise
        return error


def run_for_operator(agent: Agent, command: str, operator: Operator, cancel: Cancel) -> None:
    """A command that the operator typed. It needs no approval, and the model is told what came of it."""
    from crystalcode.engine.running import foreground
    from crystalcode.engine.store import own_commands

    call = own_commands.call_of(command)
    context = start(agent, call, operator, cancel, Budget(agent.settings))
    agent.emit(ToolApproved(call, "own"))
    try:
        result = ToolResult("", foreground.run(context, command))
    except ToolError as error:
        result = ToolResult("", str(error), ok=False)
    agent.thread.record([own_commands.message_of(command, result)])
    agent.emit(ToolFinished(call, result, "command"))
