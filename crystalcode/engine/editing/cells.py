"""Takes a change to a notebook, made in the text that `read` shows, back to its cells."""

from __future__ import annotations

import re
from bisect import bisect_right

from crystalcode.base.errors import ToolError
from crystalcode.engine.editing import cell_json, changes, replacing
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace import lines, notebooks
from crystalcode.engine.workspace.edits import File, FileChange
from crystalcode.engine.workspace.notebooks import Notebook

_BLANK = "\0"


def _sources_alone(notebook: Notebook) -> str:
    """The text at the same offsets and lines, with all but the sources blanked out."""
    parts, done = [], 0
    for cell in notebook.cells:
        parts += [_blanked(notebook.text[done : cell.start]), cell.source, "\n"]
        done = cell.start + len(cell.source) + 1
    return "".join(parts) + _blanked(notebook.text[done:])


def _blanked(text: str) -> str:
    return "\n".join(_BLANK * len(line) for line in text.split("\n"))


def text_to_search(notebook: Notebook, raw: str, old: str) -> str | None:
    """The text in which an edit is to find its quote, or None if it is an edit of the JSON.

    Outputs often repeat the source, and must not make a quote ambiguous.
    """
    pattern = lines.loose_newlines(old.replace("\r\n", "\n"))
    if old.strip() and pattern.search(sources := _sources_alone(notebook)):
        return sources
    if re.search(r'["\\]', old):
        return None if pattern.search(raw) else notebook.text
    # A bare word that no source has may be metadata. It may also turn up in an output or in base64.
    is_output = any(old in text for text in (notebook.text, *notebook.pictures.values()))
    return None if len(pattern.findall(raw)) == 1 and not is_output else notebook.text


def edited(notebook: Notebook, replacements: list[replacing.Replacement]) -> str:
    """Applies replacements. A source's last line feed is not in the file, so one that is taken comes back."""
    text, ends = notebook.text, {cell.start + len(cell.source) + 1 for cell in notebook.cells}

    def ended(each: replacing.Replacement) -> replacing.Replacement:
        is_open = each.end in ends and not (text[each.start - 1 : each.start] + each.text).endswith("\n")
        return each._replace(text=each.text + "\n" * is_open)

    return replacing.applied(text, [*map(ended, replacements)])


def _sources(name: str, notebook: Notebook, text: str) -> dict[int, str]:
    """The sources that `text` changes, by their cell's index."""
    refusal = ToolError(
        f"Nothing was written: {name} is a notebook, and this changes more than the source of its cells. "
        "Leave the [Cell] and [Output] lines and the outputs as they are. To add, remove or move cells, "
        "change its JSON, as with a script in bash."
    )
    before, after = (re.split(notebooks.HEADING, each) for each in (notebook.text, text))
    if len(before) != len(after):
        raise refusal
    # A piece is a heading, or what lies between two. A source is several if it has a line like a heading.
    starts, offset = [cell.start - 1 for cell in notebook.cells], 0
    pieces: dict[int, list[str]] = {}
    for old, new in zip(before, after, strict=True):
        index = bisect_right(starts, offset) - 1
        if index >= 0 and offset <= starts[index] + len(notebook.cells[index].source) + 1:
            pieces.setdefault(index, []).append(new)
        elif old != new:
            raise refusal
        offset += len(old)
    sources = {index: "".join(parts)[1:].removesuffix("\n") for index, parts in pieces.items()}
    return {index: source for index, source in sources.items() if source != notebook.cells[index].source}


def rewrite(
    context: ToolContext, file: File, notebook: Notebook, text: str, destination: File | None = None
) -> FileChange:
    """The change that gives a notebook this text."""
    raw = cell_json.with_sources(file.text, _sources(file.name, notebook, text))
    shown = (notebooks.parse(file.path, raw) or notebook).text
    return changes.rewrite(context, file, raw, destination, shown=(notebook.text, shown))


def check_is_json(file: File, text: str) -> None:
    """Refuses to put the text that `read` shows, or any other that is not JSON, in a notebook's place."""
    is_notebook = notebooks.is_named(file.path) and file.text.lstrip().startswith("{")
    if is_notebook and not text.lstrip("\ufeff \t\r\n").startswith("{"):
        raise ToolError(
            f"Nothing was written: {file.name} is JSON, which read only shows as cells. "
            "Use edit to change a cell's source."
        )
