"""Reads HTML, and tells a listener of the part that is worth reading, with every element closed in order.

No tree is built and no step searches the open elements, so depth costs neither time nor recursion.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from html.parser import HTMLParser
from typing import Protocol

Attributes = dict[str, str]
_MAX_TAG_CHARACTERS = 32_000


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


HEADINGS = _words("h1 h2 h3 h4 h5 h6")
BLOCKS = HEADINGS | _words(
    "address article aside blockquote caption center dd details div dl dt fieldset figcaption figure footer "
    "form header hr legend li main menu nav ol p pre section summary table td th title tr ul"
)
_VOID = _words("area base br col embed frame hr img input link meta param source track wbr")
_CLUTTER_TAGS = _words(
    "annotation audio button canvas datalist dialog footer iframe nav noscript object script select style "
    "svg template textarea video"
)
_CLUTTER_ROLES = _words(
    "alertdialog banner contentinfo dialog menu menubar navigation search toolbar tooltip"
)
_CLUTTER_CLASSES = _words(
    "breadcrumb breadcrumbs cookie-banner headerlink linenos mw-editsection nav navbar navbox "
    "navfooter navheader screen-reader-text skip-link sr-only visually-hidden"
)
_HIDING_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_TABLE_PARTS = _words("table caption thead tbody tfoot tr td th")
# For a start tag: the elements that it ends, and those that shield an outer one from that.
_IMPLIED_ENDS = {
    "a": (("a",), ("table",)),
    "li": (("li",), ("ul", "ol", "menu", "table")),
    "tr": (("tr", "caption"), ("table",)),
    **dict.fromkeys(("td", "th"), (("td", "th"), ("table",))),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", "table"))),
}


class Listener(Protocol):
    def open(self, tag: str, attributes: Attributes) -> None: ...
    def text(self, text: str) -> None: ...
    def close(self) -> None:
        """Ends the innermost open element."""


def read(html: str, listener: Listener, heed: Callable[[], object]) -> None:
    """Calls `heed` at each tag, so that it can stop the work by raising."""
    # The parser raises on `<![word` and on a number of thousands of digits.
    html = re.sub(r"&#\d{20,};?", "\ufffd", html.replace("<![", "<! ["))
    parser = _Parser(listener, heed)
    # The tag flushes the last text. `close` would too, but takes quadratic time over unfinished tags.
    parser.feed(f"{html}<wbr>")
    parser.end_from(0)


def _is_clutter(tag: str, attributes: Attributes) -> bool:
    if tag in ("html", "body"):  # A page may hide these until its scripts have run.
        return False
    return tag in _CLUTTER_TAGS or bool(
        attributes
        and (
            attributes.get("hidden", "until-found") != "until-found"
            or attributes.get("aria-hidden") == "true"
            or attributes.get("role") in _CLUTTER_ROLES
            or _CLUTTER_CLASSES.intersection(attributes.get("class", "").split())
            or _HIDING_STYLE.search(attributes.get("style", ""))
        )
    )


class _Parser(HTMLParser):
    def __init__(self, listener: Listener, heed: Callable[[], object]) -> None:
        super().__init__()
        self._listener = listener
        self._heed = heed
        self._open: list[str] = []
        self._depths: defaultdict[str, list[int]] = defaultdict(list)  # Of the open elements, by tag.
        self._clutter_depth: int | None = None

    def _innermost(self, tags: Iterable[str]) -> int:
        return max([self._depths[tag][-1] for tag in tags if self._depths[tag]], default=-1)

    def _end(self, tags: Iterable[str], shields: Iterable[str]) -> None:
        if (depth := self._innermost(tags)) >= 0 and depth >= self._innermost(shields):
            self.end_from(depth)

    def end_from(self, depth: int) -> None:
        while len(self._open) > depth:
            self._depths[self._open.pop()].pop()
            if self._clutter_depth is None:
                self._listener.close()
            elif self._clutter_depth == len(self._open):
                self._clutter_depth = None

    def parse_starttag(self, i: int) -> int:
        return self._bounded(super().parse_starttag, i)

    def parse_endtag(self, i: int) -> int:
        return self._bounded(super().parse_endtag, i)

    def _bounded(self, parse: Callable[[int], int], start: int) -> int:
        """Gives where a tag ends. An overlong one loses its attributes, which could take gigabytes."""
        whole = self.rawdata
        self.rawdata = window = whole[start : start + _MAX_TAG_CHARACTERS]
        length = parse(0)
        if length < 0 and (name := re.match(r"</?[\w-]+", window)):
            self.rawdata = f"{name[0]}>"
            parse(0)
        self.rawdata = whole
        return start + length if length >= 0 else whole.find(">", start + len(window)) + 1 or len(whole)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._heed()
        if tag in BLOCKS and self._depths["p"]:
            self._end(("p",), ("button", "object", "template", "noscript"))
        if tag in _IMPLIED_ENDS:
            self._end(*_IMPLIED_ENDS[tag])
        attributes = {name: value or "" for name, value in reversed(attrs)}
        if self._clutter_depth is None:
            is_accordion = tag == "button" and self._open and self._open[-1] in HEADINGS
            if _is_clutter("span" if is_accordion else tag, attributes):
                self._clutter_depth = len(self._open)
            else:
                self._listener.open(tag, attributes)
        self._depths[tag].append(len(self._open))
        self._open.append(tag)
        if tag in _VOID:
            self.end_from(len(self._open) - 1)

    def handle_endtag(self, tag: str) -> None:
        self._heed()
        if self._open and self._open[-1] == tag:
            self.end_from(len(self._open) - 1)
        else:
            self._end(
                HEADINGS if tag in HEADINGS else (tag,), ("table",) if tag in _TABLE_PARTS else ("td", "th")
            )

    def handle_data(self, data: str) -> None:
        self._heed()
        if self._clutter_depth is None:
            self._listener.text(data)
