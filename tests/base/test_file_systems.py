"""File systems that ignore case, keep their own time, cache attributes or have no locks. All are models."""

import errno
import fcntl
import os
import time

import pytest

from crystalcode.base import disk, filesystem
from tests.support.dialects import Say, call
from tests.support.folding import fold_names_beneath
from tests.support.undoing import by_hand, shell


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


@pytest.fixture
def folding(product, monkeypatch):
    fold_names_beneath(product.workspace, monkeypatch)


@pytest.mark.parametrize(("stored", "given"), [("README.md", "readme.md"), ("cafe\u0301", "caf\u00e9")])
def test_another_spelling_is_the_same_file(product, agent, folding, stored, given):
    path = product.write(stored, "old\n")
    agent.succeeds("read", path=stored)
    path.write_text("newer\n")
    agent.fails("write", path=given, contents="lost")
    assert "newer" in agent.succeeds("read", path=given)
    agent.succeeds("edit", path=given, old_string="newer", new_string="turn")
    assert f"restored {stored}" in agent.command("/undo")
    assert os.listdir(product.workspace) == [stored] and path.read_text() == "newer\n"


def test_a_patch_that_adds_two_spellings_changes_nothing(product, agent, folding):
    both = patch("*** Add File: Card.ts", "+one", "*** Add File: card.ts", "+two")
    assert "Nothing was changed" in agent.fails("apply_patch", patchText=both)
    assert os.listdir(product.workspace) == []


@pytest.mark.parametrize("by", ["patch", "command"])
def test_a_move_may_change_only_the_case(product, agent, folding, by):
    product.write("card.ts", "one\n")
    moving = patch("*** Update File: card.ts", "*** Move to: Card.ts", "-one", "+two")
    step = (
        call("apply_patch", patchText=moving) if by == "patch" else call("bash", command="mv card.ts Card.ts")
    )
    agent.turn(step, Say("Done."))
    assert os.listdir(product.workspace) == ["Card.ts"]
    agent.command("/undo")
    assert by_hand(product, "ls; cat *") == "card.ts\none\n"
    agent.command("/redo")
    assert os.listdir(product.workspace) == ["Card.ts"]


def test_another_spelling_does_not_get_past_a_rule(product, open_agent, folding):
    product.write("vendor/a", "old")
    agent = open_agent("edit")
    agent.session.fence.rules[str(product.workspace / "vendor")] = "read"
    agent.fails("write", path="Vendor/b", contents="x")
    assert os.listdir(product.workspace / "vendor") == ["a"]


@pytest.mark.parametrize("name", [".SSH/id", ".\u017fsh/id", ".AWS/credentials"])
def test_closed_names_are_closed_in_any_spelling(agent, name):
    assert "credential" in agent.fails("read", path=f"~/{name}")


@pytest.mark.parametrize(("setting", "found"), [("true", False), ("false", True)])
def test_ignore_rules_follow_gits_setting_for_case(product, agent, setting, found):
    by_hand(product, f"git init -q; git config core.ignorecase {setting}; echo build/ > .gitignore")
    product.write("Build/a", "needle")
    for tool, pattern in (("grep", "needle"), ("glob", "**/a")):
        assert ("Build/a" in agent.succeeds(tool, pattern=pattern)) == found


def test_macos_keeps_attributes_and_flushes_its_own_way(product, monkeypatch):
    calls = []

    class Libc:
        def fcopyfile(self, source, target, state, flags):
            calls.append(("copy", os.fstat(source).st_ino))

    path = product.write("a", "old")
    inode = path.stat().st_ino
    monkeypatch.delattr(os, "listxattr", raising=False)
    monkeypatch.setattr(filesystem, "libc", Libc)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    disk.write_bytes(str(path), b"new")
    with open(path) as file:
        disk.flush(file.fileno())
    assert calls[0] == ("copy", inode) and calls[-1] == 51


def test_attributes_are_fetched_afresh_from_a_file_server(product, agent, monkeypatch):
    """Otherwise a save from another host would show only later, as the next command's work."""
    path, cache, lstat = str(product.write("a", "old")), {}, os.lstat

    def cached(name, **options):
        return cache.setdefault(name, lstat(name)) if name == path else lstat(name, **options)

    time.sleep(0.15)
    monkeypatch.setattr(filesystem, "is_local", lambda _: False)
    monkeypatch.setattr(filesystem, "refresh", lambda name: cache.pop(name, None))
    monkeypatch.setattr(os, "lstat", cached)
    shell(agent, "touch first")
    product.write("a", "from another host")
    with agent.session.services.undo.tracker().command(agent.cancel):
        cache.clear()
    assert "1 path." in agent.command("/undo") and by_hand(product, "cat a") == "from another host"


@pytest.mark.parametrize("seconds", [-3, 3])
def test_now_is_the_file_servers(product, agent, monkeypatch, seconds):
    time_ns, coarse_ns, offset_ns = time.time_ns, time.clock_gettime_ns, seconds * 10**9
    monkeypatch.setattr(filesystem, "_clock_offsets_ns", {})
    monkeypatch.setattr(time, "time_ns", lambda: time_ns() + offset_ns)
    monkeypatch.setattr(time, "clock_gettime_ns", lambda clock: coarse_ns(clock) + offset_ns)
    shell(agent, "echo 1 > a")
    assert "removed a" in agent.command("/undo")


def test_edits_settings_and_undo_work_without_locks(product, open_agent, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    for name in ("flock", "lockf"):
        monkeypatch.setattr(fcntl, name, refuse)
    agent = open_agent()
    agent.turn(call("write", path="a", contents="1"), call("bash", command="touch b"), Say("Done."))
    agent.command("/approval edit")
    assert "2 paths." in agent.command("/undo") and not agent.notes
