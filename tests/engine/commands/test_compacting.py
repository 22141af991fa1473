"""`/compact` with text."""

import pytest

from crystalcode.conversation import Message
from tests.support.dialects import Say


def talked(agent, server, turns=3, words=50):
    for number in range(turns):
        agent.session.thread.record(
            [Message("user", f"Task {number}."), Message("assistant", "word " * words)]
        )
    server.otherwise = Say("The story so far.")
    return agent


@pytest.mark.parametrize(
    "text",
    [
        "model names and the test plan",
        "summary on the API design",
        "thinking about caches",
        "auto generated files",
        '"model changes"',
        'the "exact"  error, {{conversation}} and\nmore',
        "tests",
    ],
)
def test_text_steers_the_summary_as_typed(product, agent, server, text):
    before = product.load("config.json")
    talked(agent, server).command(f"/compact {text}")
    assert server.requests[0].said[0].endswith(f"\n{text}")
    assert len(agent.session.thread.items) == 3 and product.load("config.json") == before


@pytest.mark.parametrize(
    "text",
    ["mirco on", "micro onn", "micro on off", "ful", "modle gpt-5", "model changes", "model my-openai m x"],
)
def test_a_mistyped_setting_neither_compacts_nor_saves(product, agent, server, text):
    before = product.load("config.json")
    assert "double quotes" in talked(agent, server).refuses(f"/compact {text}")
    assert not server.requests and product.load("config.json") == before


def test_every_piece_gets_the_text_under_a_prompt_of_the_users_own(product, open_agent, server):
    product.define_model(contextWindow=8000)
    product.save("prompts/compaction.user.md", "Mine: {{conversation}}")
    agent = talked(open_agent(), server, turns=30, words=300)
    assert "fewer words" in agent.refuses("/compact " + "keep this " * 2000)
    agent.command("/compact FULL the schema")
    asked = [request.said[0] for request in server.requests]
    assert len(asked) > 2 and all(
        each.startswith("Mine:") and each.endswith("\nthe schema") for each in asked
    )
    assert len(agent.session.thread.items) == 1
