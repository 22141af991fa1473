"""Reads a JSON Schema. It refuses whatever `base/schema.py` would not check, so a pass means what it says."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from crystalcode.base import document
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.schema import is_number, regex

MAX_SCHEMA_BYTES = 256 * 1024
MAX_SCHEMA_DEPTH = 100
TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_NOTES = ("$schema", "$comment", "title", "description", "default", "examples", "deprecated")
_ONE = ("items", "additionalProperties", "propertyNames", "not")
_SEVERAL = ("prefixItems", "allOf", "anyOf", "oneOf")
_NAMED = ("properties", "$defs", "definitions")


class Schema(Record):
    root: Any
    text: str  # As the model is shown it.


def _is_pattern(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(regex(value))
    except (re.error, OverflowError, ValueError):
        return False


def _is_type(value: Any) -> bool:
    return value in TYPES or (isinstance(value, list) and bool(value) and all(v in TYPES for v in value))


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_filled(value: Any) -> bool:
    return isinstance(value, list) and bool(value)


_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "type": (_is_type, f"one of {', '.join(TYPES)}, or a list of them"),
    "enum": (_is_filled, "a list of one value or more"),
    "const": (lambda _: True, "a value"),
    "required": (_is_names, "a list of names"),
    "pattern": (_is_pattern, "a regular expression that Python can read"),
    "uniqueItems": (lambda value: isinstance(value, bool), "true or false"),
    "multipleOf": (lambda value: is_number(value) and value > 0, "a number above 0"),
    "$ref": (lambda value: isinstance(value, str), "text such as #/$defs/name"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (is_number, "a number")),
    **dict.fromkeys(
        (end + what for what in ("Length", "Items", "Properties") for end in ("min", "max")),
        (lambda value: type(value) is int and value >= 0, "a whole number, 0 or more"),
    ),
    **dict.fromkeys(_ONE, (lambda value: isinstance(value, dict | bool), "one schema, in { }")),
    **dict.fromkeys(_SEVERAL, (_is_filled, "a list of one schema or more")),
    **dict.fromkeys(_NAMED, (lambda value: isinstance(value, dict), "an object of schemas")),
}


def _parts(node: Node) -> Iterator[Node]:
    if not isinstance(node.value, dict | bool):
        raise node.error("must be a schema: an object, true or false")
    if len(node.path) > MAX_SCHEMA_DEPTH:
        raise UserError(f"{node.source.path} is nested too deeply, over {MAX_SCHEMA_DEPTH} levels. Use $ref.")
    yield node
    for keyword, member in node.members(unique=True) if isinstance(node.value, dict) else ():
        if keyword in _NOTES or (keyword == "$id" and not node.path):  # Deeper, it would move `$ref`.
            continue
        if keyword not in _FORMS:
            raise member.error(
                "is a keyword that is not checked. Remove it, or say it in a description. "
                f"These are checked: {', '.join(_FORMS)}"
            )
        holds, form = _FORMS[keyword]
        if not holds(member.value):
            raise member.error(f"must be {form}")
        if keyword in _ONE:
            yield from _parts(member)
        elif keyword in _SEVERAL:
            yield from (part for each in member.elements() for part in _parts(each))
        elif keyword in _NAMED:
            yield from (part for _, each in member.members(unique=True) for part in _parts(each))


def _pointer(node: Node) -> str:
    return "#" + "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in node.path)


def _check_references(nodes: dict[str, Node]) -> None:
    ended: set[str] = set()

    def follow(pointer: str, trail: tuple[str, ...]) -> None:
        """Along the keywords that look at the same value again."""
        node = nodes[pointer]
        if pointer in trail:
            raise node.error("leads back to itself through $ref. Refer to it only from a property or an item")
        if pointer in ended or isinstance(node.value, bool):
            return
        onward = [
            f"{pointer}/{keyword}/{index}"
            for keyword in ("allOf", "anyOf", "oneOf")
            for index in range(len(node.value.get(keyword, ())))
        ]
        if "not" in node.value:
            onward.append(f"{pointer}/not")
        if "$ref" in node.value:
            onward.append(unquote(node.value["$ref"]))
            if onward[-1] not in nodes:
                raise node["$ref"].error("must name a schema in this file, such as #/$defs/name")
        for each in onward:
            follow(each, (*trail, pointer))
        ended.add(pointer)

    for pointer in nodes:
        follow(pointer, ())


def load(path: str) -> Schema:
    root = document.load(os.path.expanduser(path), MAX_SCHEMA_BYTES)
    if not root.source.text.strip():
        problem = "is empty" if root.present else "does not exist"
        raise UserError(f"{path} {problem}. Give --output-schema a file that holds a JSON Schema.")
    try:
        nodes = {_pointer(node): node for node in _parts(root)}
        _check_references(nodes)
        text = json.dumps(root.value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. Simplify it.") from None
    except ValueError:
        raise UserError(f"{path} holds NaN or an infinite number. Remove it.") from None
    return Schema(root.value, text)
