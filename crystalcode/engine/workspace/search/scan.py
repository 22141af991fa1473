"""Matches a regular expression against files, line by line.

`re` cannot be stopped from another thread, so a pattern that could run away is matched by this
module running as a child process. It therefore imports next to nothing.
"""

from __future__ import annotations

import io
import os
import re
import signal
import stat
from collections.abc import Callable, Iterator
from itertools import compress, count
from typing import Any

from crystalcode.base.encoding import SNIFF_BYTES, Encoding, detect
from crystalcode.base.record import Record
from crystalcode.engine.workspace import notebooks
from crystalcode.engine.workspace.secrets.files import is_private_key
from crystalcode.engine.workspace.secrets.masking import MARGIN_BYTES

MAX_FILE_BYTES = 1024 * 1024 * 1024
PIECE_BYTES = 8 * 1024 * 1024  # Also the most of a binary file, which has no lines to be divided at.
MAX_FILE_SECONDS = 3  # For each piece.
MAX_LINE_CHARACTERS = 500
_LEAD_CHARACTERS = 100  # Of a longer line, before its first match.
BINARY = "binary"
_IGNORES_CASE = re.I.value  # As a plain number, since it is tested for each file.
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")

# A line's number, whether it matched, its text, and where to start showing that.
Row = tuple[int, bool, str, int]


class Hit(Record):
    file: int  # Its index among those given.
    named: bool  # Its name matched.
    total: int  # Of its lines that matched.
    rows: list[Row]
    left_out: str = ""  # Why its lines were not searched, or are not shown.


class _LeftOut(Exception):
    """A file is not searched, for this reason."""


def _cells(path: str, data: bytes) -> bytes:
    """A notebook as `read` numbers it. Empty if it is broken."""
    notebook = notebooks.parse(path, (detect(data) or Encoding()).decode(data))
    return notebook.text.encode("utf-8", "replace") if notebook else b""


def _pieces(path: str) -> Iterator[bytes]:
    """A file of any size in bounded memory. Each piece ends with a line, unless that is a very long one."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return
            if notebooks.is_named(path) and status.st_size <= notebooks.MAX_NOTEBOOK_BYTES:
                if text_of_cells := _cells(path, file.read()):
                    yield text_of_cells
                    return
                file.seek(0)
            if status.st_size <= PIECE_BYTES:
                yield file.read()
                return
            first = file.read(SNIFF_BYTES)
            if status.st_size > MAX_FILE_BYTES or not (encoding := detect(first, whole=False)):
                raise _LeftOut("too large")
            file.seek(len(encoding.bom))
            codec = encoding.codec if encoding.bom else "utf-8"  # Other bytes pass through as they are.
            with io.TextIOWrapper(io.BufferedReader(file), codec, "surrogateescape", newline="\n") as text:
                while piece := text.read(PIECE_BYTES) + text.readline(PIECE_BYTES):
                    yield piece.encode("utf-8", "surrogateescape")
    except (OSError, UnicodeError):
        raise _LeftOut("unreadable") from None


def _may_match(data: bytes, literals: list[bytes], fold: bool, shapes: tuple[bytes, list[bytes]]) -> bool:
    if literals:
        wide = data.startswith(_WIDE_MARKS)
        haystack = data.decode("utf-16", "replace").encode() if wide else data
        if not any(map((haystack.lower() if fold else haystack).__contains__, literals)):
            return False
    table, words = shapes
    if not (words and data.isascii()):
        return True
    shaped = data.translate(table)
    return any(word in shaped for word in words)


def _row(number: int, matched: bool, line: str, regex: re.Pattern[str]) -> Row:
    match = regex.search(line) if len(line) > MAX_LINE_CHARACTERS else None
    start = max(0, match.start() - _LEAD_CHARACTERS) if match else 0
    kept = max(0, start - MARGIN_BYTES)
    return number, matched, line[kept : start + MAX_LINE_CHARACTERS + MARGIN_BYTES], start - kept


class Search(Record):
    """What to look for, in values that can be sent to the child process."""

    pattern: str
    flags: int
    literals: list[bytes]  # See `prefilter.required_words`,
    shapes: tuple[bytes, list[bytes]]  # and `required_shapes`.
    fallback: str | None  # The encoding of files that are not UTF-8.
    shows_keys: bool
    per_file: int  # How many matching lines are shown of each,
    in_all: int  # and after how many the search ends.
    context: int  # The lines shown around each.


def run(search: Search, files: list[tuple[str, str]], before_piece: Callable[[], object]) -> list[Hit]:
    """Searches pairs of a path to read and a name to match, of which either may be empty."""
    regex, hits, left = re.compile(search.pattern, search.flags), [], search.in_all
    for index, (path, name) in enumerate(files):
        before_piece()
        hit = Hit(index, bool(name and regex.search(name)), 0, [])
        try:
            hit = _in_file(search, regex, hit, path, min(search.per_file, left), before_piece)
        except _LeftOut as reason:
            hit = hit._replace(rows=[], left_out=str(reason))
        if hit.total or hit.named or hit.left_out:
            hits.append(hit)
        if search.per_file and (left := left - hit.total) < 0:
            break
    return hits


def _in_file(
    search: Search, regex: re.Pattern[str], hit: Hit, path: str, most: int, before_piece: Callable[[], object]
) -> Hit:
    passed, previous = 0, b""  # The lines of earlier pieces are counted only if there is a later one.
    for data in _pieces(path) if path else ():
        if previous:
            before_piece()
        passed, previous = passed + previous.count(b"\n"), data
        is_binary = not (passed or data.startswith(_WIDE_MARKS)) and data.find(b"\0", 0, SNIFF_BYTES) >= 0
        if is_binary:
            data = data.replace(b"\0", b"")  # So that UTF-16 with no BOM is found as well.
        if not (
            data and _may_match(data, search.literals, bool(search.flags & _IGNORES_CASE), search.shapes)
        ):
            continue
        encoding = Encoding() if is_binary else detect(data, search.fallback) or Encoding()
        lines = encoding.decode(data).replace("\r\n", "\n").removesuffix("\n").split("\n")
        if not (matched := list(compress(count(), map(regex.search, lines)))):
            if encoding.guessed and not search.pattern.isascii():
                hit = hit._replace(left_out="in an unknown encoding (see fileEncoding)")
            continue
        if is_binary:
            raise _LeftOut(BINARY)
        if not search.shows_keys and is_private_key(path, data):
            raise _LeftOut("secret")
        kept, around = set(matched[: max(0, most - hit.total)]), search.context
        near = {n for at in kept for n in range(max(0, at - around), min(len(lines), at + around + 1))}
        shown = sorted(near - (set(matched) - kept))
        hit.rows.extend(_row(passed + n + 1, n in kept, lines[n], regex) for n in shown)
        hit = hit._replace(total=hit.total + len(matched))
    return hit


def timed(terms: tuple[Any, ...], files: list[tuple[str, str]]) -> list[tuple[Any, ...]]:
    """Searches, for `isolated.run`. An alarm with no handler ends the process even in mid-match."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    hits = run(Search(*terms), files, lambda: signal.alarm(MAX_FILE_SECONDS))
    signal.alarm(0)
    return [tuple(hit) for hit in hits]
