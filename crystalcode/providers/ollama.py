"""Ollama's own chat protocol."""

from __future__ import annotations

from typing import ClassVar

from crystalcode.conversation import Finish, Json, Message, Reasoning, ToolCall, ToolResult, ToolSpec
from crystalcode.providers import wire
from crystalcode.providers.decoder import Decoder
from crystalcode.providers.encoder import RESULT_IMAGES, Encoder, Said, function, paragraphs
from crystalcode.providers.target import Target


class OllamaEncoder(Encoder):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.refuse("tier", "speed")

    def path(self) -> str:
        return "api/chat"

    def models_path(self) -> str:
        return "api/tags"

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        target = self.target
        options = {
            "num_ctx": target.window,
            "num_predict": target.max_tokens,
            "temperature": target.temperature,
            "top_p": target.top_p,
        }
        return {
            "model": target.model,
            "stream": True,
            "think": (target.effort or target.thinking != "off") if target.thinking else None,
            # Left alone, Ollama drops the oldest messages and still answers 200.
            "truncate": False,
            "shift": False,
            "options": wire.present(options),
            "tools": [{"type": "function", "function": function(tool)} for tool in tools] or None,
            "messages": [{"role": "system", "content": system}] if system else [],
        }

    def assistant(self, items: list[Said]) -> list[Json]:
        calls = [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": wire.arguments_object(call.arguments)},
            }
            for call in items
            if isinstance(call, ToolCall)
        ]
        message = {
            "role": "assistant",
            "content": paragraphs([item.text for item in items if isinstance(item, Message)]),
            "thinking": paragraphs([item.text for item in items if isinstance(item, Reasoning)]) or None,
            "tool_calls": calls or None,
        }
        return [wire.present(message)] if calls or message["content"] or message["thinking"] else []

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        messages: list[Json] = []
        for result in results:
            call = self.calls[result.call_id]
            messages.append(
                {"role": "tool", "tool_name": call.name, "tool_call_id": call.id, "content": result.text}
            )
        images = [data for _, data in self.images(*(result.text for result in results), *texts)]
        if texts or images:
            said = {"role": "user", "content": paragraphs(texts) or RESULT_IMAGES, "images": images or None}
            messages.append(wire.present(said))
        return messages


class OllamaDecoder(Decoder):
    JSON_LINES = True
    FINISHES: ClassVar[dict[str, Finish]] = {"stop": "stop", "length": "length"}

    def on_event(self, event: Json) -> None:
        message = event.get("message") or {}
        self.write(0, "reasoning", message.get("thinking"))
        self.write(0, "text", message.get("content"))
        for call in message.get("tool_calls") or ():
            block = self.block(len(self.blocks), "call")
            block.id, block.name = call.get("id") or "", call["function"].get("name") or ""
            block.pieces.append(wire.arguments_text(call["function"].get("arguments")))
        if event.get("done"):
            self.count(event.get("prompt_eval_count"), event.get("eval_count"))
            self.reason = str(event.get("done_reason") or "stop")
            self.ended = True
