"""Finds the commands in any shell line by its words. It may find too many, so it can only restrict."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import takewhile

from crystalcode.base.record import Record

_DEEPEST, _MOST_WRAPPED_WORDS = 5, 40
_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$\{[^{}\s]*\}|\$\([^()]*\)|[^ \t\r\n;&|()<>`'"\\])+"""
_TOKEN = re.compile(
    rf"(?P<redirection>\d*(?:&?>>?[|&]?|<+>?))|(?P<word>{_WORD})|(?P<operator>[;&|()`\n])",
    re.S,
)
_QUOTED = re.compile(r"""\$?'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.S)
_IN_QUOTES = re.compile(r'\\.|\$\(|["`]', re.S)
_OUT_OF_QUOTES = re.compile(
    r"""(?<=[ \t])\\\n|\\.#?|\$'(?:[^'\\]|\\.)*'|'[^']*'|\$\{[^{}'"]*\}|\$\(|["`()\n]"""
    r"|(?<![^ \t\n;&])#"  # After ( or | it is more often part of a pattern.
    r"""|(?<!<)<<-?[ \t]*(?:(?P<quote>['"])(?P<quoted>[^'"\n]+)(?P=quote)|\\?(?P<bare>\w[\w.-]*))""",
    re.S,
)
_CLOSERS = {'"': '"', "`": "`", "(": ")", "$(": ")"}
_KEYWORDS = re.compile(r"[!{}]|if|then|elif|else|do|while|until|coproc|\w+\+?=.*", re.S)
# Any later word may be the start of the command that these run.
_WRAPPERS = re.compile(
    r"timeout|time|nice|ionice|nohup|stdbuf|setsid|env|sudo|doas|command|builtin|exec|xargs|parallel|watch"
    r"|flock|busybox|npx|pnpx|bunx|uvx?|poetry|pipenv|pdm|pixi|bundle|direnv"
)
_BEFORE_WRAPPED = re.compile(rf"{_WRAPPERS.pattern}|run|-.*|\w+=.*|[\d.]+\w?|\W+", re.S)
_SHELLS = re.compile(r"(ba|da|z|k|a|fi)?sh|eval|su|ssh|watch|script|trap")
_INTERPRETERS = re.compile(r"(python|pypy|node|deno|bun|perl|ruby|php|lua|[gmn]?awk)[\d.]*")


class LooseCommand(Record):
    words: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    quoted: tuple[str, ...] = ()  # The strings in a program's text, any of which may be a path.
    ends: tuple[int, ...] = ()  # Where each word ends in the line; empty if none can be added there.
    is_saved: bool = False  # What it prints goes into a file.
    is_fed: bool = False  # `xargs` or `find` gives it further words.
    is_guess: bool = False  # Its words may be only arguments, as `diff` is in `timeout 5 git diff`.
    is_unread: bool = False  # It stands for a part of the line that lies past a limit.

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""


def _unquoted(word: str) -> str:
    def inner(found: re.Match[str]) -> str:
        return re.sub(r'\\([\\$`"])', r"\1", found[2]) if found[2] else found[1] or found[3] or ""

    return _QUOTED.sub(inner, word)


def _substituted(text: str) -> list[str]:
    """What a string has the shell run as it is expanded."""
    return [first or second for first, second in re.findall(r"(?<!\\)(?:\$\(([^)]*)|`([^`]*)`?)", text)]


def _unspoken(line: str) -> Iterator[tuple[int, int, re.Match[str] | None]]:
    """Where the comments and here-documents start and end, the latter with their `<<`. Quotes hold none."""
    at, closers, waiting, has_ends = 0, [""], list[re.Match[str]](), True
    while found := (_IN_QUOTES if closers[-1] == '"' else _OUT_OF_QUOTES).search(line, at):
        token, at = found[0], found.end()
        if token == closers[-1]:
            closers.pop()
        elif token in _CLOSERS:
            closers.append(_CLOSERS[token])
        elif token == "#":
            end = re.compile("[\n`]" if closers[-1] == "`" else "\n").search(line, at)
            yield found.start(), (at := end.start() if end else len(line)), None
        elif token.startswith("<<") and has_ends:
            waiting.append(found)
        elif token == "\n":
            for here in waiting:
                last = rf"(?m)^[ \t]*{re.escape(here['quoted'] or here['bare'])}[ \t\r]*$\n?"
                if not (end := re.compile(last).search(line, at)):
                    has_ends = False  # It was no here-document. To seek again would take quadratic time.
                    break
                yield at, (at := end.end()), here
            waiting.clear()


def _without_documents(line: str) -> tuple[str, list[str], list[str]]:
    """The line with comments and here-documents blanked, what a shell runs of those, and the programs."""
    kept, lines, programs, done, row_end = [], list[str](), [], 0, -1
    for start, end, here in _unspoken(line):
        kept += [line[done:start], " " * (end - start)]
        done = end
        if not here:
            continue
        if here.start() > row_end:
            row_end = line.index("\n", here.end())
            row = line[line.rfind("\n", 0, here.start()) + 1 : row_end]
            names = [*map(os.path.basename, re.findall(r"[^\s;&|()<>]+", row))]
            is_lines, is_program = (any(map(kind.fullmatch, names)) for kind in (_SHELLS, _INTERPRETERS))
        text = line[start:end].removesuffix("\n").rpartition("\n")[0]
        lines += [text] if is_lines else _substituted(text) * (not here["quote"] and "\\" not in here[0])
        programs += [text] * is_program
    return "".join([*kept, line[done:]]), lines, programs


def _strings(code: str) -> tuple[str, ...]:
    return tuple(re.findall(r"""(?=['"`]([^'"`\n]{1,500})['"`])""", code))


def _simple(line: str, inner: list[str]) -> Iterator[LooseCommand]:
    """Adds to `inner` the lines that its words hold."""
    words, inputs, outputs, redirection = list[str](), list[str](), list[str](), ""
    ends, is_saved = list[int](), False
    for token in _TOKEN.finditer(re.sub(r"(?<!\S)\\\n|\\\n(?=\s)", "  ", line) + "\n"):
        if token.lastgroup == "word":
            inner += [each for piece in _QUOTED.finditer(token[0]) for each in _substituted(piece[2] or "")]
            inner += re.findall(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.)|\$\(([^()]*)\)""", token[0], re.S)
            word = _unquoted(token[0].replace("\\\n", ""))
            if redirection:
                (outputs if ">" in redirection else inputs).append(word)
                is_saved |= bool(re.fullmatch(r"[1&]?>[>|]?", redirection)) and not word.startswith("/dev/")
            elif words or not _KEYWORDS.fullmatch(word):
                words.append(word)
                ends.append(token.end())
            elif "=" in word:  # A later command may use it as a path.
                yield LooseCommand((), quoted=(word.partition("=")[2],))
        elif token.lastgroup == "operator" and (words or inputs or outputs):
            is_whole = token[0] not in "(`"  # Or its words may go on after a substitution.
            yield LooseCommand(
                tuple(words), tuple(inputs), tuple(outputs), (), tuple(ends) * is_whole, is_saved
            )
            words, inputs, outputs, ends, is_saved = [], [], [], [], False
        redirection = token[0] if token.lastgroup == "redirection" else ""


def commands(line: str) -> Iterator[LooseCommand]:
    """Every command, also those behind a wrapper such as `timeout`, in `$(...)` or given to `sh -c`."""
    lines = [line]
    for depth in range(_DEEPEST + 1):  # Level by level, so that a text with many ways to it is read once.
        inner: list[str] = []
        for each in dict.fromkeys(filter(None, lines)):
            yield from _outermost(each, inner, is_nested=depth > 0)
        lines = inner
    if any(lines):
        yield LooseCommand((), is_unread=True)


def _outermost(line: str, inner: list[str], is_nested: bool) -> Iterator[LooseCommand]:
    """Adds to `inner` the lines that these commands run."""
    line, documents, programs = _without_documents(line)
    inner += documents
    yield from (LooseCommand((), quoted=_strings(code)) for code in programs)
    simple = list(_simple(line, inner))
    piped = [" ".join(each.words[1:]) for each in simple if each.program in ("echo", "printf")]
    for whole in simple:
        starts = [0, *(n + 1 for n, word in enumerate(whole.words) if word.startswith(("-exec", "-ok")))]
        sure, has_shell = len(whole.words), False
        if is_wrapper := _WRAPPERS.fullmatch(whole.program):
            sure = 1 + len([*takewhile(_BEFORE_WRAPPED.fullmatch, whole.words[1:])])
            starts = [*range(min(len(whole.words), _MOST_WRAPPED_WORDS))]
            if _MOST_WRAPPED_WORDS <= sure < len(whole.words):
                yield LooseCommand((), is_unread=True)
        # Only so many run to the end of the words, and a wrapper's first shell gets those of the rest.
        stops = [*[None] * _MOST_WRAPPED_WORDS, *starts[_MOST_WRAPPED_WORDS + 1 :], None]
        for start, stop in zip(starts, stops, strict=False):
            is_fed = bool(start) and whole.program in ("xargs", "find", "parallel")
            ends = () if is_nested else whole.ends[start:stop]
            command = whole._replace(
                words=whole.words[start:stop], ends=ends, is_fed=is_fed, is_guess=start > sure
            )
            if _INTERPRETERS.fullmatch(command.program):
                command = command._replace(quoted=_strings("\n".join(command.words[1:])))
            elif _SHELLS.fullmatch(command.program):
                texts = [word for word in (*command.words[1:], *command.inputs) if word[:1] != "-"]
                if not texts:
                    inner += piped
                    piped = []
                elif not (is_wrapper and has_shell):
                    inner += [*texts, " ".join(texts)]
                    has_shell = True
            yield command
