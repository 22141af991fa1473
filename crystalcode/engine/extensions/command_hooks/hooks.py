"""Runs command hooks at the points where plugins' hooks run, after those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from crystalcode.base import threads
from crystalcode.base.errors import Refused
from crystalcode.base.wording import one_line, some
from crystalcode.conversation import Cancel, Item, Json, Message, ToolCall, ToolResult, unmarked
from crystalcode.engine.approvals import rulings
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.contract.operator import Proposal
from crystalcode.engine.contract.risk import Risk
from crystalcode.engine.extensions import foreign_code
from crystalcode.engine.extensions.command_hooks import answers, handlers, payloads
from crystalcode.engine.extensions.command_hooks.answers import HookAnswer
from crystalcode.engine.extensions.command_hooks.handlers import Handler
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.plugins.hooks import Hooks, sends_back
from crystalcode.engine.tool import AgentView, ToolContext

MAX_STOP_HOOKS_IN_A_ROW = 8
_MODES = {"edit": "acceptEdits", "full": "bypassPermissions"}


def _joined(texts: Iterable[str]) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


class CommandHooks(Hooks):
    def __init__(
        self,
        host: Host,
        plugins: Hooks | None,
        handlers: Sequence[Handler],
        has_changed: Callable[[RuleFile], bool],
    ) -> None:
        super().__init__(host, ())
        if plugins:
            self._hooks = plugins._hooks
        self.handlers = handlers
        self._has_changed = has_changed
        self._before: dict[tuple[int, str], list[HookAnswer]] = {}  # For each call that is under way.
        self._context: list[str] = []  # For the model's next request.
        self._session_id = ""
        self._summary: Item | None = None

    def _run(
        self,
        agent: AgentView,
        event: str,
        fields: Json,
        cancel: Cancel,
        names: Sequence[str] = (),
        deed: rulings.Deed | None = None,
    ) -> list[HookAnswer]:
        """The answers of the handlers that match, which run side by side."""
        matching = {
            handler.line: handler
            for handler in self.handlers
            if handler.event == event
            and handler.matches(names)
            and (not handler.condition or (deed and rulings.fits(handler.condition, agent.fence, deed)))
        }
        if not matching:
            return []
        host = self._host
        sent = {
            "session_id": host.thread.log.id,
            "transcript_path": host.thread.log.path,
            "cwd": agent.fence.workspace,
            "permission_mode": "plan" if agent.only_plans else _MODES.get(host.settings.approval, "default"),
            "hook_event_name": event,
            **({} if agent is host else {"agent_id": agent.thread.log.id, "agent_type": agent.role.name}),
            **fields,
        }
        found: dict[str, HookAnswer] = {}

        def answer(handler: Handler) -> None:
            if self._has_changed(handler.file):
                why = f"the hooks of {handler.file.path} have changed, so they did not run"
                agent.note(f"{why[0].upper()}{why[1:]}. /hooks reload asks about them.")
                found[handler.line] = HookAnswer(decision="ask", reason=why)
            else:
                found[handler.line] = answers.run(
                    agent, handler, sent, Cancel() if handler.is_async else cancel
                )

        with host.running_hooks(agent, cancel):
            for handler in matching.values():
                if handler.is_async and not threads.try_start(answer, handler):
                    answer(handler)
            threads.for_each(answer, (each for each in matching.values() if not each.is_async))
        given = [found.get(line, HookAnswer()) for line, handler in matching.items() if not handler.is_async]
        self.has_ended_turn |= any(each.ends_turn for each in given)
        return given

    def _about_call(
        self, agent: AgentView, event: str, call: ToolCall, cancel: Cancel, result: ToolResult | None = None
    ) -> list[HookAnswer]:
        found, is_allowed = [], True
        for use in payloads.uses(call, agent.fence):
            fields = {"tool_name": use.name, "tool_input": use.given, "tool_use_id": call.id}
            if result:
                fields |= (
                    {"tool_response": payloads.response(use, result)}
                    if result.ok
                    else {"error": unmarked(result.text)}
                )
            said = self._run(agent, event, fields, cancel, (use.name, call.name), use.deed(call))
            is_allowed &= any(each.decision == "allow" for each in said)
            found += said
        # A patch is allowed only if each of its files is.
        return [a._replace(decision="") if a.decision == "allow" and not is_allowed else a for a in found]

    # The session.

    def _start(self, source: str, cancel: Cancel) -> None:
        self._summary = next(iter(self._host.thread.items), None)
        self._context += [
            each.context
            for each in self._run(self._host, "SessionStart", {"source": source}, cancel, [source])
        ]

    def begin(self, cancel: Cancel, earlier: CommandHooks | None = None) -> None:
        """Tells the commands that a conversation has opened, unless those from before a reload were told."""
        thread = self._host.thread
        if earlier:
            self._session_id, self._context = earlier._session_id, earlier._context
            self._summary = earlier._summary
        if self._session_id != thread.log.id:
            source = "resume" if thread.items else "clear" if self._session_id else "startup"
            self._session_id, self._context = thread.log.id, []
            self._start(source, cancel)

    def end(self) -> None:
        self._run(self._host, "SessionEnd", {"reason": "other"}, Cancel())

    # A turn.

    def user_message(self, text: str, cancel: Cancel) -> str:
        text = super().user_message(text, cancel)
        found = self._run(self._host, "UserPromptSubmit", {"prompt": unmarked(text)}, cancel)
        if (objection := _joined(each.objection for each in found)) or self.has_ended_turn:
            raise Refused(f"A hook refused the message, so it was not sent. {objection}".strip())
        self._context += [each.context for each in found]
        return text

    def added_message(self, cancel: Cancel) -> str:
        first = next(iter(self._host.thread.items), None)
        if isinstance(first, Message) and first.role == "summary" and first != self._summary:
            self._start("compact", cancel)
        told, self._context = _joined(self._context), []
        return _joined([super().added_message(cancel), told and f"The user's hooks say:\n{told}"])

    def stopped(self, agent: AgentView, earlier: int, cancel: Cancel) -> str:
        if said := super().stopped(agent, earlier, cancel):
            return said
        last, is_main = agent.thread.items[-1], agent is self._host
        fields = {
            "stop_hook_active": earlier > 0,
            "last_assistant_message": last.text if isinstance(last, Message) else "",
        }
        found = self._run(
            agent, "Stop" if is_main else "SubagentStop", fields, cancel, [agent.role.name] * (not is_main)
        )
        if not (said := _joined(each.objection for each in found)) or self.has_ended_turn:
            return ""
        if not sends_back(agent, "A hook", said, earlier, MAX_STOP_HOOKS_IN_A_ROW):
            return ""
        return f"A hook of the user's says that you are not done:\n{said}"

    # A call.

    def tool_call(self, agent: AgentView, call: ToolCall, cancel: Cancel) -> ToolCall:
        call = super().tool_call(agent, call, cancel)
        found = self._about_call(agent, "PreToolUse", call, cancel)
        updates = [each.updated for each in found if each.updated is not None]
        if updates and call.name == "apply_patch":
            found.append(
                HookAnswer("It changes an edit's input, which it cannot do for a patch. Use edit or write.")
            )
        elif updates:
            call = payloads.rewritten(call, updates[-1])
        self._before[id(agent), call.id] = found
        return call

    def _said_before(self, agent: AgentView, call: ToolCall) -> list[HookAnswer]:
        return self._before.get((id(agent), call.id), [])

    def refusal(self, agent: AgentView, call: ToolCall, cancel: Cancel) -> str:
        found = self._said_before(agent, call)
        if objection := _joined(each.objection for each in found):
            return f"A hook refused this call: {objection}"
        if any(each.ends_turn for each in found):
            return "A hook ended the turn before this call ran."
        return super().refusal(agent, call, cancel)

    def approval(self, agent: AgentView, proposal: Proposal, cancel: Cancel) -> Proposal:
        proposal, found = super().approval(agent, proposal, cancel), self._said_before(agent, proposal.call)
        judged = proposal.assessment
        if asking := next((each for each in found if each.decision == "ask"), None):
            judged = judged.asked_for_by(f"a hook: {one_line(asking.reason, 300)}".removesuffix(": "))
        is_guarded = judged.secret or (judged.paths and judged.risk > Risk.WRITE)  # As for an allow rule.
        if any(each.decision == "allow" for each in found) and not is_guarded:
            judged = judged._replace(is_allowed=True)
            if judged.host:  # The hook has not seen where a redirect leads.
                found[:] = [each._replace(decision="") for each in found]
        return proposal._replace(assessment=judged)

    def tool_result(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        agent, result = context.agent, super().tool_result(context, call, result)
        told = [each.context for each in self._said_before(agent, call)]
        self._before.pop((id(agent), call.id), None)
        if not context.cancel.reason and (result.ok or not context.denials):
            event = "PostToolUse" if result.ok else "PostToolUseFailure"
            found = self._about_call(agent, event, call, context.cancel, result)
            told += [text for each in found for text in (each.objection, each.context)]
        said = _joined(told)
        return result._replace(text=f"{result.text}\n\n[The user's hooks say:]\n{said}") if said else result


def load(
    host: Host, plugins: Hooks | None, files: Sequence[RuleFile], agreed: Callable[[str], str]
) -> CommandHooks:
    """Reads the files' hooks. `agreed` gives the digest that a file had when the operator agreed to it."""
    found = [*map(handlers.read, files)]
    for problem in (problem for each in found for problem in each.problems):
        host.note(problem)
    if unsupported := [*dict.fromkeys(name for each in found for name in each.unsupported)]:
        host.note(f"These do not run here: {some(unsupported)}.")

    def has_changed(file: RuleFile) -> bool:
        """A script is read anew each time that it runs, and the agent may have changed it."""
        return file.scope == "project" and foreign_code.digest(file) != agreed(file.path)

    return CommandHooks(host, plugins, [handler for each in found for handler in each.handlers], has_changed)
