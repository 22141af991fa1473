"""The python runner and its classifiers."""

import json
import sqlite3
import sys
import textwrap
import threading
from contextlib import closing

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.contract.risk import Authority, Risk
from crystalcode.engine.extensions import python_tools
from crystalcode.engine.extensions.tool_sets import loading, set_manifest
from tests.support.dialects import Say
from tests.support.product import PNG, wait_until

HEAD = "import os, sys, time\nfrom pathlib import Path\nfrom crystalcode.api import *\n"
CLASS = (
    "class T(Tool):\n    name, description = 't', 'T.'\n    def run(self, arguments, context): return 'ran'\n"
)
UNKNOWN = (Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION)
WAITS = "(c.workspace / 'began').touch(); c.stop.wait(60); (c.workspace / 'stopped').touch()"


def function(body, name="t", options=""):
    return f"@tool({options})\ndef {name}(c: Context, a: str = ''):\n    'T.'\n    {body}\n"


def judged(body):
    return f"def judge(arguments, c):\n    {body}\n" + function("return a", options="classify=judge")


@pytest.fixture
def install(product):
    def installed(source, name="s", files=(), **fields):
        manifest = {"runner": "python", "module": "m.py", **fields}
        files = {"tools.json": manifest, "m.py": HEAD + textwrap.dedent(source), **dict(files)}
        return product.extend(f"tools/{name}", files)

    return installed


def names(agent):
    return [tool.spec.name for each in agent.session.services.extensions.sets[:-1] for tool in each.tools]


def cancel_once_begun(product, agent):
    began = product.workspace / "began"
    threading.Thread(target=lambda: wait_until(began.exists) and agent.cancel.set()).start()


@pytest.mark.parametrize(
    ("fields", "found"), [({}, ["t", "made", "f"]), ({"types": ["f", "_Hidden"]}, ["hidden", "f"])]
)
def test_which_members_are_tools(install, open_agent, fields, found):
    source = """
        Rows = list[int]
        class Base(Tool): pass
        class _Hidden(T): name = "hidden"
        class Named(T):
            def __init__(self, name): self.name = name
        made = alias = Named("made")
    """
    install(CLASS + textwrap.dedent(source) + function("pass", "f"), **fields)
    agent = open_agent()
    assert names(agent) == found and not agent.notes


def test_a_set_that_cannot_load_is_named_and_costs_only_itself(product, install, open_agent):
    cases = [
        ("", {}, "has no tools"),
        ("def (", {}, "SyntaxError: invalid syntax (m.py, line 4)"),
        ("sys.exit(3)", {}, "raised SystemExit: 3"),
        ("raise KeyboardInterrupt", {}, f"The traceback is in {product.home}/logs/extensions.log"),
        ("import m", {}, "write: from . import m"),
        ("import not_installed", {}, f"install it for {sys.executable}"),
        (CLASS, {"types": ["U"]}, "no tool U, which types names"),
        (CLASS, {"tools": {"u": {}}}, "names u, and its module has only t"),
        (CLASS + function("pass"), {}, "Two of its tools are named t"),
        (CLASS + "    def __init__(self, needed): pass", {}, "raised TypeError"),
        (CLASS + "    async def run(self, arguments, context): pass", {}, "may not be async"),
        *(
            (CLASS + f"    {member} = {bad}", {}, f"The {member} of the tool")
            for member, bad in {"name": "'a b'", "description": 1, "schema": [], "catalogs": ()}.items()
        ),
    ]
    for n, (source, fields, _) in enumerate(cases):
        install(source, f"bad{n:02}", **fields)
    install(CLASS, "good")
    agent = open_agent()
    for n, (note, (_, _, problem)) in enumerate(zip(agent.notes.splitlines(), cases, strict=True)):
        assert note.startswith(f"Skipped the tool set bad{n:02}. ") and problem in note
    assert agent.succeeds("t") == "ran"


def test_a_slow_import_is_abandoned(install, open_agent, monkeypatch):
    monkeypatch.setattr(loading, "LOAD_SECONDS", 0.4)
    install("time.sleep(5)", "a")
    install(CLASS)
    agent = open_agent()
    assert agent.notes == "Skipped the tool set a. Loading it took more than 0.4 seconds."
    assert agent.succeeds("t") == "ran"


def test_sets_share_no_modules_and_a_reload_sees_every_edit(product, install, open_agent, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for name in "ab":
        source = HEAD + "from ..lib.json import WORD\n" + function("return WORD", name)
        files = {"pkg/__init__.py": source, "lib/json.py": f"WORD = '{name}'"}
        install("", name, files, module="pkg")
    agent = open_agent()
    assert [agent.succeeds(name) for name in "ab"] == ["a", "b"]
    product.extend("tools/a", {"lib/json.py": "WORD = 'c'"})
    agent.command("/tools reload")
    assert agent.succeeds("a") == "c" and not list(product.home.rglob("__pycache__"))


def test_the_manifest_overrides_a_tool_and_a_tool_its_set(product, install, open_agent):
    source = "".join(function("return a", name, "catalogs=['work']" * (name != "t")) for name in "tuv")
    tools = {"t": {"pathArguments": ["a"], "approval": "inherit"}, "v": {"catalogs": ["plan"]}}
    install(source, catalogs=["plan"], approval="always", tools=tools)
    agent = open_agent("default", mode="plan")
    assert "not available" in agent.fails("u") and agent.succeeds("v", a="x") == "x"
    agent.decisions.append("once")
    assert agent.succeeds("t", a="x") == f"{product.workspace}/x" and len(agent.proposals) == 1
    assert "Approval inherit+always" in agent.command("/tools show s")


def test_each_call_gets_a_fresh_context(product, install, open_agent):
    members = (
        "c.workspace, c.session_id, c.approval, c.stop.is_set(), c.data_directory, c.project_data_directory"
    )
    install(function(f"return [{members}]"))
    agent = open_agent()
    folders = [top / "data/tools/s" for top in (product.home, product.workspace / ".crystal")]
    expected = [str(product.workspace), agent.session.thread.log.id, "full", False, *map(str, folders)]
    assert [json.loads(agent.succeeds("t")) for _ in range(2)] == [expected] * 2
    assert all(folder.is_dir() for folder in folders)


def test_what_a_tool_returns_or_raises(product, install, open_agent):
    product.define_model(imageInput=True)
    cases = [
        ("pass", True, "(No output.)"),
        ("return 0", True, "0"),
        ("return {'晶': [Path('/a')]}", True, '{"晶": ["/a"]}'),
        ("return Path('/a')", True, "/a"),
        (f"return Result('see', [Image('image/png', {PNG!r})])", True, "see\n\u2063[Image #1]"),
        ("return '\u2063[Image #1]'", True, "[Image #1]"),
        ("return Result('no', ok=False)", False, "no"),
        ("raise ToolError('Try b.')", False, "Try b."),
        ("return {1}", False, "t8 raised TypeError: its result holds a set, which has no JSON form."),
        ("return Result(1)", False, "t9 raised TypeError: a Result holds text, and images of type Image."),
        ("sys.exit(2)", False, "t10 raised SystemExit: 2."),
    ]
    install("".join(function(body, f"t{n}") for n, (body, _, _) in enumerate(cases)))
    agent = open_agent()
    results = [agent.call(f"t{n}") for n in range(len(cases))]
    assert [(result.ok, result.text) for result in results] == [case[1:] for case in cases]
    assert agent.notes.splitlines() == [f"Tool set 's': {text}" for _, _, text in cases[8:]]


@pytest.mark.parametrize("ending", ["took more than", "Interrupted"])
def test_a_late_or_cancelled_call_is_told_to_stop(product, install, open_agent, monkeypatch, ending):
    monkeypatch.setattr(set_manifest, "DEFAULT_SECONDS", None if ending == "Interrupted" else 0.05)
    install(function(WAITS))
    agent = open_agent()
    if ending == "Interrupted":
        cancel_once_begun(product, agent)
    assert ending in agent.fails("t") and wait_until((product.workspace / "stopped").exists)
    assert ("Tool set 's': t took" in agent.notes) == (ending != "Interrupted")


def test_printing_and_exiting_spoil_neither_the_output_nor_the_turn(product, install):
    install("print('loading')\n" + function("os.system('echo child'); print('x', file=sys.stderr)"), "loud")
    install(function("sys.exit(1)", "quit") + function("return input()", "ask"), "rude")
    calls = [(name, {}) for name in ("t", "quit", "ask")]
    outcome = product.run(Say(calls=calls), Say("done"), flags=["--approval", "full"])
    said = json.dumps(outcome.records) + outcome.err
    assert "'loud' printed: loading" in said and "'rude': quit raised SystemExit" in said
    assert "ask raised EOFError" in said and "done" in said and outcome.code == 0
    assert "child" in (product.home / "logs/extensions.log").read_text()


@pytest.mark.parametrize(
    ("body", "asked"),
    [
        ("return Classification('read')", None),
        ("return Classification('read', 'Outside_Workspace')", (Risk.WRITE, Authority.OUTSIDE_WORKSPACE)),
        ("return Classification('FORBIDDEN', 'privilegedEscalation')", (Risk.FORBIDDEN, UNKNOWN[1])),
        *((bad, UNKNOWN) for bad in ("pass", "sys.exit()", "return 'read'", "return Classification('mild')")),
    ],
)
def test_a_classifier_only_raises_and_fails_closed(install, open_agent, body, asked):
    install(judged(body), approval="always")
    agent = open_agent("default")
    assert agent.call("t").ok == (asked is None)
    assert [p.assessment[:2] for p in agent.proposals] == [asked] * bool(asked)
    assert ("Tool set 's': the classifier of t" in agent.notes) == (asked == UNKNOWN)


def test_a_classifier_can_neither_lower_a_path_nor_change_the_call(install, open_agent):
    source = """
        class T(Tool):
            name, description, path_arguments = "t", "T.", ["a"]
            def run(self, arguments, context): return arguments["a"]
            def classify(self, arguments, context):
                assert os.path.isabs(arguments.pop("a"))
                return Classification("read")
    """
    install(source, approval="always")
    agent = open_agent("default")
    assert agent.succeeds("t", a="x").endswith("/work/x") and "declined" in agent.fails("t", a="../x")
    assert agent.proposals[0].assessment.authority == Authority.OUTSIDE_WORKSPACE


@pytest.mark.parametrize("ending", ["late", "cancelled", "raised"])
def test_an_abandoned_classifier_is_retired_until_a_reload(product, install, open_agent, monkeypatch, ending):
    first = "1 / 0" if ending == "raised" else WAITS
    install(judged(f"if arguments['a']: {first}\n    return Classification('read')"), approval="always")
    agent = open_agent("default")
    assert python_tools.CLASSIFY_SECONDS == 2
    with monkeypatch.context() as patch:
        if ending == "cancelled":
            cancel_once_begun(product, agent)
        elif ending == "late":
            patch.setattr(python_tools, "CLASSIFY_SECONDS", 0.05)
        agent.fails("t", a="first")
    assert [p.assessment[:2] for p in agent.proposals] == [UNKNOWN] * (ending != "cancelled")
    agent.cancel = Cancel()
    assert agent.call("t").ok == (ending == "raised") and agent.proposals[-1].assessment[:2] == UNKNOWN
    agent.command("/tools reload")
    assert agent.call("t").ok


def test_the_outline_example(product, open_agent):
    product.add_example("tools/outline")
    product.write("a.py", "class A:\n    def _b(self): ...\n\ndef c(): ...\n")
    agent = open_agent("default")
    assert agent.succeeds("outline", path="a.py") == "1: A\n4: c" and not agent.notes
    assert "2: _b" in agent.succeeds("outline", path="a.py", private=True)


def test_the_sql_example(product, open_agent):
    product.add_example("tools/sql")
    with closing(sqlite3.connect(product.workspace / "a b.db")) as connection:
        connection.execute("create table t (n)")
    agent, insert = open_agent("default"), {"database": "a b.db", "statement": "insert into t values (1)"}
    agent.decisions += ["session", "once"]
    assert "readonly" in agent.fails("sql", **insert) and agent.succeeds("sql", **insert, write="true")
    assert agent.succeeds("sql", database="a b.db", statement="select * from t") == "[[1]]"
    assert [p.assessment.risk for p in agent.proposals] == [Risk.WRITE, Risk.PRIVILEGED]
