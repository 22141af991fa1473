"""XML matches as the text of a result."""

from __future__ import annotations

from collections import Counter
from threading import Event

from crystalcode.query._limits import heed
from crystalcode.query._output import (
    BODY_CHARACTERS,
    CAP,
    Page,
    brief,
    listed,
    page_notes,
    scalar,
    with_notes,
)
from crystalcode.query._xml_parse import Document
from crystalcode.query._xml_select import Matches, local

_OPENING_CHARACTERS = 2000


def show(document: Document, matches: Matches, page: Page, stop: Event) -> str:
    total = len(matches.elements)
    asked = page.indexes(total, "match")
    if total == 1:
        return _match(document, matches, 0)
    blocks: list[str] = []
    room = BODY_CHARACTERS
    for index in asked:
        heed(stop)
        block = f"[{index + 1}]\n{_match(document, matches, index)}"
        room -= len(block) + 2
        if blocks and room < 0:
            break
        blocks.append(block)
    return with_notes("\n\n".join(blocks), page_notes(asked[: len(blocks)], asked, total, "Matches"))


def _match(document: Document, matches: Matches, index: int) -> str:
    element = matches.elements[index]
    if matches.attributes:
        return scalar(document.attribute(element, matches.attributes[index]))
    if matches.text:
        return scalar(document.text(element))
    markup = document.markup(element)
    return markup if len(markup) <= BODY_CHARACTERS else _outline(document, element, markup)


def _outline(document: Document, element: int, markup: str) -> str:
    counts: Counter[str] = Counter()
    for name, count in Counter(map(document.names.__getitem__, document.children(element))).items():
        counts[local(name)] += count
    children = listed((f"{name} ({count})" for name, count in counts.items()), len(counts))
    advice = f"Select among its children: {children}." if counts else "Select its text() or an attribute."
    note = f"Only the start: the element has {len(markup):,} characters, over {CAP}. {advice}"
    return with_notes(brief(markup, _OPENING_CHARACTERS), [note])
