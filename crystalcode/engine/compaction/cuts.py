"""Where a context can be cut, and what can be dropped from it. Items in, items out."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.conversation import MARK, Item, Message, Reasoning, ToolCall, ToolResult
from crystalcode.engine import reminders
from crystalcode.providers import wire

CHARACTERS_PER_TOKEN = 4
OMITTED = "Tool result omitted after compaction."
# The work goes on depending on these, and calling again would not bring them back as they were.
_LASTING_RESULTS = ("skill", "question", "bash_start")
_IMAGE_TOKENS = 1500
_LEAST_CUT_TOKENS = 100
_NOTICE_CHARACTERS = 100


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


def fitted(items: Sequence[Item], budget: int) -> list[Item]:
    """With the longest cut to one length, so that all fit if they can. What the user said stays whole."""
    is_fixed = [isinstance(item, Message) and item.role != "assistant" for item in items]
    sizes = sorted(tokens(item) for item, fixed in zip(items, is_fixed, strict=True) if not fixed)
    room = budget - size(items) + sum(sizes)
    while sizes and sizes[0] * len(sizes) <= room:
        room -= sizes.pop(0)
    if not sizes:
        return list(items)
    most = max(_LEAST_CUT_TOKENS, room // len(sizes))
    return [
        item if fixed or tokens(item) <= most else _cut(item, most / tokens(item))
        for item, fixed in zip(items, is_fixed, strict=True)
    ]


def _cut(item: Item, share: float) -> Item:
    def shorter(text: str) -> str:
        kept = max(_LEAST_CUT_TOKENS, int(len(text) * share) - _NOTICE_CHARACTERS)
        if len(text) <= kept + _NOTICE_CHARACTERS:
            return text
        start, end = text[: kept * 3 // 4], text[len(text) - kept // 4 :]
        return f"{start}\n[Cut to fit the window: {len(text) - kept:,} characters are left out here.]\n{end}"

    if isinstance(item, ToolCall):
        given = wire.arguments_object(item.arguments)
        given = {name: shorter(value) if isinstance(value, str) else value for name, value in given.items()}
        return item._replace(arguments=wire.arguments_text(given))
    if isinstance(item, ToolResult):
        return item._replace(text=shorter(item.text))
    # What a provider signed is void once its text has changed.
    return item._replace(text=shorter(item.text), state=item.state and item.state._replace(data={}))


def pruned(items: Sequence[Item], turns: int, protected_tokens: int, least_tokens: int) -> list[Item] | None:
    """With old successful results blanked, or None if that would free too little."""
    result, freed = list(items), 0
    lasting = {item.id for item in items if isinstance(item, ToolCall) and item.name in _LASTING_RESULTS}
    for index in reversed(range(len(items))):
        item = items[index]
        if turns > 0:
            turns -= is_user(item)
        elif (
            isinstance(item, ToolResult)
            and item.ok
            and len(item.text) > len(OMITTED)
            and item.call_id not in lasting
        ):
            protected_tokens -= tokens(item)
            if protected_tokens < 0:
                result[index], freed = ToolResult(item.call_id, OMITTED), freed + tokens(item)
    return result if freed > least_tokens else None


def tail_start(items: Sequence[Item], budget: int, newest_budget: int) -> int:
    """Never inside a round. The newest round, which the model has not seen, may take `newest_budget`."""
    start, used = len(items), 0
    for index in reversed(range(1, len(items))):
        item, before = items[index], items[index - 1]
        if (used := used + tokens(item)) > (budget if start < len(items) else newest_budget):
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
