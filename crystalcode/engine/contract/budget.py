"""What one turn may spend, shared with the child agents that it starts."""

from __future__ import annotations

import threading

from crystalcode.conversation import Usage, add_usage
from crystalcode.engine.config.settings import Settings


class Budget:
    def __init__(self, settings: Settings) -> None:
        self.model_calls = self.tool_calls = 0
        self.usage: Usage | None = None
        self._model_limit, self._tool_limit = settings.model_calls, settings.tool_calls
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
