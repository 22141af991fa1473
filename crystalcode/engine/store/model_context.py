"""Measures the items of a model's context, and tells them apart."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from crystalcode.conversation import MARK, MARKER, Item, Message, Reasoning, ToolCall, ToolResult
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


def is_said(item: Item) -> bool:
    """Whether the model wrote it."""
    return item.role == "assistant" if isinstance(item, Message) else not isinstance(item, ToolResult)


def latest_round(items: Sequence[Item]) -> int:
    """Where the model's latest reply starts. No request that held it, or what follows, has been answered."""
    at = len(items)
    while at and not is_said(items[at - 1]):
        at -= 1
    while at and is_said(items[at - 1]):
        at -= 1
    return at


def image_numbers(items: Iterable[Item]) -> list[int]:
    """The images that the items carry, oldest first."""
    texts = (item.text for item in items if not isinstance(item, ToolCall) and MARK in item.text)
    return list(dict.fromkeys(int(number) for text in texts for number in re.findall(MARKER, text)))


def without_images(items: Sequence[Item], numbers: Collection[int], remark: str) -> list[Item]:
    """Puts a line in place of each of those images, which says `remark` of it."""

    def line(marker: re.Match[str]) -> str:
        return f"[Image #{marker[1]} {remark}]" if int(marker[1]) in numbers else marker[0]

    result, first = list(items), len(items)
    for at, item in enumerate(items):
        if isinstance(item, ToolCall) or MARK not in item.text:
            continue
        if (text := re.sub(MARKER, line, item.text)) != item.text:
            result[at], first = item._replace(text=text), min(first, at)
    return [*result[:first], *unbound(result[first:])]  # What comes before stays in the provider's cache.


def trimmed(items: Sequence[Item], numbers: Collection[int]) -> list[Item]:
    return without_images(items, numbers, "was shown here. It is now left out, to keep the request small.")


def unbound(items: Sequence[Item]) -> list[Item]:
    """Drops the signatures that cover earlier messages. They are void once those change."""
    return [
        item._replace(state=item.state._replace(data={**item.state.data, "binding": None}))
        if isinstance(item, Reasoning) and item.state and "binding" in item.state.data
        else item
        for item in items
    ]
