"""Which parts of a line are marked as changed."""

from hypothesis import given
from hypothesis import strategies as st

from display.paint import differences


def outside(line, spans):
    ends = [0, *(at for span in spans for at in span), len(line)]
    return "".join(line[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a=1;" * 30, "xy ", "z" * 500]),
            st.text("ab ;", max_size=5),
            st.text("ab ;", max_size=5),
        ),
        max_size=6,
    )
)
def test_what_is_not_marked_is_the_same_on_both_sides(parts):
    old, new = ("".join(part[0] + part[side] for part in parts) for side in (1, 2))
    left, right = differences.between(old, new)
    assert outside(old, left).replace(" ", "") == outside(new, right).replace(" ", "")


def test_a_line_is_paired_with_the_one_that_it_became():
    assert differences.paired(["x = a / 10"], ['"""Why."""', "x = a / 100"]) == (
        {0: [(8, 10)]},
        {1: [(8, 11)]},
    )
    assert differences.paired(["import os"], ["return the_total"]) == ({}, {})


def test_distant_changes_in_a_long_line_are_marked_apart():
    filler = "".join(f"v{n};" for n in range(3000))
    assert [len(spans) for spans in differences.between(f"OLD{filler}OLD.", f"NEWER{filler}NEWER.")] == [2, 2]


def test_lines_of_one_word_repeated_are_not_compared_word_by_word(monkeypatch):
    monkeypatch.setattr(differences, "SequenceMatcher", None)
    differences.paired(*([",".join(digit * 190)] * 8 for digit in "01"))


def test_a_long_line_is_paired_past_a_new_one():
    same = "a=1;" * 900
    assert differences.paired([f"{same}OLD{same}"], ["// note", f"{same}KIWI{same}"])[1] == {
        1: [(3600, 3604)]
    }
