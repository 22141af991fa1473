"""The full screen's part in long work, by keystroke."""

import base64
import json
import subprocess
import sys

from tests.support.dialects import Say, call, chat
from tests.support.product import PNG
from tests.support.screen import KEYS_SHOWN, draft_is, held, open_screen, say
from tests.support.server import HANG, Raw


def test_quick_prompts_fill_and_send(product, server):
    product.save("shortcuts/Review.md", "!not a command")
    product.save("shortcuts/bad.md", "/quit")
    go_on = held(server, call("list"), Say("Natural end."), Say("Second."))
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        terminal.type("ab", "left", "f6", "enter")
        terminal.wait_for("Disabled: Starts with /")
        terminal.type("not a", "enter")
        draft_is(terminal, "a!not a commandb")
        terminal.type("f6", "down", "tab", "enter")
        terminal.wait_for("1 Queued")
        go_on.set()
        terminal.wait_for("Second.")
        assert terminal.rows[-1] == "Work › a!not a commandb"
    assert [request.said for request in server.requests] == [["go"], ["go"], ["go", "!not a command"]]


def test_a_side_question_runs_beside_a_turn_and_leaves_no_trace(product, server):
    go_on = held(server, Say("Main done."), Say("Side one."), Say("Side two."), HANG)
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        say(terminal, '/btw what is "this"?', "Side one.")
        terminal.type("escape")
        say(terminal, "/btw and that?", "Side two.")
        terminal.type("left")
        terminal.wait_for("Side one.")
        terminal.type("enter")
        say(terminal, "/btw stuck", "Side question 3/3")
        assert server.hanging.wait(10)
        terminal.type("ctrl+c")
        assert server.abandoned.wait(10)
        go_on.set()
        terminal.wait_for("IN 100 OUT 10")
        assert "Side" not in terminal.text
    assert not server.requests[2].tool_names and server.requests[2].said[0].endswith('what is "this"?')
    assert "Side" not in next((product.home / "sessions").iterdir()).read_text()


def test_images_go_with_the_message_that_was_queued(product, server):
    product.define_model(imageInput=True)
    product.write("a.png", PNG)
    product.write("bin/xclip", "#!/bin/sh\ncat clip\n").chmod(0o755)
    go_on = held(server, Say("First."), Say("Second."))
    env = {"DISPLAY": ":9", "PATH": f"{product.workspace}/bin:{product.env['PATH']}"}
    with open_screen(product, env=env) as terminal:
        say(terminal, "go", "Begun.")
        terminal.type("ctrl+v")
        terminal.wait_for("no image on the clipboard")
        product.write("clip", PNG + b"pasted")
        terminal.type("/attach a.png", "enter", "backspace", "ctrl+v", " see", "enter", "ctrl+c")
        draft_is(terminal, "[Image #2] see")
        terminal.type("enter", "/attach a.png", "enter")
        draft_is(terminal, "[Image #3]")
        go_on.set()
        terminal.wait_for("Second.")
    assert server.requests[1].text.count("base64,") == 1
    assert base64.b64encode(PNG + b"pasted").decode() in server.requests[1].text
    assert "Image" not in (product.home / "prompt-history.jsonl").read_text()


def test_a_child_asks_by_name_and_can_be_watched(product, server):
    task = call("task", agent="work", label="tidy", prompt="Tidy up.")
    server.script += [
        task,
        call("bash", command="env echo from-child"),
        Raw([*chat(Say("Inside."))[:1], HANG]),
    ]
    with open_screen(product, "--agents", "on") as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert "Child work: tidy" in terminal.text
        terminal.type("y", "f7")
        terminal.wait_for("running · m · IN 100 OUT 10")
        terminal.type("enter")
        terminal.wait_for("Inside.")
        assert "· from-child" in terminal.text and "Esc returns" in terminal.rows[-2]
        terminal.type("escape")
        terminal.wait_for("● Task")
    with open_screen(product, "-r", next((product.home / "sessions").glob("*.jsonl")).stem) as terminal:
        terminal.type("f7", "enter")
        terminal.wait_for("· from-child")
        assert "interrupted" in terminal.rows[-2]


def test_reviews_and_compaction_show_and_the_archive_replays(product, server):
    def verdict(outcome):
        return Say(
            json.dumps(
                {
                    "outcome": outcome,
                    "risk_level": "low",
                    "user_authorization": "high",
                    "rationale": f"I {outcome}.",
                }
            )
        )

    server.script += [
        call("bash", command="exit"),
        verdict("allow"),
        call("bash", command=":"),
        verdict("ask"),
        Say("Done."),
    ]
    with open_screen(product, "--approval", "review", size=(80, 40)) as terminal:
        say(terminal, "the first words", KEYS_SHOWN)
        assert "Reviewer: I allow." in terminal.text and "Reviewer: ask. I ask." in terminal.text
        terminal.type("y")
        terminal.wait_for("Done.")
        go_on = held(server, Say("The gist."))
        say(terminal, "/compact full", "Compacting")
        say(terminal, "/clear", "cannot run during compaction")
        go_on.set()
        terminal.wait_for("Earlier context\n│ Begun. The gist.")
        session_id = next((product.home / "sessions").iterdir()).stem
        with open_screen(product, "-r", session_id, ready="", size=(80, 40)) as other:
            other.wait_for("Fork it")
            other.type("enter")
            other.wait_for("The gist.")
            assert "the first words" in other.text and "✓ $ exit" in other.text


def test_the_status_line_stats_page_and_modes(product, server):
    fields = [
        "provider",
        {"field": "session-id", "hideBelow": 100},
        "gone",
        "context-window",
        {"field": "model", "keep": True},
    ]
    product.configure(statusLine=fields, statusLineDrop=["provider"])
    product.save("modes/audit/mode.json", {"description": "d", "enabled": True})
    product.save("modes/audit/prompt.md", "p")
    go_on = held(server, Say("Done."))
    with open_screen(product) as terminal:
        say(terminal, "/statusline on", "── my-openai · Context 200K · m ──")
        for columns, shown in ((30, "── Context 200K · m ─"), (20, "── m ─"), (80, "── my-openai")):
            terminal.resize(columns, 24)
            terminal.wait_for(shown)
        terminal.type("tab")
        terminal.wait_for("audit ›")
        terminal.type("/tokens", "enter")
        say(terminal, "go", "~1 Tokens")
        say(terminal, "/stats", "Overview")
        terminal.type("q")
        go_on.set()
        terminal.wait_for("Done.")
        say(terminal, "/statusline session-total mode", "── 110 Total · audit ──")


def test_the_operator_is_called_unless_a_key_comes_first(product, server):
    log = product.user / "called"
    command = ["sh", "-c", f'echo "$CRYSTAL_EVENT" >> {log}']
    product.configure(
        bell=True,
        operatorNotify={
            "enabled": True,
            "command": command,
            "events": ["approval", "turn"],
            "delaySeconds": 1.5,
        },
    )
    server.script += [call("bash", command="exit"), Say("Done.")]
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        before = terminal.output.count(b"\a")
        terminal.type("y")
        terminal.wait_until(
            lambda: log.exists() and log.read_text() and terminal.output.count(b"\a") > before
        )
        assert log.read_text() == "turn\n"


def test_reports_run_during_a_turn_and_the_activity_names_a_card(product, server):
    product.configure(customStatusLine=True, statusLine=["model", "activity"])
    go_on = held(server, call("bash", command="exit"))
    with open_screen(product, size=(100, 60)) as terminal:
        say(terminal, "go", "Begun.")
        say(terminal, "/approval model ", "Reviewer: off")
        say(terminal, "/compact summary off ", "Show manual summaries: off")
        say(terminal, "/tools builtin show ", "bash_start")
        say(terminal, "/approval model off ", "cannot run during a turn")
        go_on.set()
        terminal.wait_until(lambda: "Awaiting Approval" in terminal.rows[-2])


def test_with_no_editor_the_draft_gets_the_whole_screen(product, server):
    server.script.append(Say("Heard."))
    with open_screen(product, env={"PATH": str(product.workspace)}) as terminal:
        terminal.type("/mo")
        terminal.wait_for("/model")
        terminal.type("escape")
        terminal.wait_for("Ask anything")
        terminal.type("one", "f8")
        terminal.wait_for("Esc Done")
        terminal.type("enter", "two", "up", "!", "f8")
        terminal.wait_until(lambda: "Esc Done" not in terminal.text)
        assert not server.requests
        say(terminal, "", "Heard.")
    assert server.requests[0].said == ["one!\ntwo"]


def test_the_picker_comes_before_the_engine_and_takes_keys_at_once(product):
    for task in ("first", "second"):
        product.run(Say(f"Answer {task}."), task=task)
    probe = "import sys, crystalcode.terminal.screen.app, crystalcode.cli.early_picker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert "crystalcode.engine.store.listing" in loaded.split()
    assert not {"orjson", "crystalcode.engine.config.settings", "crystalcode.engine.agent.session"} & {
        *loaded.split()
    }
    with open_screen(product, "-r", ready="") as terminal:
        terminal.type("first", "enter")
        terminal.wait_for("Answer first.")
    with open_screen(product, "-r", "--model-calls", "x", ready="") as terminal:
        assert terminal.wait_for_exit() == 1 and "--model-calls must be" in terminal.text
