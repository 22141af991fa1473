"""The JSON Schema checker: says where a value does not fit, in words that a model can act on."""

from __future__ import annotations

import json
import math
import operator
import re
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

from crystalcode.base.record import Record

# How much of each is quoted in a misfit.
_VALUE_CHARACTERS = 200
_NAME_CHARACTERS = 40
_OPTIONS_CHARACTERS = 400
_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_TYPE_WORDS = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
}
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "above"),
    "exclusiveMaximum": (operator.lt, "below"),
}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "properties"),
}


class _Schema(Record):
    root: Any
    checks_patterns: bool
    of_arguments: bool = False  # Then it is worded for a tool's arguments, and 1.0 is no whole number.


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def is_before_2019(root: Any) -> bool:
    """Whether it is of a draft in which a `$ref` stands for its whole schema, whatever is beside it."""
    return isinstance(root, dict) and "json-schema.org/draft-0" in str(root.get("$schema"))


def _matches(pattern: str, text: str) -> bool:
    from crystalcode.base.patterns import regex

    return bool(regex(pattern).search(text))


def _type_of(value: Any) -> str:
    if is_number(value):
        return "number" if value % 1 else "integer"
    return _TYPE_NAMES.get(type(value), "no JSON")


def _identity(value: Any) -> Hashable:
    """Equal where JSON's values are: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return frozenset((name, _identity(member)) for name, member in value.items())
    return ("array", *map(_identity, value)) if isinstance(value, list) else (_type_of(value), value)


def _shown(value: Any, characters: int = _VALUE_CHARACTERS) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= characters else f"{text[:characters]}..."


def _member(place: str, name: str) -> str:
    if (name.isidentifier() or not place) and len(name) <= _NAME_CHARACTERS:
        return f"{place}.{name}" if place else name
    return f"{place}[{_shown(name, _NAME_CHARACTERS)}]"


def _is_multiple(value: float, step: float) -> bool:
    """Goes by their decimal digits, since 0.3 is no multiple of 0.1 in binary."""
    from fractions import Fraction

    return not Fraction(str(value)) % Fraction(str(step))


def unmet(rule: dict[str, Any], value: Any, bare: bool = False) -> Iterator[str]:
    """The demands that the value itself fails, whatever its members are. `bare` lists choices without [ ]."""
    if "enum" in rule and _identity(value) not in map(_identity, rule["enum"]):
        yield f"be one of {', '.join(map(_shown, rule['enum'])) if bare else _shown(rule['enum'])}"
    if "const" in rule and _identity(value) != _identity(rule["const"]):
        yield f"be {_shown(rule['const'])}"
    if is_number(value):
        for keyword, (holds, words) in _BOUNDS.items():
            bound = rule.get(keyword)
            if bound is True:  # In draft-04, it makes the plain bound exclusive.
                bound = rule.get(keyword.removeprefix("exclusive").lower())
            if bound is not None and bound is not False and not holds(value, bound):
                yield f"be {words} {bound}"
        if "multipleOf" in rule and not _is_multiple(value, rule["multipleOf"]):
            yield f"be a multiple of {rule['multipleOf']}"
    if type(value) in _SIZES:
        ending, unit = _SIZES[type(value)]
        if len(value) < rule.get(f"min{ending}", 0):
            yield f"have at least {rule[f'min{ending}']} {unit}"
        if len(value) > rule.get(f"max{ending}", len(value)):
            yield f"have at most {rule[f'max{ending}']} {unit}"
    if isinstance(value, list) and rule.get("uniqueItems") and len(set(map(_identity, value))) < len(value):
        yield "have no item twice"


def _fits(schema: _Schema, rule: Any, value: Any) -> bool:
    return not any(_misfits(schema, rule, value, "$"))


def _is_sure(schema: _Schema, rule: Any) -> bool:
    """Whether a fit is certain. One that passed over a pattern must not be held against the value."""
    if schema.checks_patterns:
        return True
    text = json.dumps(rule)
    return not re.search(
        r'"pattern": "|"patternProperties"', json.dumps(schema.root) if "$ref" in text else text
    )


def _item_rules(rule: dict[str, Any]) -> tuple[list[Any], Any]:
    """Those of the first items, and that of the rest or None. Before 2020, `items` could list the first."""
    if isinstance(rule.get("items"), list):
        return rule["items"], rule.get("additionalItems")
    return rule.get("prefixItems", []), rule.get("items")


def _member_rules(schema: _Schema, rule: dict[str, Any], name: str) -> list[Any]:
    own = [rule["properties"][name]] if name in rule.get("properties", ()) else []
    if by_pattern := rule.get("patternProperties"):
        if not schema.checks_patterns:
            return own
        own += [each for pattern, each in by_pattern.items() if _matches(pattern, name)]
    return own or ([rule["additionalProperties"]] if "additionalProperties" in rule else [])


def _of_items(schema: _Schema, rule: dict[str, Any], value: list[Any], place: str) -> Iterator[str]:
    first, rest = _item_rules(rule)
    for index, item in enumerate(value[: len(first)] if rest is None else value):
        yield from _misfits(schema, first[index] if index < len(first) else rest, item, f"{place}[{index}]")
    if "contains" in rule:
        count = sum(_fits(schema, rule["contains"], item) for item in value)
        if count < (least := rule.get("minContains", 1)):
            yield f"{place} must have at least {least} items that fit {_shown(rule['contains'])}"
        if count > (most := rule.get("maxContains", count)) and _is_sure(schema, rule["contains"]):
            yield f"{place} must have at most {most} items that fit {_shown(rule['contains'])}"


def _of_members(schema: _Schema, rule: dict[str, Any], value: dict[str, Any], place: str) -> Iterator[str]:
    yield from (f"{_member(place, n)} is missing" for n in rule.get("required", ()) if n not in value)
    for name, member in value.items():
        where = _member(place, name)
        yield from _misfits(schema, rule.get("propertyNames", True), name, f"the name of {where}")
        for own in _member_rules(schema, rule, name):
            if own is False and schema.of_arguments:
                yield f"there is no argument {where}; there are {', '.join(rule['properties']) or 'none'}"
            else:
                yield from _misfits(schema, own, member, where)


def _of_alternatives(schema: _Schema, rule: dict[str, Any], value: Any, place: str) -> Iterator[str]:
    for keyword in ("anyOf", "oneOf"):
        found = [next(_misfits(schema, option, value, place), "") for option in rule.get(keyword, ())]
        if found and all(found):
            yield f"{place} fits no option of {keyword} ({'; or '.join(found)[:_OPTIONS_CHARACTERS]})"
        elif keyword == "oneOf" and found.count("") > 1 and _is_sure(schema, rule[keyword]):
            yield f"{place} fits several options of oneOf, and must fit one alone"
    if "not" in rule and _fits(schema, rule["not"], value) and _is_sure(schema, rule["not"]):
        yield f"{place} must not fit {_shown(rule['not'])}"


def _further_rules(schema: _Schema, rule: dict[str, Any], value: Any) -> Iterator[Any]:
    """The other rules that the same value must fit."""
    yield from rule.get("allOf", ())
    if "$ref" in rule:
        from urllib.parse import unquote

        yield referenced(schema.root, unquote(rule["$ref"]))
    if "if" in rule and _is_sure(schema, rule["if"]):
        yield rule.get("then" if _fits(schema, rule["if"], value) else "else", True)
    for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
        for name, needed in rule.get(keyword, {}).items() if isinstance(value, dict) else ():
            if name in value:
                yield {"required": needed} if isinstance(needed, list) else needed


def _evaluated(schema: _Schema, rule: Any, members: dict[Any, Any], value: Any, closer: str) -> Iterator[Any]:
    """The names or indexes that a rule has looked at, itself or through others. `closer` looks at all."""
    if isinstance(rule, bool):
        return
    if isinstance(value, dict):
        yield from (name for name in value if _member_rules(schema, rule, name))
    else:
        first, rest = _item_rules(rule)
        yield from range(len(first if rest is None else value))
        yield from (at for at in members if _fits(schema, rule.get("contains", False), value[at]))
    options = (*rule.get("anyOf", ()), *rule.get("oneOf", ()), rule.get("if", False))
    for part in (*_further_rules(schema, rule, value), *(o for o in options if _fits(schema, o, value))):
        is_closed = isinstance(part, dict) and closer in part
        yield from members if is_closed else _evaluated(schema, part, members, value, closer)


def _of_unevaluated(schema: _Schema, rule: dict[str, Any], value: Any, place: str) -> Iterator[str]:
    closer = "unevaluatedProperties" if isinstance(value, dict) else "unevaluatedItems"
    if closer in rule and isinstance(value, dict | list) and _is_sure(schema, rule):
        members: dict[Any, Any] = value if isinstance(value, dict) else dict(enumerate(value))
        seen = set(_evaluated(schema, rule, members, value, closer))
        for key in (key for key in members if key not in seen):
            where = _member(place, key) if isinstance(key, str) else f"{place}[{key}]"
            yield from _misfits(schema, rule[closer], members[key], where)


def _misfits(schema: _Schema, rule: Any, value: Any, place: str) -> Iterator[str]:
    if isinstance(rule, bool):
        if not rule:
            yield f"{place} is not allowed"
        return
    if value is None and rule.get("nullable") is True:  # OpenAPI's word, which zod can write.
        return
    if "$ref" in rule and is_before_2019(schema.root):
        rule = {"$ref": rule["$ref"]}
    if "type" in rule:
        wanted = [rule["type"]] if isinstance(rule["type"], str) else rule["type"]
        found = (
            "number" if schema.of_arguments and is_number(value) and type(value) is float else _type_of(value)
        )
        if found not in wanted and not (found == "integer" and "number" in wanted):
            if schema.of_arguments:
                yield f"{place or 'the arguments'} must be {_TYPE_WORDS[wanted[0]]}"
            else:
                yield f"{place} must be of type {' or '.join(wanted)}, not {found}"
            return
    yield from (f"{place} must {demand}" for demand in unmet(rule, value, schema.of_arguments))
    pattern = schema.checks_patterns and isinstance(value, str) and rule.get("pattern")
    if pattern and not _matches(pattern, value):
        yield f"{place} must match {_shown(pattern)}"
    if isinstance(value, list):
        yield from _of_items(schema, rule, value, place)
    elif isinstance(value, dict):
        yield from _of_members(schema, rule, value, place)
    yield from _of_alternatives(schema, rule, value, place)
    for part in _further_rules(schema, rule, value):
        yield from _misfits(schema, part, value, place)
    yield from _of_unevaluated(schema, rule, value, place)


def misfits(root: Any, value: Any, checks_patterns: bool = True) -> Iterator[str]:
    """Each way in which the value fails. Patterns can backtrack without end: check them only in a child."""
    return _misfits(_Schema(root, checks_patterns), root, value, "$")


def check_argument(rule: Any, value: Any, place: str = "") -> None:
    """Raises ValueError with the first misfit of a tool's argument, or with no place of all its arguments."""
    for misfit in _misfits(_Schema(rule, checks_patterns=False, of_arguments=True), rule, value, place):
        raise ValueError(misfit)


def timed_misfits(root: str, value: str, most: int, seconds: float) -> list[str] | None:
    """Checks JSON texts for `isolated.run`, whose process the timer ends. None for a value too deep."""
    import signal

    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return list(islice(misfits(json.loads(root), json.loads(value)), most))
    except RecursionError:
        return None


def referenced(root: Any, reference: Any) -> dict[str, Any] | bool:
    """What a `$ref` inside the document leads to. For any other, the schema that allows everything."""
    if not (isinstance(reference, str) and reference.startswith("#")):
        return {}
    found: Any = root
    for step in reference.split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        if isinstance(found, list):
            found = {str(index): each for index, each in enumerate(found)}
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, dict | bool) else {}
