"""`crystal "fix the build"`."""

import re
import sys

import pytest

from crystalcode.base.errors import UserError
from crystalcode.cli.parse import parse
from tests.support.attaching import await_record
from tests.support.dialects import Say
from tests.support.screen import open_screen


@pytest.mark.parametrize(
    "argv, command, message",
    [
        (["fix the build"], "", "fix the build"),
        (["hello", "--plan"], "", "hello"),
        (["--", "run"], "", "run"),
        (["--resume", "--", "-x marks"], "", "-x marks"),
        (["/model"], "", "/model"),
        (["!run"], "", "!run"),
        (["run it"], "", "run it"),
        (["space", "rnu"], "space", "rnu"),
    ],
)
def test_what_is_a_message(argv, command, message):
    parsed = parse(argv)
    assert (parsed.command, parsed.values["<message>"]) == (command, message)


@pytest.mark.parametrize(
    "argv, problem",
    [
        (["Atach"], "Did you mean attach? To send it as a message: crystal -- Atach"),
        (["rnu", "fix it"], "Did you mean run?"),
        (["help"], "Did you mean --help?"),
        (["."], "use --workspace ."),
        (["fix", "the", "build"], "Put it in quotes"),
        (["--", "fix", "it"], "Put it in quotes"),
    ],
)
def test_what_is_not(argv, problem):
    with pytest.raises(UserError, match=re.escape(problem)):
        parse(argv)


@pytest.mark.parametrize("answer", ["y", "n"])
def test_it_waits_behind_the_trust_card(product, server, answer):
    product.save("trusted.json", {})
    server.script.append(Say("Mended."))
    with open_screen(product, "fix \x1b[1mthe\u2063 build", ready="") as terminal:
        terminal.wait_for("Y Trust")
        terminal.wait_until(lambda: b"\x1b]2;waiting: " in terminal.output)
        assert not server.requests
        terminal.type(answer)
        if answer == "n":
            assert terminal.wait_for_exit() == 4 and "Not sent: fix the build" in terminal.text
            assert not server.requests
            return
        terminal.wait_for("Mended.")
        assert '"fix the build"' in server.requests[0].text
        assert '"fix the build"' in (product.home / "prompt-history.jsonl").read_text()
        if sys.platform == "linux":
            await_record(product, activity="idle")
            listed = product.command("attach", "--list")
            assert listed.code == 0 and re.search("done, on a terminal +fix the build", listed.out)


def test_it_goes_on_with_a_saved_session_and_may_be_a_command(product, server):
    session = product.run(Say("One."), task="KIWI").records[-1]["sessionID"]
    server.script.append(Say("Two."))
    with open_screen(product, "--resume", session, "and then") as terminal:
        terminal.wait_for("Two.")
    assert re.search("KIWI.*and then", server.requests[-1].text, re.S)
    outcome = product.command("--plain", "/plan", stdin="/cd\n")
    assert re.search(r"Work> /plan\nMode: Plan\n.*Plan> /cd", outcome.out, re.S) and len(server.requests) == 2


def test_line_by_line_it_is_handed_back_or_refused_with_a_pipe(product, server):
    failed = product.command("--plain", "-p", "nope", "fix the build")
    assert failed.code == 1 and failed.err.endswith("\nNot sent: fix the build\n")
    piped = product.command("explain this", stdin="!touch x\n")
    assert piped.code == 1 and "crystal run" in piped.err
    assert not (server.requests or (product.workspace / "x").exists())
