import sys

import pytest

from crystalcode.engine.editing.syntax import PYTHON
from tests.support.dialects import Say, call

HAS_TOML = sys.version_info >= (3, 11)


def changed(product, agent, tool, name, before, after):
    path = product.write(name, before + "\n")
    agent.succeeds("read", path=name)
    old, new = (sign + text.replace("\n", f"\n{sign}") for sign, text in (("-", before), ("+", after)))
    arguments = {
        "edit": {"path": name, "old_string": before, "new_string": after},
        "write": {"path": name, "contents": after + "\n"},
        "apply_patch": {
            "patchText": f"*** Begin Patch\n*** Update File: {name}\n{old}\n{new}\n*** End Patch"
        },
    }
    result = agent.succeeds(tool, **arguments[tool])
    assert path.read_text() == after + "\n"
    return result


@pytest.mark.parametrize("tool", ["edit", "write", "apply_patch"])
@pytest.mark.parametrize(
    ("name", "before", "after", "words"),
    [
        ("a.py", "x = 1\ny = 2", "x = 1\ny = (2", f"{PYTHON}: '(' was never closed (line 2)"),
        ("a.json", '{"a": 1}', '{"a" 1}', "JSON: Expecting ':' delimiter: line 1 column 6 (char 5)"),
        ("a.toml", "a = 1", "a = b", "TOML: Invalid value (at line 1, column 5)" * HAS_TOML),
    ],
)
def test_a_change_that_breaks_a_file_stands_and_is_reported(product, agent, tool, name, before, after, words):
    result = changed(product, agent, tool, name, before, after)
    assert result.endswith(f"\n[The change was made, but {name} no longer parses as {words}]") == bool(words)


@pytest.mark.parametrize(
    ("name", "before", "after", "is_reported"),
    [
        ("a.py", "x = 1", "x = 2", False),
        ("a.py", "def f():\n    return 1", "def f():\n    pass\nreturn 1", True),
        ("a.py", "x = future!(1)", "x = future!(2", False),
        ("run", "#!/usr/bin/env python3\nx = 1", "#!/usr/bin/env python3\nx =", True),
        ("a.txt", "x = 1", "x =", False),
        ("package.json", "[1]", "[1,]", True),
        ("tsconfig.json", "[1]", "[1,] // why", False),
        ("a.json", "[1] // why", "[1, 2,] // why", False),
        ("a.json", "[1] // why", "[1 2] // why", True),
        ("a.json", "[{{ one }}]", "[{{ two }}]", False),
        ("a.json", "[1]", f"[{'1' * 5000}]", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_what_the_change_broke_is_reported(product, agent, name, before, after, is_reported):
    assert ("parse" in changed(product, agent, "edit", name, before, after)) == is_reported


@pytest.mark.parametrize(
    ("name", "contents", "is_reported"),
    [
        ("a.py", "def f(:\n", True),
        ("a.py", "\ufeffx = 1\r\n", False),
        ("__init__.py", "", False),
        ("package.json", "{} // why", True),
        ("tsconfig.app.json", '{"a": 1,} // why', False),
        (".vscode/tasks.json", "{} /* why */", False),
        (".eslintrc.json", "{} // why", False),
        ("tsconfig.json", '{"a" 1} // why', True),
    ],
)
def test_a_new_file_is_held_to_what_its_name_allows(agent, name, contents, is_reported):
    assert ("does not parse" in agent.succeeds("write", path=name, contents=contents)) == is_reported


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "latin-1"])
def test_the_encoding_is_no_fault(product, agent, codec):
    product.write("a.json", '{"café": 1}\r\n'.encode(codec))
    assert "parse" not in agent.succeeds("edit", path="a.json", old_string="1", new_string="2")
    assert "no longer parses" in agent.succeeds("edit", path="a.json", old_string="2", new_string="")


@pytest.mark.parametrize(
    ("name", "contents"),
    [("a.py", "x = " + "1+" * 500_000 + "1"), ("a.json", "[" * 10**6), ("a.toml", "a." * 200_000 + "a = 1")],
    ids=["long", "deep", "slow"],
)
def test_what_overwhelms_a_parser_is_written_with_no_verdict(agent, name, contents):
    assert agent.succeeds("write", path=name, contents=contents) == f"Created {name} (1 line)."


def test_the_parsers_warnings_reach_nobody(product):
    product.env["PYTHONWARNINGS"] = "always::SyntaxWarning"
    written = call("write", path="a.py", contents="x = '\\d' is 1\n")
    outcome = product.run(written, Say("ok"), flags=["--approval", "full"])
    assert "Warning" not in outcome.err and outcome.of("tool_use")[0]["output"] == "Created a.py (1 line)."
