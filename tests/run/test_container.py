"""`crystal run` as process 1 of a root file system that has only Python, the product and `sh`."""

import os
import signal
import subprocess

import pytest

from tests.support.container import UID, Container, children, obstacle
from tests.support.dialects import Say, call
from tests.support.product import Outcome, wait_until
from tests.support.server import HANG

READ_ONLY_HOME = {"HOME": "/home/nobody"}
SURROUNDINGS = """
import errno, os, pwd
print(os.getuid(), len(pwd.getpwall()), *sorted(os.listdir("/bin")), os.environ["LC_ALL"])
try:
    os.mkdir("/home/nobody/x")
except OSError as error:
    print(errno.errorcode[error.errno])
"""
# A process that has ended answers signal 0 until it is collected.
ORPHANS = """
import os, subprocess, time
script = "(while kill -0 $$; do :; done) >/dev/null 2>&1 & echo $!"
left = [int(subprocess.check_output(["sh", "-c", script], start_new_session=n % 2)) for n in range(20)]
deadline = time.monotonic() + 10
while left and time.monotonic() < deadline:
    try:
        os.kill(left[-1], 0)
    except ProcessLookupError:
        left.pop()
print(len(left), "left")
"""
TIDY = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(open("tidied", "w").close()))
open("started", "w").close()
time.sleep(60)
"""


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    if reason := obstacle(root):
        pytest.skip(reason)
    return Container(root)


@pytest.fixture
def start(container, product, server):
    def started(*script, task="do it", variables=READ_ONLY_HOME, **options):
        server.script[:] = script
        flags = ["--format=json", "--approval=full", "--workspace-trust=restricted"]
        model = {"CRYSTAL_BASE_URL": server.url("openai"), "CRYSTAL_MODEL": "m"}
        return container.start(product.workspace, ["run", *flags, task], model | variables, **options)

    return started


def finish(process):
    out, err = process.communicate(timeout=30)
    assert b"Traceback" not in err and b"Internal error" not in out + err, (out, err)
    return Outcome(process.returncode, out.decode(), err.decode())


@pytest.mark.parametrize(("variables", "proc"), [(READ_ONLY_HOME, True), ({}, False)], ids=["home", "less"])
def test_a_task_is_finished(start, product, server, variables, proc):
    path = product.write("größe.py", "print('größe', 2 - 3)\n")
    product.write("surroundings.py", SURROUNDINGS)
    script = [
        Say(calls=[("glob", {"pattern": "gr*.py"}), ("grep", {"pattern": "grö+ße"})]),
        call("read", path="größe.py"),
        call("edit", path="größe.py", old_string="2 - 3", new_string="2 + 3"),
        call("bash", command="python größe.py && python surroundings.py"),
        Say("Größe ✓"),
    ]
    with start(*script, task="fix größe.py", variables=variables, proc=proc) as process:
        outcome = finish(process)
    assert (outcome.code, outcome.of("text")[-1]["text"]) == (0, "Größe ✓"), outcome
    found, matched, _, _, ran = server.requests[-1].results
    assert "größe.py" in found and "größe.py" in matched and "fix größe.py" in server.requests[0].said[-1]
    assert f"größe 5\n{UID} 0 crystal python sh POSIX\nEROFS" in ran
    assert path.read_text() == "print('größe', 2 + 3)\n"
    assert "not saved" in outcome.records[-1]["text"], outcome


def test_orphans_are_collected_and_no_exit_code_is_lost(start, product, server):
    product.write("orphans.py", ORPHANS)
    exits = [("bash", {"command": f": & : & exit {code}"}) for code in range(1, 21)]
    with start(call("bash", command="python orphans.py"), Say(calls=exits), Say("Done.")) as process:
        assert finish(process).code == 0
    orphans, *results = server.requests[-1].results
    assert orphans.splitlines()[-1] == "0 left"
    assert [f"exit {code}" in result for code, result in enumerate(results, 1)] == [True] * 20


@pytest.mark.parametrize("proc", [True, False], ids=["proc", "no proc"])
def test_sigterm_lets_the_command_tidy_up_and_saves(start, product, proc):
    product.write("tidy.py", TIDY)
    volume = {"CRYSTAL_HOME": "/work/.data"}
    with start(call("bash", command="python tidy.py; :"), variables=volume, proc=proc) as process:
        wait_until((product.workspace / "started").exists)
        os.kill(*children(process.pid), signal.SIGTERM)
        outcome = finish(process)
    assert (outcome.code, outcome.of("stopped")[0]["status"]) == (5, "interrupted"), outcome
    assert (product.workspace / "tidied").exists()
    assert "tidy.py" in (product.workspace / f".data/sessions/{outcome.session}.jsonl").read_text()


def test_sigterm_is_heard_before_the_turn(start):
    with start(task="-", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"x" * (1 << 18))  # More than a pipe holds, so it is now being read.
        os.kill(*children(process.pid), signal.SIGTERM)
        assert process.wait(10) == 128 + signal.SIGTERM


def test_a_killed_worker_ends_the_container_with_its_signal(start, server):
    with start(HANG) as process:
        assert server.hanging.wait(15)
        os.kill(*children(*children(process.pid)), signal.SIGKILL)
        assert finish(process).code == 128 + signal.SIGKILL
