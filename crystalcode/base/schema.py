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


def regex(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern as JavaScript would: `$` allows no line break after it, and classes are ASCII."""
    strict = re.sub(r"\\.|\[(?:\\.|[^]\\])*]|\$", lambda m: r"\Z" if m[0] == "$" else m[0], pattern)
    return re.compile(strict, re.ASCII)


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
            if keyword in rule and not holds(value, rule[keyword]):
                yield f"be {words} {rule[keyword]}"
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


def _of_members(schema: _Schema, rule: dict[str, Any], value: Any, place: str) -> Iterator[str]:
    if isinstance(value, list):
        first = rule.get("prefixItems", ())
        for index, item in enumerate(value):
            own = first[index] if index < len(first) else rule.get("items", True)
            yield from _misfits(schema, own, item, f"{place}[{index}]")
    elif isinstance(value, dict):
        yield from (f"{_member(place, n)} is missing" for n in rule.get("required", ()) if n not in value)
        for name, member in value.items():
            others = "patternProperties" in rule or rule.get("additionalProperties", True)
            own = rule.get("properties", {}).get(name, others)
            where = _member(place, name)
            yield from _misfits(schema, rule.get("propertyNames", True), name, f"the name of {where}")
            if own is False and schema.of_arguments:
                yield f"there is no argument {where}; there are {', '.join(rule['properties']) or 'none'}"
            else:
                yield from _misfits(schema, own, member, where)


def _of_alternatives(schema: _Schema, rule: dict[str, Any], value: Any, place: str) -> Iterator[str]:
    def first_misfit(option: Any) -> str:
        return next(_misfits(schema, option, value, place), "")

    for keyword in ("anyOf", "oneOf"):
        found = [first_misfit(option) for option in rule.get(keyword, ())]
        if found and all(found):
            yield f"{place} fits no option of {keyword} ({'; or '.join(found)[:_OPTIONS_CHARACTERS]})"
        elif keyword == "oneOf" and found.count("") > 1:
            yield f"{place} fits several options of oneOf, and must fit one alone"
    if "not" in rule and not first_misfit(rule["not"]):
        yield f"{place} must not fit {_shown(rule['not'])}"


def _misfits(schema: _Schema, rule: Any, value: Any, place: str) -> Iterator[str]:
    if isinstance(rule, bool):
        if not rule:
            yield f"{place} is not allowed"
        return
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
    if pattern and not regex(pattern).search(value):
        yield f"{place} must match {_shown(pattern)}"
    yield from _of_members(schema, rule, value, place)
    yield from _of_alternatives(schema, rule, value, place)
    for part in rule.get("allOf", ()):
        yield from _misfits(schema, part, value, place)
    if "$ref" in rule:
        from urllib.parse import unquote

        yield from _misfits(schema, referenced(schema.root, unquote(rule["$ref"])), value, place)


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
