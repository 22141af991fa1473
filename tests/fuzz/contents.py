"""What a model or the web sends: calls written as text, pages, and notebooks with their edits."""

import json
from contextlib import suppress
from random import Random

from crystalcode.base.errors import ToolError
from crystalcode.conversation import Message, Reply, TextDelta, ToolCall, ToolResult, ToolSpec
from crystalcode.engine.editing import cell_json, cells
from crystalcode.engine.web import content, markdown
from crystalcode.engine.workspace import notebooks
from crystalcode.providers import written_calls
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Request, Target
from tests.fuzz.mutation import pieces
from tests.fuzz.table import DIVIDER, Parser, require_inert, text_of

_TOOLS = (ToolSpec("read", "", {}), ToolSpec("bash", "", {}))


def _salvaged(chunks, request):
    deltas = []
    salvager = Salvager(Target("openai", "", "m"), request, deltas.append)
    for chunk in chunks:
        salvager.feed(TextDelta(chunk))
    reply = salvager.finish(Reply((Message("assistant", "".join(chunks)),), "stop"))
    said = "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))
    return reply.items, "".join(delta.text for delta in deltas if not isinstance(delta, TextDelta)), said


def calls(data):
    """What follows DIVIDER is a tool's result that the model was shown."""
    text, _, shown = map(text_of, data.partition(DIVIDER))
    request = Request("", _TOOLS, [ToolResult("c", shown)])
    items, thought, said = _salvaged([text], request)
    again = _salvaged(pieces(text, Random(len(text))), request)
    found = [item for item in items if isinstance(item, ToolCall)]
    assert again[:2] == (items, thought) and (found or again[2].strip() == said.strip())
    written = written_calls.find(text, bool, request)
    assert text.startswith(written.prose) and (written.calls or written.prose == text)
    for call in written.calls:
        assert (call.name + call.arguments).encode()
    quoted = "> " + text.replace("\n", "\n> ")
    assert not written_calls.find(quoted, bool, request).calls


def pages(data):
    """What follows DIVIDER is the Content-Type."""
    body, _, kind = data.partition(DIVIDER)
    with suppress(ToolError):
        html = content.cleaned(content.decoded(kind.decode("latin-1") or "text/html", body))
        text, stops_short = markdown.convert(html, "https://a.invalid/b/", 50_000, int)
        require_inert(html, content.cleaned(text))
        assert len(text) <= 40 * len(html) + 100
        if not stops_short:  # A script is never shown, and what comes before any markup always is.
            framed = markdown.convert(f"<main>Ωa<script>Ωb</script>{html}", "", 10**6, int)[0]
            assert "Ωa" in framed and "Ωb" not in framed


def _source(cell):
    return "".join(cell["source"])


def notebook_edits(data):
    """What follows DIVIDER is a new source for the last cell."""
    raw, _, source = map(text_of, data.partition(DIVIDER))
    if not (notebook := notebooks.parse("a.ipynb", raw)):
        return
    whole, rows = json.loads(raw), notebook.text.split("\n")
    for cell, stored in zip(notebook.cells, whole["cells"], strict=True):
        assert notebook.text.startswith(cell.source, cell.start) and cell.source == _source(stored)
        require_inert(*(rows[at].encode(errors="replace").decode() for at in cell.outputs))
    assert cells._sources("a", notebook, notebook.text) == {}
    edited = json.loads(cell_json.with_sources(raw, {len(notebook.cells) - 1: source}))
    assert _source(edited["cells"][-1]) == source
    edited["cells"][-1]["source"] = whole["cells"][-1]["source"]
    assert json.dumps(edited) == json.dumps(whole)


_CALL = b'{"name": "read", "arguments": {"path": "a \\u00e9"}}'
_OUTPUTS = [
    {"output_type": "stream", "name": "stdout", "text": ["\x1b[31m1%\r", "2%\n"]},
    {"output_type": "error", "ename": "E", "evalue": "v", "traceback": ["\x1b[0mE: v"]},
    {"data": {"text/plain": ["<Figure>"], "image/png": "AAAA", "text/html": "<b>a&amp;</b><style>b</style>"}},
    {"data": {"application/json": {"a": [1]}}},
]
_NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": "# é\n[Cell 2: code]", "attachments": {"a": {"image/png": "AA"}}},
        {"cell_type": "code", "outputs": _OUTPUTS, "source": ['print("\\n😀")\n', "\tb"]},
    ],
    "nbformat": 4,
}
PARSERS = {
    "calls": Parser(
        calls,
        [
            b"I will read it.\n<tool_call>\n%s\n</tool_call>%s<tool_call>%s" % (_CALL, DIVIDER, _CALL[:30]),
            b"<think>a</think>\n<tool_call><function=bash>\n<parameter=command>\nls\n</parameter>\n"
            b"</function></tool_call>",
            b'<function_calls><invoke name="read"><parameter name="a">b</parameter></invoke>',
            b"Now:\nread<arg_key>a</arg_key><arg_value>b</arg_value>%sread <arg_key>" % DIVIDER,
            b'[TOOL_CALLS]read[ARGS]{"a": 1}',
            b'For example:\n```json\n[%s]\n```\n{"tool_calls": [{"function": %s}]}' % (_CALL, _CALL),
        ],
        [
            *(b" ", b"\n", b"```", b"~~~", b"\n> ", b". ", b"I will ", b"not ", _CALL),
            *b"<tool_call> </tool_call> <function=a> </function> <parameter=a> </parameter>".split(),
            b"<arg_key>",
            *b'</arg_key> <arg_value> </arg_value> <think> </think> [TOOL_CALLS] { } [ " \\ ` read'.split(),
        ],
        60,
    ),
    "pages": Parser(
        pages,
        [
            b'<!doctype html><meta charset="latin-1"><title>T</title><base href="/c/"><nav>n</nav><h1>A '
            b'<a href="#a">#</a></h1><p>b <b>c <i>d</i></b> <a href="e f">g</a> &amp;&#27;&#x9b;<!-- h -->',
            b'<ol start="3"><li>a<ul><li><input type=checkbox checked>b</ul><li><blockquote><pre class='
            b'"language-c"><code>`c`\n<br></code></pre></ol><dl><dt>d<dd><img alt="e"><sup>2</sup></dl>',
            b"<table><tr><th colspan=2>a<th rowspan=2>b<tr><td>|<td><table><tr><td>c<td>d</table></table>"
            b"<script>a<b</script><![CDATA[x]]><?y?>%stext/html; charset=utf-8" % DIVIDER,
        ],
        [
            *(b" ", b"\n", b"<a href=x>", b"<td colspan=29 rowspan=99>", b"=utf-16", b"=utf-7", b"=hz"),
            *b"< > </ <! <!-- --> <? & &# &#x ; = \" ' ` a <table><tr><td>a<td> &#xd800;".split(),
            *(
                b"<%s%s>" % (slash, tag)
                for tag in b"p li ol pre code b table tr td h1 title main blockquote script svg a".split()
                for slash in (b"", b"/")
            ),
        ],
        60,
    ),
    "notebooks": Parser(
        notebook_edits,
        [
            json.dumps(_NOTEBOOK, indent=1, ensure_ascii=False).encode() + DIVIDER + b'a\\n"\n\nb\n',
            json.dumps(_NOTEBOOK).encode() + DIVIDER + "é😀\r\n".encode(),
            b'{"cells":[{"source":[],"cell_type":"raw"}]}' + DIVIDER + b"a\nb",
        ],
        [
            b" ",
            b"\n",
            b'"a",',
            *rb'\n \\ \r \" \u0000 \ud83d \ude00 \u001b \/ < > <script & &#1 ] , "'.split(),
        ],
        60,
    ),
}
