"""Matches a regular expression against files, line by line.

`re` cannot be stopped from another thread, so a pattern that could run away is matched by this
module running as a child process. It therefore imports next to nothing.
"""

from __future__ import annotations

import marshal
import os
import re
import signal
import stat
import sys
from collections.abc import Callable
from itertools import compress, count

from crystalcode.engine.encoding import detect
from crystalcode.record import Record

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_FILE_SECONDS = 3
MAX_LINE_CHARACTERS = 500
_LEAD_CHARACTERS = 100  # Of a longer line, before its first match.


class Hit(Record):
    file: int  # Its index among those given.
    named: bool  # Its name matched.
    total: int  # Of its lines that matched.
    rows: list[tuple[int, bool, str]]  # A line's number, whether it matched, and its text.


def _contents(path: str) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            return file.read() if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES else b""
    except OSError:
        return b""


def _may_match(data: bytes, literals: list[bytes], fold: bool, shapes: tuple[bytes, list[bytes]]) -> bool:
    if literals:
        wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        haystack = data.decode("utf-16", "replace").encode() if wide else data
        if not any(map((haystack.lower() if fold else haystack).__contains__, literals)):
            return False
    table, words = shapes
    if not (words and data.isascii()):
        return True
    shaped = data.translate(table)
    return any(word in shaped for word in words)


def _lines(data: bytes, fallback: str | None) -> list[str]:
    encoding = detect(data, fallback) if data else None
    return encoding.decode(data).replace("\r\n", "\n").removesuffix("\n").split("\n") if encoding else []


def _clipped(line: str, regex: re.Pattern[str]) -> str:
    if len(line) <= MAX_LINE_CHARACTERS:
        return line
    start = max(0, match.start() - _LEAD_CHARACTERS) if (match := regex.search(line)) else 0
    return f"{'...' if start else ''}{line[start : start + MAX_LINE_CHARACTERS]}..."


def scan(
    pattern: str,
    flags: int,
    literals: list[bytes],
    shapes: tuple[bytes, list[bytes]],
    fallback: str | None,
    files: list[tuple[str, str]],
    per_file: int,
    in_all: int,
    context: int,
    before_file: Callable[[], object],
) -> list[Hit]:
    """`files` holds a path to read and a name to match; either may be empty. Stops after `in_all` rows."""
    regex, hits = re.compile(pattern, flags), []
    fold = bool(regex.flags & re.I)
    for index, (path, name) in enumerate(files):
        before_file()
        data = _contents(path) if path else b""
        lines = _lines(data, fallback) if _may_match(data, literals, fold, shapes) else []
        matched = list(compress(count(), map(regex.search, lines)))
        named = bool(name and regex.search(name))
        if not (matched or named):
            continue
        kept = set(matched[: min(per_file, in_all)])
        near = {n for at in kept for n in range(max(0, at - context), min(len(lines), at + context + 1))}
        rows = [(n + 1, n in kept, _clipped(lines[n], regex)) for n in sorted(near - (set(matched) - kept))]
        hits.append(Hit(index, named, len(matched), rows))
        if per_file:
            in_all -= len(matched)
        if in_all < 0:
            break
    return hits


def main() -> None:
    """An alarm with no handler ends the process, even in the middle of a match."""
    job = marshal.loads(sys.stdin.buffer.read())
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    hits = scan(**job, before_file=lambda: signal.alarm(MAX_FILE_SECONDS))
    signal.alarm(0)
    sys.stdout.buffer.write(marshal.dumps([tuple(hit) for hit in hits]))
