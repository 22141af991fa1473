"""The server's side of each protocol: how a reply streams, and which histories it refuses."""

import json
import re
from dataclasses import dataclass, field
from itertools import count

_serial = count(1)


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments); a string is sent as it is.
    reasoning: str = ""
    finish: str | None = None  # In the protocol's own word.
    tokens: tuple | None = (100, 10)
    step: int = 7
    pause: float = 0

    def cut(self, text):
        return [text[at : at + self.step] for at in range(0, len(text), self.step)]

    def numbered_calls(self):
        for name, arguments in self.calls:
            yield (
                f"id{next(_serial)}",
                name,
                arguments if isinstance(arguments, str) else json.dumps(arguments),
            )


def call(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def sse(*events):
    return [b"data: %s\n\n" % json.dumps(event, ensure_ascii=False).encode() for event in events]


def chat(say):
    deltas = [{"reasoning_content": piece} for piece in say.cut(say.reasoning)]
    deltas += [{"content": piece} for piece in say.cut(say.text)]
    for index, (call_id, name, arguments) in enumerate(say.numbered_calls()):
        deltas.append({"tool_calls": [{"index": index, "id": call_id, "function": {"name": name}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in say.cut(arguments)
        ]
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    events.append({"choices": [{"delta": {}, "finish_reason": say.finish or "stop"}]})
    if say.tokens:
        events.append({"usage": {"prompt_tokens": say.tokens[0], "completion_tokens": say.tokens[1]}})
    return [*sse(*events), b"data: [DONE]\n\n"]


def responses(say):
    items = []
    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        item = {"type": "reasoning", "id": f"rs{next(_serial)}", "summary": summary}
        items.append(
            ({**item, "encrypted_content": "sealed-responses"}, "reasoning_summary_text", say.reasoning)
        )
    if say.text:
        items.append(({"type": "message", "phase": "commentary"}, "output_text", say.text))
    for call_id, name, arguments in say.numbered_calls():
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        items.append((item, "function_call_arguments", arguments))
    events = []
    for index, (item, kind, text) in enumerate(items):
        at = {"output_index": index}
        events.append({"type": "response.output_item.added", **at, "item": {"type": item["type"]}})
        events += [{"type": f"response.{kind}.delta", **at, "delta": piece} for piece in say.cut(text)]
        events.append({"type": "response.output_item.done", **at, "item": item})
    usage = say.tokens and {"input_tokens": say.tokens[0], "output_tokens": say.tokens[1]}
    response = {"usage": usage, "incomplete_details": say.finish and {"reason": say.finish}}
    return sse(
        *events, {"type": f"response.{'incomplete' if say.finish else 'completed'}", "response": response}
    )


def anthropic(say):
    blocks = []
    if say.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in say.cut(say.reasoning)]
        blocks.append(
            ({"type": "thinking"}, [*deltas, {"type": "signature_delta", "signature": "sealed-anthropic"}])
        )
    if say.text:
        blocks.append(({"type": "text"}, [{"type": "text_delta", "text": p} for p in say.cut(say.text)]))
    for call_id, name, arguments in say.numbered_calls():
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in say.cut(arguments)]
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
    events = [{"type": "message_start", "message": {"usage": say.tokens and {"input_tokens": say.tokens[0]}}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    usage = say.tokens and {"output_tokens": say.tokens[1]}
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": say.finish or "end_turn"}, "usage": usage}
    )
    return sse(*events, {"type": "message_stop"})


def gemini(say):
    parts = [{"text": piece, "thought": True} for piece in say.cut(say.reasoning)]
    parts += [{"text": piece} for piece in say.cut(say.text)]
    calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in say.calls] or [
        {"text": ""}
    ]
    calls[0]["thoughtSignature"] = "sealed-gemini"
    last = {"candidates": [{"content": {"parts": calls}, "finishReason": say.finish or "STOP"}]}
    if say.tokens:
        last["usageMetadata"] = {"promptTokenCount": say.tokens[0], "candidatesTokenCount": say.tokens[1]}
    events = sse(*({"candidates": [{"content": {"parts": [part]}}]} for part in parts), last)
    return [event.replace(b"\n", b"\r\n") for event in events]


def ollama(say):
    messages = [{"thinking": piece} for piece in say.cut(say.reasoning)]
    messages += [{"content": piece} for piece in say.cut(say.text)]
    messages += [{"tool_calls": [{"function": {"name": n, "arguments": a}}]} for n, a in say.calls]
    last = {"done": True, "done_reason": say.finish or "stop"}
    if say.tokens:
        last |= {"prompt_eval_count": say.tokens[0], "eval_count": say.tokens[1]}
    lines = [*({"message": message} for message in messages), last]
    return [json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines]


STREAMS = {
    "deepseek": chat,
    "openai": chat,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
}
PROTOCOLS = list(STREAMS)


def exchanges(protocol, body):
    """The history as ("call", key), ("result", key, text) and ("user", text)."""
    for message in body.get("messages") or body.get("input") or body.get("contents"):
        content = message.get("parts") or message.get("content") or []
        if message.get("role") == "tool":
            yield "result", message["tool_call_id"], content
            continue
        for entry in message.get("tool_calls", ()):
            assert isinstance(entry["function"]["arguments"], dict if protocol == "ollama" else str)
            yield "call", entry["id"]
        for part in [message, *([{"text": content}] if isinstance(content, str) else content)]:
            kind = part.get("type", "")
            if kind in ("tool_use", "function_call", "custom_tool_call"):
                yield "call", part.get("call_id") or part["id"]
            elif kind == "tool_result":
                yield "result", part["tool_use_id"], part["content"]
            elif kind.endswith("_call_output"):
                yield "result", part["call_id"], part["output"]
            elif "functionCall" in part:
                yield "call", part["functionCall"]["name"]
            elif "functionResponse" in part:
                yield (
                    "result",
                    part["functionResponse"]["name"],
                    *part["functionResponse"]["response"].values(),
                )
            elif "text" in part and message.get("role") == "user":
                yield "user", part["text"]


def objection(protocol, body):
    """Why the real service would answer 400, if it would."""
    waiting = []
    for kind, key, *_ in exchanges(protocol, body):
        if kind == "call":
            waiting.append(key)
        elif kind == "user" and waiting:
            return f"no result for {waiting}"
        elif kind == "result" and (not waiting or waiting.pop(0) != key):
            return f"a result without its call: {key}"
    if waiting:
        return f"no result for {waiting}"
    if foreign := set(re.findall(r"sealed-(\w+)", json.dumps(body))) - {protocol}:
        return f"a signature from {foreign}"
    messages = body.get("messages") or body.get("contents") or []
    for message in (m for m in messages if m["role"] in ("assistant", "model")):
        if protocol == "deepseek" and "reasoning_content" not in message:
            return "reasoning_content must be passed back"
        calls = [part for part in message.get("parts", ()) if "functionCall" in part]
        if calls and "thoughtSignature" not in calls[0]:
            return "a call without a thought signature"
        for block in message["content"] if protocol == "anthropic" else ():
            if block.get("text") == "" or (block["type"] == "thinking" and not block.get("signature")):
                return "an empty or unsigned block"
    return None
