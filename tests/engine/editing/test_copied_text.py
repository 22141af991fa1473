"""What models copy wrongly into file tools: line numbers, quotes and brackets."""

import pytest

INI = "[app]\nport = 1\nhost = a\n"
AFTER = "[app]\nport = 2\nhost = a\n"


def patch(section):
    return {"patchText": f"*** Begin Patch\n{section}\n*** End Patch"}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write", {"contents": "     1|[app]\n     2|port = 2\n     3|host = a\n"}),
        ("write", {"contents": "1|[app]\n2|port = 2\n3|host = a\n"}),
        ("write", {"contents": "     1|[app]\nport = 2\nhost = a\n"}),
        ("edit", {"old_string": "     2|port = 1", "new_string": "     2|port = 2"}),
        ("edit", {"old_string": "2|port = 1", "new_string": "2|port = 2"}),
        ("edit", {"old_string": "port = 1", "new_string": "     2|port = 2"}),
        ("apply_patch", patch("*** Update File: a\n      1|[app]\n-     2|port = 1\n+     2|port = 2")),
        ("apply_patch", patch("*** Update File: a\n 1|[app]\n-2|port = 1\n+2|port = 2")),
        ("apply_patch", patch("*** Update File: a\n-port = 1\n+     2|port = 2")),
    ],
)
def test_read_s_line_numbers_are_never_saved(product, agent, tool, arguments):
    path = product.write("a", INI)
    agent.succeeds("read", path="a")
    agent.succeeds(tool, **arguments, **({} if tool == "apply_patch" else {"path": "a"}))
    assert path.read_text() == AFTER


def test_nor_into_a_table_that_has_numbers_of_its_own(product, agent):
    path = product.write("a", "1|Ada\n")
    agent.succeeds("write", path="a", contents="     1|1|Ada\n     2|2|Grace\n")
    assert path.read_text() == "1|Ada\n2|Grace\n"


def test_nor_into_a_new_file(product, agent):
    assert "line numbers" in agent.succeeds("write", path="b", contents="     1|one\n     2|\n     3|two\n")
    agent.succeeds("apply_patch", **patch("*** Add File: c\n+     1|one\n+     2|\n+     3|two"))
    assert [(product.workspace / name).read_text() for name in "bc"] == ["one\n\ntwo\n"] * 2


@pytest.mark.parametrize(
    ("before", "contents"),
    [
        (None, "1|Ada\n2|Grace\n"),
        (None, "    id|name\n    17|Ada\n   203|Bob\n"),
        ("id|name\n", "id|name\n1|Ada\n2|Grace\n"),
        ("     1|Ada\n", "     1|Ada\n     2|Grace\n"),
        (None, "# read\n\nIt prints:\n\n     1|first\n\nand so on.\n"),
    ],
)
def test_data_that_looks_numbered_stays(product, agent, before, contents):
    if before:
        product.write("a", before)
    agent.succeeds("write", path="a", contents=contents)
    assert (product.workspace / "a").read_text() == contents


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (
            "Press “Save” today.\r\nIt’s so.\r\n",
            'Press "Save" today.\nIt\'s',
            'Press "Save" later.\nIt\'s',
            "Press “Save” later.\r\nIt’s so.\r\n",
        ),
        ("say('hi', 1)\n", "say(‘hi’, 1)", "say(‘hi’, 2)", "say('hi', 2)\n"),
        ("10\u00a0kg – net\n", "10 kg - net", "10 kg - gross", "10\u00a0kg – gross\n"),
    ],
)
def test_quotes_that_only_look_the_same_match_and_stay_as_they_were(product, agent, before, old, new, after):
    path = product.write("a", before)
    agent.succeeds("edit", path="a", old_string=old, new_string=new)
    assert path.read_bytes().decode() == after


@pytest.mark.parametrize(
    ("old", "everywhere"), [("a — b", False), ("—", True), ("\u00a0", True), ("“", False), ("“c", True)]
)
def test_a_typographic_mark_that_is_sought_is_not_taken_for_its_look_alike(product, agent, old, everywhere):
    product.write("a", 'a - b "c\n')
    assert "is not in a" in agent.fails(
        "edit", path="a", old_string=old, new_string="", replace_all=everywhere
    )


def test_a_long_repetitive_edit_keeps_the_quotes_at_its_ends(product, agent):
    path = product.write("a", f"“{'a;' * 9000}”")
    agent.succeeds("edit", path="a", old_string=f'"{"a;" * 9000}"', new_string=f'"{"b;a;" * 4000}c"')
    assert path.read_text() == f"“{'b;a;' * 4000}c”"


def test_numbering_a_file_s_own_lines_is_refused_as_unclear(product, agent):
    product.write("a", "Ada\nBob\n")
    assert "add them with bash" in agent.fails("write", path="a", contents="1|Ada\n2|Bob\n")


def test_a_loose_match_must_be_the_only_one_and_a_miss_shows_the_near_line(product, agent):
    product.write("a", "“x” y\n„x“ y\nWait… for the reader to close.\n")
    assert "matches 2 times" in agent.fails("edit", path="a", old_string='"x" y', new_string="z")
    answer = agent.fails("edit", path="a", old_string="Wait... for the reader", new_string="z")
    assert answer.endswith("3|Wait… for the reader to close.")


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("app/[lang]/(shop)/*.tsx", ["app/[lang]/(shop)/cart.tsx"]),
        ("app/[lang]/**/*.[jt]sx", ["app/[lang]/(shop)/cart.tsx"]),
        ("**/[[...rest]]/*", ["pages/[[...rest]]/x.tsx"]),
        ("[user-id].tsx", ["pages/[user-id].tsx"]),
        ("lib/[lang]/*", ["lib/a/x.tsx"]),
        ("*.[ch]", ["lib/x.c"]),
    ],
)
def test_brackets_are_literal_where_such_a_name_exists(product, agent, pattern, found):
    names = "app/[lang]/(shop)/cart.tsx app/a/(shop)/cart.tsx pages/[[...rest]]/x.tsx"
    names += " pages/[user-id].tsx lib/a/x.tsx lib/x.c"
    for name in names.split():
        product.write(name, "needle\n")
    assert agent.succeeds("glob", pattern=pattern).split("\n") == found
    assert agent.succeeds("grep", pattern="needle", glob=pattern, output_mode="files").split("\n") == found
