"""Standard input beside a task: whose it is depends on the processes around the run."""

import os
import socket
import subprocess
import sys

import pytest

from tests.support.dialects import Say
from tests.support.product import CRYSTAL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It takes /proc to tell.")
RUN = f"{CRYSTAL} run Review"


@pytest.fixture
def shell(product, server):
    server.otherwise = Say("ok")
    product.write("diff", " +KIWI\n")
    product.write("list", "one\ntwo\n")
    product.write("wrapper.sh", f"{RUN}\nexit\n")
    product.write("loop.sh", f'while read -r x; do {CRYSTAL} run "$x"; done\n')
    product.write("parent.py", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))")

    def run(line, program="bash"):
        how = {"env": product.env, "cwd": product.workspace, "stdin": subprocess.DEVNULL, "timeout": 30}
        return subprocess.run([program, "-c", f"{line}; exit"], capture_output=True, text=True, **how)

    return run


@pytest.mark.parametrize(
    ("program", "line"),
    [
        ("bash", f"cat diff | {RUN}"),
        ("sh", f"(sleep 1; cat diff) | {RUN}"),
        ("bash", f"(sleep 1; cat diff) | timeout 20 {RUN}"),
        ("bash", "cat diff | sh wrapper.sh"),
        ("bash", f"review() {{ {RUN}; true; }}; cat diff | review"),
        ("bash", f"{RUN} < diff"),
        ("sh", f"{RUN} < diff"),
        ("bash", f"{RUN} <<< ' +KIWI'"),
        ("bash", f"echo one | while read x; do cat diff | {RUN}; done"),
        ("bash", f"cat diff | {sys.executable} parent.py {RUN} -"),
    ],
)
def test_input_that_is_ours_goes_with_the_task(shell, server, program, line):
    assert shell(line, program).returncode == 0
    assert server.requests[0].said == ["Review\n\nFrom standard input:\n```\n +KIWI\n```"]


@pytest.mark.parametrize(
    ("program", "line"),
    [
        ("bash", f'cat list | while read x; do {CRYSTAL} run "$x"; done'),
        ("bash", f'while read x; do out=$(timeout 20 {CRYSTAL} run "$x" | cat); done < <(cat list)'),
        ("sh", f'while read x; do {sys.executable} parent.py {CRYSTAL} run "$x"; done < list'),
        ("bash", "cat list | sh loop.sh"),
        ("bash", "cat list | bash -o pipefail loop.sh"),
        ("bash", f"printf '%s\\n' '{CRYSTAL} run one' '{CRYSTAL} run two' | bash"),
    ],
)
def test_a_loop_keeps_its_input(shell, server, program, line):
    assert shell(line, program).returncode == 0
    assert [request.said for request in server.requests] == [["one"], ["two"]]


def test_a_script_that_was_handed_a_silent_pipe_does_not_hang(product, shell, server):
    held, holder = os.pipe()
    with open(holder), open(held) as stdin:
        how = {"env": product.env, "cwd": product.workspace, "capture_output": True, "timeout": 30}
        done = subprocess.run(["sh", "wrapper.sh"], stdin=stdin, **how)
    assert done.returncode == 0 and server.requests[0].said == ["Review"]


def test_where_it_cannot_tell_nothing_is_sent(shell, server):
    done = shell(f"cat diff | {sys.executable} parent.py {RUN}")
    assert done.returncode == 1 and '"task" -' in done.stderr and "</dev/null" in done.stderr
    assert not server.requests


@pytest.mark.parametrize("kind", ["pipe", "socket"])
@pytest.mark.parametrize("data", [b"", b"KIWI"])
def test_a_parent_that_leaves_it_open(product, server, kind, data):
    server.otherwise = Say("ok")
    ours, its = socket.socketpair()
    with (
        ours,
        its,
        product.start("run", "Review", stdin=subprocess.PIPE if kind == "pipe" else its) as process,
    ):
        (process.stdin.raw.write if kind == "pipe" else ours.send)(data)
        assert process.wait(20) == (1 if data else 0)
    assert [request.said for request in server.requests] == ([] if data else [["Review"]])


def test_a_parent_that_feeds_it_more_than_a_pipe_holds(product, server):
    server.otherwise = Say("ok")
    assert product.command("run", "Review", stdin="word " * 30_000 + "KIWI").code == 0
    assert "KIWI" in server.requests[0].text
