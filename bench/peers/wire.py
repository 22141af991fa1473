"""The tests' replies, with the fields added that we do without and the peers' client libraries insist on."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from tests.support import dialects
from tests.support.dialects import Say

Event = dict[str, Any]


def _events(chunks: list[bytes]) -> list[Event]:
    return [json.loads(chunk.removeprefix(b"data: ")) for chunk in chunks]


def _chat(say: Say) -> Iterator[bytes]:
    *chunks, end = dialects.chat(say)
    envelope = {"id": uuid4().hex, "object": "chat.completion.chunk", "created": 0, "model": "m"}
    for event in _events(chunks):
        for choice in event.setdefault("choices", []):
            choice["index"] = 0
            if say.calls and "finish_reason" in choice:
                choice["finish_reason"] = "tool_calls"
            for call in choice["delta"].get("tool_calls", ()):
                if "id" in call:
                    call["type"] = "function"
        if usage := event.get("usage"):
            usage["total_tokens"] = sum(usage.values())
        yield from dialects.sse(envelope | event)
    yield end


def _responses(say: Say) -> Iterator[bytes]:
    """Of one item: either text or a call."""
    added, *deltas, done, completed = _events(dialects.responses(say))
    item = done["item"]
    item["id"] = f"item_{uuid4().hex}"
    if say.calls:
        added["item"] = item | {"arguments": ""}
    else:
        item |= {"role": "assistant", "phase": "final_answer"}
        added["item"] = item | {"content": []}
        item["content"] = [{"type": "output_text", "text": say.text}]
    response = completed["response"]
    response["id"] = uuid4().hex
    response["usage"]["total_tokens"] = sum(response["usage"].values())
    created = {"type": "response.created", "response": {"id": response["id"]}}
    deltas = [delta | {"item_id": item["id"]} for delta in deltas]
    yield from dialects.sse(created, added, *deltas, done, completed)


STREAMS = {"openai": _chat, "responses": _responses}
