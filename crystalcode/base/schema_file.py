"""Reads a JSON Schema. It refuses whatever `base/schema.py` would not check, so a pass means what it says."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, unquote, urljoin

from crystalcode.base import document, wording
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.schema import is_before_2019, is_number

MAX_SCHEMA_BYTES = 256 * 1024
MAX_SCHEMA_DEPTH = 100
TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
# These demand nothing. Nor does an unknown keyword, but that may be a slip, so the user is told of it.
_NOTES = """
    $comment title description default examples example deprecated readOnly writeOnly format contentEncoding
    contentMediaType contentSchema discriminator id markdownDescription errorMessage $dynamicAnchor
"""
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "$vocabulary")
# Keywords by what they hold: one schema, several, or schemas by name.
_ONE_IN_PLACE = ("not", "if", "then", "else")
_ONE = (
    *_ONE_IN_PLACE,
    *("additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
)
_SEVERAL = ("prefixItems", "allOf", "anyOf", "oneOf")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_IN_PLACE = (*_ONE_IN_PLACE, "allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies")
_OWN_ADDRESS = "file:///schema"  # The base of relative addresses in a file that has no `$id`.


class Schema(Record):
    root: Any  # Each `$ref` in it is a pointer from the top.
    text: str  # As the model is shown it.
    note: str = ""  # About keywords that are not known.


def _is_type(value: Any) -> bool:
    return value in TYPES or (isinstance(value, list) and bool(value) and all(v in TYPES for v in value))


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_dialect(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(r"https?://json-schema\.org/(?!draft-0[0-3])", value))


def _is_a(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "$schema": (_is_dialect, "a draft of json-schema.org from 04 on, or be left out"),
    "type": (_is_type, f"one of {', '.join(TYPES)}, or a list of them"),
    "enum": (_is_a(list), "a list of values"),
    "const": (lambda _: True, "a value"),
    "required": (_is_names, "a list of names"),
    "dependentRequired": (
        lambda value: isinstance(value, dict) and all(map(_is_names, value.values())),
        "an object of lists of names",
    ),
    "multipleOf": (lambda value: is_number(value) and value > 0, "a number above 0"),
    "items": (_is_a(dict, bool, list), "a schema, or a list of them"),
    **dict.fromkeys(("pattern", "$ref", "$id", "$anchor"), (_is_a(str), "text")),
    **dict.fromkeys(("uniqueItems", "nullable"), (_is_a(bool), "true or false")),
    **dict.fromkeys(("minimum", "maximum"), (is_number, "a number")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), (_is_a(int, float), "a number")),
    **dict.fromkeys(
        (end + what for what in ("Length", "Items", "Properties", "Contains") for end in ("min", "max")),
        (lambda value: is_number(value) and value >= 0 and not value % 1, "a whole number, 0 or more"),
    ),
    **dict.fromkeys(_ONE, (_is_a(dict, bool), "one schema, in { }")),
    **dict.fromkeys(
        _SEVERAL, (lambda value: isinstance(value, list) and bool(value), "a list of one schema or more")
    ),
    **dict.fromkeys(_NAMED, (_is_a(dict), "an object of schemas")),
}
_FOLDED = {keyword.lower(): keyword for keyword in _FORMS}


def _inner(keyword: str, member: Node) -> list[Node]:
    """The schemas that a keyword holds."""
    if keyword in _NAMED:
        named = (each for _, each in member.members(unique=True))
        return [each for each in named if not (keyword == "dependencies" and _is_names(each.value))]
    if keyword in (*_SEVERAL, "items") and isinstance(member.value, list):
        return member.elements()
    return [member] if keyword in (*_ONE, "items") else []


def _pointer(node: Node) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in node.path)


def _joined(base: str, address: str) -> tuple[str, str]:
    """An address as seen from `base`: that of its schema, and the fragment."""
    resource, _, fragment = address.partition("#")
    try:
        return urljoin(base, resource) if resource else base, unquote(fragment)
    except ValueError:
        return resource, fragment


def _check_pattern(node: Node, pattern: str) -> None:
    from crystalcode.base.patterns import regex

    try:
        regex(pattern)
    except ValueError as error:
        raise node.error(f"must be a regular expression that can be checked: {error}") from None


def _check_keyword(rule: dict[str, Any], keyword: str, member: Node) -> None:
    holds, form = _FORMS[keyword]
    is_switch = keyword.startswith("exclusive") and isinstance(member.value, bool)  # As in draft-04.
    if not holds(member.value) or (is_switch and keyword.removeprefix("exclusive").lower() not in rule):
        raise member.error(f"must be {form}")
    if keyword == "pattern":
        _check_pattern(member, member.value)
    for pattern, each in member.members() if keyword == "patternProperties" else ():
        _check_pattern(each, pattern)


class _Survey:
    """Every schema in a file, checked for its form."""

    def __init__(self, root: Node) -> None:
        self.unknown: dict[str, None] = {}
        self._nodes: dict[str, Node] = {}  # By pointer.
        self._places = {(_OWN_ADDRESS, ""): ""}  # The pointer for each `$id` and anchor.
        self._references: dict[str, tuple[str, str]] = {}  # By the pointer of the schema that has it.
        self._ended: set[str] = set()
        self._is_old = is_before_2019(root.value)
        self._visit(root, _OWN_ADDRESS)

    def _visit(self, node: Node, base: str) -> None:
        if not isinstance(rule := node.value, dict | bool):
            raise node.error("must be a schema: an object, true or false")
        if len(node.path) > MAX_SCHEMA_DEPTH:
            raise UserError(
                f"{node.source.path} is nested too deeply, over {MAX_SCHEMA_DEPTH} levels. Use $ref."
            )
        self._nodes[pointer := _pointer(node)] = node
        if isinstance(rule, bool):
            return
        for keyword, member in node.members(unique=True):
            if keyword in _FORMS:
                _check_keyword(rule, keyword, member)
            elif keyword in _UNSUPPORTED:
                raise member.error("is a keyword that is not checked. Remove it, or use $ref")
            elif meant := _FOLDED.get(keyword.lower()):
                raise member.error(f"is a keyword that is not checked. Write it as {meant}")
            elif keyword not in _NOTES.split() and not keyword.startswith("x-"):
                self.unknown[wording.one_line(keyword, 40)] = None
        if "$id" in rule and not (self._is_old and "$ref" in rule and node.path):
            base, anchor = _joined(base, rule["$id"])
            self._places.setdefault((base, anchor), pointer)
        for keyword in ("$anchor", "$dynamicAnchor"):
            if isinstance(rule.get(keyword), str):
                self._places.setdefault((base, rule[keyword]), pointer)
        if "$ref" in rule:
            self._references[pointer] = _joined(base, rule["$ref"])
        for keyword, member in node.members():
            for each in _inner(keyword, member):
                self._visit(each, base)

    def _target(self, pointer: str) -> str:
        resource, fragment = self._references[pointer]
        anchor, path = ("", fragment) if fragment.startswith("/") else (fragment, "")
        if (start := self._places.get((resource, anchor))) is None or start + path not in self._nodes:
            raise self._nodes[pointer]["$ref"].error("must name a schema in this file, such as #/$defs/name")
        return start + path

    def _in_place(self, pointer: str) -> Iterator[str]:
        """The schemas that look at the same value as this one."""
        node = self._nodes[pointer]
        for keyword, member in node.members() if isinstance(node.value, dict) else ():
            yield from map(_pointer, _inner(keyword, member) if keyword in _IN_PLACE else ())
        if pointer in self._references:
            yield self._target(pointer)

    def _refuse_circles(self, pointer: str, trail: tuple[str, ...] = ()) -> None:
        if pointer in trail:
            raise self._nodes[pointer].error(
                "leads back to itself through $ref. Refer to it only from a property or an item"
            )
        if pointer not in self._ended:
            for each in self._in_place(pointer):
                self._refuse_circles(each, (*trail, pointer))
            self._ended.add(pointer)

    def resolve_references(self) -> None:
        """Rewrites each as a pointer from the top, which is all that the checker follows."""
        for pointer in self._references:
            self._refuse_circles(pointer)
            self._nodes[pointer].value["$ref"] = "#" + quote(self._target(pointer), errors="replace")


def load(path: str) -> Schema:
    root = document.load(os.path.expanduser(path), MAX_SCHEMA_BYTES)
    if not root.source.text.strip():
        problem = "is empty" if root.present else "does not exist"
        raise UserError(f"{path} {problem}. Give --output-schema a file that holds a JSON Schema.")
    return _checked(root)


def of(text: str) -> Schema:
    """A schema that a program has made."""
    if len(text.encode(errors="replace")) > MAX_SCHEMA_BYTES:
        raise UserError(f"The schema is larger than {MAX_SCHEMA_BYTES >> 10} KiB. Shorten it.")
    return _checked(document.of("The schema", json.loads(text)))


def _checked(root: Node) -> Schema:
    path = root.source.path
    try:
        survey = _Survey(root)
        text = json.dumps(root.value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        survey.resolve_references()
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. Simplify it.") from None
    except ValueError:
        raise UserError(f"{path} holds NaN or an infinite number. Remove it.") from None
    names = wording.some(list(survey.unknown))
    return Schema(
        root.value, text, names and f"Not keywords of JSON Schema, so not checked in {path}: {names}."
    )
