"""The window's title, and the same name and state in `crystal attach`."""

import re
import sys
from itertools import pairwise

import pytest

from tests.support.attaching import await_record, none_left
from tests.support.dialects import Say, call
from tests.support.screen import KEYS_SHOWN, draft_is, held, open_screen, say


def titles(terminal):
    return [title.decode() for title in re.findall(rb"\x1b\]2;([^\x07]*)\x07", terminal.output)]


def await_title(terminal, title):
    terminal.wait_until(lambda: titles(terminal)[-1:] == [title])


def test_the_title_follows_the_session_and_is_put_back(product, server):
    go_on = held(server, call("bash", command="touch x"), Say("Left alone."))
    with open_screen(product) as terminal:
        assert titles(terminal) == ["Crystal Code"]
        say(terminal, "mend the till", "Begun.")
        await_title(terminal, "working: mend the till - Crystal Code")
        go_on.set()
        await_title(terminal, "waiting: mend the till - Crystal Code")
        terminal.wait_for(KEYS_SHOWN)
        terminal.type("n")
        await_title(terminal, "done: mend the till - Crystal Code")
        sent = titles(terminal)
        terminal.type("abc", "left", "ctrl+l", "ctrl+e", "d")
        draft_is(terminal, "abcd")
        assert titles(terminal) == sent and all(a != b for a, b in pairwise(sent))
        terminal.type("ctrl+u", "/clear", "enter")
        await_title(terminal, "Crystal Code")
        terminal.type("/quit", "enter")
        assert terminal.wait_for_exit() == 0 and titles(terminal)[-1] == ""
        assert terminal.output.count(b"\x1b[22;0t") == terminal.output.count(b"\x1b[23;0t") == 1


@pytest.mark.parametrize("env, shown", [({}, "café"), ({"LANG": "C", "CRYSTAL_ENCODING": "ascii"}, "cafe")])
def test_a_name_stays_text(product, env, shown):
    task = "café\x07\x1b]0;x\x1b\\\x9c\u202e\n" + "long " * 40
    session = product.run(Say("Done."), task=task).records[-1]["sessionID"]
    with open_screen(product, "--resume", session, env=env) as terminal:
        await_title(terminal, f"done: {(shown + ' long' * 9)[:47]}... - Crystal Code")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can detach")
def test_the_record_keeps_up_while_detached_and_the_next_terminal_gets_the_title(product, server):
    go_on = held(server, call("bash", command="touch x"))
    with none_left(product):
        with open_screen(product) as terminal:
            say(terminal, "mend the till", "Begun.")
            await_record(product, title="mend the till", activity="working", attached=True)
            say(terminal, "/detach", "come back with")
            assert terminal.wait_for_exit() == 0 and titles(terminal)[-1] == ""
        go_on.set()
        await_record(product, title="mend the till", activity="waiting", attached=False)
        assert re.search("waiting, detached +mend the till", product.command("attach").err)
        with open_screen(product, "attach", ready="") as terminal:
            await_title(terminal, "waiting: mend the till - Crystal Code")
            await_record(product, attached=True)
