"""The MCP server: on the wire, with the official client, and with Crystal Code as the client."""

import asyncio
import base64
import io
import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from crystalcode.xtal import VERBS, Session, _mcp
from tests.support.dialects import Say
from tests.support.product import CRYSTAL
from tests.xtal.sessions import EXAMPLES, KINDS, QUARTZ_CIF


def request(method, number=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"


def test_the_official_client_lists_and_calls_every_verb(product):
    product.write("quartz.cif", QUARTZ_CIF)
    server = StdioServerParameters(
        command=CRYSTAL, args=["xtal", "mcp"], env=product.env, cwd=product.workspace
    )

    async def converse():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return (
                tools,
                {name: await client.call_tool(name, given) for name, given in EXAMPLES},
                (
                    await client.call_tool("info", {}),
                    await client.call_tool("load", {"text": QUARTZ_CIF}),
                    await client.call_tool("render", {}),
                ),
            )

    tools, results, (failed, _, svg) = asyncio.run(asyncio.wait_for(converse(), 120))
    assert [tool.name for tool in tools] == list(VERBS)
    assert [json.loads(result.content[0].text).get("kind") for result in results.values()] == KINDS
    assert (
        base64.b64decode(results["render"].content[1].data) == (product.workspace / "quartz.png").read_bytes()
    )
    assert failed.is_error and json.loads(failed.content[0].text)["code"] == "no_document"
    assert "<svg" in svg.content[1].resource.text


def test_crystal_code_lists_and_calls_every_verb(product, server):
    product.write("quartz.cif", QUARTZ_CIF)
    product.extend("", {"mcp.json": {"mcpServers": {"xtal": {"command": CRYSTAL, "args": ["xtal", "mcp"]}}}})
    calls = [(f"mcp__xtal__{name}", arguments) for name, arguments in EXAMPLES]
    outcome = product.run(*(Say(calls=[call]) for call in calls), Say("Done."), flags=["--approval", "full"])
    assert [name for name in server.requests[0].tool_names if "xtal" in name] == [name for name, _ in calls]
    assert [json.loads(use["output"].splitlines()[0]).get("kind") for use in outcome.of("tool_use")] == KINDS


@pytest.mark.parametrize(
    ("line", "number", "code"),
    [
        (b"{", None, -32700),
        (b"\xff\xfe\xfd", None, -32700),
        (b'{"id": NaN}', None, -32700),
        pytest.param(b"[" * 100_000, None, -32700, id="deep"),
        (b"[]", None, -32600),
        (b'{"id": 4, "method": "ping"}', 4, -32600),
        (request("ping", [1]), None, -32600),
        (request("resources/list", "a"), "a", -32601),
        (request("tools/call", 0), 0, -32602),
        (request("tools/call", name="info", arguments=[]), 1, -32602),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": 3}', 1, -32602),
    ],
)
def test_a_bad_message(line, number, code):
    reply = _mcp.respond(Session(), line)
    assert (reply["id"], reply["error"]["code"]) == (number, code)


def test_it_outlives_a_huge_line_and_a_fault_and_answers_no_notification(monkeypatch):
    monkeypatch.setattr(_mcp, "MAX_LINE_BYTES", 200)
    monkeypatch.setitem(_mcp._METHODS, "tools/list", lambda *_: 1 / 0)
    lines = [request("initialize"), b"\n", b"x" * 900 + b"\n", request("tools/list")]
    lines += [
        b'{"jsonrpc": "2.0", "method": "notifications/%s"}\n' % n for n in (b"initialized", b"cancelled")
    ]
    lines += [request("tools/call", name="fly"), request("ping", "\ud800\u2028").strip()]
    _mcp.serve(io.BytesIO(b"".join(lines)), out := io.BytesIO())
    hello, huge, fault, unknown, ping = map(json.loads, out.getvalue().decode().splitlines())
    assert hello["result"]["protocolVersion"] == "2024-11-05" and "200,000" in hello["result"]["instructions"]
    assert (huge["error"]["code"], fault["error"]["code"]) == (-32600, -32603)
    assert unknown["result"]["isError"] and "unknown_verb" in unknown["result"]["content"][0]["text"]
    assert ping == {"jsonrpc": "2.0", "id": "\ud800\u2028", "result": {}}


@pytest.mark.parametrize("command", ["mcp", "capabilities"])
def test_what_a_library_prints_stays_off_standard_output(product, command):
    noise = "import os\nprint('by Python')\nos.write(1, b'by C')\n__version__ = '1'"
    product.write("noisy/spglib.py", noise)
    done = subprocess.run(
        [sys.executable, "-m", "crystalcode", "xtal", command],
        input=request("tools/call", name="capabilities"),
        env={**product.env, "PYTHONPATH": str(product.workspace / "noisy")},
        capture_output=True,
    )
    assert done.returncode == 0 and "capabilities" in str(json.loads(done.stdout))
    assert b"by Python" in done.stderr and b"by C" in done.stderr
