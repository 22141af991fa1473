"""How large a conversation is, by our estimate and by the provider's count. Each item is measured once."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crystalcode.conversation import Item, Reasoning, ToolCall
from crystalcode.engine.store import model_context

_LEAST_WINDOW_TOKENS = 1500  # A lower count is a placeholder: no server has so small a window.
_LEAST_SHORTFALL_TOKENS = 1000


def _text_tokens(item: Item) -> int:
    """Counts only what every protocol sends and every tokenizer counts: no reasoning, images or marks."""
    if isinstance(item, Reasoning) or (isinstance(item, ToolCall) and not item.arguments.endswith("}")):
        return 0
    text = item.arguments if isinstance(item, ToolCall) else item.text
    return len(re.sub(r"[\W_]{3,}", "  ", text)) // model_context.CHARACTERS_PER_TOKEN


class Gauge:
    """Follows one list of items as it grows. A list that was rewritten needs a new gauge."""

    def __init__(self, items: Sequence[Item], prefix_tokens: int) -> None:
        self.items = items
        self._estimated = (0, prefix_tokens)  # How many items, and their tokens with the prefix.
        self._correction = 0  # What the provider's last count added to the estimate.
        self._judged = 0  # The items that `is_cut` has seen.
        self._text_tokens = prefix_tokens
        # The least honest count. Servers write tools far shorter than JSON.
        self._floor = 0.3 * prefix_tokens
        self._has_reasoning = False
        self.largest_count = 0

    def recall(self, count: int) -> None:
        """Takes the count of the latest request, which an earlier process made."""
        self._judge(model_context.latest_round(self.items))
        self.largest_count = count

    def _judge(self, end: int) -> int:
        """The text tokens that the items up to there add."""
        new = self.items[self._judged : end]
        added = sum(map(_text_tokens, new))
        self._judged += len(new)
        self._text_tokens += added
        self._floor += 0.7 * added
        self._has_reasoning |= any(isinstance(item, Reasoning) for item in new)
        return added

    def estimate(self) -> int:
        counted, tokens = self._estimated  # One value, since the screen's thread reads it too.
        new = self.items[counted:]
        self._estimated = counted + len(new), (tokens := tokens + model_context.size(new))
        return tokens

    def tokens(self) -> int:
        """The provider's last count, plus an estimate of what has come since."""
        return self.estimate() + self._correction

    def measured(self, tokens: int) -> None:
        self._correction = tokens - self.estimate()

    def is_cut(self, count: int) -> bool:
        """Whether the server's count of these items is so low that it must have dropped some."""
        if count < _LEAST_WINDOW_TOKENS:
            return False
        added = self._judge(len(self.items))
        # Servers drop reasoning by right, so only without it must a count grow as the conversation does.
        has_stalled = (
            not self._has_reasoning
            and added >= max(_LEAST_SHORTFALL_TOKENS, 0.15 * count)
            and 0.8 * self.largest_count
            <= count
            <= min(self.largest_count + 0.1 * added, 1.3 * self._text_tokens)
        )
        self.largest_count = max(self.largest_count, count)
        if has_stalled or (count < 0.8 * self._floor and self._floor - count >= _LEAST_SHORTFALL_TOKENS):
            # Some servers count only what their cache did not hold, which is the latest round.
            latest = model_context.latest_round(self.items)
            uncached = sum(map(_text_tokens, self.items[latest:]))
            return not (latest and 0.6 * uncached <= count <= 1.6 * uncached)
        if not self._has_reasoning:
            self._floor = max(self._floor, min(count, 1.3 * self._text_tokens))
        return False
