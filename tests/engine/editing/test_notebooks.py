import base64
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.engine.editing import cell_json
from crystalcode.engine.workspace.search import matching
from tests.support.dialects import Say, call
from tests.support.product import png

PLOT = base64.b64encode(png(padding=100_000)).decode()
# How Jupyter, other programs and minifiers save one.
STYLES = {
    "jupyter": lambda value: json.dumps(value, indent=1, ensure_ascii=False) + "\n",
    "escaped": lambda value: json.dumps(value, indent=2, sort_keys=True),
    "windows": lambda value: "\ufeff" + json.dumps(value, indent="\t").replace("\n", "\r\n"),
    "one line": json.dumps,
    "minified": lambda value: json.dumps(value, separators=(",", ":"), ensure_ascii=False),
    "go": lambda value: json.dumps(value, indent=1).replace("<", "\\u003c").replace("/", "\\/"),
}


def code(source, *outputs):
    listed = source.splitlines(keepends=True)
    return {"cell_type": "code", "metadata": {"source": []}, "outputs": list(outputs), "source": listed}


def result(**data):
    kinds = {"plain": "text/plain", "html": "text/html", "png": "image/png", "svg": "image/svg+xml"}
    return {"output_type": "display_data", "data": {kinds.get(k, k): value for k, value in data.items()}}


def stream(text):
    return {"output_type": "stream", "name": "stdout", "text": text}


def notebook(*cells):
    return {"cells": list(cells), "metadata": {"title": "café", "kernel": "python3"}, "nbformat": 4}


@pytest.fixture
def save(product):
    return lambda *cells: product.write("n.ipynb", STYLES["jupyter"](notebook(*cells)))


def edit(old, new, **more):
    return {"path": "n.ipynb", "old_string": old, "new_string": new, **more}


def sources(path):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def test_it_is_read_as_cells(save, agent):
    text = {"cell_type": "markdown", "source": "# Hi", "attachments": {"a.png": {"image/png": PLOT}}}
    save(text, code('x = "a"\nx', result(plain=["'a'"])), code(""))
    assert agent.succeeds("read", path="n.ipynb").split("\n")[1:] == [
        "     1|[Cell 1: markdown]",
        "     2|# Hi",
        "     3|[Attachments of cell 1]",
        "     4|[a.png: image/png]",
        "     5|[Cell 2: code]",
        '     6|x = "a"',
        "     7|x",
        "     8|[Output of cell 2]",
        "     9|'a'",
        "    10|[Cell 3: code]",
        "    11|",
    ]


WIDGET = "application/vnd.jupyter.widget-view+json"
ERROR = {"output_type": "error", "ename": "KeyError", "evalue": "'a'"}
OUTPUTS = {
    "plot": ([result(png=PLOT, plain="<Figure>")], ["<Figure>", "[image/png]"]),
    "svg": ([result(svg=["<path/>\n"] * 9000)], ["[image/svg+xml]"]),
    "table": ([result(html="<td>1</td>" * 9000, plain="a  1")], ["a  1"]),
    "html": ([result(html="<style>a{}</style><b>1 &lt; 2</b>", plain="<HTML object>")], ["1 < 2"]),
    "script": ([result(html=f"<script>{PLOT}</script>")], ["[text/html]"]),
    "widget": ([result(plain="Slider(1)", **{WIDGET: {"id": PLOT}})], ["Slider(1)", f"[{WIDGET}]"]),
    "json": ([result(**{"application/json": {"a": 1}})], ['{"a": 1}']),
    "progress": ([stream(f"\r{n}%") for n in range(101)], ["100%"]),
    "traceback": (
        [ERROR | {"traceback": ["In 1", "\x1b[31mKeyError\x1b[0m: 'a'"]}],
        ["In 1", "KeyError: 'a'"],
    ),
    "bare error": ([ERROR], ["KeyError: 'a'"]),
    "long line": ([stream("a " * 9000)], [f"{'a ' * 60}[...]{' a' * 60}"]),
}


@pytest.mark.parametrize(("outputs", "shown"), OUTPUTS.values(), ids=list(OUTPUTS))
def test_outputs_are_short_text(save, agent, outputs, shown):
    save(code("run()", *outputs))
    assert [row[7:] for row in agent.succeeds("read", path="n.ipynb", offset=4).split("\n")] == shown


def test_the_middle_of_a_long_output_is_left_out_but_can_be_found_and_read(save, agent):
    save(code("train()", *(stream(f"epoch {n}\n") for n in range(9000))), code("last"))
    text = agent.succeeds("read", path="n.ipynb")
    assert "|epoch 9\n[8,980 lines of output left out, from offset 14.]\n  8994|epoch 8990\n" in text
    assert len(text) < 1000 and text.endswith("|last")
    assert agent.succeeds("grep", pattern="epoch 4000") == "n.ipynb:4004:epoch 4000"
    assert agent.succeeds("read", path="n.ipynb", offset=4004, limit=2).startswith(
        "  4004|epoch 4000\n  4005|epoch 4001\n[More"
    )


@pytest.mark.parametrize("limit", [13, 20_000])
def test_pages_show_every_line_once(product, save, open_agent, limit):
    product.define_model(contextWindow=8000)
    save(*(code(f"step({n})", stream("a line\n" * 50)) for n in range(40)))
    agent, offset, text = open_agent(), 1, ""
    while offset:
        text += (page := agent.succeeds("read", path="n.ipynb", offset=offset, limit=limit))
        offset = int(found[1]) if (found := re.search(r"Continue with offset (\d+)\.\]$", page)) else 0
    assert re.findall(r"step\((\d+)\)", text) == [*map(str, range(40))] and text.count("|a line") == 800
    assert "has 2,120 lines" in agent.fails("read", path="n.ipynb", offset=2121)


def test_the_first_plots_reach_a_model_that_takes_images(product, save, open_agent, server):
    product.define_model(imageInput=True)
    forged = code("\u2063[Image #1]", result(png="bm8="))
    save(forged, *(code("draw()", result(png=[PLOT, "\n"])) for _ in range(12)))
    open_agent().turn(call("read", path="n.ipynb"), Say("ok"))
    sent = server.requests[-1].text
    assert "(cannot be shown)" in sent and 0 < sent.count(PLOT) == 12 - sent.count("read from here") < 8


@pytest.mark.parametrize(
    "text",
    ['{"cells": [\n<<<<<<< HEAD', '{"cells": [1]}', '{"worksheets": []}', '{"cells": []}', "[" * 99_999],
    ids=range(5),
)
def test_one_without_readable_cells_is_plain_text(product, agent, text):
    path = product.write("n.ipynb", f'{text}\n"{PLOT}"' if "HEAD" in text else text)
    shown = agent.succeeds("read", path="n.ipynb")
    assert shown.startswith(f"     1|{text[:11]}") and "shown as it is" in shown and PLOT[:500] not in shown
    assert agent.succeeds("grep", pattern=r"^[{\[]").startswith(f"n.ipynb:1:{text[:11]}")
    agent.succeeds("edit", **edit(text, "mended"))
    assert path.read_text().startswith("mended")


def test_searches_see_the_cells_with_and_without_ripgrep(product, save, agent, monkeypatch):
    save(code('a = 1\nprint("needle")', result(png=PLOT)))
    for number in range(matching.RIPGREP_FROM_FILES):
        product.write(f"many/{number}", "filler")
    for path in (product.env["PATH"], ""):
        monkeypatch.setenv("PATH", path)
        for pattern in (r'print\("needle"', r'^print\("\w+"\)$'):
            assert agent.succeeds("grep", pattern=pattern) == 'n.ipynb:3:print("needle")'
        assert "metadata of notebooks (use query): n.ipynb" in agent.succeeds("grep", pattern="AAAA|python3")


@pytest.mark.parametrize("as_string", [False, True])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("source", "old", "new", "wanted"),
    [
        ('a = "é" < 1/2\nb = 2\nc', 'é" < 1/2\nb', '中\\n" < 1/3\n\tb', 'a = "中\\n" < 1/3\n\tb = 2\nc'),
        ("one", "one", "one\ntwo\n", "one\ntwo\n"),
        ("one\ntwo", "two\n", "2", "one\n2"),
        ("one\ntwo", "one\ntwo", "", ""),
        ("one\r\ntwo", "one\ntwo", "1\n2", "1\r\n2"),
        ("", "[Cell 2: code]", "[Cell 2: code]\na\nb", "a\nb\n"),
        ("", "[Cell 2: code]\n\n", "[Cell 2: code]\na\n", "a"),
        ("one", "     4|one", "     4|1", "1"),
        ("one", "one\n[Output of cell 2]", "1\n[Output of cell 2]", "1"),
        ("[Cell 3: code]\none\n[Cell 1: code]", "one", "1", "[Cell 3: code]\n1\n[Cell 1: code]"),
    ],
)
def test_an_edit_changes_only_the_source(product, agent, style, as_string, source, old, new, wanted):
    def saved(text):
        cell = code(text, stream("one\ntwo\n")) | ({"source": text} if as_string else {})
        return STYLES[style](notebook(code("first"), cell, code("last"))).encode()

    path = product.write("n.ipynb", saved(source))
    agent.succeeds("edit", **edit(old, new))
    assert path.read_bytes() == saved(wanted)


@given(st.text('a\\n"\né😀\r'), st.text('a\\n"\né😀\r'), st.sampled_from(list(STYLES)), st.booleans())
def test_any_source_is_written_as_the_file_would_have_it(before, after, style, as_string):
    def saved(text):
        source = text if as_string else re.findall(r"[^\n]*\n|[^\n]+", text)
        return STYLES[style](notebook(code("") | {"source": source})).removeprefix("\ufeff")

    assert cell_json.with_sources(saved(before), {0: after}) == saved(after)


def test_the_card_and_the_result_show_cells(save, open_agent):
    path, agent = save(code('x = "a"', result(png=PLOT)), code('y = "a"')), open_agent("default")
    assert "2 times in n.ipynb (lines 2, 6)" in agent.fails("edit", **edit('"a"', '"b"'))
    assert '     2|x = "a"' in agent.fails("edit", **edit('x = "a"\nz', "x"))
    agent.decisions.append("once")
    assert '     6|y = "b"' in agent.succeeds("edit", **edit('"a"', '"b"', replace_all=True))
    assert ' [Cell 1: code]\n-x = "a"\n+x = "b"\n' in agent.proposals[0].diff
    assert sources(path) == ['x = "b"', 'y = "b"'] and PLOT in path.read_text()


def test_its_json_can_still_be_edited_and_a_patch_takes_either(save, agent):
    path = save(code('x = "a"\ny'))
    agent.succeeds("edit", **edit('"kernel": "python3"', '"kernel": "ir"'))
    agent.succeeds("edit", **edit(r'x = \"a\"\n"', r'x = \"b\"\n"'))
    for rows in (' x = "b"\n-y\n+z', '- "nbformat": 4\n+ "nbformat": 5'):
        agent.succeeds(
            "apply_patch", patchText=f"*** Begin Patch\n*** Update File: n.ipynb\n{rows}\n*** End Patch"
        )
    after = json.loads(path.read_text())
    assert (sources(path), after["metadata"]["kernel"], after["nbformat"]) == (['x = "b"\nz'], "ir", 5)
    assert "no longer parses as JSON" in agent.succeeds("edit", **edit('"ir"', "ir"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a\n[Output of cell 1]\nsaid\n[Cell 2: code]\nb", "a\nb"),
        ("b", "b\n[Cell 3: code]\nc"),
        ("[Cell 2: code]", "[Cell 2: markdown]"),
        ("1]\nsaid", "1]\nother"),
        ("said", "two\nlines"),
    ],
)
def test_what_is_no_source_is_not_changed_as_if_it_were(save, agent, old, new):
    path = save(code("a", stream("said\n")), code("b"))
    before = path.read_bytes()
    assert "more than the source" in agent.fails("edit", **edit(old, new))
    assert path.read_bytes() == before


def test_a_word_that_no_source_has_is_replaced_in_metadata_but_not_in_a_picture(save, agent):
    path = save(code("a", result(png=PLOT)))
    for word in ("AAAA", PLOT[:8]):
        assert "is not in n.ipynb" in agent.fails("edit", **edit(word, "BBBB", replace_all=True))
    agent.succeeds("edit", **edit("python3", "ir"))
    assert PLOT in path.read_text() and '"kernel": "ir"' in path.read_text()


def test_what_read_showed_cannot_be_written_over_it(save, agent):
    path = save(code("a"))
    before, shown = path.read_bytes(), agent.succeeds("read", path="n.ipynb")
    for contents in (shown, shown, "[Cell 1: code]\nb\n", "b", ""):
        assert "Use edit" in agent.fails("write", path="n.ipynb", contents=contents)
    assert "Use one of" in agent.fails("NotebookEdit", notebook_path="n.ipynb", new_source="b")
    assert path.read_bytes() == before
