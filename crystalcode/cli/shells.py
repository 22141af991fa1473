"""`crystal completions`: the menus as a script for each shell, so that Tab starts no Python.

Every script walks the words typed so far, skips the values of flags, and descends where a word names a menu.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from shlex import quote

from crystalcode.cli.completions import Completions, menus
from crystalcode.cli.flags import Flag

# The body of the loop over the words typed so far, in bash and in zsh.
_WALK = """\
        if [[ -n $flag && $word != --* ]]; then flag=; continue; fi
        flag=
        case $word in --) ended=1; break ;; @VALUED@) flag=$word ;; esac
        case "$at $word" in @PATHS@) at="$at $word" ;; esac"""
_BASH = """\
# Made by `crystal completions bash`.
_crystal() {
    local at=crystal flag= last= ended= word offers= typed
    # COMP_WORDS is also split at = and :, which values hold. The dot keeps an empty last word.
    read -a typed <<< "${COMP_LINE:0:COMP_POINT}."
    last=${typed[${#typed[@]}-1]%.}
    for word in "${typed[@]:1:${#typed[@]}-2}"; do
@WALK@
    done
    [[ $last == --* ]] && flag=
    [[ $last == --*=* ]] && flag=${last%%=*}
    COMPREPLY=()
    if [[ $flag ]]; then
@VALUES@
    elif [[ $last == -* && ! $ended ]]; then
@FLAGS@
    else
@OPERANDS@
    fi
    compopt +o default 2>/dev/null  # Bash 3 has none, and offers files when nothing else matches.
    COMPREPLY=($(compgen -W "$offers" -- "$2"))
    return 0
}
complete -o default -F _crystal crystal
"""
_ZSH = """\
#compdef crystal
# Made by `crystal completions zsh`.
_crystal() {
    local at=crystal flag= ended= word
    local -a offers
    for word in "${(@)words[2,CURRENT-1]}"; do
@WALK@
    done
    [[ $PREFIX == --* ]] && flag=
    [[ $PREFIX == --*=* ]] && flag=${PREFIX%%=*} && compset -P 1 '*='
    if [[ -n $flag ]]; then
@VALUES@
    elif [[ $PREFIX == -* && -z $ended ]]; then
@FLAGS@
    else
@OPERANDS@
    fi
    _describe crystal offers
}
# Loaded from fpath, or sourced.
if [[ $funcstack[1] == _crystal ]]; then _crystal "$@"; else compdef _crystal crystal; fi
"""
_FISH = """\
# Made by `crystal completions fish`.
function __crystal_at
    set -l at crystal
    set -l flag
    for word in (commandline -opc)[2..-1]
        if test -n "$flag"; and not string match -q -- '--*' $word
            set flag
            continue
        end
        set flag
        if contains -- $word @VALUED@
            set flag $word
        else if contains -- "$at $word" @PATHS@
            set at "$at $word"
        end
    end
    contains -- $at $argv
end
complete -c crystal -e
complete -c crystal -f
"""


def _spellings(flag: Flag) -> list[str]:
    return [name for name in (flag.name, flag.short) if name]


def _filled(template: str, table: dict[str, Completions], separator: str) -> str:
    valued = {name for menu in table.values() for f in menu.flags if f.value for name in _spellings(f)}
    template = template.replace("@VALUED@", separator.join(sorted(valued)))
    return template.replace("@PATHS@", separator.join(map(quote, table)))


def _case(subject: str, actions: Iterable[tuple[str, str]]) -> str:
    """A `case` statement, from patterns and their actions. Patterns that share an action share an arm."""
    patterns: dict[str, list[str]] = {}
    for pattern, action in actions:
        patterns.setdefault(action, []).append(quote(pattern))
    arms = "".join(f"            {'|'.join(own)}) {action} ;;\n" for action, own in patterns.items())
    return f"        case {subject} in\n{arms}        esac"


def _by_cases(template: str, offer: Callable[[Mapping[str, str]], str], paths: dict[str, str]) -> str:
    """The script for bash or zsh. `paths` has the actions that complete a `file` and a `dir`."""
    table = menus()
    values = (
        (f"{path} {name}", paths.get(flag.value) or offer(dict.fromkeys(flag.choices, "")))
        for path, menu in table.items()
        for flag in menu.flags
        if flag.choices or flag.value in paths
        for name in _spellings(flag)
    )
    flags = ((path, offer({f.name: f.meaning for f in menu.flags})) for path, menu in table.items())
    operands = (
        (path, paths["file"] if menu.takes_files else offer(menu.words))
        for path, menu in table.items()
        if menu.takes_files or menu.words
    )
    template = template.replace("@VALUES@", _case('"$at $flag"', values))
    template = template.replace("@FLAGS@", _case("$at", flags))
    template = template.replace("@OPERANDS@", _case("$at", operands))
    return _filled(template.replace("@WALK@", _WALK), table, "|")


def _bash() -> str:
    paths = {"file": "return 0", "dir": "compopt +o default -o dirnames 2>/dev/null; return 0"}
    return _by_cases(_BASH, lambda words: f"offers={quote(' '.join(words))}", paths)


def _zsh() -> str:
    def offer(words: Mapping[str, str]) -> str:
        described = (f"{word}:{meaning}" if meaning else word for word, meaning in words.items())
        return f"offers=({' '.join(map(quote, described))})"

    return _by_cases(_ZSH, offer, {"file": "_files; return", "dir": "_files -/; return"})


def _fish_flag(flag: Flag) -> str:
    paths = {"file": " -rF", "dir": " -xa '(__fish_complete_directories)'"}
    value = ""
    if flag.value in paths:
        value = paths[flag.value]
    elif flag.choices:
        value = f" -xa {quote(' '.join(flag.choices))}"
    elif flag.value:
        value = " -x"
    short = f" -s {flag.short.removeprefix('-')}" if flag.short else ""
    return f"-l {flag.name.removeprefix('--')}{short}{value} -d {quote(flag.meaning)}"


def _fish() -> str:
    table = menus()
    places: dict[str, list[str]] = {}
    for path, menu in table.items():
        words = (f"-a {word} -d {quote(meaning)}" for word, meaning in menu.words.items())
        files = ["-F"] if menu.takes_files else []
        for offer in (*map(_fish_flag, menu.flags), *words, *files):
            places.setdefault(offer, []).append(quote(path))
    lines = (
        f'complete -c crystal -n "__crystal_at {" ".join(at)}" {offer}\n' for offer, at in places.items()
    )
    return _filled(_FISH, table, " ") + "".join(lines)


def run(given: Mapping[str, object]) -> int:
    script = _bash() if "bash" in given else _zsh() if "zsh" in given else _fish()
    sys.stdout.buffer.write(script.encode())
    return 0
