"""Markdown as models write it, its links, and the code in it."""

import os

import pytest

from display.paint import links, markdown, rows, text
from display.paint.glyphs import Charset
from display.paint.stream import MarkdownStream
from display.paint.style import ATTRIBUTES, Palette, link_of
from display.paint.theme import DEFAULT
from display.screen.painter import Frame, Painter


def runs(source, columns=100):
    """Those of the whole text, which must also be those of the text streamed a character at a time."""
    stream = MarkdownStream()
    for character in source:
        stream.feed(character)
        for widget in stream.widgets:
            widget.rows(columns)
    stream.finish()
    streamed, whole = (
        [row for widget in each.widgets for row in widget.rows(columns)]
        for each in (stream, MarkdownStream(source))
    )
    assert streamed == whole
    return whole


def shown(source):
    return "\n".join(map(rows.plain, runs(source)))


def having(source, role):
    return [piece for row in runs(source) for style, piece in row if role in style.split()]


def linked(source, columns=100):
    found = {}
    for style, piece in (run for row in runs(source, columns) for run in row):
        if address := link_of(style):
            found[address] = found.get(address, "") + piece
    return found


@pytest.mark.parametrize(
    "path",
    [
        r"C:\work\_build\.cache",
        r"\\server\share\_x\$Recycle.Bin",
        r"\\server",
        r"\\?\C:\_a",
        r"\\.\pipe\_name",
        r"\\wsl$\Ubuntu\.config",
        r"C:\Program Files (x86)\_tools\#1",
        r"C:\_a_\__pycache__\(old)\[x]",
        r"C:\logs\*.log and D:\tmp\*.txt",
        r".\_build and ..\..\.git and ~\.ssh",
        r"%APPDATA%\_x and $env:TEMP\_y and HKLM\_z",
        r"src\app\_private.py and build\.cache",
        r"在C:\_数据\.缓存里",
        "C:\\work\\",
    ],
)
def test_a_path_keeps_its_backslashes(path):
    assert shown(f"See {path}\nnow.") == f"See {path}\nnow."


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (r"\*not\* snake\_case\_name 2\*3 1\. \# a\\b", r"*not* snake_case_name 2*3 1. # a\b"),
        (r"C:\tmp has a\_b", r"C:\tmp has a_b"),
        (r"C:\\work\\x and \\\\host\\share", r"C:\work\x and \\host\share"),
        (r"**C:\work\** and `C:\a\_b`", r"C:\work\ and C:\a\_b"),
        ("文件*.py和*.js，变量_a_的", "文件*.py和*.js，变量_a_的"),
    ],
)
def test_real_escapes_and_names_are_as_before(source, wanted):
    assert shown(source) == wanted


@pytest.mark.parametrize(
    ("source", "role", "pieces"),
    [
        ("**警告：**请先备份。**注意！**Use it", "bold", ["警告：", "注意！"]),
        ("これは**「重要」**です", "bold", ["「重要」"]),
        ("这是**“引用”**的，**`ls`**命令", "bold", ["“引用”", "ls"]),
        ("**중요(필수)**입니다", "bold", ["중요(필수)"]),
        ("这是*（斜体）*的", "italic", ["（斜体）"]),
        ("**粗（**内**）体**", "bold", ["粗（", "内", "）体"]),
    ],
)
def test_emphasis_works_beside_cjk_punctuation(source, role, pieces):
    assert having(source, role) == pieces and "*" not in shown(source)


def test_struck_text_keeps_its_tildes_where_it_cannot_be_struck(monkeypatch):
    monkeypatch.setattr(text, "medium", text.Medium(strikes=False))
    assert shown("~~old~~ new") == "~~old~~ new"
    monkeypatch.setattr(text, "medium", text.Medium(strikes=True))
    assert shown("~~旧。~~新") == "旧。新" and having("~~旧。~~新", "strike") == ["旧。"]


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("So:\n\n    ```py\n    a\n\n    ```\n\n**End**", "So:\n\n  ```py\n  a\n\n  ```\n\nEnd"),
        ("    ~~~\n    - ```\n\n    1. a\n\n    1. a", "  ~~~\n  - ```\n\n  1. a\n\n  1. a"),
        ("- item\n\n      ```\n      a\n      ```", "• item\n\n    ```\n    a\n    ```"),
        ("- item\n\nText\n\n    ```", "• item\n\nText\n\n  ```"),
        ("1. item\n\n    ```\n    a\n    ```", "1. item\n\n      a"),
        ("Run:\n    ```\n    a\n    ```", "Run:\n\n      a"),
    ],
)
def test_indented_code_keeps_its_fences_and_an_indented_fence_is_still_one(source, wanted):
    assert shown(source) == wanted


def test_code_blocks_are_source_text():
    source = (
        "```make\r\nall:\r\n\techo\r\n```\n```make\nx\n```\n\n1. Run\n   ```sh\n   ls\n\npwd\n   ```\n\n"
        "Text\n\n    ```\n\n    \ta\n\n> ```py\n> 1\n> ```\n\n- a\n    - b\n\n````md\n```\nopen\n"
    )
    assert markdown.code_blocks(source) == [
        ("make", "all:\n\techo"),
        ("make", "x"),
        ("sh", "ls\n\npwd"),
        ("", "```\n\n\ta"),
        ("py", "1"),
        ("md", "```\nopen"),
    ]
    assert markdown.code_blocks("`a` " + ">" * 5000) == markdown.code_blocks(">" * 5000) == []


@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("See https://a.test/x?y=1&z=2#f.", "https://a.test/x?y=1&z=2#f"),
        ("(at https://a.test/A_(b)), so", "https://a.test/A_(b)"),
        ("**https://a.test/__init__.py**!", "https://a.test/__init__.py"),
        ("见https://a.test/x了解。", "https://a.test/x"),
        ("`http://a.test:8000`", "http://a.test:8000"),
        ("<https://a.test>", "https://a.test"),
    ],
)
def test_a_bare_address_is_linked_without_the_sentence_around_it(source, address):
    assert linked(source) == linked(source, 12) == {address: address}


def test_a_label_cannot_hide_where_it_leads():
    assert linked("[https://bank.test](https://other.test)") == {
        "https://other.test": "https://bank.test (https://other.test)"
    }
    assert linked("<me@a.test> [x](ssh://a.test) ftp://a.test https://") == {"mailto:me@a.test": "me@a.test"}


def test_an_address_is_not_linked_until_it_is_whole():
    def addresses(source):
        stream = MarkdownStream()
        stream.feed(source)
        return {link_of(style) for widget in stream.widgets for row in widget.rows(80) for style, _ in row}

    assert addresses("See https://a.test/pa") == {""}
    assert addresses("See https://a.test/path and") == {"", "https://a.test/path"}


def test_only_files_of_the_workspace_are_linked(tmp_path, monkeypatch):
    root = tmp_path / "work"
    (root / "shop").mkdir(parents=True)
    for path in (root / "shop/cart.py", root / "a #1%é", tmp_path / "outside"):
        path.touch()
    (root / "exit").symlink_to(tmp_path / "outside")
    monkeypatch.setattr(links.FILES, "root", str(root))
    start = f"file://{os.uname().nodename}{root}"
    for mention in ("shop/cart.py:26", "./shop/cart.py:2:5", "shop/cart.py::test_a", f"{root}/shop/cart.py"):
        assert linked(f"`{mention}`") == {f"{start}/shop/cart.py": mention}
    assert list(linked("`a #1%é` [it](shop/cart.py#L3)")) == [
        f"{start}/a%20%231%25%C3%A9",
        f"{start}/shop/cart.py",
    ]
    assert linked("`gone.py` `../outside` `exit` `.` shop/cart.py [x](a%00b)") == {}


def test_a_streamed_reply_with_links_costs_under_three_bytes_a_byte():
    painter = Painter(Palette(DEFAULT, 16, frozenset(ATTRIBUTES), links=True), Charset("utf-8", "unicode"))
    line = "- The guide at https://a.test/docs/v2/guide.html explains, as do [the notes](https://a.test/n).\n"
    source = line * 8
    stream, sent = MarkdownStream(), b""
    for at in range(0, len(source), 12):
        stream.feed(source[at : at + 12])
        sent += painter.paint(Frame(tuple(row for widget in stream.widgets for row in widget.rows(80))))
    assert sent.count(b"8;;https://a.test/docs") == 8 and len(sent) < 3 * len(source)
