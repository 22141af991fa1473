"""Anthropic Messages."""

from __future__ import annotations

import hashlib
import re
from typing import ClassVar

from crystalcode.conversation import Finish, Json, Reasoning, ToolCall, ToolResult, ToolSpec
from crystalcode.providers import wire
from crystalcode.providers.decoder import Decoder, Kind
from crystalcode.providers.encoder import Encoder, Said, function
from crystalcode.providers.target import Target

_CACHE = {"cache_control": {"type": "ephemeral"}}
DEFAULT_MAX_TOKENS = 32_000  # The protocol needs a figure, and thinking counts toward it.
# Tokens of thinking for each effort.
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32000}
# Claude 3 to 4.5 take a token budget; later models choose for themselves.
_TAKES_BUDGET = r"claude-(3|[a-z]+-4([-.][015])?(?![-.]?\d\b))"
_DELTAS: dict[str, tuple[Kind, str]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("reasoning", "thinking"),
    "input_json_delta": ("call", "partial_json"),
}


class AnthropicEncoder(Encoder):
    CALL_ID = r"[A-Za-z0-9_-]{1,64}"
    INNER_FIELDS = ("cache_control", "is_error")
    binding = ""  # A digest of the system text and tools, to which the newest models tie signatures.

    def path(self) -> str:
        return "messages" if re.search(r"/v\d\w*/?(\?|$)", self.target.base_url) else "v1/messages"

    def models_path(self) -> str:
        return self.path().replace("messages", "models")

    def headers(self) -> dict[str, str]:
        # Some gateways take only a Bearer token. An address with a password needs that header for itself.
        as_bearer = self.target.host != "api.anthropic.com" and "@" not in self.target.base_url
        return wire.present(
            {
                **(super().headers() if as_bearer else {}),
                "x-api-key": self.target.key or None,
                "anthropic-version": "2023-06-01",
                "anthropic-beta": "fast-mode-2026-02-01" if self.target.speed == "fast" else None,
            }
        )

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        target = self.target
        definitions = [function(tool, "input_schema") for tool in tools]
        self.binding = hashlib.sha256(wire.dumps([system, definitions])).hexdigest()[:12]
        max_tokens = target.max_tokens or min(DEFAULT_MAX_TOKENS, (target.window or 2**20) // 4)
        thinks = target.thinking not in (None, "off")  # Thinking refuses sampling settings.
        return {
            "model": target.model,
            "max_tokens": max_tokens,
            "stream": True,
            "temperature": None if thinks else target.temperature,
            "top_p": None if thinks else target.top_p,
            "service_tier": target.tier,
            "speed": target.speed,
            **self._thinking(max_tokens),
            "system": [{"type": "text", "text": system, **_CACHE}] if system else None,
            "tools": definitions or None,
        }

    def _thinking(self, max_tokens: int) -> Json:
        target = self.target
        if target.thinking in (None, "off"):
            return {"thinking": {"type": "disabled"}} if target.thinking else {}
        display = {"display": target.thinking_display}
        if not re.search(_TAKES_BUDGET, target.model):
            effort = {"effort": target.effort} if target.effort else None
            return {"thinking": {"type": "adaptive", **display}, "output_config": effort}
        wanted = _BUDGETS.get(target.effort or "", _BUDGETS["medium"])
        budget = max(_BUDGETS["minimal"], min(wanted, max_tokens // 2))
        if budget >= max_tokens:
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget, **display}}

    def assistant(self, items: list[Said]) -> list[Json]:
        blocks: list[Json] = []
        for item in items:
            if isinstance(item, ToolCall):
                head = {"type": "tool_use", "id": self.call_id(item.id), "name": item.name}
                blocks.append({**head, "input": wire.arguments_object(item.arguments)})
            elif isinstance(item, Reasoning) and (state := self.own_state(item)) is not None:
                if state.get("binding") != self.binding and not re.search(_TAKES_BUDGET, self.target.model):
                    continue
                if state.get("data"):
                    blocks.append({"type": "redacted_thinking", "data": state["data"]})
                elif state.get("signature"):
                    signature = state["signature"]
                    blocks.append({"type": "thinking", "thinking": item.text, "signature": signature})
            elif item.text.strip():
                blocks.append({"type": "text", "text": item.text})
        while blocks and "thinking" in blocks[-1]["type"]:  # A message may not end in thinking.
            blocks.pop()
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        blocks: list[Json] = []
        for result in results:
            block = {"type": "tool_result", "tool_use_id": self.call_id(result.call_id)}
            images = self._image_blocks(result.text)
            content = [{"type": "text", "text": result.text}, *images] if images else result.text
            blocks.append({**block, "content": content, **({} if result.ok else {"is_error": True})})
        for text in texts:
            blocks += [*self._image_blocks(text), {"type": "text", "text": text}]
        if last:
            blocks[-1].update(_CACHE)
        return [{"role": "user", "content": blocks}]

    def _image_blocks(self, text: str) -> list[Json]:
        sources = ({"type": "base64", "media_type": kind, "data": data} for kind, data in self.images(text))
        return [{"type": "image", "source": source} for source in sources]


class AnthropicDecoder(Decoder):
    FINISHES: ClassVar[dict[str, Finish]] = {
        "end_turn": "stop",
        "tool_use": "stop",
        "stop_sequence": "stop",
        "max_tokens": "length",
        "pause_turn": "pause",
        "refusal": "filtered",
        "model_context_window_exceeded": "overflow",
    }

    def __init__(self, target: Target, binding: str = "") -> None:
        super().__init__(target)
        self._binding = binding
        self._totals: Json = {}

    def on_event(self, event: Json) -> None:
        name, index, delta = event.get("type"), event.get("index"), event.get("delta") or {}
        if name == "content_block_delta":
            if delta.get("type") == "signature_delta":
                self._sign(index, "signature", delta.get("signature"))
            elif delta.get("type") in _DELTAS:
                kind, field = _DELTAS[delta["type"]]
                if kind != "call" or (index, kind) in self.blocks:  # Server-side tools stream input too.
                    self.write(index, kind, delta.get(field))
        elif name == "content_block_start":
            self._start(index, event["content_block"])
        elif name == "message_start":
            self._usage(event["message"].get("usage"))
        elif name == "message_delta":
            self.reason = str(delta.get("stop_reason") or self.reason)
            details = delta.get("stop_details") or {}
            self.explanation = str(details.get("explanation") or details.get("category") or self.explanation)
            self._usage(event.get("usage"))
        elif name == "message_stop":
            self.ended = True

    def _start(self, index: object, start: Json) -> None:
        kind = start.get("type")
        if kind == "tool_use":
            block = self.block(index, "call")
            block.id, block.name = start.get("id") or "", start.get("name") or ""
            self.write(index, "call", wire.arguments_text(start.get("input") or None))
        elif kind == "redacted_thinking":
            self._sign(index, "data", start.get("data"))
        elif kind == "thinking":
            self.write(index, "reasoning", start.get("thinking"))
            self._sign(index, "signature", start.get("signature"))
        elif kind == "text":
            self.write(index, "text", start.get("text"))

    def _sign(self, index: object, field: str, piece: str | None) -> None:
        if piece:
            state = self.block(index, "reasoning").state
            self.extend(state, field, piece)
            state["binding"] = self._binding

    def _usage(self, usage: Json | None) -> None:
        totals = self._totals
        totals.update(wire.present(usage or {}))
        if totals:
            parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
            self.count(
                sum(totals.get(part, 0) for part in parts),
                totals.get("output_tokens"),
                totals.get("output_tokens_details", {}).get("thinking_tokens"),
                totals.get("cache_read_input_tokens"),
                totals.get("cache_creation_input_tokens"),
            )
