"""Requests beside the conversation: a review, a summary, a description, a side question."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Delta, Item, Message, Reply, Usage
from crystalcode.engine.config.setting import AuxiliarySettings
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Emit
from crystalcode.engine.models import ladder, retry, selector
from crystalcode.engine.models.clients import ActiveModel
from crystalcode.engine.models.ladder import Trial
from crystalcode.engine.models.selector import Choice, Selection, Tuning
from crystalcode.engine.store import model_context
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Request, Target

_HOOKED = {"aside": "side", "summary": "compaction"}  # Never a review.


class AuxiliaryModel(Record):
    selection: Selection
    target: Target


def tuning_of(group: AuxiliarySettings, read: Callable[[Any], Any]) -> Tuning:
    members = (group.thinking, group.context, group.tier, group.speed)
    values: list[Any] = [read(member) if member else None for member in members]
    return Tuning(*values)


def select(model: ActiveModel, provider: str | None, name: str | None, what: str) -> Selection:
    """Finds an auxiliary model. One that cannot be had is an error, never a reason to use another."""
    own = model.selection
    provider = provider or own.endpoint.provider
    if (provider, name) == (own.endpoint.provider, own.name):
        return own
    if (provider, name) not in model.shared.selections:
        try:
            found = model.shared.select(Choice(provider, name), lambda _: None)
            model.shared.require_prices(found)
        except UserError as error:
            raise UserError(f"The {what} cannot be used. {error}") from None
        listed = model.shared.catalog.models(provider)
        if found.model.window is None and listed:
            raise UserError(
                f"The {what} {name} is not a model of {provider}. Choose from {', '.join(listed)}."
            )
        model.shared.selections[provider, name] = found
    return model.shared.selections[provider, name]


def chosen(model: ActiveModel, group: AuxiliarySettings, what: str) -> AuxiliaryModel | None:
    """The model that a group of settings names, or None if it is switched off."""
    settings = model.shared.settings
    if not (settings[group.enabled] if group.enabled else settings[group.model]):
        return None
    if not settings[group.model]:
        raise UserError(f"The {what} is on but has no model. Name one, or turn it off.")
    selection = select(model, settings[group.provider], settings[group.model], what)
    return AuxiliaryModel(
        selection, selector.target_of(selection, tuning_of(group, settings.__getitem__), settings)
    )


def configured(model: ActiveModel, group: AuxiliarySettings, what: str) -> AuxiliaryModel | None:
    """Like `chosen`, but it also refuses what the protocol cannot send."""
    if found := chosen(model, group, what):
        selector.new_client(found.target, model.shared.protocols).close()
    return found


def or_own(model: ActiveModel, group: AuxiliarySettings, what: str) -> AuxiliaryModel:
    """The group's model, or else the agent's own, with whatever tuning the group has."""
    settings = model.shared.settings
    tuning = tuning_of(group, settings.__getitem__)
    tuned = AuxiliaryModel(model.selection, selector.target_of(model.selection, tuning, settings))
    return configured(model, group, what) or (tuned if any(tuning) else own(model))


def own(model: ActiveModel, thinking: bool = True) -> AuxiliaryModel:
    """The agent's own model. Without `thinking` at its lowest effort, which spares a short reply's room."""
    quiet = model.selection.lowest_gear
    return AuxiliaryModel(
        model.selection, model.target if thinking else model.target._replace(thinking=quiet)
    )


def ask(
    model: ActiveModel,
    helper: AuxiliaryModel,
    purpose: str,
    system: str,
    items: Sequence[Item],
    cancel: Cancel,
    emit: Callable[[Delta], None] = lambda delta: None,
) -> Reply:
    """Sends one request without tools or retries, and counts its cost. Raises ProviderError or Cancelled."""
    model.shared.admit(helper.selection, cancel)
    request = Request(system, (), items, model.thread.image if helper.selection.model.images else None)

    def attempt(trial: Trial) -> Reply:
        def send(request: Request) -> Reply:
            target = trial.lessons.applied(helper.target)
            salvager = Salvager(target, request, emit)
            return salvager.finish(model.client_for(purpose, target).stream(request, salvager.feed, cancel))

        return (
            model.exchange(_HOOKED[purpose], request, send, cancel) if purpose in _HOOKED else send(request)
        )

    first = Trial(model.shared.lessons_of(helper.target), items)
    reply, trial = ladder.climb(first, attempt, partial(ladder.of_settings, helper.target))
    if trial.repairs:
        model.shared.learn(
            helper.target, model.shared.lessons_of(helper.target)._replace(changes=trial.lessons.changes)
        )
        model.thread.note(trial.account())

    def estimate() -> Usage:
        return Usage(model_context.size([Message("user", system), *items]), model_context.size(reply.items))

    model.account(helper.selection, reply.usage, estimate, purpose, text_of(reply))
    return reply


def ask_with_retries(
    model: ActiveModel,
    helper: AuxiliaryModel,
    purpose: str,
    system: str,
    question: str,
    cancel: Cancel,
    emit: Emit = lambda event: None,
) -> Reply:
    """Asks one question, and again while the fault looks passing. `emit` hears of each retry."""
    attempt = partial(ask, model, helper, purpose, system, [Message("user", question)], cancel)
    return retry.retried(attempt, model.shared.settings, Settings.retry, cancel, emit)


def text_of(reply: Reply) -> str:
    return "".join(item.text for item in reply.items if isinstance(item, Message)).strip()
