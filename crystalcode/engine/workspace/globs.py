"""Glob patterns and .gitignore rules, as regular expressions that cannot run away."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count, groupby, islice, repeat

from crystalcode.base.record import Record

MAX_GLOB_CHARACTERS = 1000
MAX_GLOB_ALTERNATIVES = 256
MAX_GLOB_DEEP_STARS = 4
_BRACKETS = r"(?<!\\)\[\[?[\w.=-]+\]\]?"  # What could be a name as well as a class.
_group_numbers = count()
# From a relative folder ("" or "a/b/") and names in it, to those that match, in any order.
Matcher = Callable[[str, list[str]], list[str]]


class _Rule(Record):
    ignores: bool  # False for a line that starts with !.
    only_folders: bool
    pattern: str
    glob: str


def _atoms(segment: str) -> Iterator[str]:
    """A pattern for each character of the glob, and "*" for a star."""
    for atom in re.findall(r"\\.|\[[!^]?\]?[^]]*\]|.", segment, re.S):
        if atom in "*?":
            yield "*" if atom == "*" else "[^/]"
        elif atom[0] == "[" and len(atom) > 2:
            negated = atom[1] in "!^"
            members = re.sub(r"\\(.)|(.)", _class_member, atom[2:-1] if negated else atom[1:-1], flags=re.S)
            yield f"[^/{members}]" if negated else f"(?!/)[{members}]"
        else:
            yield re.escape(atom[1] if atom[0] == "\\" and atom[1:] else atom)


def _class_member(match: re.Match[str]) -> str:
    return "-" if match[2] == "-" and "--" not in match.string else re.escape(match[1] or match[2])


def _segment(segment: str) -> str:
    parts = [""]
    for atom in _atoms(segment):
        if atom != "*":
            parts[-1] += atom
        elif parts[-1] or len(parts) == 1:
            parts.append("")
    pattern = parts[0]
    for part in parts[1:-1]:
        # The first fit is always good enough here, so forbid backtracking into it.
        name = f"g{next(_group_numbers)}"
        pattern += f"(?=(?P<{name}>[^/]*?{part}))(?P={name})"
    return pattern + (f"[^/]*{parts[-1]}" if parts[1:] else "")


def _require_short(glob: str) -> None:
    if len(glob) > MAX_GLOB_CHARACTERS:
        raise re.error(f"over {MAX_GLOB_CHARACTERS:,} characters")


def translate(glob: str) -> str:
    """Makes a regular expression of a glob, for relative paths. With no slash it matches at any depth."""
    _require_short(glob)
    given = (glob.removeprefix("/") if "/" in glob else f"**/{glob}").split("/")
    segments = [s for n, s in enumerate(given) if s != "**" or given[n + 1 : n + 2] != ["**"]]
    if segments.count("**") > MAX_GLOB_DEEP_STARS:
        raise re.error("too many **")
    pattern = "".join("(?:.*/)?" if s == "**" else f"{_segment(s)}/" for s in segments[:-1])
    return pattern + (".+" if segments[-1] == "**" else _segment(segments[-1]))


def expanded(glob: str) -> Iterator[str]:
    """Each glob that its {a,b} stand for."""
    waiting = [iter([glob])]
    while waiting:
        if (each := next(waiting[-1], None)) is None:
            waiting.pop()
        elif match := re.search(r"\{([^{},]*,[^{}]*)\}", each):
            around = each[: match.start()], each[match.end() :]
            waiting.append(map(str.join, match[1].split(","), repeat(around)))
        else:
            yield each


def alternatives(glob: str) -> list[str]:
    """All that `expanded` gives. Raises re.error if that is too much."""
    if len(choices := list(islice(expanded(glob), MAX_GLOB_ALTERNATIVES + 1))) > MAX_GLOB_ALTERNATIVES:
        raise re.error("too many alternatives")
    return choices


class _Sieve:
    """Picks the names that some glob might match, in two passes over a whole folder.

    Matching path by path costs more than listing them. Nearly every glob fixes how a name ends or
    starts, and `re` rejects those at the first character; for the ends, it reads the names backwards.
    """

    def __init__(self, globs: Iterable[str], flags: int) -> None:
        ends, starts, open_ended = [], [], []
        for glob in globs:
            atoms = [*_atoms(glob.rpartition("/")[2])]
            runs = [[*run] for is_star, run in groupby(atoms, lambda atom: atom == "*") if not is_star]
            if not runs:
                open_ended.append(translate(glob))
            elif atoms[-1] != "*":
                ends.append("".join(reversed(runs[-1])))
            else:
                starts.append(("[^/]*?" if atoms[0] == "*" else "") + "".join(runs[0]))
        self._ends, self._starts = (
            re.compile(f"/((?:{'|'.join(parts)})[^/]*)", flags) if parts else None for parts in (ends, starts)
        )
        self._open_ended = re.compile("|".join(open_ended), flags) if open_ended else None

    def __call__(self, folder: str, names: list[str]) -> list[str]:
        if self._open_ended and self._open_ended.fullmatch(f"{folder}any"):
            return names
        joined = f"/{'/'.join(names)}/"
        found = [name[::-1] for name in self._ends.findall(joined[::-1])] if self._ends else []
        return [*{*found, *self._starts.findall(joined)}] if self._starts else found


def _matcher(choices: list[str]) -> Matcher:
    matches = re.compile("|".join(map(translate, choices)), re.I | re.S).fullmatch
    sieve = _Sieve(choices, re.I | re.S)
    return lambda folder, names: [name for name in sieve(folder, names) if matches(folder + name)]


def matcher(glob: str, root: str) -> Matcher:
    """Compiles a glob for a walk from `root`. It ignores case, and takes {a,b}. Raises re.error."""
    _require_short(glob)
    choices = alternatives(f"/{glob[2:]}" if glob.startswith("./") else glob)
    brackets = set(re.findall(_BRACKETS, glob))
    return _Bracketed(choices, brackets, root) if brackets else _matcher(choices)


class _Bracketed:
    """A matcher to which `[lang]` is a name and no class, where the way to a file passes such a name."""

    def __init__(self, choices: list[str], brackets: set[str], root: str) -> None:
        self._choices = choices
        self._brackets = brackets
        self._root = root
        self._seen: dict[str, frozenset[str]] = {}
        self._matchers: dict[frozenset[str], Matcher] = {}

    def _literal(self, folder: str) -> frozenset[str]:
        """Those of the brackets that are in a name of this folder, or of one above it."""
        if folder not in self._seen:
            above = self._literal(folder[: folder.rfind("/", 0, -1) + 1]) if folder else frozenset()
            try:
                names = "/".join(os.listdir(os.path.join(self._root, folder)))
            except OSError:
                names = ""
            self._seen[folder] = above.union(each for each in self._brackets if each in names)
        return self._seen[folder]

    def __call__(self, folder: str, names: list[str]) -> list[str]:
        if (literal := self._literal(folder)) not in self._matchers:

            def spelled(match: re.Match[str]) -> str:
                is_literal = match[0] in literal or not _is_class(match[0])
                return re.sub(r"[][]", r"\\\g<0>", match[0]) if is_literal else match[0]

            self._matchers[literal] = _matcher([re.sub(_BRACKETS, spelled, each) for each in self._choices])
        return self._matchers[literal](folder, names)


def _is_class(brackets: str) -> bool:
    """Whether brackets can be a class. `[user-id]` cannot, since its range runs backwards."""
    try:
        return bool(re.compile(_segment(brackets)))
    except re.error:
        return False


class IgnoreRules:
    """One .gitignore. Neighbouring rules of one kind are joined, so a path costs few matches."""

    def __init__(self, text: str, ignores_case: bool = False) -> None:
        self.ignores_case, flags = ignores_case, re.S | (re.I if ignores_case else 0)
        rules = [rule for line in text.split("\n") if (rule := self._rule(line))]
        self._groups = {folders: self._joined(rules, folders, flags) for folders in (False, True)}
        self.suspects: Matcher = _Sieve((rule.glob for rule in rules if rule.ignores), flags)

    @staticmethod
    def _rule(line: str) -> _Rule | None:
        line = line.rstrip(" ")
        if line.endswith("\\"):  # It escaped the space after it.
            line += " "
        glob = line.removeprefix("!").removesuffix("/")
        if not glob or line.startswith("#"):
            return None
        try:
            pattern = translate(glob)
            if "[" in glob:
                re.compile(pattern)
        except re.error:
            return None
        return _Rule(not line.startswith("!"), line.endswith("/"), pattern, glob)

    @staticmethod
    def _joined(rules: list[_Rule], folders: bool, flags: int) -> list[tuple[bool, re.Pattern[str]]]:
        applying = [rule for rule in reversed(rules) if folders or not rule.only_folders]
        return [
            (ignores, re.compile("|".join(rule.pattern for rule in run), flags))
            for ignores, run in groupby(applying, lambda rule: rule.ignores)
        ]

    def ignores(self, path: str, is_folder: bool) -> bool | None:
        """Whether the rules ignore a path, or None if none speaks of it."""
        for ignores, pattern in self._groups[is_folder]:
            if pattern.fullmatch(path):
                return ignores
        return None
