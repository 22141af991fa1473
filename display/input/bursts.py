"""Gathers the keys of a paste that the terminal does not mark, so that they cost one edit for each read."""

from __future__ import annotations

from itertools import groupby

from display.input.events import Event, Key, Paste

_MIN_BURST_KEYS = 200  # More than a keyboard puts in one read, and less than a paste does.
_MIN_GUESSED_PASTE_KEYS = 4
_PAUSE_SECONDS = 0.1
_TYPED = {"ctrl+j": "\n", "tab": "\t"}
_PASTED = {**_TYPED, "enter": "\r"}


class Burst(Paste):
    """Text that came as keys. The next one may be more of the same."""


class GuessedPaste(Burst):
    """One that is to be taken for a paste, so that its Enters are line ends."""


class Bursts:
    def __init__(self) -> None:
        self._last = ""  # The last character of a long burst, if the last read ended in one.

    def gather(self, events: list[Event], guessing: bool, quiet_seconds: float) -> list[Event]:
        """The events of one read, which came `quiet_seconds` after the one before."""
        spelled, kind = (_PASTED, GuessedPaste) if guessing else (_TYPED, Burst)
        pieces = [spelled.get(event.name, event.name) if isinstance(event, Key) else "" for event in events]
        if quiet_seconds > _PAUSE_SECONDS:
            self._last = ""
        gathered: list[Event] = []
        end = 0
        for length, run in groupby(map(len, pieces)):
            start, end = end, end + len(list(run))
            text = "".join(pieces[start:end]) if length == 1 else ""
            is_long = len(text) >= _MIN_BURST_KEYS or bool(text and self._last)
            if is_long or (guessing and len(text) == len(events) >= _MIN_GUESSED_PASTE_KEYS):
                gathered.append(kind(text.removeprefix("\n") if self._last == "\r" else text))
            else:
                gathered += events[start:end]
            self._last = text[-1] if is_long else ""
        return gathered
