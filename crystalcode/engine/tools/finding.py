"""`grep` and `search`: what the files say."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine import disk
from crystalcode.engine.encoding import detect
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools.listing import NO_MATCHES, glob_matcher, page, walker_of, with_place
from crystalcode.engine.tools.tool import (
    BOOLEAN,
    NOTICE_CHARACTERS,
    POSITIVE,
    STRING,
    Context,
    Tool,
    path_of,
    reads_path,
    schema,
)
from crystalcode.engine.wording import counted

if TYPE_CHECKING:
    from crystalcode.engine.tools.scan import Hit
    from crystalcode.engine.tools.walk import Folder

MAX_GREP_MATCHES = 10_000
MAX_GREP_CONTEXT_LINES = 50
MAX_SEARCH_FILES = 200
_DEFAULT_GREP_MATCHES = 2000
_DEFAULT_SEARCH_FILES = 50
_PREVIEW_LINES = 2


def _folders(context: Context, arguments: Json) -> Iterator[Folder]:
    from crystalcode.engine.tools import scan, walk

    path = context.fence.resolve(path_of(arguments))
    if os.path.isfile(path):
        if os.path.getsize(path) > scan.MAX_FILE_BYTES:
            raise ToolError(
                f"Searches skip files over {scan.MAX_FILE_BYTES >> 20} MiB. Run grep in bash, or use read."
            )
        if detect(disk.read_bytes(path, scan.MAX_FILE_BYTES)) is None:
            raise ToolError("Searches skip binary files. Run grep -a in bash.")
        name = os.path.basename(path)
        yield walk.Folder(path.removesuffix(name), folders=[], files=[name], others=[], whole=False, rules=())
        return
    walker, glob = walker_of(context, path_of(arguments)), arguments.get("glob", "")
    matches = glob_matcher(glob.removeprefix("!"), walker) if glob else None
    for folder in walker.folders():
        if matches:
            files = matches(walker.relative(folder), folder.files)
            if glob.startswith("!"):
                files = [*set(folder.files).difference(files)]
            folder = folder._replace(files=files, whole=folder.whole and len(files) == len(folder.files))
        yield folder


def _grep(context: Context, arguments: Json) -> str:
    from crystalcode.engine.tools import matching

    regex = matching.compiled(arguments["pattern"], 0)
    paths = sorted(matching.candidates(context, regex, _folders(context, arguments)))
    mode, limit = arguments.get("output_mode", "content"), arguments.get("limit", _DEFAULT_GREP_MATCHES)
    around, files = arguments.get("context", 0), [(path, "") for path in paths]
    per_file = limit if mode == "content" else 0
    hits = matching.find(context, regex, files, per_file=per_file, in_all=limit, around=around)
    if mode == "content":
        more = sum(hit.total for hit in hits) > limit
        rows = _content(context, paths, hits, separated=around > 0)
    else:
        more = len(hits) > limit
        rows = [
            context.fence.shown(paths[hit.file]) + (f":{hit.total}" if mode == "count" else "")
            for hit in hits[:limit]
        ]
    text, room = "\n".join(rows), context.room() - NOTICE_CHARACTERS
    if len(text) > room:
        text, more = text[:room].rpartition("\n")[0], True
    if more:
        return f"{text}\n[There are more matches. Narrow the pattern, path or glob.]"
    return text or NO_MATCHES


def _content(context: Context, paths: list[str], hits: list[Hit], separated: bool) -> list[str]:
    rows: list[str] = []
    for hit in hits:
        name, previous = context.fence.shown(paths[hit.file]), -1
        for number, matched, text in hit.rows:
            if separated and rows and number != previous + 1:
                rows.append("--")
            rows.append((":" if matched else "-").join((name, str(number), text)))
            previous = number
    return rows


def _search(context: Context, arguments: Json) -> str:
    from crystalcode.engine.tools import matching

    regex = matching.compiled(arguments["query"], 0 if arguments.get("caseSensitive") else re.I)
    folders = list(_folders(context, arguments))
    worth_reading = set(matching.candidates(context, regex, folders))
    paths = sorted(folder.path + name for folder in folders for name in folder.files)
    names = [context.fence.shown(path) for path in paths]
    files = [(path if path in worth_reading else "", name) for path, name in zip(paths, names, strict=True)]
    hits = matching.find(context, regex, files, per_file=_PREVIEW_LINES)
    if not hits:
        return NO_MATCHES
    entries = []
    for hit in sorted(hits, key=lambda hit: (not hit.named, -hit.total, hit.file)):
        why = ["name matches"] if hit.named else []
        if hit.total:
            why.append(counted(hit.total, "line"))
        previews = [f"  {number}: {text.strip()}" for number, _, text in hit.rows]
        entries.append("\n".join([f"{names[hit.file]} ({', '.join(why)})", *previews]))
    return page(context, entries, arguments.get("offset", 1), arguments.get("limit", _DEFAULT_SEARCH_FILES))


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
                context={**POSITIVE, "minimum": 0, "maximum": MAX_GREP_CONTEXT_LINES},
                limit={**POSITIVE, "maximum": MAX_GREP_MATCHES},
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
                limit={**POSITIVE, "maximum": MAX_SEARCH_FILES},
            ),
        ),
        with_place("query"),
        reads_path,
        _search,
    ),
)
