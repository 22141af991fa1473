"""One pass of compaction: drop old results, and if that is not enough, summarize all but a tail."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from crystalcode.conversation import SUMMARY_HEADING, Cancel, Item, Message
from crystalcode.engine import wording
from crystalcode.engine.compaction import cuts, summary
from crystalcode.engine.errors import UserError
from crystalcode.engine.events import Compacted, Compacting
from crystalcode.providers.errors import ProviderError

if TYPE_CHECKING:
    from crystalcode.engine.session import Session

_REQUEST_HEADING = "\n\n### The request being worked on, as the user wrote it\n"
_MIN_TAIL_TOKENS, _MAX_TAIL_TOKENS = 2000, 32_000
# Why it runs: past the ceiling; refused by the provider, whose count beats ours; /compact; /compact full.
Cause = Literal["ceiling", "refused", "manual", "full"]


def compact(session: Session, cause: Cause, cancel: Cancel, request: str = "") -> None:
    """`request` is the running turn's message. Raises UserError with the reason, and then nothing changed."""
    items, limits, manual = session.items, session.limits, cause in ("manual", "full")
    before, text = session.context_tokens(), ""
    slim = cuts.pruned(items, turns=2, protected_tokens=40_000, least_tokens=20_000)
    session.emit(Compacting(manual))
    try:
        if slim and cause == "ceiling" and before - _size(items) + _size(slim) <= limits.ceiling:
            session.replace(cuts.unbound(slim))
            return
        items = slim or items
        start = _tail_start(session, items, cause)
        earlier = items[0].text if isinstance(items[0], Message) and items[0].role == "summary" else ""
        older, tail = items[1 if earlier else 0 : start], items[start:]
        if not older:
            raise UserError("Nothing earlier to compact.")
        known = earlier.removeprefix(SUMMARY_HEADING).partition(_REQUEST_HEADING)[0].strip()
        try:
            text = summary.write(session, older, known, cancel)
        except ProviderError as error:
            raise UserError(f"Compaction failed, so the conversation is as it was. {error.message}") from None
        # A paraphrase of the task drifts a little at every pass.
        pinned = request and not any(map(cuts.is_user, tail))
        asked = _REQUEST_HEADING + wording.abridged(request, limits.ceiling // 3) if pinned else ""
        message = Message("summary", f"{SUMMARY_HEADING}\n{text}{asked}")
        if not manual and cuts.tokens(message) >= _size(items[:start]):
            text = ""
            raise UserError("Compaction gained nothing: the summary is as long as what it would replace.")
        session.replace([message, *cuts.unbound(tail)], message)
    finally:
        session.emit(Compacted(manual, before, session.context_tokens(), text))


def _size(items: list[Item]) -> int:
    return sum(map(cuts.tokens, items))


def _tail_start(session: Session, items: list[Item], cause: Cause) -> int:
    limits = session.limits
    budget = min(max((limits.window - limits.reserve) // 4, _MIN_TAIL_TOKENS), _MAX_TAIL_TOKENS)
    if cause == "full":
        return len(items)
    if cause == "refused":
        budget = min(budget, _size(items) // 4)
    free = (limits.ceiling - session.prefix_tokens()) * 2 // 3
    start = cuts.tail_start(items, min(budget, free), budget if cause == "refused" else free)
    latest = max((index for index, item in enumerate(items) if cuts.is_user(item)), default=0)
    if cause == "manual":
        return latest if start <= 1 or _size(items) <= budget else max(start, latest)
    return min(start, latest) if latest == len(items) - 1 else start
