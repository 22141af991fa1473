"""An objective that the model is kept at until a checker says that it is met."""

from __future__ import annotations

from typing import Any, Literal

from crystalcode.base.record import Record

# Why a pursuit is not running, and the words for it.
REASONS = {
    "done": "the objective is met",
    "blocked": "the work cannot go on without you",
    "stalled": "it made no progress",
    "user_paused": "you paused it",
    "interrupted": "it was interrupted",
    "input_pending": "you sent a message",
    "restarted": "the session was restarted",
    "model_limit": "it reached its limit of model calls",
    "tool_limit": "it reached its limit of tool calls",
    "duration_limit": "it reached its time limit",
    "cost_limit": "it reached the limit of --max-cost",
    "continuation_limit": "it reached its limit of continuations",
    "wait_timeout": "the tasks that it waited for did not end in time",
    "review_failed": "the checker could not be asked",
    "review_invalid": "the checker's answer was of no use",
    "context_overflow": "the context or the reply is full",
    "run_failed": "the model's request failed",
}


class Check(Record):
    """What a checker made of the work so far."""

    verdict: Literal["done", "continue", "wait", "blocked"]
    reason: str
    next_step: str = ""
    evidence: tuple[str, ...] = ()  # Each an entry of the conversation, in short.
    wait_for: tuple[str, ...] = ()


class Pursuit(Record):
    objective: str
    command: str = ""  # If there is one, its exit code is the check. Otherwise a model checks.
    reason_code: str = ""  # Empty while it runs.
    checks: int = 0
    continuations: int = 0
    reason: str = ""  # Of the latest check, as is the evidence.
    evidence: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return {"": "active", "done": "complete", "blocked": "blocked"}.get(self.reason_code, "paused")

    @property
    def outcome(self) -> str:
        return f"{self.status}, since {REASONS[self.reason_code]}" if self.reason_code else self.status


def stored(fields: Any) -> Pursuit | None:
    """A pursuit from a log. One that was running when the log ended is paused."""
    if not isinstance(fields, dict):
        return None
    blank = Pursuit("")._asdict()
    given = {name: tuple(map(str, v)) if isinstance(v := fields.get(name), list) else v for name in blank}
    found = Pursuit(
        **{name: v if isinstance(v := given[name], type(blank[name])) else blank[name] for name in blank}
    )
    code = found.reason_code if found.reason_code in REASONS else "restarted"
    return found._replace(reason_code=code) if found.objective else None
