import pytest

from crystalcode.engine.library import front_matter


def fields(text):
    return front_matter.split(f"---\n{text}\n--- \nBody")[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use it: well # why", "Use it: well"),
        ("Fixes #12 in C#", "Fixes #12 in C#"),
        ('"a # b" # c', "a # b"),
        ("'it''s'", "it's"),
        ('"quoted" and not', '"quoted" and not'),
        (r'"\u2019\x41\U0001F600\ud83d\ude00\t\"\\n\_\q "', '’A😀😀\t"\\n\xa0\\q '),
        (r'"\ud83d"', "\ufffd"),
        ('"one\\\n   word, two\n  lines\n\n  apart"', "oneword, two lines\napart"),
        (">-\n  one\n  line\n\n  next # kept", "one line\nnext # kept"),
        ("|+ # c\n  one\n    two\n\n  # three\n# not mine", "one\n  two\n\n# three"),
        ("\n  one\n  line: here", "one line: here"),
        ("[a] [b]", "[a] [b]"),
        ("[message]", "[message]"),
        ("~", ""),
        (
            'Do. <example>\nContext: x\nuser: "y"\nassistant: z\n</example>',
            'Do. <example> Context: x user: "y" assistant: z </example>',
        ),
    ],
)
def test_texts(written, meant):
    found = fields(f"meta:\n  description: no\nDescription: {written}\n'name': a")
    assert (found.text("description"), found.text("name"), found.besides("meta", "description")) == (
        meant,
        "a",
        ["name"],
    )


@pytest.mark.parametrize(
    "written",
    [
        "Read, Bash(git add:*, x #1) # why",
        "Read Bash(git add:*, x #1)",
        '"Read, Bash(git add:*, x #1)"',
        "\"Read\", 'Bash(git add:*, x #1)'",
        '[Read, "Bash(git add:*, x #1)",] # why',
        "[\n  Read, # why\n  Bash(git add:*, x #1)\n]",
        "\n- Read # why\n# more\n- 'Bash(git add:*, x #1)'",
        "\n  - Read\n\n  - Bash(git add:*, x #1)",
        ">\n  Read,\n  Bash(git add:*, x #1)",
    ],
)
def test_lists(written):
    assert fields(f"allowed_tools: {written}\nb: c").items("allowed-tools") == (
        "Read",
        "Bash(git add:*, x #1)",
    )


def test_an_empty_list_is_not_a_missing_one_and_globs_keep_their_commas():
    found = fields("a: []\nb:\nc: src/*.{ts,tsx}, my docs/**\nd: [*.md]")
    assert [found.items(key, ",") for key in "abcde"] == [
        (),
        None,
        ("src/*.{ts,tsx}", "my docs/**"),
        ("*.md",),
        None,
    ]


def test_maps_and_flags():
    found = fields("a:\n  b:\n    c: Off\n  d: 1\ne: {f: {g: yes}, h: 'x, y'}\ni: perhaps")
    assert found.nested("a").nested("b").flag("c", True) is False and found.nested("a").flag("d", False)
    assert found.nested("e").nested("f").flag("g", False) and found.nested("e").text("h") == "x, y"
    with pytest.raises(ValueError, match="true or false"):
        found.flag("i", False)


def test_front_matter_may_be_missing_or_empty_but_must_end():
    assert front_matter.split("Text\n---\na: b\n---")[1].startswith("Text")
    assert front_matter.split("---\n---\nText\n---\n")[1] == "Text\n---"
    with pytest.raises(ValueError, match="no line of ---"):
        front_matter.split("---\na: b\n")
