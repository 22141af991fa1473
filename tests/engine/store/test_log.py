import os
import shutil
import signal
from contextlib import suppress

import pytest

from crystalcode.base.errors import UserError
from crystalcode.conversation import Message, Reasoning, ToolCall, ToolResult, Usage
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.store import reading
from crystalcode.engine.store.log_reader import LogReader
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import ROOT, files_limited_to, wait_until


def path_of(product, session_id):
    return product.home / "sessions" / f"{session_id}.jsonl"


@pytest.fixture
def saved(product, open_agent):
    agent = open_agent()
    product.write("f", "x")
    todo = call("todowrite", todos=[{"id": "1", "content": "step"}])
    agent.turn(Say("Reading.", [("read", {"path": "f"})], "hm"), todo, Say("Done."), text="first")
    agent.session.set_mode("plan")
    agent.session.close()
    return agent.session


def test_everything_comes_back_and_the_file_only_grows(product, saved, open_agent):
    path = path_of(product, saved.thread.log.id)
    before = path.read_bytes()
    agent = open_agent(resume=saved.thread.log.id.upper())
    assert agent.session.thread.items == saved.thread.items and not agent.notes
    assert agent.session.thread.state.changes(everything=True) == saved.thread.state.changes(everything=True)
    agent.turn(Say("ok"))
    assert path.read_bytes().startswith(before) and path.stat().st_mode & 0o777 == 0o600


def test_a_file_changed_between_sessions_is_not_overwritten(product, saved, open_agent):
    product.write("f", "mine")
    assert "Read it again" in open_agent(resume=saved.thread.log.id, mode="work").fails(
        "write", path="f", contents=""
    )


def test_nothing_is_saved_without_a_message(product, agent):
    agent.session.set_mode("plan")
    agent.session.close()
    assert not (product.home / "sessions").exists()


def test_p1_a_torn_last_record(product, saved, open_agent):
    with path_of(product, saved.thread.log.id).open("ab") as file:
        file.write(b'{"role":"us')
    agent = open_agent(resume=saved.thread.log.id)
    assert agent.session.thread.items == saved.thread.items and "1 damaged record" in agent.notes
    agent.turn(Say("ok"), text="second")
    agent.session.close()
    assert open_agent(resume=saved.thread.log.id).session.thread.items == agent.session.thread.items


@pytest.mark.parametrize("line_break_too", [False, True])
def test_p1_a_run_of_nuls_costs_one_record(product, saved, open_agent, line_break_too):
    path = path_of(product, saved.thread.log.id)
    record = (
        next(line for line in path.read_bytes().split(b"\n") if b"Reading." in line) + b"\n" * line_break_too
    )
    path.write_bytes(path.read_bytes().replace(record, record[:9] + b"\0" * (len(record) - 9)))
    agent = open_agent(resume=saved.thread.log.id)
    assert agent.session.thread.items == [
        item for item in saved.thread.items if item != Message("assistant", "Reading.")
    ]
    assert "1 damaged record" in agent.notes


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_losing_any_one_record_leaves_a_history_that_providers_take(product, saved, open_agent, protocol):
    path = path_of(product, saved.thread.log.id)
    lines = path.read_bytes().splitlines(keepends=True)
    for lost in range(len(lines)):
        path.write_bytes(b"".join(lines[:lost] + lines[lost + 1 :]))
        agent = open_agent(resume=saved.thread.log.id, choice=Choice(f"my-{protocol}", "m"))
        assert agent.turn(Say("ok")).stop == "completed", agent.notes
        agent.session.close()


def test_p2_killed_after_the_first_of_three_calls(product, server):
    commands = ["echo one >> ran", "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60", "echo three >> ran"]
    server.script.append(Say(calls=[("bash", {"command": command}) for command in commands]))
    with product.start("run", "--approval", "full", "go") as process:
        wait_until((product.workspace / "pid").exists)
        process.kill()
    with suppress(ProcessLookupError):  # On Linux it ends with the session.
        os.kill(int((product.workspace / "pid").read_text()), signal.SIGKILL)
    (path,) = (product.home / "sessions").iterdir()
    assert product.run(Say("ok"), flags=["--approval", "full", "--resume", path.stem]).code == 0
    assert ["interrupted" in result for result in server.requests[-1].results] == [False, True, True]
    assert (product.workspace / "ran").read_text() == "one\n"


def test_a_full_disk_is_one_note_and_loses_nothing_once_there_is_room(agent, open_agent):
    with files_limited_to(700):
        assert agent.turn(call("list"), call("list"), Say("x" * 500)).stop == "completed"
        assert agent.notes.count("Cannot save") == 1 and not agent.session.thread.log.saved
    agent.session.close()
    assert open_agent(resume=agent.session.thread.log.id).session.thread.items == agent.session.thread.items


def test_only_the_tail_after_the_last_context_record_is_read(product, saved, open_agent, monkeypatch):
    with path_of(product, saved.thread.log.id).open("ab") as file:
        file.write(b'{"type":"message","role":"user","text":"old"}\n' * 50_000)
        file.write(b'{"type":"context","userTurns":9}\n{"type":"message","role":"user","text":"new"}\n')
    sizes, read = [], LogReader.read
    monkeypatch.setattr(LogReader, "read", lambda log, at, end: sizes.append(end - at) or read(log, at, end))
    session = open_agent(resume=saved.thread.log.id).session
    assert (session.thread.items, session.thread.state.user_turns) == ([Message("user", "new")], 9)
    assert sum(sizes) < 200_000


def test_what_cannot_be_resumed(product, saved, open_agent):
    open_agent(resume=saved.thread.log.id)
    path_of(product, "1" * 32).write_text("")
    path_of(product, "2" * 32).write_text('{"type":"session","version":2}\n')
    problems = {
        saved.thread.log.id: "open in another process",
        "0" * 32: "no session",
        "1" * 32: "is empty",
        "2" * 32: "newer release",
        "../../x": "not a session id",
    }
    for value, problem in problems.items():
        with pytest.raises(UserError, match=problem):
            open_agent(resume=value)


@pytest.mark.parametrize("resaved", [False, True])
def test_the_frozen_version_1_opens(product, open_agent, resaved):
    path = path_of(product, "7" * 32)
    path.parent.mkdir()
    shutil.copy(ROOT / "fixtures/session-1.jsonl", path)
    if resaved:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    agent = open_agent(resume="7" * 32)
    items, state = agent.session.thread.items, agent.session.thread.state
    kinds = [Message, Reasoning, Message, ToolCall, ToolCall, ToolResult, ToolResult, Message]
    assert [type(item) for item in items] == kinds
    assert agent.notes.endswith("does not say which model it was held with, so it goes on with my-openai m.")
    assert items[1].state.data["signature"] == "sealed-anthropic" and items[5].diff.endswith("+hello")
    assert (state.mode, state.todos[0].content, state.total_usage) == ("plan", "greet", Usage(200, 20))


def test_a_retracted_message_is_in_no_stretch_wherever_they_are_cut():
    def said(text):
        return b'{"type":"message","role":"user","text":"%s"}\n' % text

    data = said(b"kept") + said(b"taken back") + b'{"type":"state"}\n{"type":"retract"}\n' + said(b"next")
    log = LogReader(None, data)
    for cut in range(len(data) + 1):
        found = reading.stretch(log, 0, cut) + reading.stretch(log, cut, len(data))
        assert [item.text for item in found] == ["kept", "next"], cut
