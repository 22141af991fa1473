"""The agent itself. It reads no key and prints nothing: it emits events and asks an operator.

A front end imports only the names below and `contract`. Each loads when it is first asked for, so that a
screen can be up before the engine is.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crystalcode.engine.agent.launch import Launch as Launch
    from crystalcode.engine.approvals.rule_lists import rules_of as rules_of
    from crystalcode.engine.config.setting import Setting as Setting
    from crystalcode.engine.config.settings import Settings as Settings
    from crystalcode.engine.controller import Controller as Controller
    from crystalcode.engine.controller import warm_up as warm_up
else:
    _HOMES = {
        "Controller": "controller",
        "Launch": "agent.launch",
        "Setting": "config.setting",
        "Settings": "config.settings",
        "rules_of": "approvals.rule_lists",
        "warm_up": "controller",
    }

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
