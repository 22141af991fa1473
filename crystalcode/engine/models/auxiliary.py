"""Requests beside the conversation: a review, a summary, a description, a side question."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Delta, Item, Message, Reply
from crystalcode.engine.config.setting import SideSettings
from crystalcode.engine.models import ladder, selector
from crystalcode.engine.models.ladder import Trial
from crystalcode.engine.models.selector import Choice, Selection, Tuning
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Request, Target

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session

_HOOKED = {"aside": "side", "summary": "compaction"}  # Never a review.


class AuxiliaryModel(Record):
    selection: Selection
    target: Target


def tuning_of(group: SideSettings, read: Callable[[Any], Any]) -> Tuning:
    members = (group.thinking, group.context, group.tier, group.speed)
    values: list[Any] = [read(member) if member else None for member in members]
    return Tuning(*values)


def select(session: Session, provider: str | None, name: str | None, what: str) -> Selection:
    """A side model that cannot be had is an error, never a reason to use another."""
    own = session.selection
    provider = provider or own.endpoint.provider
    if (provider, name) == (own.endpoint.provider, own.name):
        return own
    if (provider, name) not in session.selections:
        try:
            found = session.select(Choice(provider, name), lambda _: None)
        except UserError as error:
            raise UserError(f"The {what} cannot be used. {error}") from None
        listed = session.catalog.models(provider)
        if found.model.window is None and listed:
            raise UserError(
                f"The {what} {name} is not a model of {provider}. Choose from {', '.join(listed)}."
            )
        session.selections[provider, name] = found
    return session.selections[provider, name]


def chosen(session: Session, group: SideSettings, what: str) -> AuxiliaryModel | None:
    """None if it is switched off."""
    settings = session.settings
    if not (settings[group.enabled] if group.enabled else settings[group.model]):
        return None
    if not settings[group.model]:
        raise UserError(f"The {what} is on but has no model. Name one, or turn it off.")
    selection = select(session, settings[group.provider], settings[group.model], what)
    return AuxiliaryModel(
        selection, selector.target_of(selection, tuning_of(group, settings.__getitem__), settings)
    )


def configured(session: Session, group: SideSettings, what: str) -> AuxiliaryModel | None:
    """The same, but it refuses what the protocol cannot send."""
    if found := chosen(session, group, what):
        selector.new_client(found.target, session.registry.protocols).close()
    return found


def own(session: Session, thinking: bool = True) -> AuxiliaryModel:
    """Without `thinking`, at the lowest effort: thinking could use up a short reply's whole allowance."""
    quiet = session.selection.lowest_gear
    return AuxiliaryModel(
        session.selection, session.target if thinking else session.target._replace(thinking=quiet)
    )


def ask(
    session: Session,
    side: AuxiliaryModel,
    purpose: str,
    system: str,
    items: Sequence[Item],
    cancel: Cancel,
    emit: Callable[[Delta], None] = lambda delta: None,
) -> Reply:
    """With no tools, and not retried. Only its cost is counted. Raises ProviderError or Cancelled."""
    request = Request(system, (), items, session.image if side.selection.model.images else None)
    hooks = session.extensions.hooks if purpose in _HOOKED else None

    def attempt(trial: Trial) -> Reply:
        def send(request: Request) -> Reply:
            target = trial.lessons.applied(side.target)
            salvager = Salvager(target, request, emit)
            return salvager.finish(session.client_for(purpose, target).stream(request, salvager.feed, cancel))

        return hooks.exchange(session, _HOOKED[purpose], request, send, cancel) if hooks else send(request)

    first = Trial(session.lessons_of(side.target), items)
    reply, trial = ladder.climb(first, attempt, partial(ladder.of_settings, side.target))
    if trial.repairs:
        session.learn(side.target, session.lessons_of(side.target)._replace(changes=trial.lessons.changes))
        session.note(trial.account())
    if reply.usage and side.selection.model.prices:
        session.state.cost += side.selection.model.prices.of(reply.usage)
    return reply


def text_of(reply: Reply) -> str:
    return "".join(item.text for item in reply.items if isinstance(item, Message)).strip()
