"""Calls as other agents' models make them, and as careless ones do."""

import json
import os
import unicodedata

import pytest

from crystalcode.conversation import ToolCall
from crystalcode.engine.agent.slips import names
from crystalcode.engine.agent.slips.correction import corrected
from crystalcode.engine.config.settings import Settings
from tests.support.dialects import Say, call
from tests.support.product import PNG

PATCH = "*** Begin Patch\n*** Add File: n\n+x\n*** End Patch"


def taken(agent, name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    made = corrected(agent.session, ToolCall("c", name, text))
    return made.name, json.loads(made.arguments)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Read", "read"),
        ("TodoWrite", "todowrite"),
        ("functions.bash:0", "bash"),
        ("default_api:write_file", "write"),
        ("read<|channel|>commentary", "read"),
        ("<|tool_call_begin|>to=functions.applyPatch", "apply_patch"),
        (" grep\n", "grep"),
        ("issues.create", "mcp__issues__create"),
        ("mcp_issues_create", "mcp__issues__create"),
        ("Create", "mcp__issues__create"),
        ("issues.read", "mcp__issues__read"),
        ("close", "close"),
        ("docker.exec", "docker.exec"),
        ("staging.create", "staging.create"),
        ("list_dir", "list_dir"),
        ("mcp__other__read", "mcp__other__read"),
    ],
)
def test_a_name_is_taken_only_for_the_one_tool_that_it_fits(written, meant):
    served = [
        "mcp__issues__create",
        "mcp__issues__read",
        "mcp__issues__close",
        "mcp__b__close",
        "mcp__b__list_dir",
    ]
    assert (
        names.tool_meant(
            written, ["read", "write", "bash", "grep", "list", "todowrite", "apply_patch", *served]
        )
        == meant
    )


EDIT = {"path": "a", "old_string": "x", "new_string": "y"}


@pytest.mark.parametrize(
    ("name", "given", "tool", "arguments"),
    [
        (
            "Read",
            {"file_path": "a", "offset": 0, "limit": "5"},
            "read",
            {"path": "a", "offset": 1, "limit": 5},
        ),
        (
            "read_file",
            {"absolute_path": "a", "start_line": 3, "end_line": 4},
            "read",
            {"path": "a", "offset": 3, "limit": 2},
        ),
        ("read", {"filePath": "a", "limit": 0, "description": "why"}, "read", {"path": "a"}),
        ("read", {"arguments": {"path": "a"}}, "read", {"path": "a"}),
        ("read", json.dumps('{"path": "a"}'), "read", {"path": "a"}),
        ("read", '```json\n{"path": "a"}\n```', "read", {"path": "a"}),
        ("Write", {"file_path": "a", "content": ""}, "write", {"path": "a", "contents": ""}),
        (
            "edit",
            {"filePath": "a", "oldString": "x", "newString": "y", "replaceAll": "True"},
            "edit",
            {**EDIT, "replace_all": True},
        ),
        ("replace", {**EDIT, "instruction": "why", "expected_replacements": 1}, "edit", EDIT),
        ("MultiEdit", {"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]}, "edit", EDIT),
        ("LS", {"path": "", "ignore": ["*.pyc"]}, "list", {}),
        ("tree", {"depth": 99}, "tree", {"depth": 4}),
        (
            "Grep",
            {
                "pattern": "x",
                "-i": True,
                "-n": True,
                "-A": 2,
                "-B": 99,
                "type": "py",
                "head_limit": 9,
                "multiline": False,
            },
            "grep",
            {"pattern": "(?i)x", "context": 50, "glob": "*.{py,pyi}", "limit": 9},
        ),
        (
            "Grep",
            {"pattern": "x", "output_mode": "files_with_matches"},
            "grep",
            {"pattern": "x", "output_mode": "files"},
        ),
        (
            "grep_search",
            {
                "pattern": "a.b",
                "dir_path": "d",
                "include_pattern": "*.c",
                "fixed_strings": True,
                "case_sensitive": True,
            },
            "grep",
            {"pattern": r"a\.b", "path": "d", "glob": "*.c"},
        ),
        (
            "Bash",
            {"command": "ls", "timeout": 120_000, "description": "why"},
            "bash",
            {"command": "ls", "timeout": 120},
        ),
        ("bash", {"command": "ls", "timeout": 1800}, "bash", {"command": "ls", "timeout": 1800}),
        (
            "shell",
            {"command": "ls", "timeout_ms": 250, "cwd": "."},
            "bash",
            {"command": "ls", "timeout": 0.25, "workdir": "."},
        ),
        ("exec_command", {"cmd": "ls", "tty": True}, "bash_start", {"command": "ls", "terminal": True}),
        ("write_stdin", {"session_id": "t", "chars": "y"}, "bash_write", {"taskId": "t", "text": "y"}),
        ("Bash", {"command": "ls", "run_in_background": True}, "bash_start", {"command": "ls"}),
        (
            "exec_command",
            {"cmd": "ls", "workdir": ".", "yield_time_ms": 9, "login": False},
            "bash",
            {"command": "ls", "workdir": "."},
        ),
        ("shell", {"command": ["bash", "-lc", "ls | wc"]}, "bash", {"command": "ls | wc"}),
        ("shell", {"command": ["echo", "a b; rm c"]}, "bash", {"command": "echo 'a b; rm c'"}),
        ("shell", {"command": ["apply_patch", PATCH]}, "apply_patch", {"patchText": PATCH}),
        ("bash", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"}, "apply_patch", {"patchText": PATCH}),
        ("apply_patch", {"input": PATCH}, "apply_patch", {"patchText": PATCH}),
        ("apply_patch", PATCH, "apply_patch", {"patchText": PATCH}),
        *[
            ("bash", {"command": c}, "bash", {"command": c})
            for c in ('[ "$a" ]', f"apply_patch <<E\n{PATCH}\nE\ncat <<E\nE")
        ],
        ("KillShell", {"shell_id": "t"}, "bash_stop", {"taskId": "t"}),
        ("Skill", {"skill": "s"}, "skill", {"name": "s"}),
        (
            "Task",
            {"subagent_type": "general-purpose", "description": "d", "prompt": "p"},
            "task",
            {"agent": "general", "label": "d", "prompt": "p"},
        ),
        (
            "AskUserQuestion",
            {"questions": [{"question": "q", "multiSelect": "true", "options": ["a"]}]},
            "question",
            {"questions": [{"question": "q", "multiple": True, "options": [{"label": "a"}]}]},
        ),
        (
            "query",
            {"path": "a", "offset": 0, "limit": 999, "format": "JSON"},
            "query",
            {"path": "a", "offset": 1, "limit": 200, "format": "json"},
        ),
    ],
)
def test_what_is_plain_is_taken_as_meant(agent, name, given, tool, arguments):
    assert taken(agent, name, given) == (tool, arguments)


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("write", {"path": "a", "file_path": "b", "content": "x"}, "no argument file_path"),
        ("write", {"path": "a", "content": "x", "append": True}, "no argument append"),
        ("edit", {**EDIT, "expected_replacements": 3}, "no argument expected_replacements"),
        ("MultiEdit", {"path": "a", "edits": [EDIT, EDIT]}, "old_string is missing"),
        ("grep", {"pattern": "x", "type": "cobol"}, "no argument type"),
        ("grep", {"pattern": "x", "multiline": True}, "no argument multiline"),
    ],
)
def test_what_is_not_plain_is_refused_with_what_to_send(product, agent, name, given, said):
    answer = agent.fails(name, **given)
    assert said in answer and "one JSON object: {" in answer and not os.listdir(product.workspace)


@pytest.mark.parametrize(
    "command", ["touch one two", "touch one; touch two", "touch one & touch two && wait"]
)
def test_all_of_a_command_runs_in_the_folder_that_it_names(product, agent, command):
    product.write("a b/keep", "")
    agent.succeeds("run_shell_command", command=command, dir_path="a b")
    assert (os.listdir(product.workspace), len(os.listdir(product.workspace / "a b"))) == (["a b"], 3)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        (
            "TodoWrite",
            {"todos": [{"content": "a", "status": "in_progress", "activeForm": "A"}, {"content": "b"}]},
        ),
        (
            "update_plan",
            {"explanation": "e", "plan": [{"step": "a", "status": "In-Progress"}, {"step": "b"}]},
        ),
        ("write_todos", {"todos": json.dumps([{"description": "a", "status": "in_progress"}, "b"])}),
    ],
)
def test_todos_with_no_id(agent, name, given):
    assert agent.succeeds(name, **given) == "- [~] a (id 1)\n- [ ] b (id 2)"
    more = [{"content": "b", "status": "done"}, {"content": "c"}]
    assert (
        agent.succeeds("todowrite", todos=more, merge=True)
        == "- [~] a (id 1)\n- [x] b (id 2)\n- [ ] c (id 3)"
    )


def test_reading_an_image_looks_at_it(product, open_agent):
    product.define_model(imageInput=True)
    product.write("a.png", PNG)
    assert open_agent().succeeds("Read", file_path="a.png").endswith("[Image #1]")


def test_approvals_hooks_deny_lists_and_the_model_see_the_corrected_call(product, open_agent, server):
    hook = """
        from crystalcode.api import Contributions, Hooks, Plugin
        class P(Plugin, Hooks):
            name = "P"
            def contribute(self):
                return Contributions(hooks=[self])
            def on_tool_call(self, call):
                with open(__file__ + ".log", "a") as log:
                    print(call.name, call.arguments, file=log)
    """
    folder = product.extend("plugins/p", {"plugin.json": {"module": "p.py", "type": "P"}, "p.py": hook})
    agent = open_agent(overrides={Settings.disabled_tools: {"work": ["bash"]}})
    agent.turn(call("Write", file_path=".git/config", content="x"), call("shell", cmd="touch a"), Say("ok"))
    sent = '{"path":".git/config","contents":"x"}'
    assert [proposal.call[1:3] for proposal in agent.proposals] == [("write", sent)]
    assert (folder / "p.py.log").read_text() == f'write {sent}\nbash {{"command":"touch a"}}\n'
    assert "not available" in server.requests[2].results[1] and "file_path" not in server.requests[2].text
    assert not os.listdir(product.workspace)


FOREIGN = {
    "type": "object",
    "properties": {
        "page": {"type": "integer"},
        "amount": {"type": "number", "maximum": 10},
        "dry_run": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "where": {"$ref": "#/$defs/place"},
        "code": {"type": ["string", "integer"]},
        "any": {},
        "sort": {"enum": ["date", "in_progress"]},
        "limit": {"type": "integer", "minimum": 100},
    },
    "$defs": {"place": {"type": "object", "properties": {"x": {"type": "integer"}}}},
}


@pytest.mark.parametrize(
    ("given", "got"),
    [
        ({"page": "7", "amount": "99.5", "dryRun": "false"}, {"page": 7, "amount": 99.5, "dry_run": False}),
        ({"tags": "['a', 'b']", "where": '{"x": "1"}'}, {"tags": ["a", "b"], "where": {"x": 1}}),
        ({"sort": "In Progress"}, {"sort": "in_progress"}),
        ({"sort": "-date", "limit": 5, "title": "t"}, {"sort": "-date", "limit": 5, "title": "t"}),
        ({"tags": "a", "description": "why"}, {"tags": ["a"]}),
        ({"tags": [1], "page": 2.0, "other": "1"}, {"tags": ["1"], "page": 2, "other": "1"}),
        *[
            (same, same)
            for same in [{"code": "007", "any": "1", "page": "seven", "tags": "a, b", "amount": 99}]
        ],
    ],
)
def test_another_program_s_tool_gets_the_types_of_its_schema(product, open_agent, given, got):
    product.add_tools(echo=FOREIGN)
    name, arguments = taken(open_agent(), "Echo", given)
    assert (name, json.dumps(arguments)) == ("echo", json.dumps(got))


def test_a_flattened_schema_is_still_enforced(product, open_agent, server):
    options = [
        {"properties": {name: {"type": kind}}, "required": [name]}
        for name, kind in (("id", "integer"), ("title", "string"))
    ]
    product.add_tools(find={"oneOf": options})
    open_agent().turn(
        Say(calls=[("find", each) for each in ({}, {"id": 1, "title": "a"}, {"id": "1"})]), Say("ok")
    )
    neither, both, one = server.requests[1].results
    assert "id is missing" in neither and "several options" in both and json.loads(one) == {"id": 1}
    assert "oneOf" not in server.requests[0].text


ODD_NAMES = [
    ("9.41\u202fAM/a\u00a0b.txt", "9.41 AM/a b.txt"),
    (unicodedata.normalize("NFD", "café"), "café"),
    ("Ada’s", "Ada's"),
]


@pytest.mark.parametrize(("real", "asked"), ODD_NAMES)
def test_a_name_that_only_looks_the_same_is_found(product, agent, real, asked):
    path = product.write(real, "one\n")
    assert "one" in agent.succeeds("read", path=asked)
    agent.succeeds("edit", path=asked, old_string="one", new_string="two")
    agent.succeeds(
        "apply_patch", patchText=f"*** Begin Patch\n*** Update File: {asked}\n-two\n+three\n*** End Patch"
    )
    assert path.read_text() == "three\n"
    agent.succeeds("read", path=asked)
    agent.succeeds("write", path=asked, contents="four\n")
    assert (path.read_text(), len(os.listdir(path.parent))) == ("four\n", 1)


def test_a_lookalike_is_neither_guessed_among_several_nor_overwritten_unseen(product, agent):
    first = product.write("a\u00a0b", "mine")
    agent.succeeds("write", path="a b", contents="new")
    assert first.read_text() == "mine" and "does not exist" in agent.fails("read", path="a\u202fb")
