"""What one turn may spend, shared with the child agents that it starts."""

from __future__ import annotations

import threading
from typing import Any

from crystalcode.conversation import Usage, add_usage
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings


class Budget:
    def __init__(self, settings: Settings, is_pursuit: bool = False) -> None:
        """A pursuit has limits of its own. Those that the user has set for every turn hold for it too."""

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
