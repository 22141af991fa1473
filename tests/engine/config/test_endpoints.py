"""Where the built-in providers are reached, and the headers and body fields of any endpoint."""

import json

import pytest

from crystalcode.base.errors import UserError
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models.selector import Choice
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import KEY
from tests.support.server import document, refusal

SECRET = "hunter2hunter2"
GPT = Choice("openai", "gpt-5.6-sol")


def with_fields(product, protocol="openai", **fields):
    product.reach_here("lab", protocol, models={"m": {"contextWindow": 100_000}}, **fields)
    return Choice("lab", "m")


@pytest.fixture
def gateway(product, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url("responses"))


def test_openai_speaks_responses_at_its_variable_s_address(gateway, open_agent, server):
    agent = open_agent(choice=GPT, overrides={Settings.thinking: "max"})
    agent.turn(call("list"), Say("ok"))
    assert [request.path for request in server.requests] == ["/responses/v1/responses"] * 2
    assert {request.body["prompt_cache_key"] for request in server.requests} == {agent.session.thread.log.id}
    assert (server.requests[0].body["reasoning"]["effort"], agent.session.model.window) == ("max", 272_000)


@pytest.mark.parametrize("status", [404, 405, 501, 400, 403])
def test_an_address_with_no_responses_route_gets_chat_completions(
    gateway, open_agent, server, monkeypatch, status
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url("openai"))
    server.strict = False
    agent = open_agent(choice=GPT)
    assert agent.turn(document({"detail": "Nope"}, status), call("list"), Say("ok")).stop == "completed"
    server.script.append(Say("In short."))
    agent.command("/compact full")
    assert [request.path.rpartition("/")[2] for request in server.requests] == [
        "responses",
        *["completions"] * 3,
    ]
    assert (
        server.requests[1].body["reasoning_effort"] == "none" and agent.notes.count("Chat Completions") == 1
    )


def test_an_own_chat_entry_keeps_the_built_in_models_and_its_sessions(
    product, open_agent, server, monkeypatch
):
    product.reach_here("openai", "openai")
    first = open_agent(choice=GPT)
    first.turn(Say("Looking.", [("list", {})], "hm"), Say("ok"))
    first.session.close()
    assert (server.requests[0].path, server.requests[0].body["reasoning_effort"]) == (
        "/openai/v1/chat/completions",
        "none",
    )
    product.save("providers.json", {})
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url("responses"))
    assert open_agent(choice=GPT, resume=first.session.thread.log.id).turn(Say("ok")).stop == "completed"
    assert (server.requests[-1].protocol, len(server.requests[-1].results)) == ("responses", 1)


def test_an_own_chat_entry_at_openai_itself_reaches_the_built_in_models_by_responses(product, open_agent):
    product.reach_here("openai", "openai", baseUri="https://api.openai.com/v1", organization="org-1")
    target = open_agent(choice=GPT).session.model.target
    assert (target.protocol, target.organization, target.key) == ("responses", "org-1", KEY)


def test_anthropic_s_variables_and_a_gateway_that_wants_a_bearer_token(open_agent, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.origin}/anthropic")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    open_agent(choice=Choice("anthropic", "claude-opus-5-5")).turn(Say("ok"))
    request = server.requests[0]
    assert (request.path, request.headers["authorization"]) == ("/anthropic/v1/messages", f"Bearer {KEY}")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "gateway")
    with pytest.raises(UserError, match="ANTHROPIC_BASE_URL must be a full address"):
        open_agent(choice=Choice("anthropic", "claude-opus-5-5"))


def test_google_s_other_variable_ranks_last(product, open_agent, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", SECRET)
    gemini = Choice("gemini", "gemini-3.8-flash")
    assert open_agent(choice=gemini).session.model.target.key == SECRET
    product.save("credentials.json", {"gemini": {"apiKey": KEY}})
    assert open_agent(choice=gemini).session.model.target.key == KEY


@pytest.mark.parametrize(
    ("name", "asked"), [("anthropic/claude-opus-5.5", True), ("qwen/qwen4", True), ("acme/x", False)]
)
def test_openrouter_is_asked_to_cache_the_conversation_where_it_must_be(
    product, open_agent, server, name, asked
):
    product.reach_here("openrouter", "openai")
    agent = open_agent(choice=Choice("openrouter", name))
    agent.turn(Say("ok"))
    server.script.append(Say("In short."))
    agent.command("/compact full")
    assert ["cache_control" in request.body for request in server.requests] == [asked, False]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_headers_and_body_fields(product, open_agent, server, monkeypatch, protocol):
    monkeypatch.setenv("TEAM", "tools")
    product.save("token", f"\ufeff{SECRET}\r\n")
    product.configure(httpHeaders={"X-Shared": "all", "X-Gone": "1", "X-Own": "no"})
    headers = {
        "x-gone": None,
        "X-OWN": "{env:TEAM}",
        "Authorization": "Token {file:token}",
        "User-Agent": None,
    }
    body = {"seed": 7, "options": {"low_vram": True}, "stream_options": None}
    open_agent(choice=with_fields(product, protocol, httpHeaders=headers, extraBody=body)).turn(Say("ok"))
    sent, body = server.requests[0].headers, server.requests[0].body
    assert [sent.get(name.lower()) for name in ("X-Shared", *headers)] == [
        "all",
        None,
        "tools",
        f"Token {SECRET}",
        None,
    ]
    assert (body["seed"], body["options"]["low_vram"], "stream_options" in body) == (7, True, False)
    assert ("num_ctx" in body["options"]) == (protocol == "ollama")


def test_a_header_is_as_secret_as_a_key(product, server):
    product.env["PASS"] = SECRET
    product.save("elsewhere/token", "another-secret")
    headers = {"api-key": "{env:PASS}", "X-File": "session={file:elsewhere/token}"}
    with_fields(product, apiKey=None, httpHeaders=headers)
    looks = Say(
        calls=[("bash", {"command": "env"}), ("read", {"path": str(product.home / "elsewhere/token")})]
    )
    flags = ["-p", "lab", "--approval", "full"]
    outcome = product.run(looks, refusal(f"{SECRET} and another-secret are wrong", 401), flags=flags)
    seen = outcome.out + product.command("doctor", "-p", "lab").out + server.requests[1].text
    assert "[key] and [key] are wrong" in seen and SECRET not in seen and "another-secret" not in seen
    product.configure(httpHeaders={"X-Shared": SECRET})
    product.run(Say("ok"), flags=["-p", "lab", "--base-url", server.url("openai"), "-m", "m"])
    assert SECRET not in json.dumps(server.requests[-1].headers)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (
            {"httpHeaders": {"X-A": f"{SECRET}\r\nX-B: 1"}},
            "lab.httpHeaders must be an object in which X-A is one line",
        ),
        ({"httpHeaders": {"X A": SECRET}}, "names are those of headers"),
        ({"httpHeaders": {"Content-Length": "1"}}, "each request sets"),
        ({"httpHeaders": {"X-A": "{env:ABSENT}"}}, "x-a of lab needs ABSENT"),
        ({"httpHeaders": {"X-A": "{env:TWO_LINES}"}}, "TWO_LINES holds a line break"),
        ({"httpHeaders": {"X-A": "{file:absent}"}}, "Cannot read"),
        ({"extraBody": {"messages": []}}, "extraBody must be without messages"),
        ({"extraBody": []}, "an object of request fields"),
    ],
)
def test_a_bad_one_is_named_before_anything_is_sent(product, open_agent, monkeypatch, fields, said):
    monkeypatch.setenv("TWO_LINES", f"{SECRET}\nX-B: 1")
    with pytest.raises(UserError, match=said) as caught:
        open_agent(choice=with_fields(product, **fields))
    assert SECRET not in str(caught.value)
