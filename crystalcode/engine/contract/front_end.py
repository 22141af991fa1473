"""What a front end gives the controller."""

from __future__ import annotations

from collections.abc import Callable, Collection

from crystalcode.base.record import Record

# Sends the process's standard streams to a listener, and returns what empties the pipe behind them.
Divert = Callable[[Callable[[str], None]], Callable[[], None]]


class Reserved(Record):
    """The names that plugins may not take."""

    verbs: Collection[str] = ()
    status_fields: Collection[str] = ()
    placeholders: Collection[str] = ()
