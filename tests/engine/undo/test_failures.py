"""Kills, full disks and damage lose nothing, and never make an undo pass over a turn."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from crystalcode.conversation import Cancel
from tests.support.dialects import Say, call
from tests.support.product import files_limited_to, wait_until
from tests.support.undoing import FULL, by_hand, damaged, set_aside, shell, tree

CRASH = """
import os, sys
from crystalcode.engine.undo import offline
from crystalcode.engine.config.home import Home
left = int(sys.argv[2])
def count(event, arguments):
    global left
    left -= event in ("os.remove", "os.rmdir", "os.mkdir", "os.rename", "os.chmod", "os.symlink")
    if left == -1 and event != "os.kill":
        print(arguments[0], flush=True)
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
offline.undo(Home(), sys.argv[1])
"""


def test_a_crash_at_any_step_of_an_undo_loses_nothing(product, open_agent):
    for name in ("edited", "gone/inner", "to-folder", "to-file/inner", "to-link"):
        product.write(name, name)
    before, agent = tree(product.workspace), open_agent()
    change = (
        "echo x >> edited; rm -r gone to-*; mkdir -p to-folder/new; echo y > to-file; ln -s edited to-link"
    )
    shell(agent, f"chmod 700 gone; {change}")
    after, session_id = tree(product.workspace), agent.session.thread.log.id
    agent.session.close()
    for step in range(100):
        crash = [sys.executable, "-B", "-c", CRASH, session_id, str(step)]
        if not (died_at := subprocess.run(crash, env=product.env, stdout=subprocess.PIPE).stdout):
            break
        agent = open_agent(resume=session_id)
        was_tidying_up = died_at.endswith(b".base\n")
        redo_at_once = was_tidying_up or (step % 2 and tree(product.workspace) != after)
        for command, expected in (("/undo", before), ("/redo", after))[redo_at_once:]:
            report = agent.command(command)
            assert tree(product.workspace) == expected, (step, report)
        agent.session.close()
    assert 15 < step < 99 and tree(product.workspace) == before


def test_an_interrupted_command_is_undone_too(product, agent):
    threading.Thread(
        target=lambda: wait_until((product.workspace / "a").exists) and agent.cancel.set()
    ).start()
    shell(agent, "touch a; sleep 60")
    agent.cancel = Cancel()
    assert "removed a" in agent.command("/undo")


def test_nothing_is_undone_without_its_copy(product, agent):
    shell(agent, "printf 1 > a; head -c 200000 /dev/zero > b")
    with files_limited_to(100_000):
        assert "Nothing was undone" in agent.refuses("/undo")
    assert sorted(os.listdir(product.workspace)) == ["a", "b"] and not set_aside(product)


def test_an_undo_that_failed_is_the_next_one_again(product, open_agent, agent):
    product.write("large", os.urandom(3_000_000))
    shell(agent, "echo 1 > a")
    shell(agent, "rm large")
    agent.session.close()  # Which empties the history's own log.
    agent = open_agent(resume=agent.session.thread.log.id)
    with files_limited_to(2_000_000):
        assert "unfinished" in agent.command("/undo")
    assert "Undid turn 2" in agent.command("/undo") and sorted(os.listdir(product.workspace)) == [
        "a",
        "large",
    ]


def test_a_turn_that_was_killed_in_a_command_is_the_one_undone(product, server):
    product.write("a", "precious")
    session_id = product.run(call("write", path="good", contents="x"), Say("Done."), flags=FULL).session
    server.script[:] = [call("bash", command="echo BAD > a; touch new; sleep 0.6; kill -9 $PPID")]
    assert product.command("run", *FULL, "-r", session_id, "second").code == -signal.SIGKILL
    time.sleep(0.05)
    product.write("mine", "saved after the kill")
    outcome = product.command("undo", session_id)
    assert "Undid turn 2" in outcome.out and by_hand(product, "ls; cat a") == "a\ngood\nmine\nprecious"


KILLED_AT_THE_RENAME = """
import os, sys
from crystalcode.cli.main import main
def kill(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(sys.argv[-1]):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
main()
"""


def test_a_kill_between_two_files_of_a_patch_is_undone_and_leaves_no_temporary_file(product, server):
    for name in ("one", "two"):
        product.write(name, "old\n")
    before = tree(product.workspace)
    hunks = "".join(f"*** Update File: {name}\n-old\n+new\n" for name in ("one", "two"))
    server.script[:] = [call("apply_patch", patchText=f"*** Begin Patch\n{hunks}*** End Patch")]
    command = [sys.executable, "-c", KILLED_AT_THE_RENAME, "run", *FULL, "two"]
    assert subprocess.run(command, env=product.env, cwd=product.workspace).returncode == -signal.SIGKILL
    assert len(os.listdir(product.workspace)) == 3 and by_hand(product, "cat one two") == "new\nold\n"
    assert product.command("undo", next(product.home.glob("sessions/*.jsonl")).stem).code == 0
    assert tree(product.workspace) == before


@pytest.mark.parametrize("step", [call("bash", command="rm big"), call("write", path="new", contents="x")])
def test_a_turn_that_could_not_be_recorded_is_not_passed_over(product, agent, step):
    product.write("big", os.urandom(500_000))
    shell(agent, *(f"echo {n} > good" for n in range(9)))
    with files_limited_to(30_000):
        agent.turn(step, Say("Done."))
    assert "changes cannot be undone" in agent.notes
    assert "could not be watched" in agent.command("/undo") and (product.workspace / "good").exists()
    assert "removed good" in agent.command("/undo")


def test_a_damaged_copy_is_never_restored(product, open_agent, agent):
    product.write("a", "old")
    shell(agent, "rm a")
    agent = damaged(open_agent, agent, "UPDATE blobs SET data = x'00'")
    assert "left a: its saved copy is damaged" in agent.command("/undo")


def test_a_damaged_history_is_a_note(product, open_agent, agent):
    shell(agent, "touch a")
    agent.session.close()
    next(product.home.glob("undo/*.sqlite")).write_bytes(b"junk" * 2000)
    shell(agent := open_agent(resume=agent.session.thread.log.id), "touch b")
    assert "Remove it to start a new history" in agent.notes and (product.workspace / "b").exists()


@pytest.mark.parametrize("kept", [0, 10, -10])
def test_a_cut_copy_of_the_workspace_is_made_again(product, open_agent, agent, kept):
    product.write("a", "old")
    shell(agent, "touch b")
    agent.session.close()
    [path] = product.home.glob("undo/*.base")
    path.write_bytes(path.read_bytes()[:kept])
    shell(agent := open_agent(), "rm a")
    assert "restored a" in agent.command("/undo")
