"""The approval mode and the sandbox, changed while a turn runs."""

import threading

from crystalcode.engine.agent import prompt
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.shell.sandbox import levels
from tests.engine.shell.sandbox.marks import needs_sandbox
from tests.engine.test_controller import PATIENCE, Listener
from tests.support.dialects import Say, call
from tests.support.screen import held, open_screen, say

SANDBOXED = {Settings.approval: "default", Settings.sandbox: "workspace"}


def test_a_typed_mode_holds_from_the_next_call(product, server):
    go_on = held(server, call("bash", command="touch a"), Say("Done."))
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        say(terminal, "/approval full ", "Approval: full")
        say(terminal, "/approval model my-gemini m", "cannot run during a turn")
        go_on.set()
        terminal.wait_for("Done.")
    assert (product.workspace / "a").exists()


@needs_sandbox
def test_a_typed_sandbox_confines_the_next_call_and_the_model_is_told(product, server):
    go_on = held(server, call("bash", command=f"touch inside {product.user}/outside"), Say("Done."))
    with open_screen(product, "--approval", "full", size=(100, 50)) as terminal:
        say(terminal, "go", "Begun.")
        say(terminal, "/sandbox workspace session", "Enforced by")
        go_on.set()
        terminal.wait_for("Done.")
    assert (product.workspace / "inside").exists() and not (product.user / "outside").exists()
    assert ["runs in a sandbox" in request.text for request in server.requests] == [False, True]


@needs_sandbox
def test_changes_hold_at_once_and_in_order_while_the_helper_starts(product, server, monkeypatch):
    go_on, has_started = held(server, Say("Done.")), threading.Event()
    monkeypatch.setattr(levels, "describe", lambda *_: [("Waited", str(has_started.wait(PATIENCE)))])
    front_end = Listener(product.workspace, threaded=True)
    controller = front_end.controller
    for line in ("go", "/sandbox workspace session", "/sandbox network on", "/sandbox read-only session"):
        controller.submit(line)
    now = controller.snapshot.settings
    assert (now.sandbox, now.sandbox_network, front_end.outcomes) == ("read-only", True, [])
    has_started.set()
    go_on.set()
    front_end.settle()
    controller.close()


@needs_sandbox
def test_an_assessed_call_runs_as_assessed(product, open_agent):
    agent = open_agent(overrides=SANDBOXED)
    agent.decisions.append(lambda: agent.command("/sandbox off") and "once")
    agent.fails("bash", command=f"touch {product.user}/outside")
    assert not (product.user / "outside").exists()


@needs_sandbox
def test_calls_written_for_the_sandbox_lose_no_round_once_it_is_off(product, open_agent):
    agent = open_agent(overrides=SANDBOXED)

    def loosen():
        agent.session.rights.set(Settings.sandbox, "off", "session")
        agent.session.rights.set(Settings.approval, "full", "session")
        return "once"

    agent.decisions.append(loosen)
    first, second = call("bash", command="touch a"), call("bash", command="touch b", outsideSandbox=True)
    agent.turn(Say(calls=first.calls + second.calls), Say("Done."))
    assert (product.workspace / "b").exists() and len(agent.proposals) == 1
    assert "outsideSandbox" not in str(agent.session.request().tools)
    agent.succeeds("bash_start", command="true", port=4321)
    assert "outsideSandbox" not in agent.fails("bash", command="true", dry_run=True)


@needs_sandbox
def test_a_running_child_is_told_too(product, open_agent):
    product.configure(agents={"enabled": True})
    agent = open_agent("default")
    agent.decisions.append(lambda: agent.command("/sandbox workspace session") and "once")
    task = call("task", agent="work", label="l", prompt="p")
    agent.turn(task, call("bash", command="touch a"), Say("Child done."), Say("Done."))
    told = ["runs in a sandbox" in request.text for request in agent.server.requests]
    assert told == [False, False, True, True]


@needs_sandbox
def test_a_change_while_the_prompt_is_being_built_is_not_lost(agent, monkeypatch):
    def overtaken(session):
        monkeypatch.setattr(prompt, "build", build)
        agent.session.rights.set(Settings.sandbox, "workspace", "session")
        return build(session)

    build = prompt.build
    monkeypatch.setattr(prompt, "build", overtaken)
    agent.session.refresh()
    assert ["outsideSandbox" in str(agent.session.request().tools) for _ in range(2)] == [False, True]
