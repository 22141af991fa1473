"""Commands for the models beside the session's: reviewers and child agents, and how any is chosen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands import rights
from crystalcode.engine.commands.preferences import flip, listed, meant, model_names, save
from crystalcode.engine.config.setting import LEVELS, AuxiliarySettings, Setting
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import (
    BARE,
    SWITCH,
    Call,
    Command,
    Output,
    Table,
    following,
    one_word,
    tree,
)
from crystalcode.engine.library import manifests
from crystalcode.engine.models import auxiliary, selector

_TUNINGS = {
    "thinking": values.gear,
    "context": values.token_count,
    "tier": values.token,
    "speed": values.token,
}
_REVIEWER_TUNINGS = ("thinking", "tier", "speed")


def _check(session: Session, group: AuxiliarySettings, what: str, changes: dict[Setting[Any], Any]) -> None:
    before = {setting: session.settings[setting] for setting in changes}
    session.settings.values.update(changes)
    try:
        auxiliary.configured(session.model, group, what)
    finally:
        session.settings.values.update(before)


def _apply(session: Session, group: AuxiliarySettings, what: str, changes: dict[Setting[Any], Any]) -> str:
    """Makes the changes, and saves them if they would work without this start's flags. Says if not."""
    _check(session, group, what, changes)
    stored = Settings(session.settings.home)
    later = {member: stored[member] for member in group if member} | changes
    now = session.settings.values | changes
    turns_off = group.enabled in changes and not now[group.enabled]
    lasting = turns_off or all(later[member] == now[member] for member in (group.provider, group.model))
    try:
        _check(session, group, what, later)
    except UserError:
        lasting = False
    if lasting:
        save(session, changes)
        return ""
    session.settings.values.update(changes)
    return " (not saved, because it depends on this start's flags)"


def describe(session: Session, group: AuxiliarySettings) -> str:
    settings = session.settings
    members = (group.provider, group.model, group.thinking, group.tier, group.speed)
    chosen = " ".join(str(settings[member]) for member in members if member and settings[member])
    if not group.enabled or settings[group.enabled]:
        return chosen
    return f"off ({chosen})" if chosen else "off"


def choose(call: Call[Session], group: AuxiliarySettings, what: str) -> str:
    session, words = call.session, call.words
    remark, lowered = "", [word.lower() for word in words]
    if group.enabled and lowered in (["on"], ["off"]):
        remark = _apply(session, group, what, {group.enabled: lowered == ["on"]})
    elif not group.enabled and lowered in (["off"], ["default"]):
        remark = _apply(session, group, what, {member: None for member in group if member})
    elif words:
        choice = meant(session, words)
        selection = auxiliary.select(session.model, choice.provider, choice.model, what)
        chosen = {group.provider: selection.endpoint.provider, group.model: selection.name}
        remark = _apply(session, group, what, chosen | ({group.enabled: True} if group.enabled else {}))
    return f"{what.capitalize()}: {describe(session, group) or 'the default'}{remark}"


def tune(call: Call[Session], group: AuxiliarySettings, what: str, field: str) -> str:
    session, setting = call.session, getattr(group, field)
    if not (name := session.settings[group.model]) and group is not Settings.pursuer:
        raise UserError(f"There is no separate {what} yet. Choose its model first.")
    selection = auxiliary.select(
        session.model, session.settings[group.provider], name or session.model.selection.name, what
    )
    offered = listed(selection, field)
    value = following((*offered, None), session.settings[setting])
    if call.words or not offered:
        value = call.word(_TUNINGS[field]) if call.words else None
        selector.require_listed(selection, field, value, offered)
    remark = _apply(session, group, what, {setting: value})
    return f"{what.capitalize()} {field}: {value or 'unset'}{remark}"


def _approval(call: Call[Session]) -> Output:
    verb, rest = call.split()
    if verb == "extended":
        return _extended(rest)
    if verb == "model":
        return choose(rest, Settings.reviewer, "reviewer")
    if verb in _REVIEWER_TUNINGS:
        return tune(rest, Settings.reviewer, "reviewer", verb)
    return rights.approval(call)


def _extended(call: Call[Session]) -> str:
    verb, rest = call.split()
    if verb in _REVIEWER_TUNINGS:
        return tune(rest, Settings.second_reviewer, "second reviewer", verb)
    if verb == "primary":
        return f"The second reviewer sees the first review: {flip(rest, Settings.second_review_primed)}"
    if verb == "trigger":
        save(call.session, {Settings.second_review_trigger: rest.word(Settings.second_review_trigger.read)})
        return f"Second review from risk: {call.session.settings.second_review_trigger}"
    return choose(call, Settings.second_reviewer, "second reviewer")


def _agents(call: Call[Session]) -> Output:
    session, (verb, rest) = call.session, call.split()
    if verb in SWITCH:
        save(session, {Settings.agents: call.word(values.switch)})
    elif verb == "concurrency":
        save(session, {Settings.agents_at_once: rest.word(Settings.agents_at_once.read)})
    elif verb in ("model", *_TUNINGS):
        _configure_agent(verb, *rest.split())
    elif verb:
        raise UserError("Use /agents with on, off, concurrency, model, thinking, context, tier or speed.")
    if verb:
        session.reload()
    rows = []
    for agent in session.library.agents.values():
        chosen = [agent.stored(setting, session.settings) for setting in filter(None, agent.model)]
        if agent.file and agent.file.model not in ("", "inherit"):
            chosen.insert(0, f"{agent.file.model} if listed")
        elif not agent.stored(agent.model.model, session.settings):
            chosen.insert(0, "the session's")
        rows.append((agent.name, " ".join(map(str, filter(None, chosen))), agent.description))
    settings, are_on = session.settings, session.library.offers_agents
    state = f"Agents are {'on' if are_on else 'off'}; {settings.agents_at_once} run at once."
    return [state, Table(("Agent", "Model", "For"), rows)]


def _configure_agent(field: str, name: str, call: Call[Session]) -> None:
    session = call.session
    if (agent := session.library.agents.get(name)) is None:
        raise UserError(f"Name an agent: {', '.join(session.library.agents)}.")
    if agent.file:
        raise UserError(f"Set that agent's model and effort in {session.fence.shown(agent.file.path)}.")
    group = agent.model
    changes: dict[Setting[Any], Any]
    if field == "model":
        choice = meant(session, call.words) if call.words else None
        found = choice and auxiliary.select(session.model, choice.provider, choice.model, "agent's model")
        changes = {group.provider: found and found.endpoint.provider, group.model: found and found.name}
    else:
        changes = {getattr(group, field): call.word(_TUNINGS[field]) if call.words else None}
        provider, name = (
            agent.stored(setting, session.settings) for setting in (group.provider, group.model)
        )
        selection = (
            auxiliary.select(session.model, provider, name, "agent's model")
            if name
            else session.model.selection
        )
        for value in filter(None, changes.values()):
            selector.require_listed(selection, field, value, listed(selection, field))
    if agent.entry:
        manifests.change(
            session.settings.home, agent.entry, **{s.path[0]: value for s, value in changes.items()}
        )
    else:
        save(session, changes)


def side_words(session: Session, words: list[str]) -> Sequence[str]:
    return model_names(session, words) if words else [*SWITCH, *model_names(session, words)]


_TUNING_WORDS = dict.fromkeys(_REVIEWER_TUNINGS, ())
_EXTENDED = {**dict.fromkeys(SWITCH, ()), **_TUNING_WORDS, "trigger": LEVELS, "primary": SWITCH}
COMMANDS = (
    Command(
        ("approval",),
        "[mode [project|all] | model ... | extended ...]",
        "Show or set what runs without asking, or choose the reviewers",
        _approval,
        tree(
            {
                **dict.fromkeys(rights.APPROVALS, rights.SCOPES),
                "model": side_words,
                **_TUNING_WORDS,
                "extended": _EXTENDED,
            }
        ),
        busy_forms="(?!(model|extended) |thinking|tier|speed).*",  # All but the choice of a reviewer.
    ),
    Command(
        ("agents",),
        "[on|off | model <name> ...]",
        "List or configure the child agents",
        _agents,
        tree(
            {
                **dict.fromkeys((*SWITCH, "concurrency"), ()),
                **dict.fromkeys(("model", *_TUNINGS), one_word(lambda session: session.library.agents)),
            }
        ),
        busy_forms=BARE,
    ),
)
