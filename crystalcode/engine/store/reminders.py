"""What the engine itself tells a model, as when its reply was of no use. It is a marked user message."""

from __future__ import annotations

from crystalcode.conversation import Item, Message

_LEAD = "[From Crystal Code, not from the user] "
CUT_OFF = (
    "Your reply reached the output limit and was cut off, so no tool call in it ran. Send less at a time: "
    "think briefly, write a large file in parts, and make few calls in one reply."
)
EMPTY = "Your reply was empty. Go on with the task, or say what you did and what is left."
WRITTEN_CALL = (
    "Your reply holds a tool call written as text, so nothing ran. If you meant to make it, make it now as a "
    "real tool call. If you were only showing or quoting it, do not make it, and give your final answer."
)


def message(text: str) -> Message:
    return Message("user", _LEAD + text)


def text_in(item: Item, lead: str = _LEAD) -> str | None:
    """What a marked user message says after its lead, or None for any other item."""
    if isinstance(item, Message) and item.role == "user" and item.text.startswith(lead):
        return item.text.removeprefix(lead)
    return None
