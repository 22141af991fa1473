"""The modes, the config options and the slash commands that the editor offers."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base.wording import printable
from crystalcode.conversation import Json
from crystalcode.engine.contract.commands import Command
from crystalcode.engine.contract.selectors import Selector, Value

_CATEGORIES = {
    "mode": "mode",
    "model": "model",
    "thinking": "thought_level",
    **dict.fromkeys(("context", "tier", "speed"), "model_config"),
}


def _named(value: Value) -> Json:
    about = {"description": printable(value.description)} if value.description else {}
    return {"name": printable(value.name), **about}


def modes(selector: Selector) -> Json:
    available = [{"id": value.id, **_named(value)} for value in selector.values]
    return {"currentModeId": selector.current, "availableModes": available}


def config_option(name: str, selector: Selector) -> Json:
    return {
        "id": name,
        "name": name.capitalize(),
        **({"category": _CATEGORIES[name]} if name in _CATEGORIES else {}),
        "type": "select",
        "currentValue": selector.current,
        "options": [{"value": value.id, **_named(value)} for value in selector.values],
    }


def offered(commands: Sequence[Command]) -> list[Command]:
    """Leaves out those that open another conversation, after which the editor would have the wrong id."""
    return [command for command in commands if not command.replaces]


def available_command(command: Command) -> Json:
    hint = {"input": {"hint": printable(command.arguments)}} if command.arguments else {}
    return {"name": command.names[0], "description": printable(command.summary), **hint}
