"""`grep` and `search`: what the files say."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine import disk
from crystalcode.engine.encoding import detect
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools import scan
from crystalcode.engine.tools.listing import folder_of, glob_matcher, page, with_place
from crystalcode.engine.tools.tool import (
    BOOLEAN,
    POSITIVE,
    STRING,
    Context,
    Tool,
    counted,
    path_of,
    reads_path,
    schema,
)
from crystalcode.engine.tools.walk import Folder, Walker

_NONE = "No matches."


def _folders(context: Context, arguments: Json) -> Iterator[Folder]:
    path = context.fence.resolve(path_of(arguments))
    if os.path.isfile(path):
        if os.path.getsize(path) > scan.MAX_FILE_BYTES:
            raise ToolError(
                f"Searches skip files over {scan.MAX_FILE_BYTES >> 20} MiB. Run grep in bash, or use read."
            )
        if detect(disk.read_bytes(path, scan.MAX_FILE_BYTES)) is None:
            raise ToolError("Searches skip binary files. Run grep -a in bash.")
        name = os.path.basename(path)
        yield Folder(path.removesuffix(name), [], [name], [], False, ())
        return
    root, glob = folder_of(context, path_of(arguments)), arguments.get("glob", "")
    matches, start = glob_matcher(glob.removeprefix("!")) if glob else None, len(root.rstrip("/")) + 1
    for folder in Walker(context.fence, root, context.cancel).folders():
        if matches:
            files = matches(folder.path[start:], folder.files)
            if glob.startswith("!"):
                files = [*set(folder.files).difference(files)]
            folder = folder._replace(files=files, whole=folder.whole and len(files) == len(folder.files))
        yield folder


def _grep(context: Context, arguments: Json) -> str:
    from crystalcode.engine.tools import matching

    regex = matching.compiled(arguments["pattern"], 0)
    paths = sorted(matching.candidates(regex, _folders(context, arguments), context.cancel))
    mode, limit = arguments.get("output_mode", "content"), arguments.get("limit", 2000)
    around = arguments.get("context", 0)
    hits = matching.find(
        context,
        regex,
        [(path, "") for path in paths],
        per_file=limit * (mode == "content"),
        in_all=limit,
        around=around,
    )
    rows: list[str] = []
    if mode == "content":
        more = sum(hit[2] for hit in hits) > limit
        for index, _, _, lines in hits:
            name, previous = context.fence.shown(paths[index]), -1
            for number, matched, text in lines:
                if around and rows and number != previous + 1:
                    rows.append("--")
                rows.append((":" if matched else "-").join((name, str(number), text)))
                previous = number
    else:
        more = len(hits) > limit
        for index, _, total, _ in hits[:limit]:
            rows.append(context.fence.shown(paths[index]) + (f":{total}" if mode == "count" else ""))
    text = "\n".join(rows)
    if len(text) > context.room() - 100:
        text, more = text[: context.room() - 100].rpartition("\n")[0], True
    return f"{text}\n[There are more matches. Narrow the pattern, path or glob.]" if more else text or _NONE


def _search(context: Context, arguments: Json) -> str:
    from crystalcode.engine.tools import matching

    regex = matching.compiled(arguments["query"], 0 if arguments.get("caseSensitive") else re.I)
    folders = list(_folders(context, arguments))
    worth_reading = set(matching.candidates(regex, folders, context.cancel))
    paths = sorted(folder.path + name for folder in folders for name in folder.files)
    names = [context.fence.shown(path) for path in paths]
    files = [(path if path in worth_reading else "", name) for path, name in zip(paths, names, strict=True)]
    hits = matching.find(context, regex, files, per_file=2)
    entries = []
    for index, named, total, lines in sorted(hits, key=lambda hit: (not hit[1], -hit[2], hit[0])):
        why = ["name matches"] * named + [counted(total, "line")] * bool(total)
        previews = [f"  {number}: {text.strip()}" for number, _, text in lines]
        entries.append("\n".join([f"{names[index]} ({', '.join(why)})", *previews]))
    return (
        page(context, entries, arguments.get("offset", 1), arguments.get("limit", 50)) if entries else _NONE
    )


TOOLS = (
    Tool(
        ToolSpec(
            "grep",
            "Find lines matching a Python regex, as path:line:text. Start with (?i) to ignore case. "
            "glob filters files; context adds lines around. Skips ignored files unless path names them.",
            schema(
                {"pattern": STRING},
                path=STRING,
                glob=STRING,
                output_mode={**STRING, "enum": ["content", "files", "count"]},
                context={**POSITIVE, "minimum": 0, "maximum": 50},
                limit={**POSITIVE, "maximum": 10_000},
            ),
        ),
        with_place("pattern"),
        reads_path,
        _grep,
    ),
    Tool(
        ToolSpec(
            "search",
            "Rank files by a regex over their paths and contents, with previews. Good for a first look.",
            schema(
                {"query": STRING},
                path=STRING,
                glob=STRING,
                caseSensitive=BOOLEAN,
                offset=POSITIVE,
                limit={**POSITIVE, "maximum": 200},
            ),
        ),
        with_place("query"),
        reads_path,
        _search,
    ),
)
