"""One run of a pursuit, which is one turn: whenever the model stops, it checks, and sends it back or ends."""

from __future__ import annotations

import re
import time
from collections.abc import Callable

from crystalcode.conversation import unmarked
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Checking, PursuitChecked, PursuitEnded, Stop
from crystalcode.engine.contract.pursuit import Check, Pursuit
from crystalcode.engine.pursuit import command_checker
from crystalcode.engine.pursuit.model_checker import ModelChecker, Unchecked
from crystalcode.engine.tool import ToolContext

_LOOK_SECONDS = 0.05
_OF_A_STOP: dict[Stop, str] = {
    "interrupted": "interrupted",
    "model_call_limit_reached": "model_limit",
    "tool_call_limit_reached": "tool_limit",
    "duration_limit_reached": "duration_limit",
    "cost_limit_reached": "cost_limit",
    "context_overflow": "context_overflow",
    "output_truncated": "context_overflow",
    "repeated_call": "stalled",
    "completed": "input_pending",  # Nothing else ends a turn well before its check.
}


class Run:
    def __init__(self, context: ToolContext, has_input: Callable[[], object]) -> None:
        self._context, self._agent, self._has_input = context, context.agent, has_input
        self._model_checker = ModelChecker(context)
        self._continuations = self._stalls = self._tool_calls = 0
        self._last_step = ""

    @property
    def active(self) -> Pursuit | None:
        """The pursuit, unless it has ended. The user may pause or clear it at any time."""
        pursuit = self._context.state.pursuit
        return pursuit if pursuit and not pursuit.reason_code else None

    @property
    def is_called_off(self) -> bool:
        pursuit = self._context.state.pursuit
        return not pursuit or pursuit.reason_code == "user_paused"

    def _change(self, **fields: object) -> str:
        with self._agent.thread.lock:
            if pursuit := self.active:
                self._context.state.pursuit = pursuit._replace(**fields)  # type: ignore[arg-type]
        return ""

    def next_message(self) -> str:
        """Checks the work. Gives what sends the model back to it, or nothing if the run is over."""
        if not (pursuit := self.active):
            return ""
        self._agent.emit(Checking(pursuit.command))
        try:
            if pursuit.command:
                check = command_checker.check(self._context, pursuit)
            else:
                check = self._model_checker.check(pursuit)
        except Unchecked as failure:
            return self._change(reason_code=failure.code, reason=str(failure))
        self._change(checks=pursuit.checks + 1, reason=check.reason, evidence=check.evidence)
        self._agent.emit(PursuitChecked(pursuit.checks + 1, check))
        if code := self._ending(check):
            return self._change(reason_code=code)
        self._continuations += 1
        self._change(continuations=pursuit.continuations + 1)
        step = check.next_step or "A background task that you waited for has ended. Go on from its result."
        slots = {"objective": pursuit.objective, "reason": check.reason, "next_step": step}
        if not self.active:
            return ""
        return unmarked(step if pursuit.command else self._agent.render("pursue.continue", slots))

    def _ending(self, check: Check) -> str:
        """The reason code with which this check ends the run, if it does."""
        settings, tool_calls = self._agent.settings, self._context.budget.tool_calls
        if check.verdict in ("done", "blocked"):
            return check.verdict
        # Times and addresses differ from run to run.
        step = re.sub(r"\d+\.\d+|0x\w+|/\d+\.txt|\s+", "", check.next_step.casefold())
        tasks = self._agent.shell.tasks
        will_wait = check.verdict == "wait" and all(tasks[name].is_running for name in check.wait_for)
        is_stall = not will_wait and (
            tool_calls == self._tool_calls or (bool(step) and step == self._last_step)
        )
        self._stalls, self._tool_calls, self._last_step = (self._stalls + 1) * is_stall, tool_calls, step
        if self._stalls >= settings[Settings.pursue_limits.stalls]:
            return "stalled"
        most = settings[Settings.pursue_limits.continuations]
        if most is not None and self._continuations >= most:
            return "continuation_limit"
        if check.verdict == "wait" and not self._has_waited(check.wait_for):
            return "wait_timeout"
        return "input_pending" if self._has_input() else ""

    def _has_waited(self, names: tuple[str, ...]) -> bool:
        """Whether one of the tasks ended, or the user spoke, within the limit. Raises Cancelled."""
        seconds, began = self._agent.settings[Settings.pursue_limits.wait], time.monotonic()
        tasks = [self._agent.shell.tasks[name] for name in names]
        while all(task.is_running for task in tasks) and self.active and not self._has_input():
            if seconds is not None and time.monotonic() - began > seconds:
                return False
            self._context.cancel.sleep(_LOOK_SECONDS)
        return True

    def reopen(self) -> None:
        state = self._context.state
        if state.pursuit and state.pursuit.reason_code == "done":
            state.pursuit = state.pursuit._replace(reason_code="")

    def finish(self, stop: Stop) -> None:
        self._change(reason_code=_OF_A_STOP.get(stop, "run_failed"))
        self._agent.thread.record()
        if pursuit := self._context.state.pursuit:
            self._agent.emit(PursuitEnded(pursuit))
