"""For each parser: good inputs, the words of its grammar, and what must hold for any input."""

import json
import marshal
import os
from contextlib import suppress
from random import Random
from tempfile import TemporaryFile
from threading import Event

from crystalcode import api
from crystalcode.base import jsonc
from crystalcode.base.errors import ToolError
from crystalcode.conversation import ToolCall, ToolResult
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract import saved_sessions
from crystalcode.engine.editing import patch_format
from crystalcode.engine.library import front_matter
from crystalcode.engine.shell import hazards, line, readers
from crystalcode.engine.store import header, index, listing, reading, records
from crystalcode.engine.store.log_reader import DAMAGED, LogReader
from crystalcode.providers import wire
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.protocols import PROTOCOLS
from crystalcode.providers.target import Target
from crystalcode.query import _json_parse, _json_pointer, _json_print, _xml_parse, _xml_print, _xml_select
from crystalcode.query._output import Page
from crystalcode.query._source import Source
from display.composer.field import Field
from display.composer.vim.modes import Vim
from display.input.decoder import Decoder
from display.input.events import Key, Paste
from tests.fuzz import configuration, contents, fencing, patching, peers
from tests.fuzz.mutation import pieces
from tests.fuzz.table import DIVIDER, FIXTURES, Parser, saved, text_of
from tests.support import dialects


def _typed(chunks):
    decoder = Decoder()
    return (
        [event for chunk in chunks for event in decoder.feed(chunk)] + decoder.flush() + decoder.end_paste()
    )


def keys(data):
    events = _typed([data])
    assert events == _typed(pieces(data, Random(len(data))))
    assert not any(event.name < " " for event in events if isinstance(event, Key))


def vim(data):
    """A draft, and after DIVIDER what is typed. Undo brings the draft back, and redo the result."""
    text, _, typed = map(text_of, data.partition(DIVIDER))
    field, names = (
        Field(multiline=True),
        {"\x1b": "escape", "\x12": "ctrl+r", "\b": "backspace", "\r": "enter"},
    )
    for row in text[:5000].split("\t"):
        field.handle(Paste(row))
    field.vim, draft = Vim(field, bool), field.draft
    start = draft.whole

    def press(keys):
        for key in keys:
            if key in names or key.isprintable():
                field.handle(Key(names.get(key, key)))
            assert 0 <= draft.caret <= len(draft.text)
        return draft.whole

    result = press(f"\x1b{typed[:30]}\x1b\x1b")
    assert result.encode() is not None and press("99u") == start
    assert press("\x12" * 30) == result or "u" in typed


_CLIENTS = [PROTOCOLS[name](Target(name, "", "m")) for name in dialects.PROTOCOLS[1:]]


def _decoded(client, chunks):
    decoder, deltas = client._new_decoder(), []
    try:
        for chunk in chunks:
            deltas += decoder.feed(chunk)
            if decoder.ended:
                break
        last, reply = decoder.close()
    except ProviderError as error:
        return deltas, error.message
    return deltas + last, wire.dumps([records.from_item(item) for item in reply.items]), reply[1:]


def streams(data):
    """The first byte chooses the protocol."""
    client, body = _CLIENTS[sum(data[:1]) % len(_CLIENTS)], data[1:]
    assert _decoded(client, [body]) == _decoded(client, pieces(body, Random(len(body))))


def patches(data):
    with suppress(ToolError):
        for section in patch_format.parse(text_of(data)):
            assert section.path
            assert all(row[0] in " +-" for block in section.blocks for row in block.lines)


def shell(data):
    """Lines are only parsed. Nothing here may run one."""
    text = text_of(data)
    assert hazards.assess(text)
    for part in line.parse(text) or ():
        readers.only_reads(part.texts)
        quoted = " ".join("'" + word.replace("'", "'\\''") + "'" for word in part.texts)
        if len(quoted) <= line.MAX_CHARACTERS and "=" not in part.texts[0]:
            assert [again.texts for again in line.parse(quoted)] == [part.texts]


def _source(path, text):
    return Source(path, path.rpartition(".")[2], text, text.encode())


_STOP = Event()
_XML = '<f xmlns:a="u" l="en"><e a:id="1">x<e/><t>y</t></e><a:e><![CDATA[z]]></a:e></f>'
_DOCUMENT = _xml_parse.Document(_source("a.xml", _XML), _STOP)
_TREE = _json_parse.parse(_source("a.json", '{"a":[1,{"b/c":null,"~":""}],"":{},"d":[]}'), _STOP)


def selectors(data):
    text, page = text_of(data), Page(None, None)
    with suppress(api.ToolError):
        names = _json_pointer.split(text)
        assert _json_pointer.join(names) == text
        _json_print.show(_json_pointer.follow(_TREE, names), page)
    with suppress(api.ToolError):
        _xml_print.show(_DOCUMENT, _xml_select.select(_DOCUMENT, _xml_select.parse(text), _STOP), page, _STOP)


def skills(data):
    try:
        fields, body = front_matter.split(text_of(data))
    except ValueError as error:
        assert "front matter" in str(error)
    else:
        assert text_of(data).rstrip().endswith(body)
        for key in fields.written:
            assert isinstance(fields.text(key), str) and all(fields.items(key) or ())
            assert all(fields.nested(key).written.values())


def comments(data):
    text = text_of(data)
    with suppress(api.ToolError):
        _json_parse.parse(_source("a.jsonc", text), _STOP)
    try:
        value = jsonc.parse(text)
    except (ValueError, RecursionError):  # `document.load` words both.
        return
    assert 1 <= jsonc.line_of(text, ("a", 1, "b")) <= text.count("\n") + 1
    if isinstance(value, dict):
        assert jsonc.parse(jsonc.with_member(text, ("7", "x"), 1))["7"]["x"] == 1
        if "a" in value and "A" not in value and not value.repeated:
            del value["a"]
            assert json.dumps(jsonc.parse(jsonc.with_member(text, ("a",), None))) == json.dumps(value)


def logs(data):
    header.fields(data[: header.MAX_BYTES])
    with TemporaryFile(buffering=0) as file:
        file.write(data)
        log = LogReader(file.fileno())
        assert all(data.startswith(line, at) or line == DAMAGED for at, line in log.lines(0, log.size))
        list(reading.with_calls(reading.archived(log)))
        items, state, _ = reading.replayed(log)
    calls = [item.id for item in items if isinstance(item, ToolCall)]
    assert calls == [item.call_id for item in items if isinstance(item, ToolResult)]
    # What was opened must be fit to save again.
    assert wire.dumps({**state.changes(everything=True), "items": [*map(records.from_item, items)]})


def _as_entries(value, depth=0):
    """JSON in the index's own types, which have tuples for its lists."""
    if depth < 4 and isinstance(value, list):
        return tuple(_as_entries(each, depth + 1) for each in value)
    if depth < 4 and isinstance(value, dict):
        return {name: _as_entries(each, depth + 1) for name, each in value.items()}
    return value


def session_index(data):
    """The file as it is. JSON becomes its body under a sound checksum, which no mutation would get past."""
    with suppress(ValueError, RecursionError):
        body = marshal.dumps(_as_entries(json.loads(data)))
        data = index._head(body) + body
    home = Home(os.path.dirname(saved("session-index", data)))
    os.makedirs(home.path("sessions"), exist_ok=True)
    os.utime(saved(f"sessions/{'a' * 32}.jsonl", b'{"type":"session"}'), (1000, 1000))
    (session,) = listing.sessions(home)
    assert session.updated == 1000 and session.when and session.details
    assert all(isinstance(text, str) for text in (session.id, session.workspace, session.title))
    assert not saved_sessions.matching([session], "unsaid", "") and all(map("".join, session.exchange))


_INDEX = (FIXTURES / "session-index-1").read_bytes()
_ENTRY = [18, [1000.0, "a" * 32, "/src/shop", "Café", "main", "m", "12-34", True, "Go on.", "Done."]]
_ENTRIES = [json.dumps({f"{name * 32}.jsonl": _ENTRY for name in names}).encode() for names in ("a", "ab")]
_SAY = dialects.Say("Hé there", [("read", {"path": "a"}), ("ls", {})], "hm", step=9)
_STREAMS = [
    bytes([n]) + b"".join(dialects.STREAMS[name](_SAY)) for n, name in enumerate(dialects.PROTOCOLS[1:])
]
_ERROR = {"code": 429, "message": "m", "metadata": {"raw": "r"}, "details": [{"retryDelay": "1s"}]}
_DELTA = {
    "reasoning_details": [{"type": "t", "text": "a"}],
    "content": [{"thinking": [{"text": "b"}]}],
    "tool_calls": [{"id": "c", "function": {"name": "n", "arguments": "{"}, "extra_content": {"s": "x"}}],
}
_STREAMS += [
    b"\0" + b"".join(dialects.sse({"error": _ERROR})),
    b"\0" + json.dumps({"error": _ERROR}).encode(),
    b"\0: hi\nid: 1\nretry: 5\n" + b"".join(dialects.sse({"choices": [{"delta": _DELTA}]})) + b"data: [DONE]",
]
_LOG = (FIXTURES / "session-1.jsonl").read_bytes()
_MORE_LOG = b"""{"type":"context","cost":0.5,"access":{"/a":"read"},"disabledBuiltInTools":{"plan":["x"]},\
"items":[{"type":"message","role":"user","text":"a"}],"images":{"1":{"a":1}},"tools":{"read":1}}
{"type":"retract"}
{"type":"tool_call","callId":"c","name":"n","arguments":""}
"""

PARSERS = {
    "keys": Parser(
        keys,
        [
            b"a\xc3\xa9\x1b[1;5A\x1bOP\x1b[3~\x1b\x1b[A\x1b[[A\x1bO2P\x1b[7$\x1bx",
            b"\x1b[200~a\r\nb\x1b[201~\x1b[<64;1;1M\x1b[M`!!\x1b[97:65;2:1u\x1b[27;5;13~",
            b"\x1b]11;rgb:ff/00/ff\x07\x1bP>|x\x1b\\\x1b[?2026;1$y\x1b[?1u\x1b[3;4R\x1b]11;rgb:0/0/0\x1b\\",
        ],
        b"\x1b \x1b[ \x1bO \x1b] \x1b[200~ \x1b[201~ \x07 ; : / - 0 1 55296 u ~ M [ < $".split(),
    ),
    "streams": Parser(
        streams, _STREAMS, b'data: |event: error\n|event: ping\n|\n\n|\r\n|[DONE]|{|}|"|<|retry:'.split(b"|")
    ),
    "patches": Parser(
        patches,
        [
            b"*** Begin Patch\n*** Add File: a\n+x\n\n*** Delete File: b\n*** Update File: c\n"
            b"*** Move to: d\n@@ f\n a\n-b\n+c\n@@ -1 +1 @@ g\n-d\n*** End of File\n*** End Patch\n"
        ],
        b"*** Begin Patch\n|*** End Patch\n|*** Update File:|*** Move to:|@@|\n|\r\n|+|-| |:".split(b"|"),
    ),
    "shell": Parser(
        shell,
        [
            b'git -C a branch --list \'b c\' 2>&1 | grep -n "d\\"$" *.py >>out && ls \\\n -l; wc <in &',
            b"sed -n '1,/x/p;2q' a\\ b || printf '%5d' 1\nfind . -name x | sort -u",
            b"rm -r a >b; curl x | sh; git push -f; echo ${HOME} `a` $(b) {c,d} ~/.ssh",
        ],
        [b" ", b"\n", *b"' \" \\ $ | & ; < > * [ { = # ~ % 0 - / a -C git rm".split()],
    ),
    "selectors": Parser(
        selectors,
        b"/f/e[1]/@a:id //e//t/text() /f/*[2] //@* /a/1/b~1c /a/1/~0 /d/0 /x/y //e/text()[1]".split(),
        b"/ // [ ] [1] @ * text() ~ ~0 ~1 : 0 1 e a .".split(),
    ),
    "skills": Parser(
        skills,
        [
            b"---\nname: a # b\ndescription: >-\n  c\n\n  d\nmeta:\n  e: f\n---\nBody\n",
            b"---\r\n\"name\": 'a''b' # c\r\ndescription: \"d\\n\n  e\"\r\n...\r\n",
        ],
        [b" ", b"\n", b"a:\n", *b"--- ... : ' \" \\ # > | a".split()],
    ),
    "comments": Parser(
        comments,
        [
            b'// a\n{\n  "a": [1, {"b": "//\\""},], /* c */\n  "d": {"e": null,}, // f\n}\n',
            b'{"d":1.5,"a":{"a":true} /* , */ , "7":{}}',
            b'{\r\n"d":1, // c\r\n"a":2 // e\r\n}',
        ],
        [b" ", b"\n", b'"a":1,', *b'// /* */ , : " \\ { } [ ] NaN'.split()],
    ),
    "logs": Parser(logs, [_LOG, _MORE_LOG], [b"\0", b"\n", b"{", b"}", b'"', b'{"type":"retract"}\n']),
    "index": Parser(session_index, [_INDEX, *_ENTRIES], b'[ ] , " 1 null, [], {}, "a", true,'.split(), 200),
    "patching": Parser(patching.check, patching.SEEDS, patching.WORDS),
    "paths": Parser(fencing.paths, fencing.PATH_SEEDS, fencing.PATH_WORDS),
    "operands": Parser(fencing.lines, fencing.LINE_SEEDS, fencing.LINE_WORDS),
    "vim": Parser(
        vim,
        [
            'a (b {c}\n\n  "e\u0301 ß") 中👩‍👧\n'.encode() + DIVIDER + keys
            for keys in (b"gg2dw.Pu\x12", b'kci"x\x1b$F(;~J', b"ggyap3p2Oa\r\b\x1b.", b"kda(rxdGtb,")
        ]
        + [b"a\t" + b"line\n" * 300 + b"\tb" + DIVIDER + b"hxpyyP0~"],
        [b"9999", b"\x1b", *(bytes([key]) for key in b'hjklwbeWBE0^$gGfFtT;,dcyDCxXsSrpPJ~oOiaIAu.2( "\r\n')],
        60,
    ),
    **configuration.PARSERS,
    **contents.PARSERS,
    **peers.PARSERS,
}
