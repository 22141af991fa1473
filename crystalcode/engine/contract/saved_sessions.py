"""What a list shows of a saved session, and which sessions it shows."""

from __future__ import annotations

import time
from collections.abc import Sequence

from crystalcode.base.record import Record
from crystalcode.base.wording import counted, one_line

_AGES = ((365 * 86_400, "y"), (30 * 86_400, "mo"), (86_400, "d"), (3600, "h"), (60, "m"))
_NAME_CHARACTERS = 28  # Of a branch or a model, where they share a row.


class Summary(Record):
    """A fact that the session's file does not hold is empty."""

    updated: float
    id: str
    workspace: str
    title: str  # The name that the user gave it, or else its first words.
    branch: str = ""
    model: str = ""
    repository: str = ""  # See `repository.identity`.
    scripted: bool = False  # No person has taken part in it.
    asked: str = ""  # The start of the user's last message,
    answered: str = ""  # and that of the last reply to it.

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.updated))

    @property
    def age(self) -> str:
        seconds = time.time() - self.updated
        return next((f"{seconds // size:.0f}{unit} ago" for size, unit in _AGES if seconds >= size), "now")

    @property
    def details(self) -> str:
        """What follows the title in a row."""
        names = (one_line(name, _NAME_CHARACTERS) for name in (self.branch, self.model) if name)
        return "  ".join([f"{self.age:7}", *names, *["scripted"] * self.scripted]).rstrip()

    @property
    def exchange(self) -> list[tuple[str, str]]:
        """The last message and its reply, each with who said it."""
        return [(who, text) for who, text in (("You", self.asked), ("Agent", self.answered)) if text]


class Shown(Record):
    sessions: Sequence[Summary]
    hidden: int  # How many scripted runs are left out.

    @property
    def hidden_text(self) -> str:
        return f"{counted(self.hidden, 'scripted run')} hidden"


def shown(sessions: Sequence[Summary], with_scripted: bool) -> Shown:
    """Leaves scripted runs out, unless they are asked for or there is nothing else."""
    own = sessions if with_scripted else [each for each in sessions if not each.scripted] or sessions
    return Shown(own, len(sessions) - len(own))


def matching(sessions: Sequence[Summary], query: str, here: str) -> Sequence[Summary]:
    """Those that hold every word in what a picker shows of them. It shows no folder for those of `here`."""
    words = query.casefold().split()

    def matches(each: Summary) -> bool:
        folder = "" if each.workspace == here else each.workspace
        text = f"{each.title} {each.branch} {each.model} {each.asked} {each.answered} {folder}".casefold()
        return all(word in text or each.id.startswith(word) for word in words)

    return [*filter(matches, sessions)] if words else sessions
