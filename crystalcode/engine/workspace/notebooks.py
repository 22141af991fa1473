"""A Jupyter notebook as text: each cell's heading, source and outputs. `read`, searches and edits share it.

A search's child process loads this too, so it imports little.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from crystalcode.base.record import Record
from crystalcode.base.wording import printable

MAX_NOTEBOOK_BYTES = 128 * 1024 * 1024
HEADING = r"(?m)^(\[(?:Cell \d+: \w+|(?:Output|Attachments) of cell \d+)\])$"
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_RICH_TEXTS = ("text/markdown", "text/latex", "text/html", "application/json")
_MERE_NAME = r"<[^\n]*>"  # Such as <Figure size 640x480 with 1 Axes>.
_MARKUP = r"(?is)<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>"


class Cell(Record):
    start: int  # The offset of its source in the text, where a line feed follows it.
    source: str
    outputs: range  # The indexes of those lines.


class Notebook(Record):
    text: str
    cells: list[Cell]
    pictures: dict[int, str]  # In base64, by the index of the line that stands for each.


def is_named(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def _joined(text: str | list[str]) -> str:
    """The format allows a text as one string or as a list of them."""
    if not isinstance(text, str | list):
        raise TypeError
    return text if isinstance(text, str) else "".join(text)


def _printed(text: str) -> Iterator[tuple[str, str]]:
    """Lines as they were left on the screen: no colours, and only the last frame of a progress bar."""
    last_frames = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    if shown := printable(last_frames).rstrip():
        yield from ((line, "") for line in shown.split("\n"))


def _as_text(kind: str, value: Any) -> str:
    import html
    import json

    if kind == "application/json":
        return json.dumps(value, ensure_ascii=False)
    if kind != "text/html":
        return _joined(value)
    bare = html.unescape(re.sub(_MARKUP, " ", _joined(value)))
    return "\n".join(filter(None, (" ".join(line.split()) for line in bare.split("\n"))))


def _bundle(data: dict[str, Any], name: str = "") -> Iterator[tuple[str, str]]:
    """One result, which comes in several forms: its plainest text, and a marker for what is not text."""
    text, shown = _joined(data.get("text/plain", "")), "text/plain"
    if not text or re.fullmatch(_MERE_NAME, text):
        shown = next((kind for kind in _RICH_TEXTS if kind in data), shown)
        text = text if shown == "text/plain" else _as_text(shown, data[shown])
    yield from _printed(text)
    picture = next((kind for kind in _PICTURES if kind in data), "")
    others = [kind for kind in data if not (text and (kind == shown or kind.startswith("text/")))]
    if kinds := picture or ", ".join(others):
        marker = " ".join(printable(f"[{name}{kinds}]").split())
        yield marker, _joined(data[picture]) if picture else ""


def _outputs(cell: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each line, with the picture that it stands for if it does."""
    for name, data in (cell.get("attachments") or {}).items():
        yield from _bundle(data, f"{name}: ")
    for stream, group in groupby(
        cell.get("outputs") or (), lambda each: "text" in each and (each.get("name") or "-")
    ):
        if stream:  # A line may be written in several pieces.
            yield from _printed("".join(_joined(output["text"]) for output in group))
            continue
        for output in group:
            if "ename" in output:
                error = f"{output['ename']}: {output.get('evalue', '')}"
                traceback = printable("\n".join(output.get("traceback") or ()))
                yield from _printed(traceback if error in traceback else f"{traceback}\n{error}".lstrip())
            else:
                yield from _bundle(output.get("data") or {})


def _rendered(cells: list[dict[str, Any]]) -> Notebook:
    made, pictures, parts = [], {}, []
    offset = line_count = 0
    for number, cell in enumerate(cells, 1):
        if not re.fullmatch(r"\w+", cell["cell_type"]):
            raise ValueError
        heading, source = f"[Cell {number}: {cell['cell_type']}]\n", _joined(cell["source"])
        part = f"{heading}{source}\n"
        if outputs := list(_outputs(cell)):
            part += f"[{'Attachments' if cell.get('attachments') else 'Output'} of cell {number}]\n"
        first = line_count + part.count("\n")
        made.append(Cell(offset + len(heading), source, range(first, first + len(outputs))))
        pictures.update({at: picture for at, (_, picture) in enumerate(outputs, first) if picture})
        parts.append(part + "".join(f"{line}\n" for line, _ in outputs))
        offset, line_count = offset + len(parts[-1]), first + len(outputs)
    return Notebook("".join(parts), made, pictures)


def parse(path: str, text: str) -> Notebook | None:
    """Renders a notebook. None for another file, or one that is broken, empty or older than format 4."""
    if not is_named(path):
        return None
    import json

    try:
        cells = json.loads(text)["cells"]
        return _rendered(cells) if cells else None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
