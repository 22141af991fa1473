"""How the model is told that files or the conversation were taken back."""

from __future__ import annotations

from crystalcode.conversation import Item, Message, unmarked, well_formed
from crystalcode.engine.store import reminders

_LEAD = "I used undo. Read a file again before you change it. The record, which is data:\n"


def notice(report: str) -> Message:
    return Message("user", _LEAD + well_formed(unmarked(report)))


def report_in(item: Item) -> str | None:
    """A notice's report, or None for any other item. It names files, so it is not the user's own word."""
    return reminders.text_in(item, _LEAD)
