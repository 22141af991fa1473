"""MCP servers from their entries on disk to the model and the operator."""

import json
import os
import subprocess
import sys
import threading

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.config.tool_names import full_name
from crystalcode.engine.contract.commands import Call, Submit, find
from crystalcode.engine.mcp import connections
from tests.engine.mcp.harness import OFFICIAL, ROGUE
from tests.support.dialects import Say, call
from tests.support.product import is_running, wait_until
from tests.support.screen import KEYS_SHOWN, draft_is, open_screen, say

STDIO = {"command": OFFICIAL[0], "args": [OFFICIAL[1], "stdio"]}
STALLED = {"command": "sh", "args": ["-c", "echo $$ > pid; exec sleep 600"]}
FULL = ["--approval", "full"]


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([*OFFICIAL, "http"], stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


def define(product, project=False, **servers):
    product.extend("", {"mcp.json": {"mcpServers": servers}}, project)


@pytest.fixture
def connect(product, open_agent, url):
    def connected(approval="full", project=False, **fields):
        define(product, project, wiki={"url": url, **fields})
        agent = open_agent(approval)
        agent.session.services.extensions.settle(Cancel())
        return agent

    return connected


def test_a_process_gets_the_workspace_and_its_variables_but_no_key(product, server):
    product.env |= {"MY_OPENAI_API_KEY": "secret-key-1", "TOKEN": "t0k", "EMPTY": ""}
    define(product, own={**STDIO, "env": {"GIVEN": "<${TOKEN}${EMPTY}>"}})
    asked = [("mcp__own__variable", {"name": name}) for name in ("GIVEN", "MY_OPENAI_API_KEY")]
    asked += [(f"mcp__own__{name}", {}) for name in ("roots", "picture", "fail", "crash", "roots")]
    outcome = product.run(Say(calls=asked), Say("Done."), flags=FULL)
    *results, crashed, after = [(r["status"], r["output"]) for r in outcome.of("tool_use")]
    assert outcome.code == 0 and results == [
        ("success", "<t0k>"),
        ("success", "unset"),
        ("success", product.workspace.as_uri()),
        ("success", "A picture.\n[image: image/png] Not shown: m takes no images."),
        ("failure", "It went wrong."),
    ]
    assert "MCP server 'own'" in crashed[1] and "Out of cheese." in crashed[1]
    assert after == ("success", product.workspace.as_uri())
    names = server.requests[0].tool_names
    assert names[names.index("query") + 1] == "mcp__own__echo"
    assert names[-3:] == ["mcp__own__crash", "list_mcp_resources", "read_mcp_resource"]


def test_the_example_server(product, server):
    product.add_example("mcp/notes")
    product.env["PATH"] = f"{os.path.dirname(sys.executable)}:{product.env['PATH']}"
    server.script += [call("mcp__notes__remember", note="milk"), Say("Done.")]
    outcome = product.command(*FULL, stdin='/mcp__notes__recall topic="two words"\n')
    assert server.requests[0].said == ["What does NOTES.txt say about two words?"], outcome
    assert (product.workspace / "NOTES.txt").read_text() == "milk\n"


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("bad", {"type": "ws", "url": "ws://127.0.0.1:1/hidden"}, "type must be stdio, http or sse"),
        ("bad", {**STALLED, "disabled": "perhaps"}, "disabled must be"),
        ("bad", {**STALLED, "args": [["hidden"]]}, "args must be"),
        ("bad", {**STALLED, "envFile": "none"}, "Cannot read its envFile"),
        ("bad", {**STALLED, "Command": "sh"}, "defined twice"),
        ("bad", {**STALLED, "url": "http://127.0.0.1:1/"}, "either command or url"),
        ("bad", {"type": "sse", **STALLED}, "either command or url"),
        ("bad", {}, "command is missing"),
        ("bad", 5, "must be an object"),
        ("bad", {**STALLED, "catalogs": []}, "catalogs must be"),
        ("bad", {**STALLED, "env": {"A": "hidden ${NO_SUCH}"}}, "variable NO_SUCH"),
        ("bad", {"url": "hidden"}, "url must be"),
    ],
)
def test_a_bad_entry_is_skipped_and_named(product, open_agent, url, name, entry, cause):
    define(product, good={"url": url}, **{name: entry})
    agent = open_agent()
    listed = agent.command("/mcp reload")
    assert f"Skipped the MCP server {name}." in agent.notes and cause in agent.notes
    assert "good Home connected" in listed and "hidden" not in listed + agent.notes
    assert not (product.workspace / "pid").exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"mcp.json": "{"}, "not valid JSON"),
        ({"mcp.json": {"mcpServer": {"a": STALLED}}}, "mcpServers is missing"),
        ({"mcp.json": "x" * 300_000}, "larger than the limit"),
        ({"mcp.json": '{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}'}, "defined twice"),
        ({"mcp.json": {"mcpServers": {"a": STALLED}}, "mcp/A/server.json": STALLED}, "defined twice"),
        ({"mcp/a/other.txt": "x"}, "no server.json"),
    ],
)
def test_a_bad_file_starts_nothing(product, open_agent, files, cause):
    product.extend("", files)
    agent = open_agent()
    assert cause in agent.notes and agent.session.services.extensions.servers.open == []


def test_a_file_as_windows_saves_it(product, open_agent, url):
    text = f'// Ours.\r\n{{"MCPServers": {{"wiki": {{"URL": "{url}", "Type": "HTTP",}}}}}}\r\n'
    (product.home / "mcp.json").write_bytes(text.encode("utf-16"))
    assert "wiki Home connected" in open_agent().command("/mcp reload")
    assert product.command("mcp", "disable", "wiki").out == "Disabled the MCP server wiki.\n"
    saved = (product.home / "mcp.json").read_bytes().decode("utf-16")
    assert saved.startswith("// Ours.\r\n") and '"enabled": false' in saved


def test_failures_are_notes_and_spare_the_others(product, open_agent, url, monkeypatch):
    monkeypatch.setattr(connections, "CONNECT_SECONDS", 1.5)
    dying = {"command": "sh", "args": ["-c", "echo No licence. >&2; exit 2"]}
    define(product, dying=dying, gone={"command": "no-such-program"}, slow=STALLED, wiki={"url": url})
    agent = open_agent()
    assert agent.turn(call("mcp__wiki__echo", text="hi"), Say("Done.")).stop == "completed"
    assert agent.server.requests[1].results == ["hi"] and "No licence." in agent.notes
    assert all(f"MCP server '{name}'" in agent.notes for name in ("dying", "gone", "slow"))
    assert not is_running(int((product.workspace / "pid").read_text()))


def test_an_interrupted_wait_is_not_repeated(product, open_agent):
    define(product, slow=STALLED)
    agent = open_agent()
    threading.Timer(0.1, agent.cancel.set).start()
    assert agent.turn().stop == "interrupted"
    agent.cancel = Cancel()
    assert agent.turn(Say("Done.")).stop == "completed" and "slow Home connecting" in agent.command("/mcp")
    agent.session.close()
    assert not is_running(int((product.workspace / "pid").read_text()))


def test_tools_are_for_work_unless_the_entry_says_otherwise(connect):
    for fields, in_plan in (({}, False), ({"catalogs": ["plan"]}, True)):
        agent = connect(**fields)
        assert ("mcp__wiki__echo" in agent.session.tools()) != in_plan
        agent.command("/plan")
        assert {"mcp__wiki__echo", "read_mcp_resource"}.issubset(agent.session.tools()) == in_plan


@pytest.mark.parametrize("source", ["home", "project"])
def test_read_only_is_believed_only_of_an_author(connect, product, source):
    agent = connect("default", project=source == "project")
    agent.command(f"/mcp approval {'home' if source == 'project' else 'project'} author")
    assert "declined" in agent.fails("mcp__wiki__echo", text='{"text": "a"}')
    assert agent.proposals[0].assessment.ordinary and agent.proposals[0].summary == 'text="a"'
    assert "declined" in agent.fails("read_mcp_resource", server="wiki", uri="note://greeting")
    agent.command(f"/mcp approval {source} author")
    assert agent.call("mcp__wiki__echo", text='{"text": "a"}').text == "a"
    assert "declined" in agent.fails("mcp__wiki__add", a=1, b=2)
    assert product.load("config.json")["mcpToolApproval"][source] == "author"


def test_resources(connect):
    agent = connect()
    assert agent.succeeds("list_mcp_resources", server="wiki").startswith("wiki  note://greeting  greeting\n")
    assert (
        agent.succeeds("read_mcp_resource", server="wiki", uri="note://greeting") == "Hello from a resource."
    )
    assert "note://pixel, image/png]" in agent.succeeds(
        "read_mcp_resource", server="wiki", uri="note://pixel"
    )
    assert "No such resource" in agent.fails("read_mcp_resource", server="wiki", uri="note://none")
    assert "Use one of: wiki" in agent.fails("list_mcp_resources", server="other")


def test_a_changed_list_applies_after_the_turn(connect, server):
    agent = connect()
    [connection] = agent.session.services.extensions.servers.open

    def once_listed(request):
        wait_until(lambda: "new.tool" in [tool["name"] for tool in connection.offer.tools])
        return call("mcp__wiki__echo")

    agent.turn(call("mcp__wiki__grow", name="new.tool"), once_listed, Say("One."))
    agent.turn(call("mcp__wiki__new_tool", text="hi"), Say("Two."))
    assert ["mcp__wiki__new_tool" in r.tool_names for r in server.requests] == [False] * 3 + [True] * 2
    assert server.requests[-1].results[-1] == "hi"


def test_long_names_fit_and_differ():
    names = {full_name("s", "x" * 70 + end) for end in "ab"}
    assert [len(name) for name in names] == [64, 64]


def test_a_timeout_and_an_interruption_reach_the_server(connect):
    agent = connect(toolTimeoutSeconds=1)
    assert "toolTimeoutSeconds" in agent.fails("mcp__wiki__wait", label="late")
    threading.Timer(0.3, agent.cancel.set).start()
    assert "Interrupted" in agent.fails("mcp__wiki__wait", label="cut")
    agent.cancel = Cancel()
    for label in ("late", "cut"):
        wait_until(lambda label=label: agent.succeeds("mcp__wiki__wait_state", label=label) == "cancelled")


def test_prompts(connect):
    agent = connect()
    command, words = find(
        agent.session.services.extensions.commands(), r'/MCP__wiki__review topic="a \"b\"" tone=dry'
    )
    assert command.run(Call(agent.session, None, words, Cancel())) == Submit('Review a "b" in a dry tone.')
    assert not command.runs_while_busy(words) and command.complete(agent.session, ["tone=x"]) == ["topic="]
    for bad, cause in (
        ("", "topic is missing"),
        ("topic", "key=value"),
        ('topic="a', "key=value"),
        ("x=1", "x is not"),
    ):
        assert cause in agent.refuses(f"/mcp__wiki__review {bad}")


def form(count=0, required=(), **fields):
    fields |= {f"f{n}": {"type": "string"} for n in range(count)}
    return {"type": "object", "properties": fields, "required": list(required)}


EVERY_KIND = form(
    required=["age"],
    name={"type": "string"},
    age={"type": "integer", "minimum": 1},
    height={"type": "number"},
    sure={"type": "boolean"},
    colour={"type": "string", "oneOf": [{"const": "r", "title": "Red"}]},
)
FILLED = {"age": 7, "height": 1.5, "sure": False, "colour": "r"}


@pytest.mark.parametrize(
    ("schema", "rounds", "outcome"),
    [
        (
            EVERY_KIND,
            [["(Skip)", "0", "1.5", "No", "Red"], ["x"], ["7"]],
            {"action": "accept", "content": FILLED},
        ),
        (form(1), [None], {"action": "cancel"}),
        (form(), [["Accept"]], {"action": "accept", "content": {}}),
        (form(n={"type": "number"}), [["nan"]] * 3, {"action": "decline"}),
        (form(9), [], {"action": "decline"}),
        (form(many={"type": "array", "items": {"type": "string", "enum": ["a"]}}), [], {"action": "decline"}),
    ],
)
def test_elicitation(connect, schema, rounds, outcome):
    agent, left = connect(), list(rounds)
    agent.answer = lambda questions, cancel: (typed := left.pop(0)) and [[each] for each in typed]
    assert json.loads(agent.succeeds("mcp__wiki__ask", schema=schema)) == outcome and not left


def test_an_unattended_run_cancels_an_elicitation(product, url):
    define(product, wiki={"url": url})
    outcome = product.run(call("mcp__wiki__ask"), Say("Done."), flags=FULL)
    assert outcome.code == 4 and outcome.of("tool_use")[0]["output"] == '{"action":"cancel"}'


def test_it_reconnects_for_another_workspace_and_not_for_another_conversation(product, connect):
    product.configure(workspaceTrust=False)
    agent = connect()
    [first] = agent.session.services.extensions.servers.open
    agent.command("/clear")
    assert agent.session.services.extensions.servers.open == [first]
    product.write("sub/file", "")
    agent.command("/cd sub")
    agent.turn(call("mcp__wiki__roots"), Say("Done."))
    assert (
        agent.server.requests[-1].results == [(product.workspace / "sub").as_uri()] and not first.client.alive
    )
    assert (
        "wiki Home not loaded" in agent.command("/mcp off") and "mcp__wiki__echo" not in agent.session.tools()
    )


@pytest.mark.parametrize(
    "flags", [[], ["--workspace-trust", "restricted"], ["--workspace-trust=off", "--mcp=off"]]
)
def test_an_untrusted_project_starts_nothing(product, flags):
    product.save("trusted.json", {})
    define(product, project=True, theirs=STALLED)
    assert product.run(Say("Done."), flags=flags).code == (0 if flags else 4)
    assert not (product.workspace / "pid").exists()


def test_the_command_lists_both_sources_and_no_values(product):
    define(product, wiki={"url": "http://127.0.0.1:1/hidden", "headers": {"A": "hidden"}}, odd={"nope": 1})
    product.extend("mcp/wiki", {"server.json": {"command": "hidden", "enabled": False}}, project=True)
    rows = [row.split() for row in product.command("mcp", "list", "--format", "text").out.splitlines()]
    assert [row[:4] for row in rows[1:]] == [
        ["odd", "Home", "-", "Yes"],
        ["wiki", "Home", "Yes", "No"],
        ["wiki", "Project", "No", "Yes"],
    ]
    assert "hidden" not in str(rows) + product.command("mcp", "show", "wiki").out
    assert product.command("mcp", "enable", "odd").code == 1
    product.configure(mcp=False)
    assert "while mcp is off" in product.command("mcp", "enable", "wiki").out
    assert json.loads((product.workspace / ".crystal/mcp/wiki/server.json").read_text())["enabled"] is True


def test_the_composer_works_beside_a_stalled_server(product, server, url):
    define(product, slow=STALLED, wiki={"url": url})
    server.script += [call("mcp__wiki__ask"), Say("Thanks.")]
    with open_screen(product, size=(100, 30)) as terminal:
        say(terminal, "/mcp", "connecting")
        say(terminal, "hello", "Loading Tools (slow)")
        terminal.type("ctrl+c")
        draft_is(terminal, "hello")
        terminal.type("ctrl+c", "/mcp__wiki__")
        terminal.wait_for("Asks for a review.")
        say(terminal, "review topic=tea", KEYS_SHOWN)
        terminal.type("y")
        terminal.wait_for("The MCP server wiki asks: Who are you?")
        terminal.type("ctrl+c")
        terminal.wait_for("Interrupted")
        terminal.type("/quit", "enter")
        assert terminal.wait_for_exit() == 0
    assert server.requests[0].said == ["Review tea in a plain tone."]
    assert not is_running(int((product.workspace / "pid").read_text()))


def test_a_fault_in_a_list_that_keeps_changing_is_noted_once(product, open_agent, monkeypatch):
    monkeypatch.setattr(connections, "_RELIST_SECONDS", 0.01)
    define(product, own={"command": ROGUE[0], "args": [*ROGUE[1:], "restless"]})
    agent, names = open_agent(), set()
    for _ in range(5):
        agent.session.services.extensions.settle(Cancel())
        names |= {name for name in agent.session.tools() if name.startswith("mcp__")}
    assert len(names) > 1 and agent.notes.count("Omitted the tool odd") == 1
