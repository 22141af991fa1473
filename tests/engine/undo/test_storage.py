"""What undo stores, what that costs, and that what it stored before still opens."""

import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.undo import content, store, watcher
from crystalcode.engine.undo import tracker as tracker_module
from tests.support.dialects import Say, call
from tests.support.product import ROOT
from tests.support.undoing import damaged, set_aside, shell, stored_bytes, tree


def test_a_copy_from_outside_the_workspace_stays_in_its_folder(product, agent):
    steps = [call("write", path="~/far", contents="1"), call("bash", command="printf 2 >> ~/far")]
    agent.turn(*steps, Say("Done."))
    agent.command("/undo")
    assert [path.read_text() for path in product.home.glob("undo/removed/*/user/far")] == ["12"]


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


def test_copies_of_one_second_are_all_kept_whatever_the_store_holds(product, open_agent, agent, monkeypatch):
    shell(agent, "printf 1 > a")
    shell(agent, "printf 2 > b; printf 3 > a")
    agent = damaged(open_agent, agent, "UPDATE blobs SET data = x'00' WHERE digest = ?", content.digest(b"2"))
    monkeypatch.setattr(time, "strftime", lambda *_: "20260101-000000")
    agent.command("/rewind 2")
    assert os.listdir(product.workspace) == [] and set_aside(product) == ["1", "2", "3"]


def test_a_session_that_never_writes_stores_nothing(product, agent):
    product.write("a", "text")
    agent.session.services.undo.tracker().look_ahead()
    agent.turn(call("read", path="a"), call("bash", command="cat a"), Say("Done."))
    agent.session.close()
    assert not [path for path in product.home.rglob("*") if "undo" in str(path.relative_to(product.home))]


def calls_to(monkeypatch, module, name, beneath):
    """A list that gains the path of each call."""
    seen, real = [], getattr(module, name)

    def counted(path, *rest, **options):
        if str(path).startswith(f"{beneath}/"):
            seen.append(os.path.basename(path))
        return real(path, *rest, **options)

    monkeypatch.setattr(module, name, counted)
    return seen


@pytest.fixture
def settled(product):
    for number in range(60):
        product.write(f"d{number % 3}/f{number}", "x")
    time.sleep(0.15)


def test_only_what_changed_is_read_even_in_a_new_session(product, open_agent, monkeypatch, settled):
    shell(open_agent(), "touch zero")
    read = calls_to(monkeypatch, content, "read", product.workspace)
    shell(open_agent(), "echo y > d1/f1")
    assert set(read) - {"zero"} == {"f1"}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux gives notices")
def test_a_command_looks_only_at_what_changed(product, agent, monkeypatch, settled):
    tracker = agent.session.services.undo.tracker()
    tracker.look_ahead()
    seen = calls_to(monkeypatch, os, "lstat", product.workspace)
    with tracker.command(Cancel()):
        product.write("d1/f1", "y")
    assert {name for name in seen if name.startswith("f")} == {"f1"}


@pytest.mark.parametrize("trouble", ["no notices", "too many"])
def test_without_all_the_notices_everything_is_looked_at(product, agent, monkeypatch, settled, trouble):
    before, flood = tree(product.workspace), "true"
    if trouble == "no notices":
        monkeypatch.setattr(watcher.Watcher, "watch", lambda self, *_: self.close())
    else:  # More than the kernel queues while nobody reads them.
        monkeypatch.setattr(tracker_module.Tracker, "_sign_of_life", lambda *_: None)
        flood = "for n in $(seq 9000); do : > x; : > y; done"
    shell(agent, "touch first", f"{flood}; rm d2/f2; echo y > d1/f1")
    agent.command("/undo")
    assert tree(product.workspace) == before


def test_the_store_is_private_shared_by_content_and_bounded(product, agent, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 1 << 20)
    for _ in range(12):
        shell(agent, "head -c 200000 /dev/urandom > a; cp a b; cp a c")
    assert "3 paths." in agent.command("/undo") and "Turn 1:" not in agent.command("/changes")
    assert {path.stat().st_mode & 0o777 for path in product.home.glob("undo/*.*")} == {0o600}
    agent.session.close()
    assert len(stored_bytes(product)) < 1.3 * store.MAX_BYTES


def test_a_long_turn_keeps_a_files_first_and_last_version_only(product, agent):
    product.write("a", os.urandom(300_000))
    shell(agent, *(f"echo {n} >> a" for n in range(15)))
    agent.session.close()
    assert len(stored_bytes(product)) < 4 * 300_000


def installed(product, agent, sample, ending):
    """Puts a frozen history where this session looks for it."""
    os.makedirs(product.home / "undo", exist_ok=True)
    stem = store.stem_of(agent.session.settings.home, str(product.workspace))
    db = sqlite3.connect(f"{stem}{ending}")
    db.executescript((ROOT / "fixtures" / sample).read_text())
    return closing(db)


def test_the_first_version_of_the_store_opens(product, agent):
    with installed(product, agent, "undo-1.sql", ".sqlite") as db, db:
        db.execute("UPDATE turns SET session = ?", (agent.session.thread.log.id,))
    product.write("made", "new\n").chmod(0o644)
    assert "Undid turn 1 (tidy up)" in agent.command("/undo")
    assert tree(product.workspace) == {"kept": (0o100755, b"old\n"), "link": (0o120777, "kept")}


def test_the_second_version_opens_with_the_turn_that_was_killed(product, agent):
    """The sample's first turn made a file. Its second was killed in a command that had removed two."""
    own = f"-{agent.session.thread.log.id}"
    with installed(product, agent, "undo-2.sql", f"{own}.sqlite"):
        stem = store.stem_of(agent.session.settings.home, str(product.workspace))
        shutil.copy(ROOT / "fixtures/undo-2.base", f"{stem}{own}.base")
    product.write("made", "new\n").chmod(0o644)
    assert "Undid turn 2 (remove it)" in agent.command("/undo")
    assert "Undid turn 1 (make it)" in agent.command("/undo")
    assert tree(product.workspace) == {"kept": (0o100755, b"old\n"), "link": (0o120777, "kept")}
