"""Measures the items of a model's context, and tells them apart."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.conversation import MARK, Item, Message, Reasoning, ToolCall, ToolResult
from crystalcode.engine.store import reminders

CHARACTERS_PER_TOKEN = 4
_IMAGE_TOKENS = 1500


def tokens(item: Item) -> int:
    text = item.arguments if isinstance(item, ToolCall) else item.text
    # By bytes, since most scripts take more tokens a character than English does.
    length = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return length // CHARACTERS_PER_TOKEN + 4 + _IMAGE_TOKENS * text.count(MARK)


def size(items: Sequence[Item]) -> int:
    return sum(map(tokens, items))


def is_user(item: Item) -> bool:
    return isinstance(item, Message) and item.role == "user" and not reminders.text_in(item)


def _is_said(item: Item) -> bool:
    return item.role == "assistant" if isinstance(item, Message) else not isinstance(item, ToolResult)


def latest_round(items: Sequence[Item]) -> int:
    """Where the model's latest reply starts. No request that held it, or what follows, has been answered."""
    at = len(items)
    while at and not _is_said(items[at - 1]):
        at -= 1
    while at and _is_said(items[at - 1]):
        at -= 1
    return at


def unbound(items: Sequence[Item]) -> list[Item]:
    """A signature that covers the messages before it is void once they change, and must not be sent."""
    return [
        item._replace(state=item.state._replace(data={**item.state.data, "binding": None}))
        if isinstance(item, Reasoning) and item.state and "binding" in item.state.data
        else item
        for item in items
    ]
