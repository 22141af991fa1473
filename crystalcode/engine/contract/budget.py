"""What one turn may spend, shared with the child agents that it starts."""

from __future__ import annotations

import threading
from typing import Any

from crystalcode.conversation import Cancel, Usage, add_usage
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Stop

# The reasons with which a limit cancels work, and how the turn then ends.
DURATION, COST = "duration", "cost"
LIMIT_STOPS: dict[str, Stop] = {DURATION: "duration_limit_reached", COST: "cost_limit_reached"}


class Budget:
    def __init__(self, settings: Settings, is_pursuit: bool = False) -> None:
        """Takes the limits of a turn. A pursuit has its own, and also those that the user set for turns."""

        def least(turns: Setting[Any], pursuits: Setting[Any]) -> Any:
            holding = [pursuits] * is_pursuit + [turns] * (not is_pursuit or settings.is_chosen(turns))
            return min((settings[each] for each in holding if settings[each] is not None), default=None)

        own = Settings.pursue_limits
        self.seconds: float | None = least(Settings.duration, own.duration)
        self.model_calls = self.tool_calls = 0
        self.usage: Usage | None = None
        self._model_limit = least(Settings.model_calls, own.model_calls)
        self._tool_limit = least(Settings.tool_calls, own.tool_calls)
        self._lock = threading.Lock()

    def take(self, model_calls: int = 0, tool_calls: int = 0) -> bool:
        """Takes calls from the budget, all or none. A negative count gives calls back."""
        with self._lock:
            if self._model_limit is not None and self.model_calls + model_calls > self._model_limit:
                return False
            if self._tool_limit is not None and self.tool_calls + tool_calls > self._tool_limit:
                return False
            self.model_calls += model_calls
            self.tool_calls += tool_calls
            return True

    def spend(self, usage: Usage | None) -> None:
        with self._lock:
            self.usage = add_usage(self.usage, usage)

    def time(self, cancel: Cancel) -> threading.Timer:
        """Starts the clock, if time is limited. Cancel the timer when the work is done."""
        timer = threading.Timer(self.seconds or 0, cancel.set, [DURATION])
        timer.daemon = True
        if self.seconds:
            timer.start()
        return timer


class ChildBudget(Budget):
    """The limits of one child's errand. What it takes is also taken from its parent's budget."""

    def __init__(self, settings: Settings, parent: Budget) -> None:
        super().__init__(settings)
        self.seconds = settings.child_duration
        self._model_limit, self._tool_limit = settings.child_model_calls, settings.child_tool_calls
        self._parent = parent

    def take(self, model_calls: int = 0, tool_calls: int = 0) -> bool:
        if not super().take(model_calls, tool_calls):
            return False
        if not (is_granted := self._parent.take(model_calls, tool_calls)):
            super().take(-model_calls, -tool_calls)
        return is_granted

    def spend(self, usage: Usage | None) -> None:
        super().spend(usage)
        self._parent.spend(usage)
