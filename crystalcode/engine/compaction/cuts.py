"""Where a context can be cut, and what can be dropped from it. Items in, items out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from crystalcode.conversation import Item, Message, ToolCall, ToolResult
from crystalcode.engine.store.model_context import is_user, size, tokens
from crystalcode.engine.tool import Tool
from crystalcode.providers import wire

OMITTED = "Tool result omitted after compaction."
_LEAST_CUT_TOKENS = 100
_NOTICE_CHARACTERS = 100


def fitted(items: Sequence[Item], budget: int) -> list[Item]:
    """Cuts the longest items to one length, so that all fit if they can. What the user said stays whole."""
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


def pruned(
    items: Sequence[Item], tools: Mapping[str, Tool], turns: int, protected_tokens: int, least_tokens: int
) -> list[Item] | None:
    """Blanks old successful results. Gives None if that would free too little."""
    result, freed = list(items), 0
    carried = {name for name, tool in tools.items() if tool.carry}
    lasting = {item.id for item in items if isinstance(item, ToolCall) and item.name in carried}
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
    """Where the kept tail starts, never inside a round. The newest round may take `newest_budget`."""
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
