import subprocess

import pytest

from tests.support.dialects import Say, call

OK = Say("ok")
TASK = call("task", agent="checker", label="look", prompt="Look.")


def define(product, fields=""):
    about = "Checks. Examples:\n<example>\nContext: long\n</example>"
    product.write(
        ".claude/agents/team/x.md",
        f"---\nname: Checker\ndescription: {about}\n{fields}\n---\nYou check {{{{date}}}}.",
    )


def test_agent_files_turn_agents_on_until_the_user_turns_them_off(product, open_agent, server):
    define(product, "model: opus\nskills: style, gone")
    product.write(".claude/skills/style/SKILL.md", "---\ndescription: d\n---\nUse tabs.")
    product.write(".crystal/agents/group/y.md", "---\nname: other\ndescription: Helps.\n---\n")
    product.write(".claude/agents/broken.md", "No front matter.")
    agent = open_agent()
    assert agent.turn(TASK, OK, OK).stop == "completed"
    parent, child, _ = server.requests
    assert "checker: Checks.\\nother: Helps." in parent.text and child.body["model"] == parent.body["model"]
    assert (
        child.body["messages"][0]["content"].startswith("You check {{date}}.") and "Use tabs." in child.text
    )
    assert agent.notes.count("Skipped") == 1 and "agents/broken.md" in agent.notes
    assert "x.md" in agent.refuses("/agents model checker m")
    agent.command("/agents off")
    assert "task" not in agent.session.tools() and "task" not in open_agent().session.tools()


def test_a_restricted_run_has_none(product, open_agent):
    define(product)
    product.save("trusted.json", {})
    assert "task" not in open_agent(trust="restricted").session.tools()


@pytest.mark.parametrize(
    ("fields", "has", "lacks"),
    [
        ("tools: Read, Grep, Teleport", "read grep", "bash edit write glob"),
        ("tools: Teleport", "", "read bash"),
        ("tools: []", "", "read bash"),
        ("disallowedTools: Write, Bash", "read edit", "write apply_patch bash"),
        ("tools:\n  write: false\n  read: true", "read bash", "write"),
        ("tools: Read, Write\npermissionMode: plan", "read", "write"),
    ],
)
def test_tools(product, open_agent, server, fields, has, lacks):
    define(product, fields)
    open_agent().turn(TASK, OK, OK)
    offered = {tool["function"]["name"] for tool in server.requests[1].body.get("tools", ())}
    assert offered >= set(has.split()) and offered.isdisjoint(lacks.split())


@pytest.mark.parametrize("fields", ["tools: Read, Bash(touch *)", "disallowedTools: Bash(mkdir *)"])
def test_a_narrowed_tool_stays_narrow_even_where_nothing_asks(product, open_agent, fields):
    define(product, fields)
    lines = ("touch a", "mkdir b", "touch c && mkdir d")
    open_agent("full").turn(TASK, *(call("bash", command=line) for line in lines), OK, OK)
    assert [name for name in "abcd" if (product.workspace / name).exists()] == ["a"]


def test_its_mode_loosens_nothing_and_its_turns_are_counted(product, open_agent, server):
    define(product, "permissionMode: bypassPermissions\nmaxTurns: 1")
    agent = open_agent("default")
    agent.turn(TASK, call("bash", command="touch a"), OK)
    assert len(agent.proposals) == 1 and "model_call_limit_reached" in server.requests[2].text


def test_isolation_gives_it_a_work_tree(product, open_agent, server):
    define(product, "isolation: worktree")
    line = "git init -q && git -c user.name=a -c user.email=a@b commit -qm a --allow-empty"
    subprocess.run(line, shell=True, cwd=product.workspace, check=True)
    open_agent().turn(TASK, OK, OK)
    assert "in your own Git work tree" in server.requests[1].text
