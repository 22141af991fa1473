"""Checks an agent's options, and words them as the engine wants them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from crystalcode import api
from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine import Launch, Settings, rules_of

T = TypeVar("T")
_SETTINGS = {"approval": Settings.approval, "sandbox": Settings.sandbox, "thinking": Settings.thinking}


def _path(value: Any) -> str:
    return values.name(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _dollars(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise ValueError("a number of dollars above 0")
    return float(value)


def _tools(given: Any) -> list[api.Tool]:
    try:
        return [
            each if isinstance(each, api.Tool) else each() if isinstance(each, type) else api.tool(each)
            for each in given
        ]
    except TypeError as error:
        raise ValueError(f"a list of functions or Tools ({error})") from None


def launch_of(options: Mapping[str, Any]) -> Launch:
    """Raises UserError."""

    def read(name: str, reader: Callable[[Any], T]) -> T | None:
        try:
            return None if options[name] is None else reader(options[name])
        except ValueError as error:
            raise UserError(f"{name} must be {error}.") from None

    def rules(effect: Any, given: Any) -> list[Any]:
        return rules_of(
            effect, f"{effect}=", [given] if isinstance(given, str) else [*map(values.text, given)]
        )

    if not (options["approve"] is None or callable(options["approve"])):
        raise UserError('approve must be a function. To be asked nothing, give approval="full".')
    plain = Launch()
    return Launch(
        plain.choice._replace(**{name: read(name, _path) for name in plain.choice._fields}),
        {each: read(name, each.read) for name, each in _SETTINGS.items() if options[name] is not None},
        home=read("home", _path),
        workspace=read("workspace", _path),
        mode=read("mode", values.name),
        resume=read("resume", values.name),
        trust=read("trust", values.one_of("on", "restricted", "off")) or "on",
        max_cost=read("max_cost", _dollars),
        terms=plain.terms._replace(
            rules=[
                rule for effect in ("deny", "allow") for rule in read(effect, partial(rules, effect)) or ()
            ],
            appended_prompt=well_formed(unmarked(read("append_prompt", values.verbatim) or "")).strip(),
            tools=read("tools", _tools) or (),
        ),
    )
