"""Finds the text that `edit` quotes and replaces it, or says how to quote it better."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from difflib import SequenceMatcher
from itertools import accumulate, islice

from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record
from crystalcode.engine.editing import excerpts
from crystalcode.engine.editing.changes import MAX_EDIT_BYTES
from crystalcode.engine.workspace import diffs, lines
from crystalcode.engine.workspace.edits import File
from crystalcode.engine.workspace.secrets.masking import Masker

MAX_REPLACEMENTS = 100_000
# How much is compared loosely, which takes far longer than an exact search.
_COMPARED_PIECES = 400
_COMPARED_WORDS = 12
_COMPARED_LINES = 100_000
# How much an error shows.
_SHOWN_PLACES = 8
_SHOWN_CHARACTERS = 2000
_SHOWN_LINES = 40
_SHOWN_LINE_CHARACTERS = 300


class Replacement(Record):
    start: int
    end: int
    text: str


def find(masker: Masker, file: File, old: str, new: str, everywhere: bool) -> list[Replacement]:
    """The replacements to make: at least one, in the file's order."""
    found = _exact(file, old, new, everywhere) or ([] if everywhere else _by_look(file, old, new))
    return found or [_by_indent(masker, file, old, new)]


def applied(text: str, replacements: list[Replacement]) -> str:
    pieces: list[str] = []
    at = 0
    for each in replacements:
        pieces += (text[at : each.start], each.text)
        at = each.end
    return "".join(pieces) + text[at:]


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _exact(file: File, old: str, new: str, everywhere: bool) -> list[Replacement]:
    text = file.text
    literal = "\r" in old and old in text  # The line ends themselves are being edited.
    pattern = lines.loose_newlines(old if literal else _lf(old))
    matches = list(islice(pattern.finditer(text), MAX_REPLACEMENTS + 1))
    if len(matches) > MAX_REPLACEMENTS:
        raise ToolError(
            f"old_string matches over {MAX_REPLACEMENTS:,} times in {file.name}. Quote more, or use bash."
        )
    if matches and not everywhere:
        # Matches may overlap, and a CRLF at the start must not count twice.
        skip = 2 if text.startswith("\r\n", matches[0].start()) else 1
        if len(matches) > 1 or pattern.search(text, matches[0].start() + skip):
            numbers = dict.fromkeys(str(text.count("\n", 0, m.start()) + 1) for m in matches[:_SHOWN_PLACES])
            where = f"line{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
            raise ToolError(
                f"old_string matches {max(2, len(matches))} times in {file.name} ({where}). "
                "Quote more of the text around it, or set replace_all."
            )
    if len(matches) * len(new) > MAX_EDIT_BYTES:
        raise ToolError(
            f"The new text would come to over {MAX_EDIT_BYTES >> 20} MiB, so nothing was written. "
            "Replace less, or use bash."
        )
    if literal or "\r\n" not in text:
        new = _lf(new) if "\r" in old and not literal else new
        return [Replacement(*match.span(), new) for match in matches]
    return [
        Replacement(*m.span(), diffs.with_line_ends(_lf(new), m[0], lines.newline_near(text, m.end())))
        for m in matches
    ]


def _by_look(file: File, old: str, new: str) -> list[Replacement]:
    """Finds text whose curly quotes the model wrote straight. What it meant to keep stays as it is."""
    old, new = _lf(old), _lf(new)
    # A dash or an odd space that was quoted is itself what is sought, and so is a lone quote.
    is_sought = any(
        mark not in "'\"" for mark, char in zip(lines.plain(old), old, strict=True) if mark != char
    )
    if (file.text.isascii() and old.isascii()) or is_sought or not re.search(r"\w", old):
        return []
    for start, end, _ in _exact(file._replace(text=lines.plain(file.text)), lines.plain(old), new, False):
        real = file.text[start:end]
        text = _carried_over(old, new, _lf(real))
        return [Replacement(start, end, diffs.with_line_ends(text, real, lines.newline_near(file.text, end)))]
    return []


def _carried_over(old: str, new: str, real: str) -> str:
    """`new`, with what it keeps of `old` taken from `real`, which is as long as `old`."""
    head, tail = diffs.shared_ends(old, new)
    before, after = (re.findall(r"(?s)\w+ *|.", text[head : len(text) - tail]) for text in (old, new))
    middle = "".join(after)
    if len(before) + len(after) <= _COMPARED_PIECES:
        at = list(accumulate(map(len, before), initial=head))
        steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        middle = "".join(
            real[at[a] : at[b]] if s == "equal" else "".join(after[c:d]) for s, a, b, c, d in steps
        )
    return real[:head] + middle + real[len(real) - tail :]


def _by_indent(masker: Masker, file: File, old: str, new: str) -> Replacement:
    """Finds the one place that differs from the quote only in tabs and spaces, or raises with advice."""
    have, quoted = lines.split(file.text), lines.split(_lf(old))
    stripped, wanted = [line.strip() for line in have], [line.strip() for line in quoted]
    size = len(quoted)
    starts = [n for n, line in enumerate(stripped) if line == wanted[0] and stripped[n : n + size] == wanted]
    problem = f"old_string is not in {file.name}."
    if starts:
        first, real = starts[0], have[starts[0] : starts[0] + size]
        mended = None if starts[1:] else lines.reindented([*quoted, *lines.split(_lf(new))], quoted, real)
        offset = sum(map(len, have[:first]))
        if mended and (match := lines.loose_newlines("".join(mended[:size])).match(file.text, offset)):
            newline = lines.newline_near(file.text, offset)
            return Replacement(*match.span(), diffs.with_line_ends("".join(mended[size:]), match[0], newline))
        if any(wanted):
            actual = excerpts.clipped(masker, _lf("".join(real)), _SHOWN_CHARACTERS)
            places = f"line {first + 1}" + (f" and {len(starts) - 1} more places" if starts[1:] else "")
            raise ToolError(f"{problem} Only whitespace differs at {places}, which is really {actual!r}.")
    raise ToolError(f"{problem} {_closest(masker, have, stripped, wanted)}")


def _nearest(stripped: list[str], quoted: str) -> int | None:
    """The line that has the most of the quoted words, if that is at least half of them."""
    words = set(re.findall(r"\w{2,}", quoted)[:_COMPARED_WORDS])
    scores = [sum(word in line for word in words) for line in stripped[:_COMPARED_LINES]]
    best = max(scores, default=0)
    return scores.index(best) if best and 2 * best >= len(words) else None


def _likeliest_offset(line: str, quoted: str) -> int:
    """Where a line has the longest start of the quote, or its longest end if that is longer."""
    sizes = range(1, len(quoted) + 1)
    head = bisect_left(sizes, True, key=lambda size: quoted[:size] not in line)
    tail = bisect_left(sizes, True, key=lambda size: quoted[-size:] not in line)
    return line.find(quoted[:head]) + head if head >= tail else line.find(quoted[-tail:])


def _closest(masker: Masker, have: list[str], stripped: list[str], wanted: list[str]) -> str:
    """Advice, with the lines around a quoted one that the file holds just once, or else nearly holds."""
    counts = Counter(stripped)
    anchor = next((line for line in wanted if line and counts[line] == 1), None)
    longest = anchor or max(wanted, key=len)
    if (at := stripped.index(anchor) if anchor else _nearest(stripped, longest)) is None:
        return "Read the file, and quote it exactly without the line numbers."
    first = max(0, at - wanted.index(longest))
    near = [lines.bare(line) for line in have[first : first + min(len(wanted), _SHOWN_LINES)]]
    shown = [
        excerpts.clipped(masker, line, _SHOWN_LINE_CHARACTERS, _likeliest_offset(line, quoted))
        for line, quoted in zip(near, wanted, strict=False)
    ]
    return "\n".join(["Quote it exactly. The closest lines are:", *lines.numbered(shown, first + 1)])
