"""A row is a tuple of (style, text) runs. It is immutable, so comparing and caching come free.

A style is a string of theme roles, such as "muted" or "heading code"; the painter looks them up. It may
also carry a link.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from display.paint import text
from display.paint.style import LINK_MARK

Run = tuple[str, str]
Row = tuple[Run, ...]
MAX_ADDRESS_BYTES = 2000  # Terminals drop or cut a longer one.
_SCHEMES = ("http://", "https://", "mailto:", "file://")


def plain(row: Iterable[Run]) -> str:
    return "".join([piece for _, piece in row])


def width(row: Iterable[Run]) -> int:
    return sum([text.width(piece) for _, piece in row])


def part(row: Row, start: int, end: int) -> Row:
    """A slice of the row, by character offsets."""
    runs, at = [], 0
    for style, piece in row:
        if at >= end:
            break
        if at + len(piece) > start:
            runs.append((style, piece[max(0, start - at) : end - at]))
        at += len(piece)
    return tuple(runs)


def clip(row: Row, columns: int) -> Row:
    whole = plain(row)
    if text.fitting(whole, columns) == len(whole):
        return row
    kept = part(row, 0, text.fitting(whole, columns - 1))
    return (*kept, ("muted", "…")) if columns > 0 else kept


def pad(row: Row, columns: int, align: str = "left") -> Row:
    spare = max(0, columns - width(row))
    before = {"right": spare, "center": spare // 2}.get(align, 0)
    return (("", " " * before), *row, ("", " " * (spare - before)))


def styled(row: Row, style: str) -> Row:
    """The row in `style`, with its own styles on top."""
    return tuple((f"{style} {own}".strip(), piece) for own, piece in row) if style else row


def linked(style: str, url: str) -> str:
    """The style, carrying a link to `url`. It is unchanged unless that is http, https, mailto or file."""
    if not url.lower().startswith(_SCHEMES):
        return style
    address = re.sub(r"[^!#-;=?-\[\]_a-z~]+", _percent_encoded, url)
    return f"{style} {LINK_MARK}{address}".lstrip() if len(address) <= MAX_ADDRESS_BYTES else style


def _percent_encoded(match: re.Match[str]) -> str:
    try:
        data = match[0].encode("utf-8", "surrogateescape")  # A file's name need not be UTF-8.
    except UnicodeEncodeError:
        data = match[0].encode("utf-8", "replace")
    return "".join(f"%{byte:02X}" for byte in data)


def lines(runs: Iterable[Run]) -> list[Row]:
    found: list[list[Run]] = [[]]
    for style, piece in runs:
        first, *others = piece.split("\n")
        found[-1].append((style, first))
        found += [[(style, other)] for other in others]
    return [tuple(run for run in line if run[1]) for line in found]


def wrap(runs: Iterable[Run], columns: int, words: bool = True) -> list[Row]:
    wrapped = []
    for line in lines(runs):
        whole = plain(line)
        starts = text.breaks(whole, columns, words)
        for start, end in zip(starts, [*starts[1:], len(whole)], strict=True):
            ends_in_space = words and end > start and whole[end - 1] == " "
            wrapped.append(part(line, start, end - 1 if ends_in_space else end))
    return wrapped


def wrap_code(runs: Iterable[Run], columns: int) -> list[Row]:
    """Breaks anywhere, and marks each row that goes on, so that `/ 100` cannot be read as `/ 10`."""
    wrapped: list[Row] = []
    for line in lines(runs):
        if columns < 2 or text.fitting(whole := plain(line), columns) == len(whole):
            wrapped += wrap(line, columns, words=False)
        else:
            *broken, last = wrap(line, columns - 1, words=False)
            wrapped += [*((*row, ("muted", "↵")) for row in broken), last]
    return wrapped


def hang(rows: Iterable[Row], first: Row, rest: Row | None = None) -> list[Row]:
    """Puts `first` before the first row and `rest`, or as many spaces, before the others."""
    rest = (("", " " * width(first)),) if rest is None else rest
    return [(rest if index else first) + row for index, row in enumerate(rows)]


def marked(row: Row, needle: str, style: str) -> Row:
    """Restyles each place where `needle` stands, in any letter case."""
    whole, at = plain(row), 0
    folded = whole.lower()
    runs: Row = ()
    while needle and len(folded) == len(whole) and (found := folded.find(needle.lower(), at)) >= 0:
        runs += (*part(row, at, found), (style, whole[found : found + len(needle)]))
        at = found + len(needle)
    return runs + part(row, at, len(whole)) if at else row
