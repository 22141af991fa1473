"""Finds the commands in any shell line by its words. It may find too many, so it can only restrict."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import takewhile

from crystalcode.base.record import Record

_DEEPEST, _MOST_WRAPPED_WORDS = 5, 40
_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$\{[^{}\s]*\}|\$\([^()]*\)|[^\s;&|()<>`'"\\])+"""
_TOKEN = re.compile(
    rf"(?<!\S)#[^\n]*|(?P<redirection>\d*(?:&?>>?[|&]?|<+>?))|(?P<word>{_WORD})|(?P<operator>[;&|()`\n])",
    re.S,
)
_QUOTED = re.compile(r"""\$?'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.S)
_HERE = re.compile(r"""(?<!<)<<-?[ \t]*(['"\\]?)(\w+)""")
_KEYWORDS = re.compile(r"[!{}]|if|then|elif|else|do|while|until|coproc|\w+\+?=.*", re.S)
# Any later word may be the start of the command that these run.
_WRAPPERS = re.compile(
    r"timeout|time|nice|ionice|nohup|stdbuf|setsid|env|sudo|doas|command|builtin|exec|xargs|parallel|watch"
    r"|flock|busybox|npx|pnpx|bunx|uvx?|poetry|pipenv|pdm|pixi|bundle|direnv"
)
_BEFORE_WRAPPED = re.compile(rf"{_WRAPPERS.pattern}|run|-.*|\w+=.*|[\d.]+\w?|\W+", re.S)
_SHELLS = re.compile(r"(ba|da|z|k|a|fi)?sh|eval|su|ssh|watch|script|trap")
_INTERPRETERS = re.compile(r"(python|pypy|node|deno|bun|perl|ruby|php|lua|[gmn]?awk)[\d.]*")


class Command(Record):
    words: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    quoted: tuple[str, ...] = ()  # The strings in a program's text, any of which may be a path.
    ends: tuple[int, ...] = ()  # Where each word ends in the line; empty if none can be added there.
    is_saved: bool = False  # What it prints goes into a file.
    is_fed: bool = False  # `xargs` or `find` gives it further words.
    is_guess: bool = False  # Its words may be only arguments, as `diff` is in `timeout 5 git diff`.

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


def _without_documents(line: str) -> tuple[str, list[str], list[str]]:
    """The line with its here-documents blanked, what a shell runs of them, and those that are programs."""
    kept, lines, programs, rows = [], list[str](), [], iter(line.split("\n"))
    for row in rows:
        kept.append(row)
        if here := _HERE.search(row):
            body: list[str] = []
            for each in rows:
                if each.strip() == here[2]:
                    kept += [" " * len(blanked) for blanked in (*body, each)]
                    break
                body.append(each)
            else:  # It was no here-document, or has no end.
                kept += body
                continue
            text, names = "\n".join(body), [*map(os.path.basename, re.findall(r"[^\s;&|()<>]+", row))]
            lines += [text] if any(map(_SHELLS.fullmatch, names)) else _substituted(text) * (not here[1])
            programs += [text] * any(map(_INTERPRETERS.fullmatch, names))
    return "\n".join(kept), lines, programs


def _strings(code: str) -> tuple[str, ...]:
    return tuple(re.findall(r"""(?=['"`]([^'"`\n]{1,500})['"`])""", code))


def _simple(line: str, inner: list[str]) -> Iterator[Command]:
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
                yield Command((), quoted=(word.partition("=")[2],))
        elif token.lastgroup == "operator" and (words or inputs or outputs):
            is_whole = token[0] not in "(`"  # Or its words may go on after a substitution.
            yield Command(tuple(words), tuple(inputs), tuple(outputs), (), tuple(ends) * is_whole, is_saved)
            words, inputs, outputs, ends, is_saved = [], [], [], [], False
        redirection = token[0] if token.lastgroup == "redirection" else ""


def commands(line: str, depth: int = 0) -> Iterator[Command]:
    """Every command, also those behind a wrapper such as `timeout`, in `$(...)` or given to `sh -c`."""
    line, inner, programs = _without_documents(line)
    yield from (Command((), quoted=_strings(code)) for code in programs)
    simple = list(_simple(line, inner))
    piped = [" ".join(each.words[1:]) for each in simple if each.program in ("echo", "printf")]
    for whole in simple:
        starts = [0, *(n + 1 for n, word in enumerate(whole.words) if word.startswith(("-exec", "-ok")))]
        sure = len(whole.words)
        if _WRAPPERS.fullmatch(whole.program):
            sure = 1 + len([*takewhile(_BEFORE_WRAPPED.fullmatch, whole.words[1:])])
            starts = [*range(min(len(whole.words), _MOST_WRAPPED_WORDS))]
        for start in starts:
            is_fed = bool(start) and whole.program in ("xargs", "find", "parallel")
            ends = () if depth else whole.ends[start:]
            command = whole._replace(
                words=whole.words[start:], ends=ends, is_fed=is_fed, is_guess=start > sure
            )
            if _INTERPRETERS.fullmatch(command.program):
                command = command._replace(quoted=_strings("\n".join(command.words[1:])))
            elif _SHELLS.fullmatch(command.program):
                texts = [word for word in (*command.words[1:], *command.inputs) if word[:1] != "-"]
                inner += [*texts, " ".join(texts)] if texts else piped
                piped = piped if texts else []
            yield command
    for text in dict.fromkeys(filter(None, inner)) if depth < _DEEPEST else ():
        yield from commands(text, depth + 1)
