"""With many tools, a request holds their names, and all else goes on as if it held them whole."""

import json
from itertools import product as combinations

import pytest

from tests.engine.mcp.harness import scripted, served
from tests.support.dialects import Say, call
from tests.support.product import PROTOCOLS

VERBS = ("list", "get", "create", "update", "delete")
THINGS = (
    *("issue", "issue_comment", "pull_request", "pull_request_review_comment", "repository_secret"),
    *("workflow_run_artifact", "branch_protection_rule", "organization_member", "code_scanning_alert", "tag"),
)
SERVERS = ("github", "gitlab", "azure-devops", "gitea")
SCHEMA = {
    "type": "object",
    "properties": {
        "owner": {"type": "string", "description": "The account that owns the repository."},
        "page": {"type": "integer", "description": "Which page of results to give, counted from 1."},
    },
    "required": ["owner"],
}
TOOLS = [
    {"name": f"{verb}_{thing}", "description": f"Will {verb} one {thing}. " * 8, "inputSchema": SCHEMA}
    for thing, verb in combinations(THINGS, VERBS)
]
REAL, DONE = "mcp__gitea__get_issue", Say("Done.")


@pytest.fixture
def many(product):
    entry = scripted(product, TOOLS)
    product.save("mcp.json", dict.fromkeys(SERVERS, entry))


def carried(name=REAL, **arguments):
    return call("mcp_call", name=name, arguments=arguments)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_200_tools_cost_their_names_and_a_look_up_keeps_the_cache(product, open_agent, server, protocol):
    product.configure(provider=f"my-{protocol}")
    open_agent().turn(DONE)
    product.save("mcp.json", dict.fromkeys(SERVERS, scripted(product, TOOLS)))
    open_agent().turn(call("mcp_lookup", names=[REAL]), carried(owner="me"), DONE)
    bare, first, _, last = server.requests
    assert len(first.data) - len(bare.data) < 10_000
    assert all(first.text.count(tool["name"]) >= len(SERVERS) for tool in TOOLS)
    assert first.body["tools"] == last.body["tools"]
    assert "counted from 1" in last.results[0] and last.results[1] == '{"owner": "me"}'


def test_1000_long_names_fit_too_and_can_all_be_found(product, open_agent, server):
    open_agent().turn(DONE)
    tools = [{"name": f"describe_the_cluster_parameter_group_{n}"} for n in range(1000)]
    product.save("mcp.json", {"big": scripted(product, tools, "big"), "small": scripted(product)})
    agent = open_agent()
    agent.turn(DONE)
    bare, full = server.requests
    assert len(full.data) - len(bare.data) < 10_000 and "1000 in all" in full.text and "small: t" in full.text
    assert agent.succeeds("mcp_lookup", query="group 999").startswith(f"mcp__big__{tools[999]['name']}: ")
    assert tools[999]["name"] in agent.succeeds("mcp_lookup", query="big")


def test_cards_and_grants_see_the_real_tool(many, open_agent):
    agent = open_agent("default")
    agent.decisions = ["session"]
    agent.turn(call("mcp_lookup", query="issues"), DONE)
    agent.turn(carried(owner="a"), carried(owner="b"), carried("mcp__gitea__delete_issue", owner="a"), DONE)
    assert [(p.call.name, p.summary) for p in agent.proposals] == [
        (REAL, 'owner="a"'),
        ("mcp__gitea__delete_issue", 'owner="a"'),
    ]


def test_records_see_it_and_a_resumed_session_needs_no_look_up(many, product):
    flags = ["--approval", "full"]
    first = product.run(carried(owner="a"), DONE, flags=flags)
    again = product.run(call(REAL, owner="b"), DONE, flags=[*flags, "--resume", first.session])
    for outcome in (first, again):
        assert [(use["name"], use["status"]) for use in outcome.of("tool_use")] == [(REAL, "success")]


def test_a_sloppy_model(many, product, open_agent):
    agent = open_agent()
    written = json.dumps({"name": REAL, "arguments": {"owner": "a"}})
    agent.turn(Say(f"<tool_call>{written}</tool_call>"), DONE)
    for given in (
        {"name": "gitea.get_issue", "arguments": {"owner": "a", "page": "2"}},
        {"name": REAL, "arguments": '{"owner": "a", "page": 2}'},
        {"name": REAL, "owner": "a", "page": 2},
    ):
        assert json.loads(agent.call("mcp_call", json.dumps(given)).text) == {"owner": "a", "page": 2}
    for guess in ({}, {"owner": "a", "dry_run": True}, {"owner": "a", "page": "first"}):
        assert "counted from 1" in agent.fails(REAL, **guess)
    assert "mcp__gitlab__get_issue" in agent.fails("mcp_call", name="get_issue", arguments={"owner": "a"})
    assert "names no one MCP tool" in agent.fails("mcp_call", name="bash", arguments={"command": "ls"})
    assert served(product, "call") == ["get_issue"] * 5


def test_each_mode_and_child_gets_only_its_own(product, open_agent, server):
    entry = scripted(product, TOOLS)
    product.save("mcp.json", {"gitea": entry, "docs": entry | {"catalogs": ["plan", "work"]}})
    product.save("agents/narrow/agent.json", {"enabled": True, "description": "d", "tools": ["read"]})
    product.configure(agents={"enabled": True})
    product.save("agents/narrow/prompt.md", "Help.")
    agent = open_agent()
    for child in ("general", "narrow"):
        agent.turn(call("task", agent=child, label="l", prompt="p"), carried(owner="a"), DONE, DONE)
    assert "mcp_call" in server.requests[1].tool_names and server.requests[5].tool_names == ["read"]
    assert len(served(product, "call")) == 1
    agent.command("/plan")
    agent.turn(carried(owner="a"), call("mcp_lookup", query="get issue"), DONE)
    refused, found = server.requests[-1].results[-2:]
    assert "not available in" in refused and found.startswith("mcp__docs__get_issue:")
    assert "gitea" not in found + json.dumps(server.requests[-1].body["tools"])


def test_a_mode_with_few_of_them_gets_those_whole(product, open_agent, server):
    few = scripted(product, TOOLS[:2], "few") | {"catalogs": ["plan"]}
    product.save("mcp.json", {"gitea": scripted(product, TOOLS), "few": few})
    agent = open_agent()
    agent.command("/plan")
    agent.turn(DONE)
    names = [name for name in server.requests[0].tool_names if "mcp" in name]
    assert names == ["mcp__few__list_issue", "mcp__few__get_issue"]
