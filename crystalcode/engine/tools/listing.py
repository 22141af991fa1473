"""`list`, `tree` and `glob`: what is there."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import counted
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.engine.tool import (
    BOOLEAN,
    NOTICE_CHARACTERS,
    POSITIVE,
    STRING,
    Tool,
    ToolContext,
    path_of,
    reads_path,
    schema,
)

if TYPE_CHECKING:
    from crystalcode.engine.workspace.globs import Matcher
    from crystalcode.engine.workspace.walk import Rules, Walker

MAX_LISTED_ENTRIES = 1000
MAX_TREE_LEVELS = 4
MAX_TREE_FILES = 20  # In each folder.
_DEFAULT_TREE_LEVELS = 2


def walker_of(context: ToolContext, given: str) -> Walker:
    from crystalcode.engine.workspace.walk import Walker

    return Walker(context.fence, _folder_of(context, given), context.cancel)


def _folder_of(context: ToolContext, given: str) -> str:
    path = context.fence.resolve(given)
    try:
        os.scandir(path).close()
    except NotADirectoryError:
        raise ToolError(f"{given} is not a directory. Use read for a file.") from None
    except OSError as error:
        from crystalcode.engine.editing import changes

        raise changes.unreadable(context, path, error) from None
    return path


def glob_matcher(pattern: str, walker: Walker) -> Matcher:
    from crystalcode.engine.workspace import globs

    try:
        return globs.matcher(pattern, walker.root)
    except re.error as error:
        raise ToolError(f"The glob is not valid ({error.msg}). Send one such as src/**/*.py.") from None


def page(context: ToolContext, entries: Sequence[str], offset: int, limit: int, remarks: str = "") -> str:
    if offset > len(entries):
        raise ToolError(f"Offset {offset} is past the end: there are {len(entries):,} in all.")
    shown: list[str] = []
    room = context.room() - NOTICE_CHARACTERS - len(remarks)
    for entry in entries[offset - 1 : offset - 1 + limit]:
        if (room := room - len(entry) - 1) < 0 and shown:
            break
        shown.append(entry)
    following = offset + len(shown)
    if following <= len(entries):
        shown.append(f"[{offset}-{following - 1} of {len(entries):,}. Continue with offset {following}.]")
    return "\n".join(shown) + remarks


def _paged(context: ToolContext, entries: list[str], arguments: Json, remarks: str = "") -> str:
    limit = min(arguments.get("limit", MAX_LISTED_ENTRIES), MAX_LISTED_ENTRIES)
    return page(context, entries, arguments.get("offset", 1), limit, remarks)


def _list(context: ToolContext, arguments: Json) -> str:
    with os.scandir(_folder_of(context, path_of(arguments))) as listing:
        found = [
            (not os.path.isdir(e.path), e.name) for e in listing if not context.fence.is_credential(e.path)
        ]
    names = [name if is_file else f"{name}/" for is_file, name in sorted(found)]
    return _paged(context, names, arguments) if names else "The directory is empty."


def _tree(context: ToolContext, arguments: Json) -> str:
    walker = walker_of(context, path_of(arguments))

    def rows(path: str, outer: Rules, level: int) -> Iterator[str]:
        folder, indent = walker.folder(path, outer), "  " * level
        for name in sorted(folder.folders):
            yield f"{indent}{name}/"
            if level < arguments.get("depth", _DEFAULT_TREE_LEVELS):
                yield from rows(folder.path + name, folder.rules, level + 1)
        if arguments.get("files", True):
            files = sorted(folder.files + folder.others)
            yield from (indent + name for name in files[:MAX_TREE_FILES])
            if len(files) > MAX_TREE_FILES:
                yield f"{indent}[{counted(len(files) - MAX_TREE_FILES, 'more file')}]"

    found = list(islice(rows(walker.root, walker.outer_rules(), 1), MAX_LISTED_ENTRIES + 1))
    if len(found) > MAX_LISTED_ENTRIES:
        found[MAX_LISTED_ENTRIES] = (
            f"[Cut at {MAX_LISTED_ENTRIES:,} entries. Choose a deeper path or a smaller depth.]"
        )
    return "\n".join([context.fence.shown(walker.root).rstrip("/") + "/", *found])


def _glob_root(arguments: Json) -> tuple[str, str]:
    """The folder to walk and the pattern below it: a pattern may itself start outside `path`."""
    path, pattern = path_of(arguments), arguments["pattern"]
    if not pattern.startswith(("/", "~/", "../")):
        return path, pattern
    fixed = re.split(r"[*?[{]", pattern)[0].rpartition("/")[0]
    return os.path.join(path, os.path.expanduser(fixed or "/")), pattern[len(fixed) :]


def _assess_glob(context: ToolContext, arguments: Json) -> Assessment:
    root, _ = _glob_root(arguments)
    return context.fence.assess([root], Risk.READ)


def _glob(context: ToolContext, arguments: Json) -> str:
    given, pattern = _glob_root(arguments)
    walker = walker_of(context, given)
    matches = glob_matcher(pattern, walker)
    found: list[str] = []
    for folder in walker.folders(matches):
        if names := folder.files + folder.others:
            prefix = context.fence.shown(folder.path + names[0]).removesuffix(names[0])
            found += [prefix + name for name in names]
    if not found:
        return walker.omissions.nothing_found()
    return _paged(context, sorted(found), arguments, walker.omissions.remarks(found_any=True))


def with_place(field: str) -> Callable[[Json], str]:
    return lambda arguments: arguments[field] + (f" in {arguments['path']}" if arguments.get("path") else "")


TOOLS = (
    Tool(
        ToolSpec("list", "List a directory's entries.", schema(path=STRING, offset=POSITIVE, limit=POSITIVE)),
        path_of,
        reads_path,
        _list,
        kind="list",
        overlaps=True,
    ),
    Tool(
        ToolSpec(
            "tree",
            "Show a directory's structure, 2 levels deep by default. files=false shows only folders.",
            schema(path=STRING, depth={**POSITIVE, "maximum": MAX_TREE_LEVELS}, files=BOOLEAN),
        ),
        path_of,
        reads_path,
        _tree,
        kind="list",
        overlaps=True,
    ),
    Tool(
        ToolSpec(
            "glob",
            "Find files by name with *, ?, ** and {a,b}. A pattern without / matches at any depth.",
            schema({"pattern": STRING}, path=STRING, offset=POSITIVE, limit=POSITIVE),
        ),
        with_place("pattern"),
        _assess_glob,
        _glob,
        kind="search",
        overlaps=True,
    ),
)
