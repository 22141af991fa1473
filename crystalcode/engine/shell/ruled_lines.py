"""What the permission rules say of a shell line: of its commands, and of the paths that it names."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise

from crystalcode.base import repository
from crystalcode.base.errors import ToolError
from crystalcode.engine.config.rules import Rule
from crystalcode.engine.contract.risk import Risk, Screened
from crystalcode.engine.shell import line, loose_line, readers, secret_lines
from crystalcode.engine.shell.line import Part, Word
from crystalcode.engine.shell.loose_line import LooseCommand
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.workspace import globs
from crystalcode.engine.workspace.fence import MAX_PATH_CHARACTERS, Fence

_MOST_FOLDERS, _MOST_MATCHES = 16, 2000
_WRITERS = re.compile(
    r"rm|rmdir|unlink|shred|mv|tee|touch|truncate|chmod|chown|chgrp|mkdir|patch|n?vim?|ex|ed|nano|sponge"
    r"|git (checkout(?! -[bB] )|restore|rm|mv|clean)"
    r"|(g?sed|perl|ruby|g?awk|yq)( \S+)*? (-[a-z0E]*i\S*|--in-?place\S*)"
)
_COPIERS = ("cp", "ln", "install", "rsync")  # They write their last operand.
# To any other program a plain word such as `build` is a verb, whatever folder has that name.
_TAKE_FOLDERS = {*readers.PROGRAMS, *_COPIERS, "tar", "zip", "7z", "scp", "mv", "rm"}
_GIT_NAMES_ONLY = ("add", "status", "check-ignore", "ls-files", "log", "branch", "switch", "checkout")
_GIT_PATCH = r"-[a-z]?[pu][a-z]?|-U\d*|--(patch.*|unified.*|cc|word-diff.*|color-words.*)"
_GIT_NO_PATCH = r"-s|--(no-patch|quiet|name-only|name-status|(num|short)?stat(=.*)?)"
_LOOKED_THROUGH = re.compile(
    r"(timeout( -\S+)* [\d.]+[smhd]?|time( -p)?|nice( -n -?\d+| -\d+)?|nohup|stdbuf( -\S+)+) "
)


class TooInvolved(ToolError):
    """A line that the rules cannot see through must not run."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"The permission rules cannot check this line, so it did not run. {problem}")


def fits(pattern: str, text: str) -> bool:
    """Whether a command fits a pattern. `*` is anything; a last ` *` or `:*` is also no further word."""
    stem = re.sub(r"[\s:]\*\Z", "", pattern)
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


def _plain_words(command: LooseCommand) -> list[str]:
    """Its words with the program's bare name, and without Git's own options before the verb."""
    return readers.plain_words([command.program, *command.words[1:]])


def names_command(rule: Rule, text: str) -> bool:
    spellings = (" ".join(words) for each in _commands(text) for words in (each.words, _plain_words(each)))
    return any(fits(rule.pattern, each) for each in (text, *spellings))


@lru_cache(2)
def _commands(text: str) -> list[LooseCommand]:
    found = list(loose_line.commands(text.replace("\0", " ")))
    if any(each.is_unread for each in found):
        raise TooInvolved("It has too many shells or wrappers around a command. Write it more plainly.")
    return found


def _matches(pattern: str, folder: str) -> Iterator[str]:
    """A glob's matches. It enters each folder once for each level, as links can multiply the ways there."""

    def among(places: Iterable[str], name: str) -> Iterator[str]:
        return (os.path.join(at, found) for at in places for found in glob.iglob(name, root_dir=at))

    *above, last = re.findall("[^/]+/?", pattern)
    places = ["/" if pattern.startswith("/") else folder]
    for name in above:
        places = [*{os.path.realpath(each): each for each in among(places, name)}.values()]
    return among(places, last)


def _paths(word: str, folders: Sequence[str]) -> Iterator[str]:
    """All that a word may name, as in `--file=x`, `@x`, `HEAD:x`, `$PWD/x` and `*.x`."""
    word = re.sub(r"\$\{?HOME\b\}?", "~", re.sub(r"\$\{?PWD\b\}?", ".", word))
    names = [word, word.rpartition("=")[2].lstrip("@<"), word.rpartition(":")[2], re.sub(r"^-\w", "", word)]
    for name in dict.fromkeys(names) if len(word) < MAX_PATH_CHARACTERS else ():
        for each in (
            islice(globs.expanded(os.path.expanduser(name)), globs.MAX_GLOB_ALTERNATIVES) if name else ()
        ):
            for folder in folders:
                matches = [*islice(_matches(each, folder), _MOST_MATCHES + 1)] if glob.has_magic(each) else []
                if len(matches) > _MOST_MATCHES:
                    raise TooInvolved(f"A glob has over {_MOST_MATCHES:,} matches. Name a folder instead.")
                yield from (os.path.join(folder, found) for found in (each, *matches))


def _read_words(command: LooseCommand) -> Iterable[str]:
    words = _plain_words(command)
    if command.program in (*secret_lines.SHOW_NO_CONTENT, "mkdir"):
        return ()
    if _git_verb(command) == "log" and _has(command, "-L.*"):
        return words[2:]
    if _git_verb(command) in _GIT_NAMES_ONLY and not _shows_content(command):
        return ()
    if command.program in readers.PROGRAMS:
        return (word.text for word in readers.possible_paths([*map(Word, words)]))
    return command.words[1:]  # To run a program is not to read it.


def _written_words(command: LooseCommand) -> Sequence[str]:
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


def _placed(text: str, workspace: str) -> Iterator[tuple[LooseCommand, list[str]]]:
    """Each command with the folders that it may run in."""
    folders = [workspace]
    for command in _commands(text):
        moves = [w for b, w in pairwise(command.words) if b in ("cd", "pushd", "-C") and w != "-"]
        reached = (path for move in moves for path in _paths(move, folders) if os.path.isdir(path))
        folders = list(dict.fromkeys([*folders, *map(os.path.normpath, reached)]))
        if len(folders) > _MOST_FOLDERS:
            raise TooInvolved("It enters too many folders. Split it into several calls.")
        yield command, folders


def named_paths(text: str, workspace: str) -> Iterator[tuple[str, str]]:
    """Each path that a line names, with "read" or "edit" for what it may do to it."""
    for command, folders in _placed(text, workspace):
        is_there = os.path.lexists if command.program in _TAKE_FOLDERS else os.path.isfile
        read = [word for word in _read_words(command) if not (_is_grep(command) and glob.has_magic(word))]
        for word in (*command.outputs, *_written_words(command), *command.quoted * bool(_writes(command))):
            for path in _paths(word, folders):
                yield path, "edit"
                if os.path.isfile(path):  # What may not be read may not be overwritten either.
                    yield path, "read"
        for word in (*command.inputs, *read, *command.quoted):
            # A plain word that names no file may be anything, such as a test's name.
            is_sure = ("." in word or "/" in word) and " " not in word
            yield from ((path, "read") for path in _paths(word, folders) if is_sure or is_there(path))


def _writes(command: LooseCommand) -> bool:
    """Whether a program's text has the mode or the call by which a file is written."""
    has_mode = not {"w", "a", "wb", "ab", "w+", "r+", "x", ">", ">>"}.isdisjoint(command.quoted)
    return has_mode or bool(
        re.search(r"write_?(text|bytes|file)|unlink|rmtree", " ".join(command.words), re.I)
    )


def _is_grep(command: LooseCommand) -> bool:
    """Whether it is a grep, which unlike ripgrep can be made to pass over a file given by name."""
    return command.program in readers.GREPS and command.program != "rg" and not command.is_guess


def _has(command: LooseCommand, option: str) -> bool:
    return any(re.fullmatch(option, word) for word in _plain_words(command)[1:])


def _git_verb(command: LooseCommand) -> str:
    return readers.git_verb(_plain_words(command))


def _closed_under(fence: Fence, root: str, follows_links: bool) -> Iterator[str]:
    """The files and folders beneath a folder that a rule closes, unless it closes that folder too."""
    around = fence.rule_for(root := os.path.realpath(root), "read")
    for folder, folders, names in os.walk(root):
        closed = fence.closed_among(folder, [*folders, *names], around)
        links = (name for name in (*folders, *names) if follows_links and os.path.islink(f"{folder}/{name}"))
        closed += [name for name in links if fence.rule_for(f"{folder}/{name}", "read") not in (None, around)]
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


def _shows_content(command: LooseCommand) -> bool:
    """Whether it is one of Git's that prints lines of files."""
    if not (verb := _git_verb(command)):
        return False
    if verb in ("log", "reflog", "whatchanged", "diff-tree", "diff-index", "diff-files"):
        return _has(command, _GIT_PATCH)
    if verb in ("diff", "show"):
        return _has(command, _GIT_PATCH) or not _has(command, _GIT_NO_PATCH)
    return (
        verb == "grep"
        or (verb == "format-patch" and _has(command, "--stdout"))
        or (verb == "status" and _has(command, r"-\w*v\w*|--verbose"))
        or (verb == "stash" and _has(command, "show|list") and _has(command, _GIT_PATCH))
    )


def _names_its_files(command: LooseCommand, folders: Sequence[str]) -> bool:
    """Whether Git shows single files, which were judged by name. It takes no pathspec beside those."""
    operands = [word for word in _plain_words(command)[2:] if word[:1] != "-"]
    if not operands or _git_verb(command) == "grep":
        return False
    files = [path for path in _paths(operands[-1], folders) if os.path.isfile(path)]
    is_pair = _git_verb(command) == "diff" and len(operands) == 2 and any(map(os.path.isabs, operands))
    are_stored = (
        all(re.fullmatch(r"[^:]+:.*[^/.]", word) for word in operands) and _git_verb(command) != "log"
    )
    return are_stored or (bool(files) and (is_pair or _has(command, "--follow")))


def _come_across(command: LooseCommand, folders: Sequence[str], fence: Fence) -> Iterator[str]:
    """The closed files and folders that a search would go through. Raises Exposed if it starts in one."""
    words = [*_read_words(command)]
    is_recursive = secret_lines.is_recursive(Part(tuple(map(Word, _plain_words(command)))))
    is_recursive |= _shows_content(command) and _has(command, "--no-index|--untracked")
    if not (is_recursive or _is_grep(command)):
        return
    roots = [path for word in words for path in _paths(word, folders) if os.path.exists(path)]
    globbed = (path for word in words if glob.has_magic(word) for path in _paths(word, folders))
    yield from (path for path in globbed if os.path.exists(path) and fence.rule_for(path, "read"))
    is_here = not (roots or command.inputs or command.program == "diff")
    if command.is_fed or (is_recursive and (is_here or any("$" in word for word in words))):
        if closed := next((folder for folder in folders if fence.rule_for(folder, "read")), None):
            raise secret_lines.Exposed(closed)
        roots += folders
    elif not is_recursive:
        return
    follows = command.is_fed or _has(command, r"-[a-zA-Z]*[RL][a-zA-Z]*|--(der|follow).*")
    yield from (path for root in dict.fromkeys(roots) for path in _closed_under(fence, root, follows))


class Unscreened(secret_lines.Exposed):
    """The line would come across the closed file that this names, but a plainer one could pass over it."""


def screened(earlier: Screened, fence: Fence) -> Screened:
    """The line changed so that its searches and Git's diffs pass over what a rule closes. Raises Exposed."""
    text, left_out, insertions = earlier.command, set(earlier.left_out), dict[int, list[str]]()
    for command, folders in _placed(text, fence.workspace):
        if command.is_guess:
            continue
        found, verb = [*_come_across(command, folders, fence)], _git_verb(command)
        if found and (verb or not command.ends):
            raise Unscreened(found[0])
        if found:
            count = next((n for n, word in enumerate(command.words) if word in ("{}", ";")), None)
            given = tuple(map(Word, _plain_words(command)[:count]))
            at, words = secret_lines.exclusions(Part(given, ends=command.ends[:count]), found, fence)
            if _is_grep(command):  # It may be given a file of a closed folder.
                inner = (os.path.basename(path) for path in found if os.path.isdir(path))
                words += [f"--exclude={glob.escape(name)}/*" for name in dict.fromkeys(inner)]
            insertions[at] = words
            left_out.update(map(fence.shown, found))
        elif (
            _shows_content(command)
            and not (command.is_saved or _has(command, "--no-index") or _names_its_files(command, folders))
            and (specs := closed_in_git(fence))
        ):
            names = [spec.partition(")")[2] for spec in specs]
            if verb in ("stash", "status") or command.is_fed or not command.ends:
                raise Unscreened(f"{repository.git_root(fence.workspace)}/{names[0]}")
            insertions[command.ends[-1]] = specs
            left_out.update(names)
    return Screened(secret_lines.inserted(text, insertions), tuple(sorted(left_out)))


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
