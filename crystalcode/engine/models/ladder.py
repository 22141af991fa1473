"""The ladder: after a refusal, tries one repair after another until the server takes the request.

No rung is tried twice. A repair that leaves the server's complaint as it was explained nothing, and is
taken back before the next. Only a trial that was accepted is kept.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from crystalcode.base.record import Record
from crystalcode.base.wording import one_line
from crystalcode.conversation import Item, Message, Reply
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Target

if TYPE_CHECKING:
    from crystalcode.providers.amendments import Amendment


class Lessons(Record):
    """What one model's server has taught this session."""

    changes: Mapping[str, Any] = {}  # To the fields of its target.
    left_out: frozenset[str] = frozenset()  # Tools.
    window: int | None = None  # Its real one, where that is below the configured.
    is_window_stated: bool = False  # By the server; otherwise it is only known to be no larger.
    largest_accepted: int = 0  # Tokens.
    had_unexplained_overflow: bool = False  # One may have been a passing fault; a second sets the window.
    counts_oddly: bool = False  # It reports few tokens though it reads all.

    def applied(self, target: Target) -> Target:
        if not self.changes:
            return target
        limit = min(filter(None, (target.max_tokens, self.changes.get("max_tokens"))), default=None)
        return target._replace(**{**self.changes, "max_tokens": limit})


class Trial(Record):
    lessons: Lessons
    items: Sequence[Item]
    summary: Message | None = None  # If the items were compacted.
    repairs: tuple[str, ...] = ()  # In words.
    refusal: str = ""  # The first, which began the climb.

    def account(self) -> str:
        reason = one_line(self.refusal, 300)
        return f"The request was refused: {reason} It went through after {', and '.join(self.repairs)}."


class Rung(Record):
    words: str  # What it does, for the user. It also tells one rung from another.
    repair: Callable[[Trial], Trial | None]  # None if it turns out to change nothing.
    is_sure: bool = False  # It stays, even if the complaint does.


Rungs = Callable[[ProviderError, Trial], Iterator[Rung]]


def _complaint(error: ProviderError) -> str:
    """The message without the counts, places and request ids, which differ between attempts."""
    return re.sub(r"[\w-]*\d[\w-]*", "", error.message)


def climb(first: Trial, send: Callable[[Trial], Reply], rungs: Rungs) -> tuple[Reply, Trial]:
    """The reply, and the trial that got it. Raises the server's last refusal when no rung is left."""
    base = trial = first
    tried: set[str] = set()
    complaint, is_sure = "", False
    while True:
        try:
            return send(trial), trial
        except ProviderError as error:
            if is_sure or _complaint(error) != complaint:
                base, complaint = trial._replace(refusal=trial.refusal or error.message), _complaint(error)
            for rung in rungs(error, base):
                if rung.words not in tried:
                    tried.add(rung.words)
                    if repaired := rung.repair(base):
                        trial, is_sure = repaired._replace(repairs=(*base.repairs, rung.words)), rung.is_sure
                        break
            else:
                raise


def amending(amendment: Amendment) -> Rung:
    def repair(trial: Trial) -> Trial:
        changes = {**trial.lessons.changes, **amendment.changes}
        return trial._replace(lessons=trial.lessons._replace(changes=changes))

    return Rung(amendment.words, repair, amendment.is_sure)


def of_settings(target: Target, error: ProviderError, trial: Trial) -> Iterator[Rung]:
    """The rungs that change only how a request is sent, which suit one of any kind."""
    from crystalcode.providers.amendments import amendments

    return map(amending, amendments(trial.lessons.applied(target), error))
