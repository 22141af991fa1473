"""The values that the choosing commands take now, each with its command line."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from crystalcode.base.wording import short_count
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands import preferences
from crystalcode.engine.commands.preferences import UNSET
from crystalcode.engine.commands.rights import APPROVALS
from crystalcode.engine.contract.commands import SWITCH
from crystalcode.engine.contract.selectors import Selector, Value


def _words(verb: str, current: str, words: Iterable[str]) -> Selector:
    return Selector(
        current, [Value(w, w.capitalize(), "", f"/{verb} {w}") for w in dict.fromkeys([*words, current])]
    )


def _mode(session: Session) -> Selector:
    modes = session.library.modes.items()
    values = [Value(name, role.title, role.description, f'/mode "{name}"') for name, role in modes]
    return Selector(session.thread.state.mode, values)


def _model(session: Session) -> Selector:
    values = [
        Value(f"{provider}/{name}", name or provider, provider, preferences.model_line(provider, name))
        for provider, name in preferences.usable_models(session)
    ]
    return Selector(f"{session.model.selection.endpoint.provider}/{session.model.selection.name}", values)


def _approval(session: Session) -> Selector:
    values = [Value(mode, mode.capitalize(), does, f"/approval {mode}") for mode, does in APPROVALS.items()]
    return Selector(session.settings.approval, values)


_TABLE: dict[str, Callable[[Session], Selector]] = {
    "mode": _mode,
    "model": _model,
    "thinking": lambda s: _words("thinking", s.model.target.thinking or "default", s.model.selection.gears),
    "approval": _approval,
    "agents": lambda s: _words("agents", "on" if s.library.offers_agents else "off", SWITCH),
    "context": lambda s: _words(
        "context", short_count(s.model.window), map(short_count, s.model.selection.budgets)
    ),
    "tier": lambda s: _words("tier", s.model.target.tier or UNSET, (UNSET, *s.model.selection.model.tiers)),
    "speed": lambda s: _words(
        "speed", s.model.target.speed or UNSET, (UNSET, *s.model.selection.model.speeds)
    ),
}


def of(session: Session, names: Collection[str]) -> dict[str, Selector]:
    """The named selectors, without a tuning in which this model leaves no choice."""
    found = {name: make(session) for name, make in _TABLE.items() if name in names}
    return {name: each for name, each in found.items() if each.values[1:] or name in ("mode", "model")}
