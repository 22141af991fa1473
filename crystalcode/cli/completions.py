"""What may be typed after each command, gathered from the tables of flags and of xtal's verbs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from crystalcode.base.record import Record
from crystalcode.cli import flags
from crystalcode.cli.flags import Flag
from crystalcode.engine.config.endpoints import built_in
from crystalcode.engine.config.settings import APPROVAL_MODES
from crystalcode.engine.models.clients import BUILT_IN_PROTOCOLS
from crystalcode.xtal import _help, _verbs
from crystalcode.xtal._parameters import Parameter


class Completions(Record):
    """The menu of what may follow one command."""

    flags: tuple[Flag, ...]
    words: Mapping[str, str] = {}  # Each with its meaning. Each leads to a menu of its own.
    takes_files: bool = False


def _with_choices(flag: Flag) -> Flag:
    """Adds the engine's lists, which the table of flags leaves out so that `--help` need not load them."""
    if flag.name.endswith("-provider"):
        return flag._replace(choices=tuple(dict.fromkeys(endpoint.provider for endpoint in built_in())))
    listed = {"--approval": tuple(APPROVAL_MODES), "--protocol": BUILT_IN_PROTOCOLS}
    spelled = tuple(flag.value.split("|")) if "|" in flag.value else ()
    return flag._replace(choices=listed.get(flag.name) or flag.choices or spelled)


def _flag_of(parameter: Parameter) -> Flag:
    value: str = "file" if parameter.kind == "path" else parameter.kind
    if parameter is _help.HOME:
        value = "dir"
    return Flag(_help.flag(parameter), value, parameter.summary, choices=parameter.choices)


def _branch(path: str, form: str, own: tuple[Flag, ...]) -> dict[str, Completions]:
    """The menus of a command. In its usage `form`, `(list | show <name>)` offers list and show."""
    own = (*own, flags.HELP)
    choices = re.findall(r"[(|] ?([a-z-]+)([^|)]*)", form)
    return {
        path: Completions(own, {word: "" for word, _ in choices}, "FILE" in form),
        **{
            f"{path} {word}": Completions(own, takes_files="DIR" in rest or "<file>" in rest)
            for word, rest in choices
        },
    }


def menus() -> dict[str, Completions]:
    """Every menu, by the words that lead there, such as `crystal xtal info`."""
    found: dict[str, Completions] = {}
    for name, usage in flags.COMMANDS.items():
        found |= _branch(f"crystal {name}".strip(), usage.operands, tuple(map(_with_choices, usage.flags)))
    verbs = {}
    for name, verb in _verbs.VERBS.items():
        verbs[name] = verb.summary
        form = "FILE" if _help.takes_file(verb) else ""
        found |= _branch(f"crystal xtal {name}", form, tuple(map(_flag_of, _help.options(verb))))
    for name, (form, summary) in _help.COMMANDS.items():
        verbs[name] = summary
        own = tuple(_flag_of(each) for each in (_help.LIMITS, _help.HOME) if _help.flag(each) in form)
        found |= _branch(f"crystal xtal {name}", form, own)
    commands = {name: usage.summary for name, usage in flags.COMMANDS.items() if name}
    for path, words in (("crystal", commands), ("crystal xtal", verbs)):
        found[path] = found[path]._replace(words=words)
    return found
