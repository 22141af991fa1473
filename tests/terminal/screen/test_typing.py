"""What is typed, pasted and dropped, through a terminal."""

import os
import sys

import pytest

from crystalcode.terminal.plain import console
from tests.support.dialects import Say, call
from tests.support.product import ROOT
from tests.support.screen import KEYS_SHOWN, draft_is, held, idle, open_screen, say

WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"


def last_row_is(terminal, text):
    terminal.wait_until(lambda: terminal.rows[-1] == text)


def test_an_unmarked_paste_arrives_whole_and_enter_sends_it(product, server):
    product.define_model(contextWindow=1_000_000)
    server.script.append(Say("Got it."))
    text = f"a line,\t中文 {WALES}\n" * 10_000 + "end"
    with open_screen(product) as terminal:
        terminal.send(f"{text}\r")
        terminal.wait_for("Got it.")
    assert server.requests[0].said == [text]


def test_vim_keys(product, server):
    server.script.append(Say("Heard."))
    with open_screen(product) as terminal:
        say(terminal, "/vim", "INSERT Work ›")
        terminal.type("one two three", "escape")
        last_row_is(terminal, "NORMAL Work › one two three")
        terminal.type("escape")
        terminal.watch(0.3)
        terminal.send("0dwA four\x1bbcwfive\x1b0~")
        last_row_is(terminal, "NORMAL Work › Two three five")
        say(terminal, "", "Heard.")
        last_row_is(terminal, "INSERT Work ›")
        terminal.send("\x1bk")
        last_row_is(terminal, "NORMAL Work › Two three five")
        terminal.resize(20, 5)
        terminal.wait_for("N Work ›")
    assert server.requests[0].said == ["Two three five"]
    with open_screen(product) as terminal:
        terminal.wait_for("INSERT Work ›")
        terminal.send("\x1b/vim off\r")
        terminal.wait_until(lambda: terminal.rows[-1].startswith("Work ›"))


def test_neither_vim_nor_the_file_of_bindings_is_loaded_unasked(product):
    main = "from crystalcode.cli.main import main; import sys, os; sys.argv[1:] = []"
    watch = "sys.addaudithook(lambda e, a: e == 'import' and os.write(log, f'{a[0]}\\n'.encode()))"
    code = f"{main}; log = os.open('imports', os.O_CREAT | os.O_WRONLY | os.O_APPEND); {watch}; main()"
    with open_screen(product, command=[sys.executable, "-c", code]) as terminal:
        terminal.type("abc")
        draft_is(terminal, "abc")
    loaded = (product.workspace / "imports").read_text()
    assert "screen.keymap\n" in loaded and "vim" not in loaded and "keymap_file" not in loaded


def test_the_frozen_bindings_hold_but_not_on_a_card(product, server):
    (product.home / "keys.json").write_bytes((ROOT / "fixtures/keys-1.json").read_bytes())
    server.script += [call("bash", command="touch made"), Say("Done.")]
    with open_screen(product, size=(100, 140)) as terminal:
        terminal.type("?")
        terminal.wait_for("Alt+Enter, Ctrl+Enter")
        assert "Suspend" not in terminal.text
        terminal.type("a", "enter", "b/c", "ctrl+w", "alt+enter")
        terminal.wait_for(KEYS_SHOWN)
        say(terminal, "", "Done.")
        idle(terminal)
        terminal.send("\x1b[21~")
        terminal.wait_for("Press F10 again")
        terminal.send("\x1b[21~")
        assert terminal.wait_for_exit() == 0
    assert server.requests[0].said == ["a\nb/"] and (product.workspace / "made").exists()


def test_a_wrong_binding_is_shown(product):
    (product.home / "keys.json").write_text('{"bindings": {"send": []}}')
    with open_screen(product, size=(250, 24)) as terminal:
        terminal.wait_for("keys.json, line 1: bindings.send leaves")
        say(terminal, "/mouse off", "Mouse: off")


def test_a_path_is_completed_from_some_of_its_letters(product, server):
    product.write("src/screen/key_router.py", "")
    server.script.append(Say("Heard."))
    with open_screen(product) as terminal:
        terminal.type("@kyrt")
        terminal.wait_for("› src/screen/key_router.py")
        terminal.type("enter")
        draft_is(terminal, "@src/screen/key_router.py")
        terminal.type("ctrl+u", "ask @cent")
        terminal.wait_for("› src/screen/key_router.py")
        say(terminal, "", "Heard.")
    assert server.requests[0].said == ["ask @cent"]


@pytest.mark.parametrize("message", ["/tmp is full", "/etc/hosts is wrong", r"C:\my\ files\.x"])
def test_a_message_may_start_with_a_path(product, server, message):
    server.script.append(Say("Heard."))
    with open_screen(product) as terminal:
        say(terminal, message, "Heard.")
    assert server.requests[0].said == [message]


def test_a_command_that_fails_returns_to_the_draft(product, server):
    go_on = held(server, Say("Over."))
    with open_screen(product) as terminal:
        say(terminal, "/mous off", "Is /mouse meant?")
        draft_is(terminal, "/mous off")
        terminal.type(*["left"] * 4, "e")
        say(terminal, "", "Mouse: off")
        terminal.type("/cd nowhere", "enter")
        terminal.wait_until(lambda: terminal.text.count("nowhere") > 1)
        draft_is(terminal, "/cd nowhere")
        say(terminal, "go", "Begun.")  # Fresh text takes its place.
        say(terminal, "/compact full", "cannot run during a turn")
        draft_is(terminal, "/compact full")
        go_on.set()
        terminal.wait_for("Over.")
    assert [request.said for request in server.requests] == [["go"]]


def test_a_folder_can_be_dropped_on_a_command(product):
    product.write("my folder/f", "")
    with open_screen(product, size=(250, 24)) as terminal:
        terminal.type("/access add ")
        terminal.paste(f"{(product.workspace / 'my folder').as_uri()} ")
        say(terminal, "read", f"{product.workspace}/my folder")


@pytest.mark.parametrize(
    ("platform", "answer", "limit"), [("darwin", 1024, 1023), ("linux", 255, 4095), ("linux", -1, 4095)]
)
def test_the_limit_of_a_plain_line_is_the_systems(monkeypatch, platform, answer, limit):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(os, "fpathconf", lambda descriptor, name: answer)
    assert console._line_limit(0) == limit
