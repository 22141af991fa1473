"""The readers that may run unasked where no sandbox backs the judgement, as on macOS.

Each option listed only reads, and takes the same value, in GNU's, BSD's and BusyBox's version alike.
None of them opens files that the line does not name, so none can come across a closed one.
"""

from __future__ import annotations

import re

_COUNT = r"-\d+"
# For each program: its switches, its options that take a value, and a pattern for any others.
_OPTIONS = {
    **dict.fromkeys(("true", "false", "whoami", "basename", "dirname", "cd", "realpath"), ("", "", "")),
    **dict.fromkeys(("head", "tail"), ("qv", "cn", _COUNT)),
    **dict.fromkeys(("grep", "egrep", "fgrep"), ("EFGHILabchilnoqsvwx", "ABCem", "--color=never")),
    "cat": ("bensuvt", "", ""),
    "cmp": ("ls", "", ""),
    "comm": ("123", "", ""),
    "cut": ("s", "bcdf", ""),
    "du": ("achks", "d", ""),
    "echo": ("n", "", "-+"),
    "ls": ("1AFRSacdhilnprstu", "", "--color=never"),
    "nl": ("", "b", ""),
    "pwd": ("LP", "", ""),
    "sed": ("nE", "", ""),  # `readers` has held its script to the printing of lines.
    "sort": ("bfhnru", "kt", ""),
    "tr": ("cds", "", ""),
    "uname": ("amnrsv", "", ""),
    "uniq": ("cdiu", "", ""),
    "wc": ("clmw", "", ""),
    "which": ("a", "", ""),
}
_FIND_SWITCHES = "-o -a -or -and -not -print -print0 -prune -empty"
_FIND_VALUED = "-name -iname -path -ipath -type -maxdepth -mindepth -size -mtime -mmin -newer"


def is_plain(words: list[str]) -> bool:
    """Whether a command that `readers` takes for reading has only options that we know everywhere."""
    if words[0] != "find" and words[0] not in _OPTIONS:
        return False
    rest = iter(words[1:])
    for word in rest:
        if word[:1] == "-" and word != "-":
            if (takes_value := _takes_value(words[0], word)) is None:
                return False
            if takes_value:
                next(rest, "")
    return True


def _takes_value(program: str, option: str) -> bool | None:
    """Whether the next word is the option's value. None for an option that we do not know."""
    if program == "find":
        return option in _FIND_VALUED.split() or (False if option in _FIND_SWITCHES.split() else None)
    switches, valued, others = _OPTIONS[program]
    if re.fullmatch(others, option):
        return False
    rest = option[1:].lstrip(switches)
    return False if not rest else len(rest) == 1 if rest[0] in valued else None
