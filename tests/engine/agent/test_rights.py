"""What is saved, what is allowed, and for how long."""

import shutil

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models.selector import Choice
from tests.engine.shell.sandbox.marks import needs_sandbox
from tests.support.dialects import Say, call
from tests.support.product import ROOT


@pytest.fixture
def fresh(open_agent):
    return lambda **launch: open_agent(**{"overrides": {}, **launch})


@pytest.fixture
def elsewhere(product):
    (folder := product.user / "other").mkdir()
    product.save("trusted.json", {"directories": [str(product.workspace), str(folder)]})
    return folder


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ("/thinking high", "thinkingEffort"),
        ("/agents on", "agents"),
        ("/compact micro on", "microCompaction"),
    ],
)
def test_a_command_saves_only_what_it_names(product, open_agent, line, field):
    product.define_model(thinking=True, thinkingEfforts=["high"])
    before = product.load("config.json")
    open_agent("full", choice=Choice("my-gemini", "m")).command(line)
    after = product.load("config.json")
    assert after.pop(field) and after == before


def test_approval_alone_shows_the_choices_and_changes_nothing(product, fresh):
    agent, before = fresh(), product.load("config.json")
    assert "* default asks" in agent.command("/approval") and agent.session.settings.approval == "default"
    assert product.load("config.json") == before


@pytest.mark.parametrize(
    ("saved", "flag", "typed", "later"),
    [
        ("default", None, "full", "default"),
        ("default", "full", "edit", "default"),
        ("edit", None, "audit", "edit"),
        ("full", "default", "edit", "full"),
        ("full", None, "edit", "edit"),
        ("default", None, "full all", "full"),
        ("default", None, "edit project", "edit"),
        ("full", None, "edit session", "full"),
    ],
)
def test_only_a_tightening_or_an_explicit_word_is_saved(product, fresh, saved, flag, typed, later):
    product.configure(approval=saved)
    agent = fresh(overrides={Settings.approval: flag} if flag else {})
    said = agent.command(f"/approval {typed}")
    assert agent.session.settings.approval == typed.split()[0] and ("Saved" in said) == (later != saved)
    assert fresh().session.settings.approval == later


def test_a_project_s_rights_stay_in_it(product, fresh, elsewhere):
    agent = fresh()
    agent.command("/approval full project")
    agent.command(f"/cd {elsewhere}")
    assert agent.session.settings.approval == "default" and not list(product.workspace.iterdir())
    agent.command(f"/cd {product.workspace}")
    assert agent.session.settings.approval == "full" and "this project" in agent.command("/approval edit")
    agent.command("/trust forget")
    assert product.load("projects.json")["projects"] == [{"path": str(elsewhere), "code": {}}]


def test_a_new_session_has_neither_what_was_typed_nor_what_was_given_up(fresh):
    agent = fresh(overrides={Settings.approval: "review"})
    for typed, after in (("full", "review"), ("edit", "edit")):
        agent.command(f"/approval {typed}")
        agent.command("/clear")
        assert agent.session.settings.approval == after
    assert "full ended with its session" in agent.notes


@needs_sandbox
def test_the_sandbox_comes_back(product, fresh):
    agent = fresh()
    assert "Saved for all" in agent.command("/sandbox workspace")
    assert "For this session" in agent.command("/sandbox off")
    assert fresh().session.settings.sandbox == "workspace"
    agent.command("/clear")
    assert "outsideSandbox" in str(agent.session.request().tools)


def test_the_frozen_projects_file_opens(product, fresh):
    stored = (ROOT / "fixtures/projects-1.json").read_text().replace("/src/shop", str(product.workspace))
    product.save("projects.json", stored)
    for name in ("lint", "deploy"):
        tool = {"runner": "exec", "command": [name], "description": "d", "schema": {}}
        product.extend(f"tools/{name}", {"tools.json": tool}, project=True)
    agent = fresh()
    assert agent.session.settings.approval == "edit" and not agent.notes
    assert {"lint", "deploy"} & {*agent.session.tools()} == {"lint"}
    shutil.rmtree(product.workspace / ".crystal")
    product.save("projects.json", stored.replace('"version": 1', '"version": 2'))
    agent = fresh()
    assert agent.session.settings.approval == "default" and "newer" in agent.notes


@pytest.mark.parametrize(
    "later",
    [
        ("write", {"path": "new", "contents": "x"}),
        ("bash", {"command": "touch new"}),
        ("task", {"agent": "work", "label": "l", "prompt": "p"}),
    ],
)
def test_a_denial_stops_the_writers_after_it_in_its_batch(product, open_agent, server, later):
    product.configure(agents={"enabled": True})
    agent = open_agent("edit")
    batch = [("bash", {"command": "cp a ../b"}), later, ("list", {})]
    agent.turn(Say(calls=batch), call("write", path="next", contents="x"), Say("Done."))
    _, stopped, listed, written = server.requests[-1].results
    assert "bash call before it was denied" in stopped and "empty" in listed and "Created" in written
    assert len(agent.proposals) == 1


def test_only_an_unattended_model_is_told_that_nobody_can_answer(product, agent, server):
    product.run(Say("ok"))
    agent.turn(Say("ok"))
    assert ["nobody can answer" in request.text for request in server.requests] == [True, False]


def test_the_general_key_goes_only_where_the_run_was_sent(product, server, dead_port):
    def endpoint(address):
        return {"protocol": "openai", "baseUri": address, "models": {"m": {"contextWindow": 99_000}}}

    places = {"gate": server.url("openai"), "far": f"http://127.0.0.1:{dead_port}/v1"}
    product.save("providers.json", {name: endpoint(address) for name, address in places.items()})
    product.configure(provider="gate")
    product.env["CRYSTAL_API_KEY"] = "sk-general-1"
    assert product.run(Say("ok")).code == 0 and "sk-general-1" in str(server.requests[0].headers)
    for role in ("approval", "compaction"):
        outcome = product.run(flags=[f"--{role}-provider", "far", f"--{role}-model-id", "m"])
        assert (
            outcome.code == 1 and "no API key for far" in outcome.err and "CRYSTAL_API_KEY" not in outcome.err
        )
    assert "no API key for far" in product.command("--plain", stdin="/model far m\n").out
