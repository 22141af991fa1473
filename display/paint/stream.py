"""Markdown as it arrives. Finished blocks are frozen, so the work follows only the open tail."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from display.paint.fences import FENCE, ITEM, Fences
from display.paint.highlight import Code
from display.paint.markdown import CODE_MARGIN, TABLE_RULE, Markdown
from display.paint.widgets import GAP, Widget, beside

_MAX_BLOCK_LINES = 40
_MAX_BLOCK_CHARACTERS = 4000
_CODE_LINES = 8  # Code is frozen after this many, where a lexer can start afresh.


class MarkdownStream:
    """`widgets` is kept current: `head`, what is frozen, then what is still open. `dress` wraps each."""

    def __init__(
        self, source: str = "", head: Sequence[Widget] = (), dress: Callable[[Widget], Widget] = lambda w: w
    ) -> None:
        self.widgets = list(head)
        self._head = len(head)
        self._dress = dress
        self._frozen = len(head)
        self._partial = ""
        self._lines: list[str] = []
        # The widgets of `_whole_lines`, with the list that they were made from and its length then.
        self._open_widgets: list[Widget] = []
        self._open_lines, self._open_count = self._lines, 0
        self._indent = 0
        self._gap = False
        self._fences = Fences()
        self._in_fence = False
        self._in_list = False
        self._item_indent = 0
        self._table_head: list[str] = []
        self._ones = 0  # How many items in a row were numbered 1.
        self._continues = False  # The partial line's start has been frozen for its length.
        if source:
            self.feed(source)
            self.finish()

    def feed(self, piece: str) -> None:
        del self.widgets[self._frozen :]
        *lines, rest = (self._partial + piece).split("\n")
        for line in lines:
            self._take(self._shortened(line).removesuffix("\r"))
        self._partial = self._shortened(rest)
        self._frozen = len(self.widgets)
        self.widgets += self._tail()

    def finish(self) -> None:
        if self._partial:
            self.feed("\n")
        del self.widgets[self._frozen :]
        self._freeze()
        self._frozen = len(self.widgets)

    def _shortened(self, line: str) -> str:
        at = 0
        while len(line) - at > _MAX_BLOCK_CHARACTERS:
            end = line.rfind(" ", at + 1, at + _MAX_BLOCK_CHARACTERS) + 1 or at + _MAX_BLOCK_CHARACTERS
            self._take(line[at:end])
            self._freeze()
            self._continues, at = True, end
        return line[at:]

    def _take(self, line: str) -> None:
        kind, content = self._fences.read(line)
        if kind == "fenced":
            self._take_code(line if self._continues else content)
        elif kind == "opening":
            if item := ITEM.match(line):  # The marker gets a row alone.
                self._take_prose(item[0])
            self._break()
            self._indent, self._in_fence = self._fences.indent, True
        elif kind in ("closing", "blank"):
            self._break()
            self._in_fence = False
        else:
            self._take_prose(line, is_code=kind == "indented")
        self._continues = False

    def _take_code(self, line: str) -> None:
        self._lines.append(line)
        if len(self._lines) >= _MAX_BLOCK_LINES or (
            len(self._lines) >= _CODE_LINES and _settled(self._lines)
        ):
            self._freeze()

    def _take_prose(self, line: str, is_code: bool = False) -> None:
        item, margin = None if is_code else ITEM.match(line), len(line) - len(line.lstrip(" "))
        heading = line.startswith("#")
        if self._lines and (heading or margin < self._indent or (item and margin <= self._indent)):
            self._freeze()
        if self._table_head and "|" in line:
            self._lines, self._gap = self._table_head, True
        self._table_head = []
        if not self._lines:
            self._indent = self._indent_for(margin)
            self._in_list = bool(item or self._indent)
            if not self._indent:
                self._ones = self._ones + 1 if item and item[2] == "1" else 0
                line = line.replace("1", str(self._ones), 1) if self._ones else line
        self._item_indent = item.end() if item else self._item_indent
        self._lines.append(line[self._indent :])
        if len(self._lines) >= _MAX_BLOCK_LINES or sum(map(len, self._lines)) > _MAX_BLOCK_CHARACTERS:
            head = self._lines[:2] if self._lines[2:] and TABLE_RULE.fullmatch(self._lines[1]) else []
            self._freeze()
            self._table_head = head  # A long table repeats its heading, if more rows come.

    def _indent_for(self, margin: int) -> int:
        """Of a new block. Only in a list does it keep any of its margin."""
        return min(margin, self._item_indent) if self._in_list else 0

    def _break(self) -> None:
        self._freeze()
        self._gap, self._table_head = len(self.widgets) > self._head, []

    def _freeze(self) -> None:
        if self._lines:
            self.widgets += self._block(self._lines)
            self._lines, self._gap = [], False

    def _block(self, lines: list[str], indent: int | None = None, growing: bool = False) -> list[Widget]:
        source, indent = "\n".join(lines), self._indent if indent is None else indent
        widget: Widget = Markdown(source, growing)
        if self._in_fence:
            widget = beside(Code(source, self._fences.language), CODE_MARGIN)
        return [*self._owed_gap(), self._placed(widget, indent)]

    def _owed_gap(self) -> list[Widget]:
        return [self._dress(GAP)] if self._gap else []

    def _placed(self, widget: Widget, indent: int) -> Widget:
        return self._dress(beside(widget, (("", " " * indent),)) if indent else widget)

    def _whole_lines(self) -> list[Widget]:
        """The open block less its partial line: the same widgets until a line ends, so they render once."""
        if self._open_lines is not self._lines or self._open_count != len(self._lines):
            self._open_lines, self._open_count = self._lines, len(self._lines)
            self._open_widgets = self._block(self._lines) if self._lines else []
        return self._open_widgets

    def _tail(self) -> list[Widget]:
        partial = self._partial.removesuffix("\r")
        # A line of markers alone could become many things; showing it would only flicker.
        if not partial.strip(" `~" if self._in_fence else " `~#*-+=|:>") or (
            not self._in_fence and FENCE.match(partial)
        ):
            return self._whole_lines()
        margin = len(partial) - len(partial.lstrip(" "))
        if self._in_fence:  # A line gets its colours when it is whole; until then they would keep changing.
            line = self._placed(beside(Code(partial[min(margin, self._indent) :]), CODE_MARGIN), self._indent)
            return [*(self._whole_lines() or self._owed_gap()), line]
        indent = self._indent if self._lines else self._indent_for(margin)
        if margin < indent:
            return [*self._whole_lines(), self._dress(Markdown(_closed(partial), growing=True))]
        return self._block([*self._lines, _closed(partial[indent:])], indent, growing=True)


def _settled(lines: list[str]) -> bool:
    """No string or comment runs past these lines, as far as counting tells, so a lexer can restart."""
    source = "\n".join(lines)
    quotes_pair = not any(source.count(quote) % 2 for quote in ('"""', "'''", "`"))
    return (
        quotes_pair
        and source.rfind("/*") <= source.rfind("*/")
        and source.rfind("<!--") <= source.rfind("-->")
    )


def _closed(line: str) -> str:
    """Closes an open code span or bold run, so that its markers do not show and then vanish."""
    line = line.rstrip(" *`")
    if line.count("`") % 2:
        line += "`"
    outside_code = re.sub(r"`[^`]*`| \*\* ", "", line)
    return f"{line}**" if outside_code.count("**") % 2 else line
