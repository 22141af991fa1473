import re
import threading

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.sandbox import probe
from tests.support.dialects import Say, call
from tests.support.product import PNG, wait_until
from tests.support.server import HANG, refusal

ON = ["--agents", "on"]


def task(label, agent="general", **more):
    return ("task", {"agent": agent, "label": label, "prompt": f"Do {label}.", **more})


@pytest.fixture
def parent(product, open_agent):
    product.configure(agents={"enabled": True})
    return lambda approval="full", **launch: open_agent(approval, **launch)


def test_agents_are_off_by_default(agent):
    assert "is not available" in agent.fails("task", **task("a")[1])


def test_a_child_s_records_tools_and_ignorance(product, server):
    product.define_model(imageInput=True)
    product.write("AGENTS.md", "house rule")
    product.write("a.png", PNG)
    script = [
        Say(calls=[task("look", "explore")]),
        call("view_image", path="a.png"),
        Say("Seen."),
        Say("Done."),
    ]
    outcome = product.run(*script, flags=ON, task="parent's own words")
    kinds = "step_start child_tool_use child_text child_status tool_use text step_finish session"
    assert [record["type"] for record in outcome.records] == kinds.split()
    (status,) = outcome.of("child_status")
    assert (
        re.fullmatch(r"[0-9a-f-]{36}", status["invocationID"])
        and status["images"][0]["source"] == "child_tool"
    )
    assert [status[name] for name in ("agent", "label", "status", "modelCalls", "toolCalls")] == [
        "explore",
        "look",
        "completed",
        2,
        1,
    ]
    finish = outcome.of("step_finish")[0]
    assert finish["usage"] == finish["cumulativeUsage"] == {"inputTokens": 400, "outputTokens": 40}
    child = server.requests[1]
    assert "house rule" in child.text and "own words" not in child.text
    assert not {"task", "question", "edit", "bash_start"} & set(child.tool_names)
    assert server.requests[-1].results == [f"Seen.\n\n[sessionId: {status['childSessionID']}]"]
    server.script += [Say(calls=[task("x")]), Say("Fine.", tokens=None), Say("Done.")]
    assert re.search(
        r"\[Child \w{32} · general\]\nx: completed\nInput \? / Output \?\n\n\[Task\]",
        product.command("run", *ON, "go").out,
    )


@pytest.mark.parametrize("at_once", [2, 3])
def test_adjacent_tasks_overlap_up_to_the_limit_and_keep_their_order(parent, server, at_once):
    agent, meeting, running, most = parent(), threading.Barrier(at_once), [], []
    agent.command(f"/agents concurrency {at_once}")

    def answer(request):
        if "task" in request.tool_names:
            return Say("Done.")
        running.append(request)
        meeting.wait(10)
        most.append(len(running))
        meeting.wait(10)
        running.remove(request)
        return Say(f"Did {request.said[0]}")

    server.otherwise = answer
    assert agent.turn(Say(calls=[task(str(n)) for n in range(6)])).stop == "completed"
    assert [result[:9] for result in server.requests[-1].results] == [f"Did Do {n}." for n in range(6)]
    assert max(most) == at_once


def test_a_child_asks_the_operator_and_shares_the_budget(product, parent):
    agent = parent(overrides={Settings.model_calls: 3})
    agent.decisions = ["once"]
    touch = call("bash", command="touch ran")
    assert agent.turn(Say(calls=[task("a", "work")]), touch, touch).stop == "model_call_limit_reached"
    assert [proposal.child for proposal in agent.proposals] == ["work: a"] * 2
    assert (product.workspace / "ran").exists() and "model_call_limit_reached" in agent.session.thread.items[
        -1
    ].text


def test_a_child_is_continued_after_a_fork_on_its_own_model(product, parent, server):
    agent = parent()
    agent.command("/agents model explore my-gemini m")
    agent.turn(Say(calls=[task("first", "explore")]), Say("One."), Say("Done."))
    (child,) = agent.session.thread.state.children
    agent.command("/agents model explore")
    agent.command("/fork")
    again = [
        task("wrong", sessionId=child),
        task("lost", sessionId="0"),
        ("list", {}),
        task("second", "explore", sessionId=child),
    ]
    agent.turn(Say(calls=again), Say("Two."), Say("Done."))
    assert (server.requests[-2].protocol, server.requests[-2].said) == ("gemini", ["Do first.", "Do second."])
    assert (
        "agent is explore" in server.requests[-1].results[1] and "no child" in server.requests[-1].results[2]
    )


def test_an_interrupt_and_a_kill_leave_children_interrupted(product, parent, server):
    agent = parent()
    threading.Thread(target=lambda: server.hanging.wait(10) and agent.cancel.set()).start()
    assert agent.turn(Say(calls=[task("a")]), HANG).stop == "interrupted"
    agent.session.close()
    server.script += [Say(calls=[task("b")]), HANG]
    with product.start("run", "--resume", agent.session.thread.log.id, "more") as process:
        wait_until(lambda: len(server.requests) == 4)
        process.kill()
    children = parent(resume=agent.session.thread.log.id).session.thread.state.children
    assert [child["status"] for child in children.values()] == ["interrupted"] * 2


def test_custom_agents(product, parent, server):
    good = {
        "description": "Checks style",
        "enabled": True,
        "tools": ["read", "bash"],
        "provider": "my-ollama",
        "model": "m",
    }
    for name, manifest in {
        "lint": good,
        "work": good,
        "bad": {"enabled": True},
        "off": {"description": "x"},
    }.items():
        product.save(f"agents/{name}/agent.json", manifest)
        product.save(f"agents/{name}/prompt.md", "You lint for {{product_name}}.")
    (product.home / "agents/link").symlink_to(product.home / "agents/lint")
    agent = parent(mode="plan")
    agent.turn(Say(calls=[task("a", "lint"), ("list", {}), task("b", "work")]), Say("Linted."), Say("Done."))
    assert re.findall(r"Skipped the agent (\w+)", agent.notes) == ["bad", "link", "work"]
    assert "lint: Checks style" in server.requests[0].text and "\\nwork:" not in server.requests[0].text
    child = server.requests[1]
    assert (child.protocol, child.tool_names) == (
        "ollama",
        ["read", *["bash"] * bool(probe.support().abi)],  # In Plan it takes only lines that read.
    ) and "You lint for Crystal Code." in child.text
    agent.command("/agents model lint my-gemini m")
    assert product.load("agents/lint/agent.json") == {**good, "provider": "my-gemini"}


def test_a_child_that_fails_tells_what_it_had_done(product, parent, server):
    product.write("a", "1")
    steps = [
        Say("The rate is in a.", [("read", {"path": "a"})]),
        call("write", path="migrate.sql", contents="x"),
        call("bash", command="touch made; false"),
        refusal("credit balance is too low", 402),
    ]
    parent().turn(Say(calls=[task("job", "work")]), *steps, Say("Noted."))
    report = server.requests[-1].results[-1]
    traces = (
        "too low",
        "changed: migrate.sql",
        "- bash touch made; false (failed)",
        "- read a",
        "The rate is in a.",
    )
    assert [trace for trace in traces if trace not in report] == []
