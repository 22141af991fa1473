"""Commands that choose the model and how it works. Each saves its choice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import short_count
from crystalcode.engine.agent.session import Session
from crystalcode.engine.config.setting import Selections, Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import BARE, Call, Command, Output, Table, following
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice


def save(session: Session, changes: dict[Setting[Any], Any]) -> None:
    try:
        session.settings.save(changes)
    except UserError as error:
        session.note(f"{error} The change holds until you quit.")


def flip(call: Call[Session], setting: Setting[bool]) -> str:
    """Sets a switch as the call says, or with no word turns it over."""
    wanted = call.switch(call.session.settings[setting])
    save(call.session, {setting: wanted})
    return "on" if wanted else "off"


def _retune(session: Session, setting: Setting[Any], change: Any) -> None:
    """Saves only what the protocol can send."""
    before = session.settings[setting]
    session.settings.values[setting] = change(before) if callable(change) else change
    try:
        session.model.use(session.model.selection)
    except UserError:
        session.settings.values[setting] = before
        raise
    if not (session.model.selection.endpoint.ad_hoc and callable(change)):
        save(session, {setting: change})
    session.thread.record()


def _model(call: Call[Session]) -> Output:
    session, catalog, current = call.session, call.session.model.shared.catalog, call.session.model.selection
    if not call.words:
        using = (current.endpoint.provider, current.name)
        pairs = [(provider, name) for provider in catalog.providers for name in catalog.models(provider)]
        rows = [("*" if pair == using else "", *pair) for pair in dict.fromkeys([*pairs, using])]
        return Table(("", "Provider", "Model"), rows)
    session.model.use(chosen := session.model.shared.select(meant(session, call.words), session.note))
    if not chosen.endpoint.ad_hoc:
        save(session, {Settings.provider: chosen.endpoint.provider, Settings.model: chosen.name})
    session.thread.record()
    return f"Model: {session.model.selection.endpoint.provider} {session.model.selection.label}"


def meant(session: Session, words: list[str]) -> Choice:
    """One word is a model of this provider, else one that only one provider has, else a provider."""
    if len(words) > 2:
        raise UserError("Give a model, or a provider and a model.")
    if words[1:]:
        return Choice(words[0].lower(), words[1])
    word = words[0]
    catalog, endpoint = session.model.shared.catalog, session.model.selection.endpoint
    owners = [provider for provider in catalog.providers if word in catalog.models(provider)]
    if endpoint.provider not in owners:
        if len(owners) == 1:
            return Choice(owners[0], word)
        if owners:
            raise UserError(f"{' and '.join(owners)} both have {word}. Name the provider first.")
        if word.lower() in catalog.providers:
            return Choice(word.lower())
    if endpoint.ad_hoc:
        provider = endpoint.provider if catalog.of(endpoint.provider) else None
        return Choice(provider, word, endpoint.base_url, endpoint.protocol)
    return Choice(endpoint.provider, word)


def model_names(session: Session, words: list[str]) -> Sequence[str]:
    catalog = session.model.shared.catalog
    if words:
        return () if words[1:] else catalog.models(words[0].lower())
    names = [name for provider in catalog.providers for name in catalog.models(provider)]
    return list(
        dict.fromkeys(
            [*catalog.models(session.model.selection.endpoint.provider), *names, *catalog.providers]
        )
    )


def _thinking(call: Call[Session]) -> Output:
    session, gears = call.session, call.session.model.selection.gears
    if not gears:
        return f"{session.model.selection.name} has no thinking setting."
    gear = call.word(values.gear) if call.words else following(gears, session.model.target.thinking)
    selector.require_listed(session.model.selection, "thinking gear", gear, gears)
    _retune(session, Settings.thinking, gear)
    return f"Thinking: {gear}"


def _context(call: Call[Session]) -> Output:
    session, budgets = call.session, call.session.model.selection.budgets
    if len(budgets) > 1 or call.words:
        budget = call.word(values.token_count) if call.words else following(budgets, session.model.window)
        budget = next((b for b in budgets if call.words == [short_count(b)]), budget)
        selector.require_listed(session.model.selection, "context", budget, budgets)
        _retune(session, Settings.contexts, selector.choosing(session.model.selection, budget))
    return f"Context: {session.model.window:,} tokens"


def _token_command(names: tuple[str, ...], setting: Setting[Selections], summary: str) -> Command:
    what = names[0]

    def listed(session: Session) -> tuple[str, ...]:
        return session.model.selection.model.tiers if what == "tier" else session.model.selection.model.speeds

    def run(call: Call[Session]) -> Output:
        session = call.session
        token = following((*listed(session), None), getattr(session.model.target, what))
        if call.words or not listed(session):
            token = call.word(values.token) if call.words else None
            selector.require_listed(session.model.selection, what, token, listed(session))
        _retune(session, setting, selector.choosing(session.model.selection, token))
        return f"{what.capitalize()}: {token or 'unset'}"

    return Command(names, "[token]", summary, run, lambda session, words: () if words else listed(session))


COMMANDS = (
    Command(
        ("model",),
        "[[provider] model]",
        "List the models, or switch",
        _model,
        model_names,
        busy_forms=BARE,
    ),
    Command(
        ("thinking", "think", "effort"),
        "[gear]",
        "Cycle or set how hard the model thinks",
        _thinking,
        lambda session, words: () if words else session.model.selection.gears,
    ),
    Command(
        ("context",),
        "[size]",
        "Cycle or set the context budget",
        _context,
        lambda session, words: (
            () if words else [short_count(size) for size in session.model.selection.budgets]
        ),
    ),
    _token_command(("tier",), Settings.tiers, "Cycle or set the service tier"),
    _token_command(("speed", "fast"), Settings.speeds, "Cycle or set the speed"),
)
