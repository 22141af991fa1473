"""Notices a model that goes in circles: the same call with the same result, and nothing new between."""

from __future__ import annotations

import re
from collections.abc import Callable

from crystalcode.conversation import MARK, MARKER, ToolCall, ToolResult
from crystalcode.providers import wire

REMARK_FROM = 3
MAX_REPEATED_CALLS = 20
REMARK = (
    "[You have now made this same call several times in a row, with the same result. Repeating it will not "
    "help. Take another approach, or tell the user what stops you.]"
)


class Repeats:
    """A batch that comes again and again repeats each of its calls, so counts last for a whole round."""

    def __init__(self) -> None:
        self.is_endless = False
        self._earlier: dict[int, int] = {}
        self._counts: dict[int, int] = {}

    def next_round(self) -> None:
        self._earlier, self._counts = self._counts, {}

    def remarked(self, call: ToolCall, result: ToolResult, is_waiting: Callable[[], bool]) -> ToolResult:
        given = wire.arguments_object(call.arguments)
        arguments = repr(sorted(given.items())) if given else call.arguments
        # Each image has a new number.
        text = re.sub(MARKER, "", result.text) if MARK in result.text else result.text
        key = hash((call.name, arguments, text))
        count = (self._counts.get(key) or self._earlier.get(key, 0)) + 1
        if count == 1 or is_waiting():
            count, self._earlier, self._counts = 1, {}, dict.fromkeys(self._counts, 1)
        self._counts[key] = count
        self.is_endless |= count >= MAX_REPEATED_CALLS
        return result._replace(text=f"{result.text}\n{REMARK}") if count >= REMARK_FROM else result
