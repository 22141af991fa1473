"""What a front end can learn of the requests to models, beyond the events. It is told only if it asks."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.base.record import Record
from crystalcode.conversation import Usage
from crystalcode.providers.target import Request


class Sent(Record):
    """An agent is about to ask its model. The items go on growing, so they must be read at once."""

    session_id: str  # A child has its own.
    model: str
    effort: str | None
    request: Request


class Spent(Record):
    """A reply has come."""

    session_id: str
    model: str
    usage: Usage | None
    cost: float | None  # In dollars; None without prices or a count.
    purpose: str = ""  # Of a request beside the conversation, such as "review" or "summary".
    text: str = ""  # What such a request got.


Watcher = Callable[[Sent | Spent], None]
