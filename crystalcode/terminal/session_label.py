"""A session's name and state, in the words of the window's title and of `crystal attach`."""

from __future__ import annotations

from crystalcode.base.wording import one_line
from display.paint import text

_NAME_CHARACTERS = 50


def name(title: str) -> str:
    return one_line(text.flat(title), _NAME_CHARACTERS)


def state(activity: str, name: str) -> str:
    """Words the activity. Only a session that has been asked something, and so has a name, can be done."""
    return "done" if activity == "idle" and name else activity
