"""What a turn changes by any means comes back, and what the user changed stays."""

import os
import random
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.undo import content, snapshot, store
from tests.support.dialects import Say, call
from tests.support.product import ROOT, files_limited_to, wait_until
from tests.support.screen import draft_is, idle, open_screen, say

FULL = ["--approval", "full"]


def tree(top):
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            held = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    held = file.read()
            found[os.path.relpath(path, top)] = (mode, held)
    return found


def shell(agent, *commands, text="do it"):
    agent.turn(*(call("bash", command=command) for command in commands), Say("Done."), text=text)


def operations(seed, count):
    """Most fail harmlessly now and then. None follows a link out, or touches a pipe."""
    chance = random.Random(seed)
    names = ["a", "b", "c c", "é", "-n", "new\nline", os.fsdecode(b"\xff")]

    def path():
        name = "/".join(chance.choices(names[:3] * 3 + names, k=chance.choice([1, 1, 2, 2, 3])))
        return '"$(printf ./' + "".join(f"\\\\{byte:03o}" for byte in os.fsencode(name)) + ')"'

    forms = [
        *["mkdir -p {a}", "printf {n} > {a}"] * 3,
        "printf '\\0\\r\\n{n}' >> {a}",
        "true > {a}",
        "rm -f {a}",
        "rm -rf {a}",
        "mv {a} {b}",
        "cp -RP {a} {b}",
        "ln -sfn {name} {a}",
        "ln -f {a} {b}",
        "rm -rf {a}; printf {n} > {a}",
        "rm -rf {a}; mkdir {a}",
        "chmod {mode} {a}",
    ]
    fields = (
        {
            "a": path(),
            "b": path(),
            "n": chance.randrange(10),
            "name": chance.choice("ab"),
            "mode": chance.choice(["700", "755", "2775", "555"]),
        }
        for _ in range(count)
    )
    return "exec 2>/dev/null\n" + "\n".join(chance.choice(forms).format(**each) for each in fields) + "\ntrue"


@pytest.mark.parametrize("seed", range(20))
def test_random_operations_undo_to_the_same_tree_and_redo_to_the_changed_one(product, agent, seed):
    subprocess.run(["sh", "-c", operations(-seed - 1, 30)], cwd=product.workspace, check=True)
    trees = [tree(product.workspace)]
    for turn in range(3):
        shell(agent, *(operations(f"{seed} {turn} {n}", 10) for n in range(2)), f"printf {turn} > turn")
        trees.append(tree(product.workspace))
    for command, expected in [*(("/undo", t) for t in trees[-2::-1]), *(("/redo", t) for t in trees[1:])]:
        report = agent.command(command)
        assert tree(product.workspace) == expected and "left" not in report, report
    assert "nothing to redo" in agent.refuses("/redo")


CRASH = """
import os, sys
from crystalcode.engine.undo import offline
from crystalcode.engine.config.home import Home
left = int(sys.argv[2])
def count(event, arguments):
    global left
    left -= event in ("os.remove", "os.rmdir", "os.mkdir", "os.rename", "os.chmod", "os.symlink")
    if left == -1:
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
    after, session_id = tree(product.workspace), agent.session.log.id
    agent.session.close()
    for step in range(100):
        if not subprocess.run(
            [sys.executable, "-c", CRASH, session_id, str(step)], env=product.env
        ).returncode:
            break
        agent = open_agent(resume=session_id)
        redo_at_once = step % 2 and tree(product.workspace) != after
        for command, expected in (("/undo", before), ("/redo", after))[redo_at_once:]:
            report = agent.command(command)
            assert tree(product.workspace) == expected, (step, report)
        agent.session.close()
    assert 15 < step < 99 and tree(product.workspace) == before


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


def test_what_the_user_edits_between_calls_is_not_the_turns(product, agent):
    def meanwhile(request):
        product.write("mine", "mine")
        product.write("both", "turn\nuser\n")
        return call("bash", command="echo again >> both; echo 2 > second")

    agent.turn(call("bash", command="echo turn > both; echo 1 > first"), meanwhile, Say("Done."))
    assert "both changed between the turn's calls" in agent.command("/undo")
    assert sorted(os.listdir(product.workspace)) == ["both", "mine"]
    assert (product.workspace / "both").read_text() == "turn\nuser\n"


def test_ignored_and_oversize_files_are_outside_and_never_removed(product, agent):
    product.write(".gitignore", ".env\nbuild/\n")
    for name in (".env", "build/deep/out", ".ssh/key"):
        product.write(name, f"secret of {name}")
    product.write("big", b"x" * (snapshot.MAX_FILE_BYTES + 1))
    time.sleep(0.05)
    shell(agent, "rm .gitignore; echo >> big; echo more >> .env")
    report = agent.command("/undo")
    assert "outside undo: .env, big." in report and "1 path" in report
    assert {".gitignore", ".env", "build/deep/out", "big"} <= tree(product.workspace).keys()
    assert b"secret of .ssh" not in next((product.home / "undo").glob("*.sqlite")).read_bytes()


def test_file_tools_are_always_covered(product, agent):
    product.write(".gitignore", "*.log\n")
    product.write("a.log", b"one\r\n" + b"x" * snapshot.MAX_FILE_BYTES).chmod(0o640)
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
    agent.command("/undo")
    assert os.listdir(product.workspace) == []


def test_gits_own_files_are_never_touched(product, agent):
    product.write("a", "1")
    setup = "git init -q; git add a; git -c user.name=n -c user.email=e commit -qm m; echo 2 > a; git add a"
    subprocess.run(["sh", "-c", setup], cwd=product.workspace, check=True)
    before = tree(product.workspace)
    shell(agent, "echo 3 > a")
    agent.command("/undo")
    assert tree(product.workspace) == before


def test_an_interrupted_command_is_undone_too(product, agent):
    threading.Thread(
        target=lambda: wait_until((product.workspace / "a").exists) and agent.cancel.set()
    ).start()
    shell(agent, "touch a; sleep 60")
    agent.cancel = Cancel()
    assert "removed a" in agent.command("/undo")


def test_a_turn_that_only_reads_pays_nothing(product):
    product.write("a.json", "{}")
    product.server.script[:] = [call("read", path="a.json"), call("query", path="a.json"), Say("Done.")]
    command = [sys.executable, "-X", "importtime", "-m", "crystalcode", "run", *FULL, "go"]
    done = subprocess.run(command, env=product.env, cwd=product.workspace, capture_output=True, text=True)
    assert done.returncode == 0 and "sqlite3" not in done.stderr and not (product.home / "undo").exists()


def test_a_checkpoint_reads_only_what_changed_even_in_a_new_process(product, open_agent, monkeypatch):
    for number in range(20):
        product.write(f"d{number % 3}/f{number}", "x")
    time.sleep(0.05)
    shell(open_agent(), "touch zero")
    read, real = [], content.at
    monkeypatch.setattr(
        content, "at", lambda path, *rest: read.append(os.path.basename(path)) or real(path, *rest)
    )
    shell(open_agent(), "echo y > d1/f1")
    assert set(read) - {"zero", "HEAD"} == {"f1"}


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_NEW_BYTES"])
def test_a_huge_workspace_gets_a_note_and_keeps_its_file_tools(product, agent, monkeypatch, limit):
    monkeypatch.setattr(snapshot, limit, 2)
    for name in "abc":
        product.write(name, "data")
    agent.turn(call("bash", command="rm a"), call("write", path="new", contents="x"), Say("Done."))
    assert agent.notes.count("undo covers only the file tools") == 1
    assert "could not be watched" in agent.command("/undo") and sorted(os.listdir(product.workspace)) == [
        "b",
        "c",
    ]


def test_the_store_is_private_shared_by_content_and_bounded(product, agent, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 1 << 20)
    stale = product.home / "undo/other.sqlite"
    product.save("undo/other.sqlite", "old")
    os.utime(stale, (1, 1))
    for _ in range(12):
        shell(agent, "head -c 200000 /dev/urandom > a; cp a b; cp a c")
    [path] = (product.home / "undo").glob("*.sqlite")
    assert path.stat().st_size < 1.3 * store.MAX_BYTES and path.stat().st_mode & 0o777 == 0o600
    assert "3 paths." in agent.command("/undo") and "Turn 1:" not in agent.command("/changes")


def test_a_full_disk_or_a_damaged_store_is_a_note(product, open_agent):
    product.write("a", os.urandom(500_000))
    agent = open_agent()
    with files_limited_to(100_000):
        shell(agent, "touch b")
    assert "changes cannot be undone" in agent.notes and (product.workspace / "b").exists()
    shell(agent, "rm a")
    [path] = (product.home / "undo").glob("*.sqlite")
    with sqlite3.connect(path) as db:
        db.execute("UPDATE blobs SET data = x'00'")
    assert "left a: its saved copy is damaged" in agent.command("/undo")
    agent.session.close()
    path.write_bytes(b"junk" * 2000)
    shell(agent := open_agent(), "touch c")
    assert "Remove it to start a new history" in agent.notes and (product.workspace / "c").exists()


def test_nothing_is_written_through_a_link_that_came_later(product, agent):
    product.write("d/a", "x")
    shell(agent, "rm d/a")
    (product.workspace / "d").rmdir()
    (product.workspace / "d").symlink_to(product.user)
    assert (
        "left d/a: its folder is now a link" in agent.command("/undo") and not (product.user / "a").exists()
    )


def test_a_new_change_ends_redo_and_changes_shows_each_turn(product, agent):
    shell(agent, "echo one > a", text="first")
    shell(agent, "echo two > a; chmod +x a", text="second")
    shell(agent, "true", text="idle")
    agent.command("/undo")
    shell(agent, "printf '\\0' > b", text="fourth")
    assert "nothing to redo" in agent.refuses("/redo")
    listed = agent.command("/changes")
    assert all(
        part in listed for part in ("undone second", "-one\n+two", "Mode 644 to 755", "Binary", "first")
    )
    assert "idle" not in listed and "+two" not in agent.command("/changes 1")
    assert "changed nothing" in agent.refuses("/changes 3")


def test_rewind_goes_back_past_a_compaction_and_survives_a_resume(product, open_agent, server):
    agent = open_agent()
    shell(agent, "echo 1 > a", text="first")
    shell(agent, "echo 2 > a", text="second")
    server.script.append(Say("A summary."))
    agent.command("/compact full")
    agent.turn(Say("Only words."), text="third")
    agent.command("/rewind 2")
    agent.session.close()
    agent = open_agent(resume=agent.session.log.id)
    agent.turn(Say("Again."), text="other")
    sent = server.requests[-1].text
    assert "first" in sent and not any(gone in sent for gone in ("echo 2", "A summary.", "Only words."))
    assert (product.workspace / "a").read_text() == "1\n"
    assert "from 1 to 2" in agent.refuses("/rewind 3") and "before turn 1." in agent.command("/rewind 2")
    assert os.listdir(product.workspace) == [] and "Only words." in Path(agent.session.log.path).read_text()


def test_the_command_needs_no_screen(product, server):
    product.write("a", "old")
    session_id = product.run(call("bash", command="rm a; touch b"), Say("Done."), flags=FULL).session
    product.run(call("bash", command="echo x > c"), Say("Done."), flags=[*FULL, "-r", session_id])
    product.write("c", "mine")
    assert product.command("undo", session_id).code == 3
    outcome = product.command("undo", session_id)
    assert outcome.code == 0 and "restored a\n  removed b" in outcome.out
    assert "nothing to undo" in product.command("undo", session_id).err
    assert [product.command("undo", *bad).code for bad in ([], ["x"], ["0" * 32])] == [1, 1, 1]
    product.run(Say("Seen."), flags=["-r", session_id])
    assert "restored a" in server.requests[-1].text


def test_the_screen_shows_what_will_be_restored_first(product, server):
    product.write("a", "old\n")
    server.script += [call("bash", command="echo new > a"), Say("Done.")]
    with open_screen(product, *FULL, size=(80, 40)) as terminal:
        say(terminal, "change it", "Done.")
        idle(terminal)
        say(terminal, "/changes", "1 + new")
        terminal.type("q")
        say(terminal, "/undo", "Leave it")
        assert "restore a" in terminal.text
        terminal.type("escape")
        terminal.wait_for("Nothing was changed.")
        assert (product.workspace / "a").read_text() == "new\n"
        say(terminal, "/rewind", "Rewind?")
        terminal.type("enter")
        draft_is(terminal, "change it")
    assert (product.workspace / "a").read_text() == "old\n"


def test_the_first_version_of_the_store_opens(product, agent):
    os.makedirs(product.home / "undo")
    path = store.path_of(agent.session.settings.home, str(product.workspace))
    with sqlite3.connect(path) as db:
        db.executescript((ROOT / "fixtures/undo-1.sql").read_text())
        db.execute("UPDATE turns SET session = ?", (agent.session.log.id,))
    product.write("made", "new\n").chmod(0o644)
    assert "Undid turn 1 (tidy up)" in agent.command("/undo")
    assert tree(product.workspace) == {"kept": (0o100755, b"old\n"), "link": (0o120777, "kept")}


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


def test_a_file_moved_in_from_outside_is_not_lost(product, agent):
    (notes := product.user / "notes").write_text("the only copy")
    os.utime(product.write("own", "own"), (1, 1))
    os.utime(notes, (1, 1))
    shell(agent, f"mv {notes} .; mv own renamed")
    assert "from elsewhere: notes." in agent.command("/undo") and os.listdir(product.workspace) == ["own"]
    assert set_aside(product) == ["own", "the only copy"]


def set_aside(product):
    return sorted(path.read_text() for path in product.home.glob("undo/removed/**/*") if path.is_file())


@pytest.mark.parametrize(
    "command",
    [
        "mv ~/notes .; printf ' more' >> notes",
        "mv ~/notes own; printf ' more' >> own",
        "mkdir d; sed 's/$/ more/' ~/notes > d/new; rm ~/notes",
        "mv hidden shown; printf ' more' >> shown",
    ],
)
def test_a_file_moved_in_and_edited_at_once_is_not_lost(product, agent, command):
    (product.user / "notes").write_text("only")
    for name, text in ((".gitignore", "hidden"), ("hidden", "only"), ("own", "own")):
        product.write(name, text)
    shell(agent, command)
    assert f"30 days in {product.home}/undo/removed/" in agent.command("/undo")
    assert set_aside(product) == ["only more"] and (product.workspace / "own").read_text() == "own"


def test_copies_of_one_second_are_all_kept_whatever_the_store_holds(product, agent, monkeypatch):
    shell(agent, "printf 1 > a")
    shell(agent, "printf 2 > b; printf 3 > a")
    with sqlite3.connect(next((product.home / "undo").glob("*.sqlite"))) as db:
        db.execute("UPDATE blobs SET data = x'00' WHERE digest = ?", (content.digest(b"2"),))
    monkeypatch.setattr(time, "strftime", lambda *_: "20260101-000000")
    agent.command("/rewind 2")
    assert os.listdir(product.workspace) == [] and set_aside(product) == ["1", "2", "3"]


def test_a_copy_from_outside_the_workspace_stays_in_its_folder(product, agent):
    steps = [call("write", path="~/far", contents="1"), call("bash", command="printf 2 >> ~/far")]
    agent.turn(*steps, Say("Done."))
    agent.command("/undo")
    assert [path.read_text() for path in product.home.glob("undo/removed/*/user/far")] == ["12"]


def test_nothing_is_undone_without_its_copy(product, agent):
    shell(agent, "printf 1 > a; head -c 200000 /dev/zero > b")
    with files_limited_to(100_000):
        assert "Nothing was undone" in agent.refuses("/undo")
    assert sorted(os.listdir(product.workspace)) == ["a", "b"] and not set_aside(product)


def test_copies_go_after_their_time_and_nothing_else_does(product, agent):
    removed, day = product.home / "undo/removed", 86_400
    for name, age in (
        ("20200101-000000", 31),
        ("20200101-000000-2", 31),
        ("20200102-000000", 29),
        ("mine", 99),
    ):
        product.save(f"undo/removed/{name}/d/file", name)
        os.utime(removed / name, (time.time() - age * day,) * 2)
    (removed / "20200103-000000").symlink_to(removed / "mine")
    os.utime(removed / "20200103-000000", (1, 1), follow_symlinks=False)
    shell(agent, "printf new > a")
    agent.command("/undo")
    assert set_aside(product) == ["20200102-000000", "mine", "new"]


def test_an_ignored_file_stays_covered_after_a_file_tool_wrote_it(product, agent):
    product.write(".gitignore", "*.local\n")
    steps = [call("write", path="c.local", contents="1\n"), call("bash", command="echo 2 >> c.local")]
    agent.turn(*steps, Say("Done."))
    assert "c.local." not in agent.command("/undo") and os.listdir(product.workspace) == [".gitignore"]


def test_a_lost_repository_and_another_branch_are_named(product, agent):
    for name in (".git/HEAD", "nested/.git/HEAD"):
        product.write(name, "ref: refs/heads/main")
    shell(agent, "rm -r nested; echo ref: refs/heads/other > .git/HEAD")
    assert "outside undo: which branch is checked out, nested/.git." in agent.command("/undo")


def test_an_undo_that_failed_is_the_next_one_again(product, agent):
    product.write("large", os.urandom(3_000_000))
    shell(agent, "echo 1 > a")
    shell(agent, "rm large")
    with files_limited_to(2_000_000):
        assert "unfinished" in agent.command("/undo")
    assert "Undid turn 2" in agent.command("/undo") and sorted(os.listdir(product.workspace)) == [
        "a",
        "large",
    ]


def test_a_read_only_folder_is_no_obstacle(product, agent):
    product.write("closed/a", "old").parent.chmod(0o555)
    before = tree(product.workspace)
    shell(agent, "echo new > closed/a")
    agent.command("/undo")
    assert tree(product.workspace) == before


def test_rewinding_a_fork_says_that_its_files_stay(product, agent, server):
    shell(agent, "touch a")
    agent.command("/fork")
    assert "Files stay as they are" in agent.command("/rewind")
    agent.turn(Say("Seen."))
    assert "Files stay as they are" in server.requests[-1].text and os.listdir(product.workspace) == ["a"]


@pytest.mark.parametrize("existed", [False, True])
def test_a_command_may_change_a_file_the_moment_a_file_tool_has(product, agent, monkeypatch, existed):
    path, tracker = product.workspace / "a", agent.session.tracker()
    if existed:
        path.write_text("0")
    before, record = tree(product.workspace), tracker.store.record
    with tracker.command(Cancel()), tracker.edit([str(path)]):
        path.write_text("1")
        monkeypatch.setattr(tracker.store, "record", lambda *all: (record(*all), path.write_text("12")))
    assert "changed" not in agent.command("/undo") and tree(product.workspace) == before
