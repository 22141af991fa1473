import json
import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.conversation import Message, Reasoning, ReasoningDelta, TextDelta, ToolCall, Usage
from crystalcode.providers import errors, framing
from crystalcode.providers.anthropic import AnthropicDecoder
from crystalcode.providers.chat import ChatDecoder
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.gemini import GeminiDecoder
from crystalcode.providers.ollama import OllamaDecoder
from crystalcode.providers.responses import ResponsesDecoder
from crystalcode.providers.target import Target
from tests.support.dialects import PROTOCOLS, STREAMS, Say, sse

DECODERS = {
    "openai": ChatDecoder,
    "deepseek": ChatDecoder,
    "responses": ResponsesDecoder,
    "anthropic": AnthropicDecoder,
    "gemini": GeminiDecoder,
    "ollama": OllamaDecoder,
}
DONE = b"data: [DONE]\n\n"


def decode(protocol, chunks):
    decoder = DECODERS[protocol](Target(protocol, "", "m"))
    deltas = [delta for chunk in chunks for delta in decoder.feed(chunk)]
    last, reply = decoder.close()
    for item, delta in ((Message, TextDelta), (Reasoning, ReasoningDelta)):
        assert text_of(reply.items, item) == text_of(deltas + last, delta)
    return reply


def text_of(items, kind=Message):
    return "".join(item.text for item in items if isinstance(item, kind))


def calls_of(reply):
    return [(c.name, json.loads(c.arguments or "{}")) for c in reply.items if isinstance(c, ToolCall)]


def chat(*deltas):
    return decode("openai", [*sse(*({"choices": [{"delta": delta}]} for delta in deltas)), DONE])


def refusal(protocol, *chunks):
    with pytest.raises(ProviderError) as caught:
        decode(protocol, chunks)
    return caught.value


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_reply_decodes_alike_wherever_it_is_split(protocol):
    say = Say("中\u2028x\u0085é 😀", [("a", {"k": "中"}), ("b", {})], "think hard")
    wire = b"".join(STREAMS[protocol](say))
    whole = decode(protocol, [wire])
    assert (text_of(whole.items), text_of(whole.items, Reasoning)) == (say.text, say.reasoning)
    assert (calls_of(whole), whole.finish, whole.usage[:2]) == (say.calls, "stop", (100, 10))
    for cut in range(len(wire)):
        assert decode(protocol, [wire[:cut], wire[cut:]]) == whole


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_stream_that_stops_early_is_worth_a_retry(protocol):
    wire = b"".join(STREAMS[protocol](Say("x" * 100, tokens=None))[:5])
    for cut in range(len(wire)):
        assert refusal(protocol, wire[:cut]).retryable, wire[:cut]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_unreported_usage_is_unknown(protocol):
    assert decode(protocol, STREAMS[protocol](Say("x", tokens=None))).usage is None


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_framing_quirks(newline):
    lines = [
        b"\xef\xbb\xbf: keep-alive",
        b"",
        b'data:{"choices":',
        b'data: [{"delta":{"content":"a"}}]}',
        b"",
    ]
    wire = newline.join([*lines, b"id: 4", b'data: {"choices":[{"finish_reason":"stop"}]}'])
    assert text_of(decode("openai", [bytes([byte]) for byte in wire]).items) == "a"


@pytest.mark.parametrize("piece", [b"x" * 65536, b"data: " + b"x" * 65536 + b"\n", b"x" * 65536 + b"\n"])
def test_an_endless_line_or_event_is_refused(piece):
    error = refusal("openai", *[piece] * (framing.MAX_LINE_BYTES // 65536 + 1))
    assert "16 MiB" in error.message and not error.retryable


def part(call_id=None, name=None, arguments=None, **more):
    return {"tool_calls": [{"id": call_id, "function": {"name": name, "arguments": arguments}, **more}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [part("1", "a", '{"x"'), part(None, None, ":1}"), part("2", "b")],
        [part("1", "a", '{"x":1}', index=0), part("2", "b", "", index=0)],
        [part("1", "a", "", index=1), part("2", "b", index=2), part("", "", '{"x":1}', index=1)],
        [part("1", "a", '{"x"', index=0), part("1", "a", ":1}", index=0), part("1", "b", "{}", index=1)],
        [part(None, "a", {"x": 1}, index=0), part(None, "b", index=1)],
        [part("1", "a", '{"x":1}', index=0), part("1", "b", "{}", index=0)],
    ],
    ids=[
        "no index",
        "index stuck at 0",
        "interleaved from 1",
        "one id for all",
        "no ids",
        "one id and index",
    ],
)
def test_chat_call_quirks(deltas):
    assert calls_of(chat(*deltas)) == [("a", {"x": 1}), ("b", {})]


def test_chat_reads_one_of_two_reasoning_fields_and_joins_signed_details():
    detail = {"type": "reasoning.text", "index": 0}
    reply = chat(
        {"reasoning": "a", "reasoning_content": "a", "reasoning_details": [{**detail, "text": "a"}]},
        {"reasoning": "b", "reasoning_details": [{**detail, "text": "b"}, {**detail, "signature": "s"}]},
    )
    assert reply.items[0].text == "ab"
    assert reply.items[0].state.data == {"details": [{**detail, "text": "ab", "signature": "s"}]}


def test_a_lone_surrogate_does_not_cost_the_reply():
    wire = b'data: {"choices":[{"delta":{"content":"a\\ud83d"}}]}\n\n'
    assert text_of(decode("openai", [wire, DONE]).items) == "a\ufffd"


def test_usage_counts_cache_and_thoughts():
    start = {"input_tokens": 5, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100}
    delta = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}
    wire = sse({"type": "message_start", "message": {"usage": {**start, "output_tokens": 1}}}, delta)
    usage = decode("anthropic", wire).usage
    assert (usage, usage.cache_written) == (Usage(125, 7, None, 100), 20)
    counts = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 30}
    wire = sse({"candidates": [{"finishReason": "STOP"}], "usageMetadata": counts})
    assert decode("gemini", wire).usage == Usage(9, 32, 30)


@pytest.mark.parametrize("protocol", ["responses", "anthropic", "gemini", "ollama"])
def test_another_protocol_s_stream_is_an_error(protocol):
    assert "does not fit" in refusal(protocol, *STREAMS["openai"](Say("hello"))).message


def test_a_blocked_gemini_prompt_is_filtered():
    assert decode("gemini", sse({"promptFeedback": {"blockReason": "OTHER"}})).finish == "filtered"


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("indent", [None, 2])
def test_an_error_document_in_place_of_the_stream(protocol, indent):
    error = refusal(protocol, json.dumps({"error": {"message": "no such thing"}}, indent=indent).encode())
    assert "no such thing" in error.message and not error.retryable


@pytest.mark.parametrize(
    ("protocol", "event", "retryable"),
    [
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "why"}}, True),
        ("responses", {"type": "error", "code": "rate_limit_exceeded", "message": "why"}, True),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "why"}}}, False),
        ("openai", {"choices": [], "error": {"code": 502, "message": "x", "metadata": {"raw": "why"}}}, True),
    ],
)
def test_an_error_in_mid_stream(protocol, event, retryable):
    error = refusal(protocol, *STREAMS[protocol](Say("some text"))[:2], *sse(event))
    assert ("why" in error.message, error.retryable) == (True, retryable)


@pytest.mark.parametrize(
    ("status", "body", "headers", "message", "retryable", "delay"),
    [
        (429, {"error": {"message": "a", "code": "insufficient_quota"}}, {}, "a (HTTP 429, ins", False, None),
        (429, {"error": {"message": "a", "details": [{"retryDelay": "48s"}]}}, {}, "a", True, 48),
        (429, {"error": "a"}, {"retry-after": "1.5"}, "a (HTTP 429)", True, 1.5),
        (503, {"message": "a"}, {"retry-after-ms": "250", "retry-after": "9"}, "a", True, 0.25),
        (503, {"detail": "a"}, {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "a", True, 0),
        (500, {"error": "a"}, {"x-should-retry": "false", "retry-after": "soon"}, "a", False, None),
        (400, {"error": "a"}, {"x-should-retry": "true"}, "a", True, None),
        (400, [{"error": {"message": "a", "status": "INVALID"}}], {}, "a (HTTP 400, INVALID)", False, None),
        (404, {"error": "a"}, {}, "a", False, None),
        (502, "<html><h1>Bad Gateway</h1></html>", {}, "Bad Gateway (HTTP 502)", True, None),
        (408, "", {}, "The server gave no reason", True, None),
    ],
)
def test_error_shapes(status, body, headers, message, retryable, delay):
    error = errors.from_response(
        status, headers, (body if isinstance(body, str) else json.dumps(body)).encode()
    )
    assert error.message.startswith(message)
    assert (error.retryable, error.retry_after) == (retryable, delay)


FIELDS = """type choices delta content tool_calls function index id usage message item response error parts
candidates text name arguments content_block done output functionCall reasoning_details finish_reason"""
WORDS = """message_start content_block_start content_block_delta text_delta tool_use message function_call
response.output_item.done response.completed response.output_text.delta reasoning"""
values = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=5)
    ),
)


@given(st.sampled_from(PROTOCOLS), st.lists(values, max_size=4))
def test_any_json_gives_a_reply_or_a_provider_error(protocol, events):
    try:
        reply = decode(protocol, [*sse(*events), DONE])
    except ProviderError as error:
        assert error.message
    else:
        assert all(isinstance(field, str) for item in reply.items for field in item[:-1])


RECORDINGS = Path(os.environ.get("CRYSTAL_TEST_STREAMS", ""))
INDEX = json.loads((RECORDINGS / "index.json").read_text()) if RECORDINGS.name else []


@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry["file"])
def test_recorded_responses(entry):
    wire, chance = (RECORDINGS / entry["file"]).read_bytes(), random.Random(1)
    splits = [[wire], [wire[at : at + 1] for at in range(len(wire))]]
    for _ in range(100):
        cuts = sorted(chance.sample(range(len(wire)), chance.randint(1, 30)))
        splits.append([wire[a:b] for a, b in zip([0, *cuts], [*cuts, len(wire)], strict=True)])
    for chunks in splits:
        if entry["status"] != 200:
            error = errors.from_response(entry["status"], {}, b"".join(chunks))
            assert entry["error"] in error.message
            assert error.overflow == ("overflow" in entry["file"])
        elif entry["error"]:
            assert entry["error"] in refusal(entry["protocol"], *chunks).message
        else:
            reply = decode(entry["protocol"], chunks)
            assert (text_of(reply.items), reply.finish) == (entry["text"], "stop")
            assert calls_of(reply) == [(call["name"], call["arguments"]) for call in entry["tool_calls"]]
