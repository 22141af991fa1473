"""What a slash command is, and how a typed line finds one."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel

if TYPE_CHECKING:
    from crystalcode.engine.contract.operator import Dialogue, Menu

T = TypeVar("T")
S = TypeVar("S")


class Table(Record):
    headers: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


class Call(Generic[S]):
    """One use of a command. `session` is a `Session` for the engine's commands, a `Snapshot` for others."""

    def __init__(self, session: S, dialogue: Dialogue | None, words: list[str], cancel: Cancel) -> None:
        self.session = session
        self.dialogue = dialogue  # None where nobody can be asked.
        self.words = words
        self.cancel = cancel

    def with_words(self, words: list[str]) -> Call[S]:
        return Call(self.session, self.dialogue, words, self.cancel)

    def split(self) -> tuple[str, Call[S]]:
        """The first word in lower case, and the call with the rest."""
        return "".join(self.words[:1]).lower(), self.with_words(self.words[1:])

    def head(self, read: Callable[[Any], T]) -> T:
        """Reads the first argument with one of `base.values`."""
        return self.with_words(self.words[:1]).word(read)

    def switch(self, now: bool) -> bool:
        """Reads on or off. With no word, it turns the switch over."""
        return self.word(values.switch) if self.words else not now

    def word(self, read: Callable[[Any], T]) -> T:
        """Reads all the words as one argument."""
        try:
            return read(" ".join(self.words))
        except ValueError as error:
            raise UserError(f"The argument must be {error}.") from None


class Page(Record):
    """To be read by itself, not in the transcript."""

    title: str
    parts: list[str | Table]


class Submit(Record):
    """To be sent as the operator's message."""

    text: str
    is_review: bool = False  # Its turn has only the tools that read.


class Prefill(Record):
    """A message for the composer, unsent."""

    text: str
    report: str


class Attach(Record):
    """An image that goes with the next message."""

    marker: str


class Patch(str):
    """A unified diff."""


class Later(Record):
    """The slow report of a command that has already had its effect. Keys do not wait for it."""

    make: Callable[[], Output]


Output = str | Table | Page | Submit | Prefill | Attach | Later | list[str | Table] | None
SWITCH = ("on", "off")
ANY, BARE = ".*", ""  # The usual `busy_forms`.


class Command(Record):
    """A slash command. `run` raises UserError to fail; `complete` gives what may follow some words."""

    names: tuple[str, ...]
    arguments: str
    summary: str
    run: Callable[[Call[Any]], Output]
    complete: Callable[[Any, list[str]], Sequence[str]] = lambda session, words: ()
    busy_forms: str | None = None  # A pattern for the arguments with which it leaves a turn alone.
    slow: bool = False  # It reads whole files, so keys must not wait for it.
    replaces: bool = False  # It opens another conversation, so it stops a turn instead of being refused.
    raw: bool = False  # Its one word is all that follows the verb, with its quotes and spacing.
    menu: Callable[[Any, list[str]], Menu | None] | None = None  # A picker in place of those words' output.
    is_file: bool = False  # It is a skill or a command file, whose arguments only its hint explains.

    def words_in(self, text: str) -> list[str]:
        """Splits its arguments. If they name a path or a dir, it reads them as a dropped file is quoted."""
        if not re.search(r"\b(path|dir)\b", self.arguments):
            return split(text)
        from crystalcode.base import dropped_paths

        return dropped_paths.split(text)

    def runs_while_busy(self, words: list[str]) -> bool:
        pattern = self.busy_forms
        return pattern is not None and bool(re.fullmatch(pattern, " ".join(words), re.I | re.S))


def is_command(line: str, commands: Callable[[], Sequence[Command]] = tuple) -> bool:
    """Tells a command from a message that starts with a path: /usr/bin/env, or an existing /tmp."""
    if not (match := re.match(r"/(\w[\w.:-]*)(?:\s+(\S)|\s*$)", line.lstrip())):
        return False
    is_usual = re.fullmatch(r"[A-Za-z][\w-]*(:[\w-]+)*", match[1])
    is_about_a_path = not is_usual or (match[2] and os.path.lexists(f"/{match[1]}"))
    return not is_about_a_path or any(match[1].lower() in command.names for command in commands())


def split(line: str) -> list[str]:
    """Splits a line into words. Double quotes hold words together."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"?|(\S+)', line)]


def find(commands: Sequence[Command], line: str) -> tuple[Command, list[str]]:
    if "\0" in line:  # No path or setting can hold one.
        raise UserError("The command holds a NUL character. Type it again.")
    verb, *rest = line.lstrip()[1:].split(None, 1)
    for command in commands:
        if verb.lower() in command.names:
            return command, rest if command.raw else command.words_in("".join(rest))
    from difflib import get_close_matches

    close = get_close_matches(verb.lower(), [name for command in commands for name in command.names], 1, 0.7)
    advice = f"Is /{close[0]} meant?" if close else "/help lists them. If it is a path, put it in quotes."
    raise UserError(f"/{verb}: unknown command, so nothing was sent. {advice}")


def help_table(commands: Sequence[Command]) -> Table:
    rows = [(f"/{command.names[0]} {command.arguments}".strip(), command.summary) for command in commands]
    return Table(("Command", "Effect"), sorted(rows))


def following(choices: Sequence[T], current: object) -> T:
    """The next in a cycle."""
    at = next((index for index, choice in enumerate(choices) if choice == current), -1)
    return choices[(at + 1) % len(choices)]


def tree(choices: Any) -> Callable[[Any, list[str]], Sequence[str]]:
    """Completion from words, or from a map of words to what follows each: words, a map or a function."""

    def complete(session: object, words: list[str]) -> Sequence[str]:
        node = choices
        while words and isinstance(node, dict):
            node, words = node.get(words[0].lower(), ()), words[1:]
        if callable(node):
            return list(node(session, words))
        return [] if words else list(node)

    return complete


def one_word(choices: Callable[[Any], Iterable[str]]) -> Callable[[Any, list[str]], Sequence[str]]:
    """Completion of a single word, from those that a function of the session gives."""
    return lambda session, words: () if words else list(choices(session))


def parts_of(output: Output) -> list[str | Table]:
    if isinstance(output, Later):
        return parts_of(output.make())
    if isinstance(output, Page):
        return output.parts
    if isinstance(output, Prefill):
        return [output.report]
    if isinstance(output, list):
        return output
    return [] if not output or isinstance(output, Submit | Attach) else [output]
