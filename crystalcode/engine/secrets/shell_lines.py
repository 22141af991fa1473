"""What a parsed shell line would show of secret files.

A reading command that names one must ask. One that would only come across them, as a recursive search or a
diff of Git's does, is changed to pass over them, so that ordinary work needs no card. Other programs are not
looked at: they may load what they need.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from crystalcode.engine.approvals import readers
from crystalcode.engine.approvals.fence import Fence
from crystalcode.engine.approvals.line import Part, Word
from crystalcode.engine.approvals.operands import Operands
from crystalcode.engine.approvals.risk import Screened
from crystalcode.engine.sandbox import git
from crystalcode.engine.secrets import files

_GREPS = ("grep", "egrep", "fgrep")
_SHOW_NO_CONTENT = {
    *readers.PRINTERS,
    "cd",
    "du",
    "file",
    "find",
    "ls",
    "readlink",
    "realpath",
    "stat",
    "tree",
    "wc",
}
_GIT_SHOWS_FILES = ("blame", "cat-file", "diff", "diff-tree", "grep", "show")
_GIT_DIFFS = ("diff", "diff-tree", "grep", "log", "reflog", "show", "stash")
_GIT_OVERRULES_ATTRIBUTES = r"-[a-zA-Z]{,3}a[a-zA-Z]{,3}|--text?|--bin(a|ar|ary)?"
_EXCLUDES = {**dict.fromkeys((*_GREPS, "diff"), "--exclude={}"), "rg": "--glob=!{}"}
_FILTERS = ("--exclude", "--exclude-dir", "--include", "-g", "--glob", "--iglob", "-e", "--regexp")
_NOT_THE_PROJECTS = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


class Exposed(Exception):
    """The line would show the secret file that this names."""


def screened(
    command: str, parts: list[Part], fence: Fence, environment: Mapping[str, str]
) -> Screened | None:
    """None if it can run as it is. Raises Exposed."""
    operands, left_out = Operands(fence, parts), set[str]()
    insertions: list[tuple[int, list[str]]] = []
    is_shown = True  # What the part prints ends up in the result, and not in a file or another program.
    for part in reversed(parts):
        program = part.texts[0]
        is_shown = program in readers.PROGRAMS and not part.outputs and (is_shown or not part.is_piped)
        if program in readers.PROGRAMS and (
            name := next(filter(None, _named_secrets(part, operands, fence)), "")
        ):
            raise Exposed(name)
        if is_shown and _may_diff(part):
            if _has(part, _GIT_OVERRULES_ATTRIBUTES) and (found := _secrets_under([fence.workspace], True)):
                raise Exposed(fence.shown(found[0]))
            attributes = git.attributes_with_secrets(fence.home, environment)
            insertions.append((part.ends[0], ["-c", f"core.attributesFile={attributes}"]))
        elif is_shown and (found := _passed(part, operands)):
            insertions.append(_exclusions(part, found, fence))
            left_out.update(map(fence.shown, found))
    for at, words in insertions:  # From the end of the line, so that each offset still holds.
        command = f"{command[:at]} {shlex.join(words)}{command[at:]}"
    return Screened(command, tuple(sorted(left_out))) if insertions else None


def _has(part: Part, option: str) -> bool:
    return any(re.fullmatch(option, word) for word in part.texts[1:])


def _git_verb(part: Part) -> str:
    words = part.texts if part.texts[0] == "git" else []
    return next((word for before, word in pairwise(words) if word[:1] != "-" and before != "-C"), "")


def _may_diff(part: Part) -> bool:
    verb = _git_verb(part)
    return verb in _GIT_DIFFS or (verb == "status" and _has(part, r"-\w*v\w*|--verb.*"))


def _operands(part: Part) -> list[Word]:
    """Without a search's pattern, and what its filters name."""
    if part.texts[0] not in (*_GREPS, "rg"):
        return list(part.words[1:])
    words = [
        word
        for before, word in pairwise(part.words)
        if before.text not in _FILTERS and word.text.partition("=")[0] not in _FILTERS
    ]
    pattern = next((word for word in words if not word.text.startswith("-")), None)
    if _has(part, r"-\w*[ef].*|--(regexp|file)(=.*)?") or (pattern and pattern.pattern):
        return words
    return [word for word in words if word is not pattern]


def _named_secrets(part: Part, operands: Operands, fence: Fence) -> Iterator[str]:
    words = [] if part.texts[0] in _SHOW_NO_CONTENT else _operands(part)
    if verb := _git_verb(part):
        # Git can show a file that is no longer there, as in HEAD~3:.env.
        stored = (
            word.text.rpartition(":")[2] for word in words if re.match(r"[^:]+:|:\d?:?[\w.]", word.text)
        )
        yield from filter(files.has_secret_name, stored)
        words = words if verb in _GIT_SHOWS_FILES else []
        yield from (word.text for word in words if verb == "blame" and files.has_secret_name(word.text))
    inputs = [] if part.texts[0] == "wc" else [*map(Word, part.inputs)]
    for word in (*words, *inputs):
        yield from map(fence.secret_at, operands.paths(word))


def _passed(part: Part, operands: Operands) -> list[str]:
    """The secret files in the folders that a search or a diff goes through."""
    program = part.texts[0]
    is_recursive = program not in _GREPS or _has(part, r"-\w*[rRd].*|--(rec|dir|der).*")
    if program not in _EXCLUDES or not is_recursive or _has(part, "--files"):
        return []
    named = [path for word in _operands(part) for path in operands.paths(word) if os.path.exists(path)]
    searches_here = not named and program != "diff" and not part.inputs
    roots = operands.folders if searches_here else filter(os.path.isdir, named)
    # Ripgrep passes over hidden files by itself, and most secret ones are.
    sees_hidden = program != "rg" or _has(part, r"-\w*[ug.t].*|--(hidden|unrestricted|i?glob|type).*")
    return _secrets_under(roots, sees_hidden)


def _secrets_under(roots: Iterable[str], sees_hidden: bool) -> list[str]:
    found = []
    for root in dict.fromkeys(map(os.path.realpath, roots)):
        for folder, folders, names in os.walk(root):
            folders[:] = [n for n in folders if n not in _NOT_THE_PROJECTS and (sees_hidden or n[0] != ".")]
            found += [
                f"{folder}/{name}" for name in files.among(folder, names) if sees_hidden or name[0] != "."
            ]
    return found


def _exclusions(part: Part, found: list[str], fence: Fence) -> tuple[int, list[str]]:
    """They go after the other options, since the last filter that matches a file decides."""
    from shutil import which

    if os.path.realpath(which(part.texts[0]) or "").endswith(("busybox", "toybox")):  # It has no such option.
        raise Exposed(fence.shown(found[0]))
    last = part.texts.index("--") - 1 if "--" in part.texts else -1
    globs = sorted({re.sub(r"[][*?\\{}]", "?", os.path.basename(path)) for path in found})
    return part.ends[last], [_EXCLUDES[part.texts[0]].format(glob) for glob in globs]
