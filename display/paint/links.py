"""Finds what can be clicked in text: web addresses, and the paths of files that exist."""

from __future__ import annotations

import os
import re

from display.paint import rows
from display.paint.rows import Row
from display.paint.style import link_of

_CJK = "\u2e80-\ud7ff\uf900-\uffef"
_CJK_LETTERS = "\u3041-\u30fa\u30fc-\ud7ff"
# Chinese and Japanese go on after an address with no space, so their letters count only as a whole part.
_ADDRESS = rf"(?a:\b)(?:https?|file)://(?:[^\s<>\"`|‘’“”…—{_CJK}]|(?<=[/=#_])[{_CJK_LETTERS}]+)+"
_PLACE_IN_FILE = r"(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?|::[\w:]+(?:\[.*\])?)\Z"
_OPENERS = {")": "(", "]": "[", "}": "{"}


def file_address(path: str) -> str:
    """The address of an absolute path. It names the host, so that it opens no other machine's file."""
    return f"file://{os.uname().nodename}" + re.sub("[%#?]", lambda mark: f"%{ord(mark[0]):02X}", path)


class Files:
    """The folder whose files are linked where Markdown names them. With no `root`, none is."""

    def __init__(self) -> None:
        self.root = ""

    def address(self, mention: str) -> str:
        """The address of a mention such as `shop/cart.py:26`. Empty unless it exists under the root."""
        if not (self.root and any(map(str.isalnum, mention))):
            return ""
        path = os.path.normpath(os.path.join(self.root, re.sub(_PLACE_IN_FILE, "", mention)))
        # By name first, so that no path outside is ever touched.
        if not (_is_under(path, self.root) and os.path.exists(path)):
            return ""
        return file_address(path) if _is_under(os.path.realpath(path), os.path.realpath(self.root)) else ""


FILES = Files()


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def whole(row: Row, address: str) -> Row:
    """The row linked to `address`, but for the runs that have a link of their own."""
    return tuple((style if link_of(style) else rows.linked(style, address), run) for style, run in row)


def with_addresses(row: Row, growing: bool = False) -> Row:
    """Links each bare address. In `growing` text the last word is left, or each letter would repaint it."""
    shown, at = rows.plain(row), 0
    runs: Row = ()
    for found in re.finditer(_ADDRESS, shown) if "://" in shown else ():
        address = _without_punctuation(found[0])
        if not (address.endswith("//") or (growing and found.end() == len(shown))):
            start, end = found.start(), found.start() + len(address)
            runs += rows.part(row, at, start) + whole(rows.part(row, start, end), address)
            at = end
    return runs + rows.part(row, at, len(shown)) if at else row


def _without_punctuation(address: str) -> str:
    """Less what belongs to the sentence: a full stop, or a bracket that the address did not open."""
    while True:
        address = address.rstrip(".,;:!?'*~»")
        last = address[-1]
        if last not in _OPENERS or address.count(last) <= address.count(_OPENERS[last]):
            return address
        address = address[:-1]
