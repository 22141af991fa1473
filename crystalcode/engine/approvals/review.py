"""A model judges a call against what the user asked for. Whatever is unclear goes to the operator."""

from __future__ import annotations

import json
from typing import Any

from crystalcode.base import jsonc, wording
from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, Message, ToolCall, ToolResult, unmarked
from crystalcode.engine.config.setting import LEVELS
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Reviewing
from crystalcode.engine.contract.operator import Proposal, Verdict
from crystalcode.engine.models import auxiliary, retry
from crystalcode.engine.store import own_commands, reminders
from crystalcode.engine.store.undo_notices import report_in
from crystalcode.engine.tool import AgentView
from crystalcode.providers.errors import ProviderError

_MESSAGE_CHARACTERS = 16_000
_TOOL_CHARACTERS = 8000
_RECENT_ITEMS = 40


def entries(agent: AgentView, user_label: str) -> list[tuple[str, str]]:
    """Labels each item for the reviewer. Only what a person said is labelled as the user's."""
    items = agent.thread.items
    asking = {name for name, tool in agent.known_tools.items() if tool.kind == "question"}
    questions = {item.id for item in items if isinstance(item, ToolCall) and item.name in asking}
    found = []
    for item in items:
        if isinstance(item, Message):
            label = (
                "tool result"
                if own_commands.found_in(item) or report_in(item) or reminders.text_in(item)
                else {"user": user_label}.get(item.role, item.role)
            )
            found.append((label, item.text))
        elif isinstance(item, ToolCall):
            found.append(
                ("question" if item.id in questions else "tool call", f"{item.name} {item.arguments}")
            )
        elif isinstance(item, ToolResult):
            found.append(
                ("user answer" if item.ok and item.call_id in questions else "tool result", item.text)
            )
    return found


def excerpt(agent: AgentView) -> str:
    """One entry a line, each text quoted, so that none can pass for another's."""
    found = entries(agent.root, "user")
    found += entries(agent, "delegated task") if agent.root is not agent else []
    own = [n for n, (label, _) in enumerate(found) if label in ("user", "user answer", "question")]
    summaries = [n for n, (label, _) in enumerate(found) if label == "summary"]
    users = [n for n in own if found[n][0] == "user"]
    others = sorted(set(range(len(found))) - {*own, *summaries})[-_RECENT_ITEMS:]
    room, kept = {True: _TOOL_CHARACTERS, False: _MESSAGE_CHARACTERS}, {}
    for n in dict.fromkeys([*summaries, *users[:1], *users[-1:], *reversed(own), *reversed(others)]):
        label, text = found[n]
        is_tool = label.startswith("tool")
        if room[is_tool] > 200:
            kept[n] = wording.abridged(unmarked(text), min(room[is_tool], 1000 if is_tool else 4000))
            room[is_tool] -= len(kept[n])
    return "\n".join(f"[{found[n][0]}] {json.dumps(kept[n], ensure_ascii=False)}" for n in sorted(kept))


def _verdict(text: str) -> Verdict:
    try:
        answer: Any = jsonc.parse(text[text.index("{") : text.rindex("}") + 1])
        fields = {name.lower(): str(value).strip() for name, value in answer.items()}
        outcome, risk, authorization = (
            fields[n].lower() for n in ("outcome", "risk_level", "user_authorization")
        )
        if len(fields) == len(answer) and not answer.repeated and {risk, authorization} <= {*LEVELS}:
            for known in ("allow", "deny", "ask"):
                if outcome == known:
                    return Verdict(known, fields.get("rationale", "")[:1000], risk, authorization)
    except (ValueError, KeyError, RecursionError):
        pass
    raise ProviderError("The reviewer's answer was not the JSON that it was asked for.", retryable=True)


def _consult(
    agent: AgentView, reviewer: auxiliary.AuxiliaryModel, name: str, slots: dict[str, str], cancel: Cancel
) -> Verdict:
    text, question = (agent.render(each, slots) for each in (name, f"{name}.user"))
    if len(text + question) > 3 * (reviewer.target.window or agent.model.window):
        return Verdict("ask", "The call is too large for the reviewer to read whole.")

    def attempt() -> Verdict:
        reply = auxiliary.ask(agent.model, reviewer, name, text, [Message("user", question)], cancel)
        return _verdict(auxiliary.text_of(reply) if reply.finish == "stop" else "")

    return retry.retried(attempt, agent.settings, Settings.approval_retry, cancel)


def judge(agent: AgentView, proposal: Proposal, cancel: Cancel) -> Verdict:
    settings, assessment = agent.settings, proposal.assessment
    slots = {
        "conversation": excerpt(agent),
        "tool_name": proposal.call.name,
        "tool_arguments": proposal.call.arguments,
        "host_risk": wording.title(assessment.risk.name),
        "host_authority": wording.title(assessment.authority.name).replace(" ", ""),
        "classification_summary": assessment.reason,
    }
    try:
        agent.emit(Reviewing(extended=False))
        reviewer = auxiliary.configured(agent.model, Settings.reviewer, "reviewer") or auxiliary.own(
            agent.root.model
        )
        verdict = _consult(agent, reviewer, "review", slots, cancel)
        second = auxiliary.configured(agent.model, Settings.second_reviewer, "second reviewer")
        reaches = LEVELS.index(verdict.risk_level) >= LEVELS.index(settings.second_review_trigger)
        if not (second and verdict.outcome == "allow" and reaches):
            return verdict
        agent.emit(Reviewing(extended=True))
        first = verdict._asdict()
        first["user_authorization"] = first.pop("authorization")
        slots["primary_review"] = json.dumps(first) if settings.second_review_primed else "(withheld)"
        return _consult(agent, second, "review.extended", slots, cancel)
    except ProviderError as error:
        return Verdict("failed", error.message)
    except UserError as error:
        return Verdict("failed", str(error))
