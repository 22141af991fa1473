import codecs
import json
import os
import plistlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crystalcode.query import query

LIMIT = 16_777_216


def test_the_definition_is_small_and_loads_nothing_else():
    assert (
        len(json.dumps({"name": query.name, "description": query.description, "schema": query.schema})) < 750
    )
    code = """
import sys, crystalcode.api
before = set(sys.modules)
import crystalcode.query
print(*set(sys.modules) - before)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["crystalcode.query"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"selector": "/" * 2049}, "at most 2048 characters"),
        ({"offset": 0}, "at least 1"),
        ({"limit": 0}, "at least 1"),
        ({"limit": 201}, "at most 200"),
        ({"format": "yaml"}, '"json", "xml"'),
    ],
)
def test_arguments_are_bounded(file, arguments, words):
    assert words in file("a.json", "[1]").error(**arguments)


def test_a_relative_path_is_in_the_workspace(file):
    assert file("sub/a.json", "[1]")("/0", path="a.json") == "1"


def test_format_beats_extension_which_beats_content(file):
    assert file("a.lock", ' \n{"a": 1}')("/a") == "1"
    assert file("pom", "\n<a>1</a>")("/a/text()") == "1"
    assert file("a.YML", '{"a": 1}')("/a", format="json") == "1"
    assert file("a.json", "<a>1</a>")("/a/text()", format="xml") == "1"
    for extension in "XML csproj props targets vbproj fsproj plist Svg xaml resx config".split():  # noqa: SIM905
        assert "not valid XML" in file(f"a.{extension}", "[1]").error()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "bom"])
def test_unicode_with_windows_line_ends(file, encoding, mark):
    assert file("A.JSON", f'{mark}{{\r\n"a": "é😀"}}\r\n'.encode(encoding))("/a") == "é😀"
    xml = f'{mark}<?xml version="1.0" encoding="utf-16"?>\r\n<a>é\r\n😀</a>'
    ask = file("unknown", xml.encode(encoding))
    assert (ask(), ask("/a/text()")) == ("<a>é\n😀</a>", "é\n😀")
    assert file("b.xml", f"{mark}<根>a</根>".encode(encoding))() == "<根>a</根>"


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("Shift_JIS", "表示"), ("GBK", "中文"), ("ISO-2022-JP", "日本"), ("windows-1252", "€"), ("latin1", "é")],
)
def test_declared_encodings(file, encoding, word):
    text = f"<?xml version='1.0' encoding='{encoding}'?><a b='{word}'><c>{word}</c></a>"
    ask = file("a.xml", text.encode(encoding))
    assert (ask("/a/@b"), ask("/a/c")) == (word, f"<c>{word}</c>")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.yaml", "{}", "is YAML, and query reads only JSON and XML; use read, grep or bash"),
        ("a.lock", "# made by a tool\r\n\r\nversion: 1\r\n", "is YAML"),
        ("a.txt", "---\n- 1\n", "is YAML"),
        ("a.txt", "Some words.", "neither JSON nor XML"),
        ("a.json", " \n", "is empty"),
        ("a.json", codecs.BOM_UTF8, "is empty"),
        ("a.json", b"\x89PNG\r\n\x1a\n\0\0\0\r", "is binary"),
        ("a.json", b"a\0b\xff", "is binary"),
        ("a.json", bytes(64), "is binary"),
        ("a.json", b" " * 8191 + b"\0", "is binary"),
        ("a.json", b" " * 8192 + b"\0", "not valid JSON"),
        ("a.plist", plistlib.dumps({}, fmt=plistlib.FMT_BINARY), "plutil"),
        ("a.json", b'[\n"caf\xe9"]', "not valid UTF-8 at line 2"),
        ("a.json", "[1]".encode("utf-16")[:-1], "not valid UTF-16"),
        *(
            ("a.xml", f'<?xml version="1.0" encoding="{name}"?><a/>', f"unknown encoding {name}")
            for name in ("klingon", "hex", "punycode")
        ),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_what_cannot_be_read_is_refused_with_its_cause(file, name, content, words):
    assert words in file(name, content).error()


def test_the_size_limit_is_exact(file):
    ask = file("large.json", b"[1]".ljust(LIMIT))
    assert ask("/0") == "1"
    os.truncate(ask.path, LIMIT + 1)
    assert "over the limit of 16,777,216 bytes" in ask.error()
    ask.path.unlink()


def test_only_regular_files_are_opened(file):
    ask = file("pipe.json")
    assert "No such file" in ask.error()
    os.mkfifo(ask.path)
    assert "name a regular file" in ask.error()
    assert "name a regular file" in ask.error(path=os.devnull)
    assert "is a directory" in ask.error(path=".")
    assert "Cannot read" in ask.error(path="a\0b")


@pytest.mark.parametrize(
    ("name", "opening", "closing", "step"),
    [("a.json", "[", "]", "/0"), ("a.jsonc", '{"a":', "}", "/a"), ("a.xml", "<a>", "</a>", "/a")],
)
def test_the_depth_limit_is_exact_in_a_worker_thread(file, name, opening, closing, step):
    def check():
        ask = file(name, opening * 256 + "7" + closing * 256)
        assert "7" in ask(step * 256)
        assert 0 < len(ask()) <= 50_000
        for text in (opening * 257 + "7" + closing * 257, opening * 200_000):
            assert "more than 256 levels deep" in file(name, text).error()

    with ThreadPoolExecutor(1) as worker:
        worker.submit(check).result()


@pytest.mark.parametrize(("name", "text"), [("a.json", "[1]"), ("a.jsonc", "[1]"), ("a.xml", "<a/>")])
def test_a_stopped_call_ends(file, name, text):
    ask = file(name, text)
    ask.context.stop.set()
    assert "stopped" in ask.error()
