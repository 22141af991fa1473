import json
import os

import pytest

from crystalcode.conversation import Message, Reasoning, ReasoningDelta, TextDelta
from crystalcode.engine.models.selector import Choice
from tests.support.dialects import Say
from tests.support.server import document

CALL = '{"name":"write","arguments":{"path":"a","contents":"1"}}'
XML = (
    "<function=write>\n<parameter=path>\na\n</parameter>\n<parameter=contents>\n1\n</parameter>\n</function>"
)


def shown(agent, kind=TextDelta):
    return "".join(delta.text for delta in agent.of(kind))


@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"\n{json.dumps(json.loads(CALL), indent=2)}\n",
        f"[{CALL}]",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<think>hm</think>\n<tool_call>{CALL}",
        f"<tool_call>\n{XML}\n</tool_call>",
    ],
)
def test_l1_a_reply_that_is_only_a_call_becomes_one_under_approval(product, open_agent, text, step):
    agent = open_agent("default")
    agent.decisions = ["once"]
    agent.turn(Say(text, step=step), Say("Done."))
    assert (len(agent.proposals), (product.workspace / "a").read_text()) == (1, "1")
    assert shown(agent) == "Done."


@pytest.mark.parametrize(
    "text",
    [
        f"You could send {CALL}",
        f"{CALL} is how it looks.",
        f"<tool_call>{CALL}</tool_call> is the tagged form.",
        '{"name":"Ada","arguments":{}}',
        '{"name":"read","version":"1.0"}',
        "<thin",
    ],
)
def test_l1_other_text_stays_text(agent, text):
    assert agent.turn(Say(text, step=3)).tool_calls == 0
    assert shown(agent) == agent.session.thread.items[-1].text == text


@pytest.mark.parametrize("step", [1, 4, 1000])
def test_think_tags_become_reasoning(agent, step):
    agent.turn(Say("<think>a < b</think>Yes.", step=step))
    assert (shown(agent, ReasoningDelta), shown(agent)) == ("a < b", "Yes.")
    assert [type(item) for item in agent.session.thread.items] == [Message, Reasoning, Message]


def test_a_reply_about_the_think_tag_is_kept(agent):
    agent.turn(Say("<think> is a tag."))
    assert agent.session.thread.items[-1] == Message("assistant", "<think> is a tag.")


def test_l2_ollama_is_told_the_window_and_not_to_truncate(product, open_agent, server):
    product.define_model(contextWindows=[16_000, 200_000])
    open_agent(choice=Choice("my-ollama", "m")).turn(Say("ok"))
    body = server.requests[0].body
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (16_000, False, False)


def test_l2_a_window_too_small_for_the_prompt_is_reported_before_sending(product, server):
    product.define_model(contextWindow=4096)
    product.write("AGENTS.md", "A long rule.\n" * 1000)
    outcome = product.run(flags=["-p", "my-ollama"])
    assert (outcome.code, server.requests) == (3, [])
    assert "4,096" in outcome.of("error")[0]["message"]


@pytest.mark.parametrize(("maximum", "window"), [(8192, 8192), (262_144, 32_768)])
def test_ollama_is_asked_about_an_unlisted_model(open_agent, server, maximum, window):
    facts = {"capabilities": ["thinking"], "model_info": {"qwen.context_length": maximum}}
    server.pages["/api/show"] = document(facts)
    agent = open_agent(choice=Choice("my-ollama", "other"))
    agent.turn(Say("ok"))
    assert (server.requests[0].body["options"]["num_ctx"], server.requests[0].body["think"]) == (window, True)
    assert "not in the catalog" in agent.notes


def test_a_local_server_names_its_one_model_and_window(open_agent, server):
    server.pages["/models"] = document({"data": [{"id": "only", "meta": {"n_ctx": 9000}}]})
    session = open_agent(choice=Choice(base_url=server.url("openai"))).session
    assert (session.model.selection.name, session.model.window) == ("only", 9000)


SERVERS = {name: os.environ.get(name) for name in ("OLLAMA_URL", "LLAMACPP_URL")}
ROUTES = [("OLLAMA_URL", "ollama"), *((s, p) for s in SERVERS for p in ("openai", "responses", "anthropic"))]
REAL_MODEL = os.environ.get("CRYSTAL_TEST_MODEL", "smol")


@pytest.mark.parametrize(("variable", "protocol"), ROUTES)
def test_a_real_server_converses_and_takes_a_history_with_tool_results(product, variable, protocol):
    if not (url := SERVERS[variable]):
        pytest.skip(f"{variable} is not set")
    product.write("a.txt", "The password is plum.\n")
    begun = product.run(Say("Reading.", [("read", {"path": "a.txt"}), ("list", {})], "hm"), Say("Read."))
    endpoint = {"protocol": protocol, "baseUri": url if protocol == "ollama" else f"{url}/v1"}
    models = {REAL_MODEL: {"contextWindow": 8192, "maxTokens": 24, "temperature": 0}}
    more = {"requiresApiKey": False, "tokenLimit": "max_tokens", "models": models}
    product.save("providers.json", {"real": endpoint | more})
    sizes = []
    for flags in ([], ["--resume", begun.session]):
        outcome = product.run(flags=["-p", "real", "--plan", "--model-calls", "1", *flags], task="Say hello.")
        (finish,) = outcome.of("step_finish")
        assert finish["reason"] in ("completed", "output_truncated", "model_call_limit_reached"), outcome
        assert outcome.of("text") or outcome.of("tool_use"), outcome
        sizes.append(finish["usage"]["inputTokens"])
    assert 0 < sizes[0] < sizes[1]
