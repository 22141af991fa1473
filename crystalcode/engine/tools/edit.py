"""`edit` and `write`. Bytes outside the change stay as they are: BOM, encoding and line ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import counted
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.tool import BOOLEAN, STRING, WORK, Tool, ToolContext, path_of, schema, writes_path

if TYPE_CHECKING:
    from crystalcode.engine.workspace.edits import EditPlan, File

MAX_WRITE_BYTES = 2 * 1024 * 1024


def _as_meant(context: ToolContext, file: File, arguments: Json) -> tuple[str, str, list[str]]:
    """The old and the new text without what `read` added to them, and any remark about that."""
    from crystalcode.engine.editing import changes, numbering

    old, new = (changes.unmasked(context, file, arguments[name]) for name in ("old_string", "new_string"))
    bare_old, bare_new = numbering.removed(file.text, old, new)
    is_numbered = bare_old and (bare_old, bare_new) != (old, new)
    return (bare_old, bare_new, [numbering.REMARK]) if is_numbered else (old, new, [])


def _plan_edit(context: ToolContext, arguments: Json) -> EditPlan:
    from crystalcode.engine.editing import cells, changes, excerpts, replacing
    from crystalcode.engine.workspace import edits, notebooks

    old, new = arguments["old_string"], arguments["new_string"]
    if not old:
        raise ToolError("old_string is empty. Quote the text to replace, or use write for a new file.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    file = changes.load(context, arguments["path"])
    masker, everywhere = context.agent.masker, arguments.get("replace_all", False)
    if notebook := notebooks.parse(file.path, file.text):
        old, new, remarks = _as_meant(context, file._replace(text=notebook.text), arguments)
    if notebook and (searched := cells.text_to_search(notebook, file.text, old)):
        replacements = replacing.find(masker, file._replace(text=searched), old, new, everywhere)
        change = cells.rewrite(context, file, notebook, cells.edited(notebook, replacements))
    else:
        old, new, remarks = _as_meant(context, file, arguments)
        replacements = replacing.find(masker, file, old, new, everywhere)
        change = changes.rewrite(context, file, replacing.applied(file.text, replacements))
    places = f" in {len(replacements)} places" if len(replacements) > 1 else ""
    report = [f"Edited {file.name}{places}:", *excerpts.of_change(masker, *change.shown), *remarks]
    return edits.EditPlan((change,), "\n".join(report))


def _plan_write(context: ToolContext, arguments: Json) -> EditPlan:
    from crystalcode.engine.editing import cells, changes, losses, numbering
    from crystalcode.engine.workspace import diffs, edits, lines

    text = arguments["contents"]
    if len(text.encode()) > MAX_WRITE_BYTES:
        raise ToolError(f"contents is over the limit of {MAX_WRITE_BYTES >> 20} MiB. Write a smaller file.")
    file = changes.load(context, arguments["path"], must_exist=False)
    (text,) = numbering.removed(file.text, text)
    cells.check_is_json(file, text)
    kept = []
    remark = f" {numbering.REMARK}" if len(text) < len(arguments["contents"]) else ""
    text = changes.unmasked(context, file, text)
    losses.check_seen(context, file.name, file.text, text)
    if "\r\n" in file.text and "\r\n" not in text:
        text = diffs.with_line_ends(text, file.text, "\r\n")
        kept.append("CRLF line ends")
    if file.encoding and file.encoding.bom:
        text = text.removeprefix("\ufeff")
        kept.append("BOM")
    if file.encoding and file.encoding.codec != "utf-8":
        kept.append(f"{file.encoding.codec} encoding")
    size = counted(len(lines.split(text)), "line")
    keeping = f", keeping its {' and '.join(kept)}" if kept else ""
    report = f"{'Created' if file.data is None else 'Wrote'} {file.name} ({size}){keeping}.{remark}"
    return edits.EditPlan((changes.rewrite(context, file, text),), report)


TOOLS = (
    Tool(
        ToolSpec(
            "edit",
            "Replace exact text in a file. old_string must occur once, unless replace_all. "
            "Quote it without read's line numbers. Line ends and encoding are kept.",
            schema({"path": STRING, "old_string": STRING, "new_string": STRING}, replace_all=BOOLEAN),
        ),
        lambda arguments: path_of(arguments) + (" (every match)" if arguments.get("replace_all") else ""),
        writes_path,
        plan=_plan_edit,
        kind="edit",
        writes=True,
        modes=WORK,
    ),
    Tool(
        ToolSpec(
            "write",
            "Create a file, with its folders, or replace all of one. Prefer edit for a file that exists.",
            schema({"path": STRING, "contents": STRING}),
        ),
        path_of,
        writes_path,
        plan=_plan_write,
        kind="edit",
        writes=True,
        creates_files=True,
        modes=WORK,
    ),
)
