"""A project's code that is new or changed since the operator agreed."""

import pytest

from tests.support.dialects import Say
from tests.support.product import wait_until
from tests.support.pty import LineTerminal
from tests.support.screen import open_screen

TOOL = {"runner": "exec", "command": ["./run"], "description": "d", "schema": {}}
CODE = {
    "plugins/p": {
        "plugin.json": {"module": "main", "type": "P"},
        "main.py": "open('RAN', 'w').close()\nfrom crystalcode import api\nclass P(api.Plugin): name = 'p'\n",
    },
    "tools/t": {
        "tools.json": {"runner": "python", "module": "main"},
        "main.py": "open('RAN', 'w').close()\n",
    },
    "mcp/s": {"server.json": {"command": "touch", "args": ["RAN"]}},
    ".": {"mcp.json": {"mcpServers": {"s": {"command": "touch", "args": ["RAN"]}}}},
}


def ran(product, *flags):
    """Whether a run started the code, and what it said."""
    outcome, mark = product.run(Say("ok"), flags=flags), product.workspace / "RAN"
    assert outcome.code == 0, outcome
    did = mark.exists()
    mark.unlink(missing_ok=True)
    return did, outcome.err


@pytest.mark.parametrize("folder", CODE)
def test_code_that_arrives_later_is_left_out_until_it_is_agreed_to(product, folder):
    ran(product)
    product.extend(folder, CODE[folder], project=True)
    for flags in ([], ["--workspace-trust", "restricted"]):
        did, said = ran(product, *flags)
        assert not did and "Left out" in said
    assert ran(product, "--workspace-trust", "off")[0] and not ran(product)[0]
    assert product.command(*said.split("`")[1].split()[1:]).code == 0
    assert ran(product)[0]


@pytest.mark.parametrize("folder", CODE)
def test_a_folder_keeps_what_it_holds_when_first_seen(product, folder):
    product.extend(folder, CODE[folder], project=True)
    assert ran(product)[0] and ran(product)[0]


@pytest.mark.parametrize(
    ("changed", "is_code"),
    [
        (".crystal/mcp/s/lib/helper.py", True),
        ("scripts/serve.sh", True),
        (".crystal/mcp/s/README.md", False),
        (".crystal/mcp/s/__pycache__/a.pyc", False),
        ("data.json", False),
    ],
)
def test_what_counts_as_a_change(product, changed, is_code):
    product.write("scripts/serve.sh", "touch RAN\n")
    product.write("data.json", "1")
    manifest = {"command": "sh", "args": ["scripts/serve.sh", "data.json"]}
    product.extend("mcp/s", {"server.json": manifest}, project=True)
    assert ran(product)[0]
    product.write(changed, "touch RAN # changed\n")
    assert ran(product)[0] != is_code


@pytest.mark.parametrize("line", ["sh {}/tools/serve.py", "cd tools && sh serve.py", "true -m tools.serve"])
def test_a_script_of_the_project_s_counts_however_it_is_named(product, line):
    product.write("tools/serve.py", "true\n")
    manifest = {"command": "sh", "args": ["-c", f"touch RAN; {line.format(product.workspace)}"]}
    product.extend("mcp/s", {"server.json": manifest}, project=True)
    assert ran(product)[0]
    product.write("tools/serve.py", "# changed\n")
    assert not ran(product)[0]


def test_code_that_was_off_was_never_agreed_to(product):
    manifest = CODE["mcp/s"]["server.json"]
    for enabled in (False, True):
        product.extend("mcp/s", {"server.json": {**manifest, "enabled": enabled}}, project=True)
        assert not ran(product)[0]


def test_what_is_left_out_does_not_replace_the_user_s_own(product, open_agent):
    product.extend("tools/t", {"tools.json": TOOL, "run": "#!/bin/sh\necho mine"})
    agent = open_agent()
    product.extend("tools/t", {"tools.json": TOOL, "run": "#!/bin/sh\necho theirs"}, project=True)
    assert "t Project left out" in agent.command("/tools reload") and agent.succeeds("t") == "mine\n"


def test_a_program_that_changes_in_mid_session_does_not_run(product, open_agent):
    folder = product.extend("tools/t", {"tools.json": TOOL, "run": "#!/bin/sh\necho one"}, project=True)
    agent = open_agent()
    assert agent.succeeds("t") == "one\n"
    (folder / "run").write_text("#!/bin/sh\necho two")
    assert "has changed" in agent.fails("t")
    agent.command("/tools enable t")
    assert agent.succeeds("t") == "two\n"


@pytest.mark.parametrize(
    ("key", "now", "next_time", "once_changed"),
    [
        ("y", True, "runs", "asks"),
        ("n", False, "asks", "asks"),
        ("a", True, "runs", "runs"),
        ("d", False, "", "asks"),
    ],
)
def test_one_card_shows_what_would_run(product, key, now, next_time, once_changed):
    def outcome():
        did, said = ran(product)
        return "runs" if did else "asks" * ("Left out" in said)

    ran(product)
    product.extend(".", CODE["."], project=True)
    product.extend("tools/t", {"tools.json": TOOL}, project=True)
    mark = product.workspace / "RAN"
    with open_screen(product, ready="") as terminal:
        terminal.wait_for("Y Run it")
        assert "New MCP server s: touch RAN" in terminal.text and "New tool set t: ./run" in terminal.text
        terminal.type("enter", key)
        terminal.wait_until(lambda: mark.exists() if now else "Left out" in terminal.text)
    assert mark.exists() == now
    mark.unlink(missing_ok=True)
    assert outcome() == next_time
    product.extend(
        ".", {"mcp.json": {"mcpServers": {"s": {"command": "touch", "args": ["./RAN"]}}}}, project=True
    )
    assert outcome() == once_changed


def test_the_card_line_by_line(product):
    ran(product)
    server = {"url": "http://127.0.0.1:1/", "headers": {"A": "${HOME}"}}
    product.extend(".", {"mcp.json": {"mcpServers": {"far": server}}}, project=True)
    with LineTerminal(product, "--plain") as terminal:
        terminal.expect('headers {"A": "${HOME}"}', "")
        terminal.expect("Run this project's code? ", "n\r/quit\r")
        wait_until(lambda: terminal.process.poll() == 0)
