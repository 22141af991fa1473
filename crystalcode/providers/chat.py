"""OpenAI Chat Completions, the servers that imitate it, and DeepSeek's dialect."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from crystalcode.conversation import Finish, Json, Message, Reasoning, ToolCall, ToolResult, ToolSpec
from crystalcode.providers import errors, wire
from crystalcode.providers.decoder import Block, Decoder
from crystalcode.providers.encoder import RESULT_IMAGES, Encoder, Said, data_url, function, paragraphs
from crystalcode.providers.target import Target

_WAITING = {"role": "assistant", "content": "(waiting)"}  # Mistral refuses a user message after a result.


class OpenAIEncoder(Encoder):
    """What Chat Completions and Responses share."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.tier = self.service_tier()
        self.effort = "none" if target.thinking == "off" else target.effort

    def headers(self) -> dict[str, str]:
        account = {"OpenAI-Organization": self.target.organization, "OpenAI-Project": self.target.project}
        return super().headers() | wire.present(account)


class ChatEncoder(OpenAIEncoder):
    CALL_ID = r".{1,40}"
    INNER_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._deepseek = target.protocol == "deepseek"
        self._mistral = re.search(r"(mi[sx]|dev|code|magi|mini)s?tral", target.model.lower()) is not None
        if self._deepseek:
            self.refuse("tier", "speed")
        if self._mistral:
            self.CALL_ID = r"[A-Za-z0-9]{9}"

    def path(self) -> str:
        return "chat/completions"

    def fields(self, system: str, tools: tuple[ToolSpec, ...]) -> Json:
        target = self.target
        usual_limit = "max_tokens" if self._deepseek or self._mistral else "max_completion_tokens"
        fields = {
            "model": target.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            target.token_limit_field or usual_limit: target.max_tokens,
            "temperature": target.temperature,
            "top_p": target.top_p,
            "service_tier": self.tier,
            "reasoning_effort": self._effort(bool(tools)),
            **self._caching(),
            "tools": [{"type": "function", "function": function(tool)} for tool in tools] or None,
            "messages": [{"role": "system", "content": system}] if system else [],
        }
        if self._deepseek and target.thinking not in (None, "default"):
            fields["thinking"] = {"type": "disabled" if target.thinking == "off" else "enabled"}
        return fields

    def _effort(self, with_tools: bool) -> str | None:
        """From 5.6 on, OpenAI's models take tools on this route only when told not to reason."""
        if self._deepseek:
            return self.target.effort
        version = re.match(r"gpt-(\d+(\.\d)?)", self.target.model)
        must_not = with_tools and self.target.provider == "openai" and version and float(version[1]) >= 5.6
        return self.effort or ("none" if must_not else None)

    def _caching(self) -> Json:
        target = self.target
        if not self.cache_key:  # Writing to a cache costs more, and nothing would read it.
            return {}
        if target.provider == "openrouter" or target.host == "openrouter.ai":
            only_if_asked = re.match(r"~?(anthropic|qwen|alibaba)/", target.model)
            return {"cache_control": {"type": "ephemeral"}} if only_if_asked else {}
        return {"prompt_cache_key": self.cache_key} if target.provider == "openai" else {}

    def assistant(self, items: list[Said]) -> list[Json]:
        has_slot = self._deepseek or self.target.replay_reasoning
        texts, thoughts, details, calls = [], [], [], []
        for item in items:
            state = self.own_state(item)
            if isinstance(item, Message):
                texts.append(item.text)
            elif isinstance(item, Reasoning):
                details += (state or {}).get("details", [])
                if has_slot:
                    thoughts.append(item.text)
                elif state is None:
                    texts.append(item.text)
            else:
                calls.append(self._call(item, state or {}))
        if not ((text := paragraphs(texts)) or calls):
            return [_WAITING] if self._mistral else []
        message = {
            # DeepSeek wants the field on every assistant message, even with nothing in it.
            "reasoning_content": paragraphs(thoughts) if thoughts or self._deepseek else None,
            "reasoning_details": details or None,
            "tool_calls": calls or None,
        }
        return [{"role": "assistant", "content": text or None, **wire.present(message)}]

    def _call(self, call: ToolCall, state: Json) -> Json:
        arguments = wire.arguments_text(wire.arguments_object(call.arguments))
        body = {"name": call.name, "arguments": arguments}
        return {"id": self.call_id(call.id), "type": "function", "function": body, **state}

    def user(self, results: list[ToolResult], texts: list[str], last: bool) -> list[Json]:
        messages: list[Json] = [
            {"role": "tool", "tool_call_id": self.call_id(result.call_id), "content": result.text}
            for result in results
        ]
        # A tool message takes only text, so its images follow in a user message.
        images = self.images(*(result.text for result in results), *texts)
        if results and (texts or images) and self._mistral:
            messages.append(_WAITING)
        parts = [{"type": "image_url", "image_url": {"url": data_url(*image)}} for image in images]
        if texts or images:
            text = paragraphs(texts) or RESULT_IMAGES
            messages.append(
                {"role": "user", "content": [{"type": "text", "text": text}, *parts] if parts else text}
            )
        return messages


class ChatDecoder(Decoder):
    ENDS_WITH_DONE = True
    FINISHES: ClassVar[dict[str, Finish]] = {
        "stop": "stop",
        "eos": "stop",
        "end_turn": "stop",
        "tool_calls": "stop",
        "function_call": "stop",
        "length": "length",
        "model_length": "length",
        "content_filter": "filtered",
        "model_context_window_exceeded": "overflow",
    }
    PASSING_FINISHES = ("insufficient_system_resource", "aborted", "network_error")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._at_index: dict[int, Block] = {}
        self._latest: Block | None = None

    def on_event(self, event: Json) -> None:
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            cache = usage.get("prompt_tokens_details") or {}
            self.count(
                usage.get("prompt_tokens"),
                usage.get("completion_tokens"),
                (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
                usage.get("prompt_cache_hit_tokens", cache.get("cached_tokens")),
                cache.get("cache_write_tokens"),
            )
        for choice in (event.get("choices") or [])[:1]:
            if choice.get("error"):
                raise errors.from_payload(choice)
            self._delta(choice.get("delta") or {})
            self.reason = str(choice.get("finish_reason") or self.reason)

    def _delta(self, delta: Json) -> None:
        self.write(0, "reasoning", delta.get("reasoning_content") or delta.get("reasoning"))
        for detail in delta.get("reasoning_details") or ():
            self._detail(detail)
        self._content(delta.get("content"), "text")
        self.write(0, "text", delta.get("refusal"))
        for part in delta.get("tool_calls") or ():
            self._call_part(part)

    def _content(self, content: Any, kind: Any) -> None:
        if not isinstance(content, list):
            self.write(0, kind, content)
            return
        for part in content:  # Mistral's typed parts.
            self._content(part.get("thinking"), "reasoning")
            self._content(part.get("text"), kind)

    def _detail(self, detail: Json) -> None:
        """OpenRouter streams each signed block in fragments, and wants it back whole."""
        details = self.block(0, "reasoning").state.setdefault("details", [])
        field = next((name for name in ("text", "summary") if name in detail), None)
        same = details and all(details[-1].get(key) == detail.get(key) for key in ("type", "index"))
        if not same or "data" in detail:
            details.append(dict(detail))
            return
        if field:
            self.extend(details[-1], field, detail[field] or "")
        details[-1].update((name, value) for name, value in detail.items() if value and name != field)

    def _call_part(self, part: Json) -> None:
        """Servers omit the index, pin it at 0, repeat the id, or give every call the same one."""
        index, call_id, body = part.get("index"), part.get("id"), part.get("function") or {}
        block = self._latest if index is None else self._at_index.get(index)
        if block is None and not (call_id or body.get("name")):
            block = self._latest
        if block is None or (call_id and block.id and call_id != block.id):
            block = self.block(len(self.blocks), "call")
        elif _starts_anew(block, body):
            call_id = call_id or block.id
            block = self.block(len(self.blocks), "call")
        self._latest = block
        if index is not None:
            self._at_index[index] = block
        block.id = block.id or call_id or ""
        block.name = block.name or body.get("name") or ""
        block.pieces.append(wire.arguments_text(body.get("arguments")))
        if part.get("extra_content"):  # Gemini's compatible endpoint signs calls here.
            block.state["extra_content"] = part["extra_content"]


def _starts_anew(block: Block, body: Json) -> bool:
    """A name with arguments of its own, after arguments that are already whole, is another call."""
    if not (body.get("name") and block.name and wire.arguments_text(body.get("arguments")).startswith("{")):
        return False
    last = next((piece for piece in reversed(block.pieces) if piece.strip()), "")
    if not last.rstrip().endswith("}"):
        return False
    so_far = "".join(block.pieces).strip()
    if body["name"] == block.name and so_far == wire.arguments_text(body["arguments"]).strip():
        return False  # The same call once more, which is read once.
    return so_far == "{}" or bool(wire.arguments_object(so_far))
