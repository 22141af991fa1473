"""Runs a search quickly and stoppably.

Our own walk chooses the files and Python's `re` decides what matches. Ripgrep only weeds out files
that lack a word which every match must hold, so results are the same without it.
"""

from __future__ import annotations

import marshal
import os
import re
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

from crystalcode.conversation import Cancel
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools import scan
from crystalcode.engine.tools.tool import Context

RIPGREP_FROM_FILES = 200  # With fewer, starting it costs more than it saves.
_BATCH_BYTES = 120_000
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
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return re.compile(pattern, flags)
    except (re.error, ValueError, RecursionError, OverflowError) as error:
        raise ToolError(
            f"Not a valid regular expression: {error}. Escape special characters with \\."
        ) from None


def _required(nodes: Any) -> list[bytes]:
    """ASCII words of which every match holds at least one; empty if none can be named."""
    options: list[list[bytes]] = [[b""]]
    for operation, value in nodes:
        kind = str(operation)
        if kind == "LITERAL" and 32 <= value < 127:
            options[-1][0] += bytes([value])
            continue
        if kind == "BRANCH" and all(branches := [_required(branch) for branch in value[1]]):
            options.append([word for branch in branches for word in branch])
        elif kind == "SUBPATTERN" and not (value[1] or value[2]):
            options.append(_required(value[3]))
        elif kind in ("MAX_REPEAT", "MIN_REPEAT") and value[0]:
            options.append(_required(value[2]))
        options.append([b""])
    best = max(options, key=lambda words: min(map(len, words), default=0))
    return best if all(best) else []


def required_words(regex: re.Pattern[str]) -> list[bytes]:
    parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        words = _required(parser.parse(regex.pattern, regex.flags))
    return [word.lower() for word in words] if regex.flags & re.I else words


def _run(argv: list[str], given: bytes, cancel: Cancel) -> tuple[int, bytes]:
    import subprocess

    pipe = subprocess.PIPE
    child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True)
    with child, cancel.waking(child.kill):
        output = child.communicate(given)[0]
    cancel.check()
    return child.returncode, output


def _searchable(path: str) -> bool:
    try:
        return os.stat(path).st_size <= scan.MAX_FILE_BYTES
    except OSError:
        return False


def _weeded(paths: list[str], words: list[bytes], fold: bool, cancel: Cancel) -> set[str]:
    from shutil import which

    ripgrep = which("rg") if words and len(paths) >= RIPGREP_FROM_FILES else None
    if not ripgrep:
        return set(paths)
    argv = [
        ripgrep,
        "--no-config",
        "-laF0",
        "-i" if fold else "-s",
        *(f"--regexp={w.decode()}" for w in words),
    ]
    batches: list[list[str]] = [[]]
    size = 0
    for path in filter(_searchable, paths):
        if (size := size + len(path) + 9) > _BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(path)
    kept: set[str] = set()
    for batch in filter(None, batches):
        try:
            code, output = _run([*argv, "--", *batch], b"", cancel)
        except OSError:
            code, output = -1, b""
        kept.update(os.fsdecode(output).split("\0") if code in (0, 1) else batch)
    return kept


def find(
    context: Context,
    regex: re.Pattern[str],
    paths: list[str],
    *,
    names: list[str] | None = None,
    per_file: int,
    in_all: int = sys.maxsize,
    around: int = 0,
) -> list[scan.Hit]:
    words = required_words(regex)
    kept = _weeded(paths, words, bool(regex.flags & re.I), context.cancel)
    job: dict[str, Any] = {
        "pattern": regex.pattern,
        "flags": int(regex.flags),
        "literals": words,
        "fallback": context.settings.file_encoding,
        "files": [(path if path in kept else "", names[n] if names else "") for n, path in enumerate(paths)],
        "per_file": per_file,
        "in_all": in_all,
        "context": around,
    }
    if not re.search(r"[*+?{([]", re.sub(r"\\.", "", regex.pattern)):  # Nothing in it can backtrack.
        return scan.scan(**job, before_file=context.cancel.check)
    packages = os.path.abspath(__file__).rsplit(os.sep, __name__.count(".") + 1)[0]
    start = f"import sys; sys.path.append(sys.argv[1]); from {scan.__name__} import main; main()"
    code, output = _run([sys.executable, "-ISc", start, packages], marshal.dumps(job), context.cancel)
    if code == -signal.SIGALRM:
        raise ToolError(
            f"The pattern took over {scan.FILE_SECONDS} seconds on one file and was stopped. "
            "Avoid nested repeats such as (a+)+, and a leading .*"
        )
    if code:
        raise ToolError(f"The search ended with code {code}. Try a simpler pattern, or grep in bash.")
    return list(marshal.loads(output))
