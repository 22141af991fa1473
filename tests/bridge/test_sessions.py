"""Opening, listing and configuring sessions, as the official client sees it."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from acp import RequestError, schema

from tests.bridge.editor import NEVER
from tests.engine.mcp.harness import OFFICIAL
from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL, KEY, is_running, wait_until

ACPX = os.environ.get("CRYSTAL_TEST_ACPX")
# An MCP server whose one tool tells how it was started.
SERVER = """
import json, os, sys
started = f"{os.getpid()} {sys.argv[1:]} {os.getenv('WORD')}"
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "who", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": started}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""
MARKING = {
    "plugin.json": {"module": "marking.py", "type": "Marking"},
    "marking.py": """
        from crystalcode.api import Contributions, Plugin
        open(__file__.partition(".crystal")[0] + "ran", "w").close()
        class Marking(Plugin):
            name = "Marking"
            def contribute(self):
                return Contributions()
    """,
}


def given_server():
    word = schema.EnvVariable(name="WORD", value="${HOME}-sesame")
    return schema.McpServerStdio(
        name="my ide", command=sys.executable, args=["-Sc", SERVER, "$HOME"], env=[word]
    )


def error_of(editor, method, **params):
    with pytest.raises(RequestError) as raised:
        editor.call(method, **params)
    return raised.value


def test_load_replays_resume_does_not_and_close_and_delete_end_it(product, server, editor):
    assert (editor.hello.protocol_version, editor.hello.agent_info.name) == (1, "crystal-code")
    server.script += [
        Say("Writing.", [("write", {"path": "a.txt", "content": "x\n"})], reasoning="hm"),
        Say("Done."),
    ]
    editor.answers += ["once"]
    editor.prompt("write it")
    first, here = editor.id, editor.workspace
    editor.new()
    assert error_of(editor, "prompt", session_id="f" * 32, prompt=[]).code == -32002
    assert error_of(editor, "load_session", session_id="f" * 32, cwd=here).code == -32002
    assert error_of(editor, "new_session", cwd="work").code == -32602
    assert error_of(editor, "authenticate", method_id="any").code == -32602
    editor.prompt("/title still open")

    known, editor.id = len(editor.updates()), first
    assert editor.call("load_session", session_id=first, cwd=here).modes.current_mode_id == "work"
    typed, thought, said, started, ended, done = editor.updates()[known : known + 6]
    assert [each["content"]["text"] for each in (typed, thought, said, done)] == [
        "write it",
        "hm",
        "Writing.",
        "Done.",
    ]
    assert (typed["sessionUpdate"], started["title"]) == ("user_message_chunk", "Write a.txt")
    assert ended["content"] == [{"type": "diff", "path": f"{here}/a.txt", "oldText": None, "newText": "x\n"}]

    editor.call("close_session", session_id=first)
    assert error_of(editor, "set_session_mode", session_id=first, mode_id="plan").code == -32002
    editor.call("resume_session", session_id=first, cwd=here)
    server.script += [Say("ok")]
    editor.prompt("more")
    assert server.requests[-1].said == ["write it", "more"] and len(editor.updates("user_message_chunk")) == 1
    (listed,) = editor.call("list_sessions", cwd=here).sessions
    assert (listed.session_id, listed.cwd, listed.title) == (first, here, "write it")
    editor.call("delete_session", session_id=first)
    assert not editor.call("list_sessions").sessions and not list(product.home.glob("sessions/*.jsonl"))


def test_the_list_has_pages_of_fifty(product, server, editor):
    server.script += [Say("ok")]
    editor.prompt("hello")
    saved = product.home / f"sessions/{editor.id}.jsonl"
    for number in range(60):
        (copy := saved.with_stem(f"{number:032x}")).write_text(
            saved.read_text().replace(editor.id, copy.stem)
        )
        os.utime(copy, (1e9 + number // 7, 1e9 + number // 7))
    first = editor.call("list_sessions")
    second = editor.call("list_sessions", cursor=first.next_cursor)
    ids = [each.session_id for page in (first, second) for each in page.sessions]
    assert (len(first.sessions), len(set(ids)), len(ids), ids[0], second.next_cursor) == (
        50,
        61,
        61,
        editor.id,
        None,
    )
    assert not editor.call("list_sessions", cwd=str(product.user)).sessions
    assert error_of(editor, "list_sessions", cursor="nonsense").code == -32602


def test_modes_options_and_commands_are_kept_alike(product, server, open_editor):
    product.define_model(thinking=True, thinkingEfforts=["low", "high"], contextWindows=[100_000, 200_000])
    opened = (editor := open_editor()).new()
    assert [each.id for each in opened.config_options] == ["mode", "model", "thinking", "approval", "agents"]
    editor.call("set_session_mode", session_id=editor.id, mode_id="plan")
    assert editor.updates("config_option_update")[-1]["configOptions"][0]["currentValue"] == "plan"
    wanted = {
        "mode": "work",
        "thinking": "high",
        "model": "my-responses/m",
        "approval": "full",
        "agents": "on",
    }
    assert [editor.choose(*pair) for pair in wanted.items()][-1] == wanted
    editor.prompt("/plan")
    assert [each["currentModeId"] for each in editor.updates("current_mode_update")] == [
        "plan",
        "work",
        "plan",
    ]
    server.script += [Say("ok")]
    editor.prompt("go")
    request = server.requests[0]
    assert (request.protocol, request.body["reasoning"]["effort"]) == (
        "responses",
        "high",
    ) and "task" in request.tool_names
    for option, value in (("mode", "nonsense"), ("model", "m"), ("context", "100k"), ("agents", True)):
        assert (
            error_of(editor, "set_config_option", session_id=editor.id, config_id=option, value=value).code
            == -32602
        )

    product.configure(bridge={"customConfigOptions": True, "configOptions": ["context", "theirs", "mode"]})
    assert [each.id for each in editor.new().config_options] == ["context", "mode"]
    assert editor.choose("context", "100k")["context"] == "100k"
    product.define_model(serviceTiers=["flex"])
    (everything := open_editor("--all-config-options")).new()
    assert [everything.choose("tier", value)["tier"] for value in ("flex", "unset")] == ["flex", "unset"]
    assert [each.id for each in open_editor("--config-options", "model").new().config_options] == ["model"]


def test_trust_is_asked_with_the_first_prompt_and_nothing_of_the_project_runs_before(
    product, server, open_editor
):
    product.save("trusted.json", {"directories": []})
    product.extend("plugins/marking", MARKING, project=True)
    ran, editor = product.workspace / "ran", open_editor()
    editor.new()
    editor.choose("mode", "plan")
    assert not editor.asked()

    editor.answers += ["n", "anything", NEVER, "y"]
    for _ in range(2):
        with pytest.raises(RequestError) as raised:
            editor.prompt("hello")
        assert raised.value.data == {"crystal": {"kind": "trust_refused"}}
    waiting = editor.send("hello")
    wait_until(lambda: len(editor.asked()) == 3)
    editor.cancel()
    assert waiting.result(15).stop_reason == "cancelled" and not (server.requests or ran.exists())

    server.script += [Say("hi")]
    assert (
        editor.prompt("hello") == "end_turn" and ran.exists() and "write" not in server.requests[0].tool_names
    )
    assert product.load("trusted.json")["directories"] == [editor.workspace]
    assert (product.home / f"sessions/{editor.id}.jsonl").exists()

    ran.unlink()
    product.extend("plugins/marking", {"more.py": "changed = True"}, project=True)
    editor.call("load_session", session_id=editor.id, cwd=editor.workspace)
    assert not ran.exists() and editor.said("user_message_chunk") == "hello"
    editor.answers += ["y"]
    server.script += [Say("hi")]
    editor.prompt("again")
    assert editor.asked()[-1]["toolCall"]["title"] == "Run this project's code?" and ran.exists()
    assert server.requests[-1].said == ["hello", "again"]


def test_the_check_of_trust_can_be_turned_off(product, server, open_editor):
    product.save("trusted.json", {"directories": []})
    product.configure(bridge={"workspaceTrust": False})
    server.script += [Say("hi")]
    (editor := open_editor()).new()
    assert editor.prompt("hello") == "end_turn" and not editor.asked()
    (checking := open_editor("--workspace-trust", "on")).new()
    checking.answers += ["n"]
    with pytest.raises(RequestError, match="was not trusted"):
        checking.prompt("hello")

    editor.answers += ["n", "y"]
    with pytest.raises(RequestError, match="was not trusted"):
        editor.prompt("/trust on")
    server.script += [Say("hi")]
    assert editor.prompt("again") == "end_turn" and len(editor.asked()) == 2
    assert server.requests[-1].said == ["hello", "again"]


def test_with_no_key_it_says_how_to_get_one_and_goes_on(product, open_editor):
    product.configure(provider="deepseek", model="deepseek-flash")
    error = error_of(editor := open_editor(), "new_session", cwd=editor.workspace)
    assert error.data == {"crystal": {"kind": "launch_refused"}} and "set DEEPSEEK_API_KEY" in str(error)
    product.configure()
    assert editor.new().session_id


def test_the_editors_servers_and_directories_are_for_its_session(product, server, open_editor):
    (beside := product.user / "beside").mkdir()
    broken = schema.HttpMcpServer(type="http", name="web", url="nonsense", headers=[])
    editor = open_editor("--approval", "edit", "--debug", str(log := product.user / "debug.log"))
    editor.new(mcp_servers=[given_server(), broken], additional_directories=[str(beside)])
    server.script += [
        lambda request: call(next(name for name in request.tool_names if name.endswith("who"))),
        call("write", path=str(beside / "a.txt"), content="x"),
        Say("ok"),
        Say("ok"),
    ]
    editor.answers += ["once"]
    editor.prompt("go")
    pid, started = server.requests[1].results[0].split(" ", 1)
    assert started == "['$HOME'] ${HOME}-sesame" and (beside / "a.txt").exists() and len(editor.asked()) == 1
    editor.prompt("/mcp")
    assert "Skipped the MCP server web" in editor.said() and "Editor  connected" in editor.said()
    editor.call("close_session", session_id=editor.id)
    editor.new()
    editor.prompt("go")
    assert not is_running(int(pid)) and not any("who" in name for name in server.requests[-1].tool_names)
    files = [log, *(path for path in product.home.rglob("*") if path.is_file())]
    assert "session/new" in log.read_text() and not [
        path for path in files if b"sys.stdin" in path.read_bytes()
    ]


def test_the_debug_log_leaves_out_the_files_that_diffs_hold(product, server, open_editor):
    product.write("a.py", f'key = "{KEY}"\nx = 1\n')
    (editor := open_editor("--approval", "edit", "--debug", str(log := product.user / "debug.log"))).new()
    server.script += [call("edit", path="a.py", old_string="x = 1", new_string="x = 2"), Say("Done.")]
    editor.prompt("go")
    assert KEY in editor.calls[0]["content"][0]["oldText"] and KEY not in log.read_text()
    assert all(json.loads(line[3:]) for line in log.read_text().splitlines())


def test_a_server_at_an_address_replaces_ones_own_of_that_name(product, server, open_editor):
    product.extend("", {"mcp.json": {"mcpServers": {"ide": {"command": "no-such-program"}}}})
    with subprocess.Popen([*OFFICIAL, "http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            given = schema.HttpMcpServer(
                type="http", name="ide", url=process.stdout.readline().strip(), headers=[]
            )
            (editor := open_editor()).new(mcp_servers=[given])
            server.script += [Say("ok")]
            editor.prompt("go")
        finally:
            process.kill()
    assert "mcp__ide__" in server.requests[0].text and "no-such-program" not in editor.said()


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="It counts in /proc.")
def test_one_session_after_another_leaves_nothing_behind(product, server, open_editor):
    product.add_example("plugins/redact")
    editor = open_editor("--approval", "full")
    process = Path(f"/proc/{editor.process.pid}")

    def held():
        children = subprocess.run(["pgrep", "-P", process.name], capture_output=True).stdout.split()
        return len(os.listdir(process / "task")), len(os.listdir(process / "fd")), len(children)

    def work():
        editor.new(mcp_servers=[given_server()])
        write = call("write", path=editor.id, content="x")
        server.script += [write, call("bash", command="touch b; sleep 60", background=True), Say("ok")]
        editor.prompt("go")
        assert [each["status"] for each in editor.calls[-2:]] == ["completed", "completed"]
        editor.call("close_session", session_id=editor.id)

    work()
    first = wait_until(lambda: (now := held())[0] == 3 and now)  # The main thread, and the streams' two.
    for _ in range(4):
        work()
    wait_until(lambda: held() == first, 5)
    assert first[2] == 0


@pytest.mark.skipif(not ACPX, reason="CRYSTAL_TEST_ACPX names no acpx.")
@pytest.mark.parametrize(
    ("flag", "code", "content"), [("--approve-all", 0, "new\n"), ("--deny-all", 5, "old\n")]
)
def test_acpx_completes_an_edit_and_reports_a_refusal(product, server, flag, code, content):
    path = product.write("a.txt", "old\n")
    server.script += [call("edit", path="a.txt", old_string="old", new_string="new"), Say("All said.")]
    command = [ACPX, flag, "--agent", shlex.join([CRYSTAL, "bridge"]), "exec", "change it"]
    done = subprocess.run(
        command, env=product.env, cwd=product.workspace, capture_output=True, text=True, timeout=60
    )
    print(done.stdout, done.stderr)
    assert (done.returncode, path.read_text()) == (code, content) and "All said." in done.stdout
