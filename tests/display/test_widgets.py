import pytest
from hypothesis import given
from hypothesis import strategies as st

from display.composer.picker import Item, Picker
from display.paint import markdown, rows, text
from display.paint.diff import Diff
from display.paint.glyphs import Charset
from display.paint.stream import MarkdownStream
from display.paint.table import Table
from display.paint.widgets import Text
from display.screen.capabilities import detect
from display.transcript.lines import as_text
from display.transcript.log import Log
from display.transcript.viewport import Viewport

SOURCE = """# Title
Some **bold**, `code` and a [link](http://a.test) <b>as is</b>.

1. one that wraps around the edge of it
   - nested
1. two

   ```python
   def f():
       return "s"
   ```

> quoted

| a | long head |
|---|--:|
| 中文 | 1 |
"""
SHOWN = """Title
Some bold, code and a link
(http://a.test) <b>as is</b>.

1. one that wraps around the
   edge of it
   • nested
2. two

     def f():
         return "s"

│ quoted

a     long head
────  ─────────
中文          1
"""


def stacked(widgets, columns):
    return [row for widget in widgets for row in widget.rows(columns)]


def shown(widgets, columns):
    return as_text(widgets, columns, Charset("utf-8", "unicode"))


def test_markdown_and_its_styles():
    stream = MarkdownStream(SOURCE)
    assert shown(stream.widgets, 30) == SHOWN
    runs = {run for row in stacked(stream.widgets, 80) for run in row}
    assert {
        ("bold", "bold"),
        ("code", "code"),
        ("link @http://a.test", "link"),
        ("keyword", "return"),
    } <= runs


PIECES = [
    "\n",
    "\n\n",
    "```",
    "py",
    "- ",
    "1. ",
    "> ",
    "# ",
    "  ",
    "**",
    "`",
    "|a|b|\n|-|-|\n",
    "word ",
    "中",
    "\t",
]
PIECES += ["\x1b[2J", "&#x202e;", "[x](y)", "\r\n", ">" * 30, "e\u0301", "x" * 50]
sources = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@given(sources, st.integers(1, 9), st.integers(2, 40))
def test_a_stream_ends_as_the_whole_text_would_and_always_fits(source, step, columns):
    stream = MarkdownStream()
    for at in range(0, len(source), step):
        stream.feed(source[at : at + step])
        for row in stacked(stream.widgets, columns):
            assert rows.width(row) <= columns and rows.plain(row).isprintable()
    stream.finish()
    assert shown(stream.widgets, columns) == shown(MarkdownStream(source).widgets, columns)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("1. ```sh\n   ls\n   ```\n2. next **b**", "1.\n\n     ls\n\n2. next b\n"),
        ("a|b\n-|-\n`x | y`|z|more", "a      b\n─────  ──────\nx | y  z|more\n"),
        ("__init__.py 2*3*4 src/*.py lib/*.py *it*", "__init__.py 2*3*4 src/*.py lib/*.py it\n"),
        ("- item\n\n      code *a*", "• item\n\n    code *a*\n"),
        ("## A\n1. x\n## B\n1. y", "A\n1. x\nB\n1. y\n"),
        ("> a\n>\n> b", "│ a\n│\n│ b\n"),
        ("a|b\n-|-\n" + "1|2\n" * 38, "a  b\n─  ─\n" + "1  2\n" * 38),
    ],
    ids=range(7),
)
def test_markdown_as_models_write_it_loses_nothing(source, result):
    assert shown(MarkdownStream(source).widgets, 60) == result


def test_open_markers_do_not_flash_while_streaming():
    stream = MarkdownStream()
    for character in "a **b** `c`\n```sh\nls\n```\n":
        stream.feed(character)
        assert not set(shown(stream.widgets, 40)) & set("*`")


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        ("", "para\n\n"),
        ("", "line\n"),
        ("", "word "),
        ("", "- item\n"),
        ("```py\n", "x = 1\n"),
        ("a|b\n-|-\n", "1|2\n"),
    ],
)
def test_what_is_rendered_again_while_streaming_does_not_grow(head, unit):
    stream, seen, fresh = MarkdownStream(), set(), 0
    stream.feed(head)
    for _ in range(3000):
        stream.feed(unit)
        new = set(stream.widgets[-4:]) - seen
        seen |= new
        fresh = max(fresh, sum(len(widget.source) for widget in new))
    assert fresh < 4100
    assert "".join(widget.source for widget in stream.widgets).count(unit.strip()) == 3000


def test_a_string_over_many_lines_keeps_its_colour():
    stream = MarkdownStream('```python\n"""\n' + "if and or\n" * 20 + '"""\n```')
    assert {style for row in stacked(stream.widgets, 40) for style, piece in row if piece.strip()} == {
        "string"
    }


@given(st.text("ab 中\u0301😀", max_size=60), st.integers(2, 12), st.booleans())
def test_wrapping_loses_nothing_but_spaces_and_fits(line, columns, words):
    wrapped = [rows.plain(row) for row in rows.wrap([("", line)], columns, words)]
    assert "".join(wrapped).replace(" ", "") == line.replace(" ", "")
    assert max(map(text.width, wrapped)) <= columns


def test_a_table_wraps_and_then_becomes_records():
    table = Table.of(("Name", "Meaning"), [("alpha", "a rather long explanation")])
    assert (
        shown([table], 22)
        == "Name   Meaning\n─────  ───────────────\nalpha  a rather long\n       explanation\n"
    )
    assert shown([table], 12).startswith("Name: alpha\nMeaning: a\n")


def test_a_diff_counts_lines_that_look_like_headers():
    diff = Diff(
        "--- a\n+++ b\n@@ -9,2 +9,2 @@\n same\n--- old\n+++ new\n--- /dev/null\n+++ c\n@@ -0,0 +1,1 @@\n+x"
    )
    assert (diff.added, diff.removed) == (2, 1)
    assert shown(diff.widgets(), 40) == "a → b\n 9   same\n10 - -- old\n10 + ++ new\nc (new)\n 1 + x\n"


def viewport(count):
    log = Log()
    for n in range(count):
        log.add(lambda n=n: MarkdownStream(f"entry {n} " + "word " * 20).widgets)
    return Viewport(log)


def visible(view, columns=40, height=6):
    return [rows.plain(row) for row in view.rows(columns, height)]


def test_r2_the_reading_position_survives_resizes_and_new_entries():
    view = viewport(50)
    last = visible(view, 120)
    view.scroll(-20)
    before = visible(view, 120)
    assert before[0].startswith("entry 24 ")
    assert visible(view, 20)[0].startswith("entry 24 ") and visible(view, 1)[0] == "e"
    view.log.add(lambda: [Text(("", "news"))])
    assert visible(view, 120) == before
    view.scroll(1000)
    assert view.following and visible(view, 120) == [*last[1:], "news"]
    view.scroll(-1000)
    assert visible(view)[0].startswith("entry 0 ")


def test_only_what_is_in_view_is_ever_parsed(monkeypatch):
    parsed, rows_of = [], markdown.Markdown.rows
    monkeypatch.setattr(markdown.Markdown, "rows", lambda self, n: parsed.append(self) or rows_of(self, n))
    view = viewport(100_000)
    for columns in (40, 41, 41):
        visible(view, columns)
        view.scroll(-3)
    assert len(parsed) < 15


def test_search_steps_through_matches_both_ways():
    view = viewport(30)
    visible(view)
    found = []
    for older, again in ((True, False), (True, True), (True, True), (False, True)):
        assert view.find("ENTRY 1", older, again)
        found.append(visible(view)[2].split()[1])
    assert found == ["19", "18", "17", "18"] and ("match", "entry 1") in view.rows(40, 6)[2]
    assert not view.find("absent")


@pytest.mark.parametrize(
    ("environment", "wanted"),
    [
        (
            "TERM=xterm-256color LANG=en_US.UTF-8",
            {"colours": 256, "glyphs": "unicode", "alternate_screen": True},
        ),
        ("TERM=xterm COLORTERM=truecolor COLORFGBG=0;15", {"colours": 1 << 24, "background": "light"}),
        ("TERM=screen COLORTERM=truecolor", {"colours": 8, "glyphs": "ascii", "encoding": "utf-8"}),
        ("TERM=linux COLORTERM=truecolor LANG=C.utf8", {"colours": 8, "glyphs": "basic", "xterm": False}),
        ("TERM=vt100 LANG=C.UTF-8 LC_ALL=C", {"colours": 0, "encoding": "ascii", "alternate_screen": False}),
        ("TERM=xterm NO_COLOR=1 LANG=ru_RU.KOI8-R", {"colours": 0, "encoding": "koi8-r", "glyphs": "ascii"}),
        ("TERM=vt100 MY_COLORS=256 MY_ALT_SCREEN=On", {"colours": 256, "alternate_screen": True}),
    ],
)
def test_capabilities(environment, wanted):
    found = detect(dict(pair.split("=") for pair in environment.split()), "MY_")
    assert wanted.items() <= found._asdict().items()


def test_a_picker_highlights_the_item_that_is_named_exactly():
    picker = Picker([Item("model-5-6"), Item("* Model-5", "the present one"), Item("model-50")])
    picker.filter("model-5")
    assert (list(picker.shown), picker.chosen) == ([0, 1, 2], 1)
    picker.filter("model")
    assert picker.chosen == 0
