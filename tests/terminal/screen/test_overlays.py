"""Overlays under text that is long, or made to hide something."""

import pytest

from crystalcode.conversation import ToolCall
from crystalcode.engine.contract.operator import Offer, Proposal
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.terminal.screen.overlays.approval import Approval
from crystalcode.terminal.screen.overlays.panels import Aside
from display.input.events import Key
from display.paint import rows
from display.paint.stream import MarkdownStream
from tests.support.dialects import call
from tests.support.screen import KEYS_SHOWN, open_screen, say


def shown(overlay):
    made, _ = overlay.draw(60, 20)
    return "\n".join(map(rows.plain, made))


@pytest.mark.parametrize("blank", [" ", "\xa0", "\u3000"], ids=["space", "no-break", "ideographic"])
def test_no_kind_of_blank_pushes_the_end_of_a_command_out_of_sight(product, server, blank):
    padding = f"\n{blank}" * 100 + "\ntouch b" + blank * 3000
    server.script.append(call("bash", command=f"touch a{padding}; touch c"))
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert "[100 blank lines]" in terminal.text and "touch b [3000 blanks] ; touch c" in terminal.text


def test_each_line_of_a_side_answer_is_read_once(monkeypatch):
    taken, take = [], MarkdownStream._take
    monkeypatch.setattr(MarkdownStream, "_take", lambda self, line: (taken.append(line), take(self, line)))
    panel = Aside([], "Why?")
    assert "…" in shown(panel)
    for number in range(200):
        panel.hear(f"Reason {number}.\n")
    assert len(taken) == 200 and "Reason 0." in shown(panel)


def test_a_side_answer_may_end_after_the_list_was_cleared():
    exchanges = []
    panel = Aside(exchanges, "Why?")
    exchanges.append(("Why?", "Because."))
    panel.handle(Key("x"))
    panel.end("")
    assert exchanges == [] and "Because." not in shown(panel)


@pytest.mark.parametrize("presses", [0, 1])
def test_the_key_for_more_never_has_a_row_to_itself(presses):
    assessment = Assessment(Risk.WRITE, Authority.WORKSPACE, "Runs a command", sandbox="off", prefix="make")
    offer = Offer("sandbox", "Sandbox on: edits and commands run unasked", "Sandbox, stop asking")
    card = Approval(Proposal(ToolCall("1", "bash", "{}"), "make test", assessment, "", offer=offer), True)
    card.armed = True
    if presses:
        card.handle(Key("?"))
    for columns in range(40, 160):
        (row,) = [text for text in map(rows.plain, card.draw(columns, 20)[0]) if "? " in text]
        assert "R " in row, columns
