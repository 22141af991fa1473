"""Gemini GenerateContent."""

from __future__ import annotations

from typing import ClassVar
from urllib.parse import quote

from crystalcode.conversation import Finish, Json, Reasoning, ToolCall, ToolResult, ToolSpec
from crystalcode.providers import wire
from crystalcode.providers.decoder import Decoder, Kind
from crystalcode.providers.encoder import RESULT_IMAGES, Encoder, Said, function, is_blank
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target

_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}
_UNSIGNED = "skip_thought_signature_validator"
_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "BLOCKED")


class GeminiEncoder(Encoder):
    HISTORY_FIELD = "contents"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.refuse("speed")
        self._thinking = _thinking_config(target)

    def path(self) -> str:
        return f"models/{quote(self.target.model.removeprefix('models/'))}:streamGenerateContent?alt=sse"

    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.target.key} if self.target.key else {}

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        target = self.target
        generation = {
            "maxOutputTokens": target.max_tokens,
            "temperature": target.temperature,
            "topP": target.top_p,
            "thinkingConfig": self._thinking,
        }
        declarations = [function(tool, "parametersJsonSchema") for tool in tools]
        return {
            "systemInstruction": {"parts": [{"text": system}]} if system else None,
            "tools": [{"functionDeclarations": declarations}] if tools else None,
            "serviceTier": target.tier,
            "generationConfig": wire.present(generation) or None,
        }

    def assistant(self, items: list[Said]) -> list[Json]:
        parts: list[Json] = []
        first_call = True
        for item in items:
            state = self.own_state(item)
            signature = (state or {}).get("signature")
            if isinstance(item, ToolCall):
                call = {"name": item.name, "args": wire.arguments_object(item.arguments), **self._id(item)}
                part: Json = {"functionCall": call}
                signature = signature or (_UNSIGNED if first_call else None)
                first_call = False
            elif isinstance(item, Reasoning) and state is not None:
                if not signature:
                    continue
                part = {"text": item.text, "thought": True}
            elif signature or not is_blank(item.text):
                part = {"text": item.text}
            else:
                continue
            parts.append(wire.present({**part, "thoughtSignature": signature}))
        return [{"role": "model", "parts": parts}] if parts else []

    def _id(self, call: ToolCall) -> Json:
        return wire.present({"id": (self.own_state(call) or {}).get("id")})

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        nests_images = not _is_second_generation(self.target)
        answers = []
        for result in results:
            call = self.calls[result.call_id]
            answer: Json = {"name": call.name, "response": {"output" if result.ok else "error": result.text}}
            if nests_images and (own := self._inline(result.text)):
                answer["parts"] = own
            answers.append({"functionResponse": answer | self._id(call)})
        inline = self._inline(*(result.text for result in results if not nests_images), *texts)
        if inline and not texts:
            texts = [RESULT_IMAGES]
        groups = (answers, [*({"text": text} for text in texts), *inline])
        return [{"role": "user", "parts": parts} for parts in groups if parts]

    def _inline(self, *texts: str) -> list[Json]:
        return [{"inlineData": {"mimeType": kind, "data": data}} for kind, data in self.images(*texts)]


def _is_second_generation(target: Target) -> bool:
    """It thinks by a budget, and refuses an image inside a function response."""
    return "gemini-2" in target.model


def _thinking_config(target: Target) -> Json | None:
    if target.thinking in (None, "off"):
        return {"thinkingBudget": 0} if target.thinking else None
    if not target.effort:
        return {"includeThoughts": True}
    if not _is_second_generation(target):
        return {"includeThoughts": True, "thinkingLevel": target.effort.upper()}
    if target.effort not in _BUDGETS:
        raise ProviderError(f"{target.model} has no effort '{target.effort}'. Use {', '.join(_BUDGETS)}.")
    return {"includeThoughts": True, "thinkingBudget": _BUDGETS[target.effort]}


class GeminiDecoder(Decoder):
    FINISHES: ClassVar[dict[str, Finish]] = {
        "STOP": "stop",
        "MAX_TOKENS": "length",
        "CONTINUATION": "length",
        **dict.fromkeys(_FILTERS, "filtered"),
    }
    PASSING_FINISHES = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL")

    def on_event(self, event: Json) -> None:
        usage = event.get("usageMetadata") or {}
        if "promptTokenCount" in usage:
            thoughts = usage.get("thoughtsTokenCount")
            output = (usage.get("candidatesTokenCount") or 0) + (thoughts or 0)
            self.count(usage["promptTokenCount"], output, thoughts, usage.get("cachedContentTokenCount"))
        if (event.get("promptFeedback") or {}).get("blockReason"):
            self.reason = "BLOCKED"
        for candidate in (event.get("candidates") or [])[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._part(part)
            self.reason = str(candidate.get("finishReason") or self.reason)

    def _part(self, part: Json) -> None:
        """Unsigned text runs together; a signed part stays whole, because it goes back as it came."""
        signed = wire.present({"signature": part.get("thoughtSignature") or None})
        key = len(self.blocks)
        if call := part.get("functionCall"):
            block = self.block(key, "call")
            block.id, block.name = call.get("id") or "", call.get("name") or ""
            block.state = signed | ({"id": block.id} if block.id else {})
            self.write(key, "call", wire.arguments_text(call.get("args")))
            return
        kind: Kind = "reasoning" if part.get("thought") else "text"
        previous = self.blocks.get((key - 1, kind))
        if signed:
            self.block(key, kind).state = signed
        elif previous and not previous.state:
            key -= 1
        self.write(key, kind, part.get("text"))
