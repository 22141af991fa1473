"""The built-in catalogue, ids that it lacks, and what they cost."""

import json
import shutil
import time

import pytest

from crystalcode.base.errors import UserError
from crystalcode.engine.config import known_models
from crystalcode.engine.config.endpoints import VENDORS
from crystalcode.engine.models import unlisted
from crystalcode.engine.models.selector import Choice
from crystalcode.providers.target import EFFORTS
from docs import refresh_models
from tests.support.dialects import Say, sse
from tests.support.product import KEY, ROOT
from tests.support.server import Raw, document

RELEASED = """deepseek-flash deepseek-v4-flash deepseek-v4-pro gpt-5.6-sol gpt-5.6-terra gpt-5.6-luna
claude-sonnet-5-5 claude-opus-5-5 claude-haiku-5-5 gemini-3.8-flash gemini-3.1-pro-preview"""
ROUTED = {
    "id": "acme/coder",
    "context_length": 96_000,
    "top_provider": {"max_completion_tokens": 9000},
    "architecture": {"input_modalities": ["text", "image"]},
    "pricing": {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000005"},
}


def test_every_entry_is_whole_and_no_released_id_is_gone():
    models = {name: each for provider in VENDORS for name, each in known_models.Listed(provider).items()}
    assert set(RELEASED.split()) <= set(models)
    for name, each in models.items():
        assert name.startswith(known_models.BRANDS) and each.window > each.max_tokens >= 16_000
        assert each.prices.output > each.prices.input >= each.prices.cache_read > 0
        assert set(each.efforts) <= set(EFFORTS) and bool(each.efforts) == each.thinking


@pytest.mark.parametrize(
    ("name", "like", "is_priced"),
    [
        ("anthropic/claude-sonnet-5.5", "claude-sonnet-5-5", True),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "claude-opus-4-5", True),
        ("models/gemini-3.8-flash", "gemini-3.8-flash", True),
        ("gpt-4o-2024-08-06", "gpt-4o", True),
        ("claude-sonnet-4-9", "claude-sonnet-4-6", False),
        ("gpt-5.9-luna", "gpt-5.6-luna", False),
        ("gpt-5", "gpt-5.1", False),
        ("deepseek-v9-pro", "deepseek-v4-pro", False),
        ("claude-3-5-haiku-latest", None, False),
        ("gpt-oss-20b", None, False),
        ("deepseek-r1-distill-qwen-7b", None, False),
        ("llama-4", None, False),
    ],
)
def test_an_id_s_closest_relative(name, like, is_priced):
    found = known_models.relative(name)
    assert (found and found[0], bool(found and found[1].prices)) == (like, is_priced)


def test_a_newer_model_has_its_family_s_abilities(product, open_agent, server):
    product.reach_here("anthropic", "anthropic")
    agent = open_agent(choice=Choice("anthropic", "claude-opus-9"))
    agent.turn(Say("ok"))
    request = server.requests[0]
    assert request.body["max_tokens"] >= 64_000 and "view_image" in request.tool_names
    assert request.body["thinking"]["type"] == "adaptive" and "like that of claude-opus-" in agent.notes


def test_a_local_file_is_no_relative_whatever_it_is_called(product, open_agent):
    product.reach_here("llamacpp", "openai")
    assert open_agent(
        choice=Choice("llamacpp", "gpt-4o")
    ).session.model.selection.model == known_models.Model(None)


def test_anthropic_s_own_list_is_read_to_its_end_and_outranks_the_family(product, open_agent, server):
    product.reach_here("anthropic", "anthropic")
    yes, no = {"supported": True}, {"supported": False}
    can = {
        "image_input": no,
        "effort": {"low": yes, "high": yes, "max": no},
        "thinking": {**yes, "types": {"disabled": yes}},
    }
    entry = {"id": "claude-opus-9", "max_input_tokens": 300_000, "max_tokens": 50_000, "capabilities": can}
    server.pages["/v1/models"] = document(
        {"data": [{"id": "a"}, {"id": "b"}], "has_more": True, "last_id": "b"}
    )
    server.pages["/v1/models?after_id=b"] = document({"data": [entry], "has_more": False})
    selection = open_agent(choice=Choice("anthropic", "claude-opus-9")).session.model.selection
    assert (selection.model.window, selection.model.max_tokens, selection.model.images) == (
        300_000,
        50_000,
        False,
    )
    assert selection.gears == ("default", "low", "high", "off")
    assert [request.headers["x-api-key"] for request in server.other_requests] == [KEY] * 2


def test_gemini_s_own_list(product, open_agent, server):
    product.reach_here("gemini", "gemini")
    listed = [
        {"name": f"models/{name}", "inputTokenLimit": 70_000, "outputTokenLimit": 7000} for name in "xy"
    ]
    server.pages["/models"] = document({"models": listed})
    assert open_agent(choice=Choice("gemini", "y")).session.model.selection.model[:3] == (70_000, (), 7000)


@pytest.fixture
def routed(product, server):
    """OpenRouter at a distant address, which a proxy leads to the server."""
    product.reach_here("openrouter", "openai", baseUri="http://models.test/openai/v1")
    product.env["HTTP_PROXY"] = server.origin
    server.pages["/models"] = document({"data": [{"id": "other", "pricing": {"prompt": "-1"}}, ROUTED]})
    return lambda: product.run(Say("ok", tokens=(1000, 100)), flags=["-p", "openrouter", "-m", "acme/coder"])


def test_a_hosted_list_gives_limits_and_prices_and_is_asked_once_a_day(product, server, routed):
    for _ in range(2):
        (finish,) = routed().of("step_finish")
        assert (finish["contextWindow"], finish["cost"]) == (96_000, 0.003)
        assert (
            server.requests[-1].body["max_tokens"] == 9000 and "view_image" in server.requests[-1].tool_names
        )
    assert len(server.other_requests) == 1
    product.save(unlisted.CACHE, "{broken")
    assert routed().of("step_finish")[0]["contextWindow"] == 96_000 and len(server.other_requests) == 2


@pytest.mark.parametrize(("age", "window"), [(60, 64_000), (90_000, 96_000)])
def test_the_frozen_facts_open_while_they_are_fresh(product, routed, age, window):
    shutil.copy(ROOT / "fixtures/model-facts-1.json", product.home / unlisted.CACHE)
    stored = product.load(unlisted.CACHE)
    next(iter(stored["models"].values()))["askedAt"] = time.time() - age
    product.save(unlisted.CACHE, stored)
    assert routed().of("step_finish")[0]["contextWindow"] == window


def claude_reply(**usage):
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "ok"}}
    return Raw(sse({"type": "message_start", "message": {"usage": usage}}, start, {"type": "message_stop"}))


@pytest.mark.parametrize(
    "own", [{}, {"claude-haiku-5-5": {"contextWindow": 900_000}}], ids=["built in", "listed"]
)
@pytest.mark.parametrize("read", [50_000, 500_000])
def test_a_turn_s_cost_needs_no_set_up(product, server, own, read):
    product.reach_here("anthropic", "anthropic", models=own)
    prices = known_models.Listed("anthropic")["claude-haiku-5-5"].prices
    rates = prices.long if read > prices.long_from else prices
    reply = claude_reply(
        input_tokens=2000, cache_read_input_tokens=read, cache_creation_input_tokens=3000, output_tokens=700
    )
    flags = ["-p", "anthropic", "-m", "claude-haiku-5-5"]
    first = product.run(reply, flags=flags)
    second = product.run(reply, flags=[*flags, "--resume", first.session])
    dollars = (
        2000 * rates.input + read * rates.cache_read + 3000 * rates.cache_write + 700 * rates.output
    ) / 1e6
    assert [run.of("step_finish")[0]["cost"] for run in (first, second)] == [pytest.approx(dollars)] * 2
    assert rates.cache_write > rates.input and server.requests[0].body["max_tokens"] >= 64_000


def test_an_unknown_cost_is_left_out(product):
    assert "cost" not in product.run(Say("ok")).of("step_finish")[0]


def test_a_vendor_s_id_does_not_lead_away_from_a_gateway(open_agent, monkeypatch):
    assert open_agent(choice=Choice(model="gpt-4o")).session.model.selection.endpoint.provider == "my-openai"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(UserError, match="my-openai or of openai"):
        open_agent(choice=Choice(model="gpt-4o"))


def test_the_refresh_checks_one_source_against_the_other(capsys):
    def described(name, **fields):
        cost = {"input": 2, "output": 8, "cacheRead": 0.2, "cacheWrite": 0, **fields.pop("cost", {})}
        return {
            "id": name,
            "contextWindow": 272_000,
            "maxTokens": 9,
            "input": ["text"],
            "reasoning": True,
            "cost": cost,
            **fields,
        }

    tier = {"inputTokensAbove": 272_000, "input": 4, "output": 12, "cacheRead": 0.4, "cacheWrite": 0}
    models = [
        described(
            "gpt-9", cost={"tiers": [tier]}, thinkingLevelMap={"off": None, "minimal": None, "max": "max"}
        ),
        described("gpt-8"),
    ]
    opinions = {"gpt-9": {"window": 900_000, "prices": [3, 10, 0.3, 0]}, "gpt-8": None}
    old = {"gpt-7": {"prices": [1, 2, 1, 1]}}
    made = dict(refresh_models.refreshed(old, models, opinions))
    assert list(made) == ["gpt-9", "gpt-7"] and "gpt-9: prices" in capsys.readouterr().out
    new = known_models.Model(None).with_facts(json.loads(json.dumps(made["gpt-9"])))
    assert (new.budgets, new.efforts, new.can_stop_thinking) == (
        (272_000, 900_000),
        ("low", "medium", "high", "max"),
        False,
    )
    assert new.prices == (3, 10, 0.3, 3, 272_000, known_models.Prices(6, 15, 0.6, 6))
