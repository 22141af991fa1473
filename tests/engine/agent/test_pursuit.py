"""Working until it is done: `--until` and pursue."""

import json
import re
import threading
from pathlib import Path

import pytest

from crystalcode.engine.contract import pursuit
from crystalcode.engine.contract.events import PursuitEnded
from tests.engine.shell.sandbox.marks import needs_sandbox
from tests.support.dialects import Say, call
from tests.support.product import ROOT, wait_until
from tests.support.screen import open_screen, say

DONE = Say("Done.")
LOOK = call("list")


def verdict(name, **fields):
    return Say(json.dumps({"verdict": name, "reason": f"It is {name}.", **fields}))


MET = verdict("done", evidence=[1])


def run(product, script, *flags):
    product.server.script[:] = script
    outcome = product.run(*product.server.script, flags=["--approval", "full", *flags])
    return outcome.code, outcome.of("pursue")[0]["reasonCode"], outcome


def sent(product, number):
    return product.server.requests[number].body["messages"][-1]["content"]


def test_until_brings_a_premature_done_back_to_work(product):
    script = DONE, call("write", path="made", contents="x"), DONE
    code, reason, outcome = run(product, script, "--until", "cat made")
    assert (code, reason) == (0, "done") and "made: No such file" in sent(product, 1)
    assert [(each["index"], each["verdict"]) for each in outcome.of("pursue_check")] == [
        (1, "continue"),
        (2, "done"),
    ]


@pytest.mark.parametrize(
    "flags, script, reason, requests",
    [
        ((), [DONE] * 10, "stalled", 10),
        (("--pursue-limit", "stalls=2"), [LOOK, DONE] * 3, "stalled", 6),
        (("--pursue-limit", "continuations=1"), [DONE] * 2, "continuation_limit", 2),
        (("--pursue-limit", "model-calls=3"), [DONE] * 3, "model_limit", 3),
        (("--model-calls", "2"), [DONE] * 2, "model_limit", 2),
        (("--pursue-limit", "tool-calls=1"), [LOOK, LOOK], "tool_limit", 2),
    ],
)
def test_a_limit_or_a_stall_is_exit_3(product, flags, script, reason, requests):
    assert run(product, script, "--until", "date +%s.%N; false", *flags)[:2] == (3, reason)
    assert len(product.server.requests) == requests


def test_a_check_that_is_cut_short_has_not_passed(product):
    assert run(product, [DONE], "--until", "sleep 30", "--pursue-limit", "duration=1")[:2] == (
        3,
        "duration_limit",
    )


@needs_sandbox
def test_the_sandbox_holds_for_the_command(product):
    flags = "--until", "touch ~/out", "--sandbox", "workspace", "--pursue-limit", "stalls=1"
    assert run(product, [DONE], *flags)[0] == 3 and not (product.user / "out").exists()


def test_a_checker_with_no_tools_reads_numbered_entries_and_sends_the_model_back(product):
    script = (
        DONE,
        verdict("continue", nextStep="List it."),
        LOOK,
        DONE,
        Say('```json\n{"Verdict": "DONE", "evidence": ["5"]}\n```'),
    )
    code, reason, outcome = run(product, script, "--pursue")
    assert (code, reason) == (0, "done") and "Next: List it." in sent(product, 2)
    assert not product.server.requests[1].tool_names and '[2] assistant: "Done."' in sent(product, 1)
    assert outcome.of("pursue_check")[0]["nextStep"] == "List it."


@pytest.mark.parametrize(
    "answer, reason",
    [
        (verdict("blocked"), "blocked"),
        (Say("It looks fine."), "review_invalid"),
        (verdict("done"), "review_invalid"),
        (verdict("done", evidence=[1, 99]), "review_invalid"),
        (Say('{"verdict": "done", "evidence": [1e999]}'), "review_invalid"),
        (verdict("continue"), "review_invalid"),
        (verdict("wait", waitFor=["task-none"]), "review_invalid"),
        (None, "review_failed"),
    ],
)
def test_blocked_or_a_failed_checker_is_exit_2(product, answer, reason):
    assert run(product, [DONE, *filter(None, [answer])], "--pursue")[:2] == (2, reason)


@pytest.mark.parametrize("answer, code", [(verdict("blocked"), 4), (MET, 0)])
def test_after_a_denial(product, answer, code):
    product.server.script[:] = call("bash", command="touch a"), DONE, answer
    assert product.run(*product.server.script, flags=["--pursue", "--approval", "default"]).code == code


@pytest.mark.parametrize("seconds, ending", [(0.3, (0, "done")), (30, (3, "wait_timeout"))])
def test_it_waits_for_a_task(product, seconds, ending):
    def wait(request):
        return verdict(
            "wait", waitFor=[request.body["messages"][-1]["content"].rpartition("\n")[2].partition(":")[0]]
        )

    script = call("bash_start", command=f"sleep {seconds}; echo built"), DONE, wait, DONE, MET
    assert run(product, script, "--pursue", "--pursue-limit", "wait=1.5")[:2] == ending
    assert ending[0] or "Output:\nbuilt" in sent(product, 3)


def test_the_checker_can_be_another_model_and_what_does_not_fit_it_is_summarized(product):
    endpoints = product.load("providers.json")
    endpoints["my-deepseek"]["models"] = {"small": {"contextWindow": 4000}}
    product.save("providers.json", endpoints)
    talk = [Say("word " * 500, calls=[("list", {"path": f"{n}"})], step=999) for n in range(5)]
    flags = "--pursue-provider", "my-deepseek", "--pursue-model-id", "small"
    flags += "--pursue-compaction-provider", "my-openai", "--pursue-compaction-model-id", "m"
    script = *talk, DONE, Say("It listed folders."), verdict("done", evidence=[0])
    assert run(product, script, "--pursue", *flags)[:2] == (0, "done")
    assert [request.path.split("/")[1] for request in product.server.requests[-2:]] == ["openai", "deepseek"]
    assert (
        '[0] summary of earlier entries: "It listed folders."' in sent(product, -1)
        and len(sent(product, -1)) < 8000
    )


@pytest.mark.parametrize(
    "flags",
    [
        ("--until", " "),
        ("--until", "true", "--pursue"),
        ("--pursue-limit", "stalls=unlimited"),
        ("--pursue-limit", "x"),
    ],
)
def test_bad_flags_are_refused_before_any_request(product, flags):
    outcome = product.command("run", *flags, "go")
    assert outcome.code == 1 and flags[0] in outcome.err and not product.server.requests


def test_commands_pause_resume_save_and_drop_it(product, agent, open_agent):
    def state():
        return agent.session.thread.state.pursuit

    def pausing(request):
        agent.session.thread.state.pursuit = state()._replace(reason_code="user_paused")
        return LOOK

    assert "no objective" in agent.refuses("/pursue resume")
    agent.submitted("/pursue start make it  fast")
    agent.turn(pausing)
    assert agent.of(PursuitEnded)[
        0
    ].pursuit.reason_code == "user_paused" and "make it  fast" in agent.command("/pursue")
    agent.turn(DONE)  # While it is paused, nothing is checked.
    assert agent.submitted("/pursue resume").endswith("make it  fast") and state().status == "active"
    assert "unlimited" in agent.command("/pursue limit model-calls unlimited")
    assert product.load("config.json")["pursueLimits"] == {"maximumModelCalls": "unlimited"}
    assert "my-gemini m" in agent.command("/pursue model my-gemini m") and "default" in agent.command(
        "/pursue model off"
    )
    saved = agent.session.thread.log.id
    agent.session.close()
    agent = open_agent(resume=saved)
    assert state().reason_code == "restarted"
    agent.command("/fork")
    assert state() is None


def test_the_screen_shows_checks_and_evidence_and_input_pauses(product):
    product.configure(approval="full")
    product.server.script[:] = (
        DONE,
        MET,
        call("bash", command="until [ -e go ]; do sleep .02; done"),
        Say("Yes, blue."),
    )
    with open_screen(product) as terminal:
        say(terminal, "/pursue start paint it", "The pursuit is complete")
        terminal.wait_for("Pursuit Complete")
        terminal.type("f9")
        terminal.wait_for('[1] user: "paint it"')
        terminal.type("escape")
        terminal.wait_for("The pursuit is complete")
        say(terminal, "/pursue start paint more", "Running Command")
        say(terminal, "is it blue?", "1 Queued")
        product.write("go", "")
        terminal.wait_for("paused, since you sent a message")
        terminal.wait_for("Yes, blue.")


def test_the_frozen_sample_opens_paused():
    saved = json.loads((ROOT / "fixtures/pursuit-1.json").read_text())
    assert pursuit.stored(saved) == (
        "make the tests pass",
        "",
        "restarted",
        2,
        1,
        "One test fails.",
        ("[4] tool result",),
    )
    assert pursuit.stored({"objective": "x", "checks": "many", "evidence": 7}).checks == 0


def test_a_corrected_answer_is_checked_again(product):
    product.write("ok", "")
    schema = product.write("s.json", '{"type": "object"}')
    script = DONE, call("bash", command="rm ok"), Say("{}"), Say("{}")
    flags = "--until", "test -e ok", "--output-schema", str(schema), "--pursue-limit", "stalls=1"
    assert run(product, script, *flags)[:2] == (3, "stalled")


def test_waiting_for_a_task_that_has_ended_is_a_stall(product):
    def wait(request):
        return verdict("wait", waitFor=[re.search(r"task-\w+", str(request.body))[0]], evidence="none")

    script = call("bash_start", command=":"), call("bash_status", wait=9), *[DONE, wait] * 3
    assert run(product, script, "--pursue", "--pursue-limit", "stalls=2")[:2] == (3, "stalled")


def test_a_check_cannot_be_sent_to_the_background(agent):
    agent.session.thread.state.pursuit = pursuit.Pursuit("x", "touch began; sleep .3; false")
    began = Path(agent.session.fence.workspace, "began")
    threading.Thread(target=lambda: wait_until(began.exists) and agent.session.shell.stop_waiting()).start()
    agent.turn(DONE)
    assert agent.session.thread.state.pursuit.reason.endswith("exit 1")
