"""Model and user hear what the sandbox refused, and no reading line fails for being confined."""

import shutil
import socket
import subprocess
import sys

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import ToolApproved
from crystalcode.engine.shell.sandbox import probe
from tests.engine.shell.sandbox.marks import GIT, needs_git, needs_namespaces, needs_sandbox
from tests.support.product import wait_until


@pytest.fixture
def opened(open_agent):
    return lambda approval="full", level="workspace": open_agent(
        overrides={Settings.approval: approval, Settings.sandbox: level}
    )


CACHE = "refused writing {user}/.cache/tool", "/access add {user}/.cache write"
NETWORK = "refused the network", "/sandbox network on"
CLOSED = "{user}/.aws/credentials, which holds credentials", "run it yourself with !"
SOCKET = "{user}/s, the socket of a service", "run it yourself with !"
REFUSALS = {
    "mkdir ~/.cache/tool": CACHE,
    "echo x > ~/.cache/tool": CACHE,
    "touch ../user/.cache/tool 2>&1 | tail -1": CACHE,
    "{python} -c \"open('{user}/.cache/tool', 'w')\"": CACHE,
    "echo \"Error: EACCES: permission denied, mkdir '{user}/.cache/tool'\"; false": CACHE,
    "echo 'go: mkdir {user}/.cache/tool: permission denied'; false": CACHE,
    "touch ~/top": ("refused writing {user}/top", "run it yourself with !"),
    "touch /var/tmp/refused-by-the-sandbox": ("Temporary files go in $TMPDIR", "/access add /var/tmp write"),
    "cat ~/.aws/credentials": CLOSED,
    "echo 'permission denied while trying to connect to unix://{user}/s: Get'; false": SOCKET,
    "echo 'curl: (6) Could not resolve host: example.invalid'; false": NETWORK,
    "echo 'Error: getaddrinfo EAI_AGAIN example.invalid'; false": NETWORK,
}


@needs_sandbox
@pytest.mark.parametrize("command", REFUSALS)
def test_both_are_told_which_and_the_way_out(product, opened, monkeypatch, command):
    for folder in (".cache", ".aws"):
        (product.user / folder).mkdir()
    (product.user / ".aws/credentials").write_text("key")
    monkeypatch.chdir(product.user)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("s")
    agent, names = opened(), {"user": product.user, "python": sys.executable}
    what, way_out = (text.format(**names) for text in REFUSALS[command])
    said = [agent.call("bash", command=":; " + command.format(**names)).text for _ in range(2)]
    assert all(what in text for text in said) and agent.notes.count(what) == 1 and way_out in agent.notes
    assert ("outsideSandbox" in said[0]) == (REFUSALS[command] != CLOSED)


@needs_sandbox
@pytest.mark.parametrize(
    "command",
    [
        "touch s.sh; ./s.sh",
        "false",
        "echo 'Permission denied'; :",
        "cat log | tail",
        "cat log missing",
        "echo 'npm error Could not resolve dependency:'; exit 1",
        "echo 'GET /api/users: 403 permission denied'; exit 1",
        "~/f",
        ": ; echo Connection refused",
    ],
)
def test_other_failures_are_not_blamed_on_it(product, opened, command):
    (product.user / "f").touch()
    product.write("log", f"app: cannot open '{product.user}/f': Permission denied\n")
    agent = opened()
    assert "sandbox" not in agent.call("bash", command=command).text.lower() + agent.notes
    assert len(agent.of(ToolApproved)) == 1


@needs_namespaces
def test_a_task_that_wanted_the_users_service_is_explained(opened):
    with socket.create_server(("127.0.0.1", 0)) as service:
        agent = opened()
        task = agent.succeeds(
            "bash_start", command=f": > /dev/tcp/127.0.0.1/{service.getsockname()[1]}"
        ).split()[-1]
        wait_until(lambda: agent.session.shell.tasks[task].state == "exited")
    for tool in ("bash_status", "bash_logs"):
        assert "only the servers that were started in it" in agent.succeeds(tool, taskId=task)


def install(product, monkeypatch, program, on_path, settings):
    """A `git` that needs a file of its installation."""
    for name in (program, on_path, settings):
        (product.user / name).parent.mkdir(parents=True, exist_ok=True)
    (product.user / settings).write_text("its settings")
    (product.user / program).write_text(f"#!/bin/sh\ncat {product.user / settings}\n")
    (product.user / program).chmod(0o755)
    if on_path != program:
        (product.user / on_path).symlink_to(product.user / program)
    monkeypatch.setenv("PATH", f"{(product.user / on_path).parent}:/usr/bin:/bin")


@needs_sandbox
@pytest.mark.parametrize(
    "program, on_path, settings",
    [
        ("miniforge3/bin/git", "miniforge3/bin/git", "miniforge3/etc/gitconfig"),
        ("brew/Cellar/git/2/bin/git", "bin/git", "brew/Cellar/git/2/share/x"),
        ("brew/Cellar/git/2/bin/git", "brew/bin/git", "brew/etc/gitconfig"),
        (".asdf/shims/git", ".asdf/shims/git", ".asdf/installs/git/x"),
    ],
)
def test_a_reader_can_read_its_own_installation(product, opened, monkeypatch, program, on_path, settings):
    install(product, monkeypatch, program, on_path, settings)
    assert "its settings" in opened("default", "off").succeeds("bash", command="git status")


@needs_sandbox
@pytest.mark.parametrize("command", ["git status", "git log | head"])
@pytest.mark.parametrize(
    "approval, level, cards", [("full", "off", 0), ("edit", "workspace", 0), ("default", "off", 1)]
)
def test_a_reader_that_needs_more_runs_again_as_any_command(
    product, opened, monkeypatch, command, approval, level, cards
):
    install(product, monkeypatch, "bin/git", "bin/git", "in-the-home")
    agent = opened(approval, level)
    agent.decisions = ["once"]
    assert agent.succeeds("bash", command=command) == "exit 0\nits settings" and len(agent.proposals) == cards


@needs_sandbox
@needs_git
def test_git_reads_objects_that_are_borrowed(product, opened):
    script = f"git init -q ~/o && {GIT} -C ~/o commit -q --allow-empty -m one && git clone -q --shared ~/o ."
    subprocess.run(script, shell=True, cwd=product.workspace, env=product.env, check=True)
    assert opened("full", "off").succeeds("bash", command="git log --format=%s") == "exit 0\none\n"


@needs_sandbox
def test_a_reader_that_meets_a_closed_path_does_not_run_again(product, opened):
    product.write(".ssh/id", "private")
    said = opened("full", "off").fails("bash", command="grep -r priv .")
    assert "holds credentials" in said and "private" not in said


UNASKED = [
    "ls -la",
    "cat a | head -5",
    "cd . && wc -l a",
    "grep -in -A 2 x a",
    "find . -name '*.py' -type f",
    "sed -n 1p a",
]
ASKED = [
    "git status",
    "grep -r x .",
    "rg x",
    "ls --hide=a",
    "sort -S 1 a",
    "diff . .",
    "find . -printf x",
    "cat /etc/passwd",
]


@pytest.fixture
def no_landlock(monkeypatch):
    monkeypatch.setattr(probe, "support", lambda: probe.Support(0, "it needs Linux, and this is Darwin"))


def test_with_no_sandbox_only_the_plainest_readers_run_unasked(product, opened, no_landlock):
    product.write("a", "x\n")
    agent = opened("default", "off")
    assert [line for line in UNASKED + ASKED if agent.call("bash", command=line).ok] == UNASKED
    assert [proposal.summary for proposal in agent.proposals] == ASKED


@pytest.mark.parametrize("name", ["ls", "bash"])
def test_with_no_sandbox_a_reader_in_the_workspace_asks(product, opened, no_landlock, monkeypatch, name):
    (product.workspace / "bin").mkdir()
    shutil.copy("/bin/sh", product.workspace / "bin" / name)
    monkeypatch.setenv("PATH", f"{product.workspace}/bin:/usr/bin:/bin")
    assert "declined" in opened("default", "off").fails("bash", command="ls")
