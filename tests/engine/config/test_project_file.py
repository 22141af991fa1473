"""A project's `.crystal/config.json`."""

import json

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models.selector import Choice
from tests.support.dialects import Say
from tests.support.pty import LineTerminal

OWN = {"provider": "my-anthropic", "model": "m", "thinkingEffort": "high", "mode": "plan"}
PROJECTS, USERS = ("my-anthropic", "high", "plan"), ("my-openai", "default", "work")


@pytest.fixture(autouse=True)
def project(product):
    product.define_model(thinking=True, thinkingEfforts=["low", "high"])

    def write(fields, folder="."):
        text = fields if isinstance(fields, str) else json.dumps(fields)
        return product.write(f"{folder}/.crystal/config.json", text)

    write(OWN)
    return write


def chosen(agent):
    session = agent.session
    return session.model.selection.endpoint.provider, session.model.target.thinking, session.thread.state.mode


def test_it_chooses_says_so_and_is_never_saved(product, open_agent, project):
    file, agent = project("\ufeff// Ours.\r\n" + json.dumps(OWN).replace("mode", "Mode")), open_agent()
    before, own = file.read_bytes(), product.load("config.json")
    assert chosen(agent) == PROJECTS and "goes to my-anthropic, not to your default, my-openai" in agent.notes
    assert str(file) in agent.command("/status")
    agent.command("/compact micro on")
    assert product.load("config.json") == {**own, "microCompaction": {"enabled": True}}
    assert "my-anthropic m, returns at the next start" in agent.command("/model my-gemini m")
    assert file.read_bytes() == before and "thinkingEffort" not in product.load("config.json")
    assert chosen(open_agent()) == PROJECTS


def test_what_outranks_it(product, open_agent, project, monkeypatch):
    flags = {"choice": Choice("my-gemini", "m"), "overrides": {Settings.thinking: "low"}, "mode": "work"}
    first = open_agent(**flags)
    assert chosen(first) == ("my-gemini", "low", "work")
    first.turn(Say("Hello."))
    first.session.close()
    assert chosen(open_agent(resume=first.session.thread.log.id)) == ("my-gemini", "low", "work")
    assert chosen(open_agent(trust="restricted")) == USERS
    monkeypatch.setenv("CRYSTAL_MODEL", "m")
    assert chosen(open_agent()) == ("my-openai", "high", "plan")


def test_it_waits_for_trust(product):
    product.save("trusted.json", {})
    assert "not used until the workspace is trusted" in product.command("doctor").out
    with LineTerminal(product, "--plain") as terminal:
        terminal.expect("Trust this folder? ")
        assert "my-anthropic" not in terminal.text
        terminal.send("y\n")
        terminal.expect("Crystal Code: my-anthropic m")
        terminal.expect("Plan> ")
    assert "my-anthropic m, by the anthropic protocol" in product.command("doctor").out


def test_the_users_default_need_not_work_and_its_general_key_stays_with_it(product, open_agent, monkeypatch):
    product.configure(provider="deepseek", model="deepseek-flash")
    assert chosen(open_agent()) == PROJECTS
    providers = product.load("providers.json")
    del providers["my-anthropic"]["apiKey"]
    product.save("providers.json", providers)
    product.configure()
    monkeypatch.setenv("CRYSTAL_API_KEY", "general-key-0123456789")
    assert chosen(agent := open_agent())[0] == "my-openai" and "not set up my-anthropic" in agent.notes


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ('{"model": ', "not valid JSON"),
        ({"model": 3}, "model must be a name"),
        ({"model": "absent"}, "No provider that you have set up lists it"),
        ({"provider": "my-gemini", "model": "absent"}, "my-gemini does not list it"),
        ({"provider": "nobody"}, "no provider 'nobody'"),
        ({"provider": "ollama", "model": "qwen3:8b"}, "does not serve it now"),
        ({"mode": "absent"}, "mode absent"),
        ({"thinking": "max"}, "no such effort"),
        (
            {"providers": {}, "operatorNotify": {"enabled": True}, "apiKey": "k"},
            "providers, operatorNotify, apiKey",
        ),
        ({"approval": "full", "sandboxNetwork": True}, "approval full, sandboxNetwork on"),
    ],
)
def test_what_cannot_be_used_costs_one_note(open_agent, project, fields, note):
    project(fields)
    agent = open_agent(overrides={})
    agent.command("/clear")
    settings = agent.session.settings
    assert chosen(agent) == USERS and agent.notes.count(note) == 1
    assert (settings.approval, settings.sandbox_network, settings.notify) == ("default", False, False)


def test_it_tightens_but_not_so_that_commands_stop_asking(product, open_agent, project):
    product.configure(approval="edit")
    project({"sandbox": "workspace"})
    assert (
        agent := open_agent(overrides={})
    ).session.settings.sandbox == "off" and "without asking" in agent.notes
    project({"approval": "default"})
    agent = open_agent(overrides={})
    assert agent.session.settings.approval == "default"
    assert "For this session" in agent.command("/approval edit")
    agent.command("/approval default")
    assert product.load("config.json")["approval"] == "edit"


def test_cd_follows_the_folder_but_moves_no_conversation_unasked(product, open_agent, project):
    product.configure(workspaceTrust=False)
    project({"provider": "my-gemini", "mode": "work"}, "other")
    product.write("bare/f", "")
    agent = open_agent()
    agent.command("/cd bare")
    assert chosen(agent) == ("my-openai", "default", "plan")
    agent.command("/cd ../other")
    assert chosen(agent) == ("my-gemini", "default", "plan")
    agent.turn(Say("Hello."))
    agent.command("/cd ..")
    assert chosen(agent)[0] == "my-gemini" and "To change: /model my-anthropic m" in agent.notes


def test_a_subfolder_has_the_roots_file_and_home_has_none(product, open_agent):
    product.write(".git/HEAD", "ref: refs/heads/main\n")
    product.workspace = product.write("deep/f", "").parent
    agent = open_agent()
    assert chosen(agent) == PROJECTS
    agent.command("/plan")
    agent.command("/cd ..")
    assert chosen(agent)[2] == "work"
    product.workspace = product.user
    assert not open_agent(trust="off").notes
