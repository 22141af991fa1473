"""The settings of the original's newer releases."""

import json
import sys

import pytest

from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.notifier import Notifier
from tests.support.dialects import Say, call
from tests.support.product import wait_until
from tests.support.server import HANG

NEWER = {
    "theme": {"name": "light", "approvalColors": False},
    "disabledBuiltInTools": {"work": ["multi_edit", "websearch", "bash"], "plan": ["multi_read"]},
    "statusLine": ["topic", {"field": "not-yet", "keep": True}],
    "operatorNotify": {"command": ["true"], "events": ["turn", "later"]},
    "agents": {"limits": {"maximumModelCalls": 5, "maximumToolCalls": None}},
    "imageModel": {"enabled": False, "provider": "gone", "model": "x"},
    "topicModel": {"enabled": True, "nameOnResume": False, "provider": "gone", "model": "x"},
    "server": {"allowHosts": ["a"], "apiBase": "/api"},
    "bridge": {"workspaceTrust": False, "configOptions": ["mode"]},
    "resourceTrim": {"enabled": True, "keepRecent": 16},
}


def test_they_start_with_notes_at_most(product, server):
    product.configure(**NEWER)
    product.write("f", "old")
    edits = [{"old_string": "old", "new_string": "new"}]
    outcome = product.run(call("multi_edit", path="f", edits=edits), Say("ok"), flags=["--approval", "full"])
    assert outcome.code == 0 and outcome.of("tool_use")[0]["status"] == "failure", outcome
    assert (product.workspace / "f").read_text() == "old"
    assert {"edit", "bash", "describe_image"} & {*server.requests[0].tool_names} == {"edit"}
    notes = outcome.err.splitlines()
    assert len(notes) == 4 and "Disabling it does not disable edit" in notes[1], outcome


def test_they_survive_a_save(product):
    product.configure(**NEWER)
    settings, before = Settings(Home(str(product.home))), product.load("config.json")
    assert (settings.theme, settings.approval_colours, settings.notify) == ("light", False, True)
    settings.save({Settings.theme: "default", Settings.agents: True})
    before["theme"]["name"], before["agents"]["enabled"] = "default", True
    assert product.load("config.json") == before


def test_a_mode_gets_our_nearest_tools(product, server):
    manifest = {"description": "d", "enabled": True, "tools": ["multi_read", "multi_edit", "websearch"]}
    product.extend("modes/mine", {"mode.json": manifest, "prompt.md": "Mine."})
    outcome = product.run(Say("ok"), flags=["--mode", "mine"])
    assert {"read", "edit", "write", "bash"} & {*server.requests[0].tool_names} == {"read", "edit"}
    assert "names websearch" in outcome.err


@pytest.mark.parametrize(
    ("flag", "value", "reply", "status"),
    [
        ("--agents-model-calls", "1", call("list"), "model_call_limit_reached"),
        ("--agents-tool-calls", "0", call("list"), "tool_call_limit_reached"),
        ("--agents-duration", "0.5", HANG, "duration_limit_reached"),
    ],
)
def test_a_child_stops_at_its_own_limit_and_the_parent_goes_on(product, flag, value, reply, status):
    task = call("task", agent="general", label="l", prompt="Look.")
    outcome = product.run(task, reply, call("list"), Say("ok"), flags=["--agents", "on", flag, value])
    assert (outcome.code, outcome.of("child_status")[0]["status"]) == (0, status), outcome
    assert outcome.of("step_finish")[0]["modelCalls"] == 4


def test_a_command_alone_notifies_and_is_told_why(product, open_agent, tmp_path):
    code = (
        "import os, sys; open(sys.argv[1], 'w').write(sys.stdin.read() + os.environ['CRYSTAL_NOTIFY_EVENT'])"
    )
    told = tmp_path / "told"
    product.configure(operatorNotify={"command": [sys.executable, "-c", code, str(told)]})
    Notifier(lambda: None).call(open_agent().session, "question")
    wait_until(lambda: told.exists() and told.read_text().endswith("question"))
    assert json.loads(told.read_text().removesuffix("question"))["CRYSTAL_NOTIFY_TEXT"] == "A question waits."
