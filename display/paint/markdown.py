"""One block of Markdown as rows. It is parsed only when it comes into view."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from display.paint import links, rows, text
from display.paint.fences import Fences
from display.paint.highlight import Code
from display.paint.rows import Row, Run
from display.paint.table import Table
from display.paint.widgets import MIN_INNER_COLUMNS

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_NESTING_LEVELS = 17  # The parser drops what is nested any deeper, so such a block is shown as written.
_RULE_COLUMNS = 40
CODE_MARGIN: Row = (("", "  "),)
TABLE_RULE = re.compile(r"[ :|]*-[- :|]*")
_QUOTE: Row = (("border", "│ "),)
_SPANS = {"strong": "bold", "em": "italic", "s": "strike", "link": "link"}


@cache
def parser() -> MarkdownIt:
    from display.paint import dialect

    return dialect.parser()


def code_blocks(source: str) -> list[tuple[str, str]]:
    """The language and the source text of each block of code, fenced or indented, in order."""
    return _code_blocks(source.replace("\r\n", "\n").removesuffix("\n").split("\n"), MAX_NESTING_LEVELS)


def _code_blocks(lines: list[str], levels: int) -> list[tuple[str, str]]:
    found = []
    for (kind, language), members in groupby(_classified(lines), lambda member: member[:2]):
        contents = [content for _, _, content in members]
        if kind == "fenced":
            found.append((language, "\n".join(contents)))
        elif kind == "indented":
            found.append(("", "\n".join(contents).rstrip()))
        elif kind == "quoted" and levels:
            found += _code_blocks(contents, levels - 1)
    return found


def _classified(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each line's kind, language and content. A blank line does not end indented code."""
    fences, kind = Fences(), ""
    for line in lines:
        own, content = fences.read(line)
        if own == "prose" and (quote := re.match(" *> ?", line)):
            kind, content = "quoted", line[quote.end() :]
        elif (kind, own) != ("indented", "blank"):
            kind = own
        yield kind, fences.language if kind == "fenced" else "", content


class Markdown:
    def __init__(self, source: str, growing: bool = False) -> None:
        """With `growing`, more of its last line is still to come."""
        self.source = source
        self._growing = growing

    def rows(self, columns: int) -> list[Row]:
        source = text.clean(self.source).expandtabs(4)
        tokens = parser().parse(_with_whole_cells(source))
        if any(token.level > MAX_NESTING_LEVELS for token in tokens):
            return rows.wrap([("", source)], columns)
        if self._growing and (inlines := [token for token in tokens if token.type == "inline"]):
            inlines[-1].meta["growing"] = True
        return _blocks(iter(tokens), columns)


def _with_whole_cells(source: str) -> str:
    """A table drops the cells beyond its heading's. Pipes in code, and any surplus, are meant as text."""
    lines, count = source.split("\n"), 0
    for index, line in enumerate(lines):
        if count and "|" in line:
            line = re.sub(r"`[^`]*`", lambda span: re.sub(r"(?<!\\)\|", r"\\|", span[0]), line)
            cells = re.split(r"(?<!\\)\|", re.sub(r"^ *\||(?<!\\)\| *$", "", line))
            margin = " " * (len(line) - len(line.lstrip(" ")))
            lines[index] = margin + "|".join(["", *cells[: count - 1], "\\|".join(cells[count - 1 :]), ""])
        elif "|" in line and TABLE_RULE.fullmatch(line):
            count = len(line.strip(" |").split("|"))
    return "\n".join(lines)


def _blocks(tokens: Iterator[Token], columns: int) -> list[Row]:
    """The rows of the blocks up to the token that closes the container."""
    result: list[Row] = []
    for token in tokens:
        if token.nesting < 0:
            break
        if result and token.type == "paragraph_open" and token.level > 0 and not token.hidden:
            result.append(())  # Between the paragraphs of an item or a quote.
        result += _block(token, tokens, columns)
    return result


def _block(token: Token, tokens: Iterator[Token], columns: int) -> list[Row]:
    kind = token.type.removesuffix("_open")
    if kind in ("paragraph", "heading"):
        runs = _inline(next(tokens))
        next(tokens)
        if kind == "heading":
            runs = rows.styled(runs, "heading underline" if token.tag == "h1" else "heading")
        return rows.wrap(runs, columns)
    if kind == "list_item":
        marker = f"{token.info}. " if token.info else "• "
        return _inset(tokens, columns, (("muted", marker),), None)
    if kind == "blockquote":
        return _inset(tokens, columns, _QUOTE, _QUOTE, "quote")
    if kind in ("fence", "code_block"):
        code = Code(token.content.removesuffix("\n"), token.info.strip().partition(" ")[0])
        room = columns - rows.width(CODE_MARGIN)
        return rows.hang(code.rows(room), CODE_MARGIN) if room > MIN_INNER_COLUMNS else code.rows(columns)
    if kind == "table":
        return _table(tokens).rows(columns)
    if kind == "hr":
        return [(("border", "─" * min(columns, _RULE_COLUMNS)),)]
    return _blocks(tokens, columns) if token.nesting else []


def _inset(tokens: Iterator[Token], columns: int, first: Row, rest: Row | None, style: str = "") -> list[Row]:
    room = columns - rows.width(first)
    if room < MIN_INNER_COLUMNS:
        return _blocks(tokens, columns)
    return rows.hang([rows.styled(row, style) for row in _blocks(tokens, room)] or [()], first, rest)


def _table(tokens: Iterator[Token]) -> Table:
    lines: list[list[Row]] = []
    aligns = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            lines.append([])
        elif token.type == "inline":
            lines[-1].append(tuple((style, piece.replace("\n", " ")) for style, piece in _inline(token)))
        elif token.type == "th_open":
            aligns.append(str(token.attrs.get("style", "")).partition(":")[2])
    return Table(lines[0], lines[1:], aligns)


def _inline(parent: Token) -> Row:
    runs: list[Run] = []
    styles: list[str] = []
    address, label_start = "", 0
    for token in parent.children or ():
        kind, style = token.type.rpartition("_")[0], " ".join(filter(None, styles))
        if token.nesting > 0:
            # Markdown would take the marks out of __init__, 2*3*4 and src/*.py.
            literal = (
                token.markup == "__"
                or (token.markup == "*" and re.search(r"[\w/\\]\Z", rows.plain(runs), re.A))
                or (kind == "s" and not text.medium.strikes)
            )
            styles.append("" if literal else _SPANS.get(kind, ""))
            if literal:
                runs.append((style, token.markup))
            if kind == "link":
                address, label_start = str(token.attrs.get("href", "")), len(runs)
        elif token.nesting < 0:
            was_literal = not styles.pop()
            if was_literal:
                runs.append((style, token.markup))
            if kind == "link":
                runs[label_start:] = _link(tuple(runs[label_start:]), address)
        elif token.type.endswith("break"):  # Models mean their line breaks.
            runs.append(("", "\n"))
        elif token.type == "image":
            runs += _link((("link", token.content),), str(token.attrs.get("src", "")))
        elif token.type == "code_inline":
            file = "" if "link" in styles else links.FILES.address(token.content)
            runs.append((rows.linked(f"{style} code".strip(), file), token.content))
        else:
            runs.append((style, token.content))
    cleaned = tuple((style, text.clean(piece)) for style, piece in runs if piece)
    return links.with_addresses(cleaned, "growing" in parent.meta)


def _link(label: Row, address: str) -> Row:
    """The label could say anything, so the address is shown too."""
    from urllib.parse import unquote

    if address.removeprefix("mailto:") != rows.plain(label):
        label += (("muted", f" ({address})"),)
    return links.whole(label, links.FILES.address(unquote(address)) or address)
