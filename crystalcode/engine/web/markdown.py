"""Writes the visible part of an HTML page as compact Markdown. A model reads it, so little is escaped."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urljoin

from crystalcode.base import wording
from crystalcode.base.record import Record
from crystalcode.engine.web import visible_html
from crystalcode.engine.web.inline import InlineText
from crystalcode.engine.web.visible_html import BLOCKS, HEADINGS, Attributes

_MAX_INDENT_LEVELS = 10
_MAX_OPEN_ELEMENTS = 100_000  # Each takes memory, and a page of 5 MiB can open over a million.
_MAX_LINK_CHARACTERS = 2000
_MAX_SPANNED_COLUMNS = 30
_MARKS = {
    **dict.fromkeys(("code", "kbd", "samp", "tt"), "`"),
    **dict.fromkeys(("b", "strong"), "**"),
    **dict.fromkeys(("i", "em"), "*"),
    **dict.fromkeys(("del", "s", "strike"), "~~"),
    "sup": "^",
}
_BLANKS = re.compile(r"\s+")
_Ending = Callable[[], object] | None


class _Full(Exception):
    """The page has given as much text as was asked for, or nests without end."""


class _Block(Record):
    text: str
    lead: str  # Before its first line, such as a bullet.
    indent: str  # Before the others.
    group: object  # Its outermost list, or its table. Neighbours in one group have no blank line between.


class _Table:
    def __init__(self) -> None:
        self.cells: list[int] = []  # The block at which each cell of the present row starts.
        self.row = 0
        self.spanned: dict[int, int] = {}  # By column, the last row that a cell from above takes.
        self.last_row_end = -1


def convert(html: str, url: str, characters: int, heed: Callable[[], object]) -> tuple[str, bool]:
    """The Markdown, and whether it stops short, which it does soon after `characters`."""
    writer = _Writer(url, characters)
    try:
        visible_html.read(html, writer, heed)
    except _Full:
        return writer.finish(), True
    return writer.finish(), False


def _number(attributes: Attributes, name: str) -> int:
    text = attributes.get(name, "").strip()
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 1


class _Writer:
    """Each opening method returns what is to be done when its element closes."""

    def __init__(self, url: str, characters: int) -> None:
        self._url = self._base = url
        self._room = characters
        self._blocks: list[_Block] = []
        self._inline = InlineText()
        self._endings: list[tuple[bool, _Ending]] = []  # For each open element; the flag says it is a block.
        # Of each open item or quotation. A bullet turns blank once it is written.
        self._leads: list[str] = []
        self._lists: list[list[int | None]] = []  # The next number of each, or None for bullets.
        self._tables: list[_Table] = []
        self._heading = ""
        self._code: list[str] | None = None
        self._language = ""
        self._title = ""
        self._main: list[tuple[int, int]] = []  # The blocks that the page names as its main content.
        self._is_in_main = False
        self._structure_end = 0  # Past the last heading, code block or row. A table's cell can hold none.

    def open(self, tag: str, attributes: Attributes) -> None:
        if self._room < 0 or len(self._endings) > _MAX_OPEN_ELEMENTS:
            raise _Full
        if self._code is not None:
            self._open_in_code(self._code, tag, attributes)
        elif tag in BLOCKS:
            self._flush()
            self._endings.append((True, self._open_block(tag, attributes)))
        else:
            self._endings.append((False, self._open_inline(tag, attributes)))

    def close(self) -> None:
        is_block, ending = self._endings.pop()
        if is_block:
            self._flush()
        if ending:
            ending()

    def text(self, text: str) -> None:
        if self._room < 0:
            raise _Full
        text = (_BLANKS.sub(" ", text) if self._code is None else text)[: self._room + 1]
        self._room -= 0 if text == " " else len(text)
        (self._inline.add if self._code is None else self._code.append)(text)
        if self._room < 0:
            raise _Full

    def finish(self) -> str:
        while self._endings:
            self.close()
        self._flush()
        blocks = [block for start, end in self._main for block in self._blocks[start:end]] or self._blocks
        if self._title and not any(block.text.startswith("# ") for block in blocks):
            blocks = [_Block(f"# {self._title}", "", "", None), *blocks]
        pieces, group = list[str](), None
        for block in blocks:
            gap = "\n" if group is not None and block.group is group else "\n\n"
            pieces += (gap, block.lead, block.text.replace("\n", f"\n{block.indent}"))
            group = block.group
        return "".join(pieces[1:])

    def _flush(self) -> None:
        if not (text := self._inline.take()):
            return
        if self._heading:
            self._add_structure(f"{self._heading} {' '.join(text.split())}")
        else:
            self._add(text)

    def _add(self, text: str, group: object = None) -> None:
        leads = self._leads[:_MAX_INDENT_LEVELS]
        indents = [lead if lead == "> " else " " * len(lead) for lead in leads]
        self._leads[:_MAX_INDENT_LEVELS] = indents
        self._blocks.append(
            _Block(text, "".join(leads), "".join(indents), self._lists[0] if self._lists else group)
        )

    def _add_structure(self, text: str, group: object = None) -> None:
        self._add(text, group)
        self._structure_end = len(self._blocks)

    def _open_inline(self, tag: str, attributes: Attributes) -> _Ending:
        if tag == "br":
            self._inline.add("\n")
        elif tag == "img" and (alt := attributes.get("alt", "").strip()):
            self.text(f"[image: {alt}]")
        elif tag == "input" and attributes.get("type") == "checkbox" and self._lists:
            self.text("[x] " if "checked" in attributes else "[ ] ")
        elif tag == "base":
            self._base = self._absolute(attributes.get("href", "")) or self._base
        elif tag == "a" and "href" in attributes:
            target = self._absolute(attributes["href"])
            target = "" if target.partition("#")[0] == self._url else target
            self._room -= len(target)
            return partial(self._inline.end, "[") if self._inline.begin("[", target) else None
        elif tag in _MARKS and not (self._heading and "*" in _MARKS[tag]):
            return partial(self._inline.end, _MARKS[tag]) if self._inline.begin(_MARKS[tag]) else None
        return None

    def _absolute(self, reference: str) -> str:
        """Empty for a link that is of no use to follow."""
        with suppress(ValueError):
            target = urljoin(self._base, reference.strip())
            if target.startswith(("http://", "https://", "mailto:")) and len(target) <= _MAX_LINK_CHARACTERS:
                return _BLANKS.sub("%20", target)
        return ""

    def _open_block(self, tag: str, attributes: Attributes) -> _Ending:
        start = len(self._blocks)
        if (tag == "main" or attributes.get("role") == "main") and not self._is_in_main:
            self._is_in_main = True
            return partial(self._end_main, start)
        if tag == "title":
            return partial(self._end_title, start)
        if tag in HEADINGS:
            self._heading = "#" * int(tag[1])
            return self._end_heading
        if tag == "pre":
            self._code, self._language = [], _language(attributes)
            return partial(self._end_code, self._code)
        if tag in ("ul", "ol", "menu", "dl"):
            self._lists.append([_number(attributes, "start") if tag == "ol" else None])
            return self._lists.pop
        if tag in ("li", "dd", "blockquote"):
            self._leads.append(self._bullet() if tag == "li" else ": " if tag == "dd" else "> ")
            return self._leads.pop
        if tag == "table":
            self._tables.append(_Table())
            return self._tables.pop
        if tag == "tr" and self._tables:
            self._tables[-1].cells.clear()
            return partial(self._end_row, self._tables[-1], self._leads[:_MAX_INDENT_LEVELS])
        if tag in ("td", "th") and self._tables:
            return self._open_cell(self._tables[-1], attributes)
        return None

    def _bullet(self) -> str:
        if not self._lists or (number := self._lists[-1][0]) is None:
            return "- "
        self._lists[-1][0] = number + 1
        return f"{number}. "

    def _end_main(self, start: int) -> None:
        self._is_in_main = False
        self._main.append((start, len(self._blocks)))
        self._structure_end = len(self._blocks)

    def _end_title(self, start: int) -> None:
        if self._structure_end <= start == len(self._blocks) - 1:  # Else its end tag is missing.
            title = self._blocks.pop().text
            self._title = self._title or title

    def _end_heading(self) -> None:
        self._heading = ""

    def _open_in_code(self, code: list[str], tag: str, attributes: Attributes) -> None:
        def end_line() -> None:
            if code and not code[-1].endswith("\n"):
                code.append("\n")

        if tag == "br":
            code.append("\n")
        elif tag == "code" and (language := _language(attributes)):
            end_line()  # Some pages put two versions of an example in one block.
            self._language = self._language or language
        self._endings.append((False, end_line if tag in ("div", "p", "li", "tr") else None))

    def _end_code(self, code: list[str]) -> None:
        self._code = None
        if (text := "".join(code).lstrip("\n")).strip():
            self._add_structure(wording.fenced(text).replace("\n", f"{self._language}\n", 1))

    def _open_cell(self, table: _Table, attributes: Attributes) -> _Ending:
        """Columns that another cell spans get empty cells, so that the rest stay under their headings."""
        while table.spanned.get(len(table.cells), -1) >= table.row:
            table.cells.append(len(self._blocks))
        first = len(table.cells)
        columns = range(first, min(first + _number(attributes, "colspan"), _MAX_SPANNED_COLUMNS))
        table.spanned.update(dict.fromkeys(columns, table.row + _number(attributes, "rowspan") - 1))
        table.cells.append(len(self._blocks))
        return lambda: table.cells.extend([len(self._blocks)] * (len(columns) - 1))

    def _end_row(self, table: _Table, leads: list[str]) -> None:
        """Joins the row's blocks into one line, unless the table only lays the page out."""
        starts, table.cells, table.row = table.cells, [], table.row + 1
        if not starts or not self._structure_end <= starts[0] < len(self._blocks):
            return
        is_first = table.last_row_end != starts[0]
        if is_first and len(starts) == 1:
            return
        spans = zip(starts, [*starts[1:], len(self._blocks)], strict=True)
        cells = ["\n".join(block.text for block in self._blocks[start:end]) for start, end in spans]
        row = " | ".join(cell.replace("|", "\\|").replace("\n", "<br>") for cell in cells)
        del self._blocks[starts[0] :]
        self._leads[:_MAX_INDENT_LEVELS] = leads  # Its first cell may have used up a bullet.
        self._add_structure(f"| {row} |" + f"\n|{'-|' * len(cells)}" * is_first, table)
        table.last_row_end = len(self._blocks)


def _language(attributes: Attributes) -> str:
    found = re.search(r"\blang(?:uage)?-([\w+#-]{1,20})", attributes.get("class", ""))
    return found[1] if found else ""
