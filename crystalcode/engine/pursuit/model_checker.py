"""Has a model with no tools read the conversation, and say whether the objective is met."""

from __future__ import annotations

import json
from typing import Any, cast

from crystalcode.base import jsonc
from crystalcode.base.errors import UserError
from crystalcode.base.wording import abridged, one_line
from crystalcode.conversation import unmarked
from crystalcode.engine.approvals import review
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.pursuit import Check, Pursuit
from crystalcode.engine.models import auxiliary
from crystalcode.engine.models.auxiliary import AuxiliaryModel
from crystalcode.engine.tool import ToolContext
from crystalcode.providers.errors import ProviderError

_ENTRY_CHARACTERS = 3000
_ANSWER_CHARACTERS = 2000  # Of each text in it.
_CHARACTERS_PER_WINDOW_TOKEN = 2  # This leaves about half of the window free.
_MOST_CHARACTERS = 200_000


class Unchecked(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class ModelChecker:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._summary = ""  # Of the entries that no longer fit.
        self._summarized: list[str] = []

    def check(self, pursuit: Pursuit) -> Check:
        """Asks the checker for its verdict. Raises Unchecked or Cancelled."""
        agent = self._context.agent
        running = [f"{name}: {task.title}" for name, task in agent.shell.tasks.items() if task.is_running]
        try:
            checker = auxiliary.or_own(agent.model, Settings.pursuer, "checker")
            entries = self._entries(checker, len(pursuit.objective))
            slots = {
                "objective": unmarked(pursuit.objective),
                "conversation": "\n".join(f"[{number}] {entry}" for number, entry in entries.items()),
                "tasks": "\n".join(running) or "None.",
            }
            answer = self._ask(
                checker, *(agent.render(f"pursue.{part}", slots) for part in ("system", "user"))
            )
        except (ProviderError, UserError) as error:
            is_full = isinstance(error, ProviderError) and error.overflow
            said = error.message if isinstance(error, ProviderError) else str(error)
            raise Unchecked("context_overflow" if is_full else "review_failed", said) from None
        return _read(answer, entries, list(agent.shell.tasks))

    def _ask(self, model: AuxiliaryModel, system: str, question: str) -> str:
        agent, cancel = self._context.agent, self._context.cancel
        reply = auxiliary.ask_with_retries(agent.model, model, "pursue", system, question, cancel, agent.emit)
        return auxiliary.text_of(reply)

    def _room(self, model: AuxiliaryModel) -> int:
        window = model.target.window or self._context.agent.model.window
        return min(_MOST_CHARACTERS, window * _CHARACTERS_PER_WINDOW_TOKEN)

    def _entries(self, checker: AuxiliaryModel, taken: int) -> dict[int, str]:
        """The newest entries that fit, by number. Each is quoted, so that none can pass for another."""
        entries = [
            f"{label}: {json.dumps(abridged(unmarked(text), _ENTRY_CHARACTERS), ensure_ascii=False)}"
            for label, text in review.entries(self._context.agent, "user")
        ]
        if entries[: len(self._summarized)] != self._summarized:  # The conversation has been compacted.
            self._summary, self._summarized = "", []
        first, room = len(self._summarized), self._room(checker) - taken
        if sum(map(len, entries[first:])) > room:
            kept = len(entries) - 1
            while kept > first and (room := room - 2 * len(entries[kept])) > 0:  # Half, so that this is rare.
                kept -= 1
            self._summarize(checker, entries[first:kept])
            first, self._summarized = kept, entries[:kept]
        earlier = {0: f"summary of earlier entries: {json.dumps(self._summary, ensure_ascii=False)}"}
        return (earlier if first else {}) | dict(enumerate(entries[first:], first + 1))

    def _summarize(self, checker: AuxiliaryModel, entries: list[str]) -> None:
        agent = self._context.agent
        writer = (
            auxiliary.configured(agent.model, Settings.pursue_summarizer, "checker's summarizer") or checker
        )
        text = abridged("\n".join([self._summary, *entries]), self._room(writer))
        self._summary = abridged(self._ask(writer, agent.render("pursue.summary"), text), _ENTRY_CHARACTERS)


def _read(answer: str, entries: dict[int, str], tasks: list[str]) -> Check:
    def invalid(problem: str) -> Unchecked:
        return Unchecked("review_invalid", f"The checker's answer {problem}: {one_line(answer)}")

    try:
        given: Any = jsonc.parse(answer[answer.index("{") : answer.rindex("}") + 1])
        fields = {name.lower().replace("_", ""): value for name, value in given.items()}
        verdict, reason, step = (
            unmarked(str(fields.get(name) or "").strip())[:_ANSWER_CHARACTERS]
            for name in ("verdict", "reason", "nextstep")
        )
        verdict, waited = verdict.lower(), _listed(fields.get("waitfor"))
        numbers = [int(n) for n in _listed(fields.get("evidence")) if verdict == "done" or type(n) is int]
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise invalid("is not the JSON that it was asked for") from None
    evidence = tuple(
        f"[{number}] {one_line(entries[number], 300)}" for number in numbers if number in entries
    )
    is_sound = {
        "done": 0 < len(evidence) == len(numbers),
        "continue": bool(step),
        "wait": bool(waited) and all(name in tasks for name in waited),
        "blocked": True,
    }
    if not is_sound.get(verdict):
        raise invalid("has no verdict, or lacks the evidence, next step or tasks that its verdict needs")
    return Check(cast(Any, verdict), reason, step, evidence, tuple(waited) * (verdict == "wait"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
