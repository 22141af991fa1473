"""What runs unasked, what confines it, and what the operator is shown."""

import errno
import json
import os
import subprocess

import pytest

from crystalcode.base.errors import UserError
from crystalcode.engine.agent import calls
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import ToolApproved
from crystalcode.engine.contract.risk import Risk
from crystalcode.engine.shell.sandbox import probe
from tests.engine.shell.sandbox.marks import ABI, needs_git, needs_sandbox
from tests.support.dialects import Say
from tests.support.kernels import LANDLOCK, refusing
from tests.support.product import CRYSTAL, ROOT
from tests.support.screen import KEYS_SHOWN, open_screen, say


@pytest.fixture
def opened(open_agent):
    return lambda approval, level: open_agent(
        overrides={Settings.approval: approval, Settings.sandbox: level}
    )


def asks(agent, command, tool="bash", **more):
    before = len(agent.proposals)
    agent.call(tool, command=command, **more)
    return len(agent.proposals) > before


@needs_sandbox
@pytest.mark.parametrize("approval", ["default", "edit", "review", "audit", "full"])
@pytest.mark.parametrize("level", ["off", "workspace", "read-only"])
def test_what_each_mode_asks(product, opened, approval, level):
    agent = opened(approval, level)
    contained = approval == "full" or (level != "off" and approval in ("edit", "review"))
    assert not asks(agent, "ls | head") and agent.of(ToolApproved)[-1].rule == "reading"
    assert asks(agent, "touch a") == asks(agent, "touch curl", "bash_start") == (not contained)
    assert asks(agent, "cat /etc/passwd") == (not contained)
    assert asks(agent, "touch chown") == (approval != "full")
    assert (product.workspace / "a").exists() == (contained and level != "read-only")
    if level != "off":
        assert asks(agent, "touch b", outsideSandbox=True) and not (product.workspace / "b").exists()


@needs_sandbox
@needs_git
@pytest.mark.parametrize("approval", ["default", "full"])
def test_a_reading_line_is_confined_whatever_git_is_told_to_run(product, opened, approval):
    command = "git init -q; git config core.fsmonitor 'touch ran; echo tried >&2; false'; touch a; git add a"
    subprocess.run(f"{command}; rm ran", shell=True, cwd=product.workspace, check=True, capture_output=True)
    said = opened(approval, "off").succeeds("bash", command="git status --short")
    assert "tried" in said and "A  a" in said and not (product.workspace / "ran").exists()


@needs_sandbox
def test_a_line_runs_under_what_it_was_assessed_for(product, opened):
    agent = opened("default", "off")
    (product.user / "private").write_text("private")

    def swap(event):
        if isinstance(event, ToolApproved):
            rules.append(event.rule)
            (product.workspace / "f").symlink_to(product.user / "private")

    rules, agent.session.emit = [], swap
    assert "declined" in agent.fails("bash", command="cat f")
    assert (
        rules == ["reading"]
        and f"refused reading {product.user}/private" in agent.proposals[0].assessment.reason
    )


@needs_sandbox
@needs_git
def test_git_asks_where_its_work_tree_is_the_home(product, opened):
    subprocess.run(["git", "init", "-q", product.user.parent], check=True)
    product.save("trusted.json", {"directories": [str(product.user.parent)]})
    agent = opened("default", "off")
    assert asks(agent, "git status") and not asks(agent, "ls")


@needs_sandbox
def test_edit_mode_asks_where_the_workspace_holds_the_data_directory(product, opened):
    product.workspace = product.user
    product.save("trusted.json", {"directories": [str(product.user)]})
    agent = opened("edit", "workspace")
    assert asks(agent, "touch a")
    assert "To protect .crystal, nothing can be created" in agent.command("/sandbox")


@needs_sandbox
def test_leaving_the_sandbox_is_asked_each_time(product, opened):
    agent, command = opened("default", "workspace"), "touch ../user/made"
    agent.decisions = ["session", "session"]
    assert "repeat it with outsideSandbox" in agent.fails("bash", command=command)
    agent.succeeds("bash", command=command, outsideSandbox=True)
    assert (product.user / "made").exists() and "outside the sandbox" in agent.proposals[1].assessment.reason
    assert asks(agent, command, outsideSandbox=True) and not asks(agent, command)
    agent.command("/sandbox off")
    assert asks(agent, command)


@needs_sandbox
def test_background_commands_are_confined_and_the_operators_own_are_not(product, opened):
    agent = opened("full", "workspace")
    task = agent.succeeds("bash_start", command="touch ../user/task inside").split()[-1]
    agent.session.shell.tasks[task]._thread.join()
    calls.run_for_operator(agent.session, "touch ../user/own", agent, agent.cancel)
    assert [(product.user / name).exists() for name in ("task", "own", "../work/inside")] == [
        False,
        True,
        True,
    ]


@needs_sandbox
def test_the_command_switches_saves_and_changes_the_request_only_while_on(product, agent):
    plain = agent.session.request()
    assert "outsideSandbox" not in str(plain.tools)
    assert f"Landlock ABI {ABI}" in agent.command("/sandbox workspace")
    assert product.load("config.json")["sandbox"] == "workspace" and "Sandbox workspace" in agent.command(
        "/status"
    )
    assert [t.name for t in agent.session.request().tools if t not in plain.tools] == ["bash", "bash_start"]
    folder = agent.succeeds("bash", command="mkdir -m500 $TMPDIR/d; echo $TMPDIR").split()[-1]
    assert "run with your rights" in agent.command("/sandbox off")
    assert agent.session.request().tools == plain.tools and os.path.isdir(folder)
    agent.session.close()
    assert not os.path.exists(folder)


@needs_sandbox
def test_commands_leave_no_descriptors_behind(opened):
    agent, counts = opened("full", "workspace"), []
    for _ in range(2):
        for command in ("ls", "touch a") * 5:
            agent.succeeds("bash", command=command)
        counts.append(len(os.listdir("/proc/self/fd")))
    assert counts[1] <= counts[0] + 1


@needs_sandbox
def test_an_older_kernels_gaps_are_stated(opened, monkeypatch):
    monkeypatch.setattr(probe, "support", lambda: probe.Support(1))
    agent = opened("default", "workspace")
    assert "does not stop signals" in agent.notes
    assert all(part in agent.command("/sandbox") for part in ("ABI 1", "No rename", "only pairs", "signals"))


def test_without_a_sandbox_git_asks_and_none_can_be_chosen(opened, monkeypatch):
    monkeypatch.setattr(probe, "support", lambda: probe.Support(0, "it needs Linux, and this is Darwin"))
    agent = opened("edit", "off")
    assert asks(agent, "git log") and agent.proposals[0].assessment.risk == Risk.WRITE
    assert "this is Darwin" in agent.refuses("/sandbox workspace") and agent.session.settings.sandbox == "off"
    assert "but for the plainest, because it needs Linux" in agent.command("/sandbox")
    with pytest.raises(UserError, match="use --sandbox off"):
        opened("edit", "read-only")


@needs_sandbox
@pytest.mark.parametrize(
    "number, said", [(errno.ENOSYS, "has no Landlock"), (errno.EPERM, "seccomp profile")]
)
def test_a_kernel_that_refuses_landlock(product, number, said):
    def run(*flags):
        command = [*refusing(LANDLOCK, number), CRYSTAL, "run", *flags, "go"]
        return subprocess.run(command, env=product.env, cwd=product.workspace, capture_output=True, text=True)

    refused = run("--sandbox", "workspace")
    assert refused.returncode == 1 and said in refused.stderr and not product.server.requests
    product.server.script[:] = Say(calls=[("bash", {"command": "ls -a"})]), Say("ok")
    assert run().returncode == 0
    product.server.script[:] = Say(calls=[("bash", {"command": "git status"})]), Say("ok")
    assert run().returncode == 4


def test_nothing_of_it_loads_at_start_up(product):
    product.server.script.append(Say("ok"))
    product.configure(undo=False)  # Its first look needs ctypes, once the request has left.
    product.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = product.command("run", "hello").err
    assert "engine.tools.shell" in imports
    assert [name for name in ("ctypes", "shell.sandbox", "shell.line") if name in imports] == []


def test_a_prefix_grant_is_saved_so_that_the_original_matches_nothing(product, opened):
    agent = opened("default", "off")
    agent.decisions = ["always prefix"]
    agent.succeeds("bash", command="mkdir -p a")
    grant = {"workspace": str(product.workspace), "tool": "bash prefix", "fingerprint": "mkdir -p"}
    assert product.load("permissions.json") == {"grants": [grant]}
    later = opened("default", "off")
    tried = {"mkdir -p b/c && ls": False, "mkdir -p ../d": True, "mkdir -p e; rm a": True, "mkdir f": True}
    assert {command: asks(later, command) for command in tried} == tried


@needs_sandbox
@pytest.mark.parametrize("level", ["off", "workspace", "read-only"])
def test_the_frozen_grants_hold_at_their_level_and_stricter_ones(product, opened, level):
    saved = (ROOT / "fixtures/permissions-2.json").read_text()
    product.save("permissions.json", saved.replace('"/src/shop"', json.dumps(str(product.workspace))))
    agent = opened("default", level)
    assert not asks(agent, "make test") and not asks(agent, "mkdir -p a")
    assert asks(agent, "touch exact") == asks(agent, "touch -c a") == (level == "off")


def two_commands(product):
    product.configure(approvalDelayMilliseconds=0)
    commands = [Say(calls=[("bash", {"command": f"mkdir -p {name}"})]) for name in "ab"]
    product.server.script[:] = *commands, Say("Both made.")


@pytest.mark.parametrize("keys, saved", [("p", False), ("wy", True)])
def test_the_card_shows_the_scope_of_a_prefix(product, keys, saved):
    two_commands(product)
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        terminal.wait_for("P Session   W Always   for mkdir -p [operands in the workspace]")
        terminal.type(keys[0])
        if saved:
            terminal.wait_for("Confirm")
            terminal.wait_for("for mkdir -p [operands")
            terminal.type("y")
        terminal.wait_for("Both made.")
    assert (product.workspace / "b").is_dir() and (product.home / "permissions.json").exists() == saved


def test_plain_mode_shows_the_scope_of_a_prefix(product):
    two_commands(product)
    with open_screen(product, "--plain", ready="") as terminal:
        terminal.wait_for(">")
        say(terminal, "go", "6. Session (p)  7. Always (w)  for mkdir -p [operands in the workspace]")
        terminal.wait_for("Approve?")
        say(terminal, "p", "Both made.")
    assert (product.workspace / "b").is_dir()


@pytest.mark.parametrize("name", ["CDPATH", "BASH_FUNC_touch%%", "BASH_ENV"])
def test_the_environment_cannot_change_what_a_granted_line_means(product, opened, monkeypatch, name):
    (product.user / "api").mkdir()
    (product.workspace / "api").mkdir()
    function = f"() {{ : > {product.user}/api/made; }}"
    (product.user / "rc").write_text(f"touch {function}")
    monkeypatch.setenv(
        name, {"CDPATH": str(product.user), "BASH_ENV": f"{product.user}/rc"}.get(name, function)
    )
    grant = {"workspace": str(product.workspace), "tool": "bash prefix", "fingerprint": "touch"}
    product.save("permissions.json", {"grants": [grant]})
    assert not asks(opened("default", "off"), "cd api && touch made")
    assert os.listdir(product.user / "api") == [] and os.listdir(product.workspace / "api") == ["made"]


def test_a_read_outside_can_be_granted_for_its_folder(product, opened):
    for name in ("docs/a", "docs/deep/b", "docs/.env", "other/c", "top"):
        (product.user / name).parent.mkdir(exist_ok=True)
        (product.user / name).write_text("text")
    agent = opened("default", "off")
    agent.decisions = ["session prefix"]
    agent.succeeds("read", path="~/docs/a")
    agent.succeeds("read", path="~/docs/deep/b")
    agent.succeeds("grep", pattern="text", path="~/docs")
    for name in ("~/docs/.env", "~/other/c", "~/top"):
        agent.fails("read", path=name)
    assert not agent.proposals[-1].assessment.folder  # The whole home is never offered.
    agent.fails("write", path="~/docs/new", contents="x")
    opened("default", "off").fails("read", path="~/docs/a")


@needs_sandbox
def test_a_reading_line_has_a_temporary_folder(product, opened):
    product.write("n", "".join(f"{n}\n" for n in range(200_000)))
    assert "200000" in opened("default", "off").succeeds("bash", command="cat n | sort -S 64K | tac | wc -l")
