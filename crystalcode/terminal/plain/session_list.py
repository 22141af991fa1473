"""Choosing a saved session, line by line."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel
from crystalcode.engine.contract.saved_sessions import Summary, matching, shown
from crystalcode.terminal.plain.console import Console

_PAGE = 10
_TITLE_CHARACTERS, _SAID_CHARACTERS = 40, 64


def pick(console: Console, sessions: Sequence[Summary], here: str, cancel: Cancel) -> Summary | None:
    """A number chooses, `m` and `s` list more, and any other text is a new filter."""
    query, with_scripted, start = "", False, 0
    console.line("Resume a session")
    while True:
        found = shown(matching(sessions, query, here), with_scripted)
        for number, session in enumerate(found.sessions[start : start + _PAGE], start + 1):
            folder = "" if session.workspace == here else f"  {session.workspace}"
            title = one_line(session.title or session.id, _TITLE_CHARACTERS)
            console.line(f"  {number}. {title} - {session.details}{folder}")
            for who, said in session.exchange:
                console.line(f"       {who}: {one_line(said, _SAID_CHARACTERS)}")
        if not found.sessions:
            console.line("Nothing matches.")
        if found.hidden:
            console.line(f"{found.hidden_text}; s shows all.")
        has_more = start + _PAGE < len(found.sessions)
        prompt = f"Type a number, or words to filter{', or m for more' * has_more}; nothing goes back: "
        if not (typed := (console.read(prompt, cancel) or "").strip().lower()):
            return None
        if chosen := [each for number, each in enumerate(found.sessions, 1) if str(number) == typed]:
            return chosen[0]
        start = start + _PAGE if typed == "m" and has_more else 0
        if typed == "s":
            with_scripted = not with_scripted
        elif typed != "m":
            query = typed
