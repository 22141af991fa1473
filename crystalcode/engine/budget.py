"""What one turn may spend, shared with the child agents that it starts."""

from __future__ import annotations

import threading

from crystalcode.conversation import Usage, add_usage
from crystalcode.engine.config.settings import Settings


class Budget:
    def __init__(self, settings: Settings) -> None:
        self.model_calls = self.tool_calls = 0
        self.usage: Usage | None = None
        self._limits = (settings.model_calls, settings.tool_calls)
        self._lock = threading.Lock()

    def take(self, model_calls: int = 0, tool_calls: int = 0) -> bool:
        """All or nothing."""
        with self._lock:
            totals = (self.model_calls + model_calls, self.tool_calls + tool_calls)
            if any(
                limit is not None and total > limit for total, limit in zip(totals, self._limits, strict=True)
            ):
                return False
            self.model_calls, self.tool_calls = totals
            return True

    def spend(self, usage: Usage | None) -> None:
        with self._lock:
            self.usage = add_usage(self.usage, usage)
