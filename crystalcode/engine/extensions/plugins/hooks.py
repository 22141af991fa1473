"""Runs the plugins' hooks in load order, each on the last one's result, which is checked first."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from crystalcode import api
from crystalcode.base.errors import ToolError
from crystalcode.base.wording import abridged, one_line
from crystalcode.conversation import (
    MARKER,
    Cancel,
    Message,
    Reply,
    ToolCall,
    ToolResult,
    unmarked,
    well_formed,
)
from crystalcode.engine import outside_tools
from crystalcode.engine.contract.operator import Proposal
from crystalcode.engine.extensions import python_tools
from crystalcode.engine.extensions.host import Host
from crystalcode.engine.extensions.plugins import requests
from crystalcode.engine.extensions.plugins.plugin import Illegal, Loaded
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.tool import MAX_OUTPUT_CHARACTERS, AgentView, ToolContext
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request

T = TypeVar("T")
MAX_SENT_BACK = 25
_ENDING_SECONDS = 2
_GROWTH_CHARACTERS = 2000  # A result that fills its room ends by saying how to get the rest.


def session_info(host: Host) -> api.SessionInfo:
    mode = host.role.name.lower()
    return api.SessionInfo(host.thread.log.id, host.fence.workspace, mode, host.settings.approval)


def _text(given: Any) -> str:
    if not isinstance(given, str):
        raise Illegal("returned no text")
    return well_formed(given)


def _said(hook: Callable[..., Any], *arguments: object) -> str:
    given = hook(*arguments)
    return "" if given is None else abridged(unmarked(_text(given)).strip(), MAX_OUTPUT_CHARACTERS)


def _replaced(before: str, given: Any) -> str:
    return unmarked(_text(given))


def _appended(before: str, given: Any) -> str:
    return "\n\n".join(filter(None, (before, unmarked(_text(given)).strip())))


def sends_back(agent: AgentView, who: str, said: str, earlier: int, most: int) -> bool:
    """Whether the model may be sent back to work once more. The operator is told either way."""
    if earlier >= most:
        agent.note(f"{who} has sent the model back {most} times, so the turn ends here.")
        return False
    agent.note(f"{who} sent the model back to work: {one_line(said)}")
    return True


class Hooks:
    def __init__(self, host: Host, plugins: Sequence[Loaded]) -> None:
        self._host = host
        self.has_ended_turn = False  # A hook wants the turn to end after the present calls.
        self._started: api.SessionInfo | None = None
        self._hooks: dict[str, list[tuple[Loaded, Callable[..., Any]]]] = {}
        for loaded in plugins:
            for name, hook in loaded.hooks:
                self._hooks.setdefault(name, []).append((loaded, hook))

    def _observe(self, name: str, cancel: Cancel, *arguments: object, seconds: float | None = None) -> None:
        for loaded, hook in self._hooks.get(name, ()):
            loaded.attempt(name, partial(hook, *arguments), cancel, seconds)

    def _chain(
        self,
        name: str,
        cancel: Cancel,
        value: T,
        shown: Callable[[T], Sequence[object]],
        accept: Callable[[T, Any], T],
        changers: list[Loaded] | None = None,
    ) -> T:
        """`shown` makes a hook's arguments of the value, and `accept` the next value of its answer."""

        def work(hook: Callable[..., Any], value: T) -> tuple[T] | None:
            answer = hook(*shown(value))
            return None if answer is None else (accept(value, answer),)

        for loaded, hook in self._hooks.get(name, ()):
            if changed := loaded.attempt(name, partial(work, hook, value), cancel):
                if changers is not None and changed[0] != value:
                    changers.append(loaded)
                value = changed[0]
        return value

    def session_started(self, cancel: Cancel) -> None:
        self._started = session_info(self._host)
        self._observe("on_session_started", cancel, self._started)

    def session_ended(self) -> None:
        if started := self._started:
            self._started, now = None, session_info(self._host)
            ended = now._replace(id=started.id, workspace=started.workspace)
            self._observe("on_session_ended", Cancel(), ended, seconds=_ENDING_SECONDS)

    def turn_started(self, text: str, cancel: Cancel) -> None:
        self._observe("on_turn_started", cancel, api.Turn(text, session_info(self._host).mode))

    def turn_finished(self, text: str, stop: str, cancel: Cancel) -> None:
        self.has_ended_turn = False
        self._observe("on_turn_finished", cancel, api.Turn(text, session_info(self._host).mode, stop))

    def user_message(self, text: str, cancel: Cancel) -> str:
        def accept(before: str, given: Any) -> str:
            own = set(re.findall(MARKER, before))
            kept = re.sub(
                MARKER, lambda match: match[0] if match[1] in own else unmarked(match[0]), _text(given)
            )
            return kept if kept.strip() else before

        return self._chain("on_user_message", cancel, text, lambda text: [text], accept)

    def prompt(self, purpose: str, text: str, cancel: Cancel) -> str:
        def shown(text: str) -> list[object]:
            return [api.Prompt(purpose, text)]

        if purpose in outside_tools.MODES:
            text = self._chain("on_prompt", cancel, text, shown, _appended)
        return self._chain("rewrite_prompt", cancel, text, shown, _replaced)

    def compaction(self, part: str, text: str, cancel: Cancel) -> str:
        def replaced(before: str, given: Any) -> str:
            if not _text(given).strip():
                raise Illegal(f"left the {part} empty")
            return _replaced(before, given)

        text = self._chain("on_compaction", cancel, text, lambda text: [part, text], _appended)
        return self._chain("rewrite_compaction", cancel, text, lambda text: [part, text], replaced)

    def exchange(
        self,
        thread: Thread,
        purpose: str,
        request: Request,
        send: Callable[[Request], Reply],
        cancel: Cancel,
    ) -> Reply:
        def shown(request: Request) -> list[object]:
            return [requests.outward(request, purpose)]

        rebuilders: list[Loaded] = []
        rebuilt = partial(requests.rebuilt, known_images=thread.state.images)
        request = self._chain("rebuild_model", cancel, request, shown, rebuilt, rebuilders)
        request = self._chain("transform_model", cancel, request, shown, requests.transformed)
        cancel.check()
        try:
            reply = send(request)
        except ProviderError:
            for loaded in rebuilders:
                thread.note(f"{loaded.owner.who}: rebuild_model had changed the request that failed.")
            raise
        self._observe("on_model_response", cancel, purpose, reply)
        return reply

    def tool_call(self, agent: AgentView, call: ToolCall, cancel: Cancel) -> ToolCall:
        def accept(before: ToolCall, given: Any) -> ToolCall:
            if not (isinstance(given, ToolCall) and given.id == before.id):
                raise Illegal("returned no ToolCall with the same id")
            if not isinstance(given.arguments, str):
                raise Illegal("returned arguments that are no JSON text")
            return before._replace(name=_text(given.name), arguments=_text(given.arguments))

        return self._chain("on_tool_call", cancel, call, lambda call: [call], accept)

    def refusal(self, agent: AgentView, call: ToolCall, cancel: Cancel) -> str:
        """A plugin's reason against a call. One that cannot say is taken to be against it."""
        for loaded, hook in self._hooks.get("refuse_call", ()):
            said = loaded.attempt("refuse_call", partial(_said, hook, call), cancel)
            if said != "":
                verdict = "could not check this call." if said is None else f"refused this call: {said}"
                return f"{loaded.owner.who} {verdict}"
        return ""

    def _messages(self, name: str, cancel: Cancel, *arguments: object) -> str:
        turn = api.Turn(self._host.thread.request_text, session_info(self._host).mode)
        said = (
            loaded.attempt(name, partial(_said, hook, turn, *arguments), cancel)
            for loaded, hook in self._hooks.get(name, ())
        )
        return "\n\n".join(filter(None, said))

    def added_message(self, cancel: Cancel) -> str:
        return self._messages("add_message", cancel)

    def stopped(self, agent: AgentView, earlier: int, cancel: Cancel) -> str:
        """What sends the model back to work. `earlier` counts the times that it has stopped in this turn."""
        if "on_stop" not in self._hooks or agent is not self._host:
            return ""
        last = self._host.thread.items[-1]
        said = self._messages("on_stop", cancel, last.text if isinstance(last, Message) else "", earlier)
        return said if said and sends_back(agent, "A plugin", said, earlier, MAX_SENT_BACK) else ""

    def approval(self, agent: AgentView, proposal: Proposal, cancel: Cancel) -> Proposal:
        def shown(now: Proposal) -> list[object]:
            found: Any = now.assessment
            levels = found.risk.name.lower(), found.authority.name.lower()
            return [now.call, api.Approval(*levels, found.reason, found.must_ask)]

        def rewritten(before: Proposal, given: Any) -> Proposal:
            if not isinstance(given, api.Approval):
                raise Illegal("returned no Approval")
            risk, authority = python_tools.levels(given.risk, given.authority)
            fields: dict[str, Any] = {
                "risk": risk,
                "authority": authority,
                "reason": _text(given.summary),
                "must_ask": bool(given.must_ask),
            }
            return before._replace(assessment=before.assessment._replace(**fields))

        def raised(before: Proposal, given: Any) -> Proposal:
            old, new = before.assessment, rewritten(before, given).assessment
            if new.risk < old.risk or new.authority < old.authority or new.must_ask < old.must_ask:
                raise Illegal("tried to lower a call's risk")
            return before._replace(assessment=new._replace(reason=old.reason))

        proposal = self._chain("on_approval", cancel, proposal, shown, raised)
        return self._chain("rewrite_approval", cancel, proposal, shown, rewritten)

    def tool_result(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        if "on_tool_result" not in self._hooks:
            return result
        agent = context.agent
        found = [(match[0], agent.thread.image(int(match[1]))) for match in re.finditer(MARKER, result.text)]
        images = tuple(image for _, image in found if image)
        first = api.Result(re.sub(rf"\n?{MARKER}", "", result.text), images, result.ok)

        def accept(before: api.Result, given: Any) -> api.Result:
            if not isinstance(given, api.Result):
                raise Illegal("returned no Result")
            after = python_tools.as_result(given)
            if after.images and after.images != before.images and not agent.model.selection.model.images:
                raise Illegal("returned images for a model that takes none")
            return after._replace(text=unmarked(_text(after.text)), ok=before.ok)

        last = self._chain("on_tool_result", context.cancel, first, lambda now: [call, now], accept)
        if last == first:
            return result
        text = outside_tools.cut(last.text, max(context.room(), len(result.text)) + _GROWTH_CHARACTERS)
        if last.images == images:
            return result._replace(text="\n".join(filter(None, [text, *(marker for marker, _ in found)])))
        try:
            return result._replace(text=outside_tools.with_images(context, text, last.images))
        except ToolError as error:
            agent.note(f"The images that on_tool_result gave were dropped. {error}")
            return result._replace(text=text)
