"""Skills and command files, as slash commands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel
from crystalcode.engine.contract.commands import Call, Command, Submit, find
from crystalcode.engine.contract.front_end import Invocation
from crystalcode.engine.library.library import Library

_SUMMARY_CHARACTERS, _HINT_CHARACTERS = 80, 40


def _start(name: str, verb: str, call: Call[object]) -> Submit:
    return Submit(Invocation.of(" ".join([name, *call.words]).strip(), " ".join([f"/{verb}", *call.words])))


def commands(library: Library, others: Sequence[Command]) -> Iterator[Command]:
    """A command for each file. One whose name is taken becomes `/project:name` or `/user:name`."""
    taken = {name for command in others for name in command.names}
    files = {name: file for name, file in library.commands.items() if file.is_for_user}
    ends = Counter(name.rpartition(":")[2] for name in files)
    for name, file in files.items():
        verb = f"{'project' if file.is_project else 'user'}:{name}" if name in taken else name
        end = name.rpartition(":")[2]
        names = (verb, end) if end != name and ends[end] == 1 and end not in taken else (verb,)
        hint, about = one_line(file.hint, _HINT_CHARACTERS), one_line(file.description, _SUMMARY_CHARACTERS)
        yield Command(names, hint, about, partial(_start, name, verb), raw=True, is_file=True)


def invocation(every: Sequence[Command], line: str) -> Invocation:
    """What to submit for a line in a run, which has no other commands. Raises UserError."""
    files = [command for command in every if command.is_file]
    if not any(line.split()[0][1:].lower() in command.names for command in files):
        raise UserError(
            "Slash commands work only in a conversation, unless they are skills or command files, and no "
            "file has that name. Use a flag (crystal run --help)."
        )
    command, words = find(files, line)
    started = command.run(Call(None, None, words, Cancel()))
    assert isinstance(started, Submit) and isinstance(started.text, Invocation)
    return started.text
