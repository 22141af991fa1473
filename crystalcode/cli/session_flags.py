"""Checks the session flags, and words them as the engine wants them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from crystalcode.engine.config import values
from crystalcode.engine.config.settings import Setting, Settings
from crystalcode.engine.errors import UserError
from crystalcode.engine.launch import Launch
from crystalcode.engine.model import Choice

T = TypeVar("T")
_OVERRIDES: dict[str, Setting[Any]] = {
    "--approval": Settings.approval,
    "--theme": Settings.theme,
    "--thinking": Settings.thinking,
    "--model-calls": Settings.model_calls,
    "--tool-calls": Settings.tool_calls,
    "--duration": Settings.duration,
    "--bash-timeout": Settings.bash_timeout,
}
_EXCLUSIVE = (("--plan", "--work"), ("--speed", "--fast"))


def value_of(given: dict[str, Any], flag: str, read: Callable[[Any], T]) -> T | None:
    try:
        return read(given[flag]) if flag in given else None
    except ValueError as error:
        raise UserError(f"{flag} must be {error}.") from None


def _word(value: str) -> str:
    if not value.strip():
        raise ValueError("given a value, and it is empty")
    return value


def _rules(value: str) -> dict[Setting[Any], bool]:
    sides = {"global": Settings.global_rules, "project": Settings.project_rules}
    try:
        if "=" not in value:
            return dict.fromkeys(sides.values(), values.switch(value))
        pairs = [part.strip().lower().split("=") for part in value.split(",")]
        return {sides[side]: values.switch(switch) for side, switch in pairs}
    except (KeyError, ValueError):
        raise ValueError("on, off, or a list such as global=off,project=on") from None


def launch_of(given: dict[str, Any]) -> Launch:
    for first, second in _EXCLUSIVE:
        if first in given and second in given:
            raise UserError(f"{first} and {second} cannot go together. Give one.")
    overrides = {s: value_of(given, flag, s.read) for flag, s in _OVERRIDES.items() if flag in given}
    return Launch(
        Choice(
            *(value_of(given, flag, _word) for flag in ("--provider", "--model", "--base-url", "--protocol"))
        ),
        overrides | (value_of(given, "--rules", _rules) or {}),
        home=value_of(given, "--home", _word),
        workspace=value_of(given, "--workspace", _word),
        mode=next((mode for mode in ("plan", "work") if f"--{mode}" in given), None),
        resume=given.get("--resume"),
        context=value_of(given, "--context", values.token_count),
        tier=value_of(given, "--tier", values.token),
        speed=value_of(given, "--speed", values.token) or value_of(given, "--fast", values.token),
        trust=value_of(given, "--workspace-trust", values.one_of("on", "restricted", "off")),
    )
