"""Brings arguments to the names and types that a schema asks for, where only one reading fits."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from typing import Any

from crystalcode.base import schema
from crystalcode.conversation import Json
from crystalcode.engine.agent.slips.names import key
from crystalcode.providers import schemas, wire

# What models add to say why they call. None of it changes what a call does.
_REMARKS = ("description", "explanation")
# Another program's tool may have a use for these.
_REMARKS_TO_OUR_TOOLS = ("reason", "justification", "instruction", "thought", "title")
# Numbers that only size an answer. Any other, brought within its bounds, would be another action.
_SIZES = ("limit", "depth", "context", "maxresults", "perpage", "pagesize")
_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_DEPTH = 12
_LITERAL_CHARACTERS = 10_000


def fitted(root: Json, given: Json, is_own: bool) -> Json:
    """Fits arguments to a schema. For our own tools, a null or an empty optional one counts as left out."""
    fitter = _Fitter(root)
    try:
        made = fitter.members(schemas.flattened(root), given, 0)
    except (AttributeError, TypeError, RecursionError):  # Another program's schema can be anything.
        return given
    if not is_own:
        return made
    required = root.get("required", ())
    return {
        name: value
        for name, value in made.items()
        if name not in _REMARKS_TO_OUR_TOOLS
        and not (value is None or (value in ("", []) and name not in required) or _asks_for_all(name, value))
    }


def _asks_for_all(name: str, value: Any) -> bool:
    return name == "limit" and type(value) is int and value <= 0


class _Fitter:
    def __init__(self, root: Json) -> None:
        self._root = root

    def _options(self, rule: Any, depth: int = 0) -> list[Json]:
        """The plain rules of which a value must meet one."""
        if not isinstance(rule, dict) or depth > 4:
            return [{}]
        if "$ref" in rule:
            return self._options(schema.referenced(self._root, rule["$ref"]), depth + 1)
        parts = rule.get("anyOf") or rule.get("oneOf") or (rule.get("allOf") or [])[:1]
        if parts and "type" not in rule:
            return [option for part in parts[:_DEPTH] for option in self._options(part, depth + 1)]
        return [rule]

    def members(self, rule: Json, given: Json, depth: int) -> Json:
        properties = rule.get("properties") or {}
        is_open = (
            not properties
            or rule.get("additionalProperties") not in (None, False)
            or "patternProperties" in rule
        )
        made = {}
        for name, value in given.items():
            if name not in properties and not is_open:
                alike = [known for known in properties if key(known) == key(name)]
                if len(alike) == 1 and alike[0] not in given and alike[0] not in made:
                    name = alike[0]
            if name in properties:
                made[name] = self._value(properties[name], name, value, depth + 1)
            elif not (
                name.lower() in _REMARKS
                and not depth
                and (not is_open or rule.get("additionalProperties") is False)
            ):
                made[name] = value
        return made

    def _value(self, rule: Any, name: str, value: Any, depth: int) -> Any:
        options = self._options(rule)
        kinds = [_kinds(option) for option in options]
        if depth > _DEPTH or value is None or not all(kinds):
            return value
        allowed = set().union(*kinds)
        if not _is_of(value, allowed):
            value = _converted(value, allowed)
        if type(value) is float and value.is_integer() and "number" not in allowed:
            value = int(value)
        fitting = [option for option, own in zip(options, kinds, strict=True) if _is_of(value, own)]
        if len(fitting) != 1:
            return value
        (rule,) = fitting
        if isinstance(value, dict):
            return self.members(rule, value, depth)
        if isinstance(value, list):
            return [self._value(rule.get("items"), "", each, depth + 1) for each in value]
        if isinstance(value, str) and value not in rule.get("enum", [value]):  # `-date` is not `date`.
            alike = [
                word for word in rule["enum"] if isinstance(word, str) and _spelling(word) == _spelling(value)
            ]
            return alike[0] if len(alike) == 1 else value
        if type(value) is int and key(name) in _SIZES and not _asks_for_all(name, value):
            return min(value, rule.get("maximum", value)) if value > 0 else max(value, rule.get("minimum", 0))
        return 1 if (name, value, rule.get("minimum")) == ("offset", 0, 1) and value is not False else value


def _spelling(word: str) -> str:
    return re.sub(r"(?<=[a-z])[ _-](?=[a-z])", "", word.lower())


def _kinds(rule: Json) -> set[str]:
    """The JSON types that a rule takes, or none where it takes any."""
    if "type" in rule:
        return {rule["type"]} if isinstance(rule["type"], str) else set(rule["type"])
    choices = rule.get("enum") or ([rule["const"]] if "const" in rule else [])
    return {_KINDS.get(type(choice), "null") for choice in choices}


def _is_of(value: Any, kinds: set[str]) -> bool:
    if type(value) is int or (type(value) is float and value.is_integer()):
        return not kinds.isdisjoint(("integer", "number"))
    return _KINDS.get(type(value), "null") in kinds


def _converted(value: Any, kinds: set[str]) -> Any:
    """Models quote numbers and nested JSON, leave ids unquoted, and give one thing for a list of one."""
    if isinstance(value, str) and _is_of(read := _parsed(value.strip()), kinds - {"string"}):
        return read
    if type(value) is int and "string" in kinds:
        return str(value)
    is_several = isinstance(value, str) and re.search(r"[,\n\[{]|^$", value)
    return [value] if "array" in kinds and not is_several else value


def _parsed(text: str) -> Any:
    """The value that the text spells, as JSON or as Python prints it. The text itself if it spells none."""
    if re.fullmatch(r"[+-]?(0|[1-9][0-9]{0,99})", text):
        return int(text)  # orjson would round a long one.
    with suppress(ValueError):
        return wire.arguments_value(text.lower() if text.lower() in ("true", "false") else text)
    if text.startswith(("[", "{", "None")) and len(text) <= _LITERAL_CHARACTERS:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return wire.arguments_value(wire.dumps(ast.literal_eval(text)).decode())
    return text
