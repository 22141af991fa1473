"""Where a context can be cut, and what can be dropped from it. Items in, items out."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.conversation import MARK, Item, Message, Reasoning, ToolCall, ToolResult

CHARACTERS_PER_TOKEN = 4
OMITTED = "Tool result omitted after compaction."
_IMAGE_TOKENS = 1500


def tokens(item: Item) -> int:
    text = item.arguments if isinstance(item, ToolCall) else item.text
    # By bytes, since most scripts take more tokens a character than English does.
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return size // CHARACTERS_PER_TOKEN + 4 + _IMAGE_TOKENS * text.count(MARK)


def is_user(item: Item) -> bool:
    return isinstance(item, Message) and item.role == "user"


def pruned(items: Sequence[Item], turns: int, protected_tokens: int, least_tokens: int) -> list[Item] | None:
    """With old successful results blanked, or None if that would free too little."""
    result, freed = list(items), 0
    for index in reversed(range(len(items))):
        item = items[index]
        if turns > 0:
            turns -= is_user(item)
        elif isinstance(item, ToolResult) and item.ok and len(item.text) > len(OMITTED):
            protected_tokens -= tokens(item)
            if protected_tokens < 0:
                result[index], freed = ToolResult(item.call_id, OMITTED), freed + tokens(item)
    return result if freed > least_tokens else None


def tail_start(items: Sequence[Item], budget: int, newest_budget: int) -> int:
    """Never inside a round. The newest round, which the model has not seen, may take `newest_budget`."""
    start, size = len(items), 0
    for index in reversed(range(1, len(items))):
        item, before = items[index], items[index - 1]
        if (size := size + tokens(item)) > (budget if start < len(items) else newest_budget):
            break
        ends_a_round = isinstance(before, ToolResult) or (
            isinstance(before, Message) and before.role != "assistant"
        )
        if is_user(item) or (ends_a_round and not isinstance(item, ToolResult)):
            start = index
    return start


def unbound(items: Sequence[Item]) -> list[Item]:
    """A signature that covers the messages before it is void once they change, and must not be sent."""
    return [
        item._replace(state=item.state._replace(data={**item.state.data, "binding": None}))
        if isinstance(item, Reasoning) and item.state and "binding" in item.state.data
        else item
        for item in items
    ]
