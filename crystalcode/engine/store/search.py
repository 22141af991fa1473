"""Finds words in what was said in saved sessions.

Most of a log is tool results, so only its message lines are looked at, and only those that can match
are decoded.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise

from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.base.wording import printable
from crystalcode.conversation import Item, Message
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.saved_sessions import Summary
from crystalcode.engine.store import header, records, said
from crystalcode.engine.store.log_reader import MESSAGE, RETRACT, LogReader

_KINDS = (MESSAGE, RETRACT)
_ASCII = bytes(range(128))
_ESCAPED = re.compile(rb"\\u(?!00[0-7])")  # A character beyond ASCII, as other programs write it.
_BEFORE_CHARACTERS, _SNIPPET_CHARACTERS = 40, 140


class SessionMatch(Record):
    role: str  # That of the message, or "title".
    text: str  # The whole of it.

    def snippet(self, words: Sequence[str]) -> str:
        """One line of the text, around the first of the words that it holds."""
        text = " ".join(printable(unicodedata.normalize("NFC", self.text)).split())
        folded = text.casefold()
        at = found = next(
            (folded.find(word) for word in _folded(" ".join(words)).split() if word in folded), 0
        )
        while (excess := len(text[:at].casefold()) - found) > 0:  # Folding makes up to three letters of one.
            at -= max(1, excess // 3)
        start = max(0, min(at - _BEFORE_CHARACTERS, len(text) - _SNIPPET_CHARACTERS))
        start = text.find(" ", start, at) + 1 or start if start else 0
        end = start + _SNIPPET_CHARACTERS
        return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


class _Word:
    def __init__(self, folded: str) -> None:
        self.folded = folded
        # JSON never escapes these characters. A double s may be written as one letter.
        self._ascii = [part.encode() for part in re.split(r"[^a-z0-9_]|s{2,}", folded) if part]
        self._others = re.findall(r"[^\x00-\x7f]+", folded)
        self._parts = {part for part in unicodedata.normalize("NFD", folded) if not part.isascii()}

    def may_be_in(self, lowered: bytes) -> bool:
        """Judges JSON text whose ASCII letters are in lower case, without parsing it."""
        if not all(map(lowered.__contains__, self._ascii)):
            return False
        if not self._others:
            return True
        foreign = lowered.translate(None, _ASCII).decode("utf-8", "replace")  # In most text there is little.
        if self._parts <= set(unicodedata.normalize("NFD", foreign.casefold())):
            folded = _folded(lowered.decode("utf-8", "replace"))
            if all(map(folded.__contains__, self._others)):
                return True
        return b"\\u" in lowered and _ESCAPED.search(lowered) is not None


def search(
    home: Home, sessions: Iterable[Summary], words: Sequence[str], note: Callable[[str], object]
) -> Iterator[tuple[Summary, SessionMatch]]:
    """The sessions in whose title and messages every word occurs, in any letter case."""
    wanted = [_Word(word) for word in dict.fromkeys(_folded(" ".join(words)).split())]
    folder = home.path("sessions", "")
    for session in sessions:
        title = _folded(session.title)
        needed = [word for word in wanted if word.folded not in title]
        try:
            try:
                match = _in_log(f"{folder}{session.id}.jsonl", needed, wanted, session.title)
            except FileNotFoundError:
                match = _best(_in_original(f"{folder}{session.id}.json"), needed, wanted, session.title)
        except (OSError, UserError) as error:
            note(f"Did not search {session.id}: {reason(error) if isinstance(error, OSError) else error}")
            continue
        if match:
            yield session, match


def _best(
    items: Iterable[Item | None], needed: list[_Word], wanted: list[_Word], title: str
) -> SessionMatch | None:
    """The first message with the most words, if each of those `needed` is in some message."""
    missing, best, most = {word.folded for word in needed}, None, 0
    for item in items:
        if isinstance(item, Message) and (text := said.text_of(item)):
            folded = _folded(text)
            held = [word.folded for word in wanted if word.folded in folded]
            missing.difference_update(held)
            if len(held) > most:
                best, most = SessionMatch(item.role, text), len(held)
            if most == len(wanted):
                break
    return None if missing else best or SessionMatch("title", title)


def _in_log(path: str, needed: list[_Word], wanted: list[_Word], title: str) -> SessionMatch | None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        log, missing = LogReader(descriptor), needed
        for lines in _message_lines(log):
            lowered = b"".join(lines).lower()
            if not (missing := [word for word in missing if not word.may_be_in(lowered)]):
                break
        return None if missing else _best(_candidates(log, wanted), needed, wanted, title)
    finally:
        os.close(descriptor)


def _message_lines(log: LogReader) -> Iterator[list[bytes]]:
    """The lines of messages and of their retractions, a block's worth at a time."""
    blocks = log.blocks(0, log.size, lambda line: line.startswith(_KINDS))
    return (header.lines(block, _KINDS) for _, block in blocks)


def _candidates(log: LogReader, wanted: list[_Word]) -> Iterator[Item | None]:
    for line, following in pairwise(chain(chain.from_iterable(_message_lines(log)), [b""])):
        lowered = line.lower()
        for word in wanted:
            if word.may_be_in(lowered) and not following.startswith(RETRACT):
                with suppress(ValueError):
                    yield records.to_item(header.fields(line))
                break


def _in_original(path: str) -> list[Item]:
    from crystalcode.engine.store import copies

    return copies.original_items(copies.read_original(path))
