"""XML paths. Names are compared without prefixes, and [n] counts over all the matches of its step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from threading import Event
from typing import NamedTuple, TypeVar

from crystalcode.api import ToolError
from crystalcode.query._limits import DEPTH, heed
from crystalcode.query._output import brief, counted, listed
from crystalcode.query._xml_parse import TOP, Document

_STEP = re.compile(r"""(//?)(text\(\)|@?(?:\*|(?!\.)[^\s/\[\]()@*|='"]+))(?:\[([0-9]+)\])?""")
_FORMS = "/feed/entry, //link, /feed/entry[3], /feed/*, /feed/@lang or /feed/title/text()"
_POSITION_DIGITS = 100  # int() refuses thousands.
_T = TypeVar("_T")


class Step(NamedTuple):
    after: str  # The selector up to here.
    deep: bool
    test: str
    position: int | None


class Matches(NamedTuple):
    elements: Sequence[int]
    attributes: Sequence[str] = ()  # If attributes were asked for, a name for each element.
    text: bool = False


def parse(selector: str) -> list[Step]:
    selector = selector.strip()
    if selector in ("", "/"):
        selector = "/*"
    steps: list[Step] = []
    at = 0
    while at < len(selector):
        match = _STEP.match(selector, at)
        if not match or "::" in match[2]:
            raise ToolError(
                f"The selector is not understood from {brief(selector[at:])} on. "
                f"It starts with / and is not full XPath: write it like {_FORMS}."
            )
        if steps and (steps[-1].test == "text()" or steps[-1].test.startswith("@")):
            raise ToolError(f"Nothing can follow {brief(steps[-1].test)}; end the selector there.")
        if len(steps) > DEPTH:
            raise ToolError(f"The selector goes more than {DEPTH} levels deep; use // to skip levels.")
        if len(match[3] or "") > _POSITION_DIGITS:
            raise ToolError(
                f"A position has at most {_POSITION_DIGITS} digits; write [1] for the first match."
            )
        position = int(match[3]) if match[3] else None
        if position == 0:
            raise ToolError("Positions count from 1; write [1] for the first match.")
        steps.append(Step(selector[:at], match[1] == "//", match[2], position))
        at = match.end()
    return steps


def select(document: Document, steps: list[Step], stop: Event) -> Matches:
    elements = [TOP]
    for step in steps:
        heed(stop)
        if step.test == "text()":
            return Matches(_nth(elements, step), text=True)
        if step.test.startswith("@"):
            owners, names = zip(*_nth(_attributes(document, elements, step), step), strict=True)
            return Matches(owners, names)
        elements = _nth(_elements(document, elements, step), step)
    return Matches(elements)


def local(name: str) -> str:
    # A namespace declaration has no local name: xmlns:a is no match for @a.
    return name if name.startswith("xmlns:") else name.rpartition(":")[2]


def _below(document: Document, elements: list[int], deep: bool) -> list[int]:
    if not deep:
        return sorted(child for element in elements for child in document.children(element))
    found: list[int] = []
    for element in elements:
        if not found or element > found[-1]:
            found += document.descendants(element)
    return found


def _passing(names: Iterable[str], step: Step, noun: str) -> set[str]:
    distinct = dict.fromkeys(names)
    wanted = local(step.test.removeprefix("@"))
    if passing := {name for name in distinct if wanted in ("*", local(name))}:
        return passing
    there = sorted(dict.fromkeys(map(local, distinct)), key=lambda name: wanted.lower() not in name.lower())
    advice = (
        f"Available: {listed(there, len(there))}." if there else "There are none; end the selector there."
    )
    raise ToolError(f"No {noun} {brief(step.test)} in {brief(step.after, 2048) or 'the document'}. {advice}")


def _elements(document: Document, parents: list[int], step: Step) -> list[int]:
    candidates, names = _below(document, parents, step.deep), document.names
    noun = "element" if step.deep else "child element" if step.after else "root element"
    passing = _passing(map(names.__getitem__, candidates), step, noun)
    return [element for element in candidates if names[element] in passing]


def _attributes(document: Document, owners: list[int], step: Step) -> list[tuple[int, str]]:
    if step.deep:
        owners = sorted({*owners, *_below(document, owners, deep=True)})
    candidates = [(owner, name) for owner in owners for name in document.attributes.get(owner, ())]
    passing = _passing((name for _, name in candidates), step, "attribute")
    return [each for each in candidates if each[1] in passing]


def _nth(matches: list[_T], step: Step) -> list[_T]:
    if step.position is None:
        return matches
    if step.position > len(matches):
        path = brief(f"{step.after}{'/' * (1 + step.deep)}{step.test}", 2048)
        raise ToolError(f"{path} has {counted(len(matches), 'match')}; the last is [{len(matches)}].")
    return [matches[step.position - 1]]
