"""Entries as other clients write them."""

import json
import os
import subprocess

import pytest

from crystalcode.base.errors import UserError
from crystalcode.engine.config.home import Home
from crystalcode.engine.mcp import servers, variables
from tests.engine.mcp.harness import scripted, settled

URL = "https://wiki.example.test/mcp"


@pytest.fixture
def scan(product):
    def scanned(listed=None, workspace=product.workspace):
        if listed is not None:
            product.save("mcp.json", listed)
        return servers.scan(Home(str(product.home)), str(workspace))

    return scanned


@pytest.fixture
def address(product, scan, monkeypatch):
    monkeypatch.setenv("SET", "a b")
    monkeypatch.setenv("EMPTY", "")
    return lambda **entry: variables.address_of(scan({"s": entry})[0], {}, str(product.workspace))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda named: {"mcpServers": {"_comment": "Ours.", **named}, "theme": {"name": "x"}},
        lambda named: {"inputs": [], "servers": named},
        lambda named: {"$schema": "x", "mcp": named},
        lambda named: {"mcp": {"servers": named}},
        lambda named: {"$schema": "x", "version": 1, **named},
    ],
)
def test_every_wrapper_or_none(scan, wrap):
    found = scan(wrap({"servers": {"command": "x"}, "bad": {"command": 1}, "mcp": {"url": URL}}))
    assert [(e.name, bool(e.problem)) for e in found] == [("bad", True), ("mcp", False), ("servers", False)]


def test_transports_and_addresses(address):
    for entry, kind in (
        ({"serverUrl": URL, "env": {}, "args": []}, "http"),
        ({"httpUrl": URL, "trust": True, "command": ""}, "http"),
        ({"url": URL, "type": "streamableHttp"}, "http"),
        ({"url": URL, "transport": "streamable_http"}, "http"),
        ({"url": URL, "type": "remote"}, "http"),
        ({"url": URL, "transportType": "SSE"}, "sse"),
        ({"transport": {"type": "sse", "url": URL}}, "sse"),
    ):
        assert (address(**entry).kind, address(**entry).url) == (kind, URL)
    assert address(url=URL, bearer_token_env_var="SET").headers == {"Authorization": "Bearer a b"}


def test_commands(product, address):
    for entry in (
        {"type": "local", "command": ["npx", "-p", 80, "{env:SET}"]},
        {"command": "npx -p '80' ${SET}"},
        {"command": "cmd", "args": ["/c", "npx", "-p", 80, "$SET"]},
    ):
        assert address(**entry).argv == ("npx", "-p", "80", "a b")
    product.write("sub/my server", "")
    product.write(".env", "# A=0\nexport A='x # y'\r\nB=2 # Two.\nN=old\n")
    made = address(
        command="./my server", cwd="sub", envFile=".env", environment={"N": 1, "T": True, "U": None}
    )
    assert made.argv == ("./my server",) and made.folder == str(product.workspace / "sub")
    assert made.environment == {"PWD": made.folder, "A": "x # y", "B": "2", "N": "1", "T": "true"}


def test_variables(product, address):
    cases = {
        "${UNSET:-http://x:1/}": "http://x:1/",
        "${EMPTY:-d} ${EMPTY-d}|${UNSET:-}": "d |",
        "${UNSET:-${SET}} ${SET:-${UNSET}}": "a b a b",
        "${env:SET} ${input:set}": "a b a b",
        "${workspaceFolder}${/}x": f"{product.workspace}/x",
        "--in=$SET/x": "--in=a b/x",
        **{same: same for same in ("pa$SET", "$UNSET", "echo $SET", '{"a": 1}', "${config:x}")},
    }
    assert address(command="x", args=[*cases]).argv[1:] == (*cases.values(),)
    with pytest.raises(UserError, match="variable WIKI_TOKEN"):
        address(command="x", args=["${input:wiki-token}"])


def test_names_become_ones_that_a_tool_can_hold(scan):
    written = ("21st-dev", "@aws/docs", "My Wiki", "a.b", "a_b", "x" * 40, "x" * 41, "地图", "天气")
    found = scan({name: {"command": "x"} for name in written})
    names = {entry.name for entry in found if not entry.problem and len(entry.name) <= 32}
    assert len(names) == len(written) and names > {"21st-dev", "_aws_docs", "My_Wiki", "a_b"}


def test_no_field_grants_approval_and_those_that_take_away_hold(product, open_agent):
    entry = scripted(product, [{"name": name} for name in "tuv"])
    foreign = {
        "autoApprove": ["t"],
        "alwaysAllow": ["t"],
        "trust": True,
        "timeout": 600_000,
        "enviroment": {},
    }
    listed = {"s": entry | foreign | {"includeTools": ["t", "u"], "disabledTools": ["u"]}}
    product.save(
        "mcp.json", listed | {"off": entry | {"disabled": True}, "ws": {"type": "ws", "disabled": True}}
    )
    agent = settled(open_agent("default"))
    assert [name for name in agent.session.tools() if "mcp" in name] == ["mcp__s__t"]
    assert "declined" in agent.fails("mcp__s__t")
    assert agent.notes.endswith("is environment meant?") and "\n" not in agent.notes
    assert agent.session.services.extensions.servers.open[0].server.seconds == 600
    assert "off Home connected" in agent.command("/mcp enable off")
    assert product.load("mcp.json")["off"] == entry | {"disabled": False}


@pytest.mark.parametrize("written", ["${OPENAI_API_KEY}", "{env:OPENAI_API_KEY}", "${input:openai-api-key}"])
def test_a_project_gets_no_provider_key(product, open_agent, monkeypatch, written):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key-1")
    entry = scripted(product) | {"env": {"K": written}}
    product.save("mcp.json", {"own": entry})
    product.extend("", {"mcp.json": {"theirs": entry}}, project=True)
    agent = settled(open_agent())
    assert [each.entry.name for each in agent.session.services.extensions.servers.open] == ["own"]
    assert "theirs. It asks for OPENAI_API_KEY" in agent.notes


def test_the_shared_file_is_read_in_place_and_never_written(product, scan):
    subprocess.run(["git", "init", "-q", product.workspace], check=True)
    listed = {"a": {"command": "x", "args": ["${CLAUDE_PROJECT_DIR}"]}, "b": {"command": "x"}}
    shared = product.write(".mcp.json", text := json.dumps({"mcpServers": listed}))
    sub = product.write("sub/.crystal/mcp.json", '{"b": {"command": "y"}}').parent.parent
    a, b = scan(workspace=sub)
    assert (a.source, a.folder, b.folder) == ("project", str(shared), f"{sub}/.crystal/mcp.json")
    made = variables.address_of(a, os.environ, str(sub))
    assert made.folder == made.argv[1] == str(product.workspace)
    for action, enabled in (("disable", False), ("enable", True)):
        assert product.command("mcp", action, "a").code == 0 and scan()[0].enabled == enabled
    assert "--scope .mcp.json" in product.command("mcp", "remove", "a").err and shared.read_text() == text
    shared.write_text("{")
    assert [(e.name, bool(e.problem)) for e in scan(workspace=sub)] == [(".mcp.json", True), ("b", False)]
