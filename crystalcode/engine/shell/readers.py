"""Which simple commands only read, judged by their words. The read-only sandbox backs the judgement."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from crystalcode.engine.shell.line import Word

_Test = Callable[[list[str]], bool]


def _without(letters: str = "", long: str = "") -> _Test:
    """A test that none of these options is given, also in a cluster or cut short."""

    def is_barred(word: str) -> bool:
        if word.startswith("--"):
            name = word[2:].partition("=")[0]
            return bool(name) and any(option.startswith(name) for option in long.split())
        return word.startswith("-") and any(letter in word for letter in letters)

    return lambda words: not any(map(is_barred, words))


def _operands(words: list[str]) -> list[str]:
    return [word for word in words if word == "-" or not word.startswith("-")]


def _find(words: list[str]) -> bool:
    acts = r"-(delete|exec|execdir|ok|okdir|fls|fprint0?|fprintf|files0-from|L|follow)"
    return not any(re.fullmatch(acts, word) for word in words)


def _sed(words: list[str]) -> bool:
    """Whether its script only prints lines. Others can write and run things."""
    script, *files = [word for word in words if word not in ("-n", "-E", "-r")] or [""]
    address = r"(\d+|\$|/[^/\\\n[]*/)"
    prints = rf"{address}(,({address}|\+\d+))?[pq]"
    return bool(re.fullmatch(rf"{prints}(; ?{prints})*", script)) and _operands(files) == files


def _date(words: list[str]) -> bool:
    """Whether it only shows the date. An operand that is no format would set the clock."""
    shown = [word for before, word in pairwise(["", *words]) if before not in ("-d", "--date")]
    return all(
        re.fullmatch(r"\+.*|-[uR]|-I\w*|-d|--(utc|date(=.*)?|iso-8601.*|rfc-.*)", word) for word in shown
    )


def _lists(options: str) -> _Test:
    """A test that `git branch` or `git tag` only lists. With a name, they would make one."""

    def test(words: list[str]) -> bool:
        selects = {"-l", "--list", "--contains", "--merged", "--no-merged", "--points-at"} & {*words}
        known = rf"{options}|-l|--(list|contains|(no-)?merged|points-at|no-color|(sort|format)=.*)"
        return all(re.fullmatch(known, word) if word[:1] == "-" else selects for word in words)

    return test


def _verbs(*verbs: str, bare: bool = False) -> _Test:
    return lambda words: words[0] in verbs if words else bare


_ANY = _without()
_GIT_READERS = """status diff log show blame shortlog describe rev-parse rev-list ls-files ls-tree cat-file
merge-base name-rev show-ref for-each-ref diff-tree check-ignore count-objects"""
_GIT: dict[str, _Test] = {
    **dict.fromkeys(_GIT_READERS.split(), _ANY),
    "grep": _without("O", "open-files-in-pager"),
    "branch": _lists(r"-[arv]+|--(all|remotes|verbose|show-current)"),
    "tag": _lists(r"-n\d*"),
    "remote": lambda words: words in ([], ["-v"], ["--verbose"]),
    "stash": _verbs("list", "show"),
    "worktree": _verbs("list"),
    "reflog": _verbs("show", bare=True),
}
_GIT_NEVER = _without("", "output ext-diff textconv filters show-signature help dirty broken")


def _git(words: list[str]) -> bool:
    while words[:1] in (["--no-pager"], ["--no-optional-locks"], ["-C"]):
        words = words[2 if words[0] == "-C" else 1 :]
    return bool(words) and words[0] in _GIT and _GIT[words[0]](words[1:]) and _GIT_NEVER(words[1:])


# Their words are no paths.
_FACTS = "which type uname whoami id nproc seq test ["
PRINTERS = frozenset({*_FACTS.split(), "echo", "printf", "true", "false", "pwd", "tr", "basename", "dirname"})
_PLAIN = "cat head nl tac rev cut paste comm cmp diff stat readlink realpath od column fold expand"
_READERS: dict[str, _Test] = {
    **dict.fromkeys((*PRINTERS, *_PLAIN.split()), _ANY),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _without("R", "dereference-recursive")),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum"), _without("c", "check")),
    "cd": lambda words: len(words) == 1 and words[0][:1] not in ("", "-"),
    **dict.fromkeys(("test", "["), lambda words: {"-v", "-R"}.isdisjoint(words)),  # These evaluate a name.
    "command": lambda words: words[:1] in (["-v"], ["-V"]),
    "date": _date,
    "du": _without("L", "files0-from dereference"),
    "file": _without("CfzZ", "compile files-from uncompress uncompress-noreport"),
    "find": _find,
    "git": _git,
    "ls": _without("L", "dereference"),
    "printf": lambda words: (
        bool(words) and not words[0].startswith("-") and not re.search(r"%[^\w%]*\d*l*n", words[0])
    ),
    "rg": _without("zL", "pre hostname-bin search-zip follow"),
    "sed": _sed,
    "sort": _without("oT", "output compress-program temporary-directory files0-from"),
    "tail": _without("fF", "follow"),
    "tree": _without("oRl"),
    "uniq": lambda words: len(_operands(words)) <= 1 and "--" not in words,  # A second is written.
    "wc": _without("", "files0-from"),
}


PROGRAMS = frozenset(_READERS)


def only_reads(words: list[str]) -> bool:
    return words[0] in _READERS and _READERS[words[0]](words[1:])


GREPS = ("grep", "egrep", "fgrep", "rg")
_FILTERS = (
    "regexp include exclude exclude-dir glob iglob type type-not "
    "context after-context before-context max-count"
)
# The short and the long options whose value is no path.
_TEXT_OPTIONS = {
    **dict.fromkeys(GREPS, ("ABCdDem", _FILTERS)),
    "rg": ("ABCEMTdegjmrt", f"{_FILTERS} replace max-depth"),
    "git": ("ABCGSem", "grep format pretty author since until"),
    # To these, the others are switches, and the word after one may be a file to show.
    **dict.fromkeys(("git show", "git diff"), ("GS", "grep format author since until")),
    "git blame": ("", "since"),
    "cut": ("bcdf", "delimiter fields output-delimiter"),
    "sort": ("kSt", "field-separator key"),
    "paste": ("d", "delimiters"),
    "column": ("cos", "separator"),
    "nl": ("s", ""),
    "tree": ("ILP", ""),
    "date": ("d", "date"),
}
_GIT_VALUED = ("-C", "-c", "--config-env", "--git-dir", "--namespace", "--work-tree")
_FIND_TEXT = r"-(i?(name|path|regex|wholename)|printf)"


def verb_at(words: Sequence[str]) -> int:
    """Where the subcommand of a Git command stands, behind Git's own options."""
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _GIT_VALUED else 1
    return min(at, len(words))


def plain_words(words: Sequence[str]) -> list[str]:
    """A command's words, without Git's own options before the subcommand."""
    return [words[0], *words[verb_at(words) if words[0] == "git" else 1 :]]


def git_verb(words: Sequence[str]) -> str:
    """The subcommand of a Git command; empty for another program."""
    return "".join(plain_words(words)[1:2]) if words[0] == "git" else ""


def possible_paths(words: Sequence[Word]) -> list[Word]:
    """A reader's words, without its patterns, its delimiters and other plain text."""
    texts = [word.text for word in words]
    program, verb = texts[0], git_verb(texts)
    if program in PRINTERS or program == "command":
        return [word for word in words[1:] if word.pattern]
    letters, long = _TEXT_OPTIONS.get(f"{program} {verb}") or _TEXT_OPTIONS.get(program, ("", ""))
    start = verb_at(texts) + 1 if verb else 1
    kept, is_text, has_options = list(words[1 : start - 1]), False, True
    has_pattern = not (program in (*GREPS, "sed") or verb == "grep") or "--files" in texts
    for word in words[start:]:
        was_text, is_text, text = is_text, False, word.text
        if not was_text and has_options and text[:1] == "-" and text != "-":
            has_options, name = text != "--", text[2:].partition("=")[0]
            short = re.match(rf"-[^-f{letters}]*([{letters}])", text) if letters else None
            has_pattern |= bool(
                re.match(r"--(regexp|file)(=|$)|-[^-]*f", text) or (short and short[1] == "e")
            )
            if program == "find" and re.fullmatch(_FIND_TEXT, text):
                is_text = True
            elif short or (text[1] == "-" and name in long.split()):
                is_text = short.end() == len(text) if short else "=" not in text
                continue
        elif not (word.pattern or (has_pattern and not was_text)):
            has_pattern |= not was_text
            continue
        kept.append(word)
    return kept
