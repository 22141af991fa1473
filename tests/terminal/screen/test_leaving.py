"""However the process ends or steps aside, the terminal is as it was."""

import os
import shlex
import shutil
import signal
import sys
import time

import pytest

from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL, is_running, wait_until
from tests.support.screen import draft_is, open_screen, say

STUBBORN = call("bash", command="trap '' TERM HUP; echo $$ > p; mv p pid; echo started; sleep 600")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, None])
def test_r9_s5_a_signal_or_a_dropped_link_saves_and_stops_the_children(product, server, number):
    server.script.append(STUBBORN)
    with open_screen(product, "--approval", "full") as terminal:
        terminal.send("\x1b[?0u")
        say(terminal, "go", "│ started")
        terminal.type("unsent")
        draft_is(terminal, "unsent")
        if number:
            os.kill(terminal.pid, number)
        else:
            terminal.hang_up()
        assert terminal.wait_for_exit(5) == 0
        if number:
            assert terminal.restored and "Session saved" in terminal.text
            assert terminal.output.count(b"\x1b[>5u") == terminal.output.count(b"\x1b[<u") == 1
    assert not is_running(int((product.workspace / "pid").read_text()))
    assert "Interrupted before it finished" in next((product.home / "sessions").iterdir()).read_text()
    assert "unsent" in (product.home / "prompt-history.jsonl").read_text()


def test_s5_a_dead_terminal_without_a_signal_does_not_make_it_spin(product):
    with open_screen(product, command=["sh", "-c", f"trap '' HUP; exec {shlex.quote(CRYSTAL)}"]) as terminal:
        terminal.hang_up()
        assert terminal.wait_for_exit(5) == 0


def test_r9_a_fault_of_our_own(product, server):
    server.script.append(Say("Saved."))
    fault = "from display.composer.draft import Draft; Draft.before = None"
    command = [sys.executable, "-c", f"{fault}; from crystalcode.cli.main import main; main()"]
    with open_screen(product, command=command) as terminal:
        say(terminal, "go", "Saved.")
        terminal.type("a", "backspace")
        assert terminal.wait_for_exit() == 1 and terminal.restored
        assert "Internal error" in terminal.text and "Session saved" in terminal.text


def test_r9_the_editor_gets_the_terminal_as_it_was(product):
    editor = product.write(
        "editor", '#!/bin/sh\necho "Editing: $(cat "$1")"; read more; echo " $more" >> "$1"\n'
    )
    editor.chmod(0o755)
    with open_screen(product, env={"EDITOR": str(editor)}) as terminal:
        terminal.type("draft", "f8")
        terminal.wait_for("Editing: draft")
        assert terminal.restored
        terminal.type("and more", "enter")
        draft_is(terminal, "draft and more")
        terminal.type("f8")
        terminal.wait_for("Editing: draft and more")
        terminal.type("ctrl+c")
        terminal.wait_for("the draft is unchanged")
        assert terminal.rows[-1] == "Work › draft and more"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs a shell with job control")
def test_r9_suspend_background_and_foreground(product, server):
    server.script += [
        call("bash", command="echo on; until [ -e go ]; do sleep 0.05; done"),
        Say("Finished meanwhile."),
    ]
    shell = ["bash", "--norc", "--noediting", "-i"]
    with open_screen(
        product, command=shell, env={"PS1": "shell> ", "EDITOR": "sh -c 'echo in editor; read x'"}, ready=""
    ) as terminal:
        say(terminal, f"{shlex.quote(CRYSTAL)} --approval full", "── Full")
        say(terminal, "go", "│ on")
        terminal.type("ctrl+z")
        terminal.wait_for("Stopped")
        assert terminal.restored
        before = len(terminal.output)
        say(terminal, "bg; touch go", "&")
        wait_until(lambda: len(server.requests) == 2)
        terminal.watch(0.5)
        assert terminal.restored and b"\x1b" not in terminal.output[before:]
        say(terminal, "fg", "Finished meanwhile.")
        terminal.type("f8")
        terminal.wait_for("in editor")
        terminal.type("ctrl+z")
        terminal.wait_until(lambda: terminal.text.count("Stopped") == 2)
        terminal.type("fg", "enter", "enter")
        terminal.wait_for("Work ›")
        say(terminal, "/quit", "Session saved")
        assert terminal.restored


@pytest.mark.parametrize("milliseconds", [0, 1, 2, 3, 5, 8, 13])
def test_sigterm_around_the_fork_that_follows_the_first_frame(product, milliseconds):
    with open_screen(product, ready="") as terminal:
        terminal.wait_until(lambda: b"? help" in terminal.output)
        time.sleep(milliseconds / 1000)
        os.kill(terminal.pid, signal.SIGTERM)
        assert terminal.wait_for_exit() == 0 and terminal.restored
