"""The whole program on terminals that differ, and its way to the clipboard."""

import os
import sys

import pytest

from crystalcode.base.errors import UserError
from crystalcode.terminal.attach import variables
from crystalcode.terminal.screen import clipboard
from display.screen import capabilities
from display.screen.clipboard import MAX_BYTES
from tests.support.attaching import none_left
from tests.support.dialects import Say
from tests.support.screen import idle, open_screen, say

RUSSIAN = "Съешь же ещё этих мягких французских булок да выпей чаю"


def words(terminal):
    return " ".join(terminal.text.split())


@pytest.mark.parametrize("told", [False, True])
def test_wide_ambiguous_characters_are_measured_or_told(product, server, told):
    server.script.append(Say(f"{RUSSIAN} END"))
    env = {"CRYSTAL_AMBIGUOUS_WIDTH": "2"} if told else {}
    with open_screen(product, env=env, size=(60, 20), ambiguous_width=2, answers=not told) as terminal:
        say(terminal, "go", "END")
        terminal.type("да")
        terminal.wait_for("Work › да")
        assert RUSSIAN in words(terminal) and "─" not in terminal.text
        assert terminal.cursor == (19, len("Work > ") + 4)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can detach")
def test_attach_measures_the_new_terminal(product, server):
    server.script.append(Say(f"{RUSSIAN} END"))
    with none_left(product), open_screen(product, size=(70, 20)) as first:
        say(first, "go", "END")
        idle(first)
        with open_screen(product, "attach", size=(70, 20), ambiguous_width=2) as second:
            second.wait_until(lambda: f"{RUSSIAN} END" in words(second))
            assert first.wait_for_exit() == 0 and first.restored and b"\x1b[>4m" in first.output
            with open_screen(product, "attach", size=(70, 20)) as third:
                third.wait_for(f"{RUSSIAN} END")
                assert "──" in third.text


def test_attach_passes_the_encoding_on(monkeypatch):
    monkeypatch.setattr(os, "environ", {"LANG": "sr_RS@latin"})
    monkeypatch.setattr(capabilities, "_codeset", lambda name: "UTF-8")
    assert variables.own()["LC_ALL"] == "sr_RS.UTF-8@latin"


@pytest.mark.parametrize(("state", "undone"), [(1, 0), (2, 1)])
def test_key_modes_are_undone_but_for_one_that_the_terminal_had(product, state, undone):
    with open_screen(product) as terminal:
        terminal.send(f"\x1b[?1036;{state}$y")
        terminal.type("/quit", "enter")
        assert terminal.wait_for_exit() == 0
        sent = [terminal.output.count(b"\x1b[" + mode) for mode in (b">4;1m", b">4m", b"?1036h", b"?1036l")]
        assert sent == [1, 1, 1, undone]


def test_a_link_in_a_reply_can_be_clicked(product, server):
    server.script.append(Say("See https://a.test/x. END"))
    with open_screen(product) as terminal:
        say(terminal, "go", "END")
        y, row = next((y, row) for y, row in enumerate(terminal.rows) if "END" in row)
        assert "".join(c for x, c in enumerate(row) if terminal.link(y, x)) == "https://a.test/x"


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    """A machine on which wl-copy fails, and xsel writes to a file."""
    for name, body in {"wl-copy": "exit 1", "xsel": f"/bin/cat > '{tmp_path}/copied'"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return {"PATH": str(tmp_path), "WAYLAND_DISPLAY": "none", "DISPLAY": "none"}


def test_copy_uses_the_first_local_program_that_works_and_the_terminal_too(desktop, tmp_path):
    sent = []
    assert clipboard.copy("é\nb", desktop, sent.append) == "Copied 2 lines with xsel."
    assert (tmp_path / "copied").read_bytes() == "é\nb".encode() and len(sent) == 1
    assert clipboard.copy("x" * (MAX_BYTES + 1), desktop, sent.append) == "Copied 1 line with xsel."


def test_copy_claims_no_more_than_it_did(desktop, tmp_path):
    sent = []
    assert clipboard.copy("a", desktop | {"SSH_TTY": "x"}, sent.append).startswith("Sent 1 line")
    assert clipboard.copy("a", desktop | {"DISPLAY": ""}, sent.append).startswith("wl-copy failed. Sent")
    with pytest.raises(UserError, match="no clipboard requests"):
        clipboard.copy("a", desktop | {"SSH_CONNECTION": "x"}, None)
    assert len(sent) == 2 and not (tmp_path / "copied").exists()
