"""Inputs that once broke a parser."""

import json

import pytest

from crystalcode import api
from crystalcode.conversation import Message, TextDelta
from crystalcode.engine.approvals import readers
from crystalcode.engine.config import jsonc
from crystalcode.engine.store import reading
from crystalcode.providers import wire
from crystalcode.providers.chat import ChatDecoder
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target
from crystalcode.query import _xml_select
from tests.fuzz.budget import cpu_seconds
from tests.fuzz.targets import PARSERS
from tests.support.dialects import sse

DEEP = b"[" * 1000 + b"]" * 1000
TARGET = Target("openai", "", "m")


@pytest.mark.parametrize(
    "event",
    [
        b'{"error":{"message":%s}}' % DEEP,
        b'{"choices":[{"delta":{"reasoning_details":[["abc"]]}}]}',
        b'{"choices":[{"delta":{"tool_calls":[{"id":%s}]}}]}' % DEEP,
    ],
    ids=["deep error", "list for an object", "deep id"],
)
def test_a_misshapen_event_is_a_provider_error(event):
    with pytest.raises(ProviderError):
        ChatDecoder(TARGET).feed(b"data: %s\n\n" % event)


def test_text_in_one_chunk_with_an_error_is_not_lost():
    decoder = ChatDecoder(TARGET)
    chunk = b"".join(sse({"choices": [{"delta": {"content": "a"}}]}, {"error": "busy"}))
    assert decoder.feed(chunk) == [TextDelta("a")] and decoder.ended
    with pytest.raises(ProviderError, match="busy"):
        decoder.close()


def test_json_is_read_only_as_deep_as_it_can_be_written():
    deepest = b"[" * wire.MAX_DEPTH + b"1" + b"]" * wire.MAX_DEPTH
    assert wire.dumps(wire.loads(deepest)) == deepest
    with pytest.raises(ValueError, match="nested too deeply"):
        wire.loads(b'{"a":%s}' % deepest)


def test_a_log_record_too_deep_to_save_again_counts_as_damaged():
    log = b'{"type":"state","images":{"1":{"a":%s}}}\n{"type":"message","role":"user","text":"a"}' % DEEP
    saved = reading.replayed(log)
    assert (saved.items, saved.damaged) == ([Message("user", "a")], 1)


@pytest.mark.parametrize("text", ["\x0b\n", "\xa0", "{,}", '{"a":[ /**/ ,]}', "{} /* a"])
def test_settings_that_could_not_be_edited_in_place_are_refused(text):
    with pytest.raises(json.JSONDecodeError):
        jsonc.parse(text)


@pytest.mark.parametrize("selector", ["/a[" + "9" * 5000 + "]", "/a" * 5000], ids=["position", "steps"])
def test_an_outsize_selector_is_a_tool_error(selector):
    with pytest.raises(api.ToolError):
        _xml_select.parse(selector)


def _numbered(template, count):
    return b"".join(template % n for n in range(count))


QUADRATIC = {
    "open comments": ("comments", lambda: b"/* " * 50_000),
    "open string": ("comments", lambda: b'"' + b'\\"' * 50_000),
    "repeated name": ("comments", lambda: b'[{%s"0":1}]' % _numbered(b'"%d":1,', 30_000)),
    "pointer": ("selectors", lambda: b"/nowhere" * 100_000),
    "fields": ("skills", lambda: b"---\n" + b"a:\n" * 80_000 + b"---"),
    "torn contexts": ("logs", lambda: b'\n{"type":"context"' * 10_000 + b"\n" + b" " * 8_000_000),
    "unanswered calls": (
        "logs",
        lambda: _numbered(b'{"type":"tool_call","callId":"%d","name":"","arguments":""}\n', 40_000),
    ),
}


@pytest.mark.parametrize("case", QUADRATIC)
def test_a_long_input_ends_within_its_budget(case):
    name, make = QUADRATIC[case]
    with cpu_seconds(4):
        PARSERS[name].check(make())


def test_a_long_printf_format_is_still_judged():
    with cpu_seconds(4):
        assert readers.only_reads(["printf", "%" * 100_000])
        assert not readers.only_reads(["printf", "%" * 100_000 + "-5n"])


def test_a_comment_that_ends_in_unicode_space_survives_an_edit():
    edited = jsonc.with_member('{\n"a": 1 // b\xa0\n}', ("c",), 2)
    assert jsonc.parse(edited) == {"a": 1, "c": 2} and "// b\xa0\n" in edited
