"""Runs a search quickly and stoppably.

Our own walk chooses the files and Python's `re` decides what matches. Ripgrep only weeds out files
that lack what every match must hold, so results are the same without it.
"""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator

from crystalcode.base import isolated
from crystalcode.base.errors import ToolError
from crystalcode.base.quiet import no_warnings
from crystalcode.conversation import Cancel
from crystalcode.engine.workspace import notebooks
from crystalcode.engine.workspace.search import prefilter, scan
from crystalcode.engine.workspace.walk import Folder

RIPGREP_FROM_FILES = 200  # With fewer, starting it costs more than it saves.
_BATCH_BYTES = 100_000  # Of arguments.
_BATCH_FILES = 8000
_ARGUMENT_OVERHEAD_BYTES = 9  # Its pointer and its NUL.
_POSIX_CLASSES = {
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:alnum:]": "a-zA-Z0-9",
    "[:upper:]": "A-Z",
    "[:lower:]": "a-z",
    "[:space:]": r"\s",
    "[:blank:]": r" \t",
    "[:xdigit:]": "0-9a-fA-F",
}


def compiled(pattern: str, flags: int) -> re.Pattern[str]:
    for name, members in _POSIX_CLASSES.items():  # Python would read these as other sets, silently.
        pattern = pattern.replace(name, members)
    try:
        with no_warnings():
            return re.compile(pattern, flags)
    except (re.error, ValueError, RecursionError, OverflowError) as error:
        raise ToolError(
            f"Not a valid regular expression: {error}. Escape special characters with \\."
        ) from None


def _batches(folders: Iterable[Folder]) -> Iterator[tuple[list[str], list[str]]]:
    """Files, with the arguments that make ripgrep read those and no others."""
    paths: list[str] = []
    arguments: list[str] = []
    size = 0
    for folder in folders:
        own = [folder.path + name for name in folder.files]
        for argument in [folder.path] if own and folder.whole else own:
            if size > _BATCH_BYTES or len(paths) > _BATCH_FILES:
                yield paths, arguments
                paths, arguments, size = [], [], 0
            paths += own if folder.whole else [argument]
            arguments.append(argument)
            size += len(argument) + _ARGUMENT_OVERHEAD_BYTES
    yield paths, arguments


def candidates(
    cancel: Cancel, encoding: str | None, regex: re.Pattern[str], folders: Iterable[Folder]
) -> list[str]:
    """The files that could hold a match, in no order."""
    from concurrent.futures import ThreadPoolExecutor
    from shutil import which

    if words := prefilter.required_words(regex, encoding):
        # As bytes, since Unicode's other cases are slow to search for, and `words` has those that matter.
        spelt = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
        wanted = ["-i" if regex.flags & re.I else "-s", *(f"--regexp=(?-u){word}" for word in spelt)]
    else:
        wanted = [f"--regexp={outline}"] if (outline := prefilter.outline(regex)) else []
    if not (wanted and (ripgrep := which("rg"))):
        return [folder.path + name for folder in folders for name in folder.files]
    argv = [
        ripgrep,
        *("--no-config", "--no-ignore", "--hidden", "--max-depth=1"),
        "-la0",
        "--regexp=\\x00",  # Binary files are for `scan` to judge.
        *wanted,
    ]

    def weeded(paths: list[str], arguments: list[str]) -> list[str]:
        if len(paths) < RIPGREP_FROM_FILES:
            return paths
        try:
            code, output = isolated.output_of([*argv, "--", *arguments], b"", cancel.waking)
        except OSError:
            return paths
        cancel.check()
        if code not in (0, 1):  # Found some, found none.
            return paths
        found = set(os.fsdecode(output).split("\0"))
        # A notebook is searched as its cells, whose text its JSON spells otherwise.
        return [path for path in paths if path in found or notebooks.is_named(path)]

    with ThreadPoolExecutor(2) as pool:  # Ripgrep reads while the walk goes on.
        running = [pool.submit(weeded, *batch) for batch in _batches(folders)]
        return [path for batch in running for path in batch.result()]


def find(
    cancel: Cancel,
    encoding: str | None,
    regex: re.Pattern[str],
    files: list[tuple[str, str]],
    shows_keys: bool,
    per_file: int,
    in_all: int = sys.maxsize,
    around: int = 0,
) -> list[scan.Hit]:
    """Searches the files, as `scan.run` does. A pattern that could run away is matched in a child process."""
    clues = prefilter.required_words(regex, encoding), prefilter.required_shapes(regex)
    search = scan.Search(
        regex.pattern, int(regex.flags), *clues, encoding, shows_keys, per_file, in_all, around
    )
    can_backtrack = re.search(r"[*+?{([]", re.sub(r"\\.", "", regex.pattern))
    if not (files and can_backtrack):
        return scan.run(search, files, cancel.check)
    code, rows = isolated.run(scan.timed, tuple(search), files, waking=cancel.waking)
    cancel.check()
    if code == -signal.SIGALRM:
        raise ToolError(
            f"The pattern took over {scan.MAX_FILE_SECONDS} seconds on one file and was stopped. "
            "Avoid nested repeats such as (a+)+, and a leading .*"
        )
    if code:
        raise ToolError(f"The search ended with code {code}. Try a simpler pattern, or grep in bash.")
    return [scan.Hit(*fields) for fields in rows]
