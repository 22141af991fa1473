import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.editing import replacing
from crystalcode.engine.workspace import diffs, lines
from tests.support.product import files_limited_to

CASES = {
    "f1 crlf": (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
    "f1 mixed": (b"a\r\nb\nc\r\n", "b", "B", b"a\r\nB\nc\r\n"),
    "f1 across mixed": (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
    "f1 a line grows": (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    "f2 bom": (b"\xef\xbb\xbfa", "a", "b", b"\xef\xbb\xbfb"),
    "f3 latin-1": (b"caf\xe9=1\n", "1", "2", b"caf\xe9=2\n"),
    "f3 latin-1 letter": (b"caf\xe9=1\n", "café", "thé", b"th\xe9=1\n"),
    "f4 utf-16": (b"\xff\xfea\x00", "a", "b", b"\xff\xfeb\x00"),
    "f4 big-endian": (b"\xfe\xff\x00a", "a", "中", b"\xfe\xff\x4e\x2d"),
    "f5 gbk": (b"\xd6\xd0=1", "1", "2", b"\xd6\xd0=2"),
    "f6 no final newline": (b"a\nb", "a", "x", b"x\nb"),
    "f7 tabs": (b"\tx=1\n", "    x=1", "    x=2", b"\tx=2\n"),
    "f7 deeper": (b"\tif a:\r\n", "  if a:\n", "  if a:\n    b\n", b"\tif a:\r\n\t\tb\r\n"),
    "stray byte in utf-8": (
        "中文字".encode() + b"\xff=1",
        "1",
        "二",
        "中文字".encode() + b"\xff=" + "二".encode(),
    ),
    "form feed": (b"a\x0cb\xe2\x80\xa8c\n", "c", "d", b"a\x0cb\xe2\x80\xa8d\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), CASES.values(), ids=list(CASES))
def test_bytes_outside_an_edit_never_change(product, agent, before, old, new, after):
    path = product.write("f", before)
    agent.succeeds("read", path="f")
    agent.succeeds("edit", path="f", old_string=old, new_string=new)
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "old", "new", "advice"),
    [
        (b"caf\xe9=1\n", "1", "中", "fileEncoding"),
        (b"\tx=1\n\tx=1\n", "    x=1", "    x=2", r"'\tx=1\n'"),
        (b"a\na\n", "a", "b", "2 times in f (lines 1, 2)"),
        (b"aaa", "aa", "b", "2 times"),
        (b"one\ntwo\n", "one\ntoo", "b", "     2|two"),
        (b"a", "z", "b", "Read the file"),
        (b"a", "", "b", "is empty"),
        (b"a", "a", "a", "the same"),
        (b"a\0", "a", "b", "binary"),
    ],
)
def test_a_refused_edit_says_why_and_touches_nothing(product, agent, before, old, new, advice):
    path = product.write("f", before)
    assert advice in agent.fails("edit", path="f", old_string=old, new_string=new)
    assert path.read_bytes() == before


def test_f5_a_configured_encoding_is_used_and_a_guess_is_stated(product, open_agent):
    path = product.write("f", b"\xd6\xd0=1")
    assert "a guess" in open_agent().succeeds("read", path="f")
    product.configure(fileEncoding="GBK")
    agent = open_agent()
    assert agent.succeeds("read", path="f") == "     1|中=1"
    agent.succeeds("edit", path="f", old_string="中", new_string="文")
    assert path.read_bytes() == "文=1".encode("gbk")


def test_an_edit_answers_with_context_and_carries_a_diff(product, agent):
    product.write("f", "".join(f"line {n}\n" for n in range(1, 21)))
    result = agent.call("edit", path="f", old_string="line 10\n", new_string="ten\n")
    shown = result.text.split("\n")
    assert (shown[1], shown[6], shown[-1]) == ("     5|line 5", "    10|ten", "    15|line 15")
    assert "@@ -7,7 +7,7 @@\n line 7\n line 8\n line 9\n-line 10\n+ten\n" in result.diff
    assert "19 places" in agent.succeeds(
        "edit", path="f", old_string="line", new_string="L", replace_all=True
    )


@pytest.mark.parametrize("linked", [False, True])
def test_f8_links_mode_and_owner_survive(product, agent, linked):
    real, link, twin = product.write("real", "a"), product.workspace / "link", product.workspace / "twin"
    link.symlink_to("real")
    real.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(real, 1234, 5678)
    if linked:
        os.link(real, twin)
    before = real.stat()
    agent.succeeds("edit", path="link", old_string="a", new_string="bb")
    after = real.stat()
    assert link.is_symlink() and (twin if linked else real).read_text() == "bb"
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)


CHANGES = {
    "edit": {"path": "f", "old_string": "a", "new_string": "b" * 9000},
    "write": {"path": "f", "contents": "b" * 9000},
    "apply_patch": {
        "patchText": "*** Begin Patch\n*** Add File: new/g\n+g\n"
        f"*** Update File: f\n-a\n+{'b' * 9000}\n*** End Patch"
    },
}


@pytest.mark.parametrize("tool", CHANGES)
def test_f10_what_the_user_changed_since_the_read_is_not_overwritten(product, open_agent, tool):
    path, agent = product.write("f", "a\n1\n"), open_agent()
    agent.succeeds("read", path="f")
    path.write_text("a\n2\n")
    assert "Read it again" in agent.fails(tool, **CHANGES[tool])
    assert path.read_text() == "a\n2\n"
    agent.succeeds("read", path="f")
    agent.succeeds(tool, **CHANGES[tool])


@pytest.mark.parametrize("tool", CHANGES)
def test_f10_nor_what_they_changed_while_deciding(product, open_agent, tool):
    path, agent = product.write("f", "a\n"), open_agent("default")
    agent.succeeds("read", path="f")
    agent.decisions = [lambda: path.write_text("a\nmine\n") and "once"]
    assert "has changed" in agent.fails(tool, **CHANGES[tool])
    assert path.read_text() == "a\nmine\n"


@pytest.mark.parametrize("tool", CHANGES)
@pytest.mark.parametrize("linked", [False, True])
def test_f10_a_full_disk_leaves_the_old_bytes(product, agent, tool, linked):
    path = product.write("f", "a\n")
    if linked:
        os.link(path, product.user / "twin")
    agent.succeeds("read", path="f")
    with files_limited_to(4096):
        problem = agent.fails(tool, **CHANGES[tool])
    assert "Nothing was changed" in problem
    assert (path.read_text(), os.listdir(product.workspace)) == ("a\n", ["f"])


def test_write_creates_folders_and_keeps_an_old_file_s_style(product, agent):
    assert agent.succeeds("write", path="a/b/c", contents="é\n") == "Created a/b/c (1 line)."
    assert (product.workspace / "a/b/c").read_bytes() == "é\n".encode()
    path = product.write("f", b"\xef\xbb\xbfa\r\n")
    agent.succeeds("read", path="f")
    assert "CRLF line ends and BOM" in agent.succeeds("write", path="f", contents="b\nc\n")
    assert path.read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"
    assert "2 MiB" in agent.fails("write", path="big", contents="x" * (2**21 + 1))
    assert "directory" in agent.fails("write", path="a", contents="x")


def patch(agent, *rows):
    return agent.call("apply_patch", patchText="\n".join(["*** Begin Patch", *rows, "*** End Patch"]))


def test_a_patch_adds_moves_and_deletes(product, agent):
    product.write("gone", b"\0")
    product.write("old", "a\nb\n").chmod(0o755)
    rows = [
        "*** Add File: d/new",
        "+x",
        "*** Delete File: gone",
        "*** Update File: old",
        "*** Move to: e/moved",
    ]
    report = patch(agent, *rows, "@@", " a", "-b", "+c").text
    assert report == "Added d/new\nDeleted gone\nMoved old to e/moved\n     1|a\n     2|c"
    files = {str(p.relative_to(product.workspace)): p.read_text() for p in product.workspace.glob("*/*")}
    assert (files, sorted(os.listdir(product.workspace))) == (
        {"d/new": "x\n", "e/moved": "a\nc\n"},
        ["d", "e"],
    )
    assert os.access(product.workspace / "e/moved", os.X_OK)


@pytest.mark.parametrize(
    ("before", "rows", "after"),
    [
        ("\ufeffa\r\nb", [" a", "-b", "+c", "+d"], "\ufeffa\r\nc\r\nd"),
        ("a\r\nb\nc\r\n", [" a", "-b", "+B", " c"], "a\r\nB\nc\r\n"),
        ("f:\n x\ng:\n x\n", ["@@ g:", "- x", "+ y"], "f:\n x\ng:\n y\n"),
        ("f:\n x\n z\n", ["@@ f:", " f:", "- x", "+ y", "@@ f:", "- z"], "f:\n y\n"),
        ("x\ny\nx\n", ["-x", "+z", "*** End of File"], "x\ny\nz\n"),
        ("a  \nb\n", [" a", "-b", "+c"], "a  \nc\n"),
        ("\ta\n\tb\n", ["     a", "-    b", "+    c"], "\ta\n\tc\n"),
        ("“a” — b\nc\n", [' "a" - b', "-c", "+d"], "“a” — b\nd\n"),
        ("a\n\nb\n", ["@@ -1,3 +1,3 @@", " a", "", "-b", "+c"], "a\n\nc\n"),
        ("a\n", ["+b"], "a\nb\n"),
        ("", ["+b"], "b\n"),
    ],
)
def test_how_a_patch_matches(product, agent, before, rows, after):
    path = product.write("f", before)
    assert patch(agent, "*** Update File: f", *rows).ok
    assert path.read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        (["*** Update File: f", "-z", "+y"], "not in f"),
        (["*** Update File: f", "@@ nowhere", "-a"], "anchor"),
        (["*** Update File: f", "-a", "@@ a", "+b"], "file's order"),
        (["*** Update File: f", "@@ -0,0 +1 @@", "+b"], "Line numbers"),
        (["*** Update File: f", "a"], "Patch line 5"),
        (["*** Update File: f"], "is empty"),
        (["*** Add File: f", "+x"], "already exists"),
        (["*** Update File: f", "*** Move to: link"], "already exists"),
        (["*** Add File: ./new", "+x"], "twice"),
        (["*** Delete File: missing"], "does not exist"),
        (["*** Delete File: link"], "symbolic link"),
    ],
)
def test_one_bad_section_stops_the_whole_patch(product, agent, rows, advice):
    product.write("f", "a\n")
    (product.workspace / "link").symlink_to("f")
    result = patch(agent, "*** Add File: new", "+x", *rows)
    assert not result.ok and advice in result.text
    assert sorted(os.listdir(product.workspace)) == ["f", "link"]


def test_an_unfinished_patch_is_refused(open_agent):
    agent = open_agent(overrides={Settings.approval: "edit"})
    assert "*** End Patch" in agent.fails("apply_patch", patchText="*** Begin Patch\n*** Add File: a\n+x")


texts = st.lists(st.sampled_from(["a", "b", "c", "\n", "\n", "\r\n"]), max_size=30).map("".join)


@given(texts, texts)
def test_line_ends_are_all_that_restyling_changes(old, new):
    plain = new.replace("\r\n", "\n")
    assert diffs.with_line_ends(plain, old, "\r\n").replace("\r\n", "\n") == plain
    assert diffs.with_line_ends(old.replace("\r\n", "\n"), old, "\n") == old


def test_a_large_repetitive_change_is_compared_quickly_and_shown_whole(product, open_agent):
    product.write("f", "".join(f"name: item{n % 60}\nversion: old\n" for n in range(4500)))
    agent = open_agent("default")
    agent.decisions = ["once"]
    result = agent.call("edit", path="f", old_string="old", new_string="new", replace_all=True)
    assert agent.proposals[0].diff.count("\n-version: old\n+version: new") == 4500
    assert result.diff.count("\n") == diffs.MAX_DIFF_LINES


@given(texts, texts, st.sampled_from([1, 50]))
def test_differences_turn_the_old_lines_into_the_new(old, new, times):
    result, wanted = lines.split(old * times), lines.split(new * times)
    for start, end, new_start, new_end in reversed(diffs.differences(result, wanted)):
        result[start:end] = wanted[new_start:new_end]
    assert result == wanted


@pytest.mark.parametrize(
    ("matches", "new", "problem"),
    [
        (replacing.MAX_REPLACEMENTS + 1, "b", "matches over 100,000 times"),
        (1000, "b" * 40_000, "over 32 MiB"),
    ],
    ids=["places", "size"],
)
def test_replace_all_cannot_fill_the_memory(product, agent, matches, new, problem):
    path = product.write("a", "a" * matches)
    assert problem in agent.fails("edit", path="a", old_string="a", new_string=new, replace_all=True)
    assert path.read_text() == "a" * matches
