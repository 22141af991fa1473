"""Writes cells' sources into a notebook's JSON, in the file's own style. Every other character stays."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from crystalcode.engine.editing import replacing
from crystalcode.engine.workspace import lines

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\."
_SOURCE_DEPTH = 3  # In a cell, in `cells`, in the notebook.


def _values(text: str, start: int) -> list[slice]:
    """Where the items are of the array at `start`; or of an object, its names and values in turn."""
    found, end = [], start + 1
    while (gap := _BETWEEN_VALUES.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        found.append(slice(gap.end(), end))
    return found


def _member(text: str, start: int, name: str) -> slice:
    values = _values(text, start)
    return {json.loads(text[key]): value for key, value in zip(values[::2], values[1::2], strict=True)}[name]


def _spelt(source: str, old: list[str], escapes_all: bool) -> list[str]:
    """Each line as it stands between quotes. `old` are the present strings, whose spellings are kept."""
    old_lines = (line for each in old for line in re.split(r"(?<=\\n)", each.replace("\\\\", "\0")))
    kept = {json.loads(f'"{line}"'): line for line in (line.replace("\0", "\\\\") for line in old_lines)}
    escapes = {json.loads(f'"{escape}"'): escape for escape in set(re.findall(_ESCAPE, "".join(old)))}
    table = {ord(c): escapes.get(c) or json.dumps(c, ensure_ascii=escapes_all)[1:-1] for c in set(source)}
    return [kept.get(line) or line.translate(table) for line in lines.split(source)]


def _layout(text: str, place: slice, items: list[slice]) -> tuple[str, str, str]:
    """What stands before, between and after the items of a source's list."""
    if items:
        before, after = text[place.start : items[0].start], text[items[-1].stop : place.stop]
    else:
        indent = lines.indent(text[text.rfind("\n", 0, place.start) + 1 : place.start])
        newline = lines.newline_near(text, place.start) + indent if indent else ""
        before, after = f"[{newline}{indent[: len(indent) // _SOURCE_DEPTH]}", f"{newline}]"
    space = before[1:] or " " * (text[place.start - 1] == " ")
    return before, text[items[0].stop : items[1].start] if items[1:] else f",{space}", after


def with_sources(text: str, sources: Mapping[int, str]) -> str:
    """The JSON of a sound notebook, with new sources for the cells of these indexes."""
    cells = _values(text, _member(text, text.index("{"), "cells").start)
    escapes_all = text.isascii() and re.search(r"\\u(?!00[0-7])", text.replace("\\\\", "")) is not None
    replacements = []
    for index, source in sorted(sources.items()):
        place = _member(text, cells[index].start, "source")
        is_list = text[place.start] == "["
        items = _values(text, place.start) if is_list else [place]
        spelt = _spelt(source, [text[item][1:-1] for item in items], escapes_all)
        if is_list:
            before, between, after = _layout(text, place, items)
            new = before + between.join(f'"{line}"' for line in spelt) + after if spelt else "[]"
        else:
            new = f'"{"".join(spelt)}"'
        replacements.append(replacing.Replacement(place.start, place.stop, new))
    return replacing.applied(text, replacements)
