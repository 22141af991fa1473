"""What no single limit covers: odd files, floods, and accepted inputs of the costliest shape."""

import json
import os

import pytest

from tests.limits.capped import FAR_BYTES, Capped, sparse
from tests.limits.catalogue import value
from tests.limits.test_trials import slow
from tests.limits.trials import MIB
from tests.support.dialects import Say

FILES = [
    "config.json",
    "providers.json",
    "credentials.json",
    "permissions.json",
    "access.json",
    "trusted.json",
    "disabled.json",
    "mcp.json",
    "instructions.md",
    "prompt-history.jsonl",
    "tools/a/tools.json",
    "plugins/a/plugin.json",
    "mcp/a/server.json",
    "skills/a/SKILL.md",
    "agents/a/agent.json",
    "modes/a/mode.json",
    "promptsets/a/prompt.json",
    "prompts/work.md",
]
ODDITIES = {
    "pipe": os.mkfifo,
    "device": lambda path: path.symlink_to("/dev/zero"),
    "sparse": lambda path: sparse(path, FAR_BYTES),
    "nested": lambda path: path.write_text('{"a":' + "[" * 30_000 + "]" * 30_000 + "}"),
}


@pytest.fixture
def capped(product):
    return Capped(product)


@slow
@pytest.mark.parametrize("oddity", ODDITIES)
@pytest.mark.parametrize("name", FILES)
def test_an_odd_file_in_the_data_directory_is_named_or_passed_over(capped, name, oddity):
    path = capped.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    ODDITIES[oddity](path)
    seen = capped.run()
    assert "Finished." in seen or name in seen


@pytest.mark.parametrize("oddity", ["pipe", "device"])
def test_no_tool_waits_on_a_pipe_or_reads_a_device(capped, oddity):
    ODDITIES[oddity](capped.workspace / "a.json")
    tools = {
        "read": {},
        "query": {},
        "write": {"contents": "a"},
        "edit": {"old_string": "a", "new_string": "b"},
    }
    seen = capped.run(Say(calls=[(name, {"path": "a.json", **more}) for name, more in tools.items()]))
    assert seen.count('"status":"failure"') == len(tools) and "Finished." in seen


def edit(c):
    size = value("engine.editing.changes:MAX_EDIT_BYTES")
    c.product.write("a", "x\n" + "a\n" * (size // 2 - 1))
    c.calls(
        ("read", {"path": "a", "limit": 1}), ("edit", {"path": "a", "old_string": "x", "new_string": "y"})
    )
    return (c.workspace / "a").read_bytes().startswith(b"y")


def query(c):
    c.product.write("a.json", "[" + "[]," * (value("query._limits:FILE_BYTES") // 3 - 2) + "7]")
    return "[]" in c.call("query", path="a.json")


def settings(c):
    c.product.save("config.json", json.dumps({**c.product.load("config.json"), "a": [[]] * (MIB - 100)}))
    return "Finished." in c.run()


def damaged_session(c):
    c.run()
    (path,) = c.home.glob("sessions/*.jsonl")
    sparse(path, value("engine.store.reading:MAX_READ_BYTES"), path.read_bytes())
    return '"text":"Finished."' in c.run(flags=["--resume", path.stem])


def flood_of_calls(c):
    return "step_finish" in c.run(Say(calls=[("todoread", {})] * 20_000))


@slow
def test_a_tool_that_outgrows_the_memory_says_so(capped):
    capped.product.write("a", "a\n" * (15 * MIB))
    result = capped.call("edit", path="a", old_string="absent", new_string="b")
    assert "ran out of memory" in result


@slow
@pytest.mark.parametrize("attempt", [edit, query, settings, damaged_session, flood_of_calls])
def test_the_largest_inputs_are_accepted(capped, attempt):
    assert attempt(capped)
