"""`run --trajectory`. Harbor's own validator, which `make test` installs, judges the files."""

import json
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.dialects import Say, call, chat
from tests.support.product import KEY, png, wait_until
from tests.support.server import HANG, Raw, refusal

HARBOR = Path(sys.prefix, "harbor")
FULL = ["--approval", "full", "--agents", "on"]
CENT = {"input": 100, "output": 0}  # For the 100 tokens that a scripted reply reports.


def validator(path):
    if not HARBOR.is_dir():
        pytest.skip("Harbor's validator is not installed; run: make test")
    command = [sys.executable, "-m", "harbor.utils.trajectory_validator", path]
    return subprocess.run(command, env={"PYTHONPATH": str(HARBOR)}, capture_output=True, text=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


def valid(path):
    verdict = validator(path)
    assert verdict.returncode == 0, verdict
    return json.loads(path.read_text())


def run(product, path, *script, flags=(), task="do it"):
    outcome = product.run(*script, flags=[*flags, "--trajectory", str(path)], task=task)
    return outcome, valid(path)


def outline(trajectory):
    """Without the system prompt."""
    return [(step["source"], step["message"]) for step in trajectory["steps"][1:]]


def results(step):
    return step["observation"]["results"]


def test_a_step_is_a_reply_with_its_results_and_its_cost(product, server, path):
    product.define_model(prices=CENT)
    product.write("a", "text\n")
    calls = [("read", {"path": "a"}), ("read", '{"path": ')]
    outcome, whole = run(product, path, Say("Looking.", calls, "Hm."), Say(), Say("Done."), task="see @a")
    system, user, attached, first, empty, reminder, last = whole["steps"]
    assert system["message"] == server.requests[0].body["messages"][0]["content"]
    assert (user["source"], user["message"], last["message"]) == ("user", "see @a", "Done.")
    assert attached["source"] == reminder["source"] == "system" and "was empty" in reminder["message"]
    assert (first["reasoning_content"], first["model_name"], empty["message"]) == ("Hm.", "m", "")
    assert [each["arguments"] for each in first["tool_calls"]] == [{"path": "a"}, {}]
    assert first["tool_calls"][1]["extra"] == {"arguments_text": '{"path": '}
    assert [each["content"] for each in results(first)] == [r["output"] for r in outcome.of("tool_use")[1:]]
    assert first["metrics"] == {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 0.01}
    totals = {"total_prompt_tokens": 300, "total_completion_tokens": 30, "total_cost_usd": 0.03}
    assert whole["final_metrics"] == {**totals, "total_steps": 7} and whole["session_id"] == outcome.session
    assert [tool["function"]["name"] for tool in whole["agent"]["tool_definitions"]] == (
        server.requests[0].tool_names
    )
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    first["observation"]["results"][0]["source_call_id"] = "another"
    path.write_text(json.dumps(whole))
    assert validator(path).returncode == 1


def test_each_call_of_a_child_is_a_trajectory_and_counts_in_the_totals(product, path):
    def go_on(request):
        child = request.results[0].split()[-1].strip("]")
        return call("task", agent="general", label="l", prompt="More.", sessionId=child)

    product.define_model(prices=CENT)
    script = [call("task", agent="general", label="l", prompt="Look."), call("list"), Say("Empty.")]
    outcome, whole = run(product, path, *script, go_on, Say("No more."), Say("Done."), flags=FULL)
    first, second = whole["subagent_trajectories"]
    assert outline(first) == [("user", "Look."), ("agent", ""), ("agent", "Empty.")]
    assert [step["message"] for step in second["steps"][1:] if "timestamp" in step] == ["More.", "No more."]
    references = [results(step)[0]["subagent_trajectory_ref"][0] for step in whole["steps"][2:4]]
    assert [each["trajectory_id"] for each in references] == [first["trajectory_id"], second["trajectory_id"]]
    assert (
        "Empty." in results(whole["steps"][2])[0]["content"] and first["session_id"] == second["session_id"]
    )
    assert first["final_metrics"]["total_cost_usd"] == 0.02
    assert whole["final_metrics"]["total_cost_usd"] == outcome.of("step_finish")[0]["cost"] == 0.06


def test_a_compaction_is_a_step_and_what_it_replaced_is_kept(product, path):
    product.define_model(contextWindow=20_000, prices=CENT)
    script = [Say("word " * 3000, [("list", {})], step=9000), Say(calls=[("tree", {})], tokens=(19_000, 10))]
    outcome, whole = run(product, path, *script, Say("The summary."), Say("Done."))
    _, _, long, _, asked, compacted, _ = whole["steps"]
    assert long["message"].count("word") == 3000 and asked["extra"]["purpose"] == "summary"
    assert compacted["extra"]["context_management"]["type"] == "compaction"
    assert results(compacted) == [{"content": "The summary."}]
    assert whole["final_metrics"]["total_cost_usd"] == outcome.of("step_finish")[0]["cost"] == 1.93


def test_a_resumed_run_copies_its_context_and_counts_only_its_own(product, path):
    first, _ = run(product, path, call("list"), Say("One."), task="first")
    _, whole = run(product, path, Say("Two."), flags=["--resume", first.session], task="second")
    assert [text for _, text in outline(whole)] == ["first", "", "One.", "second", "Two."]
    assert [step.get("is_copied_context") for step in whole["steps"][1:]] == [True] * 3 + [None] * 2
    assert results(whole["steps"][2]) and whole["final_metrics"]["total_prompt_tokens"] == 100


def test_a_message_that_an_earlier_run_left_unanswered_is_copied_in_its_place(product, path):
    first, _ = run(product, path, refusal("No way.", 401), task="first")
    _, whole = run(product, path, Say("Two."), flags=["--resume", first.session], task="second")
    assert outline(whole) == [("user", "first"), ("user", "second"), ("agent", "Two.")]
    assert whole["steps"][1]["is_copied_context"]


def test_a_call_that_was_cut_off_has_the_result_that_the_model_read(product, server, path):
    _, whole = run(product, path, Say(calls=[("write", '{"path": "a", "con')], finish="length"), Say("Done."))
    assert [each["content"] for each in results(whole["steps"][2])] == server.requests[1].results


def test_images_are_files_beside_it_and_secrets_are_masked(product, path):
    product.define_model(imageInput=True)
    product.write("a.png", png(2))
    product.write("b.png", png(3))
    script = [call("view_image", path="b.png"), Say(f"It is {KEY}.")]
    _, whole = run(product, path, *script, flags=["--image", "a.png"], task=f"use {KEY}")
    parts = [*whole["steps"][1]["message"], *results(whole["steps"][2])[0]["content"]]
    saved = [(path.parent / part["source"]["path"]).read_bytes() for part in parts if "source" in part]
    assert saved == [png(2), png(3)] and KEY not in path.read_text()


@pytest.mark.parametrize(
    ("script", "flags", "code", "status"),
    [
        ([refusal("No way.", 401)], [], 2, "failed"),
        ([call("list")], ["--model-calls", "1"], 3, "model_call_limit_reached"),
        ([call("bash", command="touch x"), Say("I may not.")], [], 4, "operator prompt denied"),
    ],
)
def test_it_is_written_however_the_run_ends(product, path, script, flags, code, status):
    outcome, whole = run(product, path, *script, flags=flags)
    assert (outcome.code, whole["extra"]["status"], outline(whole)[0]) == (code, status, ("user", "do it"))
    assert ("No way." in whole["extra"].get("error", "")) == (code == 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_it_with_a_child_that_was_at_work(product, server, path, number):
    server.script += [call("task", agent="general", label="l", prompt="Look.")]
    server.script += [Say("Begun.", [("bash", {"command": "touch began; sleep 60"})])]
    with product.start("run", *FULL, "--trajectory", str(path), "go") as process:
        wait_until((product.workspace / "began").exists)
        process.send_signal(number)
        assert process.wait(20) == 5
    (child,) = (whole := valid(path))["subagent_trajectories"]
    assert whole["extra"]["status"] == child["extra"]["status"] == "interrupted"
    assert outline(child)[-1] == ("agent", "Begun.") and results(child["steps"][-1])[0]["content"]


def test_a_reply_that_was_cut_off_is_there(product, path):
    _, whole = run(product, path, Raw([*chat(Say("Begun. "))[:1], HANG]), flags=["--duration", "1"])
    assert outline(whole)[-1] == ("agent", "Begun.") and "metrics" not in whole["steps"][-1]


def test_a_bad_path_costs_no_request_and_no_file(product, server, tmp_path):
    notes = product.write("notes.txt", mine := 'Send Harbor "ATIF-v1.8".')
    for bad in (tmp_path, tmp_path / "absent/a.json", notes, "/dev/null"):
        outcome = product.run(flags=["--trajectory", str(bad)])
        assert (outcome.code, outcome.out) == (1, "") and str(bad) in outcome.err, outcome
    assert not server.requests and notes.read_text() == mine


def test_a_folder_that_has_gone_fails_the_run_but_keeps_its_records(product, tmp_path):
    (folder := tmp_path / "out").mkdir()
    flags = [*FULL, "--trajectory", str(folder / "a.json")]
    outcome = product.run(call("bash", command=f"rmdir {folder}"), Say("Done."), flags=flags)
    assert outcome.code == 1 and "Cannot write the trajectory" in outcome.of("error")[0]["message"]
    assert outcome.records[-1]["type"] == "session"
