"""Inputs that once broke a parser."""

import json
import os

import pytest

from crystalcode import api
from crystalcode.base import jsonc
from crystalcode.bridge import params
from crystalcode.bridge.errors import RpcError
from crystalcode.conversation import Message, TextDelta
from crystalcode.engine.approvals import rule_lists
from crystalcode.engine.config import rules
from crystalcode.engine.library import front_matter
from crystalcode.engine.shell import line, prefixes, readers, ruled_lines
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.store import reading
from crystalcode.engine.store.log_reader import LogReader
from crystalcode.engine.workspace import globs, notebooks
from crystalcode.engine.workspace.path_rules import PathRules
from crystalcode.providers import errors, wire
from crystalcode.providers.chat import ChatDecoder
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target
from crystalcode.query import _xml_select
from display.composer.draft import MAX_UNFOLDED_CHARACTERS
from display.composer.field import Field
from display.composer.vim.modes import Vim
from display.input.events import Key
from tests.fuzz import fencing
from tests.fuzz.budget import cpu_seconds
from tests.fuzz.table import DIVIDER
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
    saved = reading.replayed(LogReader(None, log))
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
    "long path": ("paths", lambda: b"a/" * 200_000),
    "misspelt fields": (
        "settings",
        lambda: b'{"permissions":{%s"a":1}}' % _numbered(b'"additionalDirectories%d":1,', 1500),
    ),
    "broken hooks": ("settings", lambda: b'{"hooks":{"Stop":[%s1]}}' % (b"{}," * 3000)),
    "broken servers": ("servers", lambda: b'{"mcpServers":{%s"a":1}}' % _numbered(b'"%d":{},', 3000)),
    "thoughts": ("calls", lambda: b"<think>a</think>" * 5000),
    "open rule": ("rules", lambda: b"Edit(" + b"a" * 800_000),
    "long class": ("patterns", lambda: b"[" + b"a" * 100_000 + b"]"),
    "wrappers": ("ruled lines", lambda: b"watch " * 60),
    "many -exec": ("ruled lines", lambda: b"find / " + b"-exec a " * 6000),
    "endless documents": ("ruled lines", lambda: _numbered(b"<<E%d /\n", 3000)),
    "deep braces": ("ruled lines", lambda: b"cat " + b"{,}" * 1300),
    "copied calls": (
        "calls",
        lambda: _numbered(b'{"name":"read","arguments":{"a":"%d"}}', 2000) + DIVIDER + b"read x " * 30_000,
    ),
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


@pytest.mark.parametrize("path", ["loop/../out/a", "twist/a", "chain0"])
def test_a_loop_of_links_hides_no_way_out(product, open_agent, path):
    (product.user / "a").write_text("far away")
    links = {"loop": "loop", "out": product.user, "twist": "loop/../out", "chain1500": "out/a"}
    for name, target in {**links, **{f"chain{n}": f"chain{n + 1}" for n in range(1500)}}.items():
        (product.workspace / name).symlink_to(target)
    assert "far away" not in open_agent("edit").fails("read", path=path)


@pytest.mark.parametrize("path", [".git/hooks/x", "../x"])
def test_a_twin_with_backslashes_does_not_vouch_for_a_path(product, open_agent, path):
    agent, twin = open_agent("edit"), path.replace("/", "\\")
    patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** Add File: {twin}\n+x\n*** End Patch"
    assert "declined" in agent.fails("apply_patch", patchText=patch)
    assert len(agent.proposals) == 1 and not (product.workspace / path).exists()


@pytest.mark.parametrize("move", ["deep/../..", "../missing/.."])
def test_cd_is_judged_as_a_shell_takes_it(move):
    fence = fencing.tree().fence
    assert prefixes.cover(["make build"], "cd deep/.. && make build", fence)
    assert not prefixes.cover(["make build"], f"cd {move} && make build", fence)


def test_links_that_lead_back_do_not_multiply_a_globs_work(product, agent):
    for name in "abcd":
        (product.workspace / name).symlink_to(".")
    parts = line.parse("cat " + "*/" * 20 + "missing")
    with cpu_seconds(4):
        assert not Operands(agent.session.fence, parts).only_reads(parts[0])


def test_a_glob_of_open_brackets_is_judged_without_matching_it():
    parts = line.parse("cat " + "[" * 3000 + " sub/" + "[" * 3001)
    operands = Operands(fencing.tree().fence, parts)
    with cpu_seconds(0.2):
        assert not operands.only_reads(parts[0])


def test_an_operand_deeper_than_a_path_can_be_is_not_taken_for_inside(product, agent):
    (product.user / "a").touch()
    way = product.workspace
    for _ in range(17):
        (way / ("d" * 250)).mkdir()
        (way := way / "next").symlink_to("d" * 250)
    (way / "out").symlink_to(product.user)
    operand = os.path.relpath(way / "out/a", product.workspace)
    assert os.path.exists(way / "out/a")
    assert not prefixes.cover(["make build"], f"make build {operand}", agent.session.fence)


def test_a_patch_keeps_a_lone_carriage_return_at_the_end(product, agent):
    file = product.write("c", b"a\nx\r")
    agent.succeeds("apply_patch", patchText="*** Begin Patch\n*** Update File: c\n-a\n+b\n*** End Patch")
    assert file.read_bytes() == b"b\nx\r"


def test_a_delay_padded_with_a_control_character_is_read():
    assert errors.from_response(429, {"retry-after": "\x1e1"}, b"").retry_after == 1


@pytest.mark.parametrize(
    ("text", "is_run"),
    [
        ("grep '<<E' a\nrm a\nE", True),
        ('echo "a <<E"\nrm a\nE', True),
        ("ls # <<E\nrm a\nE", True),
        ("ls;# it's so\nrm a # isn't it", True),
        ("ls a\xa0#; rm a", True),
        ("echo `ls #`; rm a", True),
        ("[[ $b =~ ^(#|c|#) ]] || rm a", True),
        ("ls \\\n# it's so\nrm a # isn't it", True),
        ("echo 'rm a' | watch sh", True),
        ("cat <<A <<'B-1'\nit's\nA\nrm b\nB-1\nrm a # '", True),
        ("find . " + "-exec ls \\; " * 50 + "-exec rm a \\;", True),
        ("cat <<A <<'B-1'\nit's\nA\nrm b\nB-1", False),
        ('git commit -m "$(cat <<\'E\'\nIt\'s "so"\nrm a\nE\n)"', False),
        ("ls;#; rm a", False),
    ],
)
def test_a_rule_sees_a_command_where_the_shell_would(text, is_run):
    assert ruled_lines.names_command(rules.parse("Bash(rm *)", "deny", ""), text) == is_run


@pytest.mark.parametrize("levels", [20, 2000])
def test_a_rule_follows_a_deep_glob_through_links_that_lead_back(tmp_path, levels):
    for name in "abcd":
        (tmp_path / name).symlink_to(".")
    (tmp_path / "key").touch()
    text = f"cat {'*/' * levels}k?y {'*/' * levels}missing"
    with cpu_seconds(4):
        named = [path for path, _ in ruled_lines.named_paths(text, str(tmp_path))]
    assert any(path.endswith("/key") for path in named) == (levels == 20)  # The kernel follows only 40.


def test_a_rule_with_too_many_alternatives_is_refused_and_not_cut_short():
    with pytest.raises(ValueError, match="simple"):
        rule_lists.checked("Read(" + "{a,b}" * 9 + ")", "deny", "", "/w")


@pytest.mark.parametrize(("written", "path"), [("café", "cafe\u0301"), ("cafe\u0301", "café")])
def test_a_denial_holds_however_an_accent_is_stored(written, path):
    denying = PathRules([rules.parse(f"Read(./{written}/**)", "deny", "")], "/w")
    assert denying.first([f"/w/{path}/a"], ["read"], ["deny"])


def test_a_pasted_no_break_space_is_a_space():
    assert ruled_lines.fits("git\xa0push\xa0*", "git push")
    assert front_matter.Fields(["tools:\xa0Read\xa0Grep"]).items("tools") == ("Read", "Grep")


def test_yaml_as_a_library_writes_it_is_read():
    fields, _ = front_matter.split("---\na: {b: 'c\n\n    d'}\ne:\n  f: >2-\n     g\n\n    h\n---")
    assert (fields.nested("a").text("b"), fields.nested("e").text("f")) == ("c\nd", "g\n\nh")


@pytest.mark.parametrize("name", [None, ""])
def test_a_notebooks_stream_without_a_name_is_shown(name):
    cell = {"cell_type": "code", "source": "", "outputs": [{"name": name, "text": "printed"}]}
    assert "printed" in notebooks.parse("a.ipynb", json.dumps({"cells": [cell]})).text


def test_half_a_character_in_an_editors_path_is_a_bad_parameter():
    with pytest.raises(RpcError, match="not an absolute path"):
        params.absolute("/a\ud800")


@pytest.mark.parametrize(
    "entry",
    [
        None,
        [18, []],
        [18, {}],
        [18, [1000.0, "a", "/w", "too few"]],
        [18, [1000.0, "a", "/w", None, "", "", "", True, "", ""]],
    ],
)
def test_an_index_of_another_shape_is_passed_over_though_its_checksum_holds(entry):
    PARSERS["index"].check(json.dumps(entry and {f"{'a' * 32}.jsonl": entry}).encode())


@pytest.mark.parametrize("blanks", [0, 193, 195, 200, 300])
def test_a_thought_after_blank_lines_is_read_alike_however_it_is_cut_up(blanks):
    PARSERS["calls"].check(b"\n" * blanks + b"<think>a</think>\nb")


def test_a_rule_with_an_overlong_glob_is_refused():
    with pytest.raises(ValueError, match="simple"):
        rule_lists.checked(f"Read({'[' * 9000})", "deny", "", "/w")


def test_an_overlong_line_of_a_gitignore_costs_little_and_spoils_no_other():
    with cpu_seconds(2):
        ignoring = globs.IgnoreRules(f"{'[' * 200_000}\n*.log\n")
    assert ignoring.ignores("a.log", False)


def test_a_repeated_insertion_with_a_large_count_stops_when_the_draft_is_full():
    field = Field(multiline=True)
    field.vim = Vim(field, bool)
    for key in ["escape", *"9999oab", "escape", *"." * 20]:
        field.handle(Key(key))
    assert MAX_UNFOLDED_CHARACTERS / 2 < len(field.draft.whole) < MAX_UNFOLDED_CHARACTERS + 100
