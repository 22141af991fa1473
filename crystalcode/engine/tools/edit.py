"""`edit` and `write`. Bytes outside the change stay as they are: BOM, encoding and line ends."""

from __future__ import annotations

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools import changes, diffs, lines
from crystalcode.engine.tools.changes import File, Plan
from crystalcode.engine.tools.tool import (
    BOOLEAN,
    STRING,
    WORK,
    Context,
    Tool,
    counted,
    path_of,
    schema,
    writes_path,
)

MAX_WRITE_BYTES = 2 * 1024 * 1024
_CONTEXT_LINES = 5
_Replacement = tuple[int, int, str]


def _plan_edit(context: Context, arguments: Json) -> Plan:
    old, new = arguments["old_string"], arguments["new_string"]
    if not old:
        raise ToolError("old_string is empty. Quote the text to replace, or use write for a new file.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    file = changes.load(context, arguments["path"])
    replacements = _exact(file, old, new, arguments.get("replace_all", False)) or [_by_indent(file, old, new)]
    pieces: list[str] = []
    at = 0
    for start, end, text in replacements:
        pieces += (file.text[at:start], text)
        at = end
    edited = "".join(pieces) + file.text[at:]
    start, _, text = replacements[0]
    line = edited.count("\n", 0, start)
    first, last = max(0, line - _CONTEXT_LINES), line + text.rstrip("\n").count("\n") + _CONTEXT_LINES
    excerpt = lines.numbered(lines.split(edited)[first : last + 1], first + 1)
    places = f" in {len(replacements)} places; the first" if len(replacements) > 1 else ""
    return Plan((changes.rewrite(file, edited),), "\n".join([f"Edited {file.name}{places}:", *excerpt]))


def _exact(file: File, old: str, new: str, everywhere: bool) -> list[_Replacement]:
    text = file.text
    literal = "\r" in old and old in text  # The line ends themselves are being edited.
    pattern = lines.loose_newlines(old if literal else old.replace("\r\n", "\n"))
    matches = list(pattern.finditer(text))
    if matches and not everywhere:
        # Matches may overlap, and a CRLF at the start must not count twice.
        skip = 2 if matches[0][0].startswith("\r\n") else 1
        if len(matches) > 1 or pattern.search(text, matches[0].start() + skip):
            where = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match in matches[:8])
            raise ToolError(
                f"old_string matches {max(2, len(matches))} times in {file.name} (lines {where}). "
                "Quote more of the lines around it, or set replace_all."
            )
    if literal or "\r\n" not in text:
        return [(*match.span(), new if literal or "\r" not in old else _lf(new)) for match in matches]
    return [
        (*match.span(), diffs.with_line_ends(_lf(new), match[0], lines.newline_near(text, match.end())))
        for match in matches
    ]


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _by_indent(file: File, old: str, new: str) -> _Replacement:
    """Models quote tabs as spaces. If that is the only difference, and in one place, go ahead."""
    have, quoted = lines.split(file.text), lines.split(_lf(old))
    stripped, wanted = [line.strip() for line in have], [line.strip() for line in quoted]
    starts = [
        n for n, line in enumerate(stripped) if line == wanted[0] and stripped[n : n + len(wanted)] == wanted
    ]
    if len(starts) == 1:
        real = have[starts[0] : starts[0] + len(quoted)]
        mended = lines.reindented([*quoted, *lines.split(_lf(new))], quoted, real)
        start = sum(map(len, have[: starts[0]]))
        if mended and (match := lines.loose_newlines("".join(mended[: len(quoted)])).match(file.text, start)):
            newline = lines.newline_near(file.text, start)
            return *match.span(), diffs.with_line_ends("".join(mended[len(quoted) :]), match[0], newline)
    problem = f"old_string is not in {file.name}."
    if starts and any(wanted):
        actual = "".join(have[starts[0] : starts[0] + len(quoted)])[:2000]
        places = f"line {starts[0] + 1}" + (f" and {len(starts) - 1} more places" if starts[1:] else "")
        raise ToolError(f"{problem} Only whitespace differs at {places}, which is really {_lf(actual)!r}.")
    anchor = next((line for line in wanted if line and stripped.count(line) == 1), None)
    if anchor is None:
        raise ToolError(f"{problem} Read the file, and quote it exactly without the line numbers.")
    first = max(0, stripped.index(anchor) - wanted.index(anchor))
    near = [row[:300] for row in lines.numbered(have[first : first + min(len(quoted), 40)], first + 1)]
    raise ToolError("\n".join([f"{problem} Quote it exactly. The closest lines are:", *near]))


def _plan_write(context: Context, arguments: Json) -> Plan:
    text = arguments["contents"]
    if len(text.encode()) > MAX_WRITE_BYTES:
        raise ToolError(f"contents is over the limit of {MAX_WRITE_BYTES >> 20} MiB. Write a smaller file.")
    file = changes.load(context, arguments["path"], must_exist=False)
    kept = []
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
    report = f"{'Created' if file.data is None else 'Wrote'} {file.name} ({size}){keeping}."
    return Plan((changes.rewrite(file, text),), report)


TOOLS = (
    Tool(
        ToolSpec(
            "edit",
            "Replace exact text in a file. old_string must occur once, unless replace_all. "
            "Quote it without read's line numbers. Line ends and encoding are kept.",
            schema({"path": STRING, "old_string": STRING, "new_string": STRING}, replace_all=BOOLEAN),
        ),
        lambda arguments: path_of(arguments) + " (every match)" * arguments.get("replace_all", False),
        writes_path,
        plan=_plan_edit,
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
        modes=WORK,
    ),
)
