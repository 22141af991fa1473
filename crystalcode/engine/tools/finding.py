"""`grep` and `search`: what the files say."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from crystalcode.base.wording import counted
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.tool import (
    BOOLEAN,
    MAX_WHOLE_CHARACTERS,
    POSITIVE,
    STRING,
    Tool,
    ToolContext,
    path_of,
    reads_path,
    schema,
)
from crystalcode.engine.tools.listing import glob_matcher, page, walker_of, with_place
from crystalcode.engine.workspace.secrets import files as secret_files

if TYPE_CHECKING:
    from crystalcode.engine.workspace.search.scan import Hit, Row
    from crystalcode.engine.workspace.walk import Folder

MAX_GREP_MATCHES = 10_000
MAX_GREP_CONTEXT_LINES = 50
MAX_SEARCH_FILES = 200
_DEFAULT_GREP_MATCHES = 2000
_DEFAULT_SEARCH_FILES = 50
_PREVIEW_LINES = 2


class _Scope:
    """One call's search: its pattern, its files, and what it leaves out."""

    def __init__(self, context: ToolContext, arguments: Json, pattern: str, flags: int = 0) -> None:
        from crystalcode.engine.workspace.omissions import Omissions
        from crystalcode.engine.workspace.search import matching

        self._regex = matching.compiled(pattern, flags)
        self._cancel, self._encoding = context.cancel, context.settings.file_encoding
        self._glob = arguments.get("glob", "")
        self._path = context.fence.resolve(path_of(arguments))
        self._is_one_file = os.path.isfile(self._path)  # If that is a secret one, the call has been approved.
        self._walker = None if self._is_one_file else walker_of(context, path_of(arguments))
        self.omissions = self._walker.omissions if self._walker else Omissions(context.fence)

    def folders(self) -> Iterator[Folder]:
        from crystalcode.engine.workspace import omissions, walk

        if not (walker := self._walker):
            name = os.path.basename(self._path)
            yield walk.Folder(self._path.removesuffix(name), [], [name], others=[], whole=False, rules=())
            return
        matches = glob_matcher(self._glob.removeprefix("!"), walker) if self._glob else None
        for folder in walker.folders():
            files = folder.files
            if matches:
                files = matches(walker.relative(folder.path), files)
                if self._glob.startswith("!"):
                    files = [*set(folder.files).difference(files)]
            # Named whether or not they match, or patterns could be used to spell out what they hold.
            if secret := secret_files.named_among(files):
                self.omissions.add("secret", (folder.path + name for name in secret))
                files = [name for name in files if name not in secret]
            if folder.others:
                self.omissions.add(omissions.LINKED, (folder.path + name for name in folder.others))
            yield folder if len(files) == len(folder.files) else folder._replace(files=files, whole=False)

    def candidates(self, folders: Iterable[Folder]) -> list[str]:
        from crystalcode.engine.workspace.search import matching

        return matching.candidates(self._cancel, self._encoding, self._regex, folders)

    def hits(self, paths: list[str], files: list[tuple[str, str]], **limits: int) -> list[Hit]:
        """The files that match. `files` has what to read and the name to match, for each of `paths`."""
        from crystalcode.engine.workspace import notebooks, omissions
        from crystalcode.engine.workspace.search import matching

        hits = matching.find(self._cancel, self._encoding, self._regex, files, self._is_one_file, **limits)
        self.omissions.add(omissions.BESIDE_CELLS, filter(notebooks.is_named, paths))
        for hit in hits:
            if hit.left_out:
                self.omissions.add(hit.left_out, [paths[hit.file]])
        return [hit for hit in hits if hit.total or hit.named]


def _text_of(context: ToolContext, row: Row) -> str:
    from crystalcode.engine.workspace.search.scan import MAX_LINE_CHARACTERS

    _, _, text, start = row
    if not start and len(text) <= MAX_LINE_CHARACTERS:
        return text
    shown = context.agent.masker.masked(text, start, start + MAX_LINE_CHARACTERS)
    return f"{'...' if start else ''}{shown}{'...' if start + MAX_LINE_CHARACTERS < len(text) else ''}"


def _grep(context: ToolContext, arguments: Json) -> str:
    scope = _Scope(context, arguments, arguments["pattern"])
    paths = sorted(scope.candidates(scope.folders()))
    mode, limit = arguments.get("output_mode", "content"), arguments.get("limit", _DEFAULT_GREP_MATCHES)
    around, files = arguments.get("context", 0), [(path, "") for path in paths]
    per_file = limit if mode == "content" else 0
    if not (hits := scope.hits(paths, files, per_file=per_file, in_all=limit, around=around)):
        return scope.omissions.nothing_found()
    if mode == "content":
        more = sum(hit.total for hit in hits) > limit
        rows = _content(context, paths, hits, separated=around > 0)
    else:
        more = len(hits) > limit
        rows = [
            context.fence.shown(paths[hit.file]) + (f":{hit.total}" if mode == "count" else "")
            for hit in hits[:limit]
        ]
    remarks = scope.omissions.remarks(found_any=True)
    text, room = "\n".join(rows), MAX_WHOLE_CHARACTERS
    if len(text) > room:
        text, more = text[:room].rpartition("\n")[0], True
    if more:
        text += "\n[There are more matches. Narrow the pattern, path or glob.]"
    return text + remarks


def _content(context: ToolContext, paths: list[str], hits: list[Hit], separated: bool) -> list[str]:
    rows: list[str] = []
    for hit in hits:
        name, previous = context.fence.shown(paths[hit.file]), -1
        for row in hit.rows:
            number, matched, _, _ = row
            if separated and rows and number != previous + 1:
                rows.append("--")
            rows.append((":" if matched else "-").join((name, str(number), _text_of(context, row))))
            previous = number
    return rows


def _search(context: ToolContext, arguments: Json) -> str:
    scope = _Scope(context, arguments, arguments["query"], 0 if arguments.get("caseSensitive") else re.I)
    folders = list(scope.folders())
    worth_reading = set(scope.candidates(folders))
    paths = sorted(folder.path + name for folder in folders for name in folder.files)
    names = [context.fence.shown(path) for path in paths]
    files = [(path if path in worth_reading else "", name) for path, name in zip(paths, names, strict=True)]
    if not (hits := scope.hits(paths, files, per_file=_PREVIEW_LINES)):
        return scope.omissions.nothing_found()
    entries = []
    for hit in sorted(hits, key=lambda hit: (not hit.named, -hit.total, hit.file)):
        why = ["name matches"] if hit.named else []
        if hit.total:
            why.append(counted(hit.total, "line"))
        previews = [f"  {row[0]}: {_text_of(context, row).strip()}" for row in hit.rows]
        entries.append("\n".join([f"{names[hit.file]} ({', '.join(why)})", *previews]))
    offset, limit = arguments.get("offset", 1), arguments.get("limit", _DEFAULT_SEARCH_FILES)
    return page(context, entries, offset, limit, scope.omissions.remarks(found_any=True))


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
        kind="search",
        overlaps=True,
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
        kind="search",
        overlaps=True,
    ),
)
