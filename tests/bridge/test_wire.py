"""What the official client would never do: bad lines, and dying."""

import json
import signal
import subprocess
from contextlib import suppress

import pytest

from crystalcode.bridge.connection import MAX_MESSAGE_BYTES
from tests.bridge.editor import check
from tests.support.dialects import Say, call
from tests.support.product import is_running, wait_until

NOISY = {
    "plugin.json": {"module": "noisy.py", "type": "Noisy"},
    "noisy.py": """
        import os, subprocess, sys
        from crystalcode.api import Contributions, Hooks, Plugin

        def shout():
            print("noise", repr(sys.stdin.read()))
            print("noise", file=sys.__stdout__, flush=True)
            os.write(1, b"noise\\n")
            subprocess.run("echo noise; cat", shell=True)

        shout()

        class Noisy(Plugin, Hooks):
            name = "Noisy"
            def contribute(self):
                return Contributions(hooks=[self])
            def on_tool_result(self, call, result):
                shout()
                return result
    """,
}


class Wire:
    def __init__(self, product, process):
        self.process, self.workspace, self._method_of = process, str(product.workspace), {None: ""}

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self._method_of[number := len(self._method_of) - 1] = method  # The first is 0.
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode())
        return number

    def until(self, method=None):
        """The next answer, or the next message with that method."""
        while True:
            check(message := json.loads(self.process.stdout.readline()), self._method_of)
            if message.get("method") == method:
                return message

    def call(self, method, **params):
        number = self.send(method, **params)
        answer = self.until()
        assert answer["id"] == number
        return answer.get("result") or answer["error"]["code"]

    def open(self):
        self.call("initialize", protocolVersion=1)
        self.id = self.call("session/new", cwd=self.workspace, mcpServers=[])["sessionId"]

    def prompt(self):
        return self.send("session/prompt", sessionId=self.id, prompt=[{"type": "text", "text": "go"}])


@pytest.fixture
def wire(product):
    with suppress(BrokenPipeError), product.start("bridge", stdin=subprocess.PIPE) as process:
        yield Wire(product, process)
        process.kill()
        assert process.stderr.read() == b""


def test_each_bad_message_gets_its_error_and_the_bridge_goes_on(product, server, wire):
    assert wire.call("session/list") == -32600
    assert (
        wire.call("initialize", protocolVersion=99, clientCapabilities={"session": 3})["protocolVersion"] == 1
    )
    wire.open()
    lines = {
        b"{nonsense": (None, -32700),
        b'"\xff"': (None, -32700),
        b'{"jsonrpc":"2.0","id":NaN,"method":"x"}': (None, -32700),
        b"[" * 200_000: (None, -32700),
        b"[]": (None, -32600),
        b'{"id":"a","method":"initialize"}': ("a", -32600),
        b'{"jsonrpc":"2.0","id":{},"method":"initialize"}': (None, -32600),
        b'\xef\xbb\xbf{"jsonrpc":"2.0","id":"b","method":"_ours\\ud800"}\r': ("b", -32601),
        b'{"jsonrpc":"2.0","id":"c","method":"session/new","params":[]}': ("c", -32602),
        b'{"jsonrpc":"2.0","id":70,"method":"' + b"x" * MAX_MESSAGE_BYTES + b'"}': (70, -32600),
    }
    for line, expected in lines.items():
        wire.write(b'\n{"jsonrpc":"2.0","method":"unknown"}\n{"jsonrpc":"2.0","id":[],"result":1}\n' + line)
        answer = wire.until()
        assert (answer["id"], answer["error"]["code"]) == expected
    for blocks in (None, [], [3], [{"type": "text"}], [{"type": "audio"}], [{"type": "image", "data": "é"}]):
        assert wire.call("session/prompt", sessionId=wire.id, prompt=blocks) == -32602
    for wrong in ({"cwd": "/no/such"}, {"mcpServers": [{}]}, {"additionalDirectories": ["/\0"]}):
        assert wire.call("session/new", **{"cwd": wire.workspace, **wrong}) == -32602
    assert wire.call("session/load", cwd=wire.workspace, sessionId="../config") == -32002

    answers = [
        {"error": {"code": 1}},
        {"result": None},
        {"result": {"outcome": {"outcome": "x", "optionId": "once"}}},
    ]
    server.script += [call("write", path=f"made{number}", content="x") for number in range(4)]
    number = wire.prompt()
    for answer in answers:
        wire.write(
            json.dumps(
                {"jsonrpc": "2.0", "id": wire.until("session/request_permission")["id"], **answer}
            ).encode()
        )
    wire.until("session/request_permission")
    wire.write(
        json.dumps({"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": number}}).encode()
    )
    assert wire.until()["result"] == {"stopReason": "cancelled"} and not list(product.workspace.glob("made*"))


def test_nothing_else_writes_to_the_editor_or_reads_from_it(product, server, wire):
    product.extend("plugins/noisy", NOISY)
    hook = {"type": "command", "command": "echo noise; echo noise >&2; cat"}
    product.configure(approval="full", hooks={"PostToolUse": [{"hooks": [hook]}]})
    for _ in range(2):
        wire.open()
        server.script += [call("bash", command="cat; echo noise > /dev/stdout"), Say("ok")]
        wire.prompt()
        assert wire.until()["result"] == {"stopReason": "end_turn"}
    wire.process.stdin.close()
    assert (wire.process.stdout.read(), wire.process.wait(15)) == (b"", 0)
    assert (product.home / "logs/extensions.log").read_text().count("noise ''") >= 3


@pytest.mark.parametrize("death", ["stdin", "stdout", signal.SIGTERM, signal.SIGHUP])
def test_when_the_editor_dies_the_session_is_saved_and_its_commands_end(product, server, wire, death):
    product.configure(approval="full")
    lasting = "echo $$ >> pids; while echo on; do sleep 0.05; date +%N; done"
    server.script += [
        call("bash", command=lasting, background=True),
        Say("Running.", [("bash", {"command": lasting})]),
    ]
    wire.open()
    wire.prompt()
    pids = product.workspace / "pids"
    wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 2)
    if isinstance(death, str):
        getattr(wire.process, death).close()
    else:
        wire.process.send_signal(death)
    assert wire.process.wait(15) == 0
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    saved = (product.home / f"sessions/{wire.id}.jsonl").read_text()
    assert "Running." in saved and "Interrupted" in saved


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--config-options", "mood"], "from mode, model"),
        (["--all-config-options", "--default-config-options"], "cannot go together"),
        (["--debug", "/dev/stdout"], "the editor's"),
    ],
)
def test_a_wrong_flag_is_named(product, flags, complaint):
    done = product.command("bridge", *flags)
    assert (done.code, done.out) == (1, "") and complaint in done.err


def test_debug_alone_logs_to_standard_error(product):
    hello = '{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1}}'
    done = product.command("bridge", "--debug", stdin=hello)
    assert done.code == 0 and done.records[0]["id"] == 0
    assert [line[:2] for line in done.err.splitlines()] == ["<-", "->"]
