"""What a resumed session goes on with, and when it may be called saved."""

import json
import shutil
import subprocess

import pytest

from crystalcode.engine.models.selector import Choice
from tests.support.dialects import Say, call
from tests.support.product import ROOT, files_limited_to
from tests.support.screen import open_screen, say
from tests.support.server import ModelServer


def held_with(product, *flags):
    return ["--resume", product.run(Say("ok"), flags=flags, task="PRIVATE").session]


def without(product, provider):
    product.save("providers.json", {k: v for k, v in product.load("providers.json").items() if k != provider})


@pytest.mark.parametrize(
    ("flags", "protocol", "effort"),
    [
        ([], "responses", "high"),
        (["--thinking", "low"], "responses", "low"),
        (["--model", "m"], "responses", "high"),
        (["--provider", "my-responses"], "responses", "high"),
        (["--provider", "my-openai", "--model", "m"], "openai", "high"),
    ],
)
def test_a_resume_keeps_its_model_unless_a_flag_says_otherwise(product, server, flags, protocol, effort):
    product.define_model(thinking=True, thinkingEfforts=["low", "high"])
    resume = held_with(product, "--provider", "my-responses", "--model", "m", "--thinking", "high")
    product.configure(provider="deepseek", model="deepseek-flash")  # It has no key, and needs none now.
    product.env["CRYSTAL_MODEL"] = "another"
    for given in (flags, []):
        assert product.run(Say("ok"), flags=[*resume, *given]).code == 0
        request = server.requests[-1]
        assert (request.protocol, request.body["model"]) == (protocol, "m") and f'"{effort}"' in request.text


def test_so_does_the_command_and_a_later_choice_is_remembered(product, open_agent, server):
    first = open_agent()
    first.turn(Say("ok"))
    session_id = first.session.thread.log.id
    first.command("/model my-gemini m")
    first.command("/clear")
    first.command("/model my-openai m")
    first.command(f"/resume {session_id}")
    first.turn(Say("ok"))
    assert server.requests[-1].protocol == "gemini"


def test_a_server_from_a_flag_is_kept_and_gets_no_key_that_it_never_had(product, server):
    with ModelServer() as local:
        local.otherwise = Say("ok")
        resume = held_with(product, "--base-url", local.url("openai"), "--model", "small")
        product.env["CRYSTAL_API_KEY"] = "sk-general-1"
        assert product.run(flags=resume).code == 0
        assert "PRIVATE" in local.requests[-1].text and "sk-general-1" not in str(local.requests[-1].headers)
    assert not server.requests


def test_an_address_s_password_is_not_logged(product, server):
    flags = ["--base-url", server.url("openai").replace("://", "://me:pw-123@")]
    resume = held_with(product, *flags, "--model", "small")
    assert "pw-123" not in (product.home / f"sessions/{resume[1]}.jsonl").read_text()
    assert "--base-url" in product.run(flags=resume).err
    assert (
        product.run(Say("ok"), flags=resume + flags).code == 0
        and server.requests[-1].body["model"] == "small"
    )


@pytest.mark.parametrize(
    "change",
    [None, {"apiKey": None}, {"models": {"n": {"contextWindow": 9000}}}, {"baseUri": "https://far.test/"}],
)
def test_a_model_that_is_gone_is_never_replaced_unasked(product, server, change):
    resume = held_with(product, "--provider", "my-gemini", "--model", "m")
    providers = product.load("providers.json")
    product.save("providers.json", {**providers, "my-gemini": {**providers["my-gemini"], **(change or {})}})
    if not change:
        without(product, "my-gemini")
    product.env["CRYSTAL_API_KEY"] = "sk-general-1"
    outcome = product.run(flags=resume)
    assert outcome.code == 1 and "my-gemini m" in outcome.err and "--provider" in outcome.err
    assert len(server.requests) == 1


def test_on_a_terminal_it_asks(product, server):
    resume = held_with(product, "--provider", "my-gemini", "--model", "m")
    without(product, "my-gemini")
    with open_screen(product, *resume, ready="") as terminal:
        terminal.wait_for("Go on with my-openai m")
        terminal.type("down", "enter")
        terminal.wait_for("PRIVATE")
        server.script.append(Say("Here."))
        say(terminal, "on", "Here.")
    assert server.requests[-1].protocol == "openai"


def test_the_frozen_log_that_names_its_model_opens(product, open_agent):
    (product.home / "sessions").mkdir()
    shutil.copy(ROOT / "fixtures/session-1-model.jsonl", product.home / f"sessions/{'8' * 32}.jsonl")
    session = open_agent(resume="8" * 32).session
    assert (session.model.selection.endpoint.provider, session.settings.thinking) == ("my-gemini", "high")
    assert session.thread.state.surroundings["branch"] == "main" and len(session.thread.items) == 2


def test_a_session_works_in_its_own_folder(product, server):
    own, resume = product.workspace, held_with(product)
    product.workspace = product.user / "elsewhere"
    product.workspace.mkdir()

    def where(*flags):
        outcome = product.run(
            call("bash", command="pwd"), Say("ok"), flags=[*resume, "--approval", "full", *flags]
        )
        return outcome.of("tool_use")[0]["output"].split()[-1], outcome.err

    assert where() == (str(own), "") and "workspace is now" not in server.requests[-1].text
    assert where("--workspace", ".", "--workspace-trust", "off")[0] == str(product.workspace)
    assert f"The workspace is now {product.workspace}, not {own}" in server.requests[-1].text
    assert product.run(flags=resume).code == 4
    product.workspace.rmdir()
    product.workspace = own
    folder, said = where()
    assert folder == str(own) and "is gone" in said


def test_the_model_is_told_once_of_another_branch_or_date(product, server):
    subprocess.run(["git", "init", "-qb", "main"], cwd=product.workspace, check=True)
    product.env["TZ"] = "AAA+12"
    resume = held_with(product)
    subprocess.run(["git", "checkout", "-qb", "topic"], cwd=product.workspace, check=True)
    product.env["TZ"] = "BBB-13"
    for _ in range(2):
        product.run(Say("ok"), flags=resume)
    sent = server.requests[-1].text
    assert sent.count("branch is now topic, not main") == sent.count("The date is now") == 1


@pytest.mark.parametrize("harm", ["rm {}", "cp {} x; mv x {}", ": > {}"])
def test_a_log_that_was_removed_or_replaced_is_not_called_saved(product, harm):
    command = "f=$(echo ~/.crystal/sessions/*.jsonl); " + harm.replace("{}", "$f")
    outcome = product.run(call("bash", command=command), Say("ok"), flags=["--approval", "full"])
    assert outcome.records[-1]["text"].startswith("Session not saved")


@pytest.mark.parametrize("harm", ["full disk", "removed", "no home"])
def test_an_export_is_whole_when_the_log_is_not(product, open_agent, harm):
    agent = open_agent(choice=Choice())
    if harm == "no home":
        agent.session.settings.home.problem = "It is read-only"
    with files_limited_to(2000 if harm == "full disk" else 1 << 30):
        agent.turn(Say("FIRST " * 900), Say("A summary."))
        agent.command("/compact full")
    if harm == "removed":
        shutil.rmtree(product.home / "sessions")
    agent.command(f"/export json {product.user}/out.json")
    texts = [item["text"] for item in json.loads((product.user / "out.json").read_text())["items"]]
    assert (
        texts[:2] == ["do it", "FIRST " * 900]
        and "A summary." in texts[2]
        and not agent.session.thread.log.saved
    )
