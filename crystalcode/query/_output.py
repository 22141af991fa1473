"""Paging, cutting and listing, which both formats do alike."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from crystalcode.api import ToolError
from crystalcode.query._limits import PAGE_ITEMS, RESULT_CHARACTERS, SCALAR_CHARACTERS

BODY_CHARACTERS = RESULT_CHARACTERS - 500  # The rest is for notes.
CAP = f"the cap of {RESULT_CHARACTERS:,} characters"
_LISTED_NAMES = 100


class Page(NamedTuple):
    """The offset and limit as the caller gave them, because giving one for what has no pages is an error."""

    offset: int | None
    limit: int | None

    def indexes(self, total: int, noun: str) -> range:
        first = (self.offset or 1) - 1
        if first and first >= total:
            raise ToolError(
                f"offset {first + 1} is past the end: {counted(total, noun)} in all. Pass a lower one."
            )
        return range(first, min(first + (self.limit or PAGE_ITEMS), total))


def page_notes(shown: range, asked: range, total: int, title: str) -> list[str]:
    if len(shown) == total:
        return []
    why = f", cut at {CAP}" if shown != asked else ""
    more = f" Pass offset={shown.stop + 1} for more." if shown.stop < total else ""
    return [f"{title} {shown.start + 1}-{shown.stop} of {total}{why}.{more}"]


def with_notes(text: str, notes: Iterable[str]) -> str:
    return "\n\n".join([text, *(f"({note})" for note in notes)])


def scalar(text: str) -> str:
    if len(text) <= SCALAR_CHARACTERS:
        return text
    note = f"Cut at {SCALAR_CHARACTERS:,} of {len(text):,} characters; use bash for the rest."
    return with_notes(text[:SCALAR_CHARACTERS], [note])


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"{count} {noun}{plural * (count != 1)}"


def brief(text: str, characters: int = 200) -> str:
    return encodable(text if len(text) <= characters else f"{text[:characters]}…")


def listed(names: Iterable[str], total: int) -> str:
    more = f" and {total - _LISTED_NAMES} more" if total > _LISTED_NAMES else ""
    return ", ".join(map(brief, islice(names, _LISTED_NAMES))) + more


def encodable(text: str) -> str:
    """The text with each half of a surrogate pair as an escape: JSON can spell one, but no request can."""
    return text.encode(errors="backslashreplace").decode()
