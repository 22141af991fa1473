import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from crystalcode.base import repository
from crystalcode.engine.shell.sandbox import probe
from tests.support.dialects import Say, call
from tests.support.repositories import git, linked_trees, make_repository
from tests.support.screen import open_screen, say

FULL = ("--approval", "full")


@pytest.fixture
def checkout(product):
    return make_repository(product, **{"a": "1\n", "sub/b": "b\n", ".gitignore": "*.local\n__pycache__/\n"})


def in_tree(product, command, name="fix", flags=FULL):
    outcome = product.run(call("bash", command=command), Say("Done."), flags=[*flags, "--worktree", name])
    assert outcome.code == 0 and outcome.of("tool_use")[0]["status"] == "success", outcome
    return outcome


def parting(outcome):
    assert outcome.records[-1]["type"] == "session"
    return outcome.of("note")[-1]["message"]


def test_three_sessions_change_one_file_at_once_and_each_undoes_alone(product, server, checkout):
    together, names = threading.Barrier(3, timeout=30), ["one", "two", "three"]

    def answer(request):
        name = next(name for name in names if f"say {name}" in request.text)
        together.wait()
        steps = [call("edit", path="a", old_string="1", new_string=name), call("bash", command="echo x >>a")]
        return [*steps, Say("Done.")][len(request.results)]

    server.otherwise = answer
    started = [product.start("run", *FULL, "--format", "json", "--worktree", n, f"say {n}") for n in names]
    ids = [
        json.loads(process.communicate(timeout=60)[0].splitlines()[-1])["sessionID"] for process in started
    ]
    trees = {Path(tree).name: Path(tree) for tree in linked_trees(checkout)}
    now = {name: f"{name}\nx\n" for name in names}
    for name, session in zip(names, ids, strict=True):
        assert {each: (trees[each] / "a").read_text() for each in names} == now
        assert product.command("undo", session).code == 0
        now[name] = "1\n"
    assert {(tree / "a").read_text() for tree in trees.values()} == {"1\n"}
    assert (checkout / "a").read_text() == "1\n" and git(checkout, "status", "--porcelain", "--ignored") == ""


def test_the_steps_that_are_named_merge_the_work(product, checkout):
    said = parting(in_tree(product, "echo 2 >a; git commit -qam two; echo 3 >new", name="it's/$(x)"))
    assert "1 new commit and 1 uncommitted change" in said and (checkout / "a").read_text() == "1\n"
    steps = [line.split(":", 1)[1] for line in said.splitlines()[1:]]
    environment = {**product.env, "GIT_EDITOR": "echo message >"}
    subprocess.run(["sh", "-ec", "\n".join(steps)], env=environment, check=True, capture_output=True)
    assert (checkout / "a").read_text() + (checkout / "new").read_text() == "2\n3\n"
    assert linked_trees(checkout) == []


@pytest.mark.parametrize("command", ["cat a", "mkdir __pycache__; touch __pycache__/a.pyc"])
def test_one_with_no_change_goes_with_the_branch_that_was_made_for_it(product, checkout, command):
    assert "Removed" in parting(in_tree(product, command))
    assert linked_trees(checkout) == [] and git(checkout, "branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize(
    "command",
    [
        "git config status.showUntrackedFiles no; echo x >new",
        "echo x >notes.local",
        "git update-index --assume-unchanged a; echo 2 >a",
        "git update-index --skip-worktree a; echo 2 >a",
        "git checkout -q --detach; git commit -q --allow-empty -m loose",
        "git init -q inner",
        "rm a",
    ],
)
def test_work_that_git_would_overlook_is_kept(product, checkout, command):
    said = parting(in_tree(product, command))
    (tree,) = linked_trees(checkout)
    assert f"stays at {tree}" in said and Path(tree, "sub/b").exists()


def test_an_existing_branch_is_used_and_outlives_its_tree(product, checkout):
    git(checkout, "checkout", "-qb", "old")
    git(checkout, "commit", "-q", "--allow-empty", "-m", "earlier work")
    git(checkout, "checkout", "-q", "main")
    git(checkout, "tag", "old")
    assert "earlier work" in in_tree(product, "git log -1", "old").of("tool_use")[0]["output"]
    assert (
        linked_trees(checkout) == []
        and git(checkout, "log", "-1", "--format=%s", "heads/old") == "earlier work"
    )


def test_a_kept_tree_is_used_again_and_goes_once_it_is_merged(product, checkout):
    in_tree(product, "echo 2 >a")
    assert "1 new commit" in parting(in_tree(product, "git commit -qam two"))
    assert "1 new commit" in parting(in_tree(product, "true"))
    git(checkout, "merge", "-q", "fix")
    assert "Removed" in parting(in_tree(product, "true"))


def test_a_tree_that_was_deleted_by_hand_or_whose_repository_moved_works_again(product, checkout):
    in_tree(product, "echo 2 >a; git commit -qam two")
    shutil.rmtree(linked_trees(checkout)[0])
    in_tree(product, "grep 2 a && echo 3 >a")
    product.workspace = checkout.rename(checkout.with_name("renamed"))
    in_tree(product, "git diff | grep +3", flags=[*FULL, "--workspace-trust", "off"])


def test_the_user_s_own_tree_is_used_and_never_removed(product, checkout):
    git(checkout, "worktree", "add", "-q", "../mine")
    in_tree(product, f"test $(pwd -P) = {checkout.parent}/mine", "mine")
    assert len(linked_trees(checkout)) == 1


def test_a_tree_stays_while_another_session_is_in_it(product, checkout, open_agent):
    first = open_agent(work_tree="fix")
    second = in_tree(product, "true")
    assert "Another session" in second.err and "still in use" in parting(second)
    first.session.close()
    assert "Removed" in first.session.leave_work_trees()[0]


def test_a_session_whose_tree_was_removed_resumes_in_a_new_one(product, checkout):
    session = in_tree(product, "true", "team/fix").session
    product.workspace = product.user
    outcome = product.run(call("bash", command="echo 2 >a"), Say("Done."), flags=[*FULL, "--resume", session])
    assert (checkout / "a").read_text() == "1\n" and "team/fix stays" in outcome.err
    assert Path(linked_trees(checkout)[0], "a").read_text() == "2\n"


def test_after_a_rename_sessions_resume_in_their_trees_and_not_in_the_checkout(product, checkout):
    kept, removed = in_tree(product, "echo 2 >a", "kept").session, in_tree(product, "true", "gone").session
    product.workspace = checkout.rename(checkout.with_name("renamed"))
    product.save("trusted.json", {"directories": [str(product.workspace)]})
    for session, expected in ((kept, "kept\n M a\n"), (removed, "gone\n")):
        look = call("bash", command="git branch --show-current; git status -s")
        outcome = product.run(look, Say("Done."), flags=[*FULL, "--resume", session[:8]])
        assert outcome.of("tool_use")[0]["output"].endswith(expected)


def test_continuing_in_one_tree_never_takes_another_s_session(product, checkout):
    session = in_tree(product, "true", "one").session
    assert "no saved session" in product.run(flags=["--worktree", "two", "--continue"]).err
    assert in_tree(product, "true", "one", [*FULL, "--continue"]).session == session


def test_a_submodule_s_folder_is_kept_and_its_own_trees_share_its_trust(product, checkout):
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(checkout), "lib")
    git(checkout, "commit", "-qm", "lib")
    assert "Removed" in parting(in_tree(product, "true"))
    assert "stays" in parting(in_tree(product, "echo work >lib/new"))
    product.workspace = checkout / "lib"
    product.save("trusted.json", {"directories": [str(product.workspace)]})
    assert f"-C {product.workspace} merge" in parting(in_tree(product, "echo 2 >a"))


def test_with_a_bare_repository_the_user_s_tree_is_merged_into_and_left_alone(product, checkout):
    git(checkout, "clone", "-q", "--bare", ".", bare := checkout.with_name("bare.git"))
    product.workspace = mine = checkout.with_name("mine")
    git(bare, "worktree", "add", "-q", mine, "main")
    product.save("trusted.json", {"directories": [str(bare)]})
    flags = [*FULL, "--resume", in_tree(product, "true").session]
    product.workspace = product.user
    outcome = product.run(call("bash", command="echo 2 >a"), Say("Done."), flags=flags)
    assert f"-C {mine} merge fix" in outcome.err and (mine / "a").read_text() == "1\n"


def test_it_starts_in_the_same_subfolder_runs_no_hook_and_edits_like_any_workspace(product, checkout):
    hook = product.write(".git/hooks/post-checkout", f"#!/bin/sh\ntouch {checkout}/ran\n")
    hook.chmod(0o755)
    script = [
        call("write", path="c", contents="c"),
        call("write", path="../.git", contents="x"),
        Say("Done."),
    ]
    outcome = product.run(*script, flags=["--approval", "edit", "--worktree", "fix", "-w", "sub"])
    assert [each["status"] for each in outcome.of("tool_use")] == ["success", "failure"]
    assert Path(linked_trees(checkout)[0], "sub/c").exists() and not (checkout / "ran").exists()


@pytest.mark.skipif(not probe.support().abi, reason="no Landlock")
def test_a_confined_command_commits_in_the_tree_and_cannot_touch_the_checkout(product, checkout):
    line = f"echo 2 >a; git commit -qam two; ! echo 3 >{checkout}/a && ! cat {product.home}/providers.json"
    in_tree(product, line, flags=["--approval", "edit", "--sandbox", "workspace"])
    assert git(checkout, "show", "fix:a") == "2" and (checkout / "a").read_text() == "1\n"


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("main", "checked out"),
        ("a b", "cannot be"),
        ("../x", "cannot be"),
        ("-f", "cannot be"),
        ("main/x", "Git could not"),
    ],
)
def test_a_name_that_cannot_be_had_is_refused(product, checkout, name, complaint):
    outcome = product.run(flags=[f"--worktree={name}"])
    assert outcome.code == 1 and complaint in outcome.err and linked_trees(checkout) == []


def test_it_needs_a_repository_a_commit_and_trust(product):
    assert "git init" in product.run(flags=["--worktree", "x"]).err
    git(product.workspace, "init", "-q")
    assert "Commit first" in product.run(flags=["--worktree", "x"]).err
    make_repository(product)
    product.save("trusted.json", {"directories": []})
    assert product.run(flags=["--worktree", "x"]).code == 4 and linked_trees(product.workspace) == []


def test_the_screen_says_where_the_work_is_when_it_has_closed(product, server, checkout):
    server.script[:] = [call("bash", command="echo 2 >a"), Say("Done.")]
    with open_screen(product, *FULL, "--worktree", "fix") as terminal:
        say(terminal, "go", "Done.")
        terminal.type("/quit", "enter")
        terminal.wait_for("merge fix")


def test_a_session_from_the_picker_works_in_the_tree_that_was_named(product, server, checkout):
    product.run(Say("Earlier."))
    server.script[:] = [call("bash", command="echo 2 >a"), Say("Done.")]
    with open_screen(product, *FULL, "--worktree", "fix", "--resume", ready="") as terminal:
        terminal.wait_for("Enter to choose")
        terminal.type("enter")
        terminal.wait_until(lambda: "Enter to choose" not in terminal.text and "CTX" in terminal.text)
        say(terminal, "go", "Done.")
    assert (checkout / "a").read_text() == "1\n" and Path(linked_trees(checkout)[0], "a").read_text() == "2\n"


# Rights.


def test_trust_grants_and_rules_hold_in_every_tree_of_the_repository(product, checkout, open_agent):
    (shared := product.user / "shared").mkdir()
    git(checkout, "worktree", "add", "-q", "../second")
    second = checkout.parent / "second"
    for giver, taker, command in ((checkout, second, "touch x"), (second, checkout, "touch y")):
        product.workspace = giver
        (agent := open_agent("default")).decisions = ["always"]
        agent.succeeds("bash", command=command)
        agent.command("/access default add sub read")
        agent.command(f"/access default add {shared} write")
        product.workspace = taker
        (agent := open_agent("default")).succeeds("bash", command=command)
        assert agent.session.fence.rules == {str(taker / "sub"): "read", str(shared): "write"}
        assert command in agent.command("/permissions") and not agent.proposals


def test_trust_that_names_one_tree_holds_for_that_one_alone(product, checkout):
    git(checkout, "worktree", "add", "-q", "../second")
    product.save("trusted.json", {"directories": [str(checkout.parent / "second")]})
    assert product.run(Say("Hi."), flags=["-w", "../second"]).code == 0
    assert product.run(Say("Hi.")).code == 4


@pytest.mark.parametrize("claim", ["the repository", "a listed tree", "a link", "a record of its own"])
def test_a_folder_that_only_claims_to_be_a_tree_gets_nothing(product, checkout, claim):
    git(checkout, "worktree", "add", "-q", "../second")
    (record := checkout.parent / "fake/worktrees/w").mkdir(parents=True)
    fake = record.parents[1]
    (record / "commondir").write_text(f"{checkout}/.git\n")
    (record / "gitdir").write_text(f"{fake}/.git\n")
    targets = {"the repository": checkout / ".git", "a listed tree": checkout / ".git/worktrees/second"}
    if claim == "a link":
        (fake / ".git").symlink_to(checkout.parent / "second/.git")
    else:
        (fake / ".git").write_text(f"gitdir: {targets.get(claim, record)}\n")
    assert repository.in_main(str(fake)) == str(fake)
    assert product.run(Say("Hi."), flags=["-w", str(fake)]).code == 4


def test_a_tree_s_code_needs_consent_only_where_it_differs(product):
    tool = {"runner": "exec", "command": ["cat"], "description": "d", "schema": {"type": "object"}}
    product.extend("tools/own", {"tools.json": {**tool, "enabled": True}}, project=True)
    checkout = make_repository(product)
    git(checkout, "worktree", "add", "-q", "../second")
    (checkout.parent / "second/.crystal/tools/own/run.sh").write_text("echo")
    assert "Left out" in product.run(Say("Hi."), flags=["-w", "../second"]).err
    assert "Left out" not in product.run(Say("Hi."), flags=["--worktree", "fix"]).err
    assert "own" in product.server.requests[-1].tool_names
