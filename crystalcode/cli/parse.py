"""From argv to a command and its flags' values. docopt parses them.

The checks here name the word at fault, where docopt would answer with the usage alone.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.cli import flags

_QUOTED_CHARACTERS = 60  # Of the word at fault.
# What each takes: in words, and as the fewest and the most operands.
_SESSION_ACTIONS = {
    "list": ("only flags", 0, 0),
    "search": ("the words to look for", 1, sys.maxsize),
    "show": ("one id", 1, 1),
    "export": ("an id, and perhaps a file", 1, 2),
    "delete": ("one id or more", 1, sys.maxsize),
}
_MCP_ACTIONS = {
    "list": ("only flags", 0, 0),
    **dict.fromkeys(("show", "enable", "disable", "remove", "login", "logout"), ("one name", 1, 1)),
    "add": ("a name, and then -- and a command, or an address", 1, sys.maxsize),
    "add-json": ("a name and an entry in JSON", 2, 2),
}


class Parsed(Record):
    command: str
    values: dict[str, Any]  # Only what was given.


def parse(argv: list[str]) -> Parsed:
    if argv == ["--version"]:
        return Parsed("version", {})
    if argv[0] == "xtal":  # Its flags are its verbs' parameters, which only it knows.
        return Parsed("xtal", {"<words>": argv[1:]})
    words, named, operands = _sort_words(argv)
    bare = operands[: len(operands) - len(words[words.index("--") + 1 :])] if "--" in words else operands
    command = bare[0] if bare and bare[0] in flags.COMMANDS else ""
    if command == "xtal":
        raise UserError(f"Put xtal first, and its flags after the verb. {_see_help(command)}")
    if flags.HELP.name in named:
        return Parsed(command, {flags.HELP.name: True})
    if command == "mcp":
        _check_mcp_flags(operands[1] if operands[1:] else "", named)
    _check_flags(command, named)
    if bare and not command:
        _check_first_word(bare[0], is_alone=len(operands) == 1)
    _check_operands(command, operands[1:] if command else operands)
    from docopt import DocoptExit, docopt

    try:
        values = docopt(flags.grammar(command, named), words, default_help=False)
    except DocoptExit as error:
        complaint, _, _ = str(error).partition("\n")  # The usage follows it.
        raise UserError(f"{complaint}. {_see_help(command)}") from None
    return Parsed(command, {name: value for name, value in values.items() if value not in (None, False, [])})


def _sort_words(argv: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The words for docopt, the flags named, and the operands. docopt has no optional values."""
    every = [flags.HELP, *(flag for usage in flags.COMMANDS.values() for flag in usage.flags)]
    known = {spelling: flag for flag in every for spelling in (flag.name, flag.short)}
    words: list[str] = []
    named: list[str] = []
    operands: list[str] = []
    rest = list(argv)
    while rest:
        word = rest.pop(0)
        if word == "--":
            return [*words, word, *rest], named, operands + rest
        if word == "-" or not word.startswith("-"):
            operands.append(word)
            words.append(word)
            continue
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        flag = known.get(name)
        named.append(flag.name if flag else word.partition("=")[0])
        if flag and flag.value and word == name:
            has_value = bool(rest) and not (rest[0].startswith("--") or rest[0] in known)
            if not has_value and flag.name not in ("--resume", "--debug"):
                raise UserError(f"{flag.name} needs a value: {flags.spelling(flag)}")
            word = f"{flag.name}={rest.pop(0) if has_value else ''}"
        words.append(word)
    return words, named, operands


def _check_flags(command: str, named: list[str]) -> None:
    """Refuses unknown and repeated flags. docopt would take an abbreviation, which may turn ambiguous."""
    allowed = {flag.name: flag for flag in flags.COMMANDS[command].flags}
    for name in named:
        if name not in allowed:
            hint = (
                " Put -- before a task that starts with a dash." if " " in name else _closest(name, allowed)
            )
            word = name[:_QUOTED_CHARACTERS]
            raise UserError(f"{word} is not a flag of {_spelled(command)}.{hint} {_see_help(command)}")
        if named.count(name) > 1 and not allowed[name].repeats:
            raise UserError(f"{name} is given twice. Give it once.")


def _check_mcp_flags(action: str, named: list[str]) -> None:
    own, adding = ([flag.name for flag in each] for each in (flags.COMMANDS["mcp"].flags, flags.MCP_ADDING))
    for name in named:
        if action == "add" and name not in own:
            raise UserError(
                f"{name[:_QUOTED_CHARACTERS]} is not a flag of crystal mcp add.{_closest(name, own)} "
                "If it is the server's, put -- before its command: crystal mcp add NAME -- COMMAND..."
            )
        if name in adding and action != "add":
            raise UserError(f"{name} is only for crystal mcp add.")
        if name == "--scope" and action not in ("add", "add-json", "remove"):
            raise UserError("--scope is only for crystal mcp add and remove. Use --source.")


def _check_first_word(word: str, is_alone: bool) -> None:
    """Refuses what was more likely meant as a command, a flag or a folder than as a message."""
    if word == "server":
        raise UserError(f"Only the .NET product has crystal {word}. For scripts, see crystal run --help.")
    if not re.fullmatch(r"[\w./~-]+", word):
        return
    if f"--{word}" in (flag.name for flag in (flags.HELP, *flags.COMMANDS[""].flags)):
        hint = f" Did you mean --{word}?"
    elif os.path.isdir(word):
        hint = f" To work in that folder, use --workspace {word}." * is_alone
    else:
        hint = "" if word.startswith("/") else _closest(word.lower(), flags.COMMANDS)
    if hint or word == "-":
        way = (
            f"To send it as a message: crystal -- {word}"
            if is_alone
            else 'Put a message in quotes: crystal "fix the build"'
        )
        raise UserError(f"crystal has no command '{word}'.{hint} {way}")


def _check_operands(command: str, operands: list[str]) -> None:
    if command == "run" and operands[1:] not in ([], ["-"]):
        raise UserError('The task must be one argument. Put it in quotes: crystal run "fix the test"')
    form = flags.COMMANDS[command].operands
    if form == flags.MANAGING:
        if operands != ["list"] and not (len(operands) == 2 and operands[0] in ("show", "enable", "disable")):
            raise UserError(f"{_spelled(command)} takes {flags.MANAGING}.")
    elif form == flags.SESSIONS:
        advice = " To look for words: crystal sessions search WORDS."
        _check_action(command, operands or ["list"], _SESSION_ACTIONS, advice)
    elif form == flags.MCP:
        if not operands:
            raise UserError(f"{_spelled(command)} takes {form}.")
        _check_action(command, operands, _MCP_ACTIONS, f" It takes {', '.join(_MCP_ACTIONS)}.")
    elif form == flags.SHELLS:
        if len(operands) != 1 or operands[0] not in form.strip("()").split(" | "):
            raise UserError(f"Name one shell: {_spelled(command)} {form}.")
    elif form.lstrip("[").startswith("<"):  # One operand, optional in brackets.
        if operands[1:] or not (operands or form.startswith("[")):
            raise UserError(f"Use {_spelled(command)} {form}. {_see_help(command)}")
    elif form == flags.MESSAGE:
        if operands[1:]:
            raise UserError(
                f'The message must be one argument. Put it in quotes: {_spelled(command)} "fix the build"'
            )
    elif command != "run" and operands:
        hint = _closest(operands[0], flags.COMMANDS) or ' For a task, use: crystal run "the task".'
        word = operands[0][:_QUOTED_CHARACTERS]
        raise UserError(f"{_spelled(command)} does not take '{word}'.{hint} {_see_help(command)}")


def _check_action(
    command: str, operands: list[str], actions: dict[str, tuple[str, int, int]], advice: str
) -> None:
    action, *rest = operands
    if action not in actions:
        word, hint = action[:_QUOTED_CHARACTERS], _closest(action, actions) or advice
        raise UserError(f"{_spelled(command)} does not take '{word}'.{hint} {_see_help(command)}")
    takes, fewest, most = actions[action]
    if not fewest <= len(rest) <= most:
        raise UserError(f"{_spelled(command)} {action} takes {takes}. {_see_help(command)}")


def _closest(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word[:_QUOTED_CHARACTERS], list(choices), n=1, cutoff=0.65)
    return f" Did you mean {close[0]}?" if close else ""


def _spelled(command: str) -> str:
    return f"crystal {command}".strip()


def _see_help(command: str) -> str:
    return f"See {_spelled(command)} --help."
