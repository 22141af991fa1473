"""Markdown and diffs as HTML that can neither run nor load anything."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from typing import Any

import pygments
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

_HUNK = r"@@ -(\d{1,18})(?:,(\d{1,18}))? \+(\d{1,18})(?:,(\d{1,18}))? @@"
_NO_FILE = "/dev/null"
_SIDES = {"+": "added", "-": "removed", " ": "kept"}
_COLOURED_LINE_CHARACTERS = 500  # Some lexers take quadratic time over minified text.


def prose(markdown: str) -> str:
    return str(_parser().render(markdown))


@cache
def _parser() -> MarkdownIt:
    # As on the screen, HTML and link definitions show as written: rendering them would hide text.
    made = MarkdownIt("commonmark", {"html": False, "highlight": _coloured})
    made.enable(["table", "strikethrough"]).disable(["reference", "image"])  # An image stays a link.
    made.add_render_rule("link_open", _link)
    return made


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, environment: Any) -> str:
    """Renders a link, which can reach only the web and mail. Hovering shows where it really leads."""
    address = str(tokens[at].attrs["href"])
    target = f' href="{escape(address)}"' if re.match(r"(?i)https?://|mailto:", address) else ""
    return f'<a{target} title="{escape(address)}" rel="noreferrer">'


@cache
def _languages() -> frozenset[str]:
    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def _coloured(source: str, language: str, attributes: str) -> str:
    """The code with a class on each token, or nothing for the parser to escape it plainly."""
    if language.lower() not in _languages() or max(map(len, source.split("\n"))) > _COLOURED_LINE_CHARACTERS:
        return ""
    lexer = get_lexer_by_name(language, stripnl=False)
    return str(pygments.highlight(source, lexer, HtmlFormatter(nowrap=True, classprefix="t-")))


def diff(lines: Sequence[str]) -> str:
    """A unified diff as a table, with the numbers of the old lines and the new."""
    return f'<table class="diff">{"".join(_rows(lines))}</table>'


def _rows(lines: Sequence[str]) -> Iterator[str]:
    old = new = old_left = new_left = 0
    before, is_first = "", True
    for line in lines:
        sign = line[:1]
        if (old_left > 0 or new_left > 0) and sign in _SIDES:  # Counted, since text may start with ---.
            in_old, in_new = sign != "+", sign != "-"
            numbers = f"<td>{old if in_old else ''}</td><td>{new if in_new else ''}</td>"
            yield f'<tr class="{_SIDES[sign]}">{numbers}<td>{sign}</td><td>{escape(line[1:])}</td></tr>\n'
            old, old_left, new, new_left = old + in_old, old_left - in_old, new + in_new, new_left - in_new
        elif hunk := re.match(_HUNK, line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            yield "" if is_first else _across("gap", "…")
            is_first = False
        elif line.startswith("--- "):
            before = line[4:]
        elif line.startswith("+++ "):
            yield _across("file", _name(before, line[4:]))
            is_first = True
        elif line:
            yield _across("gap", line.removeprefix("\\ "))


def _across(kind: str, text: str) -> str:
    return f'<tr class="{kind}"><th colspan="4">{escape(text)}</th></tr>\n'


def _name(before: str, after: str) -> str:
    if _NO_FILE in (before, after):
        return f"{after} (new)" if before == _NO_FILE else f"{before} (deleted)"
    return after if before == after else f"{before} → {after}"
