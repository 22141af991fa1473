"""One tool call, from the model's raw arguments to its result: check, assess, approve, run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError, reason
from crystalcode.conversation import Cancel, Cancelled, Json, ToolCall, ToolResult, unmarked, well_formed
from crystalcode.engine.agent.session import Session
from crystalcode.engine.approvals import policy
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.events import ToolApproved, ToolFinished, ToolStarted
from crystalcode.engine.contract.operator import Decision, Operator, Proposal, Question
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.store.model_context import CHARACTERS_PER_TOKEN
from crystalcode.engine.tool import ECHO_CHARACTERS, NOTICE_CHARACTERS, Tool, ToolContext, harmless
from crystalcode.engine.tools import read, shell
from crystalcode.providers import wire

if TYPE_CHECKING:
    from crystalcode.engine.undo.tracker import Tracker
    from crystalcode.engine.workspace.edits import EditPlan

NOT_RUN = "The turn was interrupted before this call ran. It had no effect."
MIN_RESULT_CHARACTERS = 1000  # However full the window is.
_READ_NOTICE_CHARACTERS = 500  # `read` fills its room, and then adds its own notices.


def hooked(session: Session, call: ToolCall, cancel: Cancel) -> ToolCall:
    """What the plugins make of a call, with their slips corrected as a model's are."""
    hooks = session.extensions.hooks
    changed = hooks.tool_call(call, cancel) if hooks else call
    if changed == call:
        return call
    from crystalcode.engine.agent.slips.correction import corrected

    return corrected(session, changed)


def summary_of(session: Session, call: ToolCall) -> str:
    """One line about a call; empty if its arguments cannot be read."""
    try:
        tool = session.registry.tools[call.name]
        return tool.summarize(tool.parse(tool.spec, call.arguments))
    except (KeyError, ToolError):
        return ""


def is_waiting(session: Session, call: ToolCall) -> bool:
    tool = session.registry.tools.get(call.name)
    return bool(tool and tool.waits(session, wire.arguments_object(call.arguments)))


def start(
    session: Session,
    call: ToolCall,
    operator: Operator,
    cancel: Cancel,
    budget: Budget,
    share: int | None = None,
) -> ToolContext:
    """A result may take `share` tokens, but never more than a quarter of the window."""
    tokens = min(session.window // 4, session.tail_tokens() if share is None else share)
    session.emit(ToolStarted(call, summary_of(session, call)))
    characters = max(MIN_RESULT_CHARACTERS, tokens * CHARACTERS_PER_TOKEN)
    return ToolContext(session, call.id, operator, cancel, budget, characters, denials=[])


def perform(context: ToolContext, call: ToolCall) -> ToolResult:
    """Gives a result whatever happens, because a call without one spoils every later request."""
    ok, diff = False, ""
    try:
        text, diff = _run(context, call)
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
    masked, room = context.session.masker.masked, context.room()
    text = masked(text)  # Before the cut, which could leave half a secret.
    if call.name == "read":
        room = context.room(read.MAX_READ_CHARACTERS) + _READ_NOTICE_CHARACTERS
    if len(text) > room:
        kept = room - NOTICE_CHARACTERS
        text = f"{text[:kept]}\n[Cut: {len(text) - kept:,} more characters.]"
    result = ToolResult(call.id, well_formed(text), ok, masked(diff))
    if hooks := context.session.extensions.hooks:
        result = hooks.tool_result(context, call, result)
        return result._replace(text=masked(result.text))
    return result


def finish(session: Session, call: ToolCall, result: ToolResult) -> None:
    session.record([result])
    session.emit(ToolFinished(call, result))


def _run(context: ToolContext, call: ToolCall) -> tuple[str, str]:
    """The result's text, and the diff of what a file tool changed."""
    tool = _tool(context.session, call.name)
    given = tool.parse(tool.spec, call.arguments)
    assessment = tool.assess(context, given)
    may_write = assessment.risk > Risk.READ and not tool.only_reads
    if context.denials and (may_write or tool.delegates):
        raise ToolError(
            f"Not run: the {context.denials[0]} call before it was denied, and this one may depend on that. "
            "If it is still right without it, send it again."
        )
    if may_write and not tool.plan:
        _refuse_masks(call.arguments)
    plan = _plan(tool, context, given, assessment)
    diff = "" if plan is None or isinstance(plan, ToolError) else plan.diff
    proposal = Proposal(call, tool.summarize(given), assessment, diff)
    if hooks := context.session.extensions.hooks:
        proposal = hooks.approval(proposal, context.cancel)
    context.cancel.check()
    policy.approve(context, proposal, edits_files=bool(tool.plan))
    context.cancel.check()
    if isinstance(plan, ToolError):
        raise plan
    if tool.assess is not harmless and not os.path.isdir(workspace := context.fence.workspace):
        raise ToolError(
            f"The workspace {workspace} was renamed or removed, so nothing ran. Do not make it again. "
            "Tell the user, who can move there with /cd."
        )
    tracker = context.session.tracker() if may_write else None
    if plan:
        from crystalcode.engine.editing import changes
        from crystalcode.engine.workspace import diffs

        changes.commit(context, plan, tracker.edit(plan.outcome) if tracker else nullcontext())
        return unmarked(plan.report), diffs.shortened(diff)
    with tracker.command(context.cancel) if tracker else nullcontext():
        context = context._replace(operator=_Pausing(context.operator, tracker)) if tracker else context
        text = tool.run(context, given) if tool.run else ""
    return text if tool.shows_images else unmarked(text), ""


def _refuse_masks(arguments: str) -> None:
    """A command or an outside tool could save one, or use it for the real value."""
    from crystalcode.engine.workspace.secrets.masking import mask_in

    if mask := mask_in(arguments):
        raise ToolError(
            f"Nothing ran: {mask} is a mask, not the secret itself. Commands get the real environment, "
            "so use the variable, or read the value from its file within the command."
        )


class _Pausing:
    """What is saved while a card waits in the middle of a call is the user's, not the call's."""

    def __init__(self, operator: Operator, tracker: Tracker) -> None:
        self._operator = operator
        self._tracker = tracker

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        with self._tracker.paused():
            return self._operator.approve(proposal, cancel)

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        with self._tracker.paused():
            return self._operator.answer(questions, cancel)


def _tool(session: Session, name: str) -> Tool:
    offered = [spec.name for spec in session.request().tools]
    if name in offered:
        return session.registry.tools[name]
    problem = (
        f"is not available in {session.role.name} mode" if name in session.registry.tools else "is no tool"
    )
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


def run_for_operator(session: Session, command: str, operator: Operator, cancel: Cancel) -> None:
    """A command that the operator typed. It needs no approval, and the model is told what came of it."""
    from crystalcode.engine.store import own_commands

    call = own_commands.call_of(command)
    context = start(session, call, operator, cancel, Budget(session.settings))
    session.emit(ToolApproved(call, "operator"))
    try:
        result = ToolResult("", shell.run(context, command))
    except ToolError as error:
        result = ToolResult("", str(error), ok=False)
    session.record([own_commands.message_of(command, result)])
    session.emit(ToolFinished(call, result))
