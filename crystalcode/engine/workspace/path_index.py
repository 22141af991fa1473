"""Finds paths by some of their letters, best first, fast enough to follow every key.

A block of paths is one string, and a set of places in it is one integer with a bit for each byte. A query
then moves through all of a block's paths at once: a shift steps to the next letter, and an addition carries
over the letters that are skipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from crystalcode.base.record import Record

_BLOCK_PATHS = 1000  # Few enough that making a block does not hold the interpreter, and so the keys.
_MAX_CANDIDATES = 100  # Of each kind. The first in the index are ranked.
_WORD_START_COST, _MID_WORD_COST = 1, 3


class _Kind(Record):
    """A way to match."""

    start: str  # The places where it may begin: a key of `_Block.starts`.
    ending: bytes = b""
    skips: bool = False


_KINDS = (  # Best first.
    _Kind("path", b"\n"),
    _Kind("name", b"\n"),
    _Kind("name", b"."),
    _Kind("name"),
    _Kind("path"),
    _Kind("within name"),
    _Kind("anywhere"),
    _Kind("name", skips=True),
    _Kind("path", skips=True),
)


class PathMatch(Record):
    path: str
    is_loose: bool  # Its letters are strewn over folders and the middles of words, perhaps by chance.


class _Block:
    def __init__(self, paths: str) -> None:
        self.paths = paths  # Each ends in a line feed.
        self._lowered = paths.lower().encode()
        self._places: dict[int, int] = {}
        ends = self.places_of(ord("\n"))
        self._inside = inside = ends ^ ((1 << len(self._lowered)) - 1)
        lines = self._lowered.split(b"\n")[:-1]
        marks = (
            b"0" * (at := line.rfind(b"/", 0, -1) + 1) + b"1" + b"0" * (len(line) - at) for line in lines
        )
        names = int(b"".join(marks)[::-1], 2)
        self.starts = {
            "path": (ends << 1 | 1) & inside,
            "name": names,
            "within name": ((names + inside) ^ inside) & inside,
            "anywhere": inside,
        }

    def places_of(self, byte: int) -> int:
        if byte not in self._places:
            digits = self._lowered.translate(b"0" * byte + b"1" + b"0" * (255 - byte))
            self._places[byte] = int(digits[::-1], 2) if b"1" in digits else 0
        return self._places[byte]

    def matching(self, query: bytes, kind: _Kind) -> Iterator[str]:
        at = self.starts[kind.start]
        for byte in query + kind.ending:
            places = self.places_of(byte)
            if kind.skips:
                at += self._inside ^ places
            if not (at := (at & places) << 1):
                return
        if query or kind.ending:
            at >>= 1
        bits, paths = f"{at:b}"[::-1], self.paths.split("\n")
        line = offset = 0
        while (found := bits.find("1", offset)) >= 0:
            line += self._lowered.count(b"\n", offset, found)
            yield paths[line]
            line, offset = line + 1, self._lowered.index(b"\n", found) + 1


def _cost(query: str, text: str) -> tuple[int, bool] | None:
    """The least cost of the pieces into which the text parts the query, and if one starts in mid-word."""
    lowered = text.lower()
    cased = text if len(text) == len(lowered) else lowered
    best = {-2: (0, False)}  # By where the last letter was found.
    for letter in query:
        reached = {}
        at = max(-1, min(best))
        while (at := lowered.find(letter, at + 1)) >= 0:
            before = cased[at - 1 : at]
            is_inside = (
                before.isalnum() and letter.isalnum() and not (before.islower() and cased[at].isupper())
            )
            cost, was_inside = min([value for place, value in best.items() if place < at])
            jump = cost + (_MID_WORD_COST if is_inside else _WORD_START_COST), was_inside or is_inside
            reached[at] = min(jump, best.get(at - 1, jump))
        if not (best := reached):  # Only the bytes of its characters were there.
            return None
    return min(best.values())


class PathIndex:
    def __init__(self, paths: Iterable[str], earlier: PathIndex | None = None) -> None:
        """A folder's path ends in a slash. What has not changed since `earlier` is not made again."""
        known = {block.paths: block for block in earlier._blocks} if earlier else {}
        self._blocks: list[_Block] = []
        rest = iter(paths)
        while text := "".join(f"{path}\n" for path in islice(rest, _BLOCK_PATHS)):
            self._blocks.append(known.get(text) or _Block(text))

    def warm_up(self) -> None:
        """Does now what the first use of each common letter would have to."""
        for byte in b"etaoinsrlcdmpu./_hgfbyvwkxjqz":
            for block in self._blocks:
                block.places_of(byte)

    def search(self, typed: str, most: int) -> list[PathMatch]:
        query = re.sub(r"^\./", "", typed).lower()
        wanted = query.encode(errors="replace")
        lists_a_folder = query[-1:] in ("", "/")
        found: dict[str, PathMatch] = {}
        for kind in _KINDS if query else [_Kind("path")]:
            paths = (path for block in self._blocks for path in block.matching(wanted, kind))
            ranked = []
            for path in islice((path for path in paths if path not in found), _MAX_CANDIDATES):
                name = path[path.rfind("/", 0, -1) + 1 :]
                if cost := _cost(query, name if kind.start == "name" else path) if kind.skips else (0, False):
                    size = () if lists_a_folder else (len(name), len(path))
                    ranked.append(
                        ((path != typed, cost[0], size), PathMatch(path, cost[1] and kind.start == "path"))
                    )
            found |= {match.path: match for _, match in sorted(ranked, key=lambda entry: entry[0])}
            if len(found) >= most:
                break
        return [*found.values()][:most]
