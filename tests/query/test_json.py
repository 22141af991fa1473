import json

import pytest

from crystalcode.query import _json_parse

RFC_6901 = r"""{"foo": ["bar", "baz"], "": 0, "a/b": 1, "c%d": 2, "e^f": 3, "g|h": 4, "i\\j": 5,
"k\"l": 6, " ": 7, "m~n": 8}"""


@pytest.mark.parametrize(
    ("pointer", "expected"),
    [
        ("", json.dumps(json.loads(RFC_6901), indent=2)),
        ("/foo", '[\n  "bar",\n  "baz"\n]'),
        ("/foo/0", "bar"),
        *zip(
            ["/", "/a~1b", "/c%d", "/e^f", "/g|h", "/i\\j", '/k"l', "/ ", "/m~0n"], "012345678", strict=True
        ),
    ],
)
def test_the_examples_of_rfc_6901(file, pointer, expected):
    assert file("a.json", RFC_6901)(pointer) == expected


def test_escapes_are_undone_once(file):
    assert file("a.json", '{"~1": "right", "/": "wrong"}')("/~01") == "right"


@pytest.mark.parametrize("number", ["1.50", "1e400", "-0", "-0.0", "1E+2", "9" * 5000], ids=lambda n: n[:9])
def test_numbers_stay_as_written(file, number):
    ask = file("a.json", f'{{"a": [{number}]}}')
    assert ask("/a/0") == number
    assert ask() == f'{{\n  "a": [\n    {number}\n  ]\n}}'
    assert file("bare", number)() == number
    among_short = file("a.json", f"[{number}{',10' * 9000}]")
    assert (among_short("/0"), among_short("/1")) == (number, "10")


def test_scalars_are_raw(file):
    ask = file("a.json", r'[true, false, null, "", "a\n\"é\ud83d\ude00", "\ud800", {}, []]')
    assert [ask(f"/{n}") for n in range(8)] == ["true", "false", "null", "", 'a\n"é😀', r"\ud800", "{}", "[]"]
    assert json.loads(ask().encode())[5] == "\ud800"


def test_arrays_come_in_pages(file):
    ask = file("a.json", json.dumps(list(range(120))))
    first, note = ask().split("\n\n")
    assert (json.loads(first), note) == (list(range(50)), "(Items 1-50 of 120. Pass offset=51 for more.)")
    assert ask(offset=119) == "[\n  118,\n  119\n]\n\n(Items 119-120 of 120.)"
    assert json.loads(ask(limit=200)) == list(range(120))
    assert "120 items in all" in ask.error(offset=121)


@pytest.mark.parametrize("paging", [{"offset": 1}, {"limit": 50}])
@pytest.mark.parametrize("pointer", ["", "/a"])
def test_only_arrays_have_pages(file, pointer, paging):
    assert "arrays only" in file("a.json", '{"a": 1}').error(pointer, **paging)


@pytest.mark.parametrize(
    ("pointer", "words"),
    [
        ("/nope", 'The root has no member "nope". Its members: list, a~1b, empty.'),
        ("/list/2", "its indexes are 0 to 1"),
        ("/list/" + "9" * 2000, "its indexes are 0 to 1"),
        ("/list/01", "no leading zeros"),
        ("/list/-", 'no index "-"'),
        ("/list/١", "An index is digits"),
        ("/list/0/x", "/list/0 is a number"),
        ("/list/1/x", "/list/1 is null"),
        ("/empty/x", "an empty object"),
        ("/a/b/c", "try /a~1b/c"),
        ("/", "Drop the last /"),
        ("list.0", "Put / before"),
        ("/a~b", "write ~0"),
    ],
    ids=lambda text: text[:20],
)
def test_a_miss_says_what_exists(file, pointer, words):
    assert words in file("a.json", '{"list": [1, null], "a/b": {"c": 1}, "empty": {}}').error(pointer)


def test_of_many_members_the_likely_ones_are_listed(file):
    error = file("a.json", json.dumps({f"lib/P{n}": 0 for n in range(5000)})).error("/p4321")
    assert "members: lib~1P4321, lib~1P0," in error
    assert error.endswith("and 4900 more.")


@pytest.mark.parametrize(
    ("text", "pointer"),
    [
        ('{"ok": 1, "a": 1, "a": 1}', "/a"),
        (r'{"ok": 1, "a": 1, "\u0061": 2}', "/a"),
        ('{"ok": 1, "x": [0, {"y": {"a/b": ":", "a/b": {"c": 1}}}]}', "/x/1/y/a~1b"),
        ('{"ok": 1, "x": {"": 1, "": 2}, "x": 3}', "/x/"),
    ],
)
def test_a_repeated_name_anywhere_rejects_the_document(file, text, pointer):
    assert f"repeats the member {pointer}," in file("a.json", text).error("/ok")


def test_strings_hide_their_punctuation_wherever_the_leaping_ends(file, monkeypatch):
    text = json.dumps({'":': ["", '"', 'a"[', "[" * 300], "": {":": ':"{'}, "\\": ['\\"', "]"], "z": 1})
    monkeypatch.setattr(_json_parse, "_LEAP_BYTES", len(text) + 100)
    for leaps in range(text.count('"') + 1):
        monkeypatch.setattr(_json_parse, "_TRIAL_LEAPS", leaps)
        assert file("a.json", text)("/z") == "1"
        assert "repeats the member /z" in file("a.json", text[:-1] + ', "z": 2}').error()


def test_only_long_strings_are_leapt_over():
    long, short = (json.dumps(["x" * size] * 5000).encode() for size in (300, 10))
    assert _json_parse._between_long_strings(long)[1] == len(long) - 1
    assert len(_json_parse._between_long_strings(short)[0]) < 1000


def test_strings_hide_their_punctuation_wherever_a_piece_ends(file, monkeypatch):
    monkeypatch.setattr(_json_parse, "_TRIAL_LEAPS", 0)
    text = json.dumps({'":': ["\\", '\\"', "[" * 300], "\\\\": {"": ':"{'}, "z": 1})
    for size in range(1, 24):
        monkeypatch.setattr(_json_parse, "_PIECE_BYTES", size)
        assert file("a.json", text)("/z") == "1"
        assert "repeats the member /z" in file("a.json", text[:-1] + ', "z": 2}').error()


@pytest.mark.parametrize("name", ["a.jsonc", "A.JSON", "package.json", "bun.lock", ".babelrc"])
def test_comments_and_trailing_commas_are_skipped(file, name):
    text = '// "a: [\r\n{"url": "a://b/*c*/", /* "url": \\"\n é */ "q\\"": [",]", /**/], // }\n} // end'
    assert json.loads(file(name, text)()) == {"url": "a://b/*c*/", 'q"': [",]"]}


def test_what_a_comment_holds_counts_neither_as_depth_nor_as_a_member(file):
    assert file("a.json", '{"a": 1, /* "a": ' + "[" * 300 + ' */ "b": [2,],}')("/b/0") == "2"
    assert "repeats the member /a" in file("a.json", '{"a": 1, // it\'s "\n"a": 2}').error()
    assert "levels deep" in file("a.json", '// "\n' + "[" * 5000 + "]" * 5000).error()


def test_plain_json_is_never_searched_for_comments(file, monkeypatch):
    monkeypatch.delattr(_json_parse.jsonc, "as_json")
    assert file("tsconfig.json", '{"a": "// b,]"}')("/a") == "// b,]"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", '{\n  // why\n  "a" 1}', "line 3, column 7"),
        ("a.json", "[,]", "line 1, column 2"),
        ("a.json", "// only this", "ends too soon"),
        ("a.json", '["NaN", NaN]', "column 9: NaN is not a number"),
        ("a.json", "[-Infinity]", "column 2: -Infinity is not a number"),
        ("a.json", "{}\n{}\n", "line 2, column 1: a second document"),
        ("a.json", '{"a": [1', "ends too soon"),
        ("a.json", "{'a': 1}", "single quotes"),
        ("a.json", "{\n<<<<<<< HEAD\n", "a merge conflict"),
        ("a.json", "```json\n{}\n```", "a Markdown fence"),
        ("a.json", "[01]", "column 3"),
        ("a.json", "<a/>", 'pass format="xml"'),
        ("a.jsonc", "/* é\n é */ [x]", "line 2, column 8"),
        ("a.jsonc", "[1] /* open", "column 5: a comment that is never closed"),
        ("a.jsonc", "[1/**/2]", "column 7"),
        ("a.jsonc", "[1,,]", "not valid JSON"),
    ],
)
def test_bad_syntax_is_named_and_placed(file, name, text, words):
    assert words in file(name, text).error()


def test_a_long_scalar_is_cut(file):
    ask = file("a.json", json.dumps({"fits": "a" * 20_000, "long": "b" * 20_001}))
    assert ask("/fits") == "a" * 20_000
    assert ask("/long").startswith("b" * 20_000 + "\n\n(Cut at 20,000 of 20,001 characters")
    assert '"… (cut from 20,001 characters)\n}\n\n(Values over 20,000' in ask()


def test_a_large_object_is_outlined(file):
    ask = file("a.json", json.dumps({"v": 1.5, "all": {f"p{n}": [n] for n in range(9000)}}))
    assert ask().startswith('{\n  "v": 1.5\n  "all": {9000 members}\n}\n\n(An outline: ')
    assert '"p0": [1 item]' in ask("/all")
    assert "of 9000 members" in ask("/all")
    assert len(ask("/all")) <= 50_000


def test_a_large_page_ends_at_a_whole_item(file):
    ask = file("a.json", json.dumps(["a" * 15_000] * 4 + [["b" * 15_000] * 4]))
    items, note = ask().split("\n\n")
    assert json.loads(items) == ["a" * 15_000] * 3
    assert note == "(Items 1-3 of 5, cut at the cap of 50,000 characters. Pass offset=4 for more.)"
    assert ask(offset=5).startswith("[\n  4: [4 items]\n]\n\n(An outline: item /4 alone")


@pytest.mark.parametrize("character", ["\0", "\ud800"], ids=ascii)
def test_escapes_count_towards_the_cap(file, character):
    ask = file("a.json", json.dumps({"a": character * 19_000, character * 60_000: 1}))
    assert all(len(ask(pointer).encode()) <= 50_000 for pointer in ("", "/a"))
