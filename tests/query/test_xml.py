import pytest

FEED = """<?xml version="1.0"?>
<!-- before -->
<a:feed xmlns:a="urn:a" xmlns:lang="urn:l" xml:lang="en">
  <title> One <b>bold</b> &amp; <![CDATA[<raw>]]><!-- no --> </title>
  <entry id="1"><link href="x>y"/><link href='é &lt;'></link ></entry>
  <a:entry id="2">k="v"<more><link href="z" /></more></a:entry>
</a:feed>
"""


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        *((whole, FEED[FEED.index("<a:feed") :].strip()) for whole in ("", "/", "/feed", "/b:feed", "/*")),
        ("/feed/title", "<title> One <b>bold</b> &amp; <![CDATA[<raw>]]><!-- no --> </title>"),
        ("/feed/title/text()", "One bold & <raw>"),
        ("/feed/@lang", "en"),
        ("/feed/@xmlns:lang", "urn:l"),
        ("/feed/entry[2]/@id", "2"),
        ("/feed/*[2]/@*", "1"),
        ("/feed/entry/link", "[1]\n<link href=\"x>y\"/>\n\n[2]\n<link href='é &lt;'></link >"),
        ("//link[3]", '<link href="z" />'),
        ("//more", '<more><link href="z" /></more>'),
        ("/feed/entry[2]//link/@href", "z"),
        ("//@href", "[1]\nx>y\n\n[2]\né <\n\n[3]\nz"),
        ("//*//link/@href[3]", "z"),
        ("//entry/text()", '[1]\n\n\n[2]\nk="v"'),
    ],
)
def test_selectors(file, selector, expected):
    assert file("a.xml", FEED)(selector) == expected


def test_a_position_counts_over_all_matches_in_document_order(file):
    ask = file("a.xml", "<r><p><p><x>1</x></p><x>2</x></p><p><x>3</x></p></r>")
    assert [ask(f"//p/x[{n}]/text()") for n in (1, 2, 3)] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("/rss", "No root element rss in the document. Available: feed."),
        ("/feed/item/title", "No child element item in /feed. Available: title, entry."),
        ("//Link", "Available: link, feed, title, b, entry, more."),
        ("//link/@src", "No attribute @src in //link. Available: href."),
        ("/feed/title/@id", "There are none"),
        ("/feed/entry[3]", "/feed/entry has 2 matches"),
        ("/feed/entry[0]", "count from 1"),
        ("/feed/@lang/x", "Nothing can follow @lang"),
        ("/feed/entry[@id='1']", "from [@id='1'] on"),
        *((bad, "not full XPath") for bad in ("feed", "/feed/", "///a", "/feed/..", "/child::feed")),
    ],
)
def test_a_miss_says_what_exists(file, selector, words):
    assert words in file("a.xml", FEED).error(selector)


def test_matches_come_in_pages(file):
    ask = file("a.xml", f"<r>{''.join(f'<i>{n}</i>' for n in range(1, 61))}</r>")
    assert ask("//i").endswith("[50]\n<i>50</i>\n\n(Matches 1-50 of 60. Pass offset=51 for more.)")
    assert ask("//i", offset=60, limit=5) == "[60]\n<i>60</i>\n\n(Matches 60-60 of 60.)"
    assert "60 matches in all" in ask.error("//i", offset=61)


def test_large_results_are_cut_and_say_so(file):
    ask = file("a.xml", "<r>" + f"<i a='{'v' * 21_000}'/>" * 3 + f"<t>{'é' * 600_000}</t><z>1</z></r>")
    assert ask().endswith("Select among its children: i (3), t (1), z (1).)")
    assert ask("//i").endswith(
        "(Matches 1-2 of 3, cut at the cap of 50,000 characters. Pass offset=3 for more.)"
    )
    assert ask("//t/text()").startswith("é" * 20_000 + "\n\n(Cut at 20,000 of 600,000")
    assert ask("//i[1]/@a").startswith("v" * 20_000 + "\n\n(Cut at")
    assert ask("//z") == "<z>1</z>"
    assert all(len(ask(selector)) <= 50_000 for selector in ("", "//*", "//t", "//@a"))


@pytest.mark.parametrize(
    "subset",
    ['<!ENTITY a "b">', '<!ENTITY a SYSTEM "other.txt">', '<!ENTITY % a "b">', '%unread; <!ENTITY a "b">'],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entity_declarations_are_refused(file, subset, encoding):
    text = f"<!DOCTYPE r [\n{subset}]><r>&a;</r>"
    assert "declares an entity at line 2" in file("a.xml", text.encode(encoding)).error()


def test_the_mention_of_an_entity_is_no_declaration(file):
    assert file("a.xml", "<!-- <!ENTITY --><r><![CDATA[<!ENTITY]]></r>")("/r/text()") == "<!ENTITY"


def test_a_dtd_is_not_read_and_its_entities_stay_as_written(file):
    dtd = file("a.dtd", '<!ENTITY name "read">').path.as_uri()
    text = f'<!DOCTYPE plist PUBLIC "-//A//DTD PLIST 1.0//EN" "{dtd}"><plist v="1&name;">2&name;</plist>'
    ask = file("Info.plist", text)
    assert (ask("/plist/@v"), ask("/plist/text()")) == ("1&name;", "2&name;")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<a>\n<b></a>", "line 2, column 6: mismatched tag"),
        ("<a><b>", "ends too soon"),
        ("<a>&nbsp;</a>", "undefined entity"),
        ("<a/><a/>", "junk after document element"),
        ('{"a": 1}', 'pass format="json"'),
    ],
)
def test_bad_syntax_is_named_and_placed(file, text, words):
    assert words in file("a.config", text).error()
