"""`crystal mcp add` and `remove`."""

import json
import shlex

import pytest

from crystalcode.base.errors import UserError
from crystalcode.cli import manage, parse
from tests.engine.mcp.harness import scripted, settled

URL = "https://wiki.example.test/mcp"
NPX = {"command": "npx", "args": ["-y", "pkg"]}
KEYED = {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${T}"}}


@pytest.fixture
def mcp(product):
    places = ["--home", str(product.home), "--workspace", str(product.workspace)]
    return lambda line: manage.run(*parse.parse(["mcp", *places, *shlex.split(line)]))


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("add w -- npx -y pkg", NPX),
        ("add w npx -- -y pkg", NPX),
        ("add w npx pkg -s user", {"command": "npx", "args": ["pkg"]}),
        (
            "add -t stdio w -e A=1=2 B= --env C=3 -- npx -y pkg",
            NPX | {"env": {"C": "3", "A": "1=2", "B": ""}},
        ),
        (
            "add -e A=1 w -- run -e B=2 --help -- -s",
            {"command": "run", "args": ["-e", "B=2", "--help", "--", "-s"], "env": {"A": "1"}},
        ),
        (f"add --transport http w {URL} -H 'Authorization: Bearer ${{T}}'", KEYED),
        (f"add w --url {URL} --bearer-token-env-var T", KEYED),
        (f"add w {URL}?a=b", {"type": "http", "url": f"{URL}?a=b"}),
        (f"add --scope=user -t sse w {URL}", {"type": "sse", "url": URL}),
        (f"add-json w '{json.dumps(NPX)}'", NPX),
        (f"add-json w '{json.dumps({'mcpServers': {'x': NPX}})}'", NPX),
    ],
)
def test_the_forms_of_readmes(product, mcp, line, entry):
    assert mcp(line) == f"Added the MCP server w to {product.home}/mcp.json.\n"
    assert product.load("mcp.json") == {"mcpServers": {"w": entry}}
    assert (product.home / "mcp.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("add w", "Give a name, and then"),
        (f"add {URL}", "Give a name, and then"),
        ("add w npx -y pkg", "put -- before"),
        ("add w -e hidden -- x", "NAME=value"),
        (f"add w {URL} -H hidden", "Name: value"),
        (f"add w {URL} -e A=hidden", "takes --header"),
        ("add -t http w hidden", "a full one"),
        (f"add -t ws w {URL}", "stdio, http or sse"),
        ("add -s team w -- x", "user, project or .mcp.json"),
        ("add-json w hidden", "one JSON object"),
        ("add-json w {}", "command is missing"),
        ("list -e A=1", "only for crystal mcp add"),
        ("remove w", "no MCP server 'w'"),
        ("remov w", "Did you mean remove?"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(product, mcp, line, cause):
    with pytest.raises(UserError) as caught:
        mcp(line)
    assert cause in str(caught.value) and "hidden" not in str(caught.value)
    assert not (product.home / "mcp.json").exists()


def test_the_file_keeps_its_comments_and_its_form(product, mcp):
    text = '// Mine.\n{\n  "servers": {\n    "bad": {"command": 1} // Later.\n  }\n}\n'
    product.save("mcp.json", text)
    assert product.command("mcp", "add", "my.wiki", "--", "x").out.startswith("Added the MCP server my_wiki ")
    with pytest.raises(UserError, match="defined there already"):
        mcp("add MY_WIKI -- y")
    assert "my_wiki" in mcp("show my.wiki") and mcp("remove my.wiki").startswith("Removed")
    assert (product.home / "mcp.json").read_text() == text
    mcp("remove bad")
    assert mcp("list") == "No MCP servers.\n"


def test_adding_to_a_project_is_agreeing_to_that_one(product, mcp, open_agent):
    open_agent()  # Trusted while it held no code.
    entry = scripted(product)
    product.extend("", {"mcp.json": {"mcpServers": {"pulled": entry}}}, project=True)
    said = mcp(f"add -s project w -e K=1 -- {shlex.join([entry['command'], *entry['args']])}")
    assert "out of Git" in said and (product.workspace / ".crystal/mcp.json").stat().st_mode & 0o777 == 0o600
    assert [name for name in settled(open_agent()).session.tools() if "mcp" in name] == ["mcp__w__t"]
    assert "replaces it" in mcp("add w -- x")
    with pytest.raises(UserError, match="Add --scope"):
        mcp("remove w")


def test_the_shared_file_changes_when_it_is_named(product, mcp):
    mcp("add -s .mcp.json w -- npx -y pkg")
    assert json.loads((product.workspace / ".mcp.json").read_text()) == {"mcpServers": {"w": NPX}}
    mcp("remove w -s .mcp.json")
    assert json.loads((product.workspace / ".mcp.json").read_text()) == {"mcpServers": {}}
