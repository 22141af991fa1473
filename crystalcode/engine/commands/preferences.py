"""Commands that choose the model and how it works. Each saves its choice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import short_count
from crystalcode.engine.agent.session import Session
from crystalcode.engine.config.endpoints import Endpoint
from crystalcode.engine.config.setting import Selections, Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import BARE, Call, Command, Output, Table, following, one_word
from crystalcode.engine.contract.operator import Menu, Option
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice, Selection

UNSET = "unset"
_AS_SERVED = "(whichever it serves)"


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


def listed(selection: Selection, tuning: str) -> tuple[Any, ...]:
    """The values that a model offers for "thinking", "context", "tier" or "speed"."""
    model = selection.model
    return {
        "thinking": selection.gears,
        "context": selection.budgets,
        "tier": model.tiers,
        "speed": model.speeds,
    }[tuning]


def _retune(session: Session, setting: Setting[Any], change: Any) -> None:
    """Changes a tuning of the model, and saves it if the protocol can send it."""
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


def _is_usable(session: Session, endpoint: Endpoint) -> bool:
    """Whether it has its protocol and its key. Only a request could tell whether its server runs."""
    shared = session.model.shared
    takes_general_key = selector.place_of(endpoint.provider, endpoint.base_url) == shared.general_key_at
    try:
        selector.with_access(session.settings.home, endpoint._replace(takes_general_key=takes_general_key))
    except UserError:
        return False
    return endpoint.protocol in shared.protocols


def _in_use(session: Session) -> tuple[str, str]:
    return session.model.selection.endpoint.provider, session.model.selection.name


def usable_models(session: Session) -> list[tuple[str, str]]:
    """Providers and models, this provider's first. A local server that lists none has an empty name."""
    catalog, in_use = session.model.shared.catalog, _in_use(session)
    pairs = [
        (endpoint.provider, name)
        for endpoint in catalog.endpoints
        if _is_usable(session, endpoint)
        for name in (endpoint.models if endpoint.requires_key or catalog.models(endpoint.provider) else [""])
    ]
    return sorted(dict.fromkeys([*pairs, in_use]), key=lambda pair: pair[0] != in_use[0])


def model_line(provider: str, name: str) -> str:
    return f"/model {provider}" + f' "{name}"' * bool(name)


def _model_menu(session: Session, words: list[str]) -> Menu | None:
    if words:
        return None
    pairs = usable_models(session)
    choices = [(Option(name or _AS_SERVED, provider), model_line(provider, name)) for provider, name in pairs]
    return Menu("Model", choices, pairs.index(_in_use(session)))


def _model_list(session: Session) -> Output:
    pairs, catalog = usable_models(session), session.model.shared.catalog
    rows = [("*" if pair == _in_use(session) else "", pair[0], pair[1] or _AS_SERVED) for pair in pairs]
    others = ", ".join(provider for provider in catalog.providers if provider not in dict(pairs))
    advice = f"Other providers: {others}. /model <provider> <model> switches, or says what is missing."
    return [Table(("", "Provider", "Model"), rows), *[advice] * bool(others)]


def _model(call: Call[Session]) -> Output:
    session = call.session
    if not call.words:
        return _model_list(session)
    session.model.use(chosen := session.model.shared.select(meant(session, call.words), session.note))
    if not chosen.endpoint.ad_hoc:
        save(session, {Settings.provider: chosen.endpoint.provider, Settings.model: chosen.name})
    session.thread.record()
    remark = session.choices.overrule(Settings.model, " ".join(_in_use(session)))
    return f"Model: {chosen.endpoint.provider} {chosen.label}{remark}"


def meant(session: Session, words: list[str]) -> Choice:
    """Reads a choice. One word is this provider's model, else one other provider's, else a provider."""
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
    selector.require_listed(session.model.selection, "thinking effort", gear, gears)
    _retune(session, Settings.thinking, gear)
    return f"Thinking: {gear}{session.choices.overrule(Settings.thinking, gear)}"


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

    def run(call: Call[Session]) -> Output:
        session, tokens = call.session, listed(call.session.model.selection, what)
        token = following((*tokens, None), getattr(session.model.target, what))
        if call.words == [UNSET] and UNSET not in tokens:
            token = None
        elif call.words or not tokens:
            token = call.word(values.token) if call.words else None
            selector.require_listed(session.model.selection, what, token, tokens)
        _retune(session, setting, selector.choosing(session.model.selection, token))
        return f"{what.capitalize()}: {token or UNSET}"

    return Command(
        names, "[name]", summary, run, one_word(lambda session: listed(session.model.selection, what))
    )


COMMANDS = (
    Command(
        ("model",),
        "[[provider] model]",
        "Choose a model",
        _model,
        model_names,
        busy_forms=BARE,
        menu=_model_menu,
    ),
    Command(
        ("thinking", "think", "effort"),
        "[effort]",
        "Cycle or set how hard the model thinks",
        _thinking,
        one_word(lambda session: session.model.selection.gears),
    ),
    Command(
        ("context",),
        "[size]",
        "Cycle or set the context window's size",
        _context,
        one_word(lambda session: [short_count(size) for size in session.model.selection.budgets]),
    ),
    _token_command(("tier",), Settings.tiers, "Cycle or set the service tier"),
    _token_command(("speed", "fast"), Settings.speeds, "Cycle or set the speed"),
)
