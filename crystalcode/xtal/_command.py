"""`crystal xtal`. It has its own parser, because its flags are the parameters of whichever verb is named."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from crystalcode.base import values
from crystalcode.xtal import (
    _capabilities,
    _files,
    _help,
    _overwriting,
    _parameters,
    _script,
    _text,
    _verbs,
    _wire,
)
from crystalcode.xtal._errors import XtalError, within_memory
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._parameters import Json, Parameter
from crystalcode.xtal._session import Session

WRONG_USAGE, FAILED, NO_EXTRA = 1, 2, 3
FindHome = Callable[[str | None], str]  # From --home, if given, to the data directory.


def _misused(name: str, problem: str) -> XtalError:
    return XtalError("invalid_argument", f"{problem} See crystal xtal {name} --help.")


_SWITCHES = ("true", "false", "on", "off")


def _value(parameter: Parameter, text: str) -> object:
    """A flag's text as the parameter's kind. What does not parse stays text, for the check to name."""
    with suppress(ValueError):
        if parameter.kind in ("triple", "indices"):
            return [int(part) for part in re.split(r"\s*[,x\s]\s*", text.strip("[] "))]
        if parameter.kind == "names":
            return re.findall(r"[^,\s]+", text)
        if parameter.kind == "boolean":
            return values.switch(text)
        if parameter.kind in ("integer", "number"):
            return float(text) if parameter.kind == "number" else int(text)
    return text


def _parsed(name: str, words: Sequence[str], options: Sequence[Parameter]) -> tuple[list[str], Json]:
    known, rest = {_help.flag(each): each for each in options}, list(words)
    operands: list[str] = []
    given: Json = {}
    while rest:
        word = rest.pop(0)
        if word == "--":
            return operands + rest, given
        if word == "-" or not word.startswith("-"):
            operands.append(word)
            continue
        flag, equals, text = word.partition("=")
        if not (parameter := known.get(flag.replace("_", "-"))):
            raise _misused(name, f"{flag[:60]} is not a flag of {name}.{_parameters.closest(flag, known)}")
        if parameter.name in given:
            raise _misused(name, f"{flag} is given twice.")
        if not equals and parameter.kind == "boolean" and "".join(rest[:1]).lower() not in _SWITCHES:
            text = "true"
        elif not equals:
            if not rest or rest[0].startswith("--"):
                raise _misused(name, f"{flag} needs {_parameters.accepted(parameter)}.")
            text = rest.pop(0)
        while parameter.kind in ("triple", "indices") and rest and re.fullmatch(r"-?\d+", rest[0]):
            text += f" {rest.pop(0)}"
        given[parameter.name] = _parameters.checked(parameter, _value(parameter, text))
    return operands, given


def _expect(name: str, operands: Sequence[str], files: int) -> None:
    if len(operands) != files:
        raise _misused(name, f"{name} takes {'one FILE' if files else 'no FILE'}.")


def _standard_input(profile: str) -> bytes:
    with _files.reported("read", "standard input"):
        return _files.drain(_wire.stdin(), Limits(profile))


def _source(file: str, profile: str) -> Json:
    if file != "-":
        return {"path": file}
    if not (text := _text.decoded(_standard_input(profile))):
        raise XtalError("invalid_input", "Standard input is empty.")
    return {"text": text}


def _run_verb(name: str, words: Sequence[str]) -> Json:
    verb = _verbs.find(name)
    operands, given = _parsed(name, words, _help.options(verb))
    _expect(name, operands, _help.takes_file(verb))
    profile = given.pop("limits", "standard")
    session = Session(limits=profile)
    if not operands or name == "load":
        return session.run(name, given | _source(operands[0], profile) if operands else given)
    reading = {"format": given.pop("input_format", None)}
    writing = {"path": given.pop("output", None), "format": given.pop("output_format", None)}
    if writing["format"] and not writing["path"]:
        raise _misused(name, "--output-format needs --output.")
    _verbs.checked(verb, given)
    loaded = session.run("load", reading | _source(operands[0], profile))
    if writing["path"]:  # A refusal after a long optimisation would waste it.
        _overwriting.check_structure(_files.expanded(writing["path"]), Limits(profile))
    answer = session.run(name, given, origin="user")
    if writing["path"]:
        answer["saved"] = session.run("save", writing)
    if "warnings" in loaded:
        answer["warnings"] = list(dict.fromkeys(loaded["warnings"] + answer.get("warnings", [])))
    return answer


def _run_script(words: Sequence[str]) -> Json:
    operands, given = _parsed("script", words, [_help.LIMITS])
    _expect("script", operands, 1)
    profile = given.get("limits", "standard")
    data = _standard_input(profile) if operands == ["-"] else _files.read(operands[0], Limits(profile))
    return _script.run(data, profile)


def _serve(words: Sequence[str]) -> None:
    from crystalcode.xtal import _mcp

    _expect("mcp", _parsed("mcp", words, [])[0], 0)
    _mcp.serve(_wire.stdin(), _wire.claim_stdout())


def _set_up(name: str, words: Sequence[str], find_home: FindHome) -> str:
    """Runs skill, enable or disable, and gives the text to print."""
    from crystalcode.xtal import _install

    operands, given = _parsed(name, words, [] if name == "skill" else [_help.HOME])
    if name == "skill":
        action, *rest = operands or [""]
        if action not in ("show", "install") or rest[1:]:
            raise _misused("skill", "Use skill show [PAGE] or skill install [DIR].")
        if action == "show":
            return _install.page(rest[0] if rest else "SKILL.md").decode()
        return _install.install_skill(rest[0] if rest else "~/.agents/skills")
    _expect(name, operands, 0)
    home = find_home(given.get("home"))
    return _install.enable(home) if name == "enable" else _install.disable(home)


def _exit_code(error_code: str) -> int:
    return WRONG_USAGE if error_code in ("unknown_verb", "invalid_argument") else FAILED


def _print(text: str) -> None:
    if sys.stdout:  # None if the caller closed it.
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


def main(words: Sequence[str], find_home: FindHome) -> int:
    name, *rest = words or ["--help"]
    wants_help = {"-h", "--help"} & {name, *(rest[: rest.index("--")] if "--" in rest else rest)}
    lack = _capabilities.lack()
    if wants_help and (words or not lack):
        _print(_help.of(name) if name in _verbs.VERBS or name in _help.COMMANDS else _help.overview())
        _print(f"\n{lack}\n" if lack else "")
        return 0
    if lack and name not in ("capabilities", "disable") and (name, *rest[:1]) != ("skill", "show"):
        print(lack, file=sys.stderr)
        return NO_EXTRA
    if name in ("mcp", "skill", "enable", "disable"):
        try:
            if name == "mcp":
                _serve(rest)
            else:
                _print(_set_up(name, rest, find_home))
        except XtalError as error:
            print(error, file=sys.stderr)
            return _exit_code(error.code)
        return 0
    out = _wire.claim_stdout()
    try:
        with within_memory(name):
            answer = _run_script(rest) if name == "script" else _run_verb(name, rest)
            _wire.send(out, answer)
    except XtalError as error:
        _wire.send(out, answer := _wire.failure(error))
    return _exit_code(answer["code"]) if "code" in answer else 0
