"""Output as a terminal would leave it."""

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.engine.shell.terminal_text import ROWS, TerminalText


def left(*pieces):
    terminal = TerminalText()
    return "".join(map(terminal.feed, pieces)) + terminal.flush()


CASES = {
    "a\tb\r\nc\n": "a\tb\nc\n",
    "\x1b[1;31mred\x1b[0m \x1b(B\x07ok": "red ok",
    " 10%\r 55%\r100%\n": "100%\n",
    "a long frame\r\x1b[Kdone\n": "done\n",
    "a long frame\x1b[2K\x1b[1Gdone\n": "done\n",
    "wait |\b/\b-\bok\n": "wait ok\n",
    "a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n": "a 2\nb 2\n",
    "keep\nx\ny\n\x1b[2F\x1b[Jz\n": "keep\nz\n",
    "frame 1\n\x1b[H\x1b[2Jframe 2\n": "frame 2\n",
    "n: \x1b71\x1b82\n": "n: 2\n",
    "\x1b]0;title\x07\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\ \x1b[?25l\x1b[?2004hend": "link end",
    "\x1b[999999999999B\x1b[999999999999A\x1b[;Hx": "x",
}


@pytest.mark.parametrize("printed", CASES)
def test_wherever_the_stream_is_cut(printed):
    assert {left(printed[:cut], printed[cut:]) for cut in range(len(printed))} == {CASES[printed]}


def test_what_has_scrolled_away_cannot_be_erased():
    lines = "".join(f"{n}\n" for n in range(3 * ROWS))
    assert left(lines) == lines and left(lines, "\x1b[999A\x1b[J").count("\n") > 2 * ROWS


def test_a_reader_goes_on_where_it_left_off():
    terminal = TerminalText()
    pieces = ("(Pdb) ", "p x\r\n1\r\n10%", "", "\r20%", " done\n")
    assert [terminal.feed(piece) + terminal.flush() for piece in pieces] == [
        "(Pdb) ",
        "p x\n1\n10%",
        "",
        "\n20%",
        " done\n",
    ]


@given(
    st.lists(
        st.sampled_from(
            [
                "ab",
                "c",
                "\r",
                "\r\n",
                "\b",
                "\x1b[K",
                "\x1b[1K",
                "\x1b[2K",
                "\x1b[A",
                "\x1b[2C",
                "\x1b[D",
                "\x1b[3G",
                "\x1b[J",
            ]
        ),
        max_size=20,
    )
)
def test_an_emulator_agrees(pieces):
    pyte.Stream(screen := pyte.Screen(80, ROWS)).feed("".join(pieces))

    def trimmed(rows):
        return "\n".join(map(str.rstrip, rows)).rstrip()

    assert trimmed(left(*pieces).split("\n")) == trimmed(screen.display)
