"""What the user, their programs and other sessions write is not the turn's."""

import json
import mmap
import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from crystalcode.conversation import Cancel
from tests.support.dialects import Say, call
from tests.support.product import wait_until
from tests.support.undoing import FULL, by_hand, meanwhile, shell, tree


def test_p4_a_later_edit_is_left_alone_and_named(product, agent, server):
    product.write("a", "old a")
    shell(agent, "rm a; echo x > b; echo y > c; mkdir d; echo z > d/e")
    product.write("c", "mine")
    product.write("d/mine", "mine")
    report = agent.command("/undo")
    assert {name: held for name, (_, held) in tree(product.workspace).items()} == {
        "a": b"old a", "c": b"mine", "d": None, "d/mine": b"mine"
    }  # fmt: skip
    assert "left c: it has changed since" in report and "left d: it holds other files" in report
    agent.turn(Say("Seen."))
    assert "restored a" in server.requests[-1].text and "left c" in server.requests[-1].text


def test_nothing_is_written_through_a_link_that_came_later(product, agent):
    product.write("d/a", "x")
    shell(agent, "rm d/a")
    (product.workspace / "d").rmdir()
    (product.workspace / "d").symlink_to(product.user)
    assert (
        "left d/a: its folder is now a link" in agent.command("/undo") and not (product.user / "a").exists()
    )


TEXT = "".join(f"line {n}\n" for n in range(20))


def test_only_the_turns_part_of_a_shared_file_is_taken_back(product, agent):
    path = product.write("both", TEXT)

    def save_first(request):
        product.write("mine", "mine")
        path.write_text(path.read_text().replace("line 9\n", "mine\n"))
        return call("bash", command="echo again >> both; echo 2 > second")

    agent.turn(call("edit", path="both", old_string="line 0", new_string="turn"), save_first, Say("Done."))
    path.write_text(path.read_text().replace("line 5\n", "later\n"))
    assert "restored both, keeping the other changes to it" in agent.command("/undo")
    assert sorted(os.listdir(product.workspace)) == ["both", "mine"]
    assert path.read_text() == TEXT.replace("line 9\n", "mine\n").replace("line 5\n", "later\n")


def test_a_conflict_is_left_and_named(product):
    path = product.write("a", TEXT)
    edit = call("edit", path="a", old_string="line 3", new_string="turn")
    session_id = product.run(edit, Say("Done."), flags=FULL).session
    path.write_text(mine := path.read_text().replace("turn", "turn, and mine"))
    outcome = product.command("undo", session_id)
    assert outcome.code == 3 and "left a: someone else has changed the same lines" in outcome.out
    assert path.read_text() == mine


def test_what_is_saved_while_a_card_waits_is_the_users(product, open_agent):
    agent = open_agent("default")
    agent.decisions = ["once", lambda: product.write("thesis", "mine") and "once"]
    shell(agent, "touch a", "touch b")
    agent.command("/undo")
    assert os.listdir(product.workspace) == ["thesis"]


def test_a_file_that_is_open_for_writing_is_never_cut_off_from_its_writer(product, agent):
    with open(product.workspace / "results", "a", buffering=1) as job:
        job.write("1\n")
        with meanwhile(product, lambda: job.write("2\n")) as wait:
            shell(agent, f"touch helper; {wait}")
        assert "left results: another process has it open for writing" in agent.command("/undo")
        job.write("3\n")
    assert tree(product.workspace).keys() == {"results"}
    assert (product.workspace / "results").read_text() == "1\n2\n3\n"


def test_nor_is_one_that_was_opened_after_the_turn(product, agent):
    shell(agent, "echo 1 > log")
    with open(product.workspace / "log", "a"):
        assert "left log: another process" in agent.command("/undo")


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_live_database_stays_whole(product, agent, journal):
    with closing(sqlite3.connect(product.workspace / "app.db", check_same_thread=False)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (n); INSERT INTO t VALUES (1);")
        with meanwhile(product, lambda: db.executescript("INSERT INTO t VALUES (2)")) as wait:
            shell(agent, f"touch helper; {wait}")
        assert "removed helper" in agent.command("/undo")
        db.executescript("INSERT INTO t VALUES (3)")
    assert by_hand(product, "ls") == "app.db\n"
    with closing(sqlite3.connect(product.workspace / "app.db")) as db:
        assert db.execute("SELECT sum(n) FROM t").fetchone() == (6,)


@pytest.mark.parametrize("way", ["hard link", "map"])
def test_a_change_between_turns_that_gives_no_notice_is_still_the_users(product, agent, way):
    path = product.write("a", "0\n" + TEXT)
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        shell(agent, "touch first")
        if way == "map":
            mapped[0:1] = b"1"
        else:
            by_hand(product, "ln a ~/other; printf 1 1<> ~/other")
        shell(agent, "touch second")
    assert "1 path." in agent.command("/undo") and path.read_text() == "1\n" + TEXT


def test_a_commands_change_through_a_link_outside_is_undone(product, agent):
    path = product.write("a", "old")
    shell(agent, "touch first", "ln a ~/other; echo new > ~/other")
    agent.command("/undo")
    assert path.read_text() == "old"


def test_another_sessions_edits_during_a_command_are_spared(product, open_agent):
    product.write("b", "old\n")
    first, second = open_agent(), open_agent()

    def edit():
        second.succeeds("edit", path="b", old_string="old", new_string="theirs")
        second.succeeds("write", path="d/new", contents="theirs\n")

    with meanwhile(product, edit) as wait:
        shell(first, f"touch own; {wait}")
    assert "1 path." in first.command("/undo")
    assert by_hand(product, "ls; cat b d/new") == "b\nd\ntheirs\ntheirs\n"


def test_two_processes_that_edit_one_file_lose_no_edit_that_was_reported(product, server):
    path = product.write("shared", "".join(f"{name}{n}=0\n" for name in "AB" for n in range(15)))
    together = threading.Barrier(2)

    def answer(request):
        if (n := len(request.results)) == 15:
            return Say("Done.")
        together.wait(20)
        name = request.said[0][-1]
        return call("edit", path="shared", old_string=f"{name}{n}=0", new_string=f"{name}{n}=1")

    server.otherwise = answer
    processes = [product.start("run", "--format", "json", *FULL, name) for name in "AB"]
    records = [json.loads(line) for process in processes for line in process.communicate()[0].splitlines()]
    made = [
        r["arguments"]["new_string"] for r in records if r["type"] == "tool_use" and r["status"] == "success"
    ]
    assert made and set(made) <= set(path.read_text().split())


def test_a_suspended_session_stalls_no_other(product, server):
    server.script[:] = [call("bash", command="touch begun; sleep 30")]
    with product.start("run", *FULL, "first") as first:
        wait_until((product.workspace / "begun").exists)
        first.send_signal(signal.SIGSTOP)
        try:
            steps = call("write", path="b", contents="x"), call("bash", command="touch c"), Say("Done.")
            outcome = product.command("undo", product.run(*steps, flags=FULL).session)
        finally:
            first.send_signal(signal.SIGCONT)
            first.terminate()
    assert outcome.code == 0 and os.listdir(product.workspace) == ["begun"]


@pytest.mark.parametrize("existed", [False, True])
def test_a_command_may_change_a_file_the_moment_a_file_tool_has(product, agent, existed):
    path, tracker = product.workspace / "a", agent.session.services.undo.tracker()
    if existed:
        path.write_text("0")
    before = tree(product.workspace)
    with tracker.command(Cancel()), tracker.edit({str(path): b"1"}):
        path.write_text("12")
    assert "left" not in agent.command("/undo") and tree(product.workspace) == before
