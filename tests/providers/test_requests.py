"""What goes on the wire, seen from the server."""

import json
from itertools import permutations

import pytest

from crystalcode.base.errors import UserError
from crystalcode.conversation import Image, Message, ToolCall, ToolResult
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice
from crystalcode.providers import wire
from crystalcode.providers.anthropic import AnthropicEncoder
from crystalcode.providers.chat import ChatEncoder
from crystalcode.providers.gemini import GeminiEncoder
from crystalcode.providers.target import Request, Target
from tests.support.dialects import PROTOCOLS, Say, sse
from tests.support.product import KEY
from tests.support.server import Raw

THOUGHTFUL = Say("Looking.", [("list", {}), ("todoread", {})], "my private musing")


def on(protocol):
    return Choice(f"my-{protocol}", "m")


def switch(agent, protocol):
    session = agent.session
    session.model.use(
        selector.select(on(protocol), session.model.shared.catalog, session.settings, session.note)
    )


def dig(body, path):
    for name in path.split("."):
        body = (body or {}).get(name)
    return body


@pytest.mark.parametrize(
    ("protocol", "path", "header", "value"),
    [
        ("deepseek", "chat/completions", "authorization", f"Bearer {KEY}"),
        ("openai", "chat/completions", "authorization", f"Bearer {KEY}"),
        ("responses", "responses", "authorization", f"Bearer {KEY}"),
        ("anthropic", "messages", "x-api-key", KEY),
        ("gemini", "models/m:streamGenerateContent?alt=sse", "x-goog-api-key", KEY),
        ("ollama", "api/chat", "authorization", f"Bearer {KEY}"),
    ],
)
def test_the_first_request(open_agent, server, protocol, path, header, value):
    assert open_agent(choice=on(protocol)).turn(Say("ok")).stop == "completed"
    (request,) = server.requests
    assert (request.path, request.headers[header]) == (f"/{protocol}/v1/{path}", value)
    assert request.headers["user-agent"] == "Crystal Code"
    assert len(request.data) < 10_000
    assert request.data.count(b"cache_control") == (2 if protocol == "anthropic" else 0)


@pytest.mark.parametrize(
    ("protocol", "gear", "path", "sent"),
    [
        ("openai", "max", "reasoning_effort", "max"),
        ("openai", "off", "reasoning_effort", "none"),
        ("openai", "unlisted", "reasoning_effort", None),
        ("deepseek", "off", "thinking", {"type": "disabled"}),
        ("deepseek", "high", "reasoning_effort", "high"),
        ("responses", "high", "reasoning", {"effort": "high", "summary": "auto"}),
        ("anthropic", "high", "thinking", {"type": "adaptive", "display": "summarized"}),
        ("anthropic", "max", "output_config.effort", "max"),
        ("anthropic", "off", "thinking.type", "disabled"),
        ("gemini", "high", "generationConfig.thinkingConfig.thinkingLevel", "HIGH"),
        ("gemini", "off", "generationConfig.thinkingConfig", {"thinkingBudget": 0}),
        ("ollama", "default", "think", True),
        ("ollama", "off", "think", False),
        ("ollama", "high", "think", "high"),
    ],
)
def test_thinking(product, open_agent, server, protocol, gear, path, sent):
    launch = {"choice": on(protocol), "overrides": {Settings.thinking: gear}}
    open_agent(**launch).turn(Say("ok"))
    product.define_model(thinking=True, thinkingEfforts=["high", "max"])
    open_agent(**launch).turn(Say("ok"))
    assert [dig(request.body, path) for request in server.requests] == [None, sent]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("claude-3-7-sonnet-latest", "enabled"),
        ("claude-sonnet-4-20250514", "enabled"),
        ("claude-haiku-4-5-20251001", "enabled"),
        ("claude-opus-4-1", "enabled"),
        ("claude-opus-4-6", "adaptive"),
        ("claude-sonnet-5-5", "adaptive"),
    ],
)
def test_older_claude_models_get_a_budget_under_the_cap(name, kind):
    thinking = AnthropicEncoder(Target("anthropic", "", name, max_tokens=8192, thinking="high")).fields(
        "", ()
    )["thinking"]
    assert thinking["type"] == kind
    assert thinking.get("budget_tokens") == (4096 if kind == "enabled" else None)


def test_gemini_2_5_takes_budgets():
    fields = GeminiEncoder(Target("gemini", "", "gemini-2.5-pro", thinking="low")).fields("", ())
    assert dig(fields, "generationConfig.thinkingConfig.thinkingBudget") == 1024


@pytest.mark.parametrize(
    ("protocol", "choices", "sent"),
    [
        ("openai", {"tier": "flex"}, {"service_tier": "flex"}),
        ("responses", {"speed": "fast"}, {"service_tier": "fast"}),
        ("anthropic", {"tier": "flex", "speed": "fast"}, {"service_tier": "flex", "speed": "fast"}),
        ("gemini", {"tier": "flex"}, {"serviceTier": "flex"}),
        ("openai", {"tier": "flex", "speed": "fast"}, "not both"),
        ("deepseek", {"tier": "flex"}, "cannot send a tier"),
        ("ollama", {"speed": "fast"}, "cannot send a speed"),
        ("openai", {"tier": "gold"}, "Choose from flex"),
    ],
)
def test_tier_and_speed(product, open_agent, server, protocol, choices, sent):
    product.define_model(serviceTiers=["flex"], speeds=["fast"])
    if isinstance(sent, str):
        with pytest.raises(UserError, match=sent):
            open_agent(choice=on(protocol), **choices)
    else:
        open_agent(choice=on(protocol), **choices).turn(Say("ok"))
        assert sent.items() <= server.requests[0].body.items()


@pytest.mark.parametrize(
    ("protocol", "path"),
    [
        ("openai", "max_completion_tokens"),
        ("deepseek", "max_tokens"),
        ("responses", "max_output_tokens"),
        ("anthropic", "max_tokens"),
        ("gemini", "generationConfig.maxOutputTokens"),
        ("ollama", "options.num_predict"),
    ],
)
def test_the_output_cap(product, open_agent, server, protocol, path):
    product.define_model(maxTokens=1234)
    open_agent(choice=on(protocol)).turn(Say("ok"))
    assert dig(server.requests[0].body, path) == 1234


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("deepseek", '"reasoning_content":"my private musing"'),
        ("responses", '"encrypted_content":"sealed-responses"'),
        ("responses", '"phase":"commentary"'),
        ("anthropic", '{"type":"thinking","thinking":"my private musing","signature":"sealed-anthropic"}'),
        ("gemini", '"args":{}},"thoughtSignature":"sealed-gemini"},{"functionCall"'),
        ("ollama", '"thinking":"my private musing"'),
    ],
)
def test_reasoning_goes_back_in_its_own_format_even_after_a_resume(open_agent, server, protocol, expected):
    first = open_agent(choice=on(protocol))
    assert first.turn(THOUGHTFUL, Say("Done.")).stop == "completed"
    first.session.close()
    assert (
        open_agent(choice=on(protocol), resume=first.session.thread.log.id).turn(Say("ok")).stop
        == "completed"
    )
    assert [expected in request.data.decode() for request in server.requests] == [False, True, True]


@pytest.mark.parametrize(("first", "second"), list(permutations(PROTOCOLS, 2)))
def test_switching_provider_in_mid_conversation(open_agent, server, first, second):
    agent = open_agent(choice=on(first))
    agent.turn(THOUGHTFUL, Say("Done."))
    switch(agent, second)
    assert agent.turn(THOUGHTFUL, Say("Again.")).stop == "completed", agent.notes
    handed_over = server.requests[2]
    assert (handed_over.protocol, len(handed_over.results)) == (second, 2)
    assert b"my private musing" in handed_over.data
    switch(agent, first)
    assert agent.turn(Say("Back.")).stop == "completed", agent.notes


def test_anthropic_drops_thinking_that_was_signed_under_another_prompt(open_agent, server):
    agent = open_agent(choice=on("anthropic"))
    agent.turn(THOUGHTFUL, Say("Done."))
    agent.session.set_mode("plan")
    assert agent.turn(Say("ok")).stop == "completed"
    assert [b"sealed" in request.data for request in server.requests] == [False, True, False]
    assert "cache_control" in server.requests[1].body["messages"][-1]["content"][-1]
    assert server.requests[2].data.count(b"cache_control") == 2


def test_responses_offers_the_patch_as_free_text(product, open_agent, server):
    product.define_model(textTools=True)
    patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"
    item = {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": patch}
    events = sse({"type": "response.output_item.done", "item": item}, {"type": "response.completed"})
    assert open_agent(choice=on("responses")).turn(Raw(events), Say("ok")).stop == "completed"
    assert (product.workspace / "a").read_text() == "x\n"
    assert [tool["name"] for tool in server.requests[0].body["tools"] if tool["type"] == "custom"] == [
        "apply_patch"
    ]
    assert server.requests[1].body["input"][1] == item
    assert server.requests[1].body["input"][2]["type"] == "custom_tool_call_output"


def test_mistral_gets_its_kind_of_id_and_no_user_message_after_a_result():
    items = [
        Message("user", "a"),
        ToolCall("call_1", "t", "{"),
        ToolResult("call_1", "r"),
        Message("user", "b"),
    ]
    body = json.loads(ChatEncoder(Target("openai", "", "devstral-small")).encode(Request("", (), items)))
    assert [message["role"] for message in body["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    sent = body["messages"][1]["tool_calls"][0]
    assert len(sent["id"]) == 9 and sent["id"] == body["messages"][2]["tool_call_id"]
    assert sent["function"]["arguments"] == "{}"


def test_a_round_encodes_only_what_is_new(monkeypatch):
    target, items, encoded = Target("anthropic", "", "m"), [Message("user", "go")], []
    encoder, dumps = AnthropicEncoder(target), wire.dumps
    monkeypatch.setattr(wire, "dumps", lambda value: encoded.append(value) or dumps(value))
    for number in range(100):
        items += [ToolCall(f"c{number}", "t", "{}"), ToolResult(f"c{number}", "r")]
        encoded.clear()
        body = encoder.encode(Request("system", (), items))
    assert len(encoded) == 3
    assert body == AnthropicEncoder(target).encode(Request("system", (), items))
    items[0] = Message("user", "rewritten")
    assert b"rewritten" in encoder.encode(Request("system", (), items))


def test_encrypted_reasoning_goes_back_only_to_the_provider_that_made_it(product, open_agent, server):
    endpoint = {"protocol": "responses", "baseUri": server.url("responses"), "apiKey": KEY}
    product.save(
        "providers.json", {name: {**endpoint, "models": {"m": {"contextWindow": 99_000}}} for name in "ab"}
    )
    first = open_agent(choice=Choice("a", "m"))
    first.turn(THOUGHTFUL, Say("Done."))
    first.session.close()
    open_agent(choice=Choice("b", "m"), resume=first.session.thread.log.id).turn(Say("ok"))
    assert ["sealed" in request.text for request in server.requests] == [False, True, False]
    assert "include" not in server.requests[0].body  # The model is not known to reason.


@pytest.mark.parametrize(("name", "is_inside"), [("gemini-3.8-flash", True), ("gemini-2.5-pro", False)])
def test_gemini_gets_a_tool_s_image_inside_the_response_if_it_can(name, is_inside):
    items = [Message("user", "a"), ToolCall("c", "t", "{}"), ToolResult("c", "\u2063[Image #1]")]
    request = Request("", (), items, lambda number: Image("image/png", b"x"))
    contents = json.loads(GeminiEncoder(Target("gemini", "", name)).encode(request))["contents"]
    assert ("parts" in contents[2]["parts"][0]["functionResponse"], len(contents)) == (
        is_inside,
        4 - is_inside,
    )


@pytest.mark.parametrize(("can_stop", "effort"), [(True, "none"), (False, "low")])
def test_a_summary_is_written_at_the_lowest_effort(product, open_agent, server, can_stop, effort):
    product.define_model(thinking=True, thinkingEfforts=["max", "low"], thinkingCanDisable=can_stop)
    agent = open_agent(overrides={Settings.thinking: "max"})
    agent.turn(Say("ok"), Say("In short."))
    agent.command("/compact full")
    assert [request.body["reasoning_effort"] for request in server.requests] == ["max", effort]


def test_mistral_s_output_limit_has_its_own_name():
    assert ChatEncoder(Target("openai", "", "devstral-small", max_tokens=9)).fields("", ())["max_tokens"] == 9
