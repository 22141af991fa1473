import pytest

from crystalcode.engine.editing import excerpts
from crystalcode.engine.workspace.secrets.masking import Masker

FILLER = "var a=function(b){return b+1};" * 2000
MINIFIED = f"{FILLER}before(NEEDLE,after);{FILLER}\n"
SECRET = "".join(f"Zq{n}x" for n in range(150))


def patch(*rows):
    return "\n".join(["*** Begin Patch", *rows, "*** End Patch"])


@pytest.mark.parametrize(
    ("text", "new", "seen"),
    [
        (MINIFIED, "CHANGED", ["before(CHANGED,after)"]),
        (MINIFIED, "", ["before(,after)"]),
        (MINIFIED, f"FIRST{'x' * 50_000}LAST", ["before(FIRST", "LAST,after)"]),
        (MINIFIED, "ONE\nTWO\nTHREE", ["before(ONE\n     2|TWO\n     3|THREE,after)"]),
        (MINIFIED, "\n".join(f"row {n} {FILLER[:900]}" for n in range(99)), ["before(row 0", "99|"]),
        (MINIFIED.rstrip() * 50, "CHANGED", ["in 50 places", "before(CHANGED,after)"]),
        (MINIFIED * 20, "CHANGED", ["in 20 places", "before(CHANGED,after)", "    20|"]),
        (f"{FILLER}\n" * 9 + "NEEDLE\n" + f"{FILLER}\n" * 9, "CHANGED", ["\n    10|CHANGED\n"]),
        ("NEEDLE\nb\nc\nd\n" * 900, "CHANGED", ["     5|CHANGED\n     6|b\n[...]\n", "more places.]"]),
        ("NEEDLE\n", "".join(f"row {n}\n" for n in range(5000)), ["     1|row 0", "|row 4999"]),
        ("NEEDLE", "", ["[The file is now empty.]"]),
    ],
    ids=range(11),
)
def test_an_edit_shows_the_change_briefly(product, agent, text, new, seen):
    product.write("f", text)
    result = agent.succeeds("edit", path="f", old_string="NEEDLE", new_string=new, replace_all=True)
    assert len(result) < 5000 and [part for part in seen if part not in result] == []


def test_a_change_in_the_middle_of_a_long_quote_is_what_is_shown(product, agent):
    product.write("f", text := "".join(f"line {n}\n" for n in range(1, 200)))
    result = agent.succeeds("edit", path="f", old_string=text, new_string=text.replace("line 100\n", ""))
    assert "    99|line 99\n   100|line 101" in result and result.count("\n") == 10


def test_a_long_line_is_compared_with_the_one_that_it_came_from(product, agent):
    product.write("f", text := f"// gone\n{MINIFIED}")
    new = MINIFIED.replace("NEEDLE", "CHANGED")
    assert "before(CHANGED,after)" in agent.succeeds("edit", path="f", old_string=text, new_string=new)


def test_a_patch_shows_the_change_and_so_does_its_record(product, agent):
    product.write("f", MINIFIED)
    rows = "*** Update File: f", f"-{MINIFIED[:-1]}", f"+{MINIFIED[:-1].replace('NEEDLE', 'CHANGED')}"
    assert "use edit" in agent.fails("apply_patch", patchText=patch(rows[0], "-before(NEEDLE", "+x"))
    result = agent.call("apply_patch", patchText=patch(*rows))
    assert len(result.text) < 1000 and "before(CHANGED,after)" in result.text
    assert len(result.diff) < 5000 and "before(NEEDLE," in result.diff and "before(CHANGED," in result.diff


def test_a_patch_of_many_files_names_all_and_quotes_the_first(product, agent):
    rows = []
    for number in range(60):
        product.write(f"f{number}", f"{FILLER}\nold\n")
        rows += [f"*** Update File: f{number}", "-old", "+new"]
    result = agent.succeeds("apply_patch", patchText=patch(*rows))
    assert len(result) < 5000 and "     2|new\nUpdated f1\n" in result and result.endswith("f58\nUpdated f59")


@pytest.mark.parametrize("quote", ["before(NEEDLE, after)", "before (NEEDLE,after)"])
def test_a_missed_quote_is_answered_with_that_part_of_the_line(product, agent, quote):
    product.write("f", MINIFIED)
    error = agent.fails("edit", path="f", old_string=quote, new_string="x")
    assert len(error) < 500 and "before(NEEDLE,after)" in error


def test_no_cut_leaves_a_part_of_a_secret():
    masker, line = Masker([("TOKEN", SECRET)]), f"{'-' * 300}{SECRET}{'-' * 300}"
    for start in range(0, len(line), 7):
        for end in (start, len(line) - 290):
            assert "Zq" not in excerpts.clipped(masker, line, 200, start, end)


def test_no_result_or_error_leaves_a_part_of_a_secret(product, open_agent, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", SECRET)
    agent = open_agent()
    product.write("f", f"{SECRET}\n{SECRET} one two {SECRET}\n\t{'-' * 1900}{SECRET}\n")
    mask = agent.succeeds("read", path="f", limit=1).partition("|")[2]
    results = [
        agent.succeeds("grep", pattern="one two"),
        agent.fails("edit", path="f", old_string="one  two", new_string="x"),
        agent.fails("edit", path="f", old_string=f"{'-' * 1900}{mask} ", new_string="x"),
        agent.fails("apply_patch", patchText=patch("*** Update File: f", f"-no {mask}", "+x")),
        agent.succeeds("edit", path="f", old_string="one two", new_string="three"),
    ]
    assert all(mask in result and "Zq" not in result for result in results), results
