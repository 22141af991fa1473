import shutil
import threading
import time
import tracemalloc
from pathlib import Path

import pytest

from crystalcode.engine.running import tasks
from crystalcode.engine.shell import output
from crystalcode.engine.store import outputs
from tests.support.product import is_running, wait_until


def test_exit_code_and_both_streams(product, agent):
    assert agent.succeeds("bash", command="pwd; echo err >&2") == f"exit 0\n{product.workspace}\nerr\n"
    assert agent.fails("bash", command="printf '\\377\\376'; exit 3") == "exit 3\n\ufffd\ufffd"
    assert agent.fails("bash", command="kill -TERM $$") == "exit 143\n"
    assert "NUL" in agent.fails("bash", command="a\0b")


@pytest.mark.parametrize(
    "child", ["sleep 600", "setsid sleep 5", "yes >&2", "while :; do echo; sleep 0.1; done"]
)
def test_s1_a_background_child_does_not_hold_the_result(agent, child):
    started = time.monotonic()
    assert "hi\n" in agent.succeeds("bash", command=f"echo hi; {child} & echo hi")
    assert time.monotonic() - started < 1


def test_a_left_over_child_may_keep_printing_and_ends_with_the_session(product, agent):
    command = "(sleep 0.1; echo late; touch alive; sleep 600) & echo $!"
    pid = int(agent.succeeds("bash", command=command).split()[-1])
    wait_until((product.workspace / "alive").exists)
    agent.session.close()
    assert not is_running(pid)


def test_s2_a_command_has_no_input_and_no_terminal(agent):
    assert agent.succeeds("bash", command="cat") == "exit 0\n"
    assert "/dev/tty" in agent.fails("bash", command="read x </dev/tty")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_s2_git_commit_without_a_message_ends(agent):
    command = "git init -q && git -c user.name=t -c user.email=t@example.test commit --allow-empty"
    assert "empty commit message" in agent.fails("bash", command=command)


def test_s3_a_flood_keeps_memory_flat_and_both_ends(agent):
    tracemalloc.start()
    text = agent.succeeds("bash", command="echo start; yes | head -c 100000000; echo end")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.startswith("exit 0\nstart\n") and text.endswith("y\nend\n") and len(text) <= 30_000
    (saved,) = Path(agent.session.outputs.folder).iterdir()
    assert f"The first 32 MiB and the end, for grep or read: {saved}]" in text and peak < 15_000_000
    assert saved.stat().st_size < 1.1 * outputs.MAX_FILE_BYTES and saved.read_bytes().endswith(b"y\nend\n")


@pytest.mark.parametrize("how", ["cancel", "timeout"])
def test_s4_a_stubborn_tree_is_ended_and_its_output_kept(product, open_agent, how):
    product.configure(bashTimeoutSeconds=1 if how == "timeout" else None)
    agent = open_agent()
    if how == "cancel":
        threading.Timer(1, agent.cancel.set).start()
    started = time.monotonic()
    text = agent.fails(
        "bash", command="trap '' TERM; sleep 600 & echo $!; setsid sleep 60 & echo $!; sleep 600"
    )
    assert time.monotonic() - started < 1 + 3
    status, *pids = text.splitlines()
    assert status.startswith("Killed after 1" if how == "timeout" else "Interrupted")
    assert [is_running(int(pid)) for pid in pids] == [False, False]


def test_the_environment_is_the_caller_s_without_provider_keys(open_agent, monkeypatch):
    for name in ("OPENAI_API_KEY", "MY_OLLAMA_API_KEY", "CRYSTAL_API_KEY", "STRIPE_API_KEY", "VIRTUAL_ENV"):
        monkeypatch.setenv(name, "marked")
    text = open_agent().succeeds("bash", command="env | grep =marked | sort")
    assert text == "exit 0\nSTRIPE_API_KEY=marked\nVIRTUAL_ENV=marked\n"


def start(agent, command):
    return agent.succeeds("bash_start", command=command).split()[-1]


def test_a_background_task_is_followed_and_stopped(agent):
    task = start(agent, "echo $$; printf 'a中'; sleep 600")
    wait_until(lambda: "中" in agent.succeeds("bash_logs", taskId=task))
    pid, _, last = agent.succeeds("bash_logs", taskId=task).split("\n")
    assert last == f"next_offset: {len(pid) + 5}"
    cut = agent.succeeds("bash_logs", taskId=task, offset=len(pid), limit=4)
    assert cut == f"\na\nnext_offset: {len(pid) + 2}"
    assert "state: running" in agent.succeeds("bash_status", taskId=task)
    assert "state: stopped" in agent.succeeds("bash_stop", taskId=task)
    assert not is_running(int(pid))
    assert f"Known: {task}" in agent.fails("bash_status", taskId="other")


def test_background_limits(agent, monkeypatch):
    flood = start(agent, f"yes | head -c {output.MAX_LOG_BYTES + 10}; exit 7")
    wait_until(lambda: "exit_code: 7" in agent.succeeds("bash_status", taskId=flood))
    assert agent.succeeds("bash_logs", taskId=flood, limit=4).startswith("[10 earlier bytes")
    monkeypatch.setattr(tasks, "MAX_RUNNING_TASKS", 1)
    start(agent, "sleep 600")
    assert "bash_stop" in agent.fails("bash_start", command="true")
