"""What a slash command is, and how a typed line finds one."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from crystalcode.engine.errors import UserError

if TYPE_CHECKING:
    from crystalcode.engine.operator import Dialogue
    from crystalcode.engine.session import Session

T = TypeVar("T")


class Table(NamedTuple):
    headers: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


class Call(NamedTuple):
    session: Session
    dialogue: Dialogue | None  # None where nobody can be asked.
    words: list[str]

    def word(self, read: Callable[[Any], T]) -> T:
        """The one argument."""
        try:
            return read(" ".join(self.words))
        except ValueError as error:
            raise UserError(f"The argument must be {error}.") from None


Output = str | Table | list[str | Table] | None


class Command(NamedTuple):
    """`run` raises UserError to fail. `complete` gives the choices that may follow the words so far."""

    names: tuple[str, ...]
    arguments: str
    summary: str
    run: Callable[[Call], Output]
    complete: Callable[[Session, list[str]], Sequence[str]] = lambda session, words: ()
    while_busy: bool = False  # It leaves the turn alone, so it may run during one.
    reports_when_bare: bool = False


def is_command(line: str) -> bool:
    """A message may well start with a path, such as /usr/bin/env."""
    return re.match(r"/[A-Za-z][\w-]*(\s|$)", line.lstrip()) is not None


def split(line: str) -> list[str]:
    """Double quotes hold a path with spaces together."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"?|(\S+)', line)]


def find(commands: Sequence[Command], line: str) -> tuple[Command, list[str]]:
    verb, *words = split(line.lstrip()[1:])
    for command in commands:
        if verb.lower() in command.names:
            return command, words
    raise UserError(f"/{verb}: unknown command. /help lists them.")


def help_table(commands: Sequence[Command]) -> Table:
    rows = [(f"/{command.names[0]} {command.arguments}".strip(), command.summary) for command in commands]
    return Table(("Command", "Effect"), sorted(rows))


def following(choices: Sequence[T], current: object) -> T:
    """The next in a cycle."""
    at = next((index for index, choice in enumerate(choices) if choice == current), -1)
    return choices[(at + 1) % len(choices)]


def first_word(*choices: str) -> Callable[[Session, list[str]], Sequence[str]]:
    return lambda session, words: () if words else choices
