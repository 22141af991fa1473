"""What differs between terminals: widths, keys, stand-ins, links, titles and locales."""

import locale
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from display._emulator import Emulator
from display.input.decoder import Decoder
from display.input.events import Key
from display.paint import rows, text
from display.paint.glyphs import STAND_INS, Charset
from display.paint.style import ATTRIBUTES, Palette, link_of
from display.screen.capabilities import detect
from display.screen.modes import Modes
from display.screen.painter import Frame, Painter

URL = "https://a.test/"


def tags(word):
    return "".join(chr(0xE0000 + ord(letter)) for letter in word)


def capabilities(environment):
    return detect({"LANG": "C.UTF-8"} | dict(pair.split("=") for pair in environment.split()), "MY_")


def glass(links=True, wide=False, columns=30):
    charset = Charset("utf-8", "unicode", wide)
    painter, emulator = Painter(Palette({}, 16, frozenset(ATTRIBUTES), links), charset), Emulator(columns, 3)
    painter.reset(columns, 3)
    emulator.screen.ambiguous_width = 2 if wide else 1
    emulator.feed(b"\x1b[?7l")

    def paint(*made):
        emulator.feed(data := painter.paint(Frame(made)))
        return data

    return paint, emulator


@pytest.mark.parametrize(
    ("sent", "name"),
    [
        ("1089::99;5u", "ctrl+c"),  # Russian.
        ("968::99;69u", "ctrl+c"),  # Greek, with Caps Lock.
        ("1080::98;3u", "alt+b"),
        ("1080:1048:98;4u", "alt+B"),
        ("39::119;5u", "ctrl+w"),  # Hebrew.
        ("46::47;5u", "ctrl+/"),
        ("99::105;5u", "ctrl+c"),  # Dvorak.
        ("59::122;5u", "ctrl+;"),
        ("1089::99u", "с"),
        ("44:60;4u", "alt+<"),
        ("45:95;6u", "ctrl+shift+-"),
        ("27;6;95~", "ctrl+_"),
        ("27;6;65~", "ctrl+shift+a"),
        ("27;5;45~", "ctrl+-"),
        ("27;2;32~", " "),
        ("27;5;13~", "ctrl+enter"),
    ],
)
def test_keys_on_any_layout(sent, name):
    assert Decoder().feed(f"\x1b[{sent}".encode()) == [Key(name)]


@pytest.mark.parametrize(
    ("word", "cells"),
    [("မား", 3), ("ကြောင်း", 6), ("स्त्री", 4), ("น้ำ", 2), ("☝🏽", 2), ("⛹🏿", 2), ("👍🏻", 2)],
)
def test_a_syllable_or_an_emoji_is_measured_and_written_whole(word, cells):
    paint, emulator = glass()
    assert text.width(word) == cells
    paint((("", f"{word}|"),))
    assert emulator.screen.buffer[0][cells].data == "|"
    assert emulator.rows[0] == f"{word}|" or not word[0].isalpha()


def test_a_syllable_is_never_cut_by_the_edge():
    paint, emulator = glass(columns=4)
    paint((("", "abမား"),))
    assert emulator.rows[0] == "ab"


def test_only_the_tags_of_a_real_flag_are_kept():
    wales, other = ("🏴" + tags(f"{word}\x7f") for word in ("gbwls", "ignore"))
    assert text.clean(wales + tags("x") + other) == f"{wales}🏴" and text.width(wales) == 2
    assert text.reveal(wales + tags("x")) == wales + r"\U000e0078" and r"\U000e0069" in text.reveal(other)


def test_stand_ins_differ_and_keep_the_width():
    marks = "✅ ❌ ⚠ ⚠️ ✔️ ✘ 🟢 🔴 👍 👎 ├═ ！ ≠"
    assert Charset("latin-1", "ascii").spell(marks) == "OK NO ! !  +  x G  R  +1 -1 +- !  ?"
    assert Charset("utf-8", "basic").spell("✅ ❌ é") == "OK NO é"


@pytest.fixture
def _wide(monkeypatch):
    monkeypatch.setattr(text, "medium", text.Medium(True, Charset("utf-8", "unicode", True).narrowed))


@pytest.mark.usefixtures("_wide")
def test_where_ambiguous_characters_are_wide_our_glyphs_still_take_one_cell():
    own = "".join(STAND_INS["ascii"])
    paint, emulator = glass(wide=True, columns=60)
    paint((("", f"{own}|"),))
    assert text.width(own) == len(own) and emulator.screen.buffer[0][len(own)].data == "|"
    assert text.width("“да” αβ") == 13
    assert [rows.plain(row) for row in rows.wrap([("", "один два")], 12)] == ["один", "два"]


@pytest.mark.usefixtures("_wide")
def test_wide_letters_are_repaired_without_stale_cells_or_extra_bytes():
    paint, emulator = glass(wide=True)
    for line in ("aяb да", "xяy нет", "я ab", "a"):
        paint((("", line),))
        assert emulator.rows[0] == line
    assert paint((("", "aпривет"),)).endswith("привет".encode())


@given(st.text(st.characters(max_codepoint=0x2FF) | st.sampled_from("\ud800\udc80\u202e中")))
def test_an_address_can_never_be_an_escape_or_a_style(hostile):
    role, word = rows.linked("bold", URL + hostile).split()
    assert role == "bold" and word.isascii() and word.isprintable() and "\\" not in word


@pytest.mark.parametrize("url", ["javascript:x", "ssh://a.test", " http://a.test", "", URL + "x" * 2000])
def test_other_addresses_are_not_linked(url):
    assert rows.linked("bold", url) == "bold"


def test_a_link_is_sent_once_covers_its_own_cells_and_is_never_left_open():
    paint, emulator = glass()
    sent = paint((("", "a "), (rows.linked("bold", URL), "b c"), (rows.linked("", URL), "d"), ("", " e")))
    assert [emulator.link(0, x) for x in range(8)] == ["", "", *[URL] * 4, "", ""]
    assert sent.count(b"\x1b]8;") == 2
    paint((("", "a b c"), (rows.linked("", f"{URL}2"), "d")))
    assert [emulator.link(0, x) for x in range(6)] == [*[""] * 5, f"{URL}2"] and not emulator.screen.link
    assert link_of(rows.linked(rows.linked("", URL), "mailto:a@a.test")) == "mailto:a@a.test"


def test_without_links_a_linked_run_costs_nothing():
    (first, _), (second, _) = glass(links=False), glass(links=False)
    assert first(((rows.linked("bold", URL), "a b"),)) == second((("bold", "a b"),))


@pytest.mark.parametrize(
    ("environment", "links"),
    [
        *((f"TERM={term}", True) for term in ("xterm-kitty", "xterm-256color", "foot", "tmux-256color")),
        *((f"TERM={term}", False) for term in ("vt100", "linux", "screen", "rxvt-unicode", "eterm-color")),
        ("TERM=screen TMUX=x", True),
        ("TERM=xterm STY=x", False),
        ("TERM=xterm VTE_VERSION=4602", False),
        ("TERM=xterm MY_LINKS=off", False),
        ("TERM=screen MY_LINKS=on", True),
    ],
)
def test_which_terminals_get_links(environment, links):
    assert capabilities(environment).links is links


def test_our_title_never_outlasts_us():
    for term in ("rxvt-unicode-256color", "st-256color", "putty"):
        assert "Title" not in Modes().opening(capabilities(f"TERM={term}"), 24, "Title")
    modes = Modes()  # PuTTY calls itself xterm, and has no stack of titles.
    assert "Title" in modes.opening(capabilities("TERM=xterm"), 24, "Title")
    assert "\x1b]2;\x07\x1b[23;0t" in modes.undo()


def test_older_encodings_imply_widths_and_tildes():
    can = capabilities("TERM=xterm LANG=ja_JP.eucJP")
    assert can.ambiguous_width == 2 and "strike" not in can.attributes
    assert capabilities("TERM=xterm LANG=ru_RU.KOI8-R").ambiguous_width is None


@pytest.mark.parametrize(
    ("name", "codeset", "encoding"), [("en_IN", "UTF-8", "utf-8"), ("de_DE", "ISO-8859-1", "iso8859-1")]
)
def test_the_c_library_says_what_a_locale_with_no_suffix_is(tmp_path, monkeypatch, name, codeset, encoding):
    command = ["localedef", "-c", "-i", "POSIX", "-f", codeset, tmp_path / name]
    if shutil.which("localedef"):
        subprocess.run(command, capture_output=True)
    if not (tmp_path / name / "LC_CTYPE").exists():
        pytest.skip("no locale can be built here")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_CTYPE)
    assert capabilities(f"TERM=xterm LANG={name}").encoding == encoding
    assert capabilities("TERM=xterm LANG=xx_XX").encoding == "ascii"
    assert locale.setlocale(locale.LC_CTYPE) == before
