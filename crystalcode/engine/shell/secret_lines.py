"""What a shell line would show of secret files.

A command that prints files must ask if it names one. One that would only come across them, as a recursive
search or a diff of Git's does, is changed to pass over them, so that ordinary work needs no card. Other
programs are not looked at: they may load what they need.
"""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from shutil import which

from crystalcode.engine.contract.risk import Screened
from crystalcode.engine.shell import readers
from crystalcode.engine.shell.line import Part, Word
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.shell.readers import GREPS, git_verb
from crystalcode.engine.shell.sandbox import git
from crystalcode.engine.workspace.fence import Fence
from crystalcode.engine.workspace.secrets import files

SHOW_NO_CONTENT = {
    *readers.PRINTERS,
    "cd",
    "command",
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
_VIEWERS = {
    *(readers.PROGRAMS - SHOW_NO_CONTENT - {"git"}),
    *("awk", "gawk", "less", "more", "bat", "strings", "base64", "xxd", "hexdump", "jq", "yq"),
}
_GIT_DIFFS = ("diff", "diff-tree", "grep", "log", "reflog", "show", "stash")
_GIT_OVERRULES_ATTRIBUTES = r"-[a-zA-Z]{,3}a[a-zA-Z]{,3}|--text?|--bin(a|ar|ary)?"
_EXCLUDES = {**dict.fromkeys((*GREPS, "diff"), "--exclude={}"), "rg": "--glob=!{}"}
NOT_THE_PROJECTS = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


class Exposed(Exception):
    """The line would show the secret file that this names."""


def screened(
    command: str, parts: list[Part] | None, fence: Fence, environment: Mapping[str, str]
) -> Screened | None:
    """The line changed to pass over secret files, or None if it can run as it is. Raises Exposed.

    `parts` is None for a line that could not be parsed.
    """
    if parts is None:
        _refuse_any(_loosely_named(command, fence))
        return None
    operands, left_out = Operands(fence, parts), set[str]()
    insertions: dict[int, list[str]] = {}
    is_patch = False  # What the part prints goes into a file or into Git, and must be whole.
    for part in reversed(parts):
        program = part.texts[0]
        is_patch = bool(part.outputs) or (part.is_piped and is_patch)
        if readers.only_reads(readers.plain_words(part.texts)):
            _refuse_any(_named(part, operands, fence))
        if not readers.only_reads(part.texts):
            _refuse_any(_loosely_named(shlex.join(part.texts), fence, part.inputs))
        if _may_diff(part) and not is_patch:
            if _has(part, _GIT_OVERRULES_ATTRIBUTES):
                _refuse_any(map(fence.shown, _secrets_under([fence.workspace], True)))
            attributes = git.attributes_with_secrets(fence.home, environment)
            before_verb = part.ends[readers.verb_at(part.texts) - 1]  # The last `-c` decides.
            insertions[before_verb] = ["-c", f"core.attributesFile={attributes}"]
        elif not (program == "diff" and is_patch) and (found := _passed(part, operands, fence)):
            insertions.update([exclusions(part, found, fence)])
            left_out.update(map(fence.shown, found))
        is_patch |= program == "patch" or git_verb(part.texts) in ("apply", "am")
    return Screened(inserted(command, insertions), tuple(sorted(left_out))) if insertions else None


def inserted(command: str, insertions: Mapping[int, list[str]]) -> str:
    """The line with further words at these offsets."""
    for at in sorted(insertions, reverse=True):  # From the end of the line, so that each offset still holds.
        command = f"{command[:at]} {shlex.join(insertions[at])}{command[at:]}"
    return command


def _refuse_any(names: Iterable[str]) -> None:
    if name := next(filter(None, names), ""):
        raise Exposed(name)


def _loosely_named(command: str, fence: Fence, inputs: Iterable[str] = ()) -> Iterator[str]:
    """Finds, by words alone, the secret files in each stretch of a line that has a viewer in it."""
    bare = re.sub(r"""["'\\]|\$\{?PWD\}?/|\$\(pwd\)/|>>?\s*\S+""", "", command[:100_000])
    for stretch in re.split(r"[;&|\n()`]", bare):
        words = [*stretch.replace("<", " ").replace("\0", "").split(), *inputs]
        if not _VIEWERS.isdisjoint(map(os.path.basename, words)):
            for word in words:
                is_glob = "*" in word and "/" not in word and word != "*"
                names = files.named_among(glob.glob(word, root_dir=fence.workspace)) if is_glob else [word]
                yield from map(fence.secret_at, names)


def _has(part: Part, option: str) -> bool:
    return any(re.fullmatch(option, word) for word in part.texts[1:])


def _may_diff(part: Part) -> bool:
    verb = git_verb(part.texts)
    shows = verb in _GIT_DIFFS or (verb == "status" and _has(part, r"-\w*v\w*|--verb.*"))
    is_writing = verb == "stash" and not readers.only_reads(readers.plain_words(part.texts))
    return shows and not (is_writing or _has(part, "--output(=.*)?"))


def _named(part: Part, operands: Operands, fence: Fence) -> Iterator[str]:
    program, verb = part.texts[0], git_verb(part.texts)
    words = [] if program in SHOW_NO_CONTENT else readers.possible_paths(part.words)
    if program == "git":  # It can show a file that is no longer there, as in HEAD~3:.env.
        stored = [text.rpartition(":")[2] for text in part.texts if re.match(r"[^:]+:|:\d?:?[\w.]", text)]
        stored += [word.text for word in words if verb == "blame"]
        yield from filter(files.has_secret_name, stored)
        words = [*map(Word, stored)]
    elif program in GREPS and program != "rg":  # What only a glob has matched can be passed over.
        words = [word for word in words if not word.pattern or files.has_secret_name(word.text.strip("*"))]
    inputs = [] if program == "wc" else [*map(Word, part.inputs)]
    for word in (*words, *inputs):
        yield from map(fence.secret_at, operands.paths(word))


def is_recursive(part: Part) -> bool:
    """Whether it is a search or a diff that goes through folders."""
    if part.texts[0] not in _EXCLUDES or _has(part, "--files"):
        return False
    return part.texts[0] in ("rg", "diff") or _has(part, r"-\w*[rRd].*|--(rec|dir|der).*")


def _passed(part: Part, operands: Operands, fence: Fence) -> list[str]:
    """The secret files that a search or a diff would go through."""
    program = part.texts[0]
    if program not in _EXCLUDES or _has(part, "--files"):
        return []
    paths = (path for word in readers.possible_paths(part.words) for path in operands.paths(word))
    named = [*filter(os.path.exists, paths)]
    matched = [*filter(fence.secret_at, named)]
    if not is_recursive(part):
        return matched
    # Ripgrep passes over hidden files by itself, and most secret ones are.
    sees_hidden = program != "rg" or _has(part, r"-\w*[ug.t].*|--(hidden|unrestricted|i?glob|type).*")
    searches_here = not (named or part.inputs or program == "diff")
    roots = operands.folders if searches_here else filter(os.path.isdir, named)
    return matched + _secrets_under(roots, sees_hidden)


def _secrets_under(roots: Iterable[str], sees_hidden: bool) -> list[str]:
    found = []
    for root in dict.fromkeys(map(os.path.realpath, roots)):
        for folder, folders, names in os.walk(root):
            folders[:] = [n for n in folders if n not in NOT_THE_PROJECTS and (sees_hidden or n[0] != ".")]
            found += [
                f"{folder}/{name}" for name in files.among(folder, names) if sees_hidden or name[0] != "."
            ]
    return found


def exclusions(part: Part, found: list[str], fence: Fence) -> tuple[int, list[str]]:
    """Where to put the options that make a search pass over these paths, and those options.

    They go after the others, since the last filter that matches a file decides.
    """
    if os.path.realpath(which(part.texts[0]) or "").endswith(("busybox", "toybox")):  # It has no such option.
        raise Exposed(fence.shown(found[0]))
    last = part.texts.index("--") - 1 if "--" in part.texts else -1
    names = sorted({re.sub(r"[][*?\\{}]", "?", os.path.basename(path)) for path in found})
    has_folders = part.texts[0] in GREPS[:3] and any(map(os.path.isdir, found))
    options = [_EXCLUDES[part.texts[0]], *["--exclude-dir={}"] * has_folders]
    return part.ends[last], [option.format(name) for option in options for name in names]
