"""Vim's keys: by example, and against Vim itself where it is installed."""

import json
import random
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from display.composer.field import Field
from display.composer.vim.modes import Vim
from display.input.events import Key, Paste

NAMES = {"\x1b": "escape", "\x12": "ctrl+r", "\b": "backspace", "\r": "enter"}


def pressed(marked, keys):
    """The field after those keys in normal mode. A bar stands before the caret."""
    field = Field(multiline=True)
    field.draft.set(marked.replace("|", ""))
    field.vim = Vim(field, lambda older: None)
    field.handle(Key("escape"))
    field.draft.caret = marked.index("|")
    for key in keys:
        field.handle(key if isinstance(key, Paste) else Key(NAMES.get(key, key)))
    return field


def after(marked, keys):
    draft = pressed(marked, keys).draft
    return f"{draft.text[: draft.caret]}|{draft.text[draft.caret :]}"


@pytest.mark.parametrize(
    ("before", "keys", "result"),
    [
        ("|a b c d e f g h", "2d3w", "|g h"),
        ("|one two three", "cwx\x1bw.", "x |x three"),
        ("one |two\nthree", "dw", "one| \nthree"),
        ("|a,b,c,d", "t,;;,", "a,|b,c,d"),
        ('say |x "a b" z', 'ci"q\x1b', 'say x "|q" z'),
        ("f(a, (|b), c)", "d2i(", "f(|)"),
        ("a\n|b\nc", "ddp", "a\nc\n|b"),
        ("|a\n  b\nc", "3J", "a b| c"),
        ("|ab", "3ix\x1b", "xx|xab"),
        ("|ab", "ox\by\x1b.", "ab\ny\n|y"),
        ("|abc def", "cwxy\x1bwD2u", "|abc def"),
        ("|abc def", "dwu\x12", "|def"),
        ("a| b", "r\r", "a\n|b"),
        ("|abc", "d\x1bl~", "aB|c"),
        ("|👨‍👩‍👧e\u0301x", "xlhrq", "|qx"),
        ("中|文\nabcd", "j", "中文\nab|cd"),
        ("|ab", ["i", "x", "alt+l", "x"], "x|b"),
    ],
)
def test_commands(before, keys, result):
    assert after(before, keys) == result


def test_a_fold_is_cut_and_put_as_one():
    large = "line\n" * 500
    assert pressed("|ab", ["i", Paste(large), *"\x1bx$p"]).draft.whole == f"ab{large}"


@given(
    st.lists(
        st.sampled_from([*'hjklwbeWBE0^$gGfFtT;,dcyDCxXsSrpPJ~oOiaIAu.29( "中\x1b\x12\r\b']), max_size=30
    )
)
def test_any_keys_leave_the_caret_in_the_draft_and_can_be_undone(keys):
    text = 'a (b\n\n  "e\u0301") 中\n'
    draft = pressed(f"|{text}", keys).draft
    assert 0 <= draft.caret <= len(draft.text)
    assert pressed(f"|{text}", [*keys, *"\x1b\x1b99u"]).draft.text == text


TEXTS = [
    "one two.three,  four_5 (a (b c) d) e",
    'if (x) {\n  say "a b" or "c"\n  more, o\n}\n\nlast one\nend',
]
MOTIONS = [*"hjklwbeWBE$G", "gg", "fo", "Fo", "te", "T ", "^"]
OBJECTS = [side + key for side in "ia" for key in 'wW"({p']
OTHERS = [*"xXDJ~", "dd", "yyp", "ddP", "ylp", "rz", "fo;", "to;", "$Fe,", "0", "$j", "jj", "dw.", "xu"]
OTHERS += [f"{key}new\x1b" for key in (*"iaIAoOsSC", "cc")]


def disagreements(folder, cases):
    (folder / "cases").write_text(json.dumps(cases))
    (folder / "script").write_text("""
        set nocompatible nojoinspaces
        let results = []
        for [text, at, keys] in json_decode(join(readfile('cases')))
          enew!
          call setline(1, split(text, "\\n", 1))
          let &undolevels = &undolevels
          let @" = ''
          execute 'goto' at + 1
          call feedkeys(keys, 'ntx')
          let lines = getline(1, '$')
          let [here, before] = [getline('.'), col('.') - 1]
          let lines[line('.') - 1] = strpart(here, 0, before) . '|' . here[before :]
          call add(results, join(lines, "\\n"))
        endfor
        call writefile([json_encode(results)], 'results')
        qall!
    """)
    subprocess.run(
        ["vim", "-u", "NONE", "-i", "NONE", "-nes", "-S", "script"], cwd=folder, stdin=subprocess.DEVNULL
    )
    marked = [(f"{text[:at]}|{text[at:]}", keys) for text, at, keys in cases]
    pairs = zip(marked, json.loads((folder / "results").read_text()), strict=True)
    return [(*case, wanted, after(*case)) for case, wanted in pairs if after(*case) != wanted]


@pytest.mark.skipif(not shutil.which("vim"), reason="Vim is not installed")
def test_it_agrees_with_vim(tmp_path):
    commands = [*MOTIONS, *OTHERS, *(f"{op}{what}" for op in "dy" for what in MOTIONS + OBJECTS)]
    # Vim drops the keys that wait behind one that fails, as 2cc does on the last line.
    apart = ("0", "Snew\x1b", "Cnew\x1b", "ccnew\x1b")
    commands += [f"2{keys}" for keys in commands if keys[-2:] not in OBJECTS and keys not in apart]
    commands += [f"c{what}Q\x1b" for what in (*"wWe$", "iw", "2w")]
    places = [(text, at) for text in TEXTS for at, character in enumerate(text) if character != "\n"]
    cases = [(*place, keys) for keys in commands for place in random.Random(keys).sample(places, 25)]
    assert disagreements(tmp_path, cases) == []
