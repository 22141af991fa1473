"""A server that dies is started again, and no call reaches it twice."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.mcp import connections
from tests.engine.mcp.harness import SCRIPTED, scripted, served, settled
from tests.support.product import is_running, wait_until

UNSURE = "may or may not have had its effect"


@pytest.fixture
def agent(product, open_agent):
    product.save("mcp.json", {"s": scripted(product)})
    return settled(open_agent())


def killed(product, agent):
    [connection] = agent.session.services.extensions.servers.open
    os.kill(int(served(product, "start")[-1]), signal.SIGKILL)
    wait_until(lambda: not connection.client.alive)
    return connection


@pytest.mark.parametrize("end", ["exit", "output"])
def test_the_call_that_it_died_on_is_not_repeated(product, agent, end):
    assert UNSURE in agent.fails("mcp__s__t", end=end)
    assert len(served(product, "start")) == len(served(product, "call")) == 1
    assert agent.succeeds("mcp__s__t", n=1) == '{"n": 1}'
    first, _ = served(product, "start")
    assert len(served(product, "call")) == 2 and not is_running(int(first))


def test_a_call_that_never_reached_it_goes_to_the_next_one(product, agent):
    agent.succeeds("mcp__s__t", end="input")
    assert agent.succeeds("mcp__s__t", n=1) == '{"n": 1}'
    assert len(served(product, "start")) == len(served(product, "call")) == 2


def test_calls_side_by_side_share_one_restart(product, agent):
    connection = killed(product, agent)
    with ThreadPoolExecutor(4) as pool:
        pool.map(lambda _: connection.use(lambda c: c.request("ping", {}, 9, Cancel()), Cancel()), range(4))
    assert len(served(product, "start")) == 2 and "s Home connected" in agent.command("/mcp")
    assert "was started again" in agent.notes


def test_restarts_run_out_and_come_back_with_time(product, agent, monkeypatch):
    killed(product, agent)
    broken = product.write("broken", "")
    answers = [agent.fails("mcp__s__t") for _ in range(connections.MAX_RESTARTS + 2)]
    assert "No licence." in answers[0] and "stays down until /mcp reload" in answers[-1]
    assert all("Nothing ran" in each and UNSURE not in each for each in answers)
    assert len(served(product, "start")) == 1 + connections.MAX_RESTARTS
    broken.unlink()
    monkeypatch.setattr(connections, "_RESTARTS_COUNT_SECONDS", 0)
    assert agent.succeeds("mcp__s__t") == "{}"


def test_a_projects_changed_code_is_not_started_unasked(product, open_agent):
    script, entry = product.write("server.py", SCRIPTED.read_text()), scripted(product)
    entry["args"][1] = "${workspaceFolder}/server.py"
    product.extend("", {"mcp.json": {"s": entry}}, project=True)
    agent = settled(open_agent())
    killed(product, agent)
    script.write_text(script.read_text() + "# Changed.\n")
    assert "code has changed" in agent.fails("mcp__s__t") and len(served(product, "start")) == 1
