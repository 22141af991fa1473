"""One pass of compaction: drop old results, and if that is not enough, summarize all but a tail."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from crystalcode.base import wording
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import SUMMARY_HEADING, Cancel, Item, Message, ToolResult
from crystalcode.engine.compaction import cuts, essentials, summary
from crystalcode.engine.compaction.summary import Compactable
from crystalcode.engine.contract.events import Compacted, Compacting
from crystalcode.engine.store import model_context
from crystalcode.providers.errors import ProviderError

_REQUEST_HEADING = "\n\n### The request being worked on, as the user wrote it\n"
_MIN_TAIL_TOKENS, _MAX_TAIL_TOKENS = 2000, 32_000
# Why it runs: past the ceiling; refused by the provider, whose count beats ours; /compact; /compact full.
Cause = Literal["ceiling", "refused", "manual", "full"]


class Compaction(Record):
    items: list[Item]
    summary: Message | None = None  # None if dropping or cutting results was enough.


def compact(agent: Compactable, cause: Cause, cancel: Cancel, request: str = "", wish: str = "") -> None:
    """Compacts the context, keeping the running turn's `request`. On a UserError, nothing has changed.

    `wish` is what the user wants the summary to keep.
    """
    manual, before, text = cause in ("manual", "full"), agent.thread.context_tokens(), ""
    request = request and f"{request}\n\n{agent.thread.command_text}".removesuffix("\n\n")
    agent.emit(Compacting(manual))
    try:
        made = planned(agent, agent.thread.items, cause, cancel, request, wish)
        agent.thread.replace(*made)
        text = text_of(made.summary)
    finally:
        agent.emit(Compacted(manual, before, agent.thread.context_tokens(), text))


def text_of(item: Item | None) -> str:
    """What the summarizer wrote; empty for any other item."""
    whole = item.text if isinstance(item, Message) and item.role == "summary" else ""
    written = whole.removeprefix(SUMMARY_HEADING)
    return written.partition(essentials.HEADING)[0].partition(_REQUEST_HEADING)[0].strip()


def planned(
    agent: Compactable, items: Sequence[Item], cause: Cause, cancel: Cancel, request: str, wish: str = ""
) -> Compaction:
    """The smaller context, which is not yet the session's. Raises UserError."""
    limits, manual = agent.model.limits, cause in ("manual", "full")
    slim = cuts.pruned(items, agent.known_tools, turns=2, protected_tokens=40_000, least_tokens=20_000)
    if slim and cause == "ceiling":
        freed = model_context.size(items) - model_context.size(slim)
        if agent.thread.context_tokens() - freed <= limits.ceiling:
            return Compaction(model_context.unbound(slim))
    items = slim or items
    start, earlier = _tail_start(agent, items, cause), text_of(items[0])
    older, tail = items[1 if earlier else 0 : start], list(items[start:])
    if not manual and (fitted := cuts.fitted(tail, agent.model.tail_tokens())) != tail:
        tail = fitted
        if model_context.size(older) < min(_MIN_TAIL_TOKENS, agent.model.tail_tokens() // 4):
            return Compaction(model_context.unbound([*items[:start], *tail]))
    if not older:
        raise UserError("Nothing earlier to compact.")
    try:
        text = summary.write(agent, older, earlier, cancel, wish)
    except ProviderError as error:
        raise UserError(f"Compaction failed, so the conversation is as it was. {error.message}") from None
    # A paraphrase of the task drifts a little at every pass.
    pinned = request and not any(map(model_context.is_user, tail))
    asked = _REQUEST_HEADING + wording.abridged(request, limits.ceiling // 3) if pinned else ""
    kept = essentials.of(agent, items[:start], tail)
    # A summarizer that has seen the heading may write it too.
    text = text.replace(essentials.HEADING, "\n\n")
    message = Message("summary", f"{SUMMARY_HEADING}\n{text}{kept}{asked}")
    if not manual and model_context.size([message, *tail]) >= model_context.size(items):
        raise UserError("Compaction gained nothing: the summary is as long as what it would replace.")
    return Compaction([message, *model_context.unbound(tail)], message)


def _tail_start(agent: Compactable, items: Sequence[Item], cause: Cause) -> int:
    limits, free = agent.model.limits, agent.model.tail_tokens()
    budget = min(max((limits.window - limits.reserve) // 4, _MIN_TAIL_TOKENS), _MAX_TAIL_TOKENS)
    if cause == "full":
        return len(items)
    if cause == "refused":
        lessons = agent.model.lessons
        known_to_fit = limits.window if lessons.is_window_stated else lessons.largest_accepted
        budget = min(budget, model_context.size(items) // 4, max(_MIN_TAIL_TOKENS, known_to_fit // 4))
    start = cuts.tail_start(items, min(budget, free), budget if cause == "refused" else free)
    latest = max((index for index, item in enumerate(items) if model_context.is_user(item)), default=0)
    if cause == "manual":
        return latest if start <= 1 or model_context.size(items) <= budget else max(start, latest)
    unseen = model_context.latest_round(items)
    if latest < unseen and any(isinstance(item, ToolResult) for item in items[unseen:]):
        return min(start, unseen)  # The model sees results before anything summarizes them.
    return min(start, latest) if latest == len(items) - 1 else start
