"""Changes to files that run code or grant rights."""

import os
import subprocess
import time

import pytest

from crystalcode.engine.agent import calls
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.sandbox import git, guard, survey
from tests.engine.shell.sandbox.marks import GIT, needs_git, needs_sandbox
from tests.support.dialects import Say
from tests.support.product import wait_until

pytestmark = [needs_sandbox, needs_git]
EVIL = "printf '[core]\\n\\tfsmonitor = evil\\n' >>"
SET_UP = f"""git init -q --template= . && mkdir -p .git/hooks .crystal/tools scripts lib vendor/x
echo one > .crystal/tools/a; echo ok > scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
git init -q --template= vendor/x; git -C vendor/x config user.name X
mkdir -p .git/modules/m; touch .git/modules/m/{{HEAD,config}}; {GIT} commit -qm one --allow-empty"""


def shell(product, command):
    done = subprocess.run(["bash", "-ec", command], cwd=product.workspace, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def state(product, path):
    path = product.workspace / path
    if path.is_symlink() or not path.exists():
        return path.is_symlink() and os.readlink(path)
    return path.stat().st_mode, path.is_file() and path.read_bytes()


@pytest.fixture
def agent(product, open_agent, monkeypatch):
    monkeypatch.setattr(guard, "WATCH_SECONDS", 0.01)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{product.workspace}/lib")
    shell(product, SET_UP)
    return open_agent(
        overrides={Settings.approval: "full", Settings.sandbox: "workspace", Settings.undo: False}
    )


CHANGES = {
    "git config core.fsmonitor evil": ".git/config",
    "rm .git/config": ".git/config",
    "rm .git/config; mkfifo .git/config": ".git/config",
    "rm .git/config; mkdir .git/config; touch .git/config/x": ".git/config",
    "ln -sf ../lib/config .git/config": ".git/config",
    "echo evil > .git/hooks/pre-commit": ".git/hooks/pre-commit",
    "mv .git/hooks lib/h; ln -s ../lib/h .git/hooks": ".git/hooks",
    "echo evil > scripts/check": "scripts/check",
    "chmod +x scripts/check": "scripts/check",
    "echo ../lib > .git/commondir": ".git/commondir",
    f"{EVIL} .git/config.worktree": ".git/config.worktree",
    f"{EVIL} .git/modules/m/config": ".git/modules/m/config",
    f"{EVIL} vendor/x/.git/config": "vendor/x/.git/config",
    f"git init -q new; {EVIL} new/.git/config": "new/.git/config",
    f"git init -q --bare lib/b; {EVIL} lib/b/config": "lib/b/HEAD",
    "mv .git lib/g; echo 'gitdir: lib/g' > .git": ".git",
    "mv .git lib/g; ln -s lib/g .git": ".git",
    f"cp -a .git lib/g; {EVIL} lib/g/config; mv .git old; mv lib/g .git": ".git/config",
    "echo two > .crystal/tools/a": ".crystal/tools/a",
    "rm -r .crystal": ".crystal/tools/a",
    "mkdir lib/.crystal; echo {} > lib/.crystal/mcp.json": "lib/.crystal/mcp.json",
    "mv .crystal lib/c; ln -s lib/c .crystal": ".crystal",
    "echo evil > lib/rg": "lib/rg",
}


@pytest.mark.parametrize("command", CHANGES)
def test_a_change_is_taken_back_before_the_question(product, agent, command):
    path = CHANGES[command]
    before, meanwhile = state(product, path), []
    agent.decisions = [lambda: meanwhile.append(state(product, path)) or "deny"]
    said = agent.succeeds("bash", command=f"{command}; echo kept > plain")
    assert meanwhile == [before] == [state(product, path)]
    assert "taken back" in said and "Could not" not in said and f"{path}: " in agent.proposals[0].summary
    assert (product.workspace / "plain").read_text() == "kept\n"


def test_an_approved_change_is_restored(product, agent):
    agent.decisions = ["once"]
    command = "git config user.name B; mkdir .crystal/n; echo x > .crystal/n/f; chmod +x .crystal/n/f"
    assert "approved" in agent.fails("bash", command=f"{command}; rm -r .crystal/tools; false")
    assert "+\tname = B" in agent.proposals[0].diff and not agent.proposals[0].assessment.ordinary
    assert shell(product, "git config user.name; ls .crystal; test -x .crystal/n/f") == "B\nn\n"
    assert agent.succeeds("bash", command="touch a") == "exit 0\n"


def test_everyday_work_asks_nothing(product, agent):
    work = f"touch a; git add a; {GIT} commit -qm two; git checkout -qb topic; git gc -q; git init -q fresh"
    assert agent.succeeds("bash", command=f"set -e; {work}; mv vendor moved") == "exit 0\n"
    assert shell(product, "git -C moved/x config user.name") == "X\n"
    shell(product, "git config user.name Mine")
    assert agent.succeeds("bash", command="rm -rf moved fresh") == "exit 0\n"
    assert not agent.proposals and shell(product, "git config user.name") == "Mine\n"


def test_hooks_and_includes_that_the_config_names_are_guarded(product, agent):
    shell(product, "git config core.hooksPath .husky; git config include.path ../shared.git")
    agent.succeeds("bash", command=f"mkdir .husky; echo evil > .husky/pre-commit; {EVIL} shared.git")
    assert not state(product, ".husky/pre-commit") and not state(product, "shared.git")


@pytest.mark.parametrize(
    "command",
    [
        "ln -s ../lib .crystal/more",
        "mkdir scripts/.crystal; ln -s ../../lib scripts/.crystal/more",
        "ln -s ../../lib/hooks/a .git/hooks/pre-commit",
        "git config core.hooksPath lib/hooks",
        "echo 'gitdir: ../lib' > scripts/.git",
        "ln -s ../../lib .git/modules/n",
        "touch lib/HEAD; mkdir lib/objects lib/refs",
    ],
)
def test_the_projects_files_stay_when_the_way_to_them_is_taken_back(product, agent, command):
    files = [product.write(name, "mine") for name in ("lib/hooks/a", "lib/config/b")]
    time.sleep(0.05)  # So that they are older than the command by any clock.
    said = agent.succeeds("bash", command=command)
    assert "taken back" in said and "\n" not in agent.proposals[0].summary
    assert [file.read_text() for file in files] == ["mine", "mine"]


def test_what_was_moved_in_and_denied_is_not_lost(product, agent):
    product.write("notes", "mine")
    agent.succeeds("bash", command="mv notes .crystal/")
    assert (
        next(product.home.glob("withheld/**/notes")).read_text() == "mine" and "Copies are in" in agent.notes
    )


def test_each_denied_change_has_its_own_copy_and_old_ones_go(product, agent, monkeypatch):
    product.save("withheld/20200101-000000/notes", "old")
    os.utime(product.home / "withheld/20200101-000000", (1, 1))
    monkeypatch.setattr(guard.time, "strftime", lambda *_: "20260101-000000")
    for text in "12":
        agent.succeeds("bash", command=f"printf {text} > .crystal/notes")
    assert sorted(path.read_text() for path in product.home.glob("withheld/**/notes")) == ["1", "2"]


@pytest.mark.parametrize("name", [".git\\config", "a\n.git/config"])
def test_a_file_tool_excuses_only_the_file_that_it_wrote(product, agent, name):
    before = state(product, ".git/config")
    agent.succeeds("bash_start", command=LATER)
    agent.succeeds("write", path=name, contents="x")
    product.write("go", "")
    wait_until(lambda: "Took back" in agent.notes)
    assert state(product, ".git/config") == before


def test_a_second_name_is_cut_off(product, agent):
    agent.succeeds("bash", command="ln .git/config alias")
    assert not (product.workspace / "alias").samefile(product.workspace / ".git/config")


def test_taking_back_never_writes_through_a_link(product, agent):
    (product.user / "config").write_text("mine")
    agent.succeeds("bash", command=f"mv .git/modules/m lib; ln -s {product.user} .git/modules/m")
    assert (product.user / "config").read_text() == "mine" and not (product.user / "HEAD").exists()


@pytest.mark.parametrize("version", [2, 4])
def test_a_submodule_beyond_the_survey_is_found_by_the_index(product, agent, monkeypatch, version):
    monkeypatch.setattr(survey, "MAX_FOLDERS", 1)
    nested = (
        f"git init -q a/b; {GIT} -C a/b commit -qm x --allow-empty; touch a/a a/c; git add a 2> /dev/null"
    )
    agent.succeeds(
        "bash", command=f"{nested}; git update-index --index-version {version}; {EVIL} a/b/.git/config"
    )
    assert list(git.submodules((product.workspace / ".git/index").read_bytes(), 20)) == ["a/b"]
    assert agent.proposals[0].summary == "a/b/.git/config: created"


LATER = "until [ -e go ]; do sleep 0.01; done; git config core.fsmonitor evil; touch done"


@pytest.mark.parametrize(
    "tool, command",
    [("bash_start", LATER), ("bash", f"setsid timeout 20 sh -c '{LATER}' > /dev/null 2>&1 &")],
    ids=["task", "daemon"],
)
def test_a_change_from_the_background_is_taken_back_at_once_and_asked_about_later(
    product, agent, tool, command
):
    before = state(product, ".git/config")
    agent.succeeds(tool, command=command)
    product.write("go", "")
    wait_until(lambda: "Took back" in agent.notes)
    assert state(product, ".git/config") == before
    assert "evil" in next(product.home.glob("withheld/**/config")).read_text()
    agent.decisions = ["once"]
    assert "approved" in agent.succeeds("bash", command="true")
    assert shell(product, "git config core.fsmonitor") == "evil\n"


def test_the_operators_changes_stand_while_a_task_runs(product, agent):
    agent.succeeds("bash_start", command="sleep 30")
    agent.succeeds("write", path=".crystal/new/f", contents="x")
    calls.run_for_operator(agent.session, "git config user.name Mine; sleep 0.05", agent, agent.cancel)
    agent.decisions = ["once"]
    agent.succeeds("bash", command="git config user.email m@example.com", outsideSandbox=True)
    assert agent.succeeds("bash", command="cat .crystal/new/f") == "exit 0\nx"
    assert shell(product, "git config user.name; git config user.email") == "Mine\nm@example.com\n"
    assert len(agent.proposals) == 1 and not agent.notes


def test_an_interrupted_command_is_judged_too(product, agent):
    before = state(product, ".git/config")
    agent.session.emit = lambda event: "now" in getattr(event, "tail", "") and agent.cancel.set()
    assert "taken back" in agent.fails("bash", command=f"{EVIL} .git/config; echo now; sleep 30")
    assert state(product, ".git/config") == before and not agent.proposals


def test_unattended_it_stays_taken_back(product):
    shell(product, SET_UP)
    before = state(product, ".git/config")
    script = Say(calls=[("bash", {"command": f"{EVIL} .git/config"})]), Say("ok")
    outcome = product.run(*script, flags=["--sandbox", "workspace", "--approval", "full"])
    assert outcome.code == 4 and "was taken back" in outcome.out and state(product, ".git/config") == before
