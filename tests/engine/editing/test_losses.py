"""Changes and searches that would lose or misreport something, with no error."""

import os

import pytest

from crystalcode.base.encoding import detect
from crystalcode.engine.workspace.search import scan
from tests.support.dialects import Say, call

NOTES = "".join(f"line {number}\n" for number in range(3000))
REWRITE = call("write", path="notes", contents="line 0\nnew\n")


@pytest.mark.parametrize(
    ("text", "steps", "unseen"),
    [
        (NOTES, [REWRITE], "3,000"),
        (NOTES, [call("read", path="notes", limit=100), REWRITE], "2,900"),
        ("same\n" * 3000, [call("read", path="notes", limit=100), REWRITE], "2,900"),
        (NOTES, [call("edit", path="notes", old_string="line 2999", new_string="end"), REWRITE], "2,994"),
        (NOTES, [Say(calls=[("read", {"path": "notes"}), *REWRITE.calls, *REWRITE.calls])], "3,000"),
    ],
    ids=["unread", "in part", "equal lines", "only edited", "in the same batch"],
)
def test_a_write_over_unseen_lines_is_refused_once(product, agent, server, text, steps, unseen):
    path = product.write("notes", text)
    agent.turn(*steps, Say("Oh."))
    assert f"has 3,000 lines, and you have not seen {unseen} of them" in server.requests[-1].results[-1]
    assert path.read_text().count("\n") == 3000
    agent.turn(REWRITE, Say("I meant it."))
    assert path.read_text() == "line 0\nnew\n"


@pytest.mark.parametrize(
    "steps",
    [
        [call("read", path="notes")],
        [call("read", path="notes", limit=2000), call("read", path="notes", offset=2001)],
        [call("bash", command="cat notes")],
        [call("read", path="notes"), call("edit", path="notes", old_string="2999", new_string="end")],
        [call("write", path="notes", contents=NOTES + "more\n")],
    ],
)
def test_a_file_that_was_seen_whole_is_written_at_once(product, agent, steps):
    path = product.write("notes", NOTES)
    agent.turn(*steps, REWRITE, Say("Done."))
    assert path.read_text() == "line 0\nnew\n"


def test_what_a_compaction_dropped_is_unseen_again(product, agent):
    path = product.write("notes", NOTES)
    agent.turn(call("read", path="notes"), Say("Read."), Say("A summary."))
    agent.command("/compact full")
    agent.turn(REWRITE, Say("Oh."))
    assert path.read_text() == NOTES


CODE = "def a():\n    one()\n    two()\n    three()\n\ndef b():\n    return 2\n"
BODY = "    one()\n    two()\n    three()\n"


@pytest.mark.parametrize(
    "lazy",
    [
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "/* other methods remain the same */",
        "<!-- Rest of the content -->",
        "{/* unchanged */}",
        "pass  # body unchanged",
        "# (implementation omitted for brevity)",
        "-- same as before",
        "[... previous steps ...]",
        "# ...",
        "# 其余代码不变",
        "# Keep the other methods as they were",
        '"""Existing implementation, unchanged."""',
    ],
)
def test_a_comment_cannot_stand_for_code(product, agent, lazy):
    path = product.write("a.py", CODE)
    agent.succeeds("read", path="a.py")
    removal = "".join(f"-{line}\n" for line in BODY.splitlines())
    for tool, arguments in {
        "write": {"path": "a.py", "contents": f"def a():\n    zero()\n\n{lazy}\n"},
        "edit": {"path": "a.py", "old_string": BODY, "new_string": f"    {lazy}\n"},
        "apply_patch": {
            "patchText": f"*** Begin Patch\n*** Update File: a.py\n{removal}+ {lazy}\n*** End Patch"
        },
    }.items():
        assert "would replace real code" in agent.fails(tool, **arguments) and path.read_text() == CODE
        agent.session.thread.items.pop()
    agent.fails(tool, **arguments)
    agent.succeeds(tool, **arguments)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BODY, "    # The rest of the bytes are padding.\n    skip()\n"),
        (BODY, "    # Leave the header unchanged so that old readers work.\n    copy()\n"),
        (BODY, "    ...\n"),
        (BODY, "    call(...rest)\n"),
        (BODY, "    [first, ...rest] = items\n"),
        ("def b():\n", "# ... rest unchanged ...\ndef b():\n"),
    ],
)
def test_real_comments_and_code_are_no_placeholders(product, agent, old, new):
    product.write("a.py", CODE)
    agent.succeeds("edit", path="a.py", old_string=old, new_string=new)


STEPS = "    begin()\n    tries = 1\n    commit()\n"
TWINS = f"class User:\n  def save(self):\n{STEPS}\n"
TWINS += f"class Order:\n  def save(self):\n{STEPS}  def load(self):\n{STEPS}"
HUNK = "     begin()\n-    tries = 1\n+    tries = 5\n     commit()\n"


@pytest.mark.parametrize(
    ("blocks", "changed"),
    [
        (f"@@\n{HUNK}", None),
        (f"@@ def save(self):\n{HUNK}", None),
        (f"@@ class Order:\n{HUNK}", None),
        (f"@@ -6,3 +6,3 @@\n{HUNK}", None),
        (f"@@ -400,3 +400,3 @@\n{HUNK}", None),
        (f"@@\n{HUNK}@@\n{HUNK}", None),
        ("@@ def save(self):\n+    log()\n", None),
        (f"@@ class User:\n{HUNK}", [4]),
        (f"@@ class Order:\n@@ def save(self):\n{HUNK}", [10]),
        (f"@@ def load\n{HUNK}", [14]),
        (f"@@ -9,3 +9,3 @@\n{HUNK}", [10]),
        (f"@@ -2,3 +2,3 @@\n{HUNK}", [4]),
        (f"@@ -13,3 +13,3 @@ class Order:\n{HUNK}", [14]),
        (f"@@\n{HUNK}*** End of File\n", [14]),
        (f"@@\n{HUNK}" * 3, [4, 10, 14]),
        (f"@@\n{HUNK}@@\n-class Order:\n+class Sale:\n", [4, 7]),
    ],
)
def test_a_patch_never_picks_a_place_by_chance(product, agent, blocks, changed):
    path = product.write("a.py", TWINS)
    result = agent.call(
        "apply_patch", patchText=f"*** Begin Patch\n*** Update File: a.py\n{blocks}*** End Patch"
    )
    pairs = zip(TWINS.split("\n"), path.read_text().split("\n"), strict=True)
    assert [number for number, (old, new) in enumerate(pairs, 1) if old != new] == (changed or [])
    assert result.ok if changed else "places in a.py (lines " in result.text


@pytest.mark.parametrize(
    ("text", "codec"), [("你好，世界", "gbk"), ("Привет", "cp1251"), ("café", "latin-1")]
)
def test_only_ascii_goes_into_a_guessed_encoding(product, open_agent, text, codec):
    path, agent = product.write("a", f"# {text}\nname = x\n".encode(codec)), open_agent()
    assert "fileEncoding" in agent.fails("edit", path="a", old_string="x", new_string="é")
    assert "see fileEncoding): a]" in agent.succeeds(
        "grep", pattern="界|П|é$" if codec != "latin-1" else "界"
    )
    agent.succeeds("edit", path="a", old_string="x", new_string="y")
    product.configure(fileEncoding=codec)
    open_agent().succeeds("edit", path="a", old_string="= y", new_string=f"= {text}")
    assert path.read_bytes() == f"# {text}\nname = {text}\n".encode(codec)


@pytest.mark.parametrize("fallback", [None, "cp1252", "utf-8"])
@pytest.mark.parametrize("bad", [b"\xe9", b"\xff \xfe \xe9 \x92"])
def test_a_few_bad_bytes_leave_a_file_utf8(fallback, bad):
    assert detect("naïve\n".encode() + bad, fallback) == ("utf-8", b"", False)


@pytest.mark.parametrize(("text", "codec"), [("每 x 你好，世界", "gbk"), ("Ві x привіт", "cp1251")])
def test_a_chance_pair_of_sound_bytes_does_not(text, codec):
    assert detect(text.encode(codec), codec)[0] == codec


def test_bytes_that_are_not_text_outlast_a_rewrite(product, agent):
    path = product.write("a", "naïve\r\n".encode() + b"odd \xff\r\n")
    agent.succeeds("read", path="a")
    assert "not text" in agent.fails("write", path="a", contents="naïve\nother \ufffd\n")
    agent.succeeds("write", path="a", contents="né\nodd \ufffd\n")
    assert path.read_bytes() == "né\r\n".encode() + b"odd \xff\r\n"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
@pytest.mark.parametrize("pattern", ["needle", r"ne+dle \d"])
def test_a_large_file_is_searched_with_true_line_numbers(product, agent, codec, pattern):
    count = 2 * scan.PIECE_BYTES // 1000
    product.write("big", ("needle 1\n" + f"{'x' * 999}\n" * count + "needle 2 é\n").encode(codec))
    assert agent.succeeds("grep", pattern=pattern) == f"big:1:needle 1\nbig:{count + 2}:needle 2 é"


@pytest.mark.parametrize("others", [0, 250], ids=["alone", "with ripgrep"])
def test_a_search_names_what_it_left_out(product, agent, others):
    for number in range(others):
        product.write(f"f{number}", "hay")
    product.write(".gitignore", "build/\n")
    product.write("build/out", "needle")
    (product.workspace / "far").symlink_to(product.user)
    expected = "[Not searched, ignored: build/]\n[Not searched, links or special files: far]"
    assert (
        agent.succeeds("grep", pattern="needle") == f"No matches in the files that were searched.\n{expected}"
    )
    assert "ignored: build/" in agent.succeeds("glob", pattern="out")
    product.write("wide", "needle".encode("utf-16-le"))
    os.truncate(product.write("huge", b"\0"), scan.PIECE_BYTES + 1)
    assert "No matches" not in agent.succeeds("search", query="needle")
    product.write("plain", "needle")
    remarks = "[Matches in binary files: wide]\n[Not searched, too large: huge]"
    assert agent.succeeds("grep", pattern="needle") == f"plain:1:needle\n{remarks}"


@pytest.mark.parametrize("step", [("write", {"path": "src/new", "contents": "x"}), ("maker", {})])
def test_a_workspace_that_is_gone_is_not_made_again(product, open_agent, step):
    product.add_tools(maker={})
    product.configure(exportDirectory="workspace")
    agent = open_agent("default")
    agent.decisions = [lambda: product.workspace.rename(product.user / "renamed") and "once"]
    assert "renamed or removed" in agent.fails(step[0], **step[1])
    assert "renamed or removed" in agent.refuses("/export markdown") and not product.workspace.exists()
