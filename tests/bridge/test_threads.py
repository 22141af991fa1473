"""An editor with several threads, which one bridge serves."""

import json

import pytest
from acp import RequestError

from tests.bridge.test_sessions import error_of, given_server
from tests.support.dialects import Say, call
from tests.support.product import is_running, wait_until
from tests.support.server import HANG


def said_in(editor, session_id):
    updates = [each["update"] for each in editor.asked("session/update") if each["sessionId"] == session_id]
    return "".join(u["content"]["text"] for u in updates if u["sessionUpdate"] == "agent_message_chunk")


def leave_behind(editor):
    """Opens so many sessions that the present one rests."""
    left = editor.id
    for _ in range(4):
        editor.new()
    editor.call("list_sessions")  # It rests just after the answer before this.
    editor.id = left


def test_a_turn_goes_on_while_another_thread_is_opened_used_and_cancelled(product, server, open_editor):
    (editor := open_editor("--approval", "full")).new()
    first = editor.id
    server.script += [call("bash", command="touch began; until [ -e go ]; do sleep 0.02; done")]
    slow = editor.send("slow")
    wait_until((product.workspace / "began").exists)
    leave_behind(editor)
    second = editor.new().session_id
    server.script += [Say("Quick."), HANG, Say("Slow.")]
    assert editor.prompt("quick") == "end_turn" and server.requests[-1].said == ["quick"]
    hung = editor.send("hang")
    assert server.hanging.wait(15)
    editor.cancel()
    assert hung.result(15).stop_reason == "cancelled"
    assert error_of(editor, "load_session", session_id="f" * 32, cwd=editor.workspace).code == -32002
    editor.call("close_session", session_id=second)
    product.write("go", "")
    assert slow.result(15).stop_reason == "end_turn" and server.requests[-1].said == ["slow"]
    assert (said_in(editor, first), said_in(editor, second)) == ("Slow.", "Quick.")


def test_an_old_thread_rests_and_goes_on_with_its_servers_and_its_latest_options(
    product, server, open_editor
):
    def who(request):
        return call(next(name for name in request.tool_names if name.endswith("who")))

    (editor := open_editor("--approval", "edit", "--model", "m")).new(mcp_servers=[given_server()])
    editor.choose("model", "my-anthropic/m")
    editor.choose("approval", "full")
    server.script += [who, Say("One.")]
    editor.prompt("one")
    editor.choose("approval", "default")
    pid = int(server.requests[-1].results[0].split()[0])
    leave_behind(editor)
    assert not is_running(pid)

    server.script += [who, Say("Two.")]
    editor.answers += ["once"]
    assert editor.prompt("two") == "end_turn" and len(editor.asked()) == 1
    assert (server.requests[-1].protocol, server.requests[-1].said) == ("anthropic", ["one", "two"])
    leave_behind(editor)
    now = editor.choose("mode", "plan")
    assert (now["mode"], now["approval"], now["model"]) == ("plan", "default", "my-anthropic/m")


def test_a_thread_in_which_a_command_was_typed_keeps_what_that_set(server, editor):
    server.otherwise = lambda request: (
        Say("Done.") if request.results[1:] else call("bash", command="touch a")
    )
    editor.answers += ["session"]
    editor.prompt("touch it")
    editor.prompt("/permissions")
    leave_behind(editor)
    server.script += [call("bash", command="touch a")]
    assert editor.prompt("again") == "end_turn" and len(editor.asked()) == 1
    assert editor.calls[-1]["status"] == "completed"


def test_a_thread_that_cannot_be_opened_again_says_why_and_is_not_lost(product, server, open_editor, editor):
    server.otherwise = Say("Yes.")
    editor.prompt("one")
    leave_behind(editor)
    (other := open_editor()).call("resume_session", session_id=editor.id, cwd=editor.workspace)
    with pytest.raises(RequestError, match="open in another") as raised:
        editor.prompt("two")
    assert raised.value.data == {"crystal": {"kind": "launch_refused"}}
    other.call("close_session", session_id=editor.id)
    assert editor.prompt("three") == "end_turn" and server.requests[-1].said == ["one", "three"]


def test_a_thread_with_no_message_yet_can_rest_and_be_loaded(product, server, editor):
    editor.call("load_session", session_id=editor.id, cwd=editor.workspace)
    editor.choose("mode", "plan")
    leave_behind(editor)
    server.script += [Say("Yes.")]
    assert editor.prompt("one") == "end_turn" and "write" not in server.requests[0].tool_names
    assert (product.home / f"sessions/{editor.id}.jsonl").exists()


def test_each_thread_has_a_recording_that_replays(product, server, open_editor, tmp_path):
    product.save("trusted.json", {"directories": []})
    (editor := open_editor("--approval", "full", "--record", str(tape := tmp_path / "tape.json"))).new()
    server.script += [call("write", path="a", contents="1"), Say("One."), Say("Two."), Say("Three.")]
    editor.answers += ["y"]
    editor.prompt("one")
    leave_behind(editor)
    editor.prompt("two")
    editor.new()
    editor.prompt("three")
    assert [turn.get("text") for turn in json.loads(tape.read_text())["turns"]] == [None, "One.", "Two."]
    assert "Three." in tape.with_name("tape-6.json").read_text()
    (product.workspace / "a").unlink()
    again = product.command(
        "run", "--approval", "full", "--protocol", "script", "--base-url", str(tape), "one"
    )
    assert "One." in again.out and (product.workspace / "a").read_text() == "1"
