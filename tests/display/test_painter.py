import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from display._emulator import Emulator
from display.paint import text
from display.paint.glyphs import Charset
from display.paint.style import ATTRIBUTES, TRUE_COLOUR, Palette
from display.paint.theme import DEFAULT
from display.screen.pacing import Pacer
from display.screen.painter import Frame, Painter

# Each style with its colours, boldness and reversal in the emulator.
LOOKS = {
    "": ("default", "default", False, False),
    "bold": ("default", "default", True, False),
    "red": ("red", "default", False, False),
    "bold green on blue": ("green", "blue", True, False),
    "reverse": ("default", "default", False, True),
}
BLANK = (" ", LOOKS[""])


class Glass:
    def __init__(self, columns=80, lines=24, encoding="utf-8", glyphs="unicode"):
        self.painter = Painter(Palette(DEFAULT, 16, frozenset(ATTRIBUTES)), Charset(encoding, glyphs))
        self.emulator = Emulator(columns, lines)
        self.emulator.feed(b"left by the shell\x1b[?7l")
        self.encoding = encoding
        self.resize(columns, lines)

    def resize(self, columns, lines):
        self.size = (columns, lines)
        self.emulator.screen.resize(lines, columns)
        self.painter.reset(columns, lines)

    def paint(self, rows, caret=None, budget=None):
        rows = tuple((("", row),) if isinstance(row, str) else row for row in rows)
        data = self.painter.paint(Frame(rows, caret), budget)
        self.emulator.feed(data.decode(self.encoding).encode())
        return data

    def cells(self, y):
        line = self.emulator.screen.buffer[y]
        found = [(c.data, (c.fg, c.bg, c.bold, c.reverse)) for c in (line[x] for x in range(self.size[0]))]
        return [seen(*cell) for cell in found]


def seen(shown, look):
    """A blank has no colour of its own to see."""
    return BLANK if shown == " " and look[1] == "default" and not look[3] else (shown, look)


def expected_cells(row, columns):
    cells = []
    for style, graphemes in row:
        for grapheme in graphemes:
            parts = [grapheme, ""] if grapheme in "中文😀" else [grapheme]
            if len(cells) + len(parts) > columns:
                return cells + [BLANK] * (columns - len(cells))
            cells += [seen(part, LOOKS[style]) for part in parts]
    return cells + [BLANK] * (columns - len(cells))


graphemes = st.lists(st.sampled_from([*"aaab   ─中文😀", "e\u0301", "ก\u0e31"]), max_size=14)
row_specs = st.lists(st.tuples(st.sampled_from(list(LOOKS)), graphemes), max_size=4)
sizes = st.tuples(st.integers(1, 40), st.integers(1, 12))
steps = st.lists(
    st.tuples(
        st.none() | st.none() | sizes,
        st.integers(0, 12),  # Where the frame starts in the pool, so that frames are scrolls of each other.
        st.dictionaries(st.integers(0, 11), row_specs, max_size=3),
        st.none() | st.tuples(st.integers(0, 11), st.integers(0, 39)),
        st.none() | st.integers(0, 60),
    ),
    min_size=1,
    max_size=6,
)
NUMBERED = [[("", [*f"line {n} of the long pool of rows"])] for n in range(24)]


@settings(max_examples=300)
@given(sizes, st.lists(row_specs, max_size=24) | st.just(NUMBERED), steps, st.booleans())
@example((40, 12), NUMBERED, [(None, n, {11: []}, (11, 0), None) for n in (0, 3, 1, 12, 5)], False)
def test_the_emulator_shows_exactly_the_last_frame(size, pool, steps, synchronized):
    glass = Glass(*size)
    glass.painter.synchronized = synchronized
    for new_size, start, changes, caret, budget in steps:
        if new_size:
            glass.resize(*new_size)
        columns, lines = glass.size
        specs = [changes.get(y, [*pool[start:], *[[]] * 12][y]) for y in range(lines)]
        rows = [tuple((style, "".join(parts)) for style, parts in spec) for spec in specs]
        glass.paint(rows, caret, budget)
        assert budget is not None or not glass.painter.behind
    while glass.painter.behind:
        glass.paint(rows, caret, 10)
    assert [glass.cells(y) for y in range(lines)] == [expected_cells(spec, columns) for spec in specs]
    cursor = glass.emulator.screen.cursor
    assert cursor.hidden == (caret is None)
    assert not caret or (cursor.y, cursor.x) == (min(caret[0], lines - 1), min(caret[1], columns - 1))
    assert glass.paint(rows, caret) == b""


def test_r1_a_key_is_one_byte_and_a_scroll_sends_only_the_new_line():
    glass, lines = Glass(), [f"line {n} with a good deal of text after its number" for n in range(40)]
    glass.paint([*lines[:22], "status", "> a"], (23, 3))
    for draft, sent in (("> ab", b"b"), ("> ab ", b" "), ("> ab 中", "中".encode())):
        assert glass.paint([*lines[:22], "status", draft], (23, text.width(draft))) == sent
    for start in (1, 0):
        assert len(glass.paint([*lines[start : start + 22], "status", draft], (23, 7))) < len(lines[0]) + 50


def test_r3_clipping_is_by_cells_and_a_mismeasured_emoji_moves_nothing():
    glass = Glass(5, 3)
    glass.paint(["ab中文", "❤️|x", "next"])  # The emulator gives the heart one cell, and we give it two.
    assert glass.emulator.rows == ["ab中", "❤️ |x", "next"]
    glass.paint(["ab", "👨‍👩‍👧|x", "next"])
    assert glass.emulator.rows[1].endswith("|x") and glass.emulator.rows[2] == "next"


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", "+- + ?? ?? e -"), ("koi8-r", "+- + ?? да e -")])
def test_r5_what_the_encoding_lacks_gets_a_stand_in_of_equal_width(encoding, shown):
    glass = Glass(encoding=encoding, glyphs="ascii")
    glass.paint(["╭─ ✓ 中 да é —"])
    assert glass.emulator.rows[0] == shown


@given(st.text(st.characters(max_codepoint=0xA5) | st.sampled_from("\u202e\ud800\u0301中"), max_size=12))
def test_r10_no_control_in_a_row_reaches_the_terminal(hostile):
    glass = Glass()
    glass.paint([], (0, 0))
    sent = glass.paint([f"a{hostile}"]).decode()
    assert not set(sent) & {
        *map(chr, [*range(8), *range(14, 27), *range(28, 32), *range(127, 160)]),
        "\u202e",
    }
    assert glass.emulator.rows[0].startswith("a") and not any(glass.emulator.rows[1:])


@pytest.mark.parametrize(
    ("look", "colours", "codes"),
    [
        ("#5fafff on 52", TRUE_COLOUR, ("38;2;95;175;255", "48;5;52")),
        ("#5fafff on 52", 256, ("38;5;75", "48;5;52")),
        ("#5fafff on 52", 16, ("34", "41")),
        ("bright-red", 16, ("91", "")),
        ("bright-red", 8, ("31", "")),
        ("#ff8080 on #400000", 8, ("30", "41")),
        ("#5fafff on 52", 0, ("", "")),
    ],
)
def test_colours_fall_back_and_stay_distinct_from_their_background(look, colours, codes):
    assert Palette({}, colours, frozenset())[look][1:3] == codes


def test_the_pacer_tells_a_slow_link_from_a_distant_one():
    def window(round_trip, bytes_per_second):
        pacer, now = Pacer(), 0.0
        for size in (4, 2000, 2000):
            pacer.sent(size, now)
            now += round_trip + size / bytes_per_second
            pacer.answered(now)
        return pacer.room(now)

    assert window(0.001, 960) < 200 and window(0.3, 10**6) > 20_000
    silent = Pacer()
    silent.sent(4, 0)
    assert silent.room(1) is None
