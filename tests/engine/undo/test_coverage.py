"""What undo holds a copy of, and what it does about the rest."""

import os
import subprocess
import time

import pytest

from crystalcode.engine.undo import baseline, look
from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL, wait_until
from tests.support.undoing import FULL, GIT, by_hand, set_aside, shell, stored_bytes, tree


def test_file_tools_are_always_covered(product, agent):
    product.write(".gitignore", "*.log\n")
    product.write("a.log", b"one\r\n" + b"x" * look.MAX_FILE_BYTES).chmod(0o640)
    product.write("old", "text\n")
    (product.user / "outside").write_text("far")
    before = tree(product.workspace)
    patch = "*** Begin Patch\n*** Update File: old\n*** Move to: x/y/new\n-text\n+other\n*** End Patch"
    steps = [
        call("edit", path="a.log", old_string="one", new_string="two"),
        call("apply_patch", patchText=patch),
    ]
    agent.turn(*steps, call("edit", path="~/outside", old_string="far", new_string="near"), Say("Done."))
    assert (product.workspace / "x/y/new").exists() and (product.user / "outside").read_text() == "near"
    assert "outside undo" not in agent.command("/undo")
    assert tree(product.workspace) == before and (product.user / "outside").read_text() == "far"


def test_children_and_extensions_belong_to_the_turn(product, open_agent, server):
    manifest = {"runner": "exec", "command": ["touch", "by-tool"], "description": "d", "schema": {}}
    product.extend("tools/maker", {"tools.json": manifest})
    product.configure(agents={"enabled": True})
    tasks = [("task", {"agent": "work", "label": n, "prompt": n}) for n in ("slow", "quick")]

    def answer(request):
        if request.results or request.said[0] == "do it":
            return Say("Done.")
        if request.said[0] == "slow":
            return call(
                "bash", command="touch begun; until [ -e by-edit ]; do sleep 0.01; done; echo 2 >> by-edit"
            )
        wait_until((product.workspace / "begun").exists)
        return call("write", path="by-edit", contents="1\n")

    server.otherwise, agent = answer, open_agent()
    agent.turn(Say(calls=[("maker", {}), *tasks]))
    assert (product.workspace / "by-edit").read_text() == "1\n2\n" and (
        product.workspace / "by-tool"
    ).exists()
    report = agent.command("/undo")
    assert os.listdir(product.workspace) == [], report


def test_gits_own_files_are_never_touched(product, agent):
    product.write("a", "1")
    setup = "git init -q; git add a; git -c user.name=n -c user.email=e commit -qm m; echo 2 > a; git add a"
    subprocess.run(["sh", "-c", setup], cwd=product.workspace, check=True)
    before = tree(product.workspace)
    shell(agent, "echo 3 > a")
    agent.command("/undo")
    assert tree(product.workspace) == before


@pytest.mark.parametrize(
    "command",
    ["mv .env env.local; echo x > new", "mv data fixtures", "mv nested elsewhere", "mv .env a; echo 1 >> b"],
)
def test_what_is_renamed_out_of_hiding_is_renamed_back(product, agent, command):
    product.write(".gitignore", ".env\ndata/\n")
    for name in (".env", "data/deep/set", "nested/.git/HEAD", "nested/code", "nested/.env"):
        product.write(name, name)
    before = tree(product.workspace)
    shell(agent, command, "echo more >> a")
    after = tree(product.workspace)
    for step, expected in (("/undo", before), ("/redo", after), ("/undo", before)):
        report = agent.command(step)
        assert tree(product.workspace) == expected and "left" not in report, report


def test_an_ignored_file_stays_covered_after_a_file_tool_wrote_it(product, agent):
    product.write(".gitignore", "*.local\n")
    steps = [call("write", path="c.local", contents="1\n"), call("bash", command="echo 2 >> c.local")]
    agent.turn(*steps, Say("Done."))
    assert "c.local." not in agent.command("/undo") and os.listdir(product.workspace) == [".gitignore"]


def test_a_read_only_folder_is_no_obstacle(product, agent):
    product.write("closed/a", "old").parent.chmod(0o555)
    before = tree(product.workspace)
    shell(agent, "echo new > closed/a")
    agent.command("/undo")
    assert tree(product.workspace) == before


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        ("echo REAL > .env; echo T > .env.example", "mv .env .env.bak && cp .env.example .env"),
        ("mkdir .idea; echo 1 > .idea/x.xml; echo 1 > a.log", "rm -r .idea a.log"),
        ("mkdir build; echo 1 > build/kept; git add -f build/kept", "echo 2 > build/kept"),
        (
            "mkdir -p build/a; echo 1 > build/a/b; git add -f build; git update-index --index-version 4",
            "rm -r build",
        ),
        ("seq 300000 > big.log; git add -f big.log", "echo 2 > big.log"),
        ("echo 1 > notes", "seq 1500000 > notes"),
        ("echo 1 > notes", "echo notes >> .gitignore; echo 2 > notes"),
        ("seq 1500000 > big", "mv big b; mkdir d; mv b d/c"),
        ("echo 1 > a", "seq 1500000 > new"),
    ],
)
def test_these_come_back_exactly(product, agent, setup, command):
    by_hand(product, f"git init -q; printf '.env\\n.idea\\n*.log\\nbuild\\n' > .gitignore; {setup}")
    before = tree(product.workspace)
    shell(agent, command)
    report = agent.command("/undo")
    assert tree(product.workspace) == before and "left" not in report, report


def test_a_workspace_that_the_turn_removed_comes_back_and_one_that_the_user_renamed_does_not(product):
    product.write("d/a", "1")
    before = tree(product.workspace)
    removing = product.run(call("bash", command="cd ..; rm -r work"), Say("Done."), flags=FULL).session
    undo = [CRYSTAL, "undo"]
    assert subprocess.run([*undo, removing], env=product.env).returncode == 0
    assert tree(product.workspace) == before
    other = product.run(call("bash", command="rm d/a"), Say("Done."), flags=FULL).session
    product.workspace.rename(product.user / "renamed")
    assert subprocess.run([*undo, other], env=product.env).returncode == 1 and not product.workspace.exists()


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("echo 2 > build/deep/out", "build/"),
        ("echo 2 > data/set", "data/"),
        ("mkdir node_modules; touch node_modules/x", "node_modules/"),
        ("echo 2 >> big.log", "big.log"),
        (f"{GIT} commit -qm m --allow-empty", "which branch or commit is checked out"),
        ("git branch other", ".git/"),
        ("sleep 5 >/dev/null 2>&1 &", "in the background"),
    ],
)
def test_an_undo_that_leaves_anything_behind_says_so_and_does_not_exit_0(product, command, named):
    by_hand(
        product,
        f"git init -q; printf 'build\\ndata\\n*.log\\n' > .gitignore; {GIT} commit -qm m --allow-empty;"
        "mkdir -p build/deep data; echo 1 > build/deep/out; echo 1 > data/set;"
        "seq 300000 > big.log; sleep 0.02",
    )
    session_id = product.run(call("bash", command=f"echo 1 > a; {command}"), Say("Done."), flags=FULL).session
    outcome = product.command("undo", session_id)
    assert outcome.code == 3 and named in outcome.out.partition("outside undo")[2], outcome


def test_reading_a_repository_leaves_nothing_behind(product):
    by_hand(product, f"git init -q; touch a; git add a; {GIT} commit -qm m; touch a; sleep 0.02")
    steps = call("bash", command="echo 1 > a; git status; git diff"), Say("Done.")
    assert product.command("undo", product.run(*steps, flags=FULL).session).code == 0


@pytest.mark.parametrize(
    ("command", "copy"),
    [
        ("gzip -1 big", "big.gz"),
        ("tar cf set.tar data && rm -r data", "set.tar"),
        ("cp data/set saved; echo other > data/set", "saved"),
        ("head -1 big > first; : > big", "first"),
        ("mv ~/notes .", "notes"),
        ("mv ~/notes .; echo more >> notes", "notes"),
        ("mv ~/notes own", "own"),
    ],
)
def test_what_may_be_the_only_copy_stays(product, agent, command, copy):
    by_hand(product, "echo data > .gitignore; mkdir data; echo 1 | tee data/set own; seq 1500000 > big")
    by_hand(product, "echo only > ~/notes; sleep 0.02")
    shell(agent, command)
    made = (product.workspace / copy).read_bytes()
    report = agent.command("/undo")
    assert f"left {copy}: " in report and "only" in report and (product.workspace / copy).read_bytes() == made


def test_a_copy_of_a_file_outside_that_was_then_removed_is_set_aside(product, agent):
    (product.user / "notes").write_text("only")
    shell(agent, "mkdir d; sed 's/$/ more/' ~/notes > d/new; rm ~/notes")
    assert f"30 days in {product.home}/undo/removed/" in agent.command("/undo")
    assert set_aside(product) == ["only more"]


LAYOUTS = {
    "bare beside its work trees": "git clone -q --bare ~/seed .bare; git -C .bare worktree add -q ../w",
    "directory elsewhere": "git clone -q --separate-git-dir history ~/seed w",
    "nested": "git clone -q ~/seed w",
    "submodule": "git init -q; git -c protocol.file.allow=always submodule add -q ~/seed w",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_git_directory_is_left_sound_in_any_layout(product, agent, layout):
    by_hand(product, f"git init -q ~/seed; cd ~/seed; echo 1 > a; git add a; {GIT} commit -qm base")
    by_hand(product, layout)
    shell(agent, f"cd w; echo 2 > a; {GIT} commit -qam turn")
    by_hand(product, f"cd w; touch b; git add b; {GIT} commit -qm mine")
    assert "restored w/a" in agent.command("/undo")
    assert by_hand(product, "cd w; git fsck --no-dangling; git log --format=%s") == "mine\nturn\nbase\n"


@pytest.mark.parametrize(
    "names",
    ["requires store/x", "working_copy/x repo/x", "wc.db pristine/x", "format db/x hooks/x locks/x"],
    ids=["Mercurial", "Jujutsu", "Subversion's copy", "Subversion's repository"],
)
def test_other_stores_are_known_by_what_they_hold(product, agent, names):
    paths = [product.write(f"any-name/{name}", "1") for name in names.split()]
    time.sleep(0.02)
    shell(agent, f"echo 2 > {paths[-1]}; touch a")
    assert "stay: any-name/." in agent.command("/undo") and paths[-1].read_text() == "2\n"


def test_a_repository_that_the_turn_made_stays_whole(product, agent):
    shell(agent, f"git init -q new; cd new; echo 1 > a; git add a; {GIT} commit -qm m")
    agent.command("/undo")
    assert by_hand(product, "cd new; git fsck; git status --short") == ""


def test_another_branch_is_named_in_a_linked_work_tree(product, agent):
    by_hand(product, f"git init -q ~/main; cd ~/main; {GIT} commit -qm m --allow-empty")
    by_hand(product, f"git -C ~/main worktree add -q {product.workspace}")
    shell(agent, "git switch -qc other; touch a")
    assert "which branch or commit is checked out" in agent.command("/undo")


def test_the_users_credentials_are_neither_copied_nor_opened(product, open_agent):
    product.workspace = product.user
    product.save("trusted.json", {"directories": [str(product.user)]})
    names = [".aws/credentials", ".netrc", ".ssh/id", ".config/gh/hosts.yml", ".npmrc"]
    for name in names:
        product.write(name, "SECRET-VALUE")
    product.write("plain", "PLAIN-VALUE")
    shell(agent := open_agent(), "touch x; echo >> .netrc; mv .aws moved")
    assert b"PLAIN-VALUE" in stored_bytes(product) and b"SECRET-VALUE" not in stored_bytes(product)
    for name in names[1:4]:
        assert "SECRET-VALUE" not in agent.fails("read", path=name)


@pytest.mark.parametrize(("module", "limit"), [(look, "MAX_ENTRIES"), (baseline, "MAX_HELD_BYTES")])
def test_a_huge_workspace_gets_a_note_and_keeps_its_file_tools(product, agent, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    for name in "abc":
        product.write(name, "data")
    agent.turn(call("bash", command="rm a"), call("write", path="new", contents="x"), Say("Done."))
    assert agent.notes.count("undo covers only the file tools") == 1
    assert "could not be watched" in agent.command("/undo") and by_hand(product, "ls") == "b\nc\n"
