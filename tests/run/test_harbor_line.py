"""The line with which the Harbor adapter runs the agent, in a real shell."""

import os
import signal
import subprocess
import sys

import pytest

from bench.harbor import shell_line
from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL
from tests.support.server import HANG


@pytest.fixture
def start(product, tmp_path):
    product.save("task.txt", "do it")
    product.save("credentials.json", {})
    command = [CRYSTAL, "run", "--approval", "full", "--format", "json"]
    line = shell_line.of(command, str(product.home), str(tmp_path))
    return lambda: subprocess.Popen(
        ["bash", "-c", line],
        env=product.env,
        cwd=product.workspace,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # However the tests were started.
    )


def test_the_agents_commands_can_be_interrupted(product, server, start):
    ask = f"{sys.executable} -c 'import signal; print(signal.getsignal(signal.SIGINT))'"
    server.script += [call("bash", command=ask), Say("Done.")]
    assert start().wait(30) == 0 and "default_int_handler" in server.requests[-1].results[0]
    assert server.requests[0].said == ["do it"] and not (product.home / "credentials.json").exists()


def test_the_noted_process_is_the_agent(product, server, start):
    server.script += [HANG]
    with start() as shell:
        assert server.hanging.wait(30)
        os.kill(int((product.home / "pid").read_text()), signal.SIGTERM)
        assert shell.wait(30) == 5 and not (product.home / "credentials.json").exists()
