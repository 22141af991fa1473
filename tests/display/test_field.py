import pytest
from hypothesis import given
from hypothesis import strategies as st

from display.composer.field import EDITING, Field
from display.composer.history import History
from display.input.bursts import Burst
from display.input.events import Key, Paste
from display.paint import rows

NAMES = {key for edit in EDITING for key in edit.keys}
WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"


def typed(*keys):
    field = Field(multiline=True)
    field.rows((), 12, 5)
    for key in keys:
        if key in ("up", "down"):
            field.move_by_row(-1 if key == "up" else 1)
            continue
        for event in [key] if isinstance(key, Paste) else [Key(key)] if key in NAMES else map(Key, key):
            assert field.handle(event)
    return field


@pytest.mark.parametrize(
    ("keys", "result"),
    [
        (["a👨‍👩‍👧", "backspace"], "a|"),
        (["🇩🇪🇫🇷", "left", "backspace"], "|🇫🇷"),
        (["e\u0301x", "home", "right"], "e\u0301|x"),
        (["e\u0301x", "home", "delete"], "|x"),
        (["ไก่", "backspace"], "ไก|"),
        (["น้ำ", "backspace"], "น้|"),
        (["क्षि", "backspace", "backspace"], "क्|"),
        (["கொ", "backspace"], "க|"),
        (["بَ", "backspace"], "ب|"),
        (["कि", "home", "delete"], "|"),
        (["ae\u0323\u0302", "backspace"], "a|"),
        (["a1\ufe0f\u20e3", "backspace"], "a|"),
        (["a\u1112\u1161\u11ab", "backspace"], "a|"),
        ([Paste(f"a{WALES}b")], f"a{WALES}b|"),
        ([WALES, "a", WALES, "backspace"], f"{WALES}a|"),
        ([Burst(WALES[:3]), Burst(WALES[3:] + "a")], f"{WALES}a|"),
        ([Paste(f"a{WALES[1:]}{WALES}{WALES[1:]}"), WALES[1:]], f"a{WALES}|"),
        ([Paste(WALES[:-1] + WALES[1:])], "🏴|"),
        (["one two/three", "ctrl+w"], "one |"),
        (["one two/three", "alt+backspace"], "one two/|"),
        (["one two", "alt+b", "alt+b", "alt+d", "end", "ctrl+y"], " twoone|"),
        (["a", "ctrl+j", "bc", "left", "ctrl+u"], "a\n|c"),
        (["a", "ctrl+j", "b", "up", "ctrl+k"], "a|b"),
        (["ab", "ctrl+t"], "ba|"),
        (["one two", "ctrl+_"], "one|"),
        (["one", "ctrl+u", "ctrl+_"], "one|"),
        (["abcd", "ctrl+j", "x", "ctrl+j", "中文中", "left", "up", "up"], "abcd|\nx\n中文中"),
        (["first second third", "up"], "first secon|d third"),
        ([Paste("a\r\nb\tc\x1b[2J\u202e\u200b")], "a\nb\tc|"),
    ],
)
def test_editing(keys, result):
    draft = typed(*keys).draft
    assert f"{draft.text[: draft.caret]}|{draft.text[draft.caret :]}" == result


def test_a_large_paste_is_folded_and_deleted_as_one():
    large = "line\n" * 500
    field = typed("a", Paste(large), "b")
    assert [rows.plain(row) for row in field.rows((), 40, 5)[0]] == ["a[Pasted 500 lines]b"]
    assert field.draft.whole == f"a{large}b"
    assert typed("a", Paste(large), "backspace").draft.whole == "a"
    assert typed(Paste(large), "ctrl+u", "ctrl+_").draft.take() == large


def test_history_gives_the_unsent_draft_back():
    field, history = typed("unsent", Paste("x" * 5000)), History()
    for entry in ("one", "two", "two"):
        history.add(entry)
    seen = []
    for older in (True, True, True, False, False):
        history.step(field.draft, older)
        seen.append(field.draft.whole[:7])
    assert seen == ["two", "one", "one", "two", "unsentx"]
    history.step(field.draft, older=True)
    field.draft.set("newer")
    for older in (False, True, False):
        history.step(field.draft, older)
    assert field.draft.text == "newer"


keys = st.sampled_from([*sorted(NAMES), "up", "down", "ab ", "中", "e\u0301", Paste("\t"), Paste("x" * 2000)])


@given(st.lists(keys, max_size=25), st.integers(1, 30), st.integers(1, 4))
def test_the_caret_is_always_within_the_rows(pressed, columns, height):
    made, (row, column) = typed(*pressed).rows((("", "> "),), columns, height)
    assert 0 <= row < len(made) <= height and 0 <= column <= rows.width(made[row])
    assert columns < 4 or column < columns
