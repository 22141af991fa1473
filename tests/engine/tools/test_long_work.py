"""Commands in hard, long work: time limits, long output, terminals, and waiting for tasks."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.store import outputs
from tests.engine.shell.sandbox.marks import ABI, GIT, NO_NAMESPACES, needs_git, needs_sandbox
from tests.support.dialects import Say, call
from tests.support.product import is_running, wait_until
from tests.support.screen import open_screen, say

LEVELS = [
    "off",
    pytest.param("workspace", marks=pytest.mark.skipif(bool(NO_NAMESPACES), reason=NO_NAMESPACES)),
]


def last_result(request):
    return request.body["messages"][-1]["content"]


def task_in(text):
    return re.search(r"task-\w+", text)[0]


def typed(task, text):
    return json.dumps({"taskId": task, "text": text})


def file_in(text):
    return re.search(r"/\S+\.txt", text)[0]


def results(outcome):
    return [record["output"] for record in outcome.of("tool_use")]


@pytest.mark.parametrize("limit, asked, given", [(None, 0.2, 0.2), (1, 60, 1), (1, 0, 1), (9, 0.2, 0.2)])
def test_a_timeout_is_held_under_the_users_limit(product, open_agent, limit, asked, given):
    product.configure(**{"bashTimeoutSeconds": limit} if limit else {})
    said = open_agent().fails("bash", command="echo so far; sleep 9", timeout=asked)
    assert said.startswith(f"Killed after {given} seconds") and said.endswith("so far\n")


def test_a_timeout_may_pass_the_default(agent, monkeypatch):
    agent.session.settings.values[Settings.bash_timeout] = 0.05  # As if that were the default.
    assert agent.succeeds("bash", command="sleep 0.3; echo late", timeout=30) == "exit 0\nlate\n"


def test_a_workdir_is_judged_like_a_cd(product, open_agent):
    product.write("a b/f", "inside")
    product.write("a b/.env", "TOKEN=abcdefgh12345678")
    agent = open_agent(overrides={Settings.approval: "default"})
    assert (
        agent.succeeds("bash", command="cat f; pwd", workdir="a b")
        == f"exit 0\ninside{product.workspace}/a b\n"
    )
    assert "is no directory" in agent.fails("bash", command="ls", workdir="absent") and not agent.proposals
    for command, folder in (("ls", ".."), ("cat .env", "a b"), ("touch g", "a b")):
        assert "declined" in agent.fails("bash", command=command, workdir=folder)
    assert agent.proposals[-1].summary == "cd a b && touch g"


SUITE = """
import unittest
class Suite(unittest.TestCase): pass
for n in range(10_000):
    test = lambda self, n=n: self.assertTrue(n != 5077 or print("fixture 5077 is stale"))
    setattr(Suite, f"test_{n:05}", test)
unittest.main(verbosity=2)
"""


def test_a_failing_suite_of_10000_tests_is_diagnosed_from_its_file(product):
    product.write("suite.py", SUITE)
    product.save(
        "permissions.json",
        {
            "grants": [
                {
                    "workspace": str(product.workspace),
                    "tool": "bash",
                    "fingerprint": (run := f"{sys.executable} -u suite.py"),
                }
            ]
        },
    )

    def read_around(request):
        path, number = re.match(r"(.+?):(\d+):", last_result(request)).groups()
        return call("read", path=path, offset=int(number), limit=2)

    product.server.script[:] = (
        call("bash", command=run),
        lambda request: call("grep", pattern="stale$", path=file_in(last_result(request))),
        read_around,
        Say("The fixture is stale."),
    )
    outcome = product.run(*product.server.script, flags=["--approval", "default"])
    ran, found, around = results(outcome)
    assert outcome.code == 0 and len(ran) < 20_000 and "test_00000" in ran and "FAILED (failures=1)" in ran
    assert (
        "test_05077 (__main__.Suite.test_05077) ... fixture" not in ran
        and "test_05077" in found
        and around.endswith("|FAIL")
    )
    saved = Path(file_in(ran))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (saved, saved.parent)] == [0o600, 0o700]
    first, last = map(int, re.search(r"Lines (\d+) to (\d+) are left out", ran).groups())
    lines = saved.read_text().splitlines()
    assert [line for line in ran.splitlines()[1:] if line[:6] != "[Lines"] == lines[: first - 1] + lines[
        last:
    ]


def test_the_file_holds_no_secret_and_no_escape(product, open_agent, monkeypatch):
    product.write(".env", "DB_PASSWORD=correct-horse-77\n")
    product.write(
        "run.sh", ". ./.env; for n in $(seq 40000); do printf '\\033[1m%s %s\\n' $DB_PASSWORD $MY_TOKEN; done"
    )
    monkeypatch.setenv("MY_TOKEN", "tok_0123456789abcdef")
    agent = open_agent(overrides={Settings.approval: "default"})
    agent.decisions = ["once"]
    saved = Path(file_in(agent.succeeds("bash", command="sh run.sh"))).read_text().splitlines()
    assert len(saved) == 40_000 and all(
        re.fullmatch(r"\[masked:\S+\] \[masked:\S+\]", line) for line in saved
    )


@needs_sandbox
def test_only_this_sessions_files_are_read_unasked(product, open_agent):
    saved = file_in((first := open_agent()).succeeds("bash", command="seq 20000"))
    first.command("/approval default")
    assert first.succeeds("bash", command=f"tail -1 {saved}") == "exit 0\n20000\n"
    assert "declined" in first.fails("write", path=saved, contents="x")
    assert "declined" in open_agent(overrides={Settings.approval: "default"}).fails("read", path=saved)


def test_other_tools_long_results_go_the_same_way(product, open_agent):
    product.extend(
        "tools/many",
        {
            "tools.json": {
                "runner": "exec",
                "command": ["seq", "90000"],
                "description": "d",
                "schema": {"type": "object"},
            }
        },
    )
    said = open_agent().succeeds("many")
    assert len(said) < 20_000 and Path(file_in(said)).read_text().split() == [*map(str, range(1, 90_001))]


def test_old_files_go_and_the_rest_are_bounded(product, agent, monkeypatch):
    product.save("outputs/other/1.txt", "old")
    os.utime(product.home / "outputs/other/1.txt", (0, time.time() - outputs.MAX_AGE_SECONDS - 1))
    monkeypatch.setattr(outputs, "MAX_TOTAL_BYTES", 250_000)
    paths = [file_in(agent.succeeds("bash", command=f"seq 2000{n}")) for n in range(5)]
    agent.session.close()
    assert [os.path.exists(path) for path in paths] == [False] * 3 + [True] * 2
    assert not (product.home / "outputs/other").exists()


def test_with_no_writable_home_the_file_is_temporary(product):
    product.server.script[:] = (
        call("bash", command="seq 20000"),
        lambda r: call("read", path=file_in(last_result(r)), offset=9999, limit=1),
        Say("ok"),
    )
    flags = [
        "--home",
        "/proc/none",
        "--workspace-trust",
        "off",
        "--approval",
        "full",
        "--base-url",
        product.server.url("openai"),
        "-m",
        "m",
    ]
    ran, line = results(product.run(*product.server.script, flags=flags))
    assert line.endswith("|9999") and not os.path.exists(os.path.dirname(file_in(ran)))


BUGGY = """
def mean(values):
    count = len(values) - 1
    return sum(values) / count
mean([4])
"""


@pytest.mark.parametrize("level", LEVELS)
def test_a_bug_is_found_through_pdb(product, level):
    product.write("buggy.py", BUGGY)
    task = []

    def typing(text):
        def step(request):
            task.append(task[0] if task else task_in(last_result(request)))
            return call("bash_write", taskId=task[0], text=text)

        return step

    product.server.script[:] = (
        call("bash_start", command=f"{sys.executable} -m pdb buggy.py", terminal=True),
        *map(typing, ("continue\n", "p count, values\\n")),
        lambda request: call("bash_stop", taskId=task[0]),
        Say("count is one too small."),
    )
    started, crashed, shown, stopped = results(
        product.run(*product.server.script, flags=["--approval", "full", "--sandbox", level])
    )
    assert started.endswith("(Pdb) ") and "ZeroDivisionError" in crashed and "state: stopped" in stopped
    assert shown == "p count, values\n(0, [4])\n(Pdb) "


@pytest.mark.parametrize("level", LEVELS)
def test_a_prompt_on_the_terminal_is_answered_and_ctrl_c_interrupts(open_agent, level):
    agent = open_agent(overrides={Settings.approval: "full", Settings.sandbox: level})
    command = "read -p 'Name? ' name < /dev/tty; echo hi $name > /dev/stderr; printf '> '; exec sleep 60"
    task = task_in(started := agent.succeeds("bash_start", command=command, terminal=True))
    assert started.endswith("Name? ") and "1,000 bytes" in agent.fails(
        "bash_write", text=typed(task, "x" * 5000)
    )
    assert agent.succeeds("bash_write", text=typed(task, "Zoë\n")) == "Zoë\nhi Zoë\n> "
    assert "ended: exit 130" in agent.succeeds("bash_write", text=typed(task, "\x03"))
    assert "Nothing was typed" in agent.fails("bash_write", typed(task, "x\n"))


def test_typing_is_approved_as_a_command_is(product, open_agent):
    agent = open_agent(overrides={Settings.approval: "edit"})
    agent.decisions = ["once", "once", "session"]
    plain = task_in(agent.succeeds("bash_start", command="sleep 60"))
    assert "terminal: true" in agent.fails("bash_write", typed(plain, "x"))
    task = task_in(agent.succeeds("bash_start", command="sh", terminal=True))
    for _ in range(2):
        agent.succeeds("bash_write", text=typed(task, "echo x >> a\n"))
    assert "declined" in agent.fails("bash_write", typed(task, "touch b\n"))
    assert [each.summary for each in agent.proposals[2:]] == ["echo x >> a", "touch b"]
    assert os.listdir(product.workspace) == ["a"]
    if ABI:  # A shell that was started outside is no way out of the sandbox.
        agent.command("/approval full"), agent.command("/sandbox workspace")
        assert "declined" in agent.fails("bash_write", typed(task, "touch b\n"))


@pytest.mark.parametrize("level", LEVELS)
def test_a_server_is_started_fetched_from_and_stopped(product, level):
    product.write("page", "hello")
    found = {}
    fetch = "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:%s/page').read())"

    def wait(request):
        found["task"] = task_in(last_result(request))
        return call("bash_status", taskId=found["task"], wait=20, until="serving http")

    def get(request):
        found["port"] = int(re.search(r"port (\d+)", last_result(request))[1])
        return call("bash", command=f'{sys.executable} -c "{fetch % found["port"]}"')

    product.server.script[:] = (
        call("bash_start", command=f"{sys.executable} -um http.server -b 127.0.0.1 0"),
        wait,
        get,
        lambda request: call("bash_stop", taskId=found["task"]),
        Say("It serves."),
    )
    _, waited, page, stopped = results(
        product.run(*product.server.script, flags=["--approval", "full", "--sandbox", level])
    )
    assert "state: running\nuntil: seen" in waited and page == "exit 0\nb'hello'\n" and "GET /page" in stopped


def test_each_wait_finds_only_new_text(product, agent):
    task = task_in(
        agent.succeeds(
            "bash_start", command="echo built; until [ -e go ]; do sleep .02; done; echo built; sleep 60"
        )
    )
    assert "until: seen" in agent.succeeds("bash_status", taskId=task, until="built")
    assert "until: not seen" in agent.succeeds("bash_status", taskId=task, until="built", wait=0.1)
    product.write("go", "")
    assert agent.succeeds("bash_status", taskId=task, until="built").endswith("Output:\nbuilt\nbuilt")
    threading.Timer(0.1, agent.cancel.set).start()
    assert "state: running" in agent.succeeds("bash_status", taskId=task, wait=600)


def test_the_next_request_says_once_that_a_task_has_ended(agent):
    def later(request):
        wait_until(lambda: not any(task.is_running for task in agent.session.shell.tasks.values()))
        return call("todoread")

    agent.turn(call("bash_start", command="sleep .1; seq 5000; exit 3"), later, call("todoread"), Say("ok"))
    told = [
        each["content"]
        for each in agent.server.requests[-1].body["messages"]
        if "has ended" in str(each["content"])
    ]
    assert len(told) == 1 and "(exit 3)" in told[0] and "\n5000\n" in told[0] and len(told[0]) < 1000
    assert Path(file_in(told[0])).read_text().count("\n") == 5000


@pytest.mark.parametrize("how", ["ctrl+b", "/background"])
def test_a_running_command_goes_to_the_background_and_tasks_shows_it(product, how):
    product.configure(approval="full")
    product.server.script[:] = (
        call("bash", command="echo $$ > pid; echo so$((6*7))far; sleep 60"),
        Say("It runs on."),
    )
    with open_screen(product) as terminal:
        say(terminal, "go", "so42far")
        terminal.type(*[how] if how == "ctrl+b" else [how, "enter"])
        terminal.wait_for("It runs on.")
        task, pid = (
            task_in(said := last_result(product.server.requests[-1])),
            int((product.workspace / "pid").read_text()),
        )
        assert said.endswith("so42far") and is_running(pid)
        say(terminal, "/tasks", "running ")
        say(terminal, f"/tasks stop {task}", "Stopped")
        assert not is_running(pid)
        say(terminal, f"/tasks {task}", "(stopped)")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("tool, more", [("bash_start", {}), ("bash_start", {"terminal": True}), ("bash", {})])
def test_keep_running_lets_commands_outlive_the_run(product, level, tool, more):
    line = "printf 'early> '; until [ -e go ]; do sleep .02; done; echo late; touch $TMPDIR/x alive"
    product.server.script[:] = (
        call(tool, command=f"({line}) &" if tool == "bash" else line, **more),
        Say("ok"),
    )
    product.env["TMPDIR"] = str(product.user)
    outcome = product.run(
        *product.server.script, flags=["--approval", "full", "--sandbox", level, "--keep-running"]
    )
    note = outcome.of("note")[-1]["message"]
    try:
        product.write("go", "")
        wait_until(
            lambda: (product.workspace / "alive").exists() and "late" in Path(file_in(note)).read_text()
        )
        assert tool == "bash" or Path(file_in(note)).read_text().startswith("early> late")
    except BaseException:
        os.killpg(int(re.search(r"-- -(\d+)", note)[1]), signal.SIGKILL)
        raise


@needs_sandbox
@needs_git
@pytest.mark.parametrize("approval", ["default", "full"])
def test_plan_has_bash_for_lines_that_only_read(product, open_agent, approval):
    subprocess.run(
        f"git init -q && {GIT} commit -q --allow-empty -m one", shell=True, cwd=product.workspace, check=True
    )
    agent = open_agent(mode="plan", overrides={Settings.approval: approval, Settings.sandbox: "workspace"})
    assert agent.succeeds("bash", command="git log --format=%s | head") == "exit 0\none\n"
    for command, more in (
        ("touch a", {}),
        ("ls > a", {}),
        ("ls $(touch a)", {}),
        ("ls", {"outsideSandbox": True}),
    ):
        assert "only lines that read" in agent.fails("bash", command=command, **more)
    assert "not available" in agent.fails("bash_start", command="ls")
    assert not agent.proposals and not (product.workspace / "a").exists()


def test_plan_has_no_bash_without_a_sandbox(open_agent, monkeypatch):
    from crystalcode.engine.shell.sandbox import probe

    monkeypatch.setattr(probe, "support", lambda: probe.Support(0, "it needs Linux"))
    assert "not available" in open_agent(mode="plan").fails("bash", command="ls")


@needs_sandbox
def test_reads_of_one_batch_run_side_by_side_and_a_write_waits_for_them(product):
    product.write("a", "old\n")
    os.mkfifo(product.workspace / "first"), os.mkfifo(product.workspace / "second")

    def feed():  # One by one, the first call would wait for ever.
        for name in ("second", "first"):
            (product.workspace / name).write_text(name)

    threading.Thread(target=feed, daemon=True).start()
    reads = [("bash", {"command": f"cat {name}", "timeout": 10}) for name in ("first", "second")]
    rest = [("read", {"path": "a"}), ("bash", {"command": "echo new > a"}), ("read", {"path": "a"})]
    product.server.script[:] = Say(calls=[*reads, *rest]), Say("ok")
    printed = product.command("run", "--approval", "full", "go").out
    assert re.search(r"cat first.*first.*cat second.*second.*old.*echo new.*new", printed, re.S), printed
    assert "Killed" not in printed


def test_only_the_agents_own_command_spares_it_another_read(product, agent):
    path = product.write("a.py", "x = 1\ny = 2\n")
    agent.succeeds("read", path="a.py")
    agent.succeeds("bash", command="echo 'z = 3' >> a.py")
    assert "changed since" in agent.fails("write", path="a.py", contents="x = 5\n")
    agent.succeeds("edit", path="a.py", old_string="x = 1", new_string="x = 5")
    agent.succeeds("bash", command="touch other")
    time.sleep(0.03)  # Files are stamped by a coarse clock.
    path.write_text(path.read_text() + "the_users = 4\n")
    assert "changed since" in agent.fails("edit", path="a.py", old_string="x = 5", new_string="x = 6")


def test_one_reply_starts_a_python_server_and_waits_for_it(product):
    start = "bash_start", {"command": f"{sys.executable} -m http.server -b 127.0.0.1 0"}
    script = Say(calls=[start, ("bash_status", {"until": "Serving HTTP", "wait": 20})]), Say("ok")
    assert "until: seen" in results(product.run(*script, flags=["--approval", "full"]))[1]


@pytest.mark.parametrize("line", ["grep -r PASSWORD .\n", "cat api/.e*\n", "cat .env\n"])
def test_typing_that_could_show_a_secret_file_says_so_on_its_card(product, open_agent, line):
    product.write("api/.env", "PASSWORD=correct-horse-77")
    agent = open_agent(overrides={Settings.approval: "edit"})
    agent.decisions = ["once"]
    task = task_in(agent.succeeds("bash_start", command="sh", terminal=True))
    agent.fails("bash_write", text=typed(task, line))
    assert agent.proposals[-1].assessment.secret


def test_output_with_a_nul_can_still_be_searched(agent):
    saved = file_in(agent.succeeds("bash", command="printf 'a\\0b\\n'; seq 20000; echo NEEDLE; seq 20000"))
    assert agent.succeeds("grep", pattern="NEEDLE", path=saved).endswith(":NEEDLE")
