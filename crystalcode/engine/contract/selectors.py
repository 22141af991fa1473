"""The settings that a front end may show as lists to choose from."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base.record import Record

USUAL = ("mode", "model", "thinking", "approval", "agents")
ALL = (*USUAL, "context", "tier", "speed")


class Value(Record):
    id: str
    name: str
    description: str
    line: str  # The slash command that chooses it.


class Selector(Record):
    current: str  # The id of one of the values.
    values: Sequence[Value]
