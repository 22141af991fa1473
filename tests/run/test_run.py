import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.dialects import PROTOCOLS, Say, call, chat
from tests.support.product import CRYSTAL, ROOT, is_running, wait_until
from tests.support.server import HANG, Raw, document

FULL = ["--approval", "full"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_task_reads_fixes_tests_and_answers(product, server, protocol):
    path = product.write("add.py", "def add(a, b):\n    return a - b\n")
    product.write("check.py", "from add import add\nassert add(2, 3) == 5\nprint('passed', add(20, 22))\n")
    outcome = product.run(
        Say("Looking.", [("read", {"path": "add.py"}), ("list", {})], "Read first."),
        lambda seen: call(
            "edit", path="add.py", old_string=seen.results[0].split("return ")[1], new_string="a + b"
        ),
        call("bash", command=f"{shlex.quote(sys.executable)} check.py"),
        lambda seen: Say(f"The test says: {seen.results[-1].splitlines()[-1]}"),
        flags=[*FULL, "-p", f"my-{protocol}"],
    )
    assert (outcome.code, outcome.of("text")[-1]["text"]) == (0, "The test says: passed 42"), outcome
    assert path.read_text() == "def add(a, b):\n    return a + b\n"
    assert {request.protocol for request in server.requests} == {protocol}


def test_the_text_format(product, server):
    product.write("f", "x\n" * 13)
    calls = [("read", {"path": "f"}), ("bash", {"command": "seq 9"}), ("bash", {"command": "seq 40\nexit 1"})]
    server.script.append(Say("I will look.\n", calls, "Hm."))
    outcome = product.command("run", *FULL, "--model-calls", "1", "--show-thinking", "go")
    session = outcome.out.split()[-5]
    expected = [
        "[Thinking]\nHm.",
        "[Assistant]\nI will look.",
        "[Read] f\n" + "".join(f"  {n:6}|x\n" for n in range(1, 13)) + "  <1 line omitted>",
        "[Bash] seq 9\n  (exit 0)\n  <1 earlier line omitted>" + "".join(f"\n  {n}" for n in range(2, 10)),
        "[Bash] seq 40 exit 1\n  (exit 1)\n  <8 earlier lines omitted>"
        + "".join(f"\n  {n}" for n in range(9, 41)),
        "[Stopped] model_call_limit_reached",
        f"Session saved  {session}\nResume with crystal --resume {session}\nOr start, then /resume\n",
    ]
    assert (outcome.code, outcome.out, outcome.err) == (3, "\n\n".join(expected), "")


def test_the_json_format(product):
    product.write("VERSION", "2.4")
    first = Say(calls=[("read", {"path": "VERSION"}), ("read", "{oops"), ("todoread", "")], reasoning="Hm.")
    records = product.run(document({"error": "busy"}, 503), first, Say("It is 2.4.\n")).records
    for record in records:
        assert list(record)[:3] == ["type", "timestamp", "sessionID"]
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}\+00:00", record.pop("timestamp"))
        assert re.fullmatch(r"[0-9a-f]{32}", record.pop("sessionID"))
    assert [record.pop("type") for record in records] == (
        ["step_start", "retry", "tool_use", "tool_use", "tool_use", "text", "step_finish", "session"]
    )
    assert records[1] == {"attempt": 1, "message": "busy (HTTP 503)", "delaySeconds": 0}
    assert records[2].pop("callId")
    assert records[2] == {
        "name": "read",
        "arguments": {"path": "VERSION"},
        "status": "success",
        "output": "     1|2.4",
    }
    assert [(r["arguments"], r["status"]) for r in records[3:5]] == [("{oops", "failure"), ("", "success")]
    assert records[5] == {"text": "It is 2.4."}
    total = {"inputTokens": 200, "outputTokens": 20}
    assert records[6] == {
        "reason": "completed",
        "modelCalls": 2,
        "toolCalls": 3,
        "usage": total,
        "lastRequestUsage": {"inputTokens": 100, "outputTokens": 10},
        "cumulativeUsage": total,
        "contextWindow": 200_000,
    }


ASKS = call("bash", command="exit")


@pytest.mark.parametrize(
    ("script", "flags", "code", "reason", "status"),
    [
        ([Say("ok")], [], 0, "completed", None),
        ([ASKS, Say("ok")], [], 4, "completed", "operator prompt denied"),
        (
            [call("question", questions=[{"question": "?"}]), Say("ok")],
            [],
            4,
            "completed",
            "operator prompt denied",
        ),
        ([ASKS, document({"error": "no"}, 401)], [], 2, "failed", "failed"),
        ([Say("a", finish="content_filter")], [], 2, "content_filtered", "content_filtered"),
        ([ASKS], ["--model-calls", "1"], 3, "model_call_limit_reached", "model_call_limit_reached"),
        ([ASKS], ["--tool-calls", "0"], 3, "tool_call_limit_reached", "tool_call_limit_reached"),
        ([HANG], ["--duration", "0.3"], 3, "duration_limit_reached", "duration_limit_reached"),
    ],
)
def test_h2_each_ending_has_its_code_and_record(product, script, flags, code, reason, status):
    outcome = product.run(*script, flags=flags)
    assert (outcome.code, outcome.of("step_finish")[0]["reason"]) == (code, reason)
    assert [record["status"] for record in outcome.of("stopped")] == [status] * bool(status)
    assert outcome.records[-1]["type"] == "session"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_interrupts_saves_and_stops_the_command(product, server, number):
    server.script.append(call("bash", command="echo $$ > p; mv p pid; sleep 600"))
    with product.start("run", *FULL, "go") as process:
        wait_until((product.workspace / "pid").exists)
        process.send_signal(number)
        out = process.communicate(timeout=10)[0]
    assert process.returncode == 5 and b"[Stopped] interrupted\n\nSession saved" in out
    assert not is_running(int((product.workspace / "pid").read_text()))


def test_h1_a_silent_pipe_does_not_hang_a_given_task(product, server):
    server.script.append(Say("ok"))
    with product.start("run", "go", stdin=subprocess.PIPE) as process:
        assert process.wait(20) == 0


@pytest.mark.parametrize("arguments", [[], ["-"], ["  "]])
def test_h1_the_task_comes_from_stdin_when_asked_for(product, server, arguments):
    server.script.append(Say("ok"))
    assert product.command("run", *arguments, stdin="\ufeff/usr/bin/é\r\nfails\r\n").code == 0
    assert server.requests[0].said == ["/usr/bin/é\nfails"]


def test_h3_lines_are_flushed_and_a_closed_pipe_is_quiet(product, server):
    go_on = threading.Event()
    server.script += [Raw([go_on, *chat(Say("a", [("list", {})]))]), Say("b")]
    with product.start("run", "--format", "json", "go") as process:
        assert process.stdout.readline().startswith(b'{"type":"step_start"')
        process.stdout.close()
        go_on.set()
        assert (process.stderr.read(), process.wait(10)) == (b"", 5)


def test_h3_a_non_blocking_pipe_gets_every_line(product, server):
    server.script.append(Say("x" * 300_000, step=50_000))
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with product.start("run", "--format", "json", "go", stdout=writer) as process, open(reader, "rb") as pipe:
        os.close(writer)
        assert ([len(line) > 300_000 for line in pipe], process.wait(10)) == ([False, True, False, False], 0)


def test_output_that_cannot_be_written_or_is_never_read_is_not_success(product, server):
    server.script += [Say("x" * 300_000, step=50_000)] * 2
    with product.start("run", "go") as process:
        process.stdout.read(1)
        process.terminate()
        assert process.wait(10) == 5
    with open("/dev/full", "wb") as full, product.start("run", "go", stdout=full) as process:
        assert b"No space left" in process.stderr.read() and process.wait(10) == 5


def test_h4_only_sh_and_no_home(product, server):
    product.env = {"PATH": str(product.user), "HOME": os.devnull, "LC_ALL": "C"}
    product.env |= {
        "CRYSTAL_BASE_URL": server.url("anthropic"),
        "CRYSTAL_PROTOCOL": "anthropic",
        "CRYSTAL_MODEL": "m",
    }
    script = [
        call("bash", command="echo ✓ > f"),
        call("bash", command=":"),
        call("grep", pattern="✓+"),
        Say("✓"),
    ]
    outcome = product.run(*script, flags=[*FULL, "--workspace-trust", "off"])
    assert (outcome.code, outcome.of("tool_use")[2]["output"]) == (0, "f:1:✓"), outcome
    assert outcome.err.count("Nothing is saved") == outcome.out.count("no bash") == 1
    assert outcome.records[-1]["text"].startswith("Session not saved")


def test_h4_as_pid_1_and_as_a_user_without_a_name(product, server):
    wrapper = ["unshare", "--map-user=54321", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    server.script += [call("bash", command="echo $PPID $(id -u)"), Say("ok")]
    del product.env["HOME"]
    command = [*wrapper, CRYSTAL, "run", *FULL, "--home", str(product.home), "go"]
    done = subprocess.run(command, env=product.env, cwd=product.workspace, capture_output=True, text=True)
    assert (done.returncode, server.requests[1].results) == (0, ["exit 0\n2 54321\n"]), done.stderr


def test_text_from_a_model_or_tool_is_never_an_escape_sequence(product, server):
    hostile = "a\x1b[2Jb\x1b]52;c;eA==\x07c\x9b1m\x08d"
    product.write("f", hostile)
    for flags in ([], ["--format", "json"]):
        server.script += [Say(hostile, [("read", {"path": "f"}), (hostile, {})]), Say("ok")]
        outcome = product.command("run", *flags, "go")
        assert outcome.code == 0 and outcome.out.replace("\n", "").isprintable()
    assert outcome.of("text")[0]["text"] == hostile


def test_trust(product, server):
    product.configure(workspaceTrust=False)
    product.save("trusted.json", {"directories": ["."]})
    refused = product.run()
    assert (refused.code, refused.out, server.requests) == (4, "", []) and "--workspace-trust" in refused.err
    for check in ("off", "restricted"):
        assert product.run(Say("ok"), flags=["--workspace-trust", check]).code == 0
    product.save("trusted.json", {"directories": [f"{product.workspace}/"]})
    product.write(".git/HEAD", "")
    assert product.run(Say("ok"), flags=["-w", str(product.write("sub/f", "").parent)]).code == 0


def test_flags_alone_send_no_stored_key_and_save_no_preference(product, server):
    shutil.rmtree(product.home)
    product.env |= {"OPENAI_API_KEY": "for-openai", "CUSTOM_API_KEY": "for-another"}
    flags = ["--base-url", server.url("openai"), "-m", "any", "--workspace-trust", "off", *FULL]
    assert product.run(Say("ok"), flags=[*flags, "-p", "openai"]).code == 0
    product.env["CRYSTAL_API_KEY"] = "meant"
    assert product.run(Say("ok"), flags=flags).code == 0
    assert [request.headers.get("authorization") for request in server.requests] == [None, "Bearer meant"]
    assert product.load("config.json") == {
        "provider": "deepseek",
        "model": "deepseek-flash",
        "approval": "default",
    }


def test_the_frozen_script_replays_and_is_labelled(product):
    flags = ["--protocol", "script", "--base-url", str(ROOT / "fixtures/script-1.json"), "--approval", "edit"]
    outcome = product.run(flags=flags)
    assert outcome.of("text")[-1]["text"] == "Wrote hello.txt." and "Scripted" in outcome.err
    assert (product.workspace / "hello.txt").read_text() == "hello\n"


def test_the_demo_needs_nothing_and_leaves_nothing(product):
    shutil.rmtree(product.home)
    product.env["TMPDIR"] = str(product.user)
    outcome = product.command("demo")
    assert outcome.code == 0 and "scripted" in outcome.out
    assert re.search(r"FAILED \(failures=1\).*\[Edit\] stats.py.*Ran 2 tests.*OK", outcome.out, re.S)
    assert os.listdir(product.user) == os.listdir(product.workspace) == []
