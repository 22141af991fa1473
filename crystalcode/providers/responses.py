"""OpenAI Responses."""

from __future__ import annotations

import re
from typing import ClassVar

from crystalcode.conversation import Finish, Json, Message, Reasoning, ToolCall, ToolResult, ToolSpec
from crystalcode.providers import errors, wire
from crystalcode.providers.chat import OpenAIEncoder
from crystalcode.providers.decoder import Decoder, Kind
from crystalcode.providers.encoder import Said, data_url, function, is_blank, paragraphs
from crystalcode.providers.target import Target

_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "call",
}
_KINDS: dict[str, Kind] = {
    "message": "text",
    "reasoning": "reasoning",
    "function_call": "call",
    "custom_tool_call": "call",
}


class ResponsesEncoder(OpenAIEncoder):
    HISTORY_FIELD = "input"
    INNER_FIELDS = ("strict", "phase", "annotations")

    def path(self) -> str:
        return "responses"

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        target = self.target
        reasoning = {"effort": self.effort, "summary": None if target.thinking == "off" else "auto"}
        reasons = target.thinking or re.match(r"gpt-[5-9]|o\d", target.model)  # Whatever its entry says.
        return {
            "model": target.model,
            "instructions": system or None,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"] if reasons else None,
            "prompt_cache_key": self.cache_key or None,
            "max_output_tokens": target.max_tokens,
            "temperature": target.temperature,
            "top_p": target.top_p,
            "service_tier": self.tier,
            "reasoning": wire.present(reasoning) if target.thinking else None,
            "tools": [self._tool(tool) for tool in tools] or None,
        }

    def _tool(self, tool: ToolSpec) -> Json:
        if self.target.text_tools and tool.text_argument:
            return {"type": "custom", "name": tool.name, "description": tool.description}
        return {"type": "function", **function(tool), "strict": False}

    def assistant(self, items: list[Said]) -> list[Json]:
        encoded: list[Json] = []
        for item in items:
            state = self.own_state(item)
            if isinstance(item, ToolCall):
                encoded.append(self._call(item))
            elif isinstance(item, Reasoning) and state is not None:
                if state.get("encrypted_content"):  # Nothing is stored, so an id alone is unknown.
                    encoded.append({"type": "reasoning", **state})
            elif not is_blank(item.text):
                phase = (state or {}) if isinstance(item, Message) else {}
                encoded.append(_message(f"msg_{self.place()}_{len(encoded)}", item.text) | phase)
        while encoded and encoded[-1]["type"] == "reasoning":  # Refused without the item that followed.
            encoded.pop()
        return encoded

    def _is_text_call(self, call: ToolCall | None) -> bool:
        return bool(call and self.target.text_tools and (self.own_state(call) or {}).get("custom"))

    def _call(self, call: ToolCall) -> Json:
        head = {"call_id": self.call_id(call.id), "name": call.name}
        arguments = wire.arguments_object(call.arguments)
        if self._is_text_call(call):
            return {"type": "custom_tool_call", **head, "input": next(iter(arguments.values()), "")}
        return {"type": "function_call", **head, "arguments": wire.arguments_text(arguments)}

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        encoded: list[Json] = []
        for result in results:
            kind = "custom_tool" if self._is_text_call(self.calls.get(result.call_id)) else "function"
            call_id = self.call_id(result.call_id)
            parts = self._parts(result.text)
            output = parts if parts[1:] else result.text
            encoded.append({"type": f"{kind}_call_output", "call_id": call_id, "output": output})
        if texts:
            encoded.append({"role": "user", "content": self._parts(paragraphs(texts))})
        return encoded

    def _parts(self, text: str) -> list[Json]:
        images = [
            {"type": "input_image", "image_url": data_url(*image), "detail": "auto"}
            for image in self.images(text)
        ]
        return [{"type": "input_text", "text": text}, *images]


def _message(message_id: str, text: str) -> Json:
    """Strict servers want every field of a reply. Its real id would tie it to reasoning that may be gone."""
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": message_id,
        "role": "assistant",
        "status": "completed",
        "content": content,
    }


class ResponsesDecoder(Decoder):
    FINISHES: ClassVar[dict[str, Finish]] = {
        "completed": "stop",
        "max_output_tokens": "length",
        "content_filter": "filtered",
    }

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._by_id: dict[str, object] = {}

    def on_event(self, event: Json) -> None:
        name = event.get("type", "")
        if name in _DELTAS:
            self.write(self._key(event, event.get("item_id")), _DELTAS[name], event.get("delta"))
        elif name == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self.write(self._key(event, event.get("item_id")), "reasoning", "\n\n")
        elif name in ("response.output_item.added", "response.output_item.done"):
            item = event["item"]
            self._output(self._key(event, item.get("id") or item.get("call_id")), item, name.endswith("done"))
        elif name in ("response.completed", "response.incomplete", "response.failed"):
            self._end(name.partition(".")[2], event.get("response") or {})

    def _key(self, event: Json, item_id: str | None) -> object:
        """llama.cpp sends no output_index; some proxies change an item's id between events."""
        key = event.get("output_index")
        if item_id is None:
            return key
        return self._by_id.setdefault(item_id, item_id if key is None else key)

    def _output(self, key: object, item: Json, done: bool) -> None:
        kind = _KINDS.get(item.get("type", ""))
        if kind is None:
            return
        block = self.block(key, kind)
        if kind == "call":
            block.id, block.name = item.get("call_id") or block.id, item.get("name") or block.name
            if item["type"] == "custom_tool_call":
                block.state["custom"] = True
            if done and (whole := item.get("arguments") or item.get("input")):
                block.pieces = [wire.arguments_text(whole)]
        elif done:
            if not block.pieces:  # Some servers send no deltas.
                parts = item.get("summary") or item.get("content") or ()
                self.write(key, kind, paragraphs([p.get("text") or p.get("refusal") or "" for p in parts]))
            if kind == "text":
                block.state = wire.present({"phase": item.get("phase")})
            elif item.get("encrypted_content"):
                kept = {name: item.get(name) for name in ("id", "encrypted_content")}
                block.state = wire.present({**kept, "summary": item.get("summary") or []})
                if item.get("content"):
                    block.state["content"] = item["content"]

    def _end(self, how: str, response: Json) -> None:
        if how == "failed" or response.get("error"):
            raise errors.from_payload(response.get("error") or "The response failed.")
        if not self.blocks:
            for index, item in enumerate(response.get("output") or ()):
                self._output(index, item, done=True)
        usage = response.get("usage") or {}
        cache = usage.get("input_tokens_details") or {}
        self.count(
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            (usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
            cache.get("cached_tokens"),
            cache.get("cache_write_tokens"),
        )
        self.reason = str((response.get("incomplete_details") or {}).get("reason") or how)
        self.ended = True
