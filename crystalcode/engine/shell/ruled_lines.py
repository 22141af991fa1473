"""What the permission rules say of a shell line: of its commands, and of the paths that it names."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise

from crystalcode.base import repository
from crystalcode.engine.config.rules import Rule
from crystalcode.engine.contract.risk import Risk, Screened
from crystalcode.engine.shell import line, loose_line, readers, secret_lines
from crystalcode.engine.shell.line import Part, Word
from crystalcode.engine.shell.loose_line import Command
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.workspace import globs
from crystalcode.engine.workspace.fence import MAX_PATH_CHARACTERS, Fence

_MOST_FOLDERS, _MOST_MATCHES = 16, 2000
_WRITERS = re.compile(
    r"rm|rmdir|unlink|shred|mv|tee|touch|truncate|chmod|chown|chgrp|mkdir|patch|n?vim?|ex|ed|nano|sponge"
    r"|git (checkout|restore|rm|mv|clean)|(g?sed|perl|ruby|g?awk|yq)( \S+)*? (-[a-zA-Z]*i\S*|--in-?place\S*)"
)
_COPIERS = ("cp", "ln", "install", "rsync")  # They write their last operand.
_LOOKED_THROUGH = re.compile(
    r"(timeout( -\S+)* [\d.]+[smhd]?|time( -p)?|nice( -n -?\d+| -\d+)?|nohup|stdbuf( -\S+)+) "
)


def fits(pattern: str, text: str) -> bool:
    """`*` stands for anything. At the end, after a space or a colon, it also stands for no further word."""
    stem = re.sub(r"[ :]\*\Z", "", pattern)
    choices = [pattern] if stem == pattern else [stem, f"{stem} *", *[f"{stem}:*"] * (pattern[-2] == ":")]
    return any(_fits(" ".join(re.sub(r"""["']""", "", each).split()).split("*"), text) for each in choices)


def _fits(pieces: list[str], text: str) -> bool:
    text = " ".join(re.sub(r"""["']""", "", text).split())
    if len(pieces) == 1:
        return text == pieces[0]
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.startswith(pieces[0]) and text[at:].endswith(pieces[-1])


def _plain_words(command: Command) -> list[str]:
    """Its words with the program's bare name, and without Git's own options before the verb."""
    words = [command.program, *command.words[1:]]
    while words[0] == "git" and words[1:2] and words[1].startswith("-"):
        del words[1 : 3 if words[1] in ("-C", "-c", "--git-dir", "--work-tree") else 2]
    return words


def names_command(rule: Rule, text: str) -> bool:
    spellings = (" ".join(words) for each in _commands(text) for words in (each.words, _plain_words(each)))
    return any(fits(rule.pattern, each) for each in (text, *spellings))


@lru_cache(2)
def _commands(text: str) -> list[Command]:
    return list(loose_line.commands(text.replace("\0", "")))


def _paths(word: str, folders: Sequence[str]) -> Iterator[str]:
    """All that a word may name, as in `--file=x`, `@x`, `HEAD:x`, `$PWD/x` and `*.x`."""
    word = re.sub(r"\$\{?HOME\b\}?", "~", re.sub(r"\$\{?PWD\b\}?", ".", word))
    names = [word, word.rpartition("=")[2].lstrip("@<"), word.rpartition(":")[2], re.sub(r"^-\w", "", word)]
    for name in dict.fromkeys(names) if len(word) < MAX_PATH_CHARACTERS else ():
        for each in (
            islice(globs.expanded(os.path.expanduser(name)), globs.MAX_GLOB_ALTERNATIVES) if name else ()
        ):
            for folder in folders:
                matches = (
                    islice(glob.iglob(each, root_dir=folder), _MOST_MATCHES) if glob.has_magic(each) else ()
                )
                yield from (os.path.join(folder, found) for found in (each, *matches))


def _read_words(command: Command) -> Iterable[str]:
    words = _plain_words(command)
    if command.program in secret_lines.SHOW_NO_CONTENT:
        return ()
    if command.program in readers.PROGRAMS:
        return (word.text for word in readers.possible_paths([*map(Word, words)]))
    return command.words


def _written_words(command: Command) -> Sequence[str]:
    words = _plain_words(command)
    if (found := _WRITERS.match(joined := " ".join(words[:12]))) and joined[found.end() :][:1] in ("", " "):
        return words[1:]
    if command.program in _COPIERS:
        return [words[-1], *(f"{words[-1]}/{os.path.basename(word)}" for word in words[1:-1])]
    options = pairwise(words)
    named = [word for word in words if word.startswith(("of=", "--output=", "--out="))]
    return named + [
        word for before, word in options if before in ("-o", "--output") and "grep" not in words[0]
    ]


def named_paths(text: str, workspace: str) -> Iterator[tuple[str, str]]:
    """Each path that a line names, with "read" or "edit" for what it may do to it."""
    folders = [workspace]
    for command in _commands(text):
        words = command.words
        moves = [w for b, w in pairwise(words) if b in ("cd", "pushd", "-C") and w != "-"]
        reached = (path for move in moves for path in _paths(move, folders) if os.path.isdir(path))
        folders = list(dict.fromkeys([*folders, *map(os.path.normpath, reached)]))[:_MOST_FOLDERS]
        for subject, named in (
            ("edit", (*command.outputs, *_written_words(command), *command.quoted * bool(_writes(command)))),
            ("read", (*command.inputs, *_read_words(command), *command.quoted)),
        ):
            for word in named:  # A plain word that names no file may be anything, such as a test's name.
                is_sure = subject == "edit" or "." in word or "/" in word
                yield from (
                    (path, subject) for path in _paths(word, folders) if is_sure or os.path.lexists(path)
                )
        if _is_recursive(command) and line.parse(text) is None:  # It cannot be made to pass over anything.
            roots = [path for word in _read_words(command) for path in _paths(word, folders)]
            yield from ((root, "search") for root in [*filter(os.path.exists, roots)] or folders)


def _writes(command: Command) -> bool:
    """Whether a program's text has the mode or the call by which a file is written."""
    has_mode = not {"w", "a", "wb", "ab", "w+", "r+", "x", ">", ">>"}.isdisjoint(command.quoted)
    return has_mode or bool(
        re.search(r"write_?(text|bytes|file)|unlink|rmtree", " ".join(command.words), re.I)
    )


def _is_recursive(command: Command) -> bool:
    return secret_lines.is_recursive(Part(tuple(map(Word, _plain_words(command)))))


def closed_under(fence: Fence, root: str) -> Iterator[str]:
    """The files and folders beneath a folder that a rule closes, unless it closes that folder too."""
    around = fence.rule_for(root := os.path.realpath(root), "read")
    for folder, folders, names in os.walk(root):
        closed = fence.closed_among(folder, [*folders, *names], around)
        yield from (f"{folder}/{name}" for name in closed)
        folders[:] = [
            name for name in folders if name not in closed and name not in secret_lines.NOT_THE_PROJECTS
        ]


@lru_cache(1)
def _tracked(root: str, stamp: int) -> list[str]:
    return [*map(os.fsdecode, repository.tracked(root))]


def closed_in_git(fence: Fence) -> list[str]:
    """The pathspecs that leave out what Git tracks and a rule closes."""
    if not (
        fence.path_rules
        and fence.path_rules.closes_reading
        and (root := repository.git_root(fence.workspace))
    ):
        return []
    try:
        names = _tracked(root, os.stat(f"{repository.directories(root)[0]}/index").st_mtime_ns)
    except OSError:
        return []
    found: dict[str, None] = {}
    for name in fence.closed_among(root, names):
        while "/" in name and fence.closed_among(root, [os.path.dirname(name)]):
            name = os.path.dirname(name)
        found[f":(exclude,top,literal){name}"] = None
    return list(found)


def _shows_content(part: Part) -> bool:
    verb, has_patch = readers.git_verb(part.texts), {"-p", "-u", "--patch"}.intersection(part.texts)
    is_shown = verb in ("diff", "show", "grep") or (verb == "log" and bool(has_patch))
    return is_shown and not part.outputs and "--no-index" not in part.texts


def screened(earlier: Screened, fence: Fence) -> Screened:
    """The line changed so that its searches and Git's diffs pass over what a rule closes. Raises Exposed."""
    command, left_out = earlier.command, set(earlier.left_out)
    operands = Operands(fence, parts := line.parse(command) or [])
    for part in reversed(parts):  # From the end of the line, so that each offset still holds.
        if _shows_content(part) and (specs := closed_in_git(fence)):
            at, words = part.ends[-1], specs
            left_out.update(spec.partition(")")[2] for spec in specs)
        elif secret_lines.is_recursive(part):
            roots = secret_lines.searched(part, operands)
            if not (found := [path for root in roots for path in closed_under(fence, root)]):
                continue
            at, words = secret_lines.exclusions(part, found, fence)
            left_out.update(map(fence.shown, found))
        else:
            continue
        command = f"{command[:at]} {shlex.join(words)}{command[at:]}"
    return Screened(command, tuple(sorted(left_out)))


def is_allowed(rules: Sequence[Rule], text: str, fence: Fence, may_write: Callable[[str], bool]) -> bool:
    """Every part is allowed or only reads, and at least one is allowed. `may_write` judges a redirection."""
    if any(rule.pattern == text.strip() for rule in rules):
        return True
    if not (parts := line.parse(re.sub(r"\Atime ", "", text))):
        return False
    operands = Operands(fence, parts)

    def fits_one(part: Part) -> bool:
        spelt = whole = " ".join(part.texts)
        while wrapper := _LOOKED_THROUGH.match(spelt):
            spelt = spelt[wrapper.end() :]
        is_sure = not re.search(r"""[\s"']""", part.texts[0])
        return is_sure and any(fits(rule.pattern, each) for rule in rules for each in (whole, spelt))

    others = [part for part in parts if not fits_one(part)]
    written = (path for part in parts for name in part.outputs for path in operands.paths(Word(name)))
    reading = (operands.only_reads(part._replace(outputs=())) for part in others)
    is_lost = any(part.outputs for part in parts) and not operands.are_inside([], Risk.WRITE)
    return len(others) < len(parts) and all(reading) and not is_lost and all(map(may_write, written))
