"""A local server that misbehaves."""

import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.messages import MAX_MESSAGE_BYTES
from tests.engine.mcp.harness import PATIENCE, ROGUE, Watched, eventually, leaving_nothing

DONE = '{"jsonrpc": "2.0", "id": $ID, "result": {"done": true}}'
QUESTION = '{"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": {"message": "Who?"}}'


def rogue(*mode, **fields):
    return Watched(Address("stdio", (*ROGUE, *mode), **fields))


def state(pid):
    """Empty for a process that is gone, Z for one that nobody has collected."""
    if os.path.isdir("/proc/self"):
        with suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1]
        return ""
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout[:1]


def replies(client):
    return {
        m["id"]: m.get("result", m.get("error")) for m in client.ask("seen")["messages"] if "method" not in m
    }


@pytest.fixture
def client():
    with leaving_nothing(), rogue() as connected:
        yield connected


def test_an_address_shows_no_values():
    address = Address("http", ("hush",), {"A": "hush"}, "hush", "http://hush", {"B": "hush"})
    assert "hush" not in f"{address} {address!r}"


def test_the_process_gets_its_folder_environment_and_session(tmp_path):
    with rogue(folder=str(tmp_path), environment={"ONLY": "1"}) as client:
        place = client.ask("where")
    assert (place["folder"], place["leads"]) == (str(tmp_path.resolve()), True)
    assert "ONLY" in place["names"]
    assert "PATH" not in place["names"]


@pytest.mark.parametrize(
    ("address", "said"),
    [
        (Address("stdio", ("no-such-program",)), "Cannot start no-such-program: No such file.* on PATH"),
        (Address("stdio", ROGUE, folder="/no/such/folder"), "Cannot start in /no/such/folder"),
        (Address("stdio", ()), "command is empty"),
        (Address("stdio", ("a\0b",)), "NUL"),
        (Address("stdio", (*ROGUE, "ancient")), r"unknown revision of MCP \(1999-01-01\)"),
        (Address("stdio", (*ROGUE, "refusing")), "refused initialize: No database"),
        (
            Address("stdio", (*ROGUE, "dying"), {"WIKI_TOKEN": "hush-hush"}),
            r"exited with code 1\..*stderr ends with:\n(chatter\n){11}The key \*\*\* is wrong for pg://db/x$",
        ),
    ],
)
def test_a_failure_to_connect_is_explained(address, said):
    client = Watched(address)
    with leaving_nothing():
        with pytest.raises(McpError, match=said):
            client.connect(PATIENCE, Cancel())
        client.close()
    assert not client.alive
    assert not client.notes


def test_garbage_is_skipped_and_noted_once(client):
    garbage = ["Starting", "", "[]", "7", '{"level": 1}', "[" * 100_000, '{"jsonrpc": "2.0", "id": $ID, "res']
    odd = [{"id": [1]}, {"id": 99, "result": {}}, {"method": {}}, {"method": [], "id": 1, "params": 3}, {}]
    lines = [*garbage, *(json.dumps({"jsonrpc": "2.0", **fields}) for fields in odd), DONE]
    assert client.ask("say", lines=lines) == {"done": True}
    assert len(client.notes) == 1
    assert '"Starting"' in client.notes[0]


@pytest.mark.parametrize("rest", ['"result": []', '"result": null', '"error": 5', '"error": {"code": []}'])
def test_an_answer_of_the_wrong_shape_is_an_error(client, rest):
    with pytest.raises(McpError, match=r"no result object|no reason given"):
        client.ask("say", lines=['{"jsonrpc": "2.0", "id": $ID, ' + rest + "}"])


def test_a_batch_is_taken_apart(client):
    batch = [
        '{"jsonrpc": "2.0", "id": "p", "method": "ping"}',
        '{"jsonrpc": "2.0", "id": "u", "method": "unheard/of"}',
        '{"jsonrpc": "2.0", "id": "l", "method": "elicitation/create", "params": {"mode": "url"}}',
        '{"jsonrpc": "2.0", "method": "notifications/prompts/list_changed"}',
        DONE.replace("$ID", '"$ID"'),
    ]
    assert client.ask("say", lines=[f"[{','.join(batch)}]"]) == {"done": True}
    answered = replies(client)
    assert (answered["p"], answered["u"]["code"], answered["l"]["code"]) == ({}, -32601, -32602)
    assert client.changes.is_set()


def test_lists_that_loop_are_missing_or_never_end(client):
    assert client.names("tools") == ["first", "a", "b"]
    assert client.names("resources") == client.names("prompts") == []
    with rogue("endless") as endless:
        assert len(endless.names("tools", most=30)) == 30
        with pytest.raises(McpError, match=r"tools/list within 0\.1 seconds"):
            endless.listed("tools", 0.1, Cancel(), most=10**9)


def test_the_size_limit_fails_the_call_and_keeps_the_server(client):
    with pytest.raises(McpError, match="more than 16 MiB"):
        client.ask("huge", size=MAX_MESSAGE_BYTES + 200_000)
    with pytest.raises(McpError, match="larger than 16 MiB"):
        client.ask("stall", text="x" * MAX_MESSAGE_BYTES)
    assert len(client.ask("huge", size=1_000_000)["text"]) == 1_000_000
    assert not client.notes


def test_a_timeout_tells_the_server_and_shows_its_stderr(client):
    client.ask("shout")
    with pytest.raises(McpError, match=r"(?s)stall within 0\.1 seconds.*noise") as caught:
        client.ask("stall", seconds=0.1)
    assert len(str(caught.value)) < 1200
    stalled, cancelled, _ = client.ask("seen")["messages"][-3:]
    assert (cancelled["method"], cancelled["params"]) == (
        "notifications/cancelled",
        {"requestId": stalled["id"]},
    )


def test_a_server_that_does_not_read_holds_nobody_and_never_runs_what_was_given_up(client):
    client.ask("doze", nap=1)
    with pytest.raises(McpError, match="did not answer"):
        client.ask("stall", seconds=0.05, text="x" * 300_000)
    cancel = Cancel()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(Cancelled):
        client.ask("where", cancel=cancel)
    assert "where" not in [message["method"] for message in client.ask("seen")["messages"]]


def test_a_question_runs_on_the_callers_thread_and_stops_every_clock_that_it_may_belong_to(client):
    def slowly(params):
        asked.append((params, threading.current_thread()))
        time.sleep(0.7)
        client.ask("say", lines=[DONE.replace("$ID", "2"), DONE.replace("$ID", "3"), DONE])
        return {"action": "decline"}

    asked = []
    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(client.ask, "stall", seconds=0.6, elicit=slowly)
        time.sleep(0.1)
        assert client.ask("say", lines=[QUESTION], seconds=0.6, elicit=slowly) == earlier.result()
    assert asked == [({"message": "Who?"}, threading.current_thread())]
    assert replies(client) == {"q": {"action": "decline"}}


def test_questions_that_nobody_answers_are_cancelled(client):
    def leave(_):
        raise Cancelled

    with pytest.raises(Cancelled):
        client.ask("say", lines=[QUESTION, QUESTION.replace('"q"', '"r"')], elicit=leave)
    client.ask("say", lines=[QUESTION.replace('"q"', '"s"'), DONE])
    assert replies(client) == {name: {"action": "cancel"} for name in "qrs"}


def test_an_exit_is_seen_though_a_child_keeps_the_pipes(client):
    for _ in range(2):
        with pytest.raises(McpError, match="exited with code 4"):
            client.ask("abandon")
    assert not client.alive
    assert eventually(lambda: len(client.notes) == 1)


@pytest.mark.parametrize("mode", ["", "stubborn"])
def test_closing_ends_the_whole_tree(mode):
    with leaving_nothing(), ThreadPoolExecutor() as pool, rogue(mode) as client:
        server, *children = client.ask("family")["pids"]
        waiting = pool.submit(client.ask, "stall", seconds=None)
        pool.submit(client.close)
        assert "was closed" in str(waiting.exception(5))
    assert state(server) == ""
    assert eventually(lambda: {state(pid) for pid in children} <= {"", "Z"})
    assert not client.notes


def test_a_cancelled_connect_ends_its_process_behind_the_callers_back():
    def running():
        return set(threading.enumerate()) - before

    client, cancel, before = rogue("mute"), Cancel(), set(threading.enumerate())
    with leaving_nothing():
        threading.Timer(0.05, cancel.set).start()
        with pytest.raises(Cancelled):
            client.connect(PATIENCE, cancel)
        assert "mcp" in [thread.name for thread in running()]
        assert eventually(lambda: not running())


def test_closing_ends_a_connect_and_forbids_another():
    client = rogue("mute")
    with leaving_nothing(), ThreadPoolExecutor() as pool:
        connecting = pool.submit(client.connect, PATIENCE, Cancel())
        time.sleep(0.01)
        client.close()
        assert "was closed" in str(connecting.exception(5))
        with pytest.raises(McpError, match="was closed"):
            client.connect(PATIENCE, Cancel())
