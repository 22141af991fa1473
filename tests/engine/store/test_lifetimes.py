"""Sessions across products, processes and kills."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from crystalcode.base.errors import UserError
from crystalcode.conversation import Message, ToolResult
from crystalcode.engine.config.home import Home
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.store import listing, reading
from crystalcode.engine.store.log_reader import LogReader
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import ROOT, wait_until

ORIGINAL = "7be0c1d2a3f44b5c9d6e7f8091a2b3c4"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_session_of_the_original_resumes_and_its_file_stays(product, open_agent, server, protocol):
    text = (ROOT / "fixtures/original-session.json").read_text()
    product.save(f"sessions/{ORIGINAL}.json", f"\ufeff{text}")
    product.define_model(imageInput=True)
    assert listing.sessions(Home())[0][1:4] == (ORIGINAL, "/src/shop", "hello")
    agent = open_agent(resume=ORIGINAL, choice=Choice(f"my-{protocol}", "m"))
    state = agent.session.thread.state
    assert (state.mode, state.user_turns, state.todos[0].content, state.last_usage[:2]) == (
        "plan",
        2,
        "greet",
        (900, 4),
    )
    assert [child["status"] for child in state.children.values()] == ["interrupted"]
    assert agent.turn(Say("ok")).stop == "completed", agent.notes
    sent = server.requests[0].text
    assert all(
        part in sent
        for part in ("They said hello", "Look first.", "iVBORw0KGgo=", "patchText", "interrupted")
    )
    assert "old system prompt" not in sent
    assert next(reading.archive(agent.session.thread.log.path)) == Message("user", "hello")
    assert (product.home / f"sessions/{ORIGINAL}.json").read_text() == f"\ufeff{text}"
    assert len(listing.sessions(Home())) == 1


def test_a_broken_session_is_named_and_the_rest_are_listed(product, agent):
    agent.turn(Say("ok"), text="the good one")
    product.save(f"sessions/{'1' * 32}.json", '{"id": "cut sho')
    product.save(f"sessions/{'2' * 32}.jsonl", "")
    assert "the good one" in agent.command("/sessions all")
    assert "1" * 32 in agent.notes and "2" * 32 not in agent.notes
    assert "not a whole session file" in agent.refuses(f"/resume {'1' * 32}")


def test_a_fork_goes_its_own_way_even_from_a_session_that_is_open(open_agent, server):
    first, second = open_agent(), open_agent()
    first.turn(call("todowrite", todos=[{"id": "1", "content": "x"}]), Say("Shared."))
    first.command("/tools builtin session disable bash")
    with pytest.raises(UserError, match=f"/fork {first.session.thread.log.id}"):
        open_agent(resume=first.session.thread.log.id)
    second.command(f"/fork {first.session.thread.log.id}")
    assert second.session.thread.items == first.session.thread.items and "bash" in second.session.tools()
    assert (
        second.session.thread.state.todos
        and second.session.thread.state.total_usage == first.session.thread.state.total_usage
    )
    second.turn(Say("Apart."))
    assert len(list(reading.archive(first.session.thread.log.path))) + 2 == len(
        list(reading.archive(second.session.thread.log.path))
    )


def test_stretches_of_any_size_add_up_to_the_archive(agent):
    agent.turn(*[call("list")] * 5, Say("é" * 300))
    path = agent.session.thread.log.path
    whole = list(reading.with_calls(reading.archive(path)))
    log = LogReader(None, Path(path).read_bytes())
    for step in (1, 37, 400):
        assert [
            entry for start in range(0, 5000, step) for entry in reading.stretch(log, start, start + step)
        ] == whole


def test_processes_on_one_home_lose_nothing_of_each_other_s(product, server):
    server.otherwise = lambda request: (
        Say("ok") if request.results else call("bash", command=f": {request.said[0]}")
    )
    switches = ["approvals", "calls", "results", "thinking", "review", "tools"]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: product.command(stdin=f"{name}\na\ny\n/verbose {name}\n"), switches))
    assert {grant["fingerprint"][2:] for grant in product.load("permissions.json")["grants"]} == set(switches)
    assert [product.load("config.json")[f"verbose{name.capitalize()}"] for name in switches] == [
        False
    ] * 5 + [True]
    assert len(listing.sessions(Home())) == 6


@pytest.mark.parametrize("seed", range(8))
def test_killed_at_25_points_a_session_resumes_whole_and_repeats_no_tool(product, open_agent, server, seed):
    product.define_model(contextWindow=8000)  # So that some kills land in a compaction.
    chance, numbers, protocol = random.Random(seed), count(), PROTOCOLS[seed % 6]

    def answer(request):
        if not request.tool_names or request.said[-1].endswith("carry on"):
            return Say("Noted.", tokens=None)
        commands = [f"echo {next(numbers)} >> ran; seq 700" for _ in range(3)]
        return Say(
            "Next.", [("bash", {"command": command}) for command in commands], "Hm.", tokens=None, step=40
        )

    server.otherwise = answer
    for _ in range(25):
        with product.start(
            "run", "-p", f"my-{protocol}", "--approval", "full", "--format", "json", "go"
        ) as process:
            session_id = json.loads(process.stdout.readline())["sessionID"]
            wait_until((product.home / f"sessions/{session_id}.jsonl").exists)
            # On a slow machine, a kill after the first request comes before any command.
            seen = len(server.requests) + chance.randrange(2)
            wait_until(lambda seen=seen: len(server.requests) > seen)
            time.sleep(chance.uniform(0, 0.09))
            process.kill()
            reported = [json.loads(line) for line in process.stdout if line.endswith(b"\n")]
        agent = open_agent(resume=session_id, choice=Choice(f"my-{protocol}", "m"))
        archive = list(reading.archive(agent.session.thread.log.path))
        results = {item.call_id: item.text for item in archive if isinstance(item, ToolResult)}
        assert all(results[r["callId"]] == r["output"] for r in reported if r["type"] == "tool_use")
        assert sum(isinstance(i, Message) and i.text == "Next." for i in archive) >= sum(
            r["type"] == "text" for r in reported
        )
        assert agent.turn(text="carry on")[::2] == ("completed", 0), agent.notes
        agent.session.close()
    ran = (product.workspace / "ran").read_text().split()
    assert len(ran) == len(set(ran)) > 0


def test_an_image_that_is_only_an_address_is_named_and_not_fetched(product, open_agent):
    product.define_model(imageInput=True)
    image = {"number": 3, "mimeType": "image/png", "uri": "https://images.example.test/i.png"}
    items = [{"kind": "message", "role": "user", "text": "[Image #3]"}]
    product.save(f"sessions/{ORIGINAL}.json", {"workspace": "/w", "items": items, "images": [image]})
    agent = open_agent(resume=ORIGINAL)
    assert agent.turn(Say("ok")).stop == "completed"
    assert f"only an address, {image['uri']}" in agent.notes
