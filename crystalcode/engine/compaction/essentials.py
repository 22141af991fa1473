"""What a summary must not be trusted with, and is carried beside it word for word.

Each tool says what that is (`Tool.carry`): the user's answers, the skills in use, the running tasks. Each
compaction reads the list that the one before it wrote, so nothing fades.
"""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.conversation import Item, Message, ToolCall, ToolResult, unmarked
from crystalcode.engine.store.model_context import CHARACTERS_PER_TOKEN
from crystalcode.engine.store.reading import Exchange
from crystalcode.engine.tool import AgentView, Past

HEADING = "\n\n### Kept word for word\n"
_SHARE = 10  # Each tool may take this part of the context.


def _exchanges(items: Sequence[Item], tool: str) -> list[Exchange]:
    calls = {item.id: item for item in items if isinstance(item, ToolCall) and item.name == tool}
    results = (item for item in items if isinstance(item, ToolResult) and item.ok and item.call_id in calls)
    return [Exchange(calls[result.call_id], result) for result in results]


def of(agent: AgentView, dropped: Sequence[Item], tail: Sequence[Item]) -> str:
    """The text to carry, if any. `dropped` begins with the earlier summary, if there is one."""
    first = dropped[0] if dropped else None
    earlier = first.text if isinstance(first, Message) and first.role == "summary" else ""
    listed = earlier.partition(HEADING)[2].partition("\n\n")[0].split("\n")
    room = agent.model.limits.ceiling * CHARACTERS_PER_TOKEN // _SHARE
    # An entry's first line goes in the list, and the rest of it after the list.
    entries = [
        entry.partition("\n")
        for name, tool in agent.known_tools.items()
        if tool.carry
        for entry in tool.carry(agent, Past(listed, _exchanges(dropped, name), _exchanges(tail, name), room))
    ]
    parts = ["\n".join(line for line, _, _ in entries), *(rest for _, _, rest in entries if rest)]
    return HEADING + unmarked("\n\n".join(parts)) if entries else ""
