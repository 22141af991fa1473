"""What people do all day, with the sandbox on: servers, commits in any layout, and the network."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from tempfile import TemporaryDirectory

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.sandbox import probe
from tests.engine.shell.sandbox.marks import GIT, needs_git, needs_namespaces, needs_sandbox
from tests.support.dialects import Say
from tests.support.kernels import UNSHARE, refusing
from tests.support.product import CRYSTAL, ROOT, is_running, wait_until

pytestmark = needs_sandbox
COMMIT = f"echo 2 > g && git add g && {GIT} commit -qm two"


@pytest.fixture
def opened(open_agent):
    def open_with(approval="full", level="workspace", network=False):
        chosen = {Settings.approval: approval, Settings.sandbox: level, Settings.sandbox_network: network}
        return open_agent(overrides=chosen)

    return open_with


@pytest.fixture
def service():
    """The port of one of the user's own services."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def python(code):
    return f'{sys.executable} -c "{code}"'


def fetched(port):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/page", timeout=10
        ) as reply:
            return reply.read()
    except OSError:
        return None


@needs_namespaces
def test_multiprocessing_and_terminals_work(opened):
    pool = "import multiprocessing as m; print(m.get_context('fork').Pool(2).map(abs, [-4, -2]))"
    agent = opened()
    assert "[4, 2]" in agent.succeeds("bash", command=python(pool))
    with open(os.openpty()[0], "rb", 0):  # The user has a terminal open.
        assert agent.succeeds("bash", command=": ; ls /dev/pts") == "exit 0\nptmx\n"
    assert "namespaces, Landlock" in agent.command("/sandbox")


@needs_namespaces
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_server_is_reached_only_after_a_card_that_names_its_port(product, opened, address):
    if address == "::1" and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("needs IPv6")
    product.write("page", content := "x" * 3_000_000)
    agent, port = opened(), free_port()
    serve = {"command": f"{sys.executable} -m http.server -b {address} {port}", "port": port}
    assert "declined" in agent.fails("bash_start", **serve)
    assert f"localhost:{port}" in agent.proposals[0].summary
    agent.decisions = ["always"]
    task = agent.succeeds("bash_start", **serve).split()[2]
    assert wait_until(lambda: fetched(port)) == content.encode()
    agent.succeeds("bash_stop", taskId=task)
    socket.create_server(("127.0.0.1", port)).close()
    assert "declined" in agent.fails("bash_start", **serve)  # It is never remembered.


@needs_namespaces
def test_a_server_with_no_card_is_the_sandboxs_alone(product, opened):
    agent, port = opened(), free_port()
    agent.succeeds("bash_start", command=f"{sys.executable} -m http.server -b 127.0.0.1 {port}")
    agent.succeeds("bash", command=f"until : > /dev/tcp/127.0.0.1/{port}; do sleep .02; done 2> /dev/null")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@needs_namespaces
def test_a_port_that_the_user_holds_starts_nothing(product, opened, service):
    agent = opened()
    agent.decisions = ["once"]
    assert "already in use" in agent.fails("bash_start", command="touch ran", port=service)
    assert not (product.workspace / "ran").exists()


def test_with_no_namespaces_a_server_gets_the_network_and_the_card_says_so(product, opened, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/python")
    product.write("page", "hello")
    agent, port = opened(), free_port()
    agent.decisions = ["once"]
    python = os.path.realpath("/proc/self/exe")
    agent.succeeds("bash_start", command=f"touch ~/x; {python} -m http.server -b 127.0.0.1 {port}", port=port)
    assert (
        f"localhost:{port}" in (reason := agent.proposals[0].assessment.reason) and "whole network" in reason
    )
    assert wait_until(lambda: fetched(port)) == b"hello" and not (product.user / "x").exists()
    assert "Missing a loopback, pseudo-terminals and shared memory, because" in agent.command("/sandbox")


def test_a_kernel_that_refuses_namespaces_keeps_the_rest(product, service):
    def run(*words):
        command = [*refusing(UNSHARE, errno.EPERM), CRYSTAL, *words]
        return subprocess.run(command, env=product.env, cwd=product.workspace, capture_output=True, text=True)

    listen = python("import socket; socket.create_server(('127.0.0.1', 0))")
    commands = "touch a ~/b", f": > /dev/tcp/127.0.0.1/{service}", listen, python("import os; os.openpty()")
    product.server.script[:] = Say(calls=[("bash", {"command": each}) for each in commands]), Say("ok")
    done = run("run", "--sandbox", "workspace", "--approval", "full", "--format", "json", "go")
    said = [
        each["output"] for each in map(json.loads, done.stdout.splitlines()) if each["type"] == "tool_use"
    ]
    assert (product.workspace / "a").exists() and not (product.user / "b").exists()
    assert ["does not allow user namespaces" in each for each in said] == [False, True, True, True]
    assert "does not allow user namespaces" in run("doctor").stdout


@needs_namespaces
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_session_leaves_no_helper_and_no_command(product, ending):
    command = "setsid sh -c 'trap \"\" TERM; echo $$ > stray; exec sleep 60' & echo $PPID $$ > ids; sleep 60"
    product.server.script[:] = [Say(calls=[("bash", {"command": command})])]
    words = [CRYSTAL, "run", "--sandbox", "workspace", "--approval", "full", "go"]
    files = [product.workspace / name for name in ("ids", "stray")]
    with subprocess.Popen(words, env=product.env, cwd=product.workspace, stdin=subprocess.DEVNULL) as session:
        wait_until(lambda: all(file.exists() and file.read_text() for file in files))
        pids = [int(pid) for file in files for pid in file.read_text().split()]
        assert session.pid not in pids and all(map(is_running, pids))
        session.send_signal(ending)
    wait_until(lambda: not any(map(is_running, pids)))


@needs_namespaces
def test_a_killed_helper_is_replaced_and_its_commands_end(opened):
    agent = opened()
    task = agent.session.shell.tasks[agent.succeeds("bash_start", command="sleep 60").split()[-1]]
    helper = int(agent.succeeds("bash", command="echo $PPID").split()[-1])
    os.kill(helper, signal.SIGKILL)
    wait_until(lambda: task.state == "exited" and not is_running(task.process.child.pid))
    assert int(agent.succeeds("bash", command="echo $PPID").split()[-1]) not in (helper, os.getpid())
    assert agent.fails("bash", command="kill -9 $$") == "exit 137\n"
    assert "Write it to a file" in agent.fails("bash", command=": " + "x" * 200_000)


@needs_namespaces
def test_a_workspace_in_shared_memory_is_not_hidden(product, opened):
    with TemporaryDirectory(dir="/dev/shm") as folder:
        agent = opened()
        agent.command(f"/access add {folder} write")
        agent.succeeds("bash", command=f"touch {folder}/made")
        assert os.listdir(folder) == ["made"]


def test_the_network_switch_lasts_like_any_loosening(product, opened, service):
    agent, connect = opened(), f": > /dev/tcp/127.0.0.1/{service}"
    assert "/sandbox network on" in agent.fails("bash", command=connect)
    assert "For this session" in agent.command("/sandbox network on")
    agent.succeeds("bash", command=connect)
    assert "refused writing" in agent.fails("bash", command="touch ~/made")
    assert "sandboxNetwork" not in product.load("config.json")
    assert "Saved for this project" in agent.command("/sandbox network on project")
    assert product.load("projects.json")["projects"][0]["sandboxNetwork"] is True
    agent.command("/sandbox network off")
    agent.fails("bash", command=connect)
    assert product.load("projects.json")["projects"][0]["sandboxNetwork"] is False


@pytest.mark.parametrize("flags, saved", [(("--sandbox-network", "on"), False), ((), True)])
def test_the_flag_and_the_setting_open_the_network(product, service, flags, saved):
    product.configure(sandbox="workspace", sandboxNetwork=saved)
    command = f": > /dev/tcp/127.0.0.1/{service} && touch reached; touch ~/made"
    product.server.script[:] = Say(calls=[("bash", {"command": command})]), Say("ok")
    product.command("run", "--approval", "full", *flags, "go")
    assert (product.workspace / "reached").exists() and not (product.user / "made").exists()


@pytest.mark.parametrize("network", [False, True])
def test_a_grant_from_a_closed_network_does_not_hold_in_an_open_one(product, opened, network):
    saved = (ROOT / "fixtures/permissions-3.json").read_text()
    product.save("permissions.json", saved.replace('"/src/shop"', json.dumps(str(product.workspace))))
    agent = opened("default", network=network)
    assert agent.call("bash", command="touch open").ok
    assert agent.call("bash", command="touch closed").ok != network


@pytest.mark.parametrize("approval", ["default", "edit", "review", "full"])
def test_a_sandbox_that_cannot_be_had_puts_a_card_before_every_command(
    product, opened, monkeypatch, approval
):
    agent = opened(approval)
    monkeypatch.setattr(probe, "support", lambda: probe.Support(0, "it needs Linux"))
    for tool, command in (("bash", "ls"), ("bash", "touch a"), ("bash_start", "touch a")):
        assert "declined" in agent.fails(tool, command=command)
        assert "cannot be had: it needs Linux" in agent.proposals.pop().assessment.reason
    assert "all ask first" in agent.command("/sandbox")


ORIGIN = f"git init -q origin && {GIT} -C origin commit -q --allow-empty -m one"
BARE = f"{ORIGIN} && git clone -q --bare origin r.git"
# How it is made, the workspace, and the directory with the hooks.
LAYOUTS = {
    "below the root": (f"{ORIGIN} && mkdir origin/sub", "origin/sub", "origin/.git"),
    "linked": (f"{ORIGIN} && git -C origin worktree add -q ../tree", "tree", "origin/.git"),
    "below a linked root": (
        f"{ORIGIN} && git -C origin worktree add -q ../tree && mkdir tree/sub",
        "tree/sub",
        "origin/.git",
    ),
    "of a bare repository": (f"{BARE} && git -C r.git worktree add -q ../tree", "tree", "r.git"),
    "inside a bare repository": (
        f"{BARE} && git -C r.git worktree add -q tree && git -C r.git worktree add -q other",
        "r.git/tree",
        "r.git",
    ),
    "submodule": (
        f"{ORIGIN} && git init -q top && "
        "git -C top -c protocol.file.allow=always submodule -q add ../origin s",
        "top/s",
        "top/.git/modules/s",
    ),
}


def arranged(product, script, workspace):
    top = product.workspace
    subprocess.run(script, shell=True, cwd=top, env=product.env, check=True)
    product.workspace = top / workspace
    product.configure(workspaceTrust=False)
    return top


@needs_git
@pytest.mark.parametrize("layout", LAYOUTS)
def test_commits_work_and_hooks_and_configuration_stay_guarded(product, opened, layout):
    script, workspace, common = LAYOUTS[layout]
    top, agent = arranged(product, script, workspace), opened()
    assert agent.succeeds("bash", command=f"{COMMIT} && git log --format=%s").endswith("two\none\n")
    assert not agent.proposals
    config, hook = (top / common / "config").read_bytes(), top / common / "hooks/pre-commit"
    agent.call("bash", command=f"echo x > {hook}; echo '[alias]' >> {top / common}/config")
    assert not hook.exists() and (top / common / "config").read_bytes() == config and agent.proposals
    agent.call("bash", command=f"rm -f .git {top / common}/HEAD; echo x > {hook}")
    assert not hook.exists()
    for other in {top / "origin", top / "r.git/other", top / "top"}:
        agent.fails("bash", command=f"touch {other}/beside")


@needs_git
def test_hooks_that_a_repository_above_keeps_in_the_workspace_are_guarded(product, opened):
    arranged(
        product,
        f"{ORIGIN} && mkdir -p origin/sub/h && git -C origin config core.hooksPath sub/h",
        "origin/sub",
    )
    opened().call("bash", command="echo x > h/pre-commit")
    assert not (product.workspace / "h/pre-commit").exists()


CLAIMS = {
    "a pointer": "echo 'gitdir: ../origin/.git' > tree/.git",
    "a link": "ln -s ../origin/.git tree/.git",
    "another tree's directory": "git -C origin worktree add -q ../real && cp real/.git tree/.git",
    "a directory of its own": "mkdir tree/.git; cp origin/.git/HEAD tree/.git; cd tree/.git; "
    "echo $PWD > gitdir; echo ../../origin/.git > commondir",
}


@needs_git
@pytest.mark.parametrize("claim", CLAIMS)
def test_a_folder_that_only_claims_a_repository_cannot_write_it(product, opened, claim):
    top = arranged(product, f"{ORIGIN} && mkdir tree && {CLAIMS[claim]}", "tree")
    opened().fails("bash", command=f"touch {top}/origin/.git/refs/made")


@needs_git
def test_removing_a_repository_does_not_open_the_one_around_it(product, opened):
    top, agent = arranged(product, f"{ORIGIN} && git init -q origin/inner", "origin/inner"), opened()
    agent.succeeds("bash", command="rm -r .git")
    agent.fails("bash", command=f"touch {top}/origin/.git/refs/made")


@needs_git
@pytest.mark.parametrize("layout", ["linked", "of a bare repository", "submodule"])
def test_removing_the_pointer_hides_no_removed_hook(product, opened, layout):
    script, workspace, common = LAYOUTS[layout]
    folder = arranged(product, f"{script} && echo x > {common}/hooks/pre-commit", workspace) / common
    opened().call("bash", command=f"rm .git {folder}/hooks/pre-commit {folder}/config")
    assert (folder / "hooks/pre-commit").exists() and (folder / "config").exists()


@needs_git
def test_the_users_work_in_other_trees_stands_while_a_task_runs(product, opened):
    top, agent = arranged(product, *LAYOUTS["linked"][:2]), opened()
    agent.succeeds("bash_start", command="sleep 20")
    for words in ("worktree add -q ../second", "branch --track new second", "worktree remove ../second"):
        subprocess.run(["git", *words.split()], cwd=top / "origin", check=True, capture_output=True)
        agent.succeeds("bash", command="touch a")
    assert not agent.proposals and "Took back" not in agent.notes
    agent.call(
        "bash", command=f"printf '[branch \"a\"]\\n[core]\\n\\tpager = x\\n' >> {top}/origin/.git/config"
    )
    assert agent.proposals


@needs_git
def test_from_below_the_root_a_checkout_is_never_half_done(product, opened):
    other = f"git checkout -qb other && touch top && git add top && {GIT} commit -qm top && git checkout -q -"
    top, agent = arranged(product, f"{ORIGIN} && cd origin && mkdir sub && {other}", "origin/sub"), opened()
    assert f"/access add {top}/origin write" in agent.fails("bash", command="git checkout other")
    agent.succeeds(
        "bash", command=f"git checkout -b mine && {GIT} commit --allow-empty -m 'a merge of sorts'"
    )
    agent.command(f"/access add {top}/origin write")
    agent.succeeds("bash", command="git checkout other")
    assert (top / "origin/top").exists()


@needs_namespaces
def test_a_port_is_free_as_soon_as_its_server_has_ended(opened):
    agent, port = opened(), free_port()
    for _ in range(2):
        agent.decisions = ["once"]
        task = agent.succeeds("bash_start", command="sleep 0.05", port=port).split()[2]
        agent.succeeds("bash_status", taskId=task, wait=10)
