"""Tells what the user and the model said from the other messages of a conversation."""

from __future__ import annotations

from crystalcode.conversation import Item, Message, unmarked
from crystalcode.engine.store import own_commands, reminders, undo_notices


def text_of(item: Item | None) -> str:
    """A message's own words, or the command that the user ran. Empty for any other item."""
    if not isinstance(item, Message) or reminders.text_in(item) or undo_notices.report_in(item):
        return ""
    command = own_commands.command_in(item)
    return unmarked(item.text if command is None else f"!{command}").strip()
