"""A finished plan, from the model's call to Work mode."""

import pytest

from crystalcode.engine.models.selector import Choice
from tests.support.dialects import PROTOCOLS, Say, call

PLAN = "# Steps\n\n1. Write `a`."


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_approval_goes_on_in_work_where_calls_still_ask(product, open_agent, server, protocol):
    agent = open_agent("default", mode="plan", choice=Choice(f"my-{protocol}", "m"))
    agent.plan_answers = [("approve",)]
    script = call("ExitPlanMode", plan=PLAN), call("write", path="a", contents="x"), Say("Denied.")
    assert agent.turn(*script)[:2] == ("completed", 3)
    first, second, _ = (set(request.tool_names) & {"propose_plan", "write"} for request in server.requests)
    assert (first, second) == ({"propose_plan"}, {"write"}) and len(server.requests[0].data) < 10_000
    assert len(agent.proposals) == 1 and not (product.workspace / "a").exists()


def test_edits_are_saved_told_and_carried_through_compactions(product, open_agent, server):
    agent, kept = open_agent(mode="plan"), product.write("plan.md", "Mine.")
    agent.plan_answers = [("edit", ""), ("edit", "Write `b`.\n"), ("save", "plan.md"), ("save", "")]
    agent.plan_answers += [("save", "docs/p.md"), ("approve",)]
    agent.turn(call("propose_plan", plan=PLAN), Say("Done."))
    assert [card.has_failed for card in agent.plan_cards] == [False, False, False, True, False, False]
    assert kept.read_text() == "Mine."
    assert {(product.workspace / name).read_text() for name in ("plan-2.md", "docs/p.md")} == {"Write `b`.\n"}
    assert server.requests[1].results[0].endswith("replaces yours:\n\nWrite `b`.")
    server.otherwise = Say("Short.")
    for _ in range(2):
        agent.turn()
        agent.command("/compact full")
        assert 'approved: "Write `b`."' in agent.session.thread.items[0].text


def test_keeping_on_passes_the_words_or_costs_no_round(open_agent, server):
    agent = open_agent(mode="plan")
    agent.plan_answers = [("keep planning", "Add tests"), ("keep planning",)]
    assert agent.turn(*[call("propose_plan", plan=PLAN)] * 2)[:2] == ("completed", 2)
    assert server.requests[1].results[0].endswith("They say: Add tests")
    assert agent.turn(Say("An answer.")).stop == "completed" and len(agent.plan_cards) == 2
    assert agent.session.thread.state.mode == "plan"


def test_a_child_cannot_propose(product, open_agent, server):
    product.configure(agents={"enabled": True})
    agent = open_agent(mode="plan")
    task = call("task", agent="explore", label="x", prompt="Look.")
    agent.turn(task, call("propose_plan", plan=PLAN), Say("Seen."), Say("Done."))
    assert "propose_plan" not in server.requests[1].tool_names and not agent.plan_cards
    assert "not available" in server.requests[2].results[0]


def test_an_unattended_run_answers_with_the_plan(product, server):
    outcome = product.run(call("ExitPlanMode", plan=PLAN), flags=["--plan"])
    assert (outcome.code, [each["text"] for each in outcome.of("text")]) == (0, [PLAN])
    assert len(server.requests) == 1 and "propose_plan" not in server.requests[0].text
