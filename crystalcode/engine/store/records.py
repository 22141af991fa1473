"""Conversation items as stored records, and the repair of a history that was cut short."""

from __future__ import annotations

from collections.abc import Iterable

from crystalcode.conversation import Item, Json, Message, Opaque, Reasoning, ToolCall, ToolResult

INTERRUPTED = (
    "This call was interrupted and no result was recorded. It may or may not have had effects, "
    "so check before you repeat it."
)


def from_item(item: Item) -> Json:
    if isinstance(item, ToolResult):
        status = "success" if item.ok else "failure"
        result = {"type": "tool_result", "callId": item.call_id, "text": item.text, "status": status}
        return {**result, "diff": item.diff} if item.diff else result
    record: Json
    if isinstance(item, Message):
        record = {"type": "message", "role": item.role, "text": item.text}
    elif isinstance(item, Reasoning):
        record = {"type": "reasoning", "text": item.text}
    else:
        record = {"type": "tool_call", "callId": item.id, "name": item.name, "arguments": item.arguments}
    return {**record, "state": item.state._asdict()} if item.state else record


def to_item(record: Json) -> Item | None:
    """The item in a record, or None for a record of another type. Raises ValueError if malformed."""

    def text(field: str, default: str | None = None) -> str:
        if not isinstance(value := record.get(field, default), str):
            raise ValueError(field)
        return value

    kind, raw, state = record.get("type"), record.get("state"), None
    if isinstance(raw, dict) and isinstance(raw.get("data"), dict):
        state = Opaque(
            str(raw.get("protocol")), str(raw.get("model")), raw["data"], str(raw.get("issuer", ""))
        )
    if kind == "message":
        if text("role") not in ("user", "assistant", "summary"):
            raise ValueError("role")
        return Message(text("role"), text("text"), state)
    if kind == "reasoning":
        return Reasoning(text("text"), state)
    if kind == "tool_call":
        return ToolCall(text("callId"), text("name"), text("arguments"), state)
    if kind == "tool_result":
        return ToolResult(text("callId"), text("text"), record.get("status") != "failure", text("diff", ""))
    return None


def paired(items: Iterable[Item]) -> list[Item]:
    """Gives every call one result, in call order, straight after the model's round. Providers insist."""
    mended: list[Item] = []
    waiting: dict[str, None] = {}  # The round's calls, in order.
    results: dict[str, ToolResult] = {}

    def settle() -> None:
        mended.extend(results.get(call) or ToolResult(call, INTERRUPTED, ok=False) for call in waiting)
        waiting.clear()
        results.clear()

    for item in items:
        if isinstance(item, ToolResult):
            if item.call_id in waiting:
                results[item.call_id] = item
            continue
        if results or (isinstance(item, Message) and item.role != "assistant"):
            settle()
        if isinstance(item, ToolCall):
            if item.id in waiting:
                continue
            waiting[item.id] = None
        mended.append(item)
    settle()
    return mended
