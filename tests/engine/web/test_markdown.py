import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.web.markdown import convert

URL = "https://docs.example/guide/page"


def markdown(html):
    return convert(html, URL, 1_000_000, Cancel().check)[0]


CASES = {
    "title": ("<title>A &amp; B</title><h2>Part<a href='#p'>¶</a></h2>AT&T", "# A & B\n\n## Part\n\nAT&T"),
    "own heading": ("<title>Site</title><h1><b>Page</b></h1>", "# Page"),
    "spans": ("<p>a\n <b> b </b><i></i><del>c</del> 10<sup>3</sup><br>d", "a **b** ~~c~~ 10^3\nd"),
    "stars": ("<em>f(int *p)</em>", "f(int *p)"),
    "inline code": (
        "<code>a<b>`</b></code> <a href=x><code>f</code></a>",
        "`` a` `` [`f`](https://docs.example/guide/x)",
    ),
    "links": (
        "<a href='../a b'>A</a> <a href='../a b'>A</a> <a href='javascript:x'>B</a> <a href='//[bad'>C</a>",
        "[A](https://docs.example/a%20b) A B C",
    ),
    "base": ("<base href='//cdn.example/v2/'><a href=a>A</a>", "[A](https://cdn.example/v2/a)"),
    "link around blocks": ("<a href=/a><h3>A</h3><p>B</p></a>", "### [A](https://docs.example/a)\n\nB"),
    "images": ("<img src=a alt='A plot'><img src=b>", "[image: A plot]"),
    "long tag": (f"a<img src='data:{'A' * 99_000}'>b<script x='{'A' * 99_000}'>c</script>", "ab"),
    "lists": ("<ol start=9><li>a<li><p>b<ul><li>c</ul></ol><ul><li>d", "9. a\n10. b\n    - c\n\n- d"),
    "definitions": ("<dl><dt>a<dd>b<dt>c<dd>d</dl>", "a\n: b\nc\n: d"),
    "quotation": ("<blockquote>a<br>b</blockquote>c", "> a\n> b\n\nc"),
    "code": (
        "<ul><li><pre><code class=language-py>\nif a &lt; 1:\n  <b>```</b></code></pre>",
        "- ````py\n  if a < 1:\n    ```\n  ````",
    ),
    "code by lines": ("<pre><div>a</div><div>b<br></div><div>c</div></pre>", "```\na\nb\nc\n```"),
    "table": ("<table><tr><th>a<th>b<tr><td>c|d<td><p>e<p>f</table>", "| a | b |\n|-|-|\n| c\\|d | e<br>f |"),
    "spanning cells": (
        "<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>d<td>e<td>f</table>",
        "| a | b |  | c |\n|-|-|-|-|\n|  | d | e | f |",
    ),
    "layout table": ("<table><tr><td>a<td><h2>b</h2><pre>c</pre></table>", "a\n\n## b\n\n```\nc\n```"),
    "clutter": (
        "<nav>x</nav><script>'<p>x'</script><style>x</style><!-- x --><svg><title>x</title></svg><p hidden>x"
        "<p>a<i aria-hidden=true>x</i><i style='DISPLAY: none'>x</i><i class='b sr-only'>x</i><footer>x",
        "a",
    ),
    "hidden body": ("<body style='display:none'>a<img hidden>b", "ab"),
    "main": ("<div>x</div><main>a</main>x", "a"),
    "empty main": ("<main></main>a", "a"),
    "stray ends": (
        "</p></b><div><table><tr><td>a</div><td>b</table><h2>c</h3>d",
        "| a | b |\n|-|-|\n\n## c\n\nd",
    ),
    "faults of the parser": (f"<![x]>a&#{'9' * 5000};<!-- x", "a\ufffd"),
}


@pytest.mark.parametrize("name", CASES)
def test_html_becomes_markdown(name):
    html, expected = CASES[name]
    assert markdown(html) == expected


@pytest.mark.parametrize("opening", ["<div>", "<b>x", "<ul><li>x", "<blockquote>x", "<table><tr><td>x<td>"])
def test_depth_neither_recurses_nor_multiplies_the_text(opening):
    text = markdown(opening * 5000 + "</none>" * 5000 + "deepest")
    assert "deepest" in text and len(text) < 5000 * 30


@pytest.mark.parametrize("unfinished", ["<a ", "</a ", "<a x='", "<!--"])
def test_unfinished_tags_cost_little(unfinished):
    tracemalloc.start()
    try:
        assert markdown("start" + unfinished * 200_000) == "start"
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_it_stops_when_it_has_enough_or_is_cancelled():
    text, stops_short = convert("<p><a href=x>word</a>" * 1000, URL, 100, Cancel().check)
    assert stops_short and 0 < len(text) < 200
    assert convert("a" + "<div>" * 200_000, URL, 100, Cancel().check) == ("a", True)
    (cancel := Cancel()).set()
    with pytest.raises(Cancelled):
        convert("<p>a", URL, 100, cancel.check)


TAGS = "a b code pre p h1 ul ol li dd table tr td th main title blockquote nav sup br"
PIECES = [form.format(tag) for tag in TAGS.split() for form in ("<{}>", "</{}>", "<{} href=y colspan=2>x")]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(1, 300))
def test_any_order_of_tags_gives_text_without_tags(pieces, characters):
    text, _ = convert("".join(pieces), URL, characters, Cancel().check)
    assert "</" not in text and "href" not in text
